"""Several compact networks as one."""

from collections.abc import Sequence

import torch
from torch import nn

from agents.neural.compact import CompactNetwork
from agents.neural.flat import FlatNetwork


class Ensemble(FlatNetwork):
    """Members learn from different rows of each batch, and decide by their mean value."""

    def __init__(self, members: Sequence[CompactNetwork]) -> None:
        super().__init__()
        self.members, self.networks = nn.ModuleList(members), list(members)
        first = members[0]
        self.task, self.feature_size, self.mirrors = first.task, first.feature_size, first.mirrors

    def note(self, rows: torch.Tensor) -> None:
        for network in self.networks:
            network.note(rows)

    def read(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The hidden layer is the first member's, so that the bonus costs no more."""
        values, hidden = zip(*(network.read(rows) for network in self.networks), strict=True)
        return torch.stack(values).mean(0), hidden[0]

    def forward(self, rows: torch.Tensor, heads: torch.Tensor) -> torch.Tensor:
        return torch.stack([network(rows, heads) for network in self.networks]).mean(0)

    def view(
        self, rows: torch.Tensor, mirrored: torch.Tensor, dropout: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows are dealt to the members in turn."""
        count, parts = len(self.networks), (rows, mirrored, dropout)
        views = [
            network.view(*(part[i::count] for part in parts))
            for i, network in enumerate(self.networks)
        ]
        values, hidden = (torch.stack(each, 1).flatten(0, 1) for each in zip(*views, strict=True))
        return values, hidden
