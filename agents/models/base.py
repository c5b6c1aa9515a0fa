"""What all reward models share."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from agents.models.history import History
from agents.models.moments import RewardScale
from agents.settings import Settings
from agents.state import Stateful

Prediction = tuple[torch.Tensor, torch.Tensor | None]


@dataclass(frozen=True)
class Task:
    """A model maps a row, an input flattened and then a visitor's features, to `heads` values.

    Arms that share an input are one row with a head each. Otherwise each arm is a row.
    """

    shape: tuple[int, ...]
    visitor_size: int
    heads: int
    device: torch.device
    from_backbone: bool = False

    @property
    def input_size(self) -> int:
        return math.prod(self.shape)

    @property
    def row_size(self) -> int:
        return self.input_size + self.visitor_size

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    def split(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The flat inputs and the visitors."""
        return rows[..., : self.input_size], rows[..., self.input_size :]


class Model(Stateful):
    """Keeps the reward scale and the window. On its own it predicts 0 for everything."""

    STATE: ClassVar[tuple[str, ...]] = ("rewards", "history", "rebuilt_at")

    def __init__(self, task: Task, settings: Settings, capacity: int | None = None) -> None:
        self.task, self.window = task, settings.window
        self.rewards = RewardScale(settings.scale_rewards)
        self.capacity = min(filter(None, (capacity, self.window)), default=0)
        self.history = History(task.row_size, self.capacity, task.device)
        self.rebuilt_at = 0
        self.working_size = task.heads  # Numbers held per row while predicting.

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        """Values and, if asked for, confidence widths, both (M, heads)."""
        return rows.new_zeros(len(rows), self.task.heads), None

    def to_reward(self, values: np.ndarray) -> np.ndarray:
        return self.rewards.shift + self.rewards.scale * values

    def check(self, rewards: np.ndarray) -> None:
        """Raise if the model cannot learn these rewards."""

    def learn(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        self.rewards.add(rewards.tolist())
        if self.capacity:
            self.history.add(rows, heads, rewards)
        self.absorb(rows, heads, rewards)
        # Rebuilding is exact, where subtracting old rounds would drift.
        if self.window and self.rewards.count - self.rebuilt_at > self.capacity * 9 / 8:
            self.rebuilt_at = self.rewards.count - self.capacity
            self.rewards.keep_only(self.history[:][2].tolist())
            self.rebuild()

    def absorb(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        """Update with these rounds, which the history already holds."""

    def rebuild(self) -> None:
        """Forget what is no longer in the history."""


def by_head(heads: torch.Tensor) -> list[tuple[int, torch.Tensor | slice]]:
    """Each head that occurs, with an index of its rows."""
    if len(heads) == 1:
        return [(int(heads), slice(None))]
    return [(head, heads == head) for head in heads.unique().tolist()]


def with_ones(rewards: torch.Tensor) -> torch.Tensor:
    """(M, 2) targets, from whose fits `RewardScale.targets` gives the fit at any later scale."""
    return torch.nn.functional.pad(rewards[:, None], (0, 1), value=1.0)
