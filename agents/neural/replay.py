"""Minibatch replay: a few steps a round, many early and few late, each drawn on the host."""

from collections.abc import Iterator

import numpy as np
import torch

from agents.models.history import History
from agents.neural.balance import weight_of_balance
from agents.neural.flat import FlatNetwork
from agents.neural.objective import Objective
from agents.neural.optimiser import Batch, Optimiser
from agents.settings import NetworkSettings

BETAS = 0.9, 0.99
LATEST = 4  # One row in 16 of a batch comes from this many latest rounds.


class Replay(Optimiser):
    STATE = ("steps", "due", "rounds")

    def __init__(
        self,
        network: FlatNetwork,
        settings: NetworkSettings,
        objective: Objective,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(network, settings, objective)
        self.rng, self.steps, self.due, self.rounds = rng, 0, 0.0, 0

    def batches(self, history: History, rounds: int, pace: float) -> Iterator[Batch]:
        """Those that `rounds` more rounds have earned, at `pace` times the usual number."""
        s = self.settings
        for _ in range(rounds):
            self.rounds += 1
            self.due += pace * max(
                s.late_steps, s.early_steps * min(1, s.early_rounds / self.rounds)
            )
        while self.due >= 1:
            self.due -= 1
            self.steps += 1
            yield self._draw(history)

    def _draw(self, history: History) -> Batch:
        s, rng = self.settings, self.rng
        size = s.batch_size * s.ensemble
        ages = rng.integers(len(history), size=size)
        ages[: size // 16] %= LATEST
        rows, heads, rewards = history.take((history.seen - 1 - ages) % history.capacity)
        mirrored = rng.random(size) < (0.5 if self.network.mirrors else 0)
        distortions = self.distortion.draw(rng, mirrored) if self.distortion else np.empty(0)
        dropout = np.ones((size, 1), np.float32)
        if s.dropout:
            kept = rng.random((size, self.network.feature_size), np.float32) >= s.dropout
            dropout = kept * np.float32(1 / (1 - s.dropout))
        drawn = map(torch.from_numpy, (mirrored, distortions, dropout, self.knobs(history)))
        return Batch(rows, heads, self.objective.targets(rewards), *drawn)

    def knobs(self, history: History) -> np.ndarray:
        s, rounds = self.settings, self.rounds
        rate = s.learning_rate * min(1, max(0.3, (1000 / rounds) ** 0.5))
        unbias = (1 - BETAS[1] ** self.steps) ** 0.5 / (1 - BETAS[0] ** self.steps)
        balance = weight_of_balance(history, self.task.heads, s.balance)
        # The average lags behind new rounds, so it reaches far back only once they matter less.
        newest = max(1 - s.averaging, min(1, 25 / rounds))
        shares = 1 - BETAS[0], 1 - BETAS[1], newest, min(0.2, newest)
        return np.array([rate * unbias, rate * s.weight_decay, balance, *shares], np.float32)
