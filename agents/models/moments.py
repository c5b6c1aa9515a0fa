"""Running means and spreads, of inputs and of rewards."""

import math

import numpy as np
import torch

from agents.inputs.checks import LARGEST
from agents.models.base import State


def add_rows(
    mean: torch.Tensor, variance: torch.Tensor, count: torch.Tensor, rows: torch.Tensor
) -> None:
    """Welford's update, in place. `count` includes the new rows."""
    before = rows - mean
    mean += before.sum(0) / count
    variance += ((before * (rows - mean)).sum(0) - len(rows) * variance) / count


def spread(mean: torch.Tensor, variance: torch.Tensor) -> torch.Tensor:
    """Standard deviations, with 1 where only rounding has varied."""
    return torch.where(variance > 1e-14 * mean.square() + 1e-30, variance, 1.0).sqrt()


class RewardScale:
    """Rewards are `shift + scale × target`.

    Within [0, 1] the largest so far is the unit, and otherwise they are standardised.
    """

    def __init__(self, enabled: bool) -> None:
        self.enabled, self.count, self.in_unit_range = enabled, 0, True
        self.keep_only([])

    def add(self, rewards: list[float]) -> None:
        self.count += len(rewards)
        self._measure(rewards)

    def keep_only(self, rewards: list[float]) -> None:
        """Take the scale from these rewards alone."""
        self.size, self.mean, self.squares = 0, 0.0, 0.0
        self.smallest, self.largest = LARGEST, -LARGEST
        self._measure(rewards)

    def _measure(self, rewards: list[float]) -> None:
        for reward in rewards:
            self.size += 1
            before = reward - self.mean
            self.mean += before / self.size
            self.squares += before * (reward - self.mean)
            self.smallest, self.largest = min(self.smallest, reward), max(self.largest, reward)
            self.in_unit_range &= 0 <= reward <= 1

    @property
    def standardised(self) -> bool:
        return self.enabled and not self.in_unit_range

    @property
    def shift(self) -> float:
        return self.mean if self.standardised else 0.0

    @property
    def spread(self) -> float:
        """The standard deviation, or 1 until rewards have differed."""
        return math.sqrt(self.squares / self.size) if self.squares > 0 else 1.0

    @property
    def scale(self) -> float:
        if not self.enabled:
            return 1.0
        return (self.largest if self.largest > 0 else 1.0) if self.in_unit_range else self.spread

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest reward, and the span from there to the highest."""
        if self.largest > self.smallest:
            return self.smallest, self.largest - self.smallest
        return 0.0 if self.in_unit_range else self.smallest, 1.0

    @property
    def dispersion(self) -> float:
        """The rewards' variance, as a share of the most that their mean and bounds allow."""
        most = (self.mean - self.smallest) * (self.largest - self.mean)
        return min(1, max(1e-6, self.spread**2 / most)) if self.squares > 0 and most > 0 else 1.0

    def to_reward(self, targets: np.ndarray) -> np.ndarray:
        return self.shift + self.scale * targets

    def state(self) -> State:
        return {
            "count": self.count,
            "in_unit_range": self.in_unit_range,
            "moments": [self.size, self.mean, self.squares],
            "range": [self.smallest, self.largest],
        }

    def restore(self, state: State) -> None:
        self.count, self.in_unit_range = state["count"], state["in_unit_range"]
        self.size, self.mean, self.squares = state["moments"]
        self.smallest, self.largest = state["range"]
