"""One training step of the compact network, on its device."""

import copy
from collections.abc import Hashable
from typing import ClassVar, NamedTuple

import torch
from torch import nn

from agents.neural.augment import Distortion
from agents.neural.balance import imbalance
from agents.neural.flat import FlatNetwork
from agents.neural.network import channels_last
from agents.neural.objective import Objective
from agents.settings import NetworkSettings
from agents.state import Stateful

INHIBITION_RATE = 3.0  # Times the learning rate.


class Batch(NamedTuple):
    """All that varies from step to step, for B rows."""

    rows: torch.Tensor
    heads: torch.Tensor
    targets: torch.Tensor
    mirrored: torch.Tensor
    distortions: torch.Tensor
    dropout: torch.Tensor  # A factor for each feature.
    knobs: torch.Tensor  # The `Knobs`, in order.


class Knobs(NamedTuple):
    """A step's numbers. With all at 0 it changes nothing."""

    rate: torch.Tensor
    decay: torch.Tensor
    balance: torch.Tensor
    # The share that this step has in each moving average.
    first: torch.Tensor
    second: torch.Tensor
    average: torch.Tensor
    statistics: torch.Tensor


class Optimiser(Stateful):
    """Trains a copy of `network`, and keeps `network` a moving average of that copy."""

    STATE: ClassVar[tuple[str, ...]] = ("learner", "first", "second")
    STACKED = (*STATE, "network", "rates", "statistics", "latest_statistics")

    def __init__(
        self, network: FlatNetwork, settings: NetworkSettings, objective: Objective
    ) -> None:
        self.settings, self.objective, self.task = settings, objective, network.task
        network.flatten()
        input_scales = {id(x): x for name, x in network.named_buffers() if "trunk." not in name}
        self.network, self.learner = network, copy.deepcopy(network, input_scales).train()
        self.statistics, self.latest_statistics = _statistics(network), _statistics(self.learner)
        self.rates = torch.ones_like(network.flat)
        for name, rates in network.unflatten(self.rates).items():
            rates.fill_(settings.hidden_rate if "hidden." in name else 1)
        named = network.named_parameters()
        self.inhibitions = [int(p.storage_offset()) for name, p in named if "inhibition" in name]
        self.rates[self.inhibitions] = INHIBITION_RATE
        self.first, self.second = torch.zeros_like(self.rates), torch.zeros_like(self.rates)
        self.distortion = None
        if self.task.is_image and settings.augment:
            self.distortion = Distortion(self.task.shape, settings.augment, self.task.device)

    @property
    def kind(self) -> Hashable:
        """Equal for optimisers whose steps run the same kernels: all that `step` branches on."""
        s = self.settings
        layers = repr(self.network), s.one_winner, s.inhibition
        options = s.batch_size, bool(s.dropout), bool(s.augment), bool(s.balance)
        return self.task, layers, options, self.objective.logistic

    def step(self, batch: Batch) -> None:
        rows, knobs = batch.rows, Knobs(*batch.knobs[..., None].unbind(-2))
        if self.distortion:
            inputs, visitors = self.task.split(rows)
            rows = torch.cat([self.distortion.apply(inputs, batch.distortions), visitors], dim=-1)
        with torch.enable_grad():
            values = self.learner.view(rows, batch.mirrored, batch.dropout)[0]
            played = values.gather(-1, batch.heads[..., None])[..., 0]
            slope = self.objective.slope(played.detach(), batch.targets)
            loss = (played * slope).sum() / slope.shape[-1]  # It has the true loss's gradient.
            if self.settings.balance and self.task.heads > 1 and self.objective.logistic:
                loss = loss + (knobs.balance * imbalance(values)).sum()
            parameters = list(self.learner.parameters())
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        runs = rows.shape[:-2]
        self.update(torch.cat([channels_last(part, runs) for part in gradients], dim=-1), knobs)

    def update(self, gradient: torch.Tensor, knobs: Knobs) -> None:
        """AdamW on one flat vector, which spares a loop over layers, then the moving average."""
        weights = self.learner.flat
        gradient += 1e-15  # Keeps the moments of dead units from turning denormal, which is slow.
        self.first.lerp_(gradient, knobs.first)
        self.second.lerp_(gradient.square_(), knobs.second)
        direction = torch.div(self.first, self.second.sqrt().add_(1e-8), out=gradient)
        direction.mul_(knobs.rate).addcmul_(weights, knobs.decay)
        weights.addcmul_(direction, self.rates, value=-1)
        for place in self.inhibitions:  # In the flat vector.
            weights[..., place].clamp_(0, 1)
        self.network.flat.lerp_(weights, knobs.average)
        for kept, latest in zip(self.statistics, self.latest_statistics, strict=True):
            kept.lerp_(latest, knobs.statistics)


def _statistics(network: nn.Module) -> list[torch.Tensor]:
    return [buffer for name, buffer in network.named_buffers() if ".running_" in name]
