"""Each item's own counts, blind to its looks and to visitors: the method that most shops use."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pydantic

from agents.belief import Belief
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, State, Task, head_keys
from agents.models.clicks.records import Records
from agents.models.memory import Memory
from agents.settings import Options, Settings


class BetaSettings(Settings):
    mean_rate: Annotated[float, pydantic.Field(gt=0, lt=1)] | None = None
    """In `beta-ts`, each item starts with one click at this rate. `None` is the mean of the rewards
    so far."""


@dataclass(kw_only=True)
class BetaBelief(Belief):
    strength: np.ndarray  # α + β
    seed: tuple[int, int]  # Draws are part of the model's state, so propensities are exact.

    def draws(self, nu: float) -> np.ndarray:
        count = max(16, min(512, 2048 // self.mean.shape[1]))
        rounds = zip(self.mean, self.strength.reshape(self.mean.shape) / nu**2, strict=True)
        draws = [
            np.random.default_rng(self.seed).beta(mean * n, (1 - mean) * n, (count, len(mean)))
            for mean, n in rounds
        ]
        return np.stack(draws, axis=1)


class BetaModel(Model):
    """Rewards other than clicks are scaled to [0, 1], and count as parts of a click."""

    Settings = BetaSettings
    presets = ("default", "best")
    knows_places = robust = True

    def __init__(self, task: Task, options: Options, rng: np.random.Generator) -> None:
        super().__init__(task, options, rng)
        self.memory, self.records = Memory(task, options), Records()
        self.salt = int(rng.integers(2**62))

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        rewards, heads = self.memory.rewards, self.task.heads
        low, span = rewards.bounds
        if not rewards.count:
            return Belief(np.zeros((len(inputs), heads)), np.ones((len(inputs), heads)))
        slots = self.records.find(self.task.offered_keys(inputs))
        shown, paid = self.records["shown"][slots], self.records["paid"][slots]
        clicks = np.maximum(paid - low * shown, 0).sum(1) / span
        seen = np.maximum(shown @ self.task.places.of(np.arange(shown.shape[1])), clicks)
        so_far = (rewards.size * (rewards.mean - low) / span + 1) / (rewards.size + 2)
        rate = self.settings.mean_rate or so_far
        prior = 1 / min(rate, 1 - rate)
        strength = prior + seen
        mean = (prior * rate + clicks) / strength
        width = np.sqrt(mean * (1 - mean) / (strength + 1))
        seed = self.salt, rewards.count
        return BetaBelief(mean, width, lambda y: low + span * y, strength=strength, seed=seed)

    def update(self, rounds: Rounds) -> None:
        if self.memory.add(rounds):
            self.records, rounds = Records(), self.memory.history.all()
        keys = self.task.item_keys(rounds.inputs, rounds.heads)
        self.records.add(keys, rounds.places, rounds.rewards)

    def forget(self, heads: np.ndarray) -> None:
        self.memory.history.drop(heads)
        slots = self.records.find(head_keys(heads))
        self.records["shown"][slots] = self.records["paid"][slots] = 0

    def state(self) -> State:
        return {"memory": self.memory.state(), "records": self.records.state(), "salt": self.salt}

    def restore(self, state: State) -> None:
        self.memory.restore(state["memory"])
        self.records.restore(state["records"])
        self.salt = state["salt"]
