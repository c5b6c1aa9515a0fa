"""The paper's two ways to train: its experiments' SGD, and Algorithm 1's gradient descent."""

import copy
import timeit

import numpy as np
import torch

from agents.graphs import Graphs, Tensors
from agents.models.history import History
from agents.neural.network import Network
from agents.neural.objective import Objective
from agents.settings import NetworkSettings
from agents.state import Stateful

GOOD_ENOUGH = 1e-3  # A pass with this mean squared error ends a training.
DIVERGED, SMALLEST_RATE = 100, 1e-30


class PaperSchedule(Stateful):
    """One-sample SGD from the current weights: every 10 rounds at first, then every 100."""

    STATE = ("rounds", "rate")

    def __init__(
        self,
        network: Network,
        settings: NetworkSettings,
        objective: Objective,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.settings, self.objective, self.rng = network, settings, objective, rng
        self.rounds, self.rate = 0, settings.learning_rate
        self.sgd = _SGD(network, self.rate, settings.momentum, objective)

    def is_due(self, round_number: int) -> bool:
        return round_number % (10 if round_number <= self.settings.early_rounds else 100) == 0

    def train(self, history: History, rounds: int) -> None:
        self.rounds += rounds
        if any(map(self.is_due, range(self.rounds - rounds + 1, self.rounds + 1))):
            before = copy.deepcopy(self.network.train().state_dict())
            # The published rate diverges on large inputs. Then go back, and keep to half of it.
            while not self._fit(*history[:]) and self.rate > SMALLEST_RATE:
                self.network.load_state_dict(before)
                self.rate /= 2
            self.network.eval()

    def hours(self, row: torch.Tensor, rounds: int) -> float:
        """The most that training can take over `rounds` rounds, from timing steps on a copy."""
        step = copy.deepcopy(self.sgd)
        zero = row.new_zeros(1)
        seconds = min(timeit.repeat(lambda: step(row, zero.long(), zero), number=1, repeat=3))
        return (
            seconds * self.settings.max_steps * sum(map(self.is_due, range(1, rounds + 1))) / 3600
        )

    def _fit(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> bool:
        """One training. False if it diverged."""
        limit = DIVERGED * (1 + float(rewards.square().max()))
        columns = rows.split(1), heads.split(1), self.objective.targets(rewards).split(1)
        samples = [[column[i] for column in columns] for i in self.rng.permutation(len(rows))]
        if self.sgd.rate != self.rate:
            self.sgd = _SGD(self.network, self.rate, self.settings.momentum, self.objective)
        for velocity in self.sgd.velocities:
            velocity.zero_()
        for left in range(self.settings.max_steps, 0, -len(samples)):
            loss = torch.cat([self.sgd(*sample) for sample in samples[:left]]).square().mean()
            if not GOOD_ENOUGH < loss < limit:
                break
        return bool(loss < limit and self.network(rows[-1:], heads[-1:]).square() < limit)


class _SGD:
    """A call takes one step on (f − r)², and returns f − r."""

    def __init__(
        self, network: Network, rate: float, momentum: float, objective: Objective
    ) -> None:
        self.network, self.rate, self.momentum, self.objective = network, rate, momentum, objective
        self.weights = list(network.parameters())
        self.velocities = [torch.zeros_like(weight) for weight in self.weights if momentum]
        self.graphs = Graphs(network.task.device)

    def __call__(self, *sample: torch.Tensor) -> torch.Tensor:
        return self.graphs.call(self.step, sample)[0]

    def step(self, row: torch.Tensor, head: torch.Tensor, target: torch.Tensor) -> Tensors:
        with torch.enable_grad():
            value = self.network(row, head)
        error = self.objective.slope(value.detach(), target)
        gradients = torch.autograd.grad(
            value, self.weights, error, allow_unused=True, materialize_grads=self.momentum > 0
        )
        if self.momentum:
            for velocity, gradient in zip(self.velocities, gradients, strict=True):
                torch.add(gradient, velocity, alpha=self.momentum, out=velocity)
        for weight, direction in zip(self.weights, self.velocities or gradients, strict=True):
            if direction is not None:
                weight.sub_(direction, alpha=2 * self.rate)
        return (error,)


class GradientDescent(Stateful):
    """Every round, k full-batch steps from θ0 on ½Σ(f − r)²."""

    STATE = ("start",)

    def __init__(
        self,
        network: Network,
        settings: NetworkSettings,
        objective: Objective,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.settings, self.objective = network, settings, objective
        self.start = [parameter.detach().clone() for parameter in network.parameters()]

    @torch.enable_grad()
    def train(self, history: History, rounds: int) -> None:
        rows, heads, rewards = history[:]
        targets, parameters = self.objective.targets(rewards), list(self.network.parameters())
        for parameter, start in zip(parameters, self.start, strict=True):
            parameter.data.copy_(start)
        rate = min(self.settings.learning_rate, self._steadiest_rate(rows, heads, parameters))
        for _ in range(self.settings.max_steps):
            values = self.network(rows, heads)
            slope = self.objective.slope(values.detach(), targets)
            gradients = torch.autograd.grad(values, parameters, slope)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.data.sub_(gradient, alpha=rate)

    def _steadiest_rate(
        self, rows: torch.Tensor, heads: torch.Tensor, parameters: list[torch.nn.Parameter]
    ) -> float:
        """Theorem 1's (mλ + 1)⁻¹, or less once a sum over t rounds would diverge at that rate.

        The rounds' gradients nearly coincide, so the loss's curvature is close to t‖mean g‖².
        """
        mean = torch.autograd.grad(self.network(rows, heads).mean(), parameters)
        curvature = len(rows) * sum(float(part.square().sum()) for part in mean)
        return 1 / max(self.settings.width * getattr(self.settings, "lam", 0) + 1, curvature)
