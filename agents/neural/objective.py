"""The loss, and with it the meaning of a network's values."""

import numpy as np
import torch
from scipy.special import expit, logit

from agents.models.moments import RewardScale
from agents.settings import NetworkSettings

LEAST_CURVATURE = 0.01  # Even a sure prediction teaches a little.


class Objective:
    """Logistic loss on smoothed rewards while they lie in [0, 1], otherwise squared loss."""

    def __init__(self, settings: NetworkSettings, rewards: RewardScale) -> None:
        self.smoothing, self.rewards = settings.smoothing, rewards
        self.logistic = settings.loss != "squared" and rewards.in_unit_range

    @property
    def lowest(self) -> float:
        """The lowest value that training aims at."""
        if self.logistic:
            return float(logit(max(self.smoothing / 2, 1e-4)))
        return (self.rewards.smallest - self.rewards.shift) / self.rewards.scale

    def targets(self, rewards: torch.Tensor) -> torch.Tensor:
        if self.logistic:
            return (rewards * (1 - self.smoothing) + self.smoothing / 2).float()
        return ((rewards - self.rewards.shift) / self.rewards.scale).float()

    def slope(self, values: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """The loss's derivative in the values."""
        return (values.sigmoid() if self.logistic else values) - targets

    def curvature(self, values: torch.Tensor) -> torch.Tensor:
        """The loss's second derivative: how much a round says about the weights."""
        if not self.logistic:
            return torch.ones_like(values)
        chance = values.sigmoid()
        return (chance * (1 - chance)).clamp(min=LEAST_CURVATURE)

    def to_reward(self, values: np.ndarray) -> np.ndarray:
        if self.logistic:
            return ((expit(values) - self.smoothing / 2) / (1 - self.smoothing)).clip(0, 1)
        return self.rewards.shift + self.rewards.scale * values
