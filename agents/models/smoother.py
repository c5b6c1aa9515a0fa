"""Heavily regularised kernel regression, which learns from rare clicks sooner than SGD does."""

import numpy as np
import torch
import torch.nn.functional as F

from agents.models.base import Prediction, Task, with_ones
from agents.models.embedding import Embedding
from agents.models.moments import RewardScale
from agents.models.ridge import Ridge
from agents.state import Stateful

LANDMARKS = 400
LAM, GAMMA, DARING = 15.0, 1.2, 3.5
PIECE = 256


class Smoother(Stateful):
    """An RBF kernel on an embedding, spanned by landmarks, so a round's cost never grows."""

    STATE = ("embedding", "landmarks", "whitener", "ridge", "daring")

    def __init__(self, task: Task, embedding: Embedding, rewards: RewardScale) -> None:
        self.task, self.embedding, self.rewards = task, embedding, rewards
        self.landmarks = self.whitener = torch.empty(0, device=task.device)
        self.ridge, self.daring = Ridge(task.heads, 1, LAM, task.device), 1.0

    def fit(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        """Start again from these rounds."""
        count = min(len(rows), LANDMARKS, int((2**22 / self.task.heads) ** 0.5))
        chosen = rows[np.linspace(0, len(rows) - 1, count, dtype=int)]
        self.embedding.calibrate(chosen)
        self.landmarks = self.embedding(chosen)
        # Nyström: with these features, inner products of landmarks are their kernel.
        values, vectors = torch.linalg.eigh(self._kernel(self.landmarks).double())
        self.whitener = (vectors * values.clamp(min=1e-3).rsqrt()).float().contiguous()
        # A few inputs that recur are worth exploring fully; among many that vary, luck does most of
        # it. So widths shrink with the root of the kernel's effective rank.
        self.daring = DARING * float(values.norm() / values.sum())
        self.ridge = Ridge(self.task.heads, count + 1, LAM, self.task.device)
        for piece in zip(rows.split(PIECE), heads.split(PIECE), rewards.split(PIECE), strict=True):
            self.add(*piece)

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        """In reward units."""
        features = self._features(rows)
        means, lengths = self.ridge.predict(features, self._centred(), widths)
        if lengths is not None:
            # What the landmarks don't span is as uncertain as ever.
            unspanned = (1 - features[:, :-1].square().sum(1, keepdim=True)).clamp(min=0)
            lengths = self.daring * self.rewards.spread * (lengths**2 + unspanned / LAM).sqrt()
        return means + self.rewards.mean, lengths

    def add(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> torch.Tensor:
        """Learn these rounds, and return what was predicted for them before."""
        features = self._features(rows)
        means = self.ridge.predict(features, self._centred(), widths=False)[0]
        self.ridge.add(features, heads, with_ones(rewards))
        return means.gather(1, heads[:, None])[:, 0] + self.rewards.mean

    def _centred(self) -> torch.Tensor:
        return self.ridge.z[..., 0] - self.rewards.mean * self.ridge.z[..., 1]

    def _features(self, rows: torch.Tensor) -> torch.Tensor:
        # The large constant lets each arm's own level go almost unpenalised.
        return F.pad(self._kernel(self.embedding(rows)) @ self.whitener, (0, 1), value=3.0).double()

    def _kernel(self, points: torch.Tensor) -> torch.Tensor:
        lengths = points.square().sum(1, keepdim=True) + self.landmarks.norm(dim=1).square()
        return (GAMMA * torch.addmm(-lengths, points, self.landmarks.T, alpha=2)).exp()
