"""Exact kernel regression on block arms, at the cost of one small problem per arm."""

import numpy as np
import torch
import torch.nn.functional as F

from agents.models.base import Model, Prediction, Task, by_head, with_ones
from agents.models.cholesky import PANEL, InverseCholesky
from agents.models.embedding import Embedding
from agents.models.history import Column
from agents.settings import KernelSettings, RBFSettings, TangentSettings
from agents.state import Stateful

CALIBRATION = 256  # Input scales are refitted as the first rounds double, up to this many.


class _Arm(Stateful):
    STATE = ("points", "norms", "factor")

    def __init__(self, size: int, settings: KernelSettings, device: torch.device) -> None:
        self.points = Column(torch.empty(0, size, device=device), settings.max_points)
        self.norms = Column(torch.empty(0, dtype=torch.float64, device=device), settings.max_points)
        self.factor = InverseCholesky(settings.lam, 3, device)  # Of rewards, ones, and u.


class KernelModel(Model):
    """For kernels that are k(x, y) within a block, and u(x)u(y) between different blocks.

    That is a shared weight β on the feature u, plus an independent problem for each arm with the
    kernel k − uu. A subclass gives k and u; k(x, x) is 1.
    """

    STATE = ("arms", "embedding")

    def __init__(self, task: Task, settings: KernelSettings, embedding: Embedding | None) -> None:
        super().__init__(task, settings, settings.max_points if settings.window else CALIBRATION)
        self.settings = settings
        self.working_size = max(settings.max_points // 4, task.heads)
        self.embedding = embedding
        self.size = self.embed(torch.zeros(1, task.row_size, device=task.device)).shape[1]
        self.arms = [_Arm(self.size, settings, task.device) for _ in range(task.heads)]

    def embed(self, rows: torch.Tensor) -> torch.Tensor:
        return self.embedding(rows) if self.embedding else rows

    def kernel(self, dots: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        """k − uu, (M, n), from the points' inner products and squared lengths."""
        raise NotImplementedError

    def shared(self, norms: torch.Tensor) -> torch.Tensor:
        """u, from squared lengths."""
        return torch.zeros_like(norms)

    def predict(self, rows: torch.Tensor, widths: bool) -> Prediction:
        points = self.embed(rows)
        norms = points.double().square().sum(1)
        whitened = [arm.factor.whiten(self._with(arm, points, norms)) for arm in self.arms]
        fits = torch.stack(
            [v @ arm.factor.z for v, arm in zip(whitened, self.arms, strict=True)], 1
        )
        # The columns of z, and so of the fits, are those of the rewards, of ones and of u.
        z = torch.cat([arm.factor.z for arm in self.arms])
        totals, u = z[:, 2] @ z, self.shared(norms)[:, None]
        precision, unexplained = 1 + totals[2], u - fits[..., 2]  # Of β, and of u.
        values = self.rewards.targets(fits + unexplained[..., None] * totals / precision)
        if self.embedding and 0 < self._points() < self.settings.max_points:
            # An arm never played is taken to be average, so a fair first arm cannot shut it out.
            unplayed = [head for head, arm in enumerate(self.arms) if not len(arm.factor)]
            if unplayed:
                values[:, unplayed] = (self.rewards.mean - self.rewards.shift) / self.rewards.scale
        if not widths:
            return values, None
        explained = torch.stack([v.norm(dim=1) for v in whitened], dim=1).square()
        variance = 1 - u**2 - explained + unexplained**2 / precision
        return values, (variance.clamp(min=0) / self.settings.lam).sqrt()

    def absorb(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        self._add(rows, heads, rewards)
        count = self.rewards.count
        if self.embedding and count <= CALIBRATION and count.bit_count() == 1:
            self.embedding.calibrate(self.history[:][0])
            self.rebuild()

    def learn(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        # Round by round while calibrating, so that a batch gives what single rounds would.
        single = min(len(rows), max(0, CALIBRATION - self.rewards.count))
        for piece in [*(slice(i, i + 1) for i in range(single)), slice(single, None)]:
            if len(rows[piece]):
                super().learn(rows[piece], heads[piece], rewards[piece])

    def rebuild(self) -> None:
        self.arms = [_Arm(self.size, self.settings, self.task.device) for _ in self.arms]
        self._add(*self.history[:])

    def _add(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        room = len(rows) if self.window else self.settings.max_points - self._points()
        for head, chosen in by_head(heads[:room]):
            arm = self.arms[head]
            pieces = (part[:room][chosen].split(PANEL) for part in (rows, rewards))
            for piece, paid in zip(*pieces, strict=True):
                points = self.embed(piece)
                norms = points.double().square().sum(1)
                gram = self.kernel(points.double() @ points.double().T, norms, norms)
                targets = torch.cat([with_ones(paid), self.shared(norms)[:, None]], dim=1)
                arm.factor.add(self._with(arm, points, norms), gram, targets)
                arm.points.append(points)
                arm.norms.append(norms)

    def _points(self) -> int:
        return sum(len(arm.factor) for arm in self.arms)

    def _with(self, arm: _Arm, points: torch.Tensor, norms: torch.Tensor) -> torch.Tensor:
        return self.kernel((points @ arm.points.values.T).double(), norms, arm.norms.values)


class RBFModel(KernelModel):
    """exp(−γ‖x − y‖²). Different blocks are ‖x‖² + ‖y‖² apart, so u(x) = exp(−γ‖x‖²)."""

    def __init__(self, task: Task, settings: RBFSettings) -> None:
        super().__init__(task, settings, Embedding(task) if settings.normalise else None)
        self.gamma = settings.gamma

    def kernel(self, dots: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        apart = (left[:, None] + right) * -self.gamma
        return apart.add(dots, alpha=2 * self.gamma).clamp_(max=0).exp_() - apart.exp_()

    def shared(self, norms: torch.Tensor) -> torch.Tensor:
        return (norms * -self.gamma).exp()


class TangentModel(KernelModel):
    """The normalised tangent kernel of a dense ReLU layer on the embedding, in closed form.

    An image is embedded as its convolutional tangent features. Different blocks are orthogonal.
    """

    def __init__(self, task: Task, settings: TangentSettings, rng: np.random.Generator) -> None:
        super().__init__(
            task, settings, Embedding.tangent(task, settings.width, settings.depth, rng)
        )

    def embed(self, rows: torch.Tensor) -> torch.Tensor:
        # The last entry is the layer's bias.
        return F.normalize(F.pad(super().embed(rows), (0, 1), value=0.01))

    def kernel(self, dots: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        cosine = dots.clamp(-1, 1)
        return cosine + ((1 - cosine**2).sqrt() / 2 - cosine * cosine.acos()) / torch.pi
