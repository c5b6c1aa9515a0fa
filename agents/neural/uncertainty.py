"""Three confidence widths for a network, each a form of ‖g‖ in the norm of A⁻¹."""

import math
from collections.abc import Callable
from typing import ClassVar

import torch
import torch.nn.functional as F

from agents.models.cholesky import InverseCholesky
from agents.models.history import Column
from agents.models.ridge import Ridge, shrink_root
from agents.neural.gradients import row_gradients
from agents.neural.network import Network
from agents.settings import NeuralBonusSettings
from agents.state import Stateful

Curvature = Callable[[torch.Tensor], torch.Tensor]
Weight = torch.Tensor | float


class Uncertainty(Stateful):
    """None at all, for ε-greedy. Subclasses measure one."""

    STACKED: ClassVar[tuple[str, ...]] = ("network",)

    def __init__(self, network: Network, curvature: Curvature) -> None:
        self.network, self.task, self.curvature = network, network.task, curvature

    @property
    def stackable(self) -> bool:
        """Whether `predict`, and `add` of one round, take a leading axis and can be captured."""
        return bool(self.STACKED)

    def predict(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Values and widths, (M, heads)."""
        return self.network.read(rows)[0], None

    def add(self, rows: torch.Tensor, heads: torch.Tensor, weight: Weight = 1.0) -> torch.Tensor:
        """Add played rounds to A, and return their values, (M,)."""
        return self.network(rows, heads)

    def forget(self) -> None:
        """Set A back to λI."""

    def _every_head(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        heads = torch.arange(self.task.heads, device=rows.device)
        return rows.repeat_interleave(len(heads), dim=0), heads.repeat(len(rows))

    def _probe(self) -> tuple[torch.Tensor, torch.Tensor]:
        """One blank round, to find sizes with."""
        rows = torch.zeros(1, self.task.row_size, device=self.task.device)
        return rows, rows.new_zeros(1, dtype=torch.int64)


class LastLayer(Uncertainty):
    """A full matrix for each head, over the hidden layer with a 1 appended, at length 1."""

    STATE = ("ridge",)
    STACKED = ("network", "ridge")

    def __init__(
        self, network: Network, curvature: Curvature, settings: NeuralBonusSettings
    ) -> None:
        super().__init__(network, curvature)
        size = self._read(self._probe()[0])[1].shape[1]
        self.ridge = Ridge(self.task.heads, size, settings.lam, self.task.device)

    def predict(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values, features = self._read(rows)
        return values, self.ridge.whiten(features).norm(dim=-1)

    def add(self, rows: torch.Tensor, heads: torch.Tensor, weight: Weight = 1.0) -> torch.Tensor:
        values, features = self._read(rows)
        values = values.gather(-1, heads[..., None])
        features *= (self.curvature(values[..., 0]) * weight).sqrt()[..., None]
        (self.ridge.add_one if heads.shape[-1] == 1 else self.ridge.add)(features, heads)
        return values[..., 0]

    def forget(self) -> None:
        self.ridge.forget()

    def _read(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values, hidden = self.network.read(rows)
        features = F.pad(hidden, (0, 1), value=1.0).double()
        return values, features / features.norm(dim=-1, keepdim=True)


class Diagonal(Uncertainty):
    """√(Σ g²/U) over all parameters, where U starts at λ and gains g² of each played arm.

    Where g is δaᵀ, the sum is (δ²)ᵀ(1/U)(a²), so no arm's gradient is ever built.
    """

    STATE = ("inverses",)
    STACKED = ()

    def __init__(
        self, network: Network, curvature: Curvature, settings: NeuralBonusSettings
    ) -> None:
        super().__init__(network, curvature)
        self.lam = settings.lam
        self.inverses = [
            left.new_empty((left.shape[1], right.shape[1]))
            for left, right in row_gradients(network, *self._probe())[1]
        ]
        self.forget()

    def forget(self) -> None:
        for inverse in self.inverses:
            inverse.fill_(1 / self.lam)

    def predict(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values, gradients = row_gradients(self.network, *self._every_head(rows))
        total = torch.zeros_like(values)
        for (left, right), inverse in zip(gradients, self.inverses, strict=True):
            total += ((right.square() @ inverse.T) * left.square()).sum(1)
        return values.view(len(rows), -1), total.sqrt().view(len(rows), -1)

    def add(self, rows: torch.Tensor, heads: torch.Tensor, weight: Weight = 1.0) -> torch.Tensor:
        values, gradients = row_gradients(self.network, rows, heads)
        weights = (self.curvature(values) * weight)[:, None]
        for (left, right), inverse in zip(gradients, self.inverses, strict=True):
            inverse.reciprocal_().addmm_((weights * left.square()).T, right.square()).reciprocal_()
        return values


class Full(Uncertainty):
    """Algorithm 1's Ψ1‖g/√m‖ with the whole of A, kept in t × t form while that is smaller."""

    STATE = ("gradients", "factor", "primal", "log_det")
    STACKED = ()

    def __init__(
        self, network: Network, curvature: Curvature, settings: NeuralBonusSettings
    ) -> None:
        super().__init__(network, curvature)
        self.settings = settings
        self.none = self._features(*self._probe())[1][:0]
        self.forget()

    def forget(self) -> None:
        self.gradients = Column(self.none, self.none.shape[1] + 1)  # The played ones, (t, d).
        self.factor = InverseCholesky(self.settings.lam, 0, self.task.device)
        self.primal: torch.Tensor | None = None  # The root of A⁻¹, once t exceeds d.
        self.log_det = 0.0  # log(det A / det λI)

    @property
    def psi(self) -> float:
        """Ψ1 of Theorem 1."""
        s = self.settings
        return math.sqrt(self.log_det - 2 * math.log(s.delta)) + math.sqrt(s.lam) * s.s_bar

    def predict(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values, g = self._features(*self._every_head(rows))
        return values.view(len(rows), -1), self.psi * self._variance(g).sqrt().view(len(rows), -1)

    def add(self, rows: torch.Tensor, heads: torch.Tensor, weight: Weight = 1.0) -> torch.Tensor:
        values, features = self._features(rows, heads)
        for g in (features * (self.curvature(values) * weight).sqrt()[:, None]).split(1):
            self.log_det += math.log1p(float(self._variance(g)))
            if self.primal is not None:
                shrink_root(g @ self.primal.T, self.primal)
                continue
            self.factor.add(g @ self.gradients.values.T, g @ g.T, g[:, :0])
            self.gradients.append(g)
            if self.gradients.size > g.shape[1]:
                ridge = Ridge(1, g.shape[1], self.settings.lam, g.device)
                ridge.add(self.gradients.values, heads.new_zeros(self.gradients.size))
                self.primal, self.gradients.values = ridge.root[0], self.none
                self.factor = InverseCholesky(self.settings.lam, 0, g.device)
        return values

    def _features(
        self, rows: torch.Tensor, heads: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        values, gradients = row_gradients(self.network, rows, heads)
        g = torch.cat([gradient.dense() for gradient in gradients], dim=1)
        return values, g.double() / math.sqrt(self.settings.width)

    def _variance(self, g: torch.Tensor) -> torch.Tensor:
        if self.primal is not None:
            return (g @ self.primal.T).square().sum(1)
        explained = self.factor.whiten(g @ self.gradients.values.T).square().sum(1)
        return (g.square().sum(1) - explained).clamp(min=0) / self.settings.lam


MEASURES = {"last-layer": LastLayer, "diagonal": Diagonal, "full": Full}
