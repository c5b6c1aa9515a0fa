"""The click model's belief, and how boldly each rule explores with it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from agents.belief import Belief
from agents.exploration import evenly
from agents.models.clicks.maths import mean_rate

if TYPE_CHECKING:
    from agents.models.clicks.forecast import Forecast

# In deviations, at the neural models' default ν. A level is its least plus an exponential extra.
BOUND_NU, BOUND_LEVELS = 0.5, (1.2, 0.6)
DRAW_NU, DRAW_LEVELS, DRAW_SPREAD = 0.2, (0.1, 0.55), 0.45
WIDEST = 1.2  # Past this deviation, any untried item would outbid one that is known to pay.
POOL = 2**19 - 1  # A prime, so that no two items' stretches of noise are the same.


def daring(clicks_an_item: float, own_spread: float) -> float:
    """Exploring is worth most early, and where looks say little about an item.

    >>> daring(0, 0.3), daring(1e6, 0.3)
    (1.0, 0.35)
    """
    early = max(0.35, 1 - 0.16 * math.log1p(clicks_an_item))
    return early * min(1.6, max(0.8, math.sqrt(own_spread / 0.3)))


def level(turns: np.ndarray | int, least: float, extra: float) -> np.ndarray:
    """Mostly modest and now and then bold, spread evenly over any stretch of turns."""
    return least - extra * np.log1p(-evenly(turns, start=0.5))


class Logits(NamedTuple):
    """The normal belief about M items' logits."""

    centre: np.ndarray  # (M,): their means
    deviation: np.ndarray  # (M,)
    ventures: Callable[[int], np.ndarray]  # (S, M), given how many arms are in each offer

    @classmethod
    def of(cls, centre: np.ndarray, loadings: np.ndarray, own: np.ndarray, seed: int) -> "Logits":
        """From what `Effects.predict` gives, for one offer after another."""
        deviation = np.sqrt(own + np.einsum("mp,mp->m", loadings, loadings))
        return cls(centre, deviation, _Ventures(loadings, own, seed))

    @staticmethod
    def expected(centre: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        """The logit of each expected rate, which for rare clicks lies above `centre`."""
        return _logit(mean_rate(centre, deviation**2).clip(1e-12, 1 - 1e-12))


@dataclass(frozen=True)
class _Ventures:
    """Drawn only if a rule asks, and then kept, as the same offer often comes again."""

    loadings: np.ndarray
    own: np.ndarray
    seed: int
    drawn: dict[int, np.ndarray] = field(default_factory=dict)

    def __call__(self, arms: int) -> np.ndarray:
        if arms not in self.drawn:
            self.drawn[arms] = ventures(self.loadings, self.own, self.seed, arms)
        return self.drawn[arms]


def draw_count(arms: int) -> int:
    return min(256, max(64, 2048 // arms), max(16, 2**21 // arms))


def ventures(
    loadings: np.ndarray, own: np.ndarray, seed: int, arms: int, first: int = 0
) -> np.ndarray:
    """(S, M) steps from the centres, in deviations, for offers of `arms` items from the `first` on.

    `loadings`, (M, P), are on the shared weights' independent normal parts, and `own`, (M,), is the
    variance of each item's own effect. So look-alikes rise and fall together. Steps lean upwards,
    as a low draw teaches nothing. They follow from `seed`, so propensities are exact.
    """
    count, weights = draw_count(arms), loadings.shape[1]
    places = weights + (first + np.arange(len(own))) % arms
    steps = loadings.astype(np.float32) @ _normals(seed, np.arange(weights), count)
    steps += np.sqrt(own, dtype=np.float32)[:, None] * _normals(seed, places, count)
    deviation = np.sqrt(own + np.einsum("mp,mp->m", loadings, loadings)).clip(min=1e-9)
    steps *= (DRAW_SPREAD / deviation).astype(np.float32)[:, None]
    steps += level(seed % 10_007 + np.arange(count), *DRAW_LEVELS).astype(np.float32)
    return np.ascontiguousarray(steps.T)


def straightened(mean: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The logit on the line through an item's `usual` rate, which is how tastes are fitted."""
    rate = np.minimum(_expit(usual), 1 - 1e-6)
    line = _logit(np.minimum(np.maximum(rate + rate * (1 - rate) * (mean - usual), 1e-9), 1 - 1e-6))
    return np.minimum(np.maximum(line, np.minimum(mean, usual) - 1), np.maximum(mean, usual) + 1)


@dataclass(kw_only=True)
class ClickBelief(Belief):
    logits: Logits
    daring: float
    turn: int  # How many rounds have been observed.
    forecast: "Forecast | None" = None  # If it comes of one for the whole catalogue.

    def bonus(self, nu: float) -> np.ndarray:
        """The bound's level is the same for all arms, and varies from round to round.

        With one level, an untried item would get every round until its first rewards came back.
        """
        boldness = nu / BOUND_NU * self.daring * level(self.turn, *BOUND_LEVELS)
        lift = boldness * np.minimum(self.spread(1), WIDEST)
        return (self.logits.centre.reshape(lift.shape) + lift - self.mean).clip(min=0)

    def draws(self, nu: float) -> np.ndarray:
        reach = np.minimum(self.logits.deviation, WIDEST) * (nu / DRAW_NU * self.daring)
        draws = self.logits.ventures(self.mean.shape[1]) * reach.astype(np.float32)
        draws += self.logits.centre.astype(np.float32)
        return draws.reshape(-1, *self.mean.shape)


def _expit(logits: np.ndarray) -> np.ndarray:
    """Several times quicker than SciPy's, as is `_logit`."""
    return 1 / (1 + np.exp(np.minimum(-logits, 80)))


def _logit(rates: np.ndarray) -> np.ndarray:
    return np.log(rates / (1 - rates))


def _normals(seed: int, rows: np.ndarray, count: int) -> np.ndarray:
    """(R, count) stretches of a fixed pool: far quicker than fresh numbers, and as good here."""
    return _pool()[(seed % POOL + rows * count) % POOL, :count]


@cache
def _pool() -> np.ndarray:
    """Row i is the stretch from the i-th number on."""
    numbers = np.random.default_rng(0).standard_normal(POOL + 256, np.float32)
    return np.lib.stride_tricks.sliding_window_view(numbers, 256)
