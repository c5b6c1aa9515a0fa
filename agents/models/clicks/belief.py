"""The click model's belief, and how boldly each rule explores with it."""

import math
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from scipy.special import logit

from agents.belief import Belief
from agents.models.clicks.maths import mean_rate

# In deviations, at the neural models' default ν. A level is its least plus an exponential extra.
BOUND_NU, BOUND_LEVELS = 0.5, (1.2, 0.6)
DRAW_NU, DRAW_LEVELS, DRAW_SPREAD = 0.2, (0.1, 0.55), 0.45
WIDEST = 1.2  # Past this deviation, any untried item would outbid one that is known to pay.
GOLDEN = (5**0.5 - 1) / 2


def daring(clicks_an_item: float, own_spread: float) -> float:
    """Exploring is worth most early, and where looks say little about an item.

    >>> daring(0, 0.3), daring(1e6, 0.3)
    (1.0, 0.35)
    """
    early = max(0.35, 1 - 0.16 * math.log1p(clicks_an_item))
    return early * min(1.6, max(0.8, math.sqrt(own_spread / 0.3)))


def level(turns: np.ndarray | int, least: float, extra: float) -> np.ndarray:
    """Mostly modest and now and then bold, spread evenly over any stretch of turns."""
    return least - extra * np.log1p(-((0.5 + turns * GOLDEN) % 1))


@dataclass(frozen=True)
class Logits:
    """The joint normal belief about M items' logits."""

    centre: np.ndarray  # (M,): their means
    loadings: np.ndarray  # (M, P): on the shared weights' independent normal parts
    own: np.ndarray  # (M,): the variance of each item's own effect
    seed: int  # Draws follow from the model's state, so propensities are exact.
    _drawn: dict[int, np.ndarray] = field(default_factory=dict)

    @cached_property
    def deviation(self) -> np.ndarray:
        return np.sqrt(self.own + np.einsum("mp,mp->m", self.loadings, self.loadings))

    @cached_property
    def expected(self) -> np.ndarray:
        """The logit of each expected rate, which for rare clicks lies above `centre`."""
        return logit(mean_rate(self.centre, self.deviation**2).clip(1e-12, 1 - 1e-12))

    def ventures(self, arms: int) -> np.ndarray:
        """(M, S) steps from `centre`. Every offer of this many arms in turn gets the same noise.

        Look-alikes rise and fall together. Steps lean upwards, as a low draw teaches nothing.
        """
        if arms not in self._drawn:
            count, weights = min(256, max(64, 2048 // arms)), self.loadings.shape[1]
            noise = _normals(self.seed, count * (weights + arms)).reshape(-1, count)
            own = np.sqrt(self.own, dtype=np.float32).reshape(-1, arms, 1) * noise[weights:]
            steps = self.loadings.astype(np.float32) @ noise[:weights] + own.reshape(-1, count)
            levels = level(self.seed % 10_007 + np.arange(count), *DRAW_LEVELS)
            lean = np.outer(self.deviation.astype(np.float32), levels.astype(np.float32))
            tamed = (WIDEST / self.deviation).clip(max=1).astype(np.float32)
            self._drawn[arms] = (DRAW_SPREAD * steps + lean) * tamed[:, None]
        return self._drawn[arms]


@dataclass(kw_only=True)
class ClickBelief(Belief):
    logits: Logits
    chosen: np.ndarray | None  # Which of the logits are on offer, if not all.
    daring: float
    turn: int  # How many rounds have been observed.

    def bonus(self, nu: float) -> np.ndarray:
        """The bound's level is the same for all arms, and varies from round to round.

        With one level, an untried item would get every round until its first rewards came back.
        """
        boldness = nu / BOUND_NU * self.daring * level(self.turn, *BOUND_LEVELS)
        lift = boldness * np.minimum(self.spread(1), WIDEST)
        return (self._offered(self.logits.centre).reshape(lift.shape) + lift - self.mean).clip(
            min=0
        )

    def draws(self, nu: float) -> np.ndarray:
        arms = self.mean.shape[1] if self.chosen is None else len(self.logits.centre)
        steps = self._offered(self.logits.ventures(arms)) * (nu / DRAW_NU * self.daring)
        steps += self._offered(self.logits.centre).astype(np.float32)[:, None]
        return steps.T.reshape(-1, *self.mean.shape)

    def _offered(self, values: np.ndarray) -> np.ndarray:
        return values if self.chosen is None else values[self.chosen]


def _normals(seed: int, count: int) -> np.ndarray:
    """A stretch of a fixed pool is far quicker than fresh numbers, and as good for comparing."""
    pool = _pool()
    if count > len(pool) // 2:
        return np.random.default_rng(seed).standard_normal(count, np.float32)
    return pool[seed % (len(pool) - count) :][:count]


@cache
def _pool() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(1 << 19, np.float32)
