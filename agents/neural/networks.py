"""The default preset's network: a trunk, ours or the user's, under an output for each arm."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import nn

from agents.models.base import Task
from agents.models.moments import add_rows, spread
from agents.neural.augment import View, take_views
from agents.neural.outline import Outline
from agents.settings import Count, Fraction, Settings, Units, check_weights


class HeadSettings(Settings):
    hidden: Units = 128
    """A network's last hidden layer has this many units."""
    ensemble: Count = Field(1, le=64)
    """This many networks learn from different batches, and decide together."""
    dropout: Fraction = 0.1
    """Training hides this share of the features from the hidden layer."""
    shifted_views: bool = True
    """If true, and arms share an image that training distorts, a decision is the mean over four
    copies of it, each moved by a pixel."""
    inhibition: bool = True
    """If true, and arms share an input, the network learns how far a win for one counts against the
    others."""
    one_winner: bool = False
    """If true, and arms share an input, the network takes it as known that exactly one arm pays
    1."""


class RewardNetwork(nn.Module):
    """Runs once on an input that arms share, and gives each arm an output.

    Args:
        trunk: Maps (M, C, H, W) images if `takes_images`, and otherwise (M, D), to features.
        views: How a decision looks at an image. If some are mirrored, it also learns from mirror
            images. They have outputs of their own, so nothing assumes that the two pay the same.
    """

    count: torch.Tensor
    mean: torch.Tensor
    variance: torch.Tensor
    gain: torch.Tensor

    def __init__(
        self,
        task: Task,
        settings: HeadSettings,
        trunk: nn.Module | None,
        takes_images: bool,
        views: Sequence[View],
    ) -> None:
        super().__init__()
        self.task, self.one_winner = task, settings.one_winner
        self.trunk, self.takes_images, self.views = trunk, takes_images, views
        self.mirrors = any(view.mirrored for view in views)
        self.feature_size = task.input_size if trunk is None else _feature_size(trunk, task)
        links = self.feature_size + 2 * task.side_size + task.heads
        check_weights(links * settings.hidden * settings.ensemble, "hidden, ensemble or max_values")
        self.hidden = nn.Linear(self.feature_size, settings.hidden)
        self.gate = nn.Linear(task.side_size, 2 * settings.hidden) if task.side_size else None
        self.outline = Outline(task.shape, settings.hidden) if task.is_image else None
        self.output = nn.Linear(settings.hidden, task.heads * (1 + self.mirrors))
        self.output.weight.data *= 0.01
        self.output.bias.data.zero_()
        self.inhibits = task.heads > 1 and (settings.inhibition or settings.one_winner)
        self.inhibition = nn.Parameter(torch.tensor(0.5))

        tracked = task.side_size if takes_images else task.row_size
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.register_buffer("mean", torch.zeros(tracked))
        self.register_buffer("variance", torch.zeros(tracked))
        self.register_buffer("gain", torch.ones(tracked))

    def forward(
        self,
        rows: torch.Tensor,
        mirrored: torch.Tensor | None = None,
        dropout: torch.Tensor | None = None,
        undistorted: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Every head's value, (M, heads), and the hidden layer, (M, hidden).

        Training says which rows are `mirrored`, and gives a factor for each feature and the rows
        as they were. A decision is the mean over the `views` of each image.
        """
        if mirrored is None and len(self.views) > 1:
            inputs, side = self.task.split(rows)
            seen = take_views(inputs.unflatten(1, self.task.shape), self.views).flatten(2)
            seen = torch.cat([seen, side.expand(len(seen), -1, -1)], dim=2)
            mirrored = rows.new_tensor([view.mirrored for view in self.views], dtype=torch.bool)
            mirrored = mirrored.repeat_interleave(len(rows))
            values, hidden = self(seen.flatten(0, 1), mirrored, None, rows)
            return values.unflatten(0, seen.shape[:2]).mean(0), hidden[: len(rows)]

        if self.takes_images:
            x, side = self.task.split(rows)
            x = x.unflatten(1, self.task.shape).contiguous()
            side = self._standardise(side) if self.gate else side
        else:
            x, side = self.task.split(self._standardise(rows))
        if self.trunk is not None:
            x = self.trunk(x.clone()).reshape(len(x), -1)  # It may work in place.
        x = self.hidden(x if dropout is None else x * dropout)
        if self.outline:
            outline = self.outline(self.task.split(rows if undistorted is None else undistorted)[0])
            x = (x.unflatten(0, (-1, len(outline))) + outline).flatten(0, 1)
        if self.gate:
            scale, shift = self.gate(side).chunk(2, dim=1)
            x = x * (1 + scale) + shift
        hidden = x.relu()
        values = self.output(hidden)
        if self.mirrors and mirrored is not None:
            plain, mirror = values.chunk(2, dim=1)
            values = torch.where(mirrored[:, None], mirror, plain)
        if self.inhibits:
            # At 0 the arms are independent. At 1 the sigmoids of the values are a softmax.
            rivals = _log_sum_exp_of_others(values)
            values = values - (rivals if self.one_winner else self.inhibition * rivals)
        return values, hidden

    def note(self, rows: torch.Tensor) -> None:
        """Take newly observed rows into the statistics that standardise them."""
        if self.outline:
            self.outline.note(self.task.split(rows)[0])
        if not len(self.mean):
            return
        self.count += len(rows)
        add_rows(self.mean, self.variance, self.count, rows[:, -len(self.mean) :])
        variance = self.variance.clone()
        if not self.takes_images and (self.task.is_image or self.task.from_backbone):
            variance[: self.task.input_size] = variance[: self.task.input_size].mean()
        self.gain.copy_(1 / spread(self.mean, variance))

    def input_scales(self) -> list[torch.Tensor]:
        """The buffers that training does not change."""
        return [*self.buffers(recurse=False), *(self.outline.buffers() if self.outline else ())]

    def _standardise(self, x: torch.Tensor) -> torch.Tensor:
        return ((x - self.mean) * self.gain).clamp(-5, 5)


class Ensemble(nn.Module):
    """Members learn from different rows of each batch, and decide by their mean value."""

    def __init__(self, members: Sequence[RewardNetwork]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, rows: torch.Tensor, *training: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The hidden layer is the first member's, so that the bonus costs no more."""
        if not training:
            values, hidden = zip(*(member(rows) for member in self.members), strict=True)
            return torch.stack(values).mean(0), hidden[0]
        count, parts = len(self.members), (rows, *training)
        dealt = [member(*(x[i::count] for x in parts)) for i, member in enumerate(self.members)]
        return tuple(torch.stack(each, 1).flatten(0, 1) for each in zip(*dealt, strict=True))


def members(network: nn.Module) -> list[RewardNetwork]:
    parts = network.members if isinstance(network, Ensemble) else [network]
    return [part for part in parts if isinstance(part, RewardNetwork)]


def _feature_size(trunk: nn.Module, task: Task) -> int:
    shape = (2, *task.shape)
    try:
        features = trunk.eval()(torch.zeros(shape))
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        raise ValueError(f"the network cannot take inputs of shape {shape}: {error}") from error
    if not torch.is_tensor(features) or features.shape[:1] != (2,):
        found = tuple(features.shape) if torch.is_tensor(features) else type(features).__name__
        raise ValueError(f"for inputs {shape} the network must give a tensor (2, ...), not {found}")
    return features[0].numel()


def _log_sum_exp_of_others(values: torch.Tensor) -> torch.Tensor:
    """For each of (M, K) values, log Σ exp over the rest of its row.

    >>> _log_sum_exp_of_others(torch.tensor([[1.0, 2.0, 5.0]]).log()).exp()
    tensor([[7.0000, 6.0000, 3.0000]])
    """
    top = values.detach().amax(1, keepdim=True)
    shares = (values - top).double().exp()
    return top + (shares.sum(1, keepdim=True) - shares + 1e-15).log().float()
