"""Confidence intervals for a mean that is made of a few large terms."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit, ndtri

Interval = tuple[float, float]


def summarise(terms: np.ndarray, extremes: ArrayLike, possible: Interval) -> tuple[float, Interval]:
    """The mean and its interval, cut to the `possible` values unless the mean lies beyond them."""
    mean = float(terms.mean())
    low, high = np.clip(mean_interval(terms, np.min(extremes), np.max(extremes)), *possible)
    return mean, (min(float(low), mean), max(float(high), mean))


def mean_interval(terms: np.ndarray, least: float, most: float, level: float = 0.95) -> Interval:
    """An interval for the mean of `terms` (N,), when any term could be `least` to `most`.

    The normal interval shrinks to nothing when the large terms happen not to occur. Here each end
    comes from a Bayesian bootstrap of the terms plus one more at that extreme (Gaffke's bound).
    For clicks that is the Clopper-Pearson interval, and for many terms the normal one.

    >>> np.round(mean_interval(np.zeros(1000), least=0, most=1), 4)
    array([0.    , 0.0037])
    """
    tail, (values, counts) = (1 - level) / 2, _grouped(terms)
    counts = np.append(counts, 1)
    return (
        0 - _upper_quantile(-np.append(values, least), counts, tail),
        _upper_quantile(np.append(values, most), counts, tail),
    )


def _grouped(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Terms that differ by under 1% of their distance from the mean, as their mean and count."""
    groups = (terms - terms.mean()).astype(np.float32).view(np.uint32) >> 16
    counts = np.bincount(groups)
    used = np.flatnonzero(counts)
    return np.bincount(groups, terms)[used] / counts[used], counts[used]


def _upper_quantile(values: np.ndarray, counts: np.ndarray, tail: float) -> float:
    """What the Dirichlet-weighted mean passes with the chance `tail`, by the saddle point.

    A curve fitted to its moments would go wrong where one term outweighs the rest.
    """
    mean = float(np.average(values, weights=counts))
    if (reach := values.max() - mean) <= 1e-12 * np.abs(values).max():
        return mean
    x = (values - mean) / reach

    def tilted(log_odds: float) -> tuple[float, float]:
        """The mean under weights that lean towards large terms, and its normal score."""
        lean = expit(log_odds)
        weights = 1 / (1 - lean * x)
        usual = np.average(weights, weights=counts)
        weights /= usual
        point = np.average(weights * x, weights=counts)
        root = np.sqrt(-2 * counts @ np.log(weights))
        curvature = lean * usual * np.sqrt(counts @ (weights * (x - point)) ** 2)
        return point, root + np.log(curvature / root) / root

    slight = min(0.0, np.log(0.05 / np.sqrt(counts @ x**2)))  # A score of about 0.05.
    if tilted(30)[1] < -ndtri(tail):
        return float(values.max())
    log_odds = brentq(lambda lean: tilted(lean)[1] + ndtri(tail), slight, 30, xtol=1e-6)
    return mean + float(reach * tilted(log_odds)[0])
