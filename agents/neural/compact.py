"""The small networks of the default preset: a 2-D CNN, a 1-D CNN and an MLP under one head."""

import torch
import torch.nn.functional as F
from torch import nn

from agents.models.base import Task
from agents.models.moments import add_rows, spread
from agents.neural.flat import FlatNetwork
from agents.settings import NetworkSettings

# Older releases of torch cannot tell, and stay in float32.
CPU_HAS_BFLOAT16 = getattr(torch.cpu, "get_capabilities", dict[str, bool])().get(
    "avx512_bf16", False
)
MAX_1D_FEATURES = 512  # A long vector gets fewer channels.


class CompactNetwork(FlatNetwork):
    """Runs once on an input that arms share, and gives each arm an output."""

    count: torch.Tensor
    mean: torch.Tensor
    variance: torch.Tensor
    gain: torch.Tensor

    def __init__(self, task: Task, settings: NetworkSettings, convolutional: bool) -> None:
        super().__init__()
        self.task, self.one_winner = task, settings.one_winner
        self.takes_images = convolutional and task.is_image
        if self.takes_images:
            self.trunk = _image_trunk(task.shape, settings)
        elif convolutional and not task.from_backbone:
            self.trunk = _vector_trunk(task.input_size, settings)
        else:
            self.trunk = nn.Sequential()
        blank = torch.zeros(1, *task.shape)
        self.feature_size = self.trunk.eval()(blank).numel()
        self.hidden = nn.Linear(self.feature_size, settings.hidden)
        self.gate = nn.Linear(task.visitor_size, 2 * settings.hidden) if task.visitor_size else None

        # A colour photo is also learnt from its mirror image. That has outputs of its own, so
        # nothing assumes that the two pay the same.
        self.mirrors = self.takes_images and task.shape[0] == 3 and settings.augment > 0
        self.output = nn.Linear(settings.hidden, task.heads * (1 + self.mirrors))
        self.output.weight.data *= 0.01
        self.output.bias.data.zero_()
        self.inhibits = task.heads > 1 and (settings.inhibition or settings.one_winner)
        self.inhibition = nn.Parameter(torch.tensor(0.5))

        tracked = task.visitor_size if self.takes_images else task.row_size
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.register_buffer("mean", torch.zeros(tracked))
        self.register_buffer("variance", torch.zeros(tracked))
        self.register_buffer("gain", torch.ones(tracked))

    def note(self, rows: torch.Tensor) -> None:
        if not len(self.mean):
            return
        self.count += len(rows)
        tracked = rows[:, -len(self.mean) :].to(self.mean.device)
        add_rows(self.mean, self.variance, self.count, tracked)
        variance = self.variance.clone()
        if not self.takes_images and (self.task.is_image or self.task.from_backbone):
            variance[: self.task.input_size] = variance[: self.task.input_size].mean()
        self.gain.copy_(1 / spread(self.mean, variance))

    def read(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if not self.mirrors:
            return self.view(rows)
        inputs, visitors = self.task.split(rows)
        mirror = torch.cat([inputs.unflatten(1, self.task.shape).flip(3).flatten(1), visitors], 1)
        mirrored = torch.arange(2 * len(rows), device=rows.device) >= len(rows)
        values, hidden = self.view(torch.cat([rows, mirror]), mirrored)
        return values.unflatten(0, (2, -1)).mean(0), hidden[: len(rows)]

    def forward(self, rows: torch.Tensor, heads: torch.Tensor) -> torch.Tensor:
        return self.view(rows)[0].gather(1, heads[:, None])[:, 0]

    def view(
        self,
        rows: torch.Tensor,
        mirrored: torch.Tensor | None = None,
        dropout: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if self.takes_images:
            x, visitors = self.task.split(rows)
            visitors = self._standardise(visitors) if self.gate else visitors
            x = x.unflatten(1, self.task.shape)
            if self.task.shape[0] == 3:
                x = x - 0.5
            with torch.autocast("cpu", enabled=self.training and CPU_HAS_BFLOAT16):
                x = self.trunk(x.movedim(1, -1).contiguous().movedim(-1, 1))  # Channels last.
            x = x.float().permute(0, 2, 3, 1).flatten(1)
            x = F.layer_norm(x, x.shape[1:])
        else:
            x, visitors = self.task.split(self._standardise(rows))
            x = self.trunk(x)
        x = self.hidden(x if dropout is None else x * dropout)
        if self.gate:
            scale, shift = self.gate(visitors).chunk(2, dim=1)
            x = x * (1 + scale) + shift
        hidden = x.relu()
        values = self.output(hidden)
        if self.mirrors:
            plain, mirror = values.chunk(2, dim=1)
            values = plain if mirrored is None else torch.where(mirrored[:, None], mirror, plain)
        if self.inhibits:
            # At 0 the arms are independent. At 1 the sigmoids of the values are a softmax.
            rivals = _log_sum_exp_of_others(values)
            values = values - (rivals if self.one_winner else self.inhibition * rivals)
        return values, hidden

    def _standardise(self, x: torch.Tensor) -> torch.Tensor:
        return ((x - self.mean) * self.gain).clamp(-5, 5)


def _log_sum_exp_of_others(values: torch.Tensor) -> torch.Tensor:
    """For each of (M, K) values, log Σ exp over the rest of its row.

    >>> _log_sum_exp_of_others(torch.tensor([[1.0, 2.0, 5.0]]).log()).exp()
    tensor([[7.0000, 6.0000, 3.0000]])
    """
    top = values.detach().amax(1, keepdim=True)
    shares = (values - top).double().exp()
    return top + (shares.sum(1, keepdim=True) - shares + 1e-15).log().float()


def _image_trunk(shape: tuple[int, ...], settings: NetworkSettings) -> nn.Sequential:
    """Stages of convolutions. The first three end by halving each side that is at least 6 long."""
    channels, *sides = shape
    layers: list[nn.Module] = []
    for depth, width in enumerate(settings.channels):
        rows, columns = (2 if side >= 6 and depth < 3 else 1 for side in sides)
        sides = [sides[0] // rows, sides[1] // columns]
        for left in reversed(range(settings.convolutions if depth else 1)):
            layers.append(nn.Conv2d(channels, width, 3, padding=1, bias=False))
            if not left:  # Pooling first leaves a quarter of the numbers to normalise.
                layers.append(nn.MaxPool2d((rows, columns)))
            # It keeps the latest batch's statistics, which the optimiser averages.
            layers += [nn.BatchNorm2d(width, momentum=1.0), nn.ReLU()]
            channels = width
    return nn.Sequential(*layers)


class _Convolution1d(nn.Module):
    """A 1-D convolution of size 3, as a matrix product, which is quicker on short vectors."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.taps = nn.Linear(3, channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.taps(F.pad(x, (1, 1)).unfold(1, 3, 1))


def _vector_trunk(length: int, settings: NetworkSettings) -> nn.Sequential:
    channels = max(2, min(32, MAX_1D_FEATURES // length))
    return nn.Sequential(
        _Convolution1d(channels),
        nn.ReLU(),
        nn.Flatten(),
        nn.LayerNorm(channels * length, elementwise_affine=False),
    )
