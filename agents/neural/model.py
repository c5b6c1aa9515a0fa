"""A network, its trainer and its uncertainty as one reward model."""

import dataclasses
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import numpy as np
import torch

from agents.models.base import Model, Prediction, Task
from agents.neural.compact import CompactNetwork
from agents.neural.network import Network
from agents.neural.noise import NoiseMeter
from agents.neural.objective import Objective
from agents.neural.paper import PaperCNN, PaperMLP, TheoryCNN
from agents.neural.replay import Replay
from agents.neural.schedules import GradientDescent, PaperSchedule
from agents.neural.uncertainty import MEASURES, Uncertainty
from agents.settings import NetworkSettings, NeuralBonusSettings

TRAINERS: dict[str, Any] = {"replay": Replay, "paper": PaperSchedule, "descent": GradientDescent}
PIECE = 64  # A batch is learnt in pieces of this many rounds.


class NeuralModel(Model):
    STATE: ClassVar[tuple[str, ...]] = (
        "network",
        "trainer",
        "uncertainty",
        "noise",
        "rng",
        "logistic",
    )

    def __init__(
        self, task: Task, settings: NetworkSettings, rng: np.random.Generator, convolutional: bool
    ) -> None:
        super().__init__(task, settings, max(1, int(settings.history_mb * 2**18 / task.row_size)))
        self.settings, self.rng, self.convolutional = settings, rng, convolutional
        self.objective = Objective(settings, self.rewards)
        self.working_size = 16 * task.row_size + task.heads * settings.hidden
        self._start()

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        values, spreads = (
            self.uncertainty.predict(rows) if widths else (self.network.read(rows)[0], None)
        )
        if self.settings.network != "compact":
            return values, spreads
        if not self.rewards.count:
            # A tie, or the initial weights' favourite would get every round until a reward came.
            return torch.zeros_like(values), spreads
        if widths and self.task.heads == 1:
            # Extrapolation can put an untried input so far below any target that no bonus lifts it.
            return values.clamp(min=self.objective.lowest), spreads
        return values, spreads

    def to_reward(self, values: np.ndarray) -> np.ndarray:
        return self.objective.to_reward(values)

    def check(self, rewards: np.ndarray) -> None:
        outside = rewards[(rewards < 0) | (rewards > 1)]
        if outside.size and (self.settings.loss == "logistic" or self.settings.one_winner):
            cause = "one_winner" if self.settings.one_winner else "loss='logistic'"
            raise ValueError(f"the reward {outside[0]} is outside [0, 1], which {cause} needs")

    def learn(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        for start in range(0, len(rows), PIECE):
            piece = slice(start, start + PIECE)
            with self._repeatable():
                super().learn(rows[piece], heads[piece], rewards[piece])

    def absorb(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        self.train_on(rows, heads, rewards)

    def train_on(
        self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor
    ) -> np.ndarray:
        """Learn these rounds, and return the rewards that were predicted for them before."""
        if self.logistic != self.objective.logistic:
            self._refit()
            return np.full(len(rows), self.rewards.mean)
        self.network.note(rows)
        predicted = self.objective.to_reward(self.uncertainty.add(rows, heads).cpu().numpy())
        if self.settings.adaptive:
            self.noise.add(predicted, rewards.cpu().numpy())
        self.trainer.train(self.history, len(rows), self.noise.level)
        return predicted

    def rebuild(self) -> None:
        self._recount()

    def _recount(self) -> None:
        """Build A afresh from the history."""
        self.uncertainty = self._uncertainty()
        rows, heads, _ = self.history[:]
        for piece in zip(rows.split(PIECE), heads.split(PIECE), strict=True):
            self.uncertainty.add(*piece)

    def _repeatable(self) -> AbstractContextManager:
        """cuDNN's quickest gradients differ from run to run."""
        if self.task.device.type != "cuda":
            return nullcontext()
        return torch.backends.cudnn.flags(enabled=True, deterministic=True)

    def _refit(self) -> None:
        """Start again from the history, since logits mean nothing under squared loss."""
        noise = self.noise.level
        self._start()
        self.network.note(self.history[:][0])
        self.trainer.train(self.history, len(self.history), noise)
        self._recount()

    def _start(self) -> None:
        self.logistic, self.noise = self.objective.logistic, NoiseMeter(self.rewards)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.rng.integers(2**63)))
            self.network = self._network().to(self.task.device).eval()
        self.trainer = TRAINERS[self.settings.training](
            self.network, self.settings, self.objective, self.rng
        )
        self.uncertainty = self._uncertainty()

    def _network(self) -> Network:
        if self.settings.network == "compact":
            return CompactNetwork(self.task, self.settings, self.convolutional)
        if self.settings.network == "theory":
            return TheoryCNN(self.task, self.settings)
        return (PaperCNN if self.convolutional else PaperMLP)(self.task, self.settings)

    def _uncertainty(self) -> Uncertainty:
        parts = self.network, self.task, self.objective.curvature
        if isinstance(self.settings, NeuralBonusSettings):
            return MEASURES[self.settings.uncertainty](*parts, self.settings)
        return Uncertainty(*parts)


class StackedModel(NeuralModel):
    """For networks that see each arm's blocks: an arm is a row that ends in its one-hot number."""

    def __init__(
        self, task: Task, settings: NetworkSettings, rng: np.random.Generator, convolutional: bool
    ) -> None:
        self.numbers = torch.eye(task.heads, device=task.device)
        per_arm = dataclasses.replace(task, visitor_size=task.heads, heads=1)
        super().__init__(per_arm, settings, rng, convolutional)
        self.working_size *= task.heads**2

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        arms = [rows.repeat_interleave(len(self.numbers), 0), self.numbers.repeat(len(rows), 1)]
        values, spreads = super().predict(torch.cat(arms, dim=1), widths)
        return values.view(len(rows), -1), None if spreads is None else spreads.view(len(rows), -1)

    def learn(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        super().learn(
            torch.cat([rows, self.numbers[heads]], dim=1), torch.zeros_like(heads), rewards
        )
