"""Training on minibatches from the history: a few steps a round, many early and few late."""

import copy
from contextlib import nullcontext

import numpy as np
import torch
from pydantic import Field
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from agents.inputs.rounds import Rounds
from agents.models.base import State, Task
from agents.models.memory import History
from agents.neural.augment import Distortion
from agents.neural.balance import imbalance, weight_of_balance
from agents.neural.graphs import Graphed
from agents.neural.networks import members
from agents.neural.objective import Objective
from agents.settings import Count, Fraction, NonNegative, Positive, Settings
from agents.torch_modes import seeded

LATEST = 4  # One row in 16 of a batch comes from this many latest rounds.
SETTLED = 1000  # After this many rounds the rate falls, and steps on images are merged in pairs.
INHIBITION_RATE = 3.0  # Times the learning rate.


class ReplaySettings(Settings):
    learning_rate: Positive = 0.003
    """Training by replay starts AdamW at this rate, which falls after 1,000 rounds."""
    hidden_rate: Positive = 0.1
    """The hidden layer learns at this multiple of `learning_rate`."""
    weight_decay: NonNegative = 0.01
    """In each step, AdamW shrinks every trained weight by this times its rate."""
    batch_size: Count = Field(24, le=16_384)
    """A training step draws this many past rounds. After 1,000 rounds, two steps on images are
    taken as one of twice the size."""
    early_steps: NonNegative = Field(3.0, le=1_000)
    """A network takes this many training steps a round at first."""
    late_steps: NonNegative = Field(0.4, le=1_000)
    """A network's training steps a round fall no lower than this."""
    early_rounds: Count = 400
    """After this many rounds, the steps of training by replay fall as 1/t."""
    averaging: Fraction = 0.995
    """A moving average of the weights decides, and keeps up to this share of itself in each
    step."""
    balance: NonNegative = 0.0
    """Where K arms share an input and the loss is logistic, the network expects them to win equally
    often until round `balance` × K."""
    augment: NonNegative = 1.0
    """Training distorts images of at least 16 × 16 this strongly, and mirrors colour images for a
    CNN or your own network. 0 turns both off."""
    cuda_graphs: bool = False
    """If true, training passes on a GPU are captured and replayed."""


class Replay:
    """Trains a copy of `network`, the learner, and keeps `network` a moving average of that."""

    def __init__(
        self,
        network: nn.Module,
        task: Task,
        settings: ReplaySettings,
        objective: Objective,
        rng: np.random.Generator,
        *,
        dropout: float,
        may_draw: bool,
    ) -> None:
        """`may_draw` is for a network that may draw from torch's generator."""
        self.task, self.settings, self.objective, self.rng = task, settings, objective, rng
        self.dropout, self.may_draw = dropout, may_draw
        self.rounds, self.due, self.wins = 0, 0.0, np.zeros(task.heads)
        self.members = members(network)
        input_scales = {id(x): x for member in self.members for x in member.input_scales()}
        self.learner = copy.deepcopy(network, input_scales).train()
        graphs = settings.cuda_graphs and task.device.type == "cuda"
        self.forward = Graphed(self.learner) if graphs else self.learner
        for layer in self.learner.modules():
            if getattr(layer, "track_running_stats", False):
                layer.momentum = 1.0  # type: ignore[assignment]  # `_average` does the averaging.

        learners = members(self.learner)
        self.inhibitions = [member.inhibition for member in learners]
        shares = dict.fromkeys(self.inhibitions, INHIBITION_RATE)
        shares |= {w: settings.hidden_rate for m in learners for w in m.hidden.parameters()}
        self.weights = {k: w for k, w in self.learner.named_parameters() if w.requires_grad}
        groups = [
            {"params": [w for w in self.weights.values() if shares.get(w, 1) == s], "share": s}
            for s in {1, *shares.values()}
        ]
        self.optimiser = torch.optim.AdamW(
            groups, betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True
        )
        self.averages = [network.get_parameter(name) for name in self.weights]
        pairs = zip(network.buffers(), self.learner.buffers(), strict=True)
        self.statistics = [(kept, latest) for kept, latest in pairs if kept is not latest]
        if may_draw:  # The average of an attention mask's -inf would be NaN.
            self.statistics = [pair for pair in self.statistics if not pair[0].isinf().any()]
        distorts = task.is_image and settings.augment
        self.distortion = (
            Distortion(task.shape, settings.augment, task.device) if distorts else None
        )

    @property
    def merged(self) -> int:
        """How many steps are taken as one: a batch of twice the size costs less than two."""
        return 2 if self.task.is_image and self.rounds > SETTLED else 1

    def earn(self, new: Rounds, pace: float) -> None:
        """Count the steps that these rounds are worth, at `pace` times the usual number."""
        s = self.settings
        np.add.at(self.wins, new.heads, self.objective.wins(new.rewards))
        for _ in range(len(new)):
            self.rounds += 1
            early = s.early_steps * min(1, s.early_rounds / self.rounds)
            self.due += pace * max(s.late_steps, early)

    def train(self, history: History, rounds: int) -> None:
        """Take the steps that are due, but no more than `rounds` rounds can wait for."""
        if self.due < 1:
            return
        s = self.settings
        most = 2 * rounds * max(1, s.early_steps, s.late_steps) + 1
        for _ in range(int(min(self.due, most) // self.merged)):
            self.due -= self.merged
            size = s.batch_size * len(self.members) * self.merged
            ages = self.rng.integers(len(history), size=size)
            ages[: size // 16] %= LATEST
            device = self.task.device
            with seeded(int(self.rng.integers(2**63)), device) if self.may_draw else nullcontext():
                self.step(history.take((-1 - ages).tolist()))

    def forget(self, heads: np.ndarray) -> None:
        """These heads' outputs start afresh, and training picks up its early pace."""
        for member in (*self.members, *members(self.learner)):
            for weights in member.output.parameters():
                weights.unflatten(0, (-1, self.task.heads))[:, heads] = 0
        self.rounds = min(self.rounds, self.settings.early_rounds)

    def step(self, batch: Rounds) -> None:
        s, tensor = self.settings, self.task.tensor
        rows = plain = tensor(batch.inputs.rows)
        mirrored = self.rng.random(len(batch)) < (0.5 if self.members[0].mirrors else 0)
        if self.distortion:
            images, rest = self.task.split(rows)
            rows = torch.cat([self.distortion(images, mirrored, self.rng), rest], dim=1)
        features = self.members[0].feature_size if self.dropout else 1
        kept = self.rng.random((len(batch), features), np.float32) >= self.dropout
        factors = kept * np.float32(1 / (1 - self.dropout))

        with torch.enable_grad():
            values, _ = self.forward(rows, tensor(mirrored), tensor(factors), plain)
            played = values.gather(1, tensor(batch.heads)[:, None])[:, 0]
            loss = self.objective.loss(played, tensor(self.objective.targets(batch)))
            balance = weight_of_balance(self.wins, self.rounds, s.balance)
            if balance and self.objective.in_logits:
                loss = loss + balance * imbalance(values)
            self.optimiser.zero_grad()
            loss.backward()
        # Dead units' moments would turn denormal, which is slow.
        torch._foreach_add_([w.grad for w in self.weights.values() if w.grad is not None], 1e-15)
        rate = s.learning_rate * min(1, max(0.3, (SETTLED / self.rounds) ** 0.5)) * self.merged**0.5
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["share"]
        self.optimiser.step()
        for inhibition in self.inhibitions:
            inhibition.clamp_(0, 1)
        self._average()

    def _average(self) -> None:
        # The average lags behind new rounds, so it reaches far back only once they matter less.
        share = max(1 - self.settings.averaging, min(1, 25 / self.rounds))
        share = 1 - (1 - share) ** self.merged
        get_ema_multi_avg_fn(1 - share)(self.averages, list(self.weights.values()), None)
        for kept, latest in self.statistics:
            if kept.is_floating_point():
                kept.lerp_(latest.to(kept.dtype), min(0.2, share))
            else:
                kept.copy_(latest)

    def state(self) -> State:
        known = self.optimiser.state
        return {
            "learner": self.learner.state_dict(),
            "moments": {name: known[w] for name, w in self.weights.items() if w in known},
            "rounds": self.rounds,
            "due": self.due,
            "wins": self.wins,
        }

    def restore(self, state: State) -> None:
        self.learner.load_state_dict(state["learner"])
        self.rounds, self.due, self.wins = state["rounds"], state["due"], state["wins"]
        for name, moments in state["moments"].items():
            weight = self.weights[name]
            # The fused step needs moments that lie in memory as their weight does.
            self.optimiser.state[weight] = {
                key: x.to(weight.device) if key == "step" else torch.empty_like(weight).copy_(x)
                for key, x in moments.items()
            }
