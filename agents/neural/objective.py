"""The loss, and with it the meaning of a network's values."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit, logit

from agents.inputs.rounds import Rounds
from agents.models.memory import Memory
from agents.settings import Fraction, Settings

LEAST_CURVATURE = 0.01  # Even a sure prediction teaches a little.


class LossSettings(Settings):
    loss: Literal["auto", "logistic", "squared"] = "auto"
    smoothing: Fraction = 0.03


class Objective:
    """Logistic loss on smoothed rewards while they lie in [0, 1], otherwise squared loss."""

    def __init__(self, settings: LossSettings, memory: Memory) -> None:
        self.smoothing, self.rewards, self.places = (
            settings.smoothing,
            memory.rewards,
            memory.places,
        )
        self.logistic = settings.loss != "squared" and self.rewards.in_unit_range

    @property
    def lowest(self) -> float:
        """The lowest value that training aims at."""
        if self.logistic:
            return float(logit(max(self.smoothing / 2, 1e-4)))
        return (self.rewards.smallest - self.rewards.shift) / self.rewards.scale

    def targets(self, rounds: Rounds) -> np.ndarray:
        rewards = self.places.in_first(rounds.rewards, rounds.places, self.rewards.bounds[0])
        return self._scaled(rewards).astype(np.float32)

    def to_value(self, rewards: np.ndarray) -> np.ndarray:
        """The inverse of `to_reward`."""
        return (
            logit(self._scaled(rewards).clip(1e-9, 1 - 1e-9))
            if self.logistic
            else self._scaled(rewards)
        )

    def _scaled(self, rewards: np.ndarray) -> np.ndarray:
        if self.logistic:
            return rewards * (1 - self.smoothing) + self.smoothing / 2
        return (rewards - self.rewards.shift) / self.rewards.scale

    def loss(self, values: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """The mean over (M,) values."""
        if self.logistic:
            return F.binary_cross_entropy_with_logits(values, targets)
        return F.mse_loss(values, targets) / 2

    def curvature(self, values: torch.Tensor) -> torch.Tensor:
        """The loss's second derivative: how much a round says about the weights."""
        if not self.logistic:
            return torch.ones_like(values)
        chance = values.sigmoid()
        return (chance * (1 - chance)).clamp(min=LEAST_CURVATURE)

    def to_reward(self, values: np.ndarray) -> np.ndarray:
        if self.logistic:
            return ((expit(values) - self.smoothing / 2) / (1 - self.smoothing)).clip(0, 1)
        return self.rewards.to_reward(values)
