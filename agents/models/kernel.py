"""Exact kernel regression on block arms, at the cost of one small problem per arm."""

import numpy as np
import torch
import torch.nn.functional as F

from agents.models.base import Model, Prediction, Task, by_head, with_ones
from agents.models.cholesky import PANEL, InverseCholesky
from agents.models.history import Column
from agents.models.moments import Moments, spread
from agents.models.tangent import TangentFeatures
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
    kernel k − uu. A subclass embeds rows as points, and gives k and u; k(x, x) is 1.
    """

    STATE = ("arms", "moments")
    size: int  # Of a point.

    def __init__(self, task: Task, settings: KernelSettings) -> None:
        super().__init__(task, settings, settings.max_points if settings.window else CALIBRATION)
        self.settings = settings
        self.working_size = max(settings.max_points // 4, task.heads)
        self.moments = Moments(task.row_size, task.device)
        self.arms = [_Arm(self.size, settings, task.device) for _ in range(task.heads)]

    def embed(self, rows: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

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
        z = torch.cat([arm.factor.z for arm in self.arms])
        totals, u = z[:, 2] @ z, self.shared(norms)[:, None]
        precision, unexplained = 1 + totals[2], u - fits[..., 2]  # Of β, and of u.
        values = self.rewards.targets(fits + unexplained[..., None] * totals / precision)
        if not widths:
            return values, None
        explained = torch.stack([v.norm(dim=1) for v in whitened], dim=1).square()
        variance = 1 - u**2 - explained + unexplained**2 / precision
        return values, (variance.clamp(min=0) / self.settings.lam).sqrt()

    def absorb(self, rows: torch.Tensor, heads: torch.Tensor, rewards: torch.Tensor) -> None:
        self._add(rows, heads, rewards)
        if self.moments.count < CALIBRATION and self.rewards.count >= 2 * self.moments.count:
            self.moments = Moments(self.task.row_size, self.task.device)
            self.moments.add(self.history[:][0])
            self.moments.count = self.rewards.count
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

    def standardise(self, rows: torch.Tensor, pooled: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """Inputs and visitors, centred and scaled to a mean squared length of about 1 each."""
        scales = spread(self.moments.mean, self.moments.variance)
        x, visitors = self.task.split(((rows - self.moments.mean) / scales).clamp(-5, 5).float())
        if pooled:
            x = F.normalize(self.task.split((rows - self.moments.mean).float())[0])
        return x / (1 if pooled else x.shape[1] ** 0.5), visitors / max(visitors.shape[1], 1) ** 0.5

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
        self.size, self.gamma, self.normalise = task.row_size, settings.gamma, settings.normalise
        super().__init__(task, settings)

    def embed(self, rows: torch.Tensor) -> torch.Tensor:
        if not self.normalise:
            return rows
        x, visitors = self.standardise(rows, pooled=self.task.is_image)
        return torch.cat([x, visitors / self.gamma**0.5], dim=1)

    def kernel(self, dots: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        apart = (left[:, None] + right) * -self.gamma
        return apart.add(dots, alpha=2 * self.gamma).clamp_(max=0).exp_() - apart.exp_()

    def shared(self, norms: torch.Tensor) -> torch.Tensor:
        return (norms * -self.gamma).exp()


class TangentModel(KernelModel):
    """The cosine between finite-width tangent features. Different blocks are orthogonal."""

    STATE = ("features",)

    def __init__(self, task: Task, settings: TangentSettings, rng: np.random.Generator) -> None:
        shape = task.shape if task.is_image else (task.input_size, 1, 1)
        self.features = TangentFeatures(
            shape, task.visitor_size, settings.width, settings.depth, rng
        )
        self.features.to(task.device)
        self.shape, self.size = shape, self.features.size
        super().__init__(task, settings)
        self.working_size = max(self.working_size, settings.width * shape[1] * shape[2])

    def embed(self, rows: torch.Tensor) -> torch.Tensor:
        x, visitors = self.standardise(rows, pooled=self.task.from_backbone)
        if self.task.is_image:
            x = self.task.split(rows)[0]
        return F.normalize(self.features(x.unflatten(1, self.shape), visitors))

    def kernel(self, dots: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        return dots
