"""How much each place on a page scales the rewards of whatever is shown there."""

from dataclasses import replace

import numpy as np

from agents.guard.freaks import RewardFence
from agents.inputs.rounds import Rounds
from agents.models.base import State, Task
from agents.models.clicks.model import ClickModel
from agents.models.memory import Backlog
from agents.settings import Options

_PARTS = "clicks", "backlog", "fence"


class PlaceLearner:
    """Keeps `task.places` up to date, for any model.

    Good items tend to get good places, so a place's own mean reward would mislead. The click model
    sets each place against the same items, or ones like them, in other places.
    """

    def __init__(self, task: Task) -> None:
        self.places, self.backlog = task.places, Backlog(task)
        self.fence = RewardFence(task)
        self.clicks = ClickModel(task, Options({}), np.random.default_rng(0))

    def update(self, rounds: Rounds) -> None:
        self.fence.note(rounds.rewards)
        rounds = replace(rounds, rewards=rounds.rewards.clip(*self.fence.limits(rounds.rewards)))
        for piece in self.backlog.pieces(rounds, growth=1 / 32, most=1024):
            if self.backlog.add(piece, growth=1 / 32, most=128):
                self.clicks.update(self.backlog.take())
        self.places.effects = self.clicks.places.effects

    def corrected(self, rounds: Rounds) -> Rounds:
        """For a model that knows nothing of places: what would have been paid in the first."""
        low = self.clicks.memory.rewards.bounds[0]
        rewards = self.places.in_first(rounds.rewards, rounds.places, low)
        return replace(rounds, rewards=rewards, places=np.zeros_like(rounds.places))

    def state(self) -> State:
        return {name: getattr(self, name).state() for name in _PARTS}

    def restore(self, state: State) -> None:
        for name in _PARTS:
            getattr(self, name).restore(state[name])
        self.places.effects = self.clicks.places.effects
