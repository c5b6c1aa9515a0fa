"""Every row's gradient in the linear and convolutional layers, from one backward pass."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import nn


class Outer(NamedTuple):
    """For each of M rows, a gradient that is the outer product of `left` and `right`."""

    left: torch.Tensor  # (M, I)
    right: torch.Tensor  # (M, J)

    def dense(self) -> torch.Tensor:
        return (self.left[:, :, None] * self.right[:, None]).flatten(1)


@torch.enable_grad()
def row_gradients(
    network: nn.Module, rows: torch.Tensor, heads: torch.Tensor | None = None, *more: torch.Tensor
) -> list[Outer]:
    """The gradients of M rows' values, or of their (M,) `heads`, in each layer's weight and bias.

    Rows don't interact, so the gradient of their sum in a layer's output is each row's own, δ.
    With the layer's input a, the weight's gradient is δaᵀ, summed over positions.
    The network is called with the rows and any `more` arguments.
    """
    calls: list[tuple[nn.Module, torch.Tensor, torch.Tensor]] = []
    hooks = [
        layer.register_forward_hook(lambda m, given, out: calls.append((m, given[0].detach(), out)))
        for layer in network.modules()
        if isinstance(layer, nn.Linear | nn.Conv2d)
    ]
    try:
        values = network(rows, *more)[0]
    finally:
        for hook in hooks:
            hook.remove()
    values = values if heads is None else values.gather(1, heads[:, None])
    deltas = torch.autograd.grad(values.sum(), [output for _, _, output in calls])

    one, gradients = rows.new_ones(len(rows), 1), []
    for (layer, a, _), delta in zip(calls, deltas, strict=True):
        if isinstance(layer, nn.Conv2d):
            a, delta = _patches(layer, a), delta.flatten(2).mT
        if delta.ndim == 2:
            gradients.append(Outer(delta, a))
        else:  # (M, positions, features)
            gradients.append(Outer((delta.mT @ a).flatten(1), one))
            delta = delta.sum(1)
        if layer.bias is not None:
            gradients.append(Outer(delta, one))
    return gradients


def _patches(layer: nn.Conv2d, a: torch.Tensor) -> torch.Tensor:
    """(M, positions, kernel × channels). Channels go last, since that copies fastest."""
    (height, width), (top, left) = layer.kernel_size, map(int, layer.padding)
    padded = F.pad(a.permute(0, 2, 3, 1), (0, 0, left, left, top, top))
    windows = padded.unfold(1, height, layer.stride[0]).unfold(2, width, layer.stride[1])
    return windows.permute(0, 1, 2, 4, 5, 3).flatten(3).flatten(1, 2)
