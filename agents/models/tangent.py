"""Finite-width features whose inner product tends to the convolutional tangent kernel."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

BIAS = 0.1  # The standard deviation of the first layer's bias; it keeps a blank input off 0.
GRID = 4  # The readout sees at most this many cells a side.


class TangentFeatures(nn.Module):
    """The network is `depth` times 3 × 3 convolution, ReLU and 2 × 2 average pooling, then a readout.

    Arora et al.'s recursion carries two kernels, Σ and Θ = Σ + Σ̇·Θ′. Here the channels of a random
    network sample Σ, and those of its derivative along a random direction in weight space sample Θ.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        width: int,
        depth: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()

        def normal(*size: int) -> nn.Parameter:
            draws = rng.standard_normal(size, np.float32) / max(np.prod(size[1:]), 1) ** 0.5
            return nn.Parameter(torch.from_numpy(draws).float(), requires_grad=False)

        inputs = [shape[0]] + [width] * (depth - 1)
        # The first half of each weight is the network's, and the second the direction's.
        self.weights = nn.ParameterList(normal(2 * width, size, 3, 3) for size in inputs)
        self.mixers = nn.ParameterList(normal(width, width, 3, 3) for _ in inputs[1:])
        self.bias = normal(2 * width)
        self.size = self(torch.zeros(1, *shape)).shape[1]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """(M, C, H, W) images to (M, size) features."""
        x = x.to(memory_format=torch.channels_last)
        tangent = None
        for layer, weight in enumerate(self.weights):
            both = F.conv2d(x, weight, None if layer else BIAS * self.bias, padding=1)
            before, change = both.chunk(2, dim=1)
            if tangent is not None:
                change = change + F.conv2d(tangent, self.mixers[layer - 1], padding=1)
            x, tangent = (
                F.avg_pool2d(part, 2, ceil_mode=True) * 2**0.5
                for part in (before.relu(), change * (before > 0))
            )
        assert tangent is not None
        cells = [min(GRID, side) for side in x.shape[2:]]
        features = F.adaptive_avg_pool2d(torch.cat([x, tangent], dim=1), (cells[0], cells[1]))
        return features.flatten(1) / x.shape[1] ** 0.5
