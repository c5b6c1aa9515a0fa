"""EE-Net (Ban et al. 2022): one network predicts the reward, and a second the first's error."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import nn

from agents.belief import Belief
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, Situation, State, Task
from agents.neural.build import NeuralSettings
from agents.neural.model import PIECE, MLPModel
from agents.paper.gradients import row_gradients
from agents.settings import Options, Positive, Settings, Values
from agents.torch_modes import seeded

REMEMBERED = 1000  # The explorer learns from so many of the latest errors.
HIDDEN, BATCH = 64, 32


class ExplorerSettings(Settings):
    pooled: int = Field(
        16,
        gt=0,
        le=256,
        description="EE-Net's second network reads each layer's gradient averaged down to at most "
        "this many rows and columns.",
    )
    explorer_rate: Positive = Field(
        0.001, description="EE-Net's second network learns by Adam at this rate."
    )


class EENetModel(Model):
    """Its means are the exploiter's, f1, and its widths the explorer's, f2, which have a sign."""

    Settings = ExplorerSettings
    presets = ("default", "best")
    robust = True

    @classmethod
    def preset(cls, situation: Situation) -> Values:
        return MLPModel.preset(situation) | {"nu": 0.5}

    def __init__(self, task: Task, options: Options, rng: np.random.Generator) -> None:
        super().__init__(task, options, rng)
        if options.take(NeuralSettings).network != "compact":
            raise ValueError("EE-Net reads the gradient of our own MLP, so it takes no network=")
        self.exploiter = MLPModel(replace(task, needs_width=False), options, rng)
        blank = self._gradients(task.blank_row(), np.zeros(1, int))
        self.gradients, self.errors = blank[:0], blank[:0, 0]
        with seeded(int(rng.integers(2**63)), task.device):
            last = nn.Linear(HIDDEN, 1)
            self.explorer = nn.Sequential(nn.Linear(blank.shape[1], HIDDEN), nn.ReLU(), last)
        for weight in last.parameters():  # Until there is an error to learn, all arms tie.
            nn.init.zeros_(weight)
        weights = self.explorer.to(task.device).parameters()
        self.optimiser = torch.optim.Adam(weights, self.settings.explorer_rate, fused=True)

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        scale = self.exploiter.memory.rewards
        means = (self.exploiter.predict(inputs, widths=False).reward - scale.shift) / scale.scale
        if not widths:
            return Belief(means, None, scale.to_reward)
        if not scale.squares:  # Equal rewards favour no arm, but the networks would find one.
            return Belief(np.zeros_like(means), np.zeros_like(means), scale.to_reward)
        heads = self.task.heads

        def errors(rows: torch.Tensor) -> list[torch.Tensor]:
            every = rows.repeat_interleave(heads, 0), np.tile(np.arange(heads), len(rows))
            return [self.explorer(self._gradients(*every)).view(-1, heads)]

        [expected] = self.task.apply(errors, inputs, 16 * heads * self.task.row_size)
        return Belief(means, expected, scale.to_reward)

    def check(self, rewards: np.ndarray) -> None:
        self.exploiter.check(rewards)

    def update(self, rounds: Rounds) -> None:
        scale = self.exploiter.memory.rewards
        kept = min(REMEMBERED, self.exploiter.memory.window or REMEMBERED)
        for piece in rounds.split(PIECE):
            said = self.exploiter.predict(piece.inputs, widths=False).reward
            gradients = self._gradients(self.task.tensor(piece.inputs.rows), piece.heads)
            is_first = not scale.count  # Its guess has no units yet.
            self.exploiter.update(piece)
            if is_first:
                continue
            errors = (piece.rewards - said[np.arange(len(piece)), piece.heads]) / scale.scale
            self.errors = torch.cat([self.errors, self.task.tensor(errors).float()])[-kept:]
            self.gradients = torch.cat([self.gradients, gradients])[-kept:]
            for _ in range(len(piece)):
                self._step()

    def forget(self, heads: np.ndarray) -> None:
        self.exploiter.forget(heads)

    def state(self) -> State:
        return {
            "exploiter": self.exploiter.state(),
            "explorer": self.explorer.state_dict(),
            "moments": self.optimiser.state_dict()["state"],
            "gradients": self.gradients,
            "errors": self.errors,
        }

    def restore(self, state: State) -> None:
        self.exploiter.restore(state["exploiter"])
        self.explorer.load_state_dict(state["explorer"])
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state["moments"]})
        self.gradients = state["gradients"].to(self.task.device)
        self.errors = state["errors"].to(self.task.device)

    def _step(self) -> None:
        batch = self.task.tensor(self.rng.integers(len(self.errors), size=BATCH))
        with torch.enable_grad():
            self.optimiser.zero_grad()
            F.mse_loss(self.explorer(self.gradients[batch])[:, 0], self.errors[batch]).backward()
        self.optimiser.step()

    def _gradients(self, rows: torch.Tensor, heads: np.ndarray) -> torch.Tensor:
        """φ(∇f1) of each row's head, (M, F). Pooling both factors pools their outer product."""
        layers = []
        for factors in row_gradients(self.exploiter.network, rows, self.task.tensor(heads)):
            left, right = (self._pool(factor) for factor in factors)
            layers.append(F.normalize((left[:, :, None] * right[:, None]).flatten(1)))
        return torch.cat(layers, dim=1) / len(layers) ** 0.5

    def _pool(self, values: torch.Tensor) -> torch.Tensor:
        return F.adaptive_avg_pool1d(values, min(self.settings.pooled, values.shape[1]))
