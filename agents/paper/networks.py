"""The networks of the paper's experiments and of its section 4, on arms built from blocks."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from agents.models.base import Task
from agents.settings import (
    Channels,
    Depth,
    Options,
    Settings,
    Units,
    Width,
    check_weights,
)


class MLPSettings(Settings):
    hidden: Units = 128
    """A network's last hidden layer has this many units."""


class CNNSettings(MLPSettings):
    channels: Channels = (16, 48, 64)
    """The paper's CNN has one convolution for each entry."""


class TheorySettings(Settings):
    width: Width = 16
    """The theory's network has this many channels, m."""
    depth: Depth = 2
    """The theory's network has this many convolutions, L."""


class PaperNetwork(nn.Module):
    """Maps (M, D) rows to (M, 1) values and the hidden layer. Only its linear layers and
    convolutions have weights, which `row_gradients` relies on.
    """


class BlockNetwork(PaperNetwork):
    """One output for an arm that is its input among zero blocks, stacked along the height.

    A row is the input followed by a one-hot block number, if there are `blocks`. Vectors are
    images of one row, and stack along it.
    """

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task, self.blocks = task, max(task.visitor_size, 1)
        if task.is_image:
            self.arm_shape = (task.shape[0], self.blocks * task.shape[1], task.shape[2])
        else:
            self.arm_shape = (1, 1, self.blocks * task.input_size)
        self.body: nn.Module
        self.output: nn.Module

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, block = self.task.split(rows)
        if self.task.visitor_size:
            x = x.view(len(x), self.arm_shape[0], 1, -1) * block[:, None, :, None]
        hidden = self.body(x.reshape(-1, *self.arm_shape))
        return self.output(hidden), hidden


class PaperCNN(BlockNetwork):
    """16,076,161 parameters on MNIST's ten blocks."""

    def __init__(self, task: Task, options: Options) -> None:
        super().__init__(task)
        settings = options.take(CNNSettings)
        layers: list[nn.Module] = []
        channels, height, width = self.arm_shape
        for out in settings.channels:
            if task.is_image:
                # Pooling before the ReLU gives the same numbers for a quarter of the work.
                pool = nn.MaxPool2d((min(2, height), min(2, width)))
                layers += [nn.Conv2d(channels, out, 3, padding=1), pool, nn.ReLU()]
                height, width = max(height // 2, 1), max(width // 2, 1)
            else:
                layers.append(nn.Conv2d(channels, out, (1, min(2, width))))
                width = max(width - 1, 1)
            channels = out
        check_weights(channels * height * width * settings.hidden, "hidden or channels")
        hidden = nn.Linear(channels * height * width, settings.hidden)
        self.body = nn.Sequential(*layers, nn.Flatten(), hidden, nn.ReLU())
        self.body.to(memory_format=torch.channels_last)
        self.output = nn.Linear(settings.hidden, 1)


class PaperMLP(PaperNetwork):
    """One hidden layer on the flattened arm, with its weights split by block."""

    def __init__(self, task: Task, options: Options) -> None:
        super().__init__()
        settings = options.take(MLPSettings)
        self.task, blocks = task, max(task.visitor_size, 1)
        sizes = [1] + [task.input_size] * blocks  # The first is the bias.
        check_weights(sum(sizes) * settings.hidden, "hidden")
        self.parts = nn.ModuleList(nn.Linear(size, settings.hidden, bias=False) for size in sizes)
        bound = (blocks * task.input_size) ** -0.5  # As for one `nn.Linear` over the whole arm.
        for weight in self.parts.parameters():
            nn.init.uniform_(weight, -bound, bound)
        self.output = nn.Linear(settings.hidden, 1)

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, block = self.task.split(rows)
        total = self.parts[0](x.new_ones(len(x), 1))
        if not self.task.visitor_size:
            total = total + self.parts[1](x)
        elif self.training and len(x) == 1:  # An SGD step touches only the played block.
            total = total + self.parts[1 + int(block.argmax())](x)
        else:
            total = total + sum(self.parts[1 + i](x * on[:, None]) for i, on in enumerate(block.T))
        hidden = total.relu()
        return self.output(hidden), hidden


class _Scale(nn.Module):
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.factor


class TheoryCNN(BlockNetwork):
    """Section 4: hˡ = σ(Wˡφ(hˡ⁻¹))/√(qm) and f = ⟨Wᴸ⁺¹, hᴸ⟩/√m, with σ the softplus."""

    def __init__(self, task: Task, options: Options) -> None:
        super().__init__(task)
        settings = options.take(TheorySettings)
        m, (channels, height, width) = settings.width, self.arm_shape
        kernel = (3, 3) if task.is_image else (1, 3)
        check_weights(
            (settings.depth - 1) * math.prod(kernel) * m * m + m * height * width, "width or depth"
        )
        layers: list[nn.Module] = []
        for _ in range(settings.depth):
            convolution = nn.Conv2d(channels, m, kernel, padding=(kernel[0] // 2, 1), bias=False)
            nn.init.normal_(convolution.weight)
            layers += [convolution, nn.Softplus(), _Scale((math.prod(kernel) * m) ** -0.5)]
            channels = m
        self.body = nn.Sequential(*layers, nn.Flatten())
        last = nn.Linear(m * height * width, 1, bias=False)
        nn.init.normal_(last.weight, std=m**-0.5)
        self.output = nn.Sequential(last, _Scale(m**-0.5))

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, block = self.task.split(rows)
        return super().forward(torch.cat([F.normalize(x), block], dim=1))
