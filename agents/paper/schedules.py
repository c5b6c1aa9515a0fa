"""The paper's two ways to train: its experiments' SGD, and Algorithm 1's gradient descent."""

import copy
import timeit
import warnings

import numpy as np
import torch
from torch import nn

from agents.inputs.rounds import Rounds
from agents.models.base import State, Task
from agents.models.memory import History
from agents.neural.objective import Objective
from agents.settings import Count, Fraction, Options, Positive, Settings, Width

GOOD_ENOUGH = 1e-3  # A pass with this mean squared error ends a training.
DIVERGED, SMALLEST_RATE = 100, 1e-30
BIG_NETWORK = 2_000_000


class ScheduleSettings(Settings):
    learning_rate: Positive = 0.003
    """The paper's SGD and gradient descent run at this rate, or lower if they would diverge."""
    max_steps: Count = 5000
    """In the paper's two ways to train, one training takes at most this many steps."""
    momentum: Fraction = 0.0
    """SGD has this momentum under `training="paper"`."""
    early_rounds: Count = 400
    """`training="paper"` trains every 10 rounds until this round, and then every 100."""


class DescentSettings(Settings):
    learning_rate: Positive = 0.003
    """The paper's SGD and gradient descent run at this rate, or lower if they would diverge."""
    max_steps: Count = 5000
    """In the paper's two ways to train, one training takes at most this many steps."""
    width: Width = 16
    """The theory's network has this many channels, m."""
    lam: Positive = 0.03
    """Under `training="descent"`, the learning rate is at most 1/(mλ + 1)."""


class PaperSchedule:
    """One-sample SGD from the current weights: every 10 rounds at first, then every 100."""

    def __init__(
        self,
        network: nn.Module,
        task: Task,
        options: Options,
        objective: Objective,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.task, self.objective, self.rng = network, task, objective, rng
        self.settings = options.take(ScheduleSettings)
        self.rounds, self.rate = 0, self.settings.learning_rate
        size = sum(weight.numel() for weight in network.parameters())
        if task.device.type == "cpu" and size > BIG_NETWORK:
            warnings.warn(
                f"the paper's network has {size:,} parameters: on this CPU, 10,000 rounds will "
                f"take up to {self._hours(10_000):.1f} hours. Use a GPU, or the default preset",
                stacklevel=1,
            )

    def earn(self, new: Rounds, pace: float) -> None:
        self.rounds += len(new)

    def train(self, history: History, rounds: int) -> None:
        if any(map(self._is_due, range(self.rounds - rounds + 1, self.rounds + 1))):
            before = copy.deepcopy(self.network.train().state_dict())
            # The published rate diverges on large inputs. Then go back, and keep to half of it.
            while not self._fit(history.all()) and self.rate > SMALLEST_RATE:
                self.network.load_state_dict(before)
                self.rate /= 2
            self.network.eval().zero_grad()

    def state(self) -> State:
        return {"rounds": self.rounds, "rate": self.rate}

    def restore(self, state: State) -> None:
        self.rounds, self.rate = state["rounds"], state["rate"]

    def _is_due(self, round: int) -> bool:
        return round % (10 if round <= self.settings.early_rounds else 100) == 0

    def _fit(self, rounds: Rounds) -> bool:
        """One training. False if it diverged."""
        rows, targets = map(self.task.tensor, (rounds.inputs.rows, self.objective.targets(rounds)))
        limit = DIVERGED * (1 + float(np.square(rounds.rewards).max()))
        samples = [(rows[i : i + 1], targets[i : i + 1]) for i in self.rng.permutation(len(rows))]
        sgd = torch.optim.SGD(self.network.parameters(), self.rate, self.settings.momentum)
        for left in range(self.settings.max_steps, 0, -len(samples)):
            loss = torch.stack([self._step(self.network, sgd, *x) for x in samples[:left]]).mean()
            if not GOOD_ENOUGH < loss < limit:
                break
        return bool(loss < limit and self.network(rows[-1:])[0].square() < limit)

    def _step(
        self, network: nn.Module, sgd: torch.optim.SGD, row: torch.Tensor, target: torch.Tensor
    ) -> torch.Tensor:
        """One step on (f − r)², which it returns."""
        sgd.zero_grad()
        with torch.enable_grad():
            loss = 2 * self.objective.loss(network(row)[0][0], target)
            loss.backward()
        sgd.step()
        return loss.detach()

    def _hours(self, rounds: int) -> float:
        """The most that training can take over `rounds` rounds, from timing steps on a copy."""
        spare, row = copy.deepcopy(self.network), self.task.blank_row()
        sgd = torch.optim.SGD(spare.parameters(), self.rate, self.settings.momentum)
        times = timeit.repeat(lambda: self._step(spare, sgd, row, row[0, :1]), number=1, repeat=3)
        trainings = sum(map(self._is_due, range(1, rounds + 1)))
        return min(times) * self.settings.max_steps * trainings / 3600


class GradientDescent:
    """Every round, k full-batch steps from θ0 on ½Σ(f − r)²."""

    def __init__(
        self, network: nn.Module, task: Task, options: Options, objective: Objective
    ) -> None:
        self.network, self.task, self.objective = network, task, objective
        self.settings = options.take(DescentSettings)
        self.start = [weight.detach().clone() for weight in network.parameters()]

    def earn(self, new: Rounds, pace: float) -> None:
        """It trains alike whatever is new."""

    def train(self, history: History, rounds: int) -> None:
        past = history.all()
        rows, targets = map(self.task.tensor, (past.inputs.rows, self.objective.targets(past)))
        for weight, start in zip(self.network.parameters(), self.start, strict=True):
            weight.copy_(start)
        with torch.enable_grad():
            rate = min(self.settings.learning_rate, self._steadiest_rate(rows))
            descent = torch.optim.SGD(self.network.parameters(), rate)
            for _ in range(self.settings.max_steps):
                (len(rows) * self.objective.loss(self.network(rows)[0][:, 0], targets)).backward()
                descent.step()
                descent.zero_grad()

    def state(self) -> State:
        return {"start": self.start}

    def restore(self, state: State) -> None:
        for start, saved in zip(self.start, state["start"], strict=True):
            start.copy_(saved)

    def _steadiest_rate(self, rows: torch.Tensor) -> float:
        """Theorem 1's (mλ + 1)⁻¹, or less once a sum over t rounds would diverge at that rate.

        The rounds' gradients nearly coincide, so the loss's curvature is close to t‖mean g‖².
        """
        mean = torch.autograd.grad(self.network(rows)[0].mean(), list(self.network.parameters()))
        curvature = len(rows) * sum(float(part.square().sum()) for part in mean)
        return 1 / max(self.settings.width * self.settings.lam + 1, curvature)
