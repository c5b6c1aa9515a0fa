"""Heavily regularised kernel regression, which learns from rare clicks sooner than SGD does."""

import numpy as np
import torch
import torch.nn.functional as F

from agents.belief import Belief
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import State, Task
from agents.models.embedding import Embedding
from agents.models.moments import RewardScale, with_ones
from agents.models.ridge import Ridge

LANDMARKS = 400
LAM, GAMMA, DARING = 15.0, 1.2, 3.5
PIECE = 256


class Smoother:
    """An RBF kernel on an embedding, spanned by landmarks, so a round's cost never grows."""

    def __init__(self, task: Task, embedding: Embedding, rewards: RewardScale) -> None:
        self.task, self.embedding, self.rewards = task, embedding, rewards
        self.landmarks = self.whitener = torch.empty(0, device=task.device)
        self.ridge, self.daring = Ridge(task.heads, 1, LAM, task.device), 1.0

    def fit(self, rounds: Rounds) -> None:
        """Start again from these rounds."""
        count = min(len(rounds), LANDMARKS, int((2**22 / self.task.heads) ** 0.5))
        chosen = self.task.tensor(
            rounds.inputs[np.linspace(0, len(rounds) - 1, count, dtype=int)].rows
        )
        self.embedding.calibrate(chosen)
        self.landmarks = self.embedding(chosen)
        # Nyström: with these features, inner products of landmarks are their kernel.
        values, vectors = torch.linalg.eigh(self._kernel(self.landmarks).double())
        self.whitener = (vectors * values.clamp(min=1e-3).rsqrt()).float().contiguous()
        # A few inputs that recur are worth exploring fully; among many that vary, luck does most of
        # it. So widths shrink with the root of the kernel's effective rank.
        self.daring = DARING * float(values.norm() / values.sum())
        self.ridge = Ridge(self.task.heads, count + 1, LAM, self.task.device)
        for piece in rounds.split(PIECE):
            self.update(piece)

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        mean, width = self.task.apply(self._posterior, inputs, 16 * self.task.row_size)
        return Belief(mean + self.rewards.mean, self.daring * self.rewards.spread * width)

    def update(self, rounds: Rounds) -> None:
        features = self._features(self.task.tensor(rounds.inputs.rows))
        self.ridge.add(features, rounds.heads, self.task.tensor(with_ones(rounds.rewards)))

    def state(self) -> State:
        basis = {"landmarks": self.landmarks, "whitener": self.whitener, "daring": self.daring}
        return basis | {"embedding": self.embedding.state(), "ridge": self.ridge.state()}

    def restore(self, state: State) -> None:
        self.landmarks, self.whitener = (
            state[k].to(self.task.device) for k in ("landmarks", "whitener")
        )
        self.daring = state["daring"]
        self.embedding.restore(state["embedding"])
        self.ridge.restore(state["ridge"])

    def _posterior(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self._features(rows)
        means, lengths = self.ridge.predict(features, self._centred(), widths=True)
        # What the landmarks don't span is as uncertain as ever.
        unspanned = (1 - features[:, :-1].square().sum(1, keepdim=True)).clamp(min=0)
        return means, (lengths**2 + unspanned / LAM).sqrt()

    def _centred(self) -> torch.Tensor:
        return self.ridge.z[..., 0] - self.rewards.mean * self.ridge.z[..., 1]

    def _features(self, rows: torch.Tensor) -> torch.Tensor:
        # The large constant lets each arm's own level go almost unpenalised.
        return F.pad(self._kernel(self.embedding(rows)) @ self.whitener, (0, 1), value=3.0).double()

    def _kernel(self, points: torch.Tensor) -> torch.Tensor:
        lengths = points.square().sum(1, keepdim=True) + self.landmarks.norm(dim=1).square()
        return (GAMMA * torch.addmm(-lengths, points, self.landmarks.T, alpha=2)).exp()
