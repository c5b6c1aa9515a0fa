"""A network that lets a kernel smoother decide while rewards are mostly noise."""

import numpy as np
import torch

from agents.models.base import Prediction, Task
from agents.models.embedding import Embedding
from agents.models.smoother import Smoother
from agents.neural.compact_model import CompactModel
from agents.neural.noise import NoiseMeter
from agents.settings import NetworkSettings

FIRST_REVIEW = 128  # The smoother is taken on, refitted or dropped as the rounds double from here.
MEMORY = 5000  # Rounds over which the two are compared.
NOISY_PACE = 0.1  # The share of its steps that the network takes on rewards that are mostly noise.


class FallbackModel(CompactModel):
    """Both predict each reward before learning it, and the one with less error decides."""

    STATE = ("noise", "smoother", "active", "evidence", "review_at", "fitted_at")

    def __init__(
        self, task: Task, settings: NetworkSettings, rng: np.random.Generator, convolutional: bool
    ) -> None:
        super().__init__(task, settings, rng, convolutional)
        embedding = (
            Embedding.tangent(self.task, 24, 2, rng) if convolutional else Embedding(self.task)
        )
        self.smoother = Smoother(self.task, embedding, self.rewards)
        self.noise = NoiseMeter(self.rewards)
        self.active, self.evidence, self.review_at = False, 0.0, FIRST_REVIEW
        self.fitted_at = 0

    @property
    def smoothing(self) -> bool:
        return self.active and self.evidence < 0

    @property
    def pace(self) -> float:
        return NOISY_PACE**self.noise.level

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        predict = self.smoother.predict if self.smoothing else super().predict
        return predict(rows, widths)

    def to_reward(self, values: np.ndarray) -> np.ndarray:
        return values if self.smoothing else super().to_reward(values)

    def rebuild(self) -> None:
        super().rebuild()
        if self.active:
            self._fit_smoother()

    def _judge(
        self, values: torch.Tensor, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor
    ) -> None:
        predicted, paid = self.objective.to_reward(values.cpu().numpy()), rewards.numpy()
        self.noise.add(predicted, paid)
        if self.active:
            smoothed = self.smoother.add(rows, heads, rewards).numpy()
            gain = float(((smoothed - paid) ** 2 - (predicted - paid) ** 2).sum())
            self.evidence *= (1 - 1 / MEMORY) ** len(rows)
            self.evidence += gain / (2 * self.rewards.spread**2)
        if self.rewards.count >= self.review_at:
            self.review_at = min(2 * self.review_at, self.review_at + MEMORY)
            was_active, self.active = self.active, self.noise.level > 0.5
            if self.active and (not was_active or self.rewards.count >= 2 * self.fitted_at):
                self._fit_smoother()

    def _fit_smoother(self) -> None:
        self.fitted_at = self.rewards.count
        self.smoother.fit(*self.history[:])

    def _refit(self) -> None:
        super()._refit()
        self.noise = NoiseMeter(self.rewards)
