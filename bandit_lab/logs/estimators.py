"""Off-policy estimators: a policy's mean reward, from rounds that another policy played."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.readers.tensors import without_tensors
from bandit_lab.logs.intervals import Interval, summarise
from bandit_lab.logs.support import effective_size, heaviest_weight, why_too_few, why_unsupported

ESTIMATORS = ("replay", "ips", "snips", "dr")
FOLDS = 5


@dataclass(frozen=True)
class Estimate:
    """A policy's mean reward and its lift over the logging policy, with 95% intervals.

    Where the log cannot support them, they are None and `reason` says why.
    """

    value: float | None = None
    interval: Interval | None = None
    lift: float | None = None
    lift_interval: Interval | None = None
    effective_size: float | None = None
    reason: str | None = None


def estimate(
    rewards: ArrayLike,
    propensities: ArrayLike,
    chances: ArrayLike,
    predictors: ArrayLike | None = None,
    *,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Every estimator's result.

    `propensities` and `chances` (N,) are the probabilities that the logging policy and the new
    one give to each logged action. `predictors` (N, D) feed the doubly robust reward model, and
    must not depend on the logged action or its reward.

    >>> result = estimate([1, 0] * 50, propensities=[0.5] * 100, chances=[1, 0] * 50)["ips"]
    >>> result.value, result.lift, result.effective_size
    (1.0, 0.5, 50.0)
    """
    rewards, propensities, chances = (
        np.asarray(without_tensors(a), float) for a in (rewards, propensities, chances)
    )
    if rewards.ndim != 1 or not rewards.shape == propensities.shape == chances.shape:
        raise ValueError("rewards, propensities and chances must be vectors of one length")
    if not np.isfinite(rewards).all() or not ((chances >= 0) & (chances <= 1)).all():
        raise ValueError("rewards must be finite, and chances from 0 to 1")
    if reason := why_unsupported(propensities, chances):
        return dict.fromkeys(ESTIMATORS, Estimate(reason=reason))

    rng = np.random.default_rng([seed, len(rewards)])  # Not the stream that drew the log.
    weights = chances / propensities
    headroom = heaviest_weight(propensities, chances) / weights.max()
    # Rejection sampling. On a uniform log it keeps just the rows where the two policies agree.
    kept = rng.random(len(weights)) * weights.max() < weights
    predictors = without_tensors(predictors)
    predicted = cross_fit(predictors, rewards, weights, rng).clip(*reward_range(rewards))
    forms = {
        "replay": (kept / kept.mean(), rewards[kept].mean()),
        "ips": (weights, 0.0),
        "snips": (weights / weights.mean(), np.average(rewards, weights=weights)),
        "dr": (weights, predicted),
    }
    return {name: _corrected(rewards, *form, headroom) for name, form in forms.items()}


def reward_range(rewards: np.ndarray) -> Interval:
    """From 0 to 1 for clicks, even if there was none; otherwise the range that was seen."""
    if not rewards.any():
        return 0.0, 1.0
    return min(0.0, float(rewards.min())), max(0.0, float(rewards.max()))


def cross_fit(
    predictors: ArrayLike | None, rewards: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each row's reward (N,) as predicted by a weighted ridge regression on the other folds."""
    x = np.empty((len(rewards), 0)) if predictors is None else np.asarray(predictors, float)
    x = x.reshape(len(rewards), -1)
    x = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)])
    ridge = np.diag([1e-9] + [10.0] * (x.shape[1] - 1))
    folds = rng.permutation(len(x)) % FOLDS
    predicted = np.empty(len(x))
    for fold in range(FOLDS):
        held = folds == fold
        weighted = x.T * (weights * ~held)
        predicted[held] = x[held] @ np.linalg.solve(weighted @ x + ridge, weighted @ rewards)
    return predicted


def _corrected(
    rewards: np.ndarray, weights: np.ndarray, guess: float | np.ndarray, headroom: float
) -> Estimate:
    """The mean of guess + weight × (reward − guess), the form that all four estimators share."""
    if reason := why_too_few(weights):
        return Estimate(reason=reason)
    worst, best = reward_range(rewards)
    weight, reward, guessed = np.meshgrid(
        [0, weights.max() * headroom], [worst, best], [np.min(guess), np.max(guess)]
    )
    extremes = guessed + weight * (reward - guessed)
    terms = guess + weights * (rewards - guess)
    value, interval = summarise(terms, extremes, (worst, best))
    # Row by row, so that the noise which the two policies share cancels.
    lift, lift_interval = summarise(
        terms - rewards, extremes - reward, (worst - best, best - worst)
    )
    return Estimate(value, interval, lift, lift_interval, effective_size(weights))
