"""The paper's two ways to train: its experiments' SGD, and Algorithm 1's gradient descent."""

import copy
import timeit
from collections.abc import Callable

import numpy as np
import torch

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

    def is_due(self, round_number: int) -> bool:
        return round_number % (10 if round_number <= self.settings.early_rounds else 100) == 0

    def train(self, history: History, rounds: int, noise: float) -> None:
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
        trial = copy.deepcopy(self.network)
        step = _sgd(trial, self.rate, self.settings.momentum, self.objective)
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
        step = _sgd(self.network, self.rate, self.settings.momentum, self.objective)
        for left in range(self.settings.max_steps, 0, -len(samples)):
            loss = torch.cat([step(*sample) for sample in samples[:left]]).square().mean()
            if not GOOD_ENOUGH < loss < limit:
                break
        return bool(loss < limit and self.network(rows[-1:], heads[-1:]).square() < limit)


def _sgd(
    network: Network, rate: float, momentum: float, objective: Objective
) -> Callable[..., torch.Tensor]:
    """A function that takes one SGD step on (f − r)², with fresh momentum, and returns f − r."""
    parameters = list(network.parameters())
    weights = [parameter.detach() for parameter in parameters]
    velocities = [torch.zeros_like(weight) for weight in weights]

    def step(row: torch.Tensor, head: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        with torch.enable_grad():
            value = network(row, head)
        error = objective.slope(value.detach(), target)
        gradients = torch.autograd.grad(
            value, parameters, error, allow_unused=True, materialize_grads=momentum > 0
        )
        for weight, velocity, gradient in zip(weights, velocities, gradients, strict=True):
            if momentum:
                gradient = torch.add(gradient, velocity, alpha=momentum, out=velocity)
            if gradient is not None:
                weight.sub_(gradient, alpha=2 * rate)
        return error

    return step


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
    def train(self, history: History, rounds: int, noise: float) -> None:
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
