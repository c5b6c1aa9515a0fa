"""A prior for the first rounds: that each arm is the best for an equal share of the inputs.

Without it the first arm to win takes over inputs that look nothing like its own, and the others
are found late.
"""

import math

import numpy as np
import torch

from agents.models.history import History

STRENGTH = 0.2


def imbalance(values: torch.Tensor) -> torch.Tensor:
    """From (..., B, K) values, K terms whose sum is least when all arms lead equally often."""
    return (values.softmax(-1).mean(-2) + 1e-9).log() / -values.shape[-1]


def weight_of_balance(history: History, arms: int, rounds_an_arm: float) -> float:
    """It fades out by `rounds_an_arm`, and at once if an arm has won more than an equal share."""
    if history.seen >= rounds_an_arm * arms:
        return 0.0
    _, heads, rewards = history[:]
    equal_share = len(history) / arms
    excess = max(0, np.bincount(heads.numpy(), rewards.numpy()).max() - equal_share)
    fading = min(1, 2 - 2 * history.seen / (rounds_an_arm * arms))
    return STRENGTH * fading * math.exp(-(excess**2) / (4 * equal_share))
