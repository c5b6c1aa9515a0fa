"""Exploration rules: from a model's values and widths, (N, K), to probabilities of play."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import log_ndtr


class Rule(Protocol):
    @property
    def nu(self) -> float:
        """How many widths make the bonus. At 0 the model needn't compute them."""

    def probabilities(self, values: np.ndarray, bonus: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The chance of playing each arm."""


@dataclass(frozen=True)
class UpperBound:
    """Play the arm with the highest value plus bonus."""

    nu: float

    def probabilities(self, values: np.ndarray, bonus: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return greedy(values + bonus, mask)


@dataclass(frozen=True)
class Thompson:
    """Play each arm as often as its draw from N(value, bonus²) would be the highest."""

    nu: float

    def probabilities(self, values: np.ndarray, bonus: np.ndarray, mask: np.ndarray) -> np.ndarray:
        if self.nu == 0:
            return greedy(values, mask)
        _require_finite(values + bonus)
        return chance_of_highest(np.where(mask, values, -np.inf), bonus)


@dataclass(frozen=True)
class EpsilonGreedy:
    """Play the best arm, or with probability ε any arm."""

    epsilon: float
    nu: float = 0.0

    def probabilities(self, values: np.ndarray, bonus: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return mix_uniform(greedy(values, mask), mask, self.epsilon)


def greedy(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Equal chances for the allowed arms with the highest score.

    >>> greedy(np.array([[3.0, 1.0, 2.0, 2.0]]), np.array([[False, True, True, True]]))
    array([[0. , 0. , 0.5, 0.5]])
    """
    _require_finite(scores)
    scores = np.where(mask, scores, -np.inf)
    best = scores == scores.max(axis=1, keepdims=True)
    return best / best.sum(axis=1, keepdims=True)


def mix_uniform(probabilities: np.ndarray, mask: np.ndarray, share: float) -> np.ndarray:
    if not share:
        return probabilities
    return (1 - share) * probabilities + share * mask / mask.sum(axis=1, keepdims=True)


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
