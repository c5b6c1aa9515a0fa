"""The compact network as a reward model. Its history is on the host, and its core on the device."""

from dataclasses import replace

import numpy as np
import torch

from agents.models.base import Prediction, Task
from agents.neural.core import Core
from agents.neural.model import NeuralModel
from agents.settings import NetworkSettings
from agents.stack import request


class CompactModel(NeuralModel):
    def __init__(
        self, task: Task, settings: NetworkSettings, rng: np.random.Generator, convolutional: bool
    ) -> None:
        on_host = replace(task, device=torch.device("cpu"))
        super().__init__(on_host, settings, rng, convolutional, task.device)

    @property
    def pace(self) -> float:
        """The share of its steps that the network takes."""
        return 1.0

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        if widths and not self.uncertainty.stackable:
            values, spreads = super().predict(rows, widths)
        else:
            values, *rest = request(self.core, "predict" if widths else "values", rows)
            spreads = rest[0] if rest else None
        if not self.rewards.count:
            # A tie, or the initial weights' favourite would get every round until a reward came.
            # Fewer digits keep rounding from breaking it.
            return torch.zeros_like(values), None if spreads is None else spreads.float()
        if widths and self.task.heads == 1:
            # Extrapolation can put an untried input so far below any target that no bonus lifts it.
            return values.clamp(min=self.objective.lowest), spreads
        return values, spreads

    def _start(self) -> None:
        super()._start()
        self.core = Core(self.trainer, self.uncertainty)

    def _add(self, rows: torch.Tensor, heads: torch.Tensor) -> torch.Tensor:
        if len(rows) > 1 or not self.uncertainty.stackable:
            return super()._add(rows, heads)
        return request(self.core, "add", rows, heads, torch.ones(1))[0]

    def _train(self, rounds: int) -> None:
        for batch in self.trainer.batches(self.history, rounds, self.pace):
            request(self.core, "step", *batch)
