"""Confidence intervals for a mean that is made of a few large terms."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, ndtri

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
    tail = (1 - level) / 2
    return (
        _bootstrap_quantile(np.append(terms, least), tail),
        _bootstrap_quantile(np.append(terms, most), 1 - tail),
    )


def _bootstrap_quantile(terms: np.ndarray, share: float) -> float:
    """A quantile of the Dirichlet-weighted mean, from a gamma curve with its three moments."""
    n, mean = len(terms), float(terms.mean())
    squares = (terms - mean) ** 2
    deviation = float(np.sqrt(squares.mean() / (n + 1)))
    if deviation < 1e-100:
        return mean
    skew = 2 * float(squares @ (terms - mean)) / (n * (n + 1) * (n + 2)) / deviation**3
    if abs(skew) < 1e-4:
        return mean + deviation * float(ndtri(share))
    shape = 4 / skew**2
    gamma = float(gammaincinv(shape, share if skew > 0 else 1 - share))
    return mean + deviation * (gamma - shape) * skew / 2
