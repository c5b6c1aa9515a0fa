"""The loss, and with it the meaning of a network's values."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit, logit

from agents.inputs.rounds import Rounds
from agents.models.base import Task
from agents.models.memory import Memory
from agents.settings import Fraction, Settings

LEAST_CURVATURE = 0.01  # Even a sure prediction teaches a little.
LEAK = 0.03  # The slope that is added to the sigmoid, so that it can reach any reward.
SIGNAL = 0.7  # Noise widens the gap from a loss to a win. This share of it is taken as real.
_VALUES = np.concatenate([[-1e9], np.linspace(-12, 12, 481), [1e9]])


class LossSettings(Settings):
    loss: Literal["auto", "logistic", "squared"] = "auto"
    """`"auto"` trains a network with logistic loss while rewards take only two values, and
    otherwise with squared loss. `"logistic"` refuses rewards outside [0, 1], and `"squared"` is
    squared from the start."""
    smoothing: Fraction = 0.03
    """Under logistic loss, targets move this share of the way to ½."""


class Objective:
    """Rewards of two values get logistic loss, and others squared loss.

    A network can learn a picture's noise by heart. So where arms share a picture, squared loss is
    taken on a leaky sigmoid, which flattens at a loss and at a win.
    """

    def __init__(self, settings: LossSettings, memory: Memory, task: Task) -> None:
        self.kind, self.smoothing = settings.loss, settings.smoothing
        self.rewards, self.places = memory.rewards, memory.places
        self.flattens = self.kind == "auto" and task.is_image and task.heads > 1

    @property
    def logistic(self) -> bool:
        rewards = self.rewards
        if self.kind != "auto":
            return self.kind == "logistic"
        if rewards.enabled:
            return rewards.two_valued
        return rewards.smallest >= 0 and rewards.largest <= 1

    @property
    def in_logits(self) -> bool:
        return self.flattens or self.logistic

    @property
    def lowest(self) -> float:
        """The lowest value that training aims at."""
        return float(self.to_value(np.array(self.rewards.bounds[0])))

    def wins(self, rewards: np.ndarray) -> np.ndarray:
        """Rewards in the units that the loss works in."""
        zero, one = self._units
        return (rewards - zero) / one

    def targets(self, rounds: Rounds) -> np.ndarray:
        rewards = self.places.in_first(rounds.rewards, rounds.places, self.rewards.bounds[0])
        return self._smoothed(rewards).astype(np.float32)

    def loss(self, values: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """The mean over (M,) values."""
        if self.logistic:
            return F.binary_cross_entropy_with_logits(values, targets)
        if self.in_logits:  # Around 0, its gradient is then that of the logistic loss.
            return 2 * F.mse_loss(values.sigmoid() + LEAK * values, targets)
        return F.mse_loss(values, targets) / 2

    def curvature(self, values: torch.Tensor) -> torch.Tensor:
        """How much a round says about the weights."""
        if not self.in_logits:
            return torch.ones_like(values)
        chance = values.sigmoid()
        return (chance * (1 - chance)).clamp(min=LEAST_CURVATURE)

    def to_reward(self, values: np.ndarray) -> np.ndarray:
        if self.logistic:
            values = ((expit(values) - self.smoothing / 2) / (1 - self.smoothing)).clip(0, 1)
        elif self.in_logits:
            values = _leaky_sigmoid(values)
        zero, one = self._units
        return zero + one * values

    def to_value(self, rewards: np.ndarray) -> np.ndarray:
        """The inverse of `to_reward`."""
        targets = self._smoothed(rewards)
        if self.logistic:
            return logit(targets.clip(1e-4, 1 - 1e-4))
        return np.interp(targets, _leaky_sigmoid(_VALUES), _VALUES) if self.in_logits else targets

    def _smoothed(self, rewards: np.ndarray) -> np.ndarray:
        wins = self.wins(rewards)
        return wins * (1 - self.smoothing) + self.smoothing / 2 if self.logistic else wins

    @property
    def _units(self) -> tuple[float, float]:
        rewards = self.rewards
        if self.kind == "logistic" or not rewards.enabled:
            return 0.0, 1.0
        if rewards.two_valued:
            return rewards.bounds
        if self.flattens:
            loss, gap = rewards.levels
            # Noise also moves the loss, and the first rewards, mostly losses, say where it is.
            return min(max(rewards.opening, loss), loss + gap * (1 - SIGNAL)), gap * SIGNAL
        return rewards.mean, rewards.spread


def _leaky_sigmoid(values: np.ndarray) -> np.ndarray:
    return expit(values) + LEAK * values
