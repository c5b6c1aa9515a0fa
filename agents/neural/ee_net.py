"""EE-Net (Ban et al. 2022): one network predicts the reward, and a second the first's error."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import nn

from agents.belief import Belief
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Situation, State, Task
from agents.neural.build import NeuralSettings
from agents.neural.model import MLPModel
from agents.neural.networks import members
from agents.paper.gradients import row_gradients
from agents.settings import Count, Options, Positive, Settings, Values
from agents.torch_modes import seeded

REMEMBERED = 1000  # The explorer learns from so many of the latest errors.
HIDDEN, BATCH = 64, 32


class ExplorerSettings(Settings):
    pooled: Count = Field(16, le=256)
    """EE-Net's second network reads each layer's gradient, averaged down to at most this many rows
    and columns."""
    explorer_rate: Positive = 0.0002
    """EE-Net's second network learns by Adam at this rate."""


class EENetModel(MLPModel):
    """Our MLP is the exploiter, f1. Its widths are the errors that the explorer, f2, expects."""

    presets = ("default", "best")  # type: ignore[assignment]

    @classmethod
    def preset(cls, situation: Situation) -> Values:
        return super().preset(situation) | {"nu": 1.0}  # The plain sum f1 + f2.

    def __init__(self, task: Task, options: Options, rng: np.random.Generator) -> None:
        if options.take(NeuralSettings).network != "compact":
            raise ValueError("EE-Net reads the gradient of our own MLP, so it takes no network=")
        super().__init__(replace(task, needs_width=False), options, rng)
        self.exploring = options.take(ExplorerSettings)
        blank = self._gradients(task.blank_row(), np.zeros(1, int))
        self.gradients, self.errors = blank[:0], blank[:0, 0]
        with seeded(int(rng.integers(2**63)), task.device):
            last = nn.Linear(HIDDEN, 1)
            self.explorer = nn.Sequential(nn.Linear(blank.shape[1], HIDDEN), nn.ReLU(), last)
        for weight in last.parameters():  # Until there is an error to learn, all arms tie.
            nn.init.zeros_(weight)
        weights = self.explorer.to(task.device).parameters()
        self.optimiser = torch.optim.Adam(weights, self.exploring.explorer_rate, fused=True)

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        belief, heads = super().predict(inputs, widths), self.task.heads
        rewards = self.memory.rewards
        if not widths:
            return belief
        if not rewards.squares:  # Equal rewards favour no arm, but the networks would find one.
            level = np.full(belief.mean.shape, belief.mean.mean())
            return replace(belief, mean=level, width=np.ones_like(level))

        def errors(rows: torch.Tensor) -> list[torch.Tensor]:
            every = rows.repeat_interleave(heads, 0), np.tile(np.arange(heads), len(rows))
            return [self.explorer(self._gradients(*every)).view(-1, heads)]

        [expected] = self.task.apply(errors, inputs, 16 * heads * self.task.row_size)
        corrected = (belief.reward + rewards.scale * expected).clip(
            rewards.smallest, rewards.largest
        )
        return replace(belief, width=self.objective.to_value(corrected) - belief.mean)

    def absorb(self, rounds: Rounds, pace: float) -> None:
        if self.memory.rewards.count and not self.idle:  # A first guess has no units yet.
            said = self.predict(rounds.inputs, False).reward[np.arange(len(rounds)), rounds.heads]
            gradients = self._gradients(self.task.tensor(rounds.inputs.rows), rounds.heads)
            super().absorb(rounds, pace)
            paid = self.task.places.in_first(
                rounds.rewards, rounds.places, self.memory.rewards.bounds[0]
            )
            self._teach_explorer(gradients, (paid - said) / self.memory.rewards.scale)
        else:
            super().absorb(rounds, pace)

    def state(self) -> State:
        explorer: State = {"gradients": self.gradients, "errors": self.errors}
        explorer |= {
            "network": self.explorer.state_dict(),
            "adam": self.optimiser.state_dict()["state"],
        }
        return super().state() | {"explorer": explorer}

    def restore(self, state: State) -> None:
        super().restore(state)
        saved, device = state["explorer"], self.task.device
        self.explorer.load_state_dict(saved["network"])
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": saved["adam"]})
        self.gradients, self.errors = saved["gradients"].to(device), saved["errors"].to(device)

    def _teach_explorer(self, gradients: torch.Tensor, errors: np.ndarray) -> None:
        kept = min(REMEMBERED, self.memory.window or REMEMBERED)
        self.gradients = torch.cat([self.gradients, gradients])[-kept:]
        self.errors = torch.cat([self.errors, self.task.tensor(errors).float()])[-kept:]
        for _ in range(len(errors)):
            self._step()

    def _step(self) -> None:
        batch = self.task.tensor(self.rng.integers(len(self.errors), size=BATCH))
        with torch.enable_grad():
            self.optimiser.zero_grad()
            F.mse_loss(self.explorer(self.gradients[batch])[:, 0], self.errors[batch]).backward()
        self.optimiser.step()

    def _gradients(self, rows: torch.Tensor, heads: np.ndarray) -> torch.Tensor:
        """φ(∇f1) of each row's head, (M, F). Pooling both factors pools their outer product."""
        layers, unmirrored = (
            [],
            rows.new_zeros(len(rows), dtype=torch.bool),
        )  # One view of each row.
        network = members(self.network)[0]
        for factors in row_gradients(network, rows, self.task.tensor(heads), unmirrored):
            left, right = (self._pool(factor) for factor in factors)
            layers.append(F.normalize((left[:, :, None] * right[:, None]).flatten(1)))
        return torch.cat(layers, dim=1) / len(layers) ** 0.5

    def _pool(self, values: torch.Tensor) -> torch.Tensor:
        return F.adaptive_avg_pool1d(values, min(self.exploring.pooled, values.shape[1]))
