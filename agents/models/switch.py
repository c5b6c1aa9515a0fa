"""A model that holds a network and a click model, and lets the one that predicts better decide."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from agents.belief import Belief
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, State
from agents.models.clicks.model import ClickModel
from agents.models.memory import Backlog, rounds_from
from agents.models.noise import NoiseMeter

if TYPE_CHECKING:
    from agents.neural.model import NeuralModel

MEMORY, SHORT_MEMORY = 5000, 500  # Rounds over which the two are compared, and the rest is judged.
LEAD = 6.0  # The log odds in its favour with which the network takes over.
MOSTLY = 0.9  # The share of repeats from which rounds are all about the same items.
NOISY_PACE = 0.1  # The share of its steps that the network takes on rewards that are mostly noise.
OUTDONE_PACE = 0.02  # And where items' own records say all that there is to know.
# How many of an item's own rounds the network's view of it may count for.
TRUSTS = np.array([1e9, 30, 3, 0.3, 0.003])


class Switch(Model):
    """The click model decides on noisy rewards or recurring items, unless the network does better.

    Where the network decides, its view of an item is blended with the item's record.
    The click model learns in small batches, and so does the network while it decides nothing.
    """

    knows_places = True

    def __init__(self, neural: "NeuralModel", clicks: ClickModel) -> None:
        self.task, self.neural, self.clicks = neural.task, neural, clicks
        self.backlog, self.noise = Backlog(neural.task), NoiseMeter()
        self.said: list[float] = []  # By the network, of the backlog's rounds that it has learnt.
        self.lead, self.repeats, self.blend_errors = 0.0, 0.0, np.zeros(len(TRUSTS))
        self._review()

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        if self.neural.idle:
            return self.clicks.predict(inputs, widths, self.backlog.seen)
        belief = self.neural.predict(inputs, widths)
        if not (best := self.blend_errors.argmin()):
            return belief
        shown, paid = (column[:, None] for column in self.clicks.record(inputs))
        share = TRUSTS[best] / (TRUSTS[best] + shown)
        blend = self.neural.objective.to_value(share * belief.reward + (1 - share) * paid)
        width = None if belief.width is None else belief.width * np.sqrt(share)
        return replace(belief, mean=np.where(shown > 0, blend, belief.mean), width=width)

    def check(self, rewards: np.ndarray) -> None:
        self.neural.check(rewards)

    @property
    def follows_changes(self) -> bool:
        return self.neural.idle

    def forget(self, heads: np.ndarray) -> None:
        self.neural.forget(heads)
        self.clicks.forget(heads)

    def update(self, rounds: Rounds) -> None:
        for piece in self.backlog.pieces(rounds, growth=1 / 64, most=256):
            consulted = self.neural.idle or self.blend_errors.any()  # Else its batches can wait.
            growth, most = (1 / 128, 64) if consulted else (1 / 8, 128)
            due = self.backlog.add(piece, growth, most)
            if not self.neural.idle:
                self._teach_network(piece)
            if due:
                self._judge(self.backlog.take())
            self.neural.practise(len(piece))

    def _teach_network(self, rounds: Rounds) -> None:
        inputs, copies = rounds.inputs, np.arange(len(rounds))
        if len(rounds) > 1 and not inputs.visitors.size:
            _, first, copies = np.unique(inputs.index, return_index=True, return_inverse=True)
            inputs = inputs[first]
        said = self.neural.predict(inputs, widths=False).reward[copies, rounds.heads]
        self.said += said.tolist()
        self.noise.add(said, rounds.rewards)
        outdone = self.neural.idle and self.repeats > MOSTLY and self.clicks.tastes.size == 1
        self.neural.absorb(rounds, OUTDONE_PACE if outdone else NOISY_PACE**self._noise_level)

    def _judge(self, rounds: Rounds) -> None:
        if len(self.said) < len(rounds):
            self._teach_network(rounds[len(self.said) :])
        said, expected = np.array(self.said), self.clicks.expect(rounds)
        shown, paid = self.clicks.record(rounds.inputs)
        shares = TRUSTS[:, None] / (TRUSTS[:, None] + shown)
        low, rewards = self.clicks.memory.rewards.bounds[0], rounds.rewards
        blends = shares * said + (1 - shares) * paid
        guesses = low + (blends - low) * self.clicks.places.of(rounds.places)
        errors, variance = np.square(guesses - rewards), 2 * self.neural.memory.rewards.spread**2

        kept = (1 - 1 / SHORT_MEMORY) ** len(rounds)
        self.repeats = kept * self.repeats + (1 - kept) * float(np.mean(shown > 0))
        self.blend_errors = kept * self.blend_errors + errors[:, shown > 0].sum(1) / variance
        if self.clicks.memory.rewards.squares > 0:
            gain = float((np.square(expected - rewards) - errors[0]).sum()) / variance
            self.lead = self.lead * (1 - 1 / MEMORY) ** len(rounds) + gain
        # The network's choices look like luck to the click model, and must not pass for a change.
        self.clicks.update(rounds, expected if self.neural.idle else None)
        self.said = []
        self._review()

    def _review(self) -> None:
        # Whichever decides is also judged on its own rash picks, so the lead alone would mislead.
        same_items = self.task.catalogue is not None or self.repeats > MOSTLY
        self.neural.idle = (same_items or self._noise_level > 0.5) and self.lead < LEAD

    @property
    def _noise_level(self) -> float:
        return self.noise.level(*self.neural.memory.rewards.levels)

    def state(self) -> State:
        return {
            "neural": self.neural.state(),
            "clicks": self.clicks.state(),
            "backlog": self.backlog.state(),
            "said": self.said,
            "noise": [self.noise.count, self.noise.means],
            "lead": self.lead,
            "repeats": self.repeats,
            "blend_errors": self.blend_errors,
            "idle": self.neural.idle,
        }

    def restore(self, state: State) -> None:
        self.neural.restore(state["neural"])
        self.noise.count, self.noise.means = state["noise"]
        self.said, self.lead, self.repeats = state["said"], state["lead"], state["repeats"]
        self.blend_errors, self.neural.idle = state["blend_errors"], state["idle"]
        if state["clicks"] is not None:
            self.clicks.restore(state["clicks"])
            self.backlog.restore(state["backlog"])
            return
        past = rounds_from(state["neural"]["memory"]["history"])
        for piece in self.backlog.pieces(past, growth=1 / 8, most=4096):
            self.backlog.add(piece, growth=0, most=1)
            self.clicks.update(self.backlog.take())
