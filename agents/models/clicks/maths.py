"""The click model's maths, as pure functions. Rates are in logits, and I counts items."""

import numpy as np
from scipy.special import expit, logit

Numbers = float | np.ndarray


def _normal_nodes(count: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()


_FINE, _COARSE = _normal_nodes(11), _normal_nodes(7)
PLACE_SPREAD = 0.7  # The prior's deviation of a place's log effect from the one before it.


def posterior(
    mean: np.ndarray, variance: np.ndarray, shown: np.ndarray, clicks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of a normal logit, once it has had `clicks` in `shown` impressions.

    A few misses make the posterior lopsided, so it is integrated, and not taken from its peak.

    >>> np.round(posterior(*np.array([[-4.0], [1.0], [100.0], [0.0]])), 2)
    array([[-4.92],
           [ 0.55]])
    """
    seen = (clicks + 0.5) / (shown + 1)
    weight = shown * seen * (1 - seen)
    peak = (mean / variance + weight * logit(seen)) / (1 / variance + weight)
    for done in range(1, 50):
        rate = expit(peak)
        precision = 1 / variance + shown * rate * (1 - rate)
        step = (clicks - shown * rate - (peak - mean) / variance) / precision
        peak += step.clip(-2, 2)
        if done >= 5 and (step**2 * precision < 1).all():  # A record far from its prior needs more.
            break
    nodes, weights = _FINE[0][:, None], _FINE[1][:, None]
    x = peak + nodes / np.sqrt(precision)
    softplus = np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
    log_density = clicks * x - shown * softplus - (x - mean) ** 2 / (2 * variance) + nodes**2 / 2
    mass = weights * np.exp(log_density - log_density.max(0))
    mass /= mass.sum(0)
    centre = (mass * x).sum(0)
    return centre, (mass * (x - centre) ** 2).sum(0)


def mean_rate(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The expected rate of a normal logit.

    >>> mean_rate(np.array([0.0, -8.0]), np.array([4.0, 1.0])).round(5)
    array([0.5    , 0.00055])
    """
    return expit(mean[:, None] + np.sqrt(variance)[:, None] * _COARSE[0]) @ _COARSE[1]


def place_effects(
    effects: np.ndarray, shown: np.ndarray, clicks: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """One Newton step towards the factors (P,) by which places scale rates. The first is 1.

    `shown` and `clicks` are (I, P). Each item's rate is integrated out under a Gamma prior, given
    as (I, 2) clicks and impressions, so that a place isn't credited for the items it was given.
    """
    strength = prior[:, 0] + clicks.sum(1)
    expected = shown * effects * (strength / (prior[:, 1] + shown @ effects))[:, None]
    steps = np.diff(np.eye(len(effects)), axis=0) / PLACE_SPREAD
    slope = (clicks - expected).sum(0) - steps.T @ (steps @ np.log(effects))
    curvature = np.diag(expected.sum(0)) + steps.T @ steps
    curvature -= expected.T @ (expected / strength[:, None])
    # The first place moves too, so an error that all priors share is not put down to the others.
    curvature[0, 0] += 1e-3
    step = np.linalg.solve(curvature, slope)
    step -= step[0]
    return effects * np.exp(step / max(1, np.abs(step).max()))


def first_place_misses(
    effects: np.ndarray, shown: np.ndarray, clicks: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """How many misses in place 1 would say as much as each item's, (I,). See `place_effects`.

    >>> tally = np.array([[[10, 10]], [[0, 0]], [[1, 1e9]]])
    >>> first_place_misses(np.array([1, 0.5]), *tally).round()
    array([15.])
    """
    rate = (prior[:, 0] + clicks.sum(1)) / (prior[:, 1] + shown @ effects)
    rate = np.minimum(rate, 0.95 / effects.max())[:, None]
    return ((shown - clicks).clip(min=0) * effects * (1 - rate) / (1 - effects * rate)).sum(1)


def surprise(clicks: Numbers, expected: Numbers, ratio: Numbers) -> np.ndarray:
    """The log odds that clicks came at `ratio` times the expected rate, and not as expected.

    >>> surprise(0, 10, np.array([0.5, 2]))
    array([  5., -10.])
    """
    return clicks * np.log(ratio) - expected * (ratio - 1)
