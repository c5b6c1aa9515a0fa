"""A model that lets a network or a kernel smoother decide, whichever predicts better."""

from typing import TYPE_CHECKING

import numpy as np

from agents.belief import Belief
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, State
from agents.models.embedding import Embedding
from agents.models.noise import NoiseMeter
from agents.models.smoother import Smoother

if TYPE_CHECKING:
    from agents.neural.model import NeuralModel

FIRST_REVIEW = 128  # The smoother is taken on, refitted or dropped as the rounds double from here.
MEMORY = 5000  # Rounds over which the two are compared.
NOISY_PACE = 0.1  # The share of its steps that the network takes on rewards that are mostly noise.


class Switch(Model):
    """Both predict each reward before learning it, and the one with less error decides."""

    def __init__(self, neural: "NeuralModel", embedding: Embedding) -> None:
        self.neural, self.noise, self.rewards = neural, NoiseMeter(), neural.memory.rewards
        self.smoother = Smoother(neural.task, embedding, self.rewards)
        self.active, self.evidence, self.review_at = False, 0.0, FIRST_REVIEW

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        model = self.smoother if self.active and self.evidence < 0 else self.neural
        return model.predict(inputs, widths)

    def check(self, rewards: np.ndarray) -> None:
        self.neural.check(rewards)

    def update(self, rounds: Rounds) -> None:
        for piece in rounds.split(64):
            played = np.arange(len(piece)), piece.heads
            predicted = self.neural.predict(piece.inputs, widths=False).reward[played]
            self.noise.add(predicted, piece.rewards)
            level = self.noise.level(self.rewards.in_unit_range)
            self.neural.pace = NOISY_PACE**level
            self.neural.update(piece)
            if self.active:
                smoothed = self.smoother.predict(piece.inputs, widths=False).reward[played]
                self.smoother.update(piece)
                gain = ((smoothed - piece.rewards) ** 2 - (predicted - piece.rewards) ** 2).sum()
                self.evidence *= (1 - 1 / MEMORY) ** len(piece)
                self.evidence += float(gain) / (2 * self.rewards.spread**2)
            if self.rewards.count >= self.review_at:
                self.review_at = min(2 * self.review_at, self.review_at + MEMORY)
                self.active = level > 0.5
                if self.active:
                    self.smoother.fit(self.neural.memory.history.all())

    def state(self) -> State:
        return {
            "neural": self.neural.state(),
            "smoother": self.smoother.state(),
            "noise": [self.noise.count, self.noise.means],
            "review": [self.active, self.evidence, self.review_at],
        }

    def restore(self, state: State) -> None:
        self.neural.restore(state["neural"])
        self.noise.count, self.noise.means = state["noise"]
        self.active, self.evidence, self.review_at = state["review"]
        if state["smoother"]:
            self.smoother.restore(state["smoother"])
        elif self.active:
            self.smoother.fit(self.neural.memory.history.all())
