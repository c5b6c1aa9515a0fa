"""Exploration rules: from a belief about N rounds of K arms to the chances of playing each."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_ndtr

from agents.belief import Belief
from agents.settings import Count, NonNegative, Positive, Settings, Share


class Rule(Settings):
    """Its fields are its settings. One with no default takes the value in the model's preset."""

    needs_width: ClassVar[bool] = True  # If not, the model is spared measuring its uncertainty.

    @abstractmethod
    def chances(self, belief: Belief, allowed: np.ndarray, round: int) -> np.ndarray:
        """(N, K) chances that sum to 1 over the `allowed` arms. Rounds count from 1."""

    def bonus(self, belief: Belief) -> np.ndarray:
        """What the agent's `scores` reports as added by exploration, in the belief's units."""
        return np.zeros_like(belief.mean)


class UpperBound(Rule):
    """Play the arm with the highest mean plus bonus."""

    nu: NonNegative
    """UCB multiplies its bonus by this ν, so more explores more. It is LinUCB's α, and the weight
    of EE-Net's second network."""

    def chances(self, belief: Belief, allowed: np.ndarray, round: int) -> np.ndarray:
        return greedy(belief.mean + self.bonus(belief), allowed)

    def bonus(self, belief: Belief) -> np.ndarray:
        return belief.bonus(self.nu)


class Thompson(Rule):
    """Play each arm as often as its draw from the belief would be the highest."""

    nu: NonNegative
    """Thompson sampling spreads its draws by this factor."""

    def chances(self, belief: Belief, allowed: np.ndarray, round: int) -> np.ndarray:
        if self.nu == 0:
            return greedy(belief.mean, allowed)
        if (draws := belief.draws(self.nu)) is not None:
            return share_of_wins(draws, allowed)
        _require_finite(belief.mean + self.bonus(belief))
        return chance_of_highest(np.where(allowed, belief.mean, -np.inf), self.bonus(belief))

    def bonus(self, belief: Belief) -> np.ndarray:
        return belief.spread(self.nu)


class Uniform(Rule):
    """Play every arm equally often."""

    needs_width = False

    def chances(self, belief: Belief, allowed: np.ndarray, round: int) -> np.ndarray:
        return allowed / allowed.sum(axis=1, keepdims=True)


class Greedy(Rule):
    """Try each arm a few times, and from then on play the one with the highest mean."""

    needs_width = False
    tries: Count = 1
    """A greedy agent tries each arm this many times before it settles."""

    def chances(self, belief: Belief, allowed: np.ndarray, round: int) -> np.ndarray:
        if belief.untried is None:
            return greedy(belief.mean, allowed)
        untried = allowed & belief.untried.reshape(allowed.shape)
        return greedy(np.where(untried.any(axis=1, keepdims=True), untried, belief.mean), allowed)


class EpsilonGreedy(Rule):
    """Play the best arm, or with probability ε any arm."""

    needs_width = False
    epsilon: Share
    """An ε-greedy agent plays a random arm with this chance."""

    def chances(self, belief: Belief, allowed: np.ndarray, round: int) -> np.ndarray:
        scores = belief.mean + belief.urge if self.epsilon else belief.mean
        return mix_uniform(greedy(scores, allowed), allowed, self.epsilon)


class SquareCB(Rule):
    """Play each arm less often the further it is behind the best (Foster and Rakhlin 2020)."""

    needs_width = False
    greed: Positive = 16.0
    """In round t, SquareCB gives each of K arms but the best the chance 1/(K + γ × gap), with γ =
    `greed` × √(Kt). A gap of 1 is that from a loss to a win. A larger value explores less."""

    def chances(self, belief: Belief, allowed: np.ndarray, round: int) -> np.ndarray:
        scores = belief.mean + belief.urge
        rewards = belief.to_reward(scores) / belief.unit
        gamma = self.greed * np.sqrt(allowed.sum(axis=1, keepdims=True) * round)
        return inverse_gap_weights(rewards, greedy(scores, allowed), allowed, gamma)


def inverse_gap_weights(
    rewards: np.ndarray, best: np.ndarray, mask: np.ndarray, gamma: np.ndarray | float
) -> np.ndarray:
    """1/(K + γ·gap) for each allowed arm but the `best`, whose (N, K) shares divide the rest.

    >>> rewards, mask = np.array([[1.0, 0.5, 0.0]]), np.ones((1, 3), bool)
    >>> inverse_gap_weights(rewards, greedy(rewards, mask), mask, gamma=2)
    array([[0.55, 0.25, 0.2 ]])
    """
    gaps = ((rewards * best).sum(axis=1, keepdims=True) - rewards).clip(min=0)
    others = (mask & (best == 0)) / (mask.sum(axis=1, keepdims=True) + gamma * gaps)
    return others + best * (1 - others.sum(axis=1, keepdims=True))


def greedy(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Equal chances for the allowed arms with the highest score.

    >>> greedy(np.array([[3.0, 1.0, 2.0, 2.0]]), np.array([[False, True, True, True]]))
    array([[0. , 0. , 0.5, 0.5]])
    """
    _require_finite(scores)
    scores = np.where(mask, scores, -np.inf)
    best = scores == scores.max(axis=-1, keepdims=True)
    return best / best.sum(axis=-1, keepdims=True)


def mix_uniform(probabilities: np.ndarray, mask: np.ndarray, share: float) -> np.ndarray:
    if not share:
        return probabilities
    return (1 - share) * probabilities + share * mask / mask.sum(axis=1, keepdims=True)


def share_of_wins(draws: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """From (S, N, K) draws, the share of them in which each allowed arm is the highest.

    >>> share_of_wins(np.array([[[1, 2, 9]], [[3, 2, 9]]]), np.array([[True, True, False]]))
    array([[0.5, 0.5, 0. ]])
    """
    winners = (draws if mask.all() else np.where(mask, draws, -np.inf)).argmax(axis=2)
    cells = winners + mask.shape[1] * np.arange(len(mask))
    return np.bincount(cells.ravel(), minlength=mask.size).reshape(mask.shape) / len(draws)


_GRID = np.linspace(0, 1, 65) ** 2  # Finest at the bottom, where the narrow contenders lie.


def chance_of_highest(means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """For independent normal variables, (N, K), the chance that each is the highest.

    The distribution of the maximum is cut into cells, and each cell's mass is shared among the
    variables in proportion to the growth of their log CDFs across it.
    """
    means = means - means.max(axis=1, keepdims=True)
    deviations = np.maximum(deviations, 1e-12)
    low = (means - 4.5 * deviations).max(axis=1, keepdims=True)
    high = (means + 4.5 * deviations).max(axis=1, keepdims=True)
    edges = low + (high - low) * _GRID
    log_cdf = log_ndtr((edges[:, None] - means[..., None]) / deviations[..., None])  # (N, K, G)
    growth = np.maximum(np.diff(log_cdf), 0)
    mass = np.maximum(np.diff(np.exp(log_cdf.sum(axis=1))), 0)
    chances = (growth * (mass / np.maximum(growth.sum(axis=1), 1e-300))[:, None]).sum(axis=2)
    return chances / chances.sum(axis=1, keepdims=True)


def draw(probabilities: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """One action a row, from uniform numbers in [0, 1). Never one of probability 0."""
    cumulative = probabilities.cumsum(axis=1)
    return (cumulative <= uniforms[:, None] * cumulative[:, -1:]).sum(axis=1)


def _require_finite(scores: np.ndarray) -> None:
    if not np.isfinite(scores).all():
        raise ValueError("the model's scores are not finite: its training has diverged")


def evenly(turns: Any, start: float = 0.0) -> Any:
    """Stands in for a uniform draw on each turn, and covers [0, 1) evenly over any run of turns.

    >>> evenly(np.arange(5)).round(2)
    array([0.  , 0.62, 0.24, 0.85, 0.47])
    """
    return (start + turns * ((5**0.5 - 1) / 2)) % 1
