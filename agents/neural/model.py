"""A network, its trainer and its uncertainty as one reward model."""

import dataclasses
from typing import Any, ClassVar

import numpy as np
import torch

from agents.models.base import Model, Prediction, Task
from agents.neural.compact import CompactNetwork
from agents.neural.ensemble import Ensemble
from agents.neural.network import Network
from agents.neural.objective import Objective
from agents.neural.paper import PaperCNN, PaperMLP, TheoryCNN
from agents.neural.replay import Replay
from agents.neural.schedules import GradientDescent, PaperSchedule
from agents.neural.uncertainty import MEASURES, Uncertainty
from agents.settings import NetworkSettings, NeuralBonusSettings

TRAINERS: dict[str, Any] = {"replay": Replay, "paper": PaperSchedule, "descent": GradientDescent}
PIECE = 64  # A batch is learnt in pieces of this many rounds.


class NeuralModel(Model):
    STATE: ClassVar[tuple[str, ...]] = ("network", "trainer", "uncertainty", "rng", "logistic")

    def __init__(
        self,
        task: Task,
        settings: NetworkSettings,
        rng: np.random.Generator,
        convolutional: bool,
        network_device: torch.device | None = None,
    ) -> None:
        super().__init__(task, settings, max(1, int(settings.history_mb * 2**18 / task.row_size)))
        self.settings, self.rng, self.convolutional = settings, rng, convolutional
        self.device = network_device or task.device
        self.working_size = 16 * task.row_size + task.heads * settings.hidden
        self._start()

    @property
    def logistic(self) -> bool:
        return self.objective.logistic

    @logistic.setter
    def logistic(self, logistic: bool) -> None:
        self.objective.logistic = logistic

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        rows = rows.to(self.device)
        return self.uncertainty.predict(rows) if widths else (self.network.read(rows)[0], None)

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
            super().learn(rows[piece], heads[piece], rewards[piece])

    def absorb(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        if self.logistic and not self.rewards.in_unit_range:
            self._refit()
            return
        self.network.note(rows)
        self._judge(self._add(rows, heads), rows, heads, rewards)
        self._train(len(rows))

    def rebuild(self) -> None:
        """Build A afresh from the history."""
        self.uncertainty.forget()
        rows, heads, _ = self.history[:]
        for piece in zip(rows.split(PIECE), heads.split(PIECE), strict=True):
            self._add(*piece)

    def _add(self, rows: torch.Tensor, heads: torch.Tensor) -> torch.Tensor:
        """Add these rounds to A, and return their values."""
        return self.uncertainty.add(rows.to(self.device), heads.to(self.device))

    def _judge(
        self, values: torch.Tensor, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor
    ) -> None:
        """See how the network did on rounds that it has not yet trained on."""

    def _train(self, rounds: int) -> None:
        self.trainer.train(self.history, rounds)

    def _refit(self) -> None:
        """Start again from the history, since logits mean nothing under squared loss."""
        self._start()
        self.network.note(self.history[:][0])
        self._train(len(self.history))
        self.rebuild()

    def _start(self) -> None:
        self.objective = Objective(self.settings, self.rewards)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.rng.integers(2**63)))
            self.network = self._network().to(self.device).eval()
        self.trainer = TRAINERS[self.settings.training](
            self.network, self.settings, self.objective, self.rng
        )
        self.uncertainty = self._uncertainty()

    def _network(self) -> Network:
        task = dataclasses.replace(self.task, device=self.device)
        if self.settings.network == "compact":
            count, parts = self.settings.ensemble, (task, self.settings, self.convolutional)
            members = [CompactNetwork(*parts) for _ in range(count)]
            return Ensemble(members) if count > 1 else members[0]
        if self.settings.network == "theory":
            return TheoryCNN(task, self.settings)
        return (PaperCNN if self.convolutional else PaperMLP)(task, self.settings)

    def _uncertainty(self) -> Uncertainty:
        parts = self.network, self.objective.curvature
        if isinstance(self.settings, NeuralBonusSettings):
            return MEASURES[self.settings.uncertainty](*parts, self.settings)
        return Uncertainty(*parts)


class BlockModel(NeuralModel):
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
