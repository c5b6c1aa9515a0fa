"""What the trainers and the uncertainty measures need of a network."""

import torch
from torch import nn

from agents.models.base import Task


class Network(nn.Module):
    task: Task

    def read(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Every head's value, (M, heads), and the last hidden layer, (M, D)."""
        raise NotImplementedError

    def forward(self, rows: torch.Tensor, heads: torch.Tensor) -> torch.Tensor:
        """The value of one head for each row, (M,)."""
        return self.read(rows)[0].gather(1, heads[:, None])[:, 0]

    def note(self, rows: torch.Tensor) -> None:
        """Take in the statistics of newly observed rows."""


def channels_last(weight: torch.Tensor, runs: tuple[int, ...] = ()) -> torch.Tensor:
    """Flat after the axis of runs, with a convolution's channels last, as it runs fastest."""
    return (weight.movedim(-3, -1) if weight.ndim >= 4 else weight).reshape(*runs, -1)
