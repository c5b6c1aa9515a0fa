"""Running means and spreads, of inputs and of rewards."""

import math

import torch

from agents.state import Stateful


def add_rows(mean: torch.Tensor, variance: torch.Tensor, count: int, rows: torch.Tensor) -> None:
    """Welford's update, in place. `count` includes the new rows."""
    before = rows - mean
    mean += before.sum(0) / count
    variance += ((before * (rows - mean)).sum(0) - len(rows) * variance) / count


def spread(mean: torch.Tensor, variance: torch.Tensor) -> torch.Tensor:
    """Standard deviations, with 1 where only rounding has varied."""
    return torch.where(variance > 1e-14 * mean.square() + 1e-30, variance, 1.0).sqrt()


class RewardScale(Stateful):
    """Rewards are `shift + scale × target`: as they are within [0, 1], otherwise standardised."""

    STATE = ("count", "mean", "squares", "in_unit_range")

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.count, self.mean, self.squares, self.in_unit_range = 0, 0.0, 0.0, True

    def add(self, rewards: list[float]) -> None:
        for reward in rewards:
            self.count += 1
            before = reward - self.mean
            self.mean += before / self.count
            self.squares += before * (reward - self.mean)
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
        return math.sqrt(self.squares / self.count) if self.squares > 0 else 1.0

    @property
    def scale(self) -> float:
        return self.spread if self.standardised else 1.0

    def targets(self, sums: torch.Tensor) -> torch.Tensor:
        """A linear function of the targets, from the same of the rewards and of ones, (..., 2)."""
        if not self.standardised:
            return sums[..., 0]
        return (sums[..., 0] - self.shift * sums[..., 1]) / self.scale
