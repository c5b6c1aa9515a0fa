"""Whether a log can say anything about a policy.

A row's weight is the policy's chance of the logged action over its propensity. Weights average 1
if the propensities are true and the logging policy tries everything that the new one does.
"""

import numpy as np

from bandit_lab.logs.intervals import mean_interval

MIN_EFFECTIVE_SIZE = 10
MIN_MEAN_WEIGHT = 0.5
ROUNDING = 0.005  # Logs write a propensity of 1/6 as 0.167.


def effective_size(weights: np.ndarray) -> float:
    """How many equally weighted rows these weights (N,) are worth.

    >>> effective_size(np.array([2.0, 2.0, 0.0]))
    2.0
    """
    return float(weights.sum() ** 2 / (weights @ weights))


def why_unsupported(propensities: np.ndarray, chances: np.ndarray) -> str | None:
    """The reason why no estimator can be trusted on these rows, if there is one."""
    faults = {
        "missing": np.isnan(propensities),
        "zero or negative": propensities <= 1e-100,
        "above 1": propensities > 1 + 1e-6,
    }
    for fault, rows in faults.items():
        if rows.any():
            return f"the propensity is {fault} in {rows.sum():,} of {len(rows):,} rows"
    if not chances.any():
        return "no overlap: the agent would have played none of the logged actions"

    weights = chances / propensities
    mean = weights.mean()
    low, high = mean_interval(weights, 0, _possible_weight(propensities, chances), level=0.999)
    if low > 1 + ROUNDING:
        return f"the propensities are too small to be true: weights average {mean:.3g}, not 1"
    if high < 1 - ROUNDING or mean < MIN_MEAN_WEIGHT:
        return (
            f"too little overlap: weights average {mean:.3g}, not 1, so the agent plays arms "
            "that the logging policy never or hardly ever did, or the propensities are too large"
        )
    return None


def why_too_few(weights: np.ndarray) -> str | None:
    if effective_size(weights) < MIN_EFFECTIVE_SIZE:
        return f"too little overlap: the effective sample size is under {MIN_EFFECTIVE_SIZE} rows"
    return None


def heaviest_weight(propensities: np.ndarray, chances: np.ndarray) -> float:
    """The largest weight to allow for, since the heaviest rows are the least likely to be logged.

    Unseen rows can hold only as much weight as the seen ones fall short of an average of 1.
    """
    weights = chances / propensities
    shortfall = 1 - mean_interval(weights, 0, weights.max())[0]
    unseen_rows = -np.log(0.025)  # The most that are plausible when none was seen.
    unseen = min(_possible_weight(propensities, chances), len(weights) * shortfall / unseen_rows)
    return float(max(weights.max(), unseen))


def _possible_weight(propensities: np.ndarray, chances: np.ndarray) -> float:
    return float(chances.max() / propensities.min())
