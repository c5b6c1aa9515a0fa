"""The paper's two ways to train: its experiments' SGD, and Algorithm 1's gradient descent."""

import numpy as np
import torch

from agents.models.history import History
from agents.neural.network import Network
from agents.neural.objective import Objective
from agents.settings import NetworkSettings
from agents.state import Stateful

GOOD_ENOUGH = 1e-3  # A pass with this mean squared error ends a training.


class PaperSchedule(Stateful):
    """One-sample SGD from the current weights: every 10 rounds at first, then every 100."""

    STATE = ("rounds",)

    def __init__(
        self,
        network: Network,
        settings: NetworkSettings,
        objective: Objective,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.settings, self.objective, self.rng = network, settings, objective, rng
        self.rounds = 0

    def is_due(self, round_number: int) -> bool:
        return round_number % (10 if round_number <= self.settings.early_rounds else 100) == 0

    def train(self, history: History, rounds: int, pace: float) -> None:
        self.rounds += rounds
        if any(map(self.is_due, range(self.rounds - rounds + 1, self.rounds + 1))):
            self.fit(*history[:], self.settings.max_steps)

    @torch.enable_grad()
    def fit(
        self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor, steps: int
    ) -> None:
        targets, order = self.objective.targets(rewards), self.rng.permutation(len(rows)).tolist()
        parameters = list(self.network.parameters())
        velocities = [torch.zeros_like(parameter) for parameter in parameters]
        while steps > 0:
            error = targets.new_zeros(1)
            for i in order[:steps]:
                value = self.network(rows[i : i + 1], heads[i : i + 1])
                slope = self.objective.slope(value.detach(), targets[i])
                error.addcmul_(slope, slope)
                gradients = torch.autograd.grad(
                    value, parameters, 2 * slope, materialize_grads=True
                )
                for parameter, velocity, gradient in zip(
                    parameters, velocities, gradients, strict=True
                ):
                    if self.settings.momentum:
                        gradient = torch.add(
                            gradient, velocity, alpha=self.settings.momentum, out=velocity
                        )
                    parameter.data.sub_(gradient, alpha=self.settings.learning_rate)
            steps -= len(order)
            if float(error) <= GOOD_ENOUGH * len(order):
                return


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
    def train(self, history: History, rounds: int, pace: float) -> None:
        rows, heads, rewards = history[:]
        targets, parameters = self.objective.targets(rewards), list(self.network.parameters())
        for parameter, start in zip(parameters, self.start, strict=True):
            parameter.data.copy_(start)
        rate = self.settings.learning_rate
        for step in range(self.settings.max_steps):
            values = self.network(rows, heads)
            if step == 0:  # A sum over t rounds gets steeper with t; past 1/tr(GᵀG) it may diverge.
                mean = torch.autograd.grad(
                    values.mean(), parameters, retain_graph=True, materialize_grads=True
                )
                rate = min(
                    rate, 1 / (len(rows) * sum(float(g.square().sum()) for g in mean) + 1e-30)
                )
            slope = self.objective.slope(values.detach(), targets)
            gradients = torch.autograd.grad(values, parameters, slope, materialize_grads=True)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.data.sub_(gradient, alpha=rate)
