"""Minibatch replay: a few AdamW steps a round, many early and few late."""

import copy

import numpy as np
import torch
from torch import nn

from agents.models.history import History
from agents.neural.augment import Distortion
from agents.neural.compact import CompactNetwork
from agents.neural.network import channels_last
from agents.neural.objective import Objective
from agents.settings import NetworkSettings
from agents.state import Stateful

BETAS = 0.9, 0.99
NOISY_PACE = 0.1  # The share of its steps that the network takes on rewards that are mostly noise.
LATEST = 4  # One row in 16 of a batch comes from this many latest rounds.


class Replay(Stateful):
    """Trains a copy of `network`, and keeps `network` a moving average of that copy."""

    STATE = ("learner", "first", "second", "steps", "due", "rounds")

    def __init__(
        self,
        network: CompactNetwork,
        settings: NetworkSettings,
        objective: Objective,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.objective, self.rng = settings, objective, rng
        self.task = task = network.task
        shared = {id(buffer): buffer for buffer in network.buffers()}
        self.learner = copy.deepcopy(network, shared).train()
        self.network = network
        self._flatten()
        self.norms = [m for m in self.learner.modules() if isinstance(m, nn.BatchNorm2d)]
        slow = settings.hidden_rate
        rates = {"hidden.weight": slow, "hidden.bias": slow, "inhibition": 3.0}
        named = self.learner.named_parameters()
        self.rates = torch.cat([p.new_full((p.numel(),), rates.get(name, 1)) for name, p in named])
        self.first, self.second = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.steps, self.due, self.rounds = 0, 0.0, 0
        self.distortion = None
        if task.is_image and settings.augment:
            self.distortion = Distortion(task.shape, settings.augment, task.device)

    def __setstate__(self, state: dict) -> None:
        """A copy of a view is no view, so a copied agent must flatten its networks again."""
        vars(self).update(state)
        self._flatten()

    def _flatten(self) -> None:
        self.average, self.weights = _as_one_vector(self.network), _as_one_vector(self.learner)
        self.parameters = list(self.learner.parameters())

    def train(self, history: History, rounds: int, noise: float) -> None:
        """Take the steps that `rounds` more rounds have earned."""
        s = self.settings
        pace = NOISY_PACE**noise
        for _ in range(rounds):
            self.rounds += 1
            self.due += pace * max(
                s.late_steps, s.early_steps * min(1, s.early_rounds / self.rounds)
            )
        while self.due >= 1:
            self.due -= 1
            self.steps += 1
            self._step(history)

    @torch.enable_grad()
    def _step(self, history: History) -> None:
        s, rng, size = self.settings, self.rng, self.settings.batch_size
        ages = rng.integers(len(history), size=size)
        ages[: size // 16] %= LATEST
        positions = (history.seen - 1 - ages) % history.capacity
        rows, heads, rewards = history[self._tensor(positions)]
        mirrored = rng.random(size) < (0.5 if self.learner.mirrors else 0)
        if self.distortion:
            inputs, visitors = self.task.split(rows)
            inputs = self.distortion.apply(
                inputs, self._tensor(self.distortion.draw(rng, mirrored))
            )
            rows = torch.cat([inputs, visitors], dim=1)
        dropout = None
        if s.dropout:
            kept = rng.random((size, self.learner.feature_size), np.float32) >= s.dropout
            dropout = self._tensor(kept * np.float32(1 / (1 - s.dropout)))

        for norm in self.norms:  # Their statistics then match the averaged weights.
            norm.momentum = min(0.2, self._newest_share())
        values = self.learner.view(rows, self._tensor(mirrored), dropout)[0]
        values = values.gather(1, heads[:, None])[:, 0]
        slope = self.objective.slope(values.detach(), self.objective.targets(rewards))
        gradients = torch.autograd.grad(
            values @ slope / size, self.parameters, materialize_grads=True
        )
        self.update(torch.cat([channels_last(gradient) for gradient in gradients]))

    def update(self, gradient: torch.Tensor) -> None:
        """AdamW on one flat vector, which spares a loop over layers, then the moving average."""
        s = self.settings
        rate = s.learning_rate * min(1, max(0.3, (1000 / self.rounds) ** 0.5))
        unbias = (1 - BETAS[1] ** self.steps) ** 0.5 / (1 - BETAS[0] ** self.steps)
        gradient += 1e-15  # Keeps the moments of dead units from turning denormal, which is slow.
        self.first.lerp_(gradient, 1 - BETAS[0])
        self.second.lerp_(gradient.square_(), 1 - BETAS[1])
        direction = (self.first / self.second.sqrt().add_(1e-8)).add_(
            self.weights, alpha=s.weight_decay / unbias
        )
        self.weights.addcmul_(direction, self.rates, value=-rate * unbias)
        self.learner.inhibition.data.clamp_(0, 1)
        self.average.lerp_(self.weights, self._newest_share())

    def _newest_share(self) -> float:
        """The average lags behind new rounds, so it reaches far back only once they matter less."""
        return max(1 - self.settings.averaging, min(1, 25 / self.rounds))

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.task.device)


def _as_one_vector(network: nn.Module) -> torch.Tensor:
    """Make the network's parameters views of one vector, and return it."""
    parameters = list(network.parameters())
    flat = torch.cat([channels_last(parameter.detach()) for parameter in parameters])
    for p, part in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
        if p.ndim == 4:
            p.data = part.view(p.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2)
        else:
            p.data = part.view_as(p)
    return flat
