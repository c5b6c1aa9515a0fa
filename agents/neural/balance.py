"""A prior for the first rounds: that each arm is the best for an equal share of the inputs.

Without it the first arm to win takes over inputs that look nothing like its own, and the others
are found late.
"""

import math

import numpy as np
import torch

STRENGTH = 0.2


def imbalance(values: torch.Tensor) -> torch.Tensor:
    """From (B, K) values, a loss that is least when all arms lead equally often."""
    return -(values.softmax(1).mean(0) + 1e-9).log().mean()


def weight_of_balance(wins: np.ndarray, rounds: int, rounds_an_arm: float) -> float:
    """It fades out by `rounds_an_arm`, and at once if an arm has won more than an equal share."""
    equal_share = rounds / len(wins)
    if equal_share >= rounds_an_arm or len(wins) == 1:
        return 0.0
    excess = max(0, wins.max() - equal_share)
    fading = min(1, 2 - 2 * equal_share / rounds_an_arm)
    return STRENGTH * fading * math.exp(-(excess**2) / (4 * equal_share))
