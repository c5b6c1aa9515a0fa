"""For the paper's networks, which see each arm's blocks and have a single output."""

from dataclasses import replace

import numpy as np

from agents.belief import Belief
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, State


class BlockModel(Model):
    """Gives `inner` a row for each arm, with the arm's one-hot number in the visitor's place."""

    knows_places = True

    def __init__(self, inner: Model) -> None:
        self.inner, self.numbers = inner, np.eye(inner.task.visitor_size, dtype=np.float32)

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        rows, heads = np.indices((len(inputs), len(self.numbers))).reshape(2, -1)
        return self.inner.predict(replace(inputs[rows], visitors=self.numbers[heads]), widths)

    def check(self, rewards: np.ndarray) -> None:
        self.inner.check(rewards)

    def update(self, rounds: Rounds) -> None:
        inputs = replace(rounds.inputs, visitors=self.numbers[rounds.heads])
        self.inner.update(replace(rounds, inputs=inputs, heads=np.zeros_like(rounds.heads)))

    def state(self) -> State:
        return self.inner.state()

    def restore(self, state: State) -> None:
        self.inner.restore(state)
