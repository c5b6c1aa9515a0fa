"""What replay needs of a network, foremost that its weights be one vector."""

import torch

from agents.neural.network import Network, channels_last


class FlatNetwork(Network):
    flat: torch.Tensor
    feature_size: int  # Of the layer that dropout acts on.
    mirrors: bool  # Whether it also learns from mirror images.

    def view(
        self, rows: torch.Tensor, mirrored: torch.Tensor, dropout: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """`read` for training, given which rows are mirror images, and a dropout mask."""
        raise NotImplementedError

    def __setstate__(self, state: dict) -> None:
        """A copy of a view is no view, so a copied network must flatten itself again."""
        super().__setstate__(state)
        if "flat" in state:
            self.flatten()

    def flatten(self) -> None:
        """Make the parameters views of one vector, `flat`."""
        self.flat = torch.cat([channels_last(weight.detach()) for weight in self.parameters()])
        self.follow_flat()

    def follow_flat(self) -> None:
        for name, part in self.unflatten(self.flat).items():
            self.get_parameter(name).data = part

    def unflatten(self, flat: torch.Tensor) -> dict[str, torch.Tensor]:
        """Views of (..., P) weights, named and shaped like the parameters."""
        views, runs = {}, flat.shape[:-1]
        parts = flat.split([weight.numel() for weight in self.parameters()], dim=-1)
        for (name, weight), part in zip(self.named_parameters(), parts, strict=True):
            if weight.ndim == 4:
                views[name] = part.view(runs + weight.movedim(1, -1).shape).movedim(-1, -3)
            else:
                views[name] = part.view(runs + weight.shape)
        return views
