"""A network that lets a kernel smoother decide while rewards are mostly noise."""

import numpy as np
import torch

from agents.models.base import Prediction, Task
from agents.models.embedding import Embedding
from agents.models.smoother import Smoother
from agents.neural.model import NeuralModel
from agents.settings import NetworkSettings

FIRST_REVIEW = 128  # The smoother is taken on, refitted or dropped as the rounds double from here.
MEMORY = 5000  # Rounds over which the two are compared.


class FallbackModel(NeuralModel):
    """Both predict each reward before learning it, and the one with less error decides."""

    STATE = ("smoother", "active", "evidence", "review_at", "fitted_at")

    def __init__(
        self, task: Task, settings: NetworkSettings, rng: np.random.Generator, convolutional: bool
    ) -> None:
        super().__init__(task, settings, rng, convolutional)
        embedding = Embedding.tangent(task, 24, 2, rng) if convolutional else Embedding(task)
        self.smoother = Smoother(task, embedding, self.rewards)
        self.active, self.evidence, self.review_at = False, 0.0, FIRST_REVIEW
        self.fitted_at = 0

    @property
    def smoothing(self) -> bool:
        return self.active and self.evidence < 0

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        predict = self.smoother.predict if self.smoothing else super().predict
        return predict(rows, widths)

    def to_reward(self, values: np.ndarray) -> np.ndarray:
        return values if self.smoothing else super().to_reward(values)

    def absorb(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        predicted, paid = self.train_on(rows, heads, rewards), rewards.cpu().numpy()
        if self.active:
            smoothed = self.smoother.add(rows, heads, rewards).cpu().numpy()
            gain = float(((smoothed - paid) ** 2 - (predicted - paid) ** 2).sum())
            self.evidence *= (1 - 1 / MEMORY) ** len(rows)
            self.evidence += gain / (2 * self.rewards.spread**2)
        if self.rewards.count >= self.review_at:
            self.review_at = min(2 * self.review_at, self.review_at + MEMORY)
            was_active, self.active = self.active, self.noise.level > 0.5
            if self.active and (not was_active or self.rewards.count >= 2 * self.fitted_at):
                self.fitted_at = self.rewards.count
                self.smoother.fit(*self.history[:])

    def rebuild(self) -> None:
        super().rebuild()
        if self.active:
            self.smoother.fit(*self.history[:])
