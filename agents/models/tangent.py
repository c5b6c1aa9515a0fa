"""Finite-width features whose inner product tends to the convolutional tangent kernel."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from agents.settings import check_weights

FIRST_SIDE = 5  # Of the first layer's filters; later ones are 3 × 3.
BRIGHTNESS = 0.15  # The share of their mean that the first filters keep, so they see mainly edges.
BIAS = 0.02  # The spread of the first layer's bias, which keeps a blank input off 0.
GRID = 5  # The readout sees at most this many cells a side.


class TangentFeatures(nn.Module):
    """The network is `depth` times convolution, ReLU and average pooling, then a linear readout.

    Arora et al.'s recursion carries two kernels, Σ and Θ = Σ + Σ̇·Θ′. Here the channels of a random
    network sample Σ, and those of its derivative along a random direction in weight space sample Θ.
    """

    def __init__(
        self, shape: tuple[int, ...], width: int, depth: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        check_weights(27 * width**2 * (depth - 1), "width or depth")

        def normal(*size: int) -> nn.Parameter:
            draws = rng.standard_normal(size) / np.prod(size[1:]) ** 0.5
            return nn.Parameter(torch.from_numpy(draws).float(), requires_grad=False)

        # The first half of each weight is the network's, and the second the direction's.
        self.first = normal(2 * width, shape[0], FIRST_SIDE, FIRST_SIDE)
        self.first.sub_((1 - BRIGHTNESS) * self.first.mean((2, 3), keepdim=True))
        self.bias = normal(2 * width).mul_(BIAS)
        self.weights = nn.ParameterList(normal(2 * width, width, 3, 3) for _ in range(depth - 1))
        self.mixers = nn.ParameterList(normal(width, width, 3, 3) for _ in range(depth - 1))
        self.size = self(self.bias.new_zeros(1, *shape)).shape[1]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """(M, C, H, W) images to (M, size) features."""
        x = x.to(memory_format=torch.channels_last)
        both = _activate(*F.conv2d(x, self.first, self.bias, padding=FIRST_SIDE // 2).chunk(2, 1))
        for weight, mixer in zip(self.weights, self.mixers, strict=True):
            x, tangent = both.chunk(2, dim=1)
            before, change = F.conv2d(x, weight, padding=1).chunk(2, dim=1)
            both = _activate(before, change + F.conv2d(tangent, mixer, padding=1))
        return cells(both).flatten(1) / (both.shape[1] / 2) ** 0.5


def pool(x: torch.Tensor) -> torch.Tensor:
    """Halve each side. The windows overlap, so a small shift changes little."""
    return F.avg_pool2d(x, 4, stride=2, padding=1, ceil_mode=True)


def cells(x: torch.Tensor) -> torch.Tensor:
    return F.adaptive_avg_pool2d(x, (min(GRID, x.shape[-2]), min(GRID, x.shape[-1])))


def _activate(before: torch.Tensor, change: torch.Tensor) -> torch.Tensor:
    """The ReLU and its derivative, pooled, and scaled so that neither loses variance."""
    after = before.relu()
    return torch.cat([pool(after), pool(change * after.sign())], dim=1) * 2**0.5
