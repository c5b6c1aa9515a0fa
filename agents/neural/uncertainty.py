"""Three confidence widths for a network, each a form of ‖g‖ in the norm of A⁻¹."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
import pydantic
import torch
import torch.nn.functional as F
from torch import nn

from agents.models.base import State, Task
from agents.models.cholesky import Column, InverseCholesky
from agents.models.ridge import Ridge, shrink_root
from agents.paper.gradients import Outer, row_gradients
from agents.paper.networks import PaperNetwork
from agents.settings import NonNegative, Options, Positive, Settings, Width


class UncertaintySettings(Settings):
    uncertainty: Literal["last-layer", "diagonal", "full"] = "last-layer"
    """A network's widths, for UCB and Thompson sampling, come from a full matrix over its
    `"last-layer"`, or from the `"diagonal"` or `"full"` matrix over every trained weight. Those two
    cost a backward pass for each arm, except in the paper's networks."""
    lam: Positive = 0.03
    """In a network, the matrix behind the widths starts at λI, so a smaller λ explores more at
    first."""


class FullSettings(Settings):
    delta: Annotated[float, pydantic.Field(gt=0, lt=1)] = 0.1
    """With `uncertainty="full"`, this is δ in the paper's Ψ1: the chance that the bound may
    fail."""
    s_bar: NonNegative = 1.0
    """With `uncertainty="full"`, this is S̄ in the paper's Ψ1: the assumed size of the true
    weights."""
    width: Width = 16
    """With `uncertainty="full"`, gradients are divided by the square root of this, which is then 16
    by default."""


class LastLayer:
    """A full matrix for each head, over the hidden layer with a 1 appended, at length 1."""

    def __init__(self, network: nn.Module, task: Task, options: Options) -> None:
        size = network(task.blank_row())[1].shape[1] + 1
        self.ridge = Ridge(task.heads, size, options.take(UncertaintySettings).lam, task.device)

    def widths(self, rows: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
        """(M, heads), for these rows, whose hidden layer is (M, D)."""
        return self.ridge.whiten(self._features(hidden)).norm(dim=2)

    def add(
        self, rows: torch.Tensor, hidden: torch.Tensor, heads: np.ndarray, weights: torch.Tensor
    ) -> None:
        """Add played rounds to A, with these (M,) weights."""
        self.ridge.add(self._features(hidden) * weights.sqrt()[:, None], heads)

    def state(self) -> State:
        return self.ridge.state()

    def restore(self, state: State) -> None:
        self.ridge.restore(state)

    def _features(self, hidden: torch.Tensor) -> torch.Tensor:
        features = F.pad(hidden, (0, 1), value=1.0).double()
        return features / features.norm(dim=1, keepdim=True)


class Diagonal:
    """√(Σ g²/U) over all parameters, where U starts at λ and gains g² of each played arm.

    Where g is δaᵀ, the sum is (δ²)ᵀ(1/U)(a²), so no arm's gradient is ever built.
    """

    def __init__(self, network: nn.Module, task: Task, options: Options) -> None:
        self.network, self.heads = network, task.heads
        self.lam = options.take(UncertaintySettings).lam
        self.inverses = [
            left.new_full((left.shape[1], right.shape[1]), 1 / self.lam)
            for left, right in next(gradients(network, task.blank_row(), np.zeros((1, 1), int)))
        ]

    def widths(self, rows: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
        totals = []
        for parts in gradients(self.network, rows, _every_head(rows, self.heads)):
            pairs = zip(parts, self.inverses, strict=True)
            terms = [((g.right.square() @ u.T) * g.left.square()).sum(1) for g, u in pairs]
            totals.append(torch.stack(terms).sum(0))
        return torch.cat(totals).sqrt().view(len(rows), -1)

    def add(
        self, rows: torch.Tensor, hidden: torch.Tensor, heads: np.ndarray, weights: torch.Tensor
    ) -> None:
        for parts in gradients(self.network, rows, heads[:, None]):
            weight, weights = weights.tensor_split([len(parts[0].left)])
            for (left, right), inverse in zip(parts, self.inverses, strict=True):
                gain = (weight[:, None] * left.square()).T
                inverse.reciprocal_().addmm_(gain, right.square()).reciprocal_()

    def state(self) -> State:
        return {"inverses": self.inverses}

    def restore(self, state: State) -> None:
        for inverse, saved in zip(self.inverses, state["inverses"], strict=True):
            inverse.copy_(saved)


class Full:
    """Algorithm 1's Ψ1‖g/√m‖ with the whole of A, kept in t × t form while that is smaller."""

    def __init__(self, network: nn.Module, task: Task, options: Options) -> None:
        self.network, self.heads = network, task.heads
        self.lam, self.settings = options.take(UncertaintySettings).lam, options.take(FullSettings)
        blank = self.features(task.blank_row(), np.zeros((1, 1), int))
        self.played = Column(blank[:0])  # Their gradients, (t, d).
        self.factor = InverseCholesky(self.lam, 0, task.device)
        self.primal: torch.Tensor | None = None  # The root of A⁻¹, once t exceeds d.
        self.log_det = 0.0  # log(det A / det λI)

    @property
    def psi(self) -> float:
        """Ψ1 of Theorem 1."""
        s = self.settings
        return math.sqrt(self.log_det - 2 * math.log(s.delta)) + math.sqrt(self.lam) * s.s_bar

    def features(self, rows: torch.Tensor, heads: np.ndarray) -> torch.Tensor:
        """g/√m, (M × H, d), for M rows and their (M, H) heads."""
        batches = gradients(self.network, rows, heads)
        g = torch.cat([torch.cat([part.dense() for part in parts], dim=1) for parts in batches])
        return g.double() / math.sqrt(self.settings.width)

    def widths(self, rows: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
        variance = self._variance(self.features(rows, _every_head(rows, self.heads)))
        return self.psi * variance.sqrt().view(len(rows), -1)

    def add(
        self, rows: torch.Tensor, hidden: torch.Tensor, heads: np.ndarray, weights: torch.Tensor
    ) -> None:
        for g in (self.features(rows, heads[:, None]) * weights.sqrt()[:, None]).split(1):
            self.log_det += math.log1p(float(self._variance(g)))
            if self.primal is not None:
                shrink_root(g @ self.primal.T, self.primal)
                continue
            self.factor.add(g @ self.played.values.T, g @ g.T, g[:, :0])
            self.played.append(g)
            if len(self.played.values) > g.shape[1]:
                ridge = Ridge(1, g.shape[1], self.lam, g.device)
                ridge.add(self.played.values, np.zeros(len(self.played.values), int))
                self.primal, self.played = ridge.root[0], Column(g[:0])
                self.factor = InverseCholesky(self.lam, 0, g.device)

    def state(self) -> State:
        dual = {"gradients": self.played.values, "factor": self.factor.state()}
        return dual | {"primal": self.primal, "log_det": self.log_det}

    def restore(self, state: State) -> None:
        device = self.played.values.device
        self.played, self.log_det = Column(state["gradients"].to(device)), state["log_det"]
        self.factor.restore(state["factor"])
        self.primal = None if state["primal"] is None else state["primal"].to(device)

    def _variance(self, g: torch.Tensor) -> torch.Tensor:
        if self.primal is not None:
            return (g @ self.primal.T).square().sum(1)
        explained = self.factor.whiten(g @ self.played.values.T).square().sum(1)
        return (g.square().sum(1) - explained).clamp(min=0) / self.lam


Uncertainty = LastLayer | Diagonal | Full
MEASURES: dict[str, type[Uncertainty]] = {
    "last-layer": LastLayer,
    "diagonal": Diagonal,
    "full": Full,
}


def gradients(network: nn.Module, rows: torch.Tensor, heads: np.ndarray) -> Iterator[list[Outer]]:
    """The gradient in every trained parameter of each row's (M, H) heads, in batches, in order."""
    if isinstance(network, PaperNetwork):  # It has one head, and layers that allow a shortcut.
        yield row_gradients(network, rows)
        return
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    for row, wanted in zip(rows.split(1), heads, strict=True):
        with torch.enable_grad():
            values = network(row)[0][0].unbind()
        for head in wanted:
            parts = torch.autograd.grad(
                values[head], weights, retain_graph=True, materialize_grads=True
            )
            flat = torch.cat([part.flatten() for part in parts])[None]
            yield [Outer(flat.new_ones(1, 1), flat)]


def _every_head(rows: torch.Tensor, heads: int) -> np.ndarray:
    return np.tile(np.arange(heads), (len(rows), 1))
