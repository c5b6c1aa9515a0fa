"""What the trainers and the uncertainty measures need of a network."""

import torch
from torch import nn


class Network(nn.Module):
    def read(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Every head's value, (M, heads), and the last hidden layer, (M, D)."""
        raise NotImplementedError

    def forward(self, rows: torch.Tensor, heads: torch.Tensor) -> torch.Tensor:
        """The value of one head for each row, (M,)."""
        return self.read(rows)[0].gather(1, heads[:, None])[:, 0]

    def note(self, rows: torch.Tensor) -> None:
        """Take in the statistics of newly observed rows."""


def channels_last(weight: torch.Tensor) -> torch.Tensor:
    """Flat, with a convolution's channels last: the order in which it runs fastest."""
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).flatten()
