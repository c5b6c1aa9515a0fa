"""LinUCB's model. Blocks make A block-diagonal, so each arm has a small ridge of its own."""

import torch
import torch.nn.functional as F

from agents.models.base import Model, Prediction, Task, with_ones
from agents.models.ridge import Ridge
from agents.settings import LinearSettings


class LinearModel(Model):
    STATE = ("ridge",)

    def __init__(self, task: Task, settings: LinearSettings) -> None:
        super().__init__(task, settings)
        self.settings = settings
        self.size = (task.input_size + settings.intercept) * (task.visitor_size + 1)
        self.working_size = self.size * task.heads
        self.ridge = Ridge(task.heads, self.size, settings.lam, task.device)

    def features(self, rows: torch.Tensor) -> torch.Tensor:
        """The input, and its products with each of the visitor's features."""
        x, visitors = self.task.split(rows.double())
        if self.settings.normalise:
            x = F.normalize(x)
        if self.settings.intercept:
            x = F.pad(x, (0, 1), value=1.0)
        if self.task.visitor_size:
            x = (F.pad(visitors, (1, 0), value=1.0)[:, :, None] * x[:, None]).flatten(1)
        return x

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        return self.ridge.predict(self.features(rows), self.rewards.targets(self.ridge.z), widths)

    def absorb(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        for piece in zip(rows.split(4096), heads.split(4096), rewards.split(4096), strict=True):
            self.ridge.add(self.features(piece[0]), piece[1], with_ones(piece[2]))

    def rebuild(self) -> None:
        self.ridge = Ridge(self.task.heads, self.size, self.settings.lam, self.task.device)
        self.absorb(*self.history[:])
