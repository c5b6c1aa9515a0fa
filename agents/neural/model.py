"""A network, its trainer and its uncertainty as one reward model."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch

from agents.belief import Belief
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, Situation, State, Task
from agents.models.clicks.model import ClickModel
from agents.models.memory import Memory
from agents.models.switch import Switch
from agents.neural.build import NeuralSettings, build_network, build_trainer
from agents.neural.networks import members
from agents.neural.objective import LossSettings, Objective
from agents.neural.presets import PRESETS
from agents.neural.replay import Replay
from agents.neural.trunks import own_trunk
from agents.neural.uncertainty import MEASURES, Diagonal, Uncertainty, UncertaintySettings
from agents.paper.blocks import BlockModel
from agents.settings import Options, Settings, Values
from agents.torch_modes import seeded

PIECE = 64  # A batch is learnt in pieces of this many rounds.
ROUND_SIZE = 64  # However short its row, a round in the history takes the room of as many numbers.


class AdaptiveSettings(Settings):
    adaptive: bool = True
    """If true, the click model decides wherever it predicts better than the network, which then
    trains less. If false, the network always decides."""


@dataclass
class DiagonalBelief(Belief):
    lam: float = 1.0

    def bonus(self, nu: float) -> np.ndarray:
        """The paper's √(λν Σ g²/U)."""
        return self.spread((self.lam * nu) ** 0.5)


class NeuralModel(Model):
    Settings = NeuralSettings
    knows_places = robust = True
    convolutional: ClassVar[bool]
    # The latest rows, values and hidden layer, as `update` often needs what `predict` found.
    _last: tuple[torch.Tensor, ...] | None

    @classmethod
    def preset(cls, situation: Situation) -> Values:
        values = super().preset(situation) | PRESETS[situation.preset](situation, cls.convolutional)
        if isinstance(situation.given.get("network"), torch.nn.Module):
            values |= {
                "max_values": None,
                "shifted_views": False,
            }  # It may be large, or of one size.
        return values

    @classmethod
    def build(cls, task: Task, options: Options, rng: np.random.Generator) -> Model:
        if not options.take(NeuralSettings).as_published:
            own = isinstance(options.take(NeuralSettings).network, torch.nn.Module)
            model = cls(task.with_code_aside() if own else task, options, rng)
            if not options.take(AdaptiveSettings).adaptive:
                return model
            return Switch(model, ClickModel(task, options, rng, cls.convolutional))
        if task.side_size:
            raise ValueError(
                "the paper's networks take no features of visitors, or beside pictures"
            )
        if task.heads == 1:
            return cls(task, options, rng)
        return BlockModel(cls(replace(task, visitor_size=task.heads, heads=1), options, rng))

    def __init__(self, task: Task, options: Options, rng: np.random.Generator) -> None:
        super().__init__(task, options, rng)
        if isinstance(self.settings.network, torch.nn.Module):  # A restart needs it as it is now.
            options.given["network"] = own_trunk(self.settings.network)
            self.settings = options.take(NeuralSettings)
        self.options, self.loss = options, options.take(LossSettings)
        options.rule_out(self.loss.loss == "squared", "smoothing balance", "its loss is squared")
        idle = "uncertainty" if self.settings.training == "descent" else "lam uncertainty"
        options.rule_out(not task.needs_width, idle, "its rule needs no widths")
        capacity = max(1, int(self.settings.history_mb * 2**18 / max(task.row_size, ROUND_SIZE)))
        self.memory = Memory(task, options, capacity, thin=True)
        self.idle = False  # While another model decides, nothing needs this one's widths.
        self.objective = Objective(self.loss, self.memory, task)
        self._start()

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        means, spreads = [], []
        for piece in inputs.split(16 * self.task.row_size + 128 * self.task.heads):
            rows = self.task.tensor(piece.rows)
            values, hidden = self._read(rows)
            means.append(values.cpu().numpy())
            if widths and self.uncertainty:
                spreads.append(self.uncertainty.widths(rows, hidden).cpu().numpy())
        mean, width = np.concatenate(means), np.concatenate(spreads) if spreads else None
        if not self.settings.as_published and not self.memory.rewards.count:
            # A tie, or the initial weights' favourite would get every round until a reward came.
            # Fewer digits keep rounding from breaking it.
            mean, width = np.zeros_like(mean), None if width is None else width.astype(np.float32)
        elif not self.settings.as_published and widths and self.task.heads == 1:
            # Extrapolation can put an untried input so far below any target that no bonus lifts it.
            mean = mean.clip(min=self.objective.lowest)
        if isinstance(self.uncertainty, Diagonal):
            return DiagonalBelief(mean, width, self.objective.to_reward, self.uncertainty.lam)
        return Belief(mean, width, self.objective.to_reward)

    def check(self, rewards: np.ndarray) -> None:
        one_winner = any(member.one_winner for member in members(self.network))
        if one_winner or self.loss.loss == "logistic":
            for outside in rewards[(rewards < 0) | (rewards > 1)]:
                cause = "one_winner" if one_winner else "loss='logistic'"
                raise ValueError(f"the reward {outside} is outside [0, 1], which {cause} needs")

    def update(self, rounds: Rounds) -> None:
        for piece in rounds.split(PIECE):
            self.absorb(piece, pace=1.0)
            self.practise(len(piece))

    def absorb(self, rounds: Rounds, pace: float) -> None:
        """Take rounds in. `pace` is the share of its usual training that they earn."""
        in_logits = self.objective.in_logits
        if self.memory.add(rounds):
            self._forget_uncertainty()
        else:
            self._behind += len(rounds)
        if in_logits != self.objective.in_logits:  # Its values have changed their meaning.
            self._start()
            rounds = self.memory.history.all()
        elif not self.idle:
            self._catch_up(len(rounds) + PIECE, latest=rounds)
        for member in members(self.network):
            member.note(self.task.tensor(rounds.inputs.rows))
        self.trainer.earn(rounds, pace)
        self._last = None

    def practise(self, rounds: int) -> None:
        """Train for about as long as this many rounds can wait, if there is training due."""
        self.trainer.train(self.memory.history, rounds)
        self._last = None

    def forget(self, heads: np.ndarray) -> None:
        self.memory.history.drop(heads)
        self._forget_uncertainty()
        if isinstance(self.trainer, Replay):
            self.trainer.forget(heads)
        self._last = None

    def state(self) -> State:
        return {
            "memory": self.memory.state(),
            "generator": self.rng.bit_generator.state,
            "network": self.network.state_dict(),
            "trainer": self.trainer.state(),
            "uncertainty": self.uncertainty.state() if self.uncertainty else None,
            "behind": self._behind,
        }

    def restore(self, state: State) -> None:
        self.memory.restore(state["memory"])
        self.rng.bit_generator.state = state["generator"]
        self.network.load_state_dict(state["network"])
        self.trainer.restore(state["trainer"])
        self._behind = state["behind"]
        if self.uncertainty and state["uncertainty"]:
            self.uncertainty.restore(state["uncertainty"])
        elif self.uncertainty:
            self._forget_uncertainty()
            self._catch_up(self._behind)

    def _start(self) -> None:
        task, options = self.task, self.options
        with seeded(int(self.rng.integers(2**63)), task.device):
            self.network = build_network(task, options, self.convolutional).to(task.device).eval()
            self.trainer = build_trainer(self.network, task, options, self.objective, self.rng)
        self._forget_uncertainty()
        self._last = None

    def _forget_uncertainty(self) -> None:
        self.uncertainty: Uncertainty | None = None
        self._behind = len(self.memory.history)  # How many of the latest rounds A lacks.
        if self.task.needs_width:
            measure = MEASURES[self.options.take(UncertaintySettings).uncertainty]
            self.uncertainty = measure(self.network, self.task, self.options)

    def _catch_up(self, most: int, latest: Rounds | None = None) -> None:
        """Add to A at most this many of the rounds that it lacks, so that no call takes long."""
        behind = min(self._behind, len(self.memory.history))
        self._behind = max(0, behind - most)
        if not self.uncertainty:
            return
        if latest is None or behind != len(latest):
            latest = self.memory.history.take(range(-behind, -self._behind))
        for piece in latest.split(PIECE):
            rows = self.task.tensor(piece.inputs.rows)
            values, hidden = self._read(rows)
            played = values.gather(1, self.task.tensor(piece.heads)[:, None])[:, 0]
            self.uncertainty.add(rows, hidden, piece.heads, self.objective.curvature(played))

    def _read(self, rows: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if self._last is None or not torch.equal(rows, self._last[0]):
            self._last = rows, *self.network(rows)
        return self._last[1:]


class MLPModel(NeuralModel):
    """One hidden layer on the flattened input."""

    presets = ("default", "best", "paper")
    convolutional = False


class CNNModel(NeuralModel):
    """A 2-D CNN for images, a 1-D one for vectors, or a head on a backbone's features."""

    presets = ("default", "best", "paper", "theory")
    convolutional = takes_backbone = True
