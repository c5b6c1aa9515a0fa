"""LinUCB's model. Blocks make A block-diagonal, so each arm has a small ridge of its own."""

import numpy as np
import torch
import torch.nn.functional as F

from agents.belief import Belief
from agents.exploration import Thompson
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, Situation, State, Task
from agents.models.memory import Memory
from agents.models.ridge import Ridge
from agents.settings import Options, Positive, Settings, Values


class LinearSettings(Settings):
    lam: Positive = 1.0
    """In linear and kernel models, this regulariser λ keeps predictions near their prior until
    there is evidence."""
    intercept: bool = True
    """If true, the `lin` agents add a constant feature."""
    normalise: bool = False
    """If true, the `lin` agents scale each input to length 1, and keep its size as one more
    feature."""


class LinearModel(Model):
    Settings = LinearSettings
    presets = ("default", "best", "paper")
    knows_places = robust = True

    @classmethod
    def preset(cls, situation: Situation) -> Values:
        values = super().preset(situation)
        if situation.preset == "paper":
            return values | {"nu": 0.01, "intercept": False}
        values |= {"nu": 0.5, "epsilon": 0.02, "lam": 0.25}
        if situation.has_images:
            values |= {"nu": 0.1, "lam": 0.01, "max_values": 200, "normalise": True}
        if issubclass(situation.rule, Thompson):
            values |= {"nu": 0.03 if situation.has_images else 0.3}
        return values

    def __init__(self, task: Task, options: Options, rng: np.random.Generator) -> None:
        super().__init__(task, options, rng)
        self.memory = Memory(task, options)
        extra = self.settings.normalise + self.settings.intercept
        self.size = (task.input_size + task.feature_size + extra) * (task.visitor_size + 1)
        self.ridge = Ridge(task.heads, self.size, self.settings.lam, task.device)

    def features(self, rows: torch.Tensor) -> torch.Tensor:
        """The item, and its products with each of the visitor's features: (M, size)."""
        sizes = [self.task.input_size, self.task.feature_size, self.task.visitor_size]
        x, features, visitors = rows.double().split(sizes, dim=1)
        if self.settings.normalise:
            level = x.square().mean(1, keepdim=True).sqrt()  # For a picture, its brightness.
            x = torch.cat([level, F.normalize(x)], dim=1)
        if self.task.feature_size:
            x = torch.cat([x, features], dim=1)
        if self.settings.intercept:
            x = F.pad(x, (0, 1), value=1.0)
        if self.task.visitor_size:
            x = (F.pad(visitors, (1, 0), value=1.0)[:, :, None] * x[:, None]).flatten(1)
        return x

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        z = self.memory.targets(self.ridge.z)
        mean, *width = self.task.apply(
            lambda rows: self.ridge.predict(self.features(rows), z, widths),
            inputs,
            self.size * self.task.heads,
        )
        return Belief(mean, width[0] if widths else None, self.memory.rewards.to_reward)

    def update(self, rounds: Rounds) -> None:
        if self.memory.add(rounds):
            self.ridge.forget()
            rounds = self.memory.history.all()
        for piece in rounds.split(4096):
            features = self.features(self.task.tensor(piece.inputs.rows))
            self.ridge.add(features, piece.heads, self.task.tensor(self.memory.columns(piece)))

    def forget(self, heads: np.ndarray) -> None:
        self.memory.history.drop(heads)
        self.ridge.forget(heads)

    def state(self) -> State:
        return {"memory": self.memory.state(), "ridge": self.ridge.state()}

    def restore(self, state: State) -> None:
        self.memory.restore(state["memory"])
        self.ridge.restore(state["ridge"])
