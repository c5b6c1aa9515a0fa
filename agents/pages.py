"""From a rule and a belief about N rounds of K arms to whole pages, with exact marginal chances."""

from abc import ABC, abstractmethod

import numpy as np

from agents import exploration
from agents.belief import Belief
from agents.exploration import Rule, Thompson
from agents.inputs import checks

SAMPLED_PAGES = 64  # For a rule that gives no draws of its own.


class Pages(ABC):
    """In a share `uniform` of the draws, a page is any of the `allowed` arms in any order."""

    def __init__(self, allowed: np.ndarray, slots: int, uniform: float) -> None:
        self.allowed, self.slots, self.uniform = allowed, slots, uniform
        self._offered = np.full(len(allowed), allowed.shape[1]) if allowed.all() else allowed.sum(1)

    def chances(self, rounds: np.ndarray | int, arms: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """The chance of each of these M allowed arms, in its round and its slot from 0."""
        chosen = self._shares(rounds, arms, slots)
        return (1 - self.uniform) * chosen + self.uniform / self._offered[rounds]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """The arms of one page in the first round, (slots,)."""
        if rng.random() < self.uniform:
            return rng.choice(np.flatnonzero(self.allowed[0]), self.slots, replace=False)
        return self._choose(rng)

    @abstractmethod
    def _shares(self, rounds: np.ndarray | int, arms: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """`chances` where the page is not uniform."""

    @abstractmethod
    def _choose(self, rng: np.random.Generator) -> np.ndarray:
        """`draw` where the page is not uniform."""


class ByScore(Pages):
    """Arms in the order of their (N, K) scores, with ties at random.

    >>> pages = ByScore(np.array([[0.9, 0.5, 0.5]]), np.ones((1, 3), bool), slots=2, uniform=0.3)
    >>> pages.chances(0, arms=np.array([0, 1, 1]), slots=np.array([0, 0, 1])).round(2)
    array([0.8 , 0.1 , 0.45])
    """

    def __init__(
        self, scores: np.ndarray, allowed: np.ndarray, slots: int, uniform: float = 0.0
    ) -> None:
        super().__init__(allowed, slots, uniform)
        self._scores = np.where(allowed, scores, -np.inf)
        self.in_slot = np.take_along_axis(self._scores, best_first(self._scores, slots), axis=1)

    def _shares(self, rounds: np.ndarray | int, arms: np.ndarray, slots: np.ndarray) -> np.ndarray:
        tied = np.array([(self._scores == score[:, None]).sum(1) for score in self.in_slot.T])
        return (self._scores[rounds, arms] == self.in_slot[rounds, slots]) / tied[slots, rounds]

    def _choose(self, rng: np.random.Generator) -> np.ndarray:
        good = rng.permutation(np.flatnonzero(self._scores[0] >= self.in_slot[0, -1]))
        return good[np.argsort(-self._scores[0, good], kind="stable")[: self.slots]]


class Sampled(Pages):
    """One of S pages for each round, (S, N, slots), which are equally likely."""

    def __init__(self, pages: np.ndarray, allowed: np.ndarray, uniform: float) -> None:
        super().__init__(allowed, pages.shape[2], uniform)
        self._pages = pages

    def _shares(self, rounds: np.ndarray | int, arms: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return (self._pages[:, rounds, slots] == arms).sum(axis=0) / len(self._pages)

    def _choose(self, rng: np.random.Generator) -> np.ndarray:
        return self._pages[int(rng.random() * len(self._pages)), 0]


class OneSlot(Pages):
    """A single arm, drawn with these (N, K) chances."""

    def __init__(self, chances: np.ndarray, allowed: np.ndarray, uniform: float) -> None:
        super().__init__(allowed, 1, uniform)
        self._chances = chances

    def _shares(self, rounds: np.ndarray | int, arms: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return self._chances[rounds, arms]

    def _choose(self, rng: np.random.Generator) -> np.ndarray:
        return exploration.draw(self._chances[:1], rng.random(1))


def plan(
    rule: Rule, belief: Belief, allowed: np.ndarray, slots: int, round: int, floor: float, seed: int
) -> Pages:
    """The pages that a rule makes. Where they must be sampled, `seed` and `round` fix them."""
    nu = rule.nu if isinstance(rule, Thompson) else 0
    if nu and (draws := belief.draws(nu)) is not None:
        return _by_draws(draws, allowed, slots, floor)
    if nu and not np.ptp(belief.mean) and not np.ptp(belief.spread(nu)):  # Nothing is known yet.
        return Sampled(np.zeros((1, len(allowed), slots), int), allowed, uniform=1.0)
    if nu and slots > 1:
        rng, arms = np.random.default_rng([seed, round]), allowed.shape[1]
        noise = rng.standard_normal((SAMPLED_PAGES * (4 if arms <= 1024 else 1), 1, arms))
        return _by_draws(belief.mean + belief.spread(nu) * noise, allowed, slots, floor)

    first = checks.chances(rule.chances(belief, allowed, round), allowed)
    if slots == 1:
        return OneSlot(first, allowed, floor)
    # Most rules play the highest score, but for a share of uniform play.
    scores = belief.mean + rule.bonus(belief)
    best = exploration.greedy(scores, allowed)
    share = float((first * allowed.sum(axis=1, keepdims=True))[best == 0].max(initial=0))
    if np.abs(exploration.mix_uniform(best, allowed, share) - first).max() < 1e-12:
        return ByScore(scores, allowed, slots, floor + (1 - floor) * share)
    rng, count = np.random.default_rng([seed, round]), max(1, min(SAMPLED_PAGES, 1024 // slots))
    pages = [_one_by_one(rule, belief, allowed, round, rng.random(slots)) for _ in range(count)]
    return Sampled(np.array(pages), allowed, floor)


def _by_draws(draws: np.ndarray, allowed: np.ndarray, slots: int, floor: float) -> Pages:
    scores = draws if allowed.all() else np.where(allowed, draws, -np.inf)
    best = best_first(scores.reshape(-1, allowed.shape[1]), slots)
    return Sampled(best.reshape(len(draws), len(allowed), slots), allowed, floor)


def _one_by_one(
    rule: Rule, belief: Belief, allowed: np.ndarray, round: int, uniforms: np.ndarray
) -> np.ndarray:
    """(N, slots) pages, on which each arm is the rule's choice among those left."""
    left, page = allowed.copy(), []
    for uniform in uniforms:
        chances = checks.chances(rule.chances(belief, left, round), left)
        page.append(exploration.draw(chances, np.full(len(left), uniform)))
        left[np.arange(len(left)), page[-1]] = left.sum(axis=1) == 1  # A short offer ends early.
    return np.column_stack(page)


def best_first(scores: np.ndarray, slots: int) -> np.ndarray:
    """For each row of (R, K) scores, the columns of its highest, (R, slots).

    >>> best_first(np.array([[1.0, 3.0, 2.0]]), slots=2)
    array([[1, 2]])
    """
    if slots == 1:
        return scores.argmax(axis=1)[:, None]
    if slots > 16 or 2 * slots > scores.shape[1] or not np.isfinite(scores.min()):
        best = np.argpartition(-scores, slots - 1, axis=1)[:, :slots]
        return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
    left, rows = scores.copy(), np.arange(len(scores))
    best = np.empty((len(scores), slots), np.int64)
    for slot in range(slots):  # For a few slots, this is several times quicker.
        best[:, slot] = left.argmax(axis=1)
        left[rows, best[:, slot]] = -np.inf
    return best
