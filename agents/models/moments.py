"""Running means and spreads, of inputs and of rewards."""

import math

import numpy as np
import torch

from agents.inputs.checks import LARGEST
from agents.models.base import State

OPENING = 40


def add_rows(
    mean: torch.Tensor, variance: torch.Tensor, count: torch.Tensor | int, rows: torch.Tensor
) -> None:
    """Welford's update, in place. `count` includes the new rows."""
    before = rows - mean
    mean += before.sum(0) / count
    variance += ((before * (rows - mean)).sum(0) - len(rows) * variance) / count


def spread(mean: torch.Tensor, variance: torch.Tensor) -> torch.Tensor:
    """Standard deviations, with 1 where only rounding has varied."""
    return torch.where(variance > 1e-14 * mean.square() + 1e-30, variance, 1.0).sqrt()


class RewardScale:
    """Rewards are `shift + scale × target`, so that their own units change nothing."""

    def __init__(self, enabled: bool) -> None:
        self.enabled, self.count = enabled, 0
        self.keep_only([])

    def add(self, rewards: list[float]) -> None:
        self.count += len(rewards)
        self._measure(rewards)

    def keep_only(self, rewards: list[float]) -> None:
        """Take the scale from these rewards alone."""
        self.size, self.mean, self.squares, self.cubes = 0, 0.0, 0.0, 0.0
        self.opening = 0.0  # The mean of the first rewards, when play is little better than chance.
        self.smallest, self.largest, self.two_valued = LARGEST, -LARGEST, True
        self._measure(rewards)

    def _measure(self, rewards: list[float]) -> None:
        for reward in rewards:
            self.size += 1
            step = (reward - self.mean) / self.size
            square = step * step * self.size * (self.size - 1)
            self.cubes += step * (square * (self.size - 2) - 3 * self.squares)
            self.mean, self.squares = self.mean + step, self.squares + square
            self.opening = self.mean if self.size <= OPENING else self.opening
            if reward != self.smallest and reward != self.largest:
                self.two_valued &= self.smallest >= self.largest
                self.smallest, self.largest = min(self.smallest, reward), max(self.largest, reward)

    @property
    def spread(self) -> float:
        """The standard deviation, or the span of the `bounds` until rewards have differed."""
        return math.sqrt(self.squares / self.size) if self.squares > 0 else self.bounds[1]

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest reward, and the span from there to the highest.

        Until they have differed, a positive reward is taken for a win and any other for a loss.
        """
        if self.largest > self.smallest:
            return self.smallest, self.largest - self.smallest
        return (0.0, self.largest) if self.largest > 0 else (min(0.0, self.smallest), 1.0)

    @property
    def levels(self) -> tuple[float, float]:
        """A loss, and the gap to a win: the two values with the rewards' mean, spread and skew.

        >>> rewards = RewardScale(enabled=True)
        >>> rewards.add([-7, -1, 1, 7])
        >>> [round(value, 9) for value in rewards.levels]
        [-5.0, 10.0]
        """
        if self.two_valued or not self.squares > 0:
            return self.bounds
        lean = self.cubes / self.squares
        gap = math.hypot(lean, 2 * self.spread)
        return self.mean + (lean - gap) / 2, gap

    @property
    def shift(self) -> float:
        """What an arm is taken to pay until there is evidence."""
        if not self.enabled:
            return 0.0
        return self.bounds[0] if self.two_valued else self.mean

    @property
    def scale(self) -> float:
        """Of many values it is their spread, or far more where a few large ones make the mean."""
        if not self.enabled:
            return 1.0
        return self.levels[1] / (1 if self.two_valued else 2)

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
            "two_valued": self.two_valued,
            "moments": [self.size, self.mean, self.squares, self.cubes, self.opening],
            "range": [self.smallest, self.largest],
        }

    def restore(self, state: State) -> None:
        self.count, self.two_valued = state["count"], state["two_valued"]
        self.size, self.mean, self.squares, self.cubes, self.opening = state["moments"]
        self.smallest, self.largest = state["range"]
