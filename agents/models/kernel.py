"""Exact kernel regression on block arms, at the cost of one small problem per arm."""

from abc import abstractmethod

import numpy as np
import torch
import torch.nn.functional as F

from agents.belief import Belief
from agents.exploration import Thompson
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, Situation, State, Task, by_head
from agents.models.cholesky import PANEL, Column, InverseCholesky
from agents.models.embedding import Embedding
from agents.models.memory import Memory
from agents.models.thinning import thin
from agents.settings import Count, Depth, Options, Positive, Settings, Values, Width

CALIBRATION = 256  # Input scales are refitted as the first rounds double, up to this many.
THINNED = 0.8  # The share of its points that an arm keeps when the model is full.
REFITTED = 2048  # They are factored so many at a time, as that takes several square matrices.
APART = 0.5  # Added to squared lengths between blocks, or arms would tie at the mean input.


class KernelSettings(Settings):
    lam: Positive = 0.1
    """In linear and kernel models, this regulariser λ keeps predictions near their prior until
    there is evidence."""
    max_points: Count = 2500
    """A kernel model holds at most this many inputs, and past that merges the most alike. Under the
    `paper` preset it stops learning instead. A round's time grows with the square of the number
    held."""


class RBFSettings(KernelSettings):
    gamma: Positive = 1.0
    """The `kernel` agents compare inputs by exp(−γ‖x − y‖²), so a larger γ generalises less."""
    normalise: bool = True
    """If true, the `kernel` agents centre and scale their inputs by the first 256 rounds."""


class TangentSettings(KernelSettings):
    width: Width = 32
    """On images, the random network of the `cntk` agents has this many channels."""
    depth: Depth = 2
    """On images, the random network of the `cntk` agents has this many convolutions."""


class _Arm:
    def __init__(self, points: torch.Tensor, lam: float) -> None:
        self.points, self.norms = Column(points), Column(points.double().square().sum(1))
        self.counts = Column(torch.ones_like(self.norms.values))  # The rounds that each stands for.
        self.keys = set(_keys(points).tolist())
        self.factor = InverseCholesky(lam, 3, points.device)  # Of u, and of `Memory.columns`.


def _keys(points: torch.Tensor) -> np.ndarray:
    return Inputs.of(points.cpu().numpy()).keys


class KernelModel(Model):
    """For kernels that are k(x, y) within a block, and u(x)u(y) between different blocks.

    That is a shared weight β on the feature u, plus an independent problem for each arm with the
    kernel k − uu. A subclass gives k and u; k(x, x) is 1.
    """

    knows_places = robust = True

    def __init__(self, task: Task, options: Options, rng: np.random.Generator) -> None:
        super().__init__(task, options, rng)
        window = options.given.get("window")
        self.memory = Memory(task, options, self.settings.max_points if window else CALIBRATION)
        self.embedding = self.make_embedding(options)
        self._no_points = self.embed(task.blank_row())[:0]
        self._rebuild()

    @abstractmethod
    def make_embedding(self, options: Options) -> Embedding | None:
        """What turns rows into the points that the kernel compares."""

    def embed(self, rows: torch.Tensor) -> torch.Tensor:
        return self.embedding(rows) if self.embedding else rows

    @abstractmethod
    def kernel(self, dots: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        """k − uu, (M, n), from the points' inner products and squared lengths."""

    def shared(self, norms: torch.Tensor) -> torch.Tensor:
        """u, from squared lengths."""
        return torch.zeros_like(norms)

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        size = max(self.settings.max_points // 4, self.task.heads, self.task.row_size)
        mean, width = self.task.apply(self._posterior, inputs, size)
        return Belief(mean, width, self.memory.rewards.to_reward)

    def _posterior(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        points, rewards = self.embed(rows), self.memory.rewards
        norms = points.double().square().sum(1)
        whitened = [arm.factor.whiten(self._with(arm, points, norms)) for arm in self.arms]
        targets = [arm.factor.z for arm in self.arms]
        # Of each arm's targets, only u and the scaled rewards matter here.
        zs = [torch.stack([z[:, 0], self.memory.targets(z[:, 1:])], 1) for z in targets]
        fits = torch.stack([v @ z for v, z in zip(whitened, zs, strict=True)], dim=1)
        z = torch.cat(zs)
        totals, u = z[:, 0] @ z, self.shared(norms)[:, None]
        precision, unexplained = 1 + totals[0], u - fits[..., 0]  # Of β, and of u.
        values = fits[..., 1] + unexplained * totals[1] / precision
        if self.embedding and self._points():
            # An arm never played is taken to be average, so a fair first arm cannot shut it out.
            unplayed = [head for head, arm in enumerate(self.arms) if not len(arm.factor)]
            if unplayed:
                values[:, unplayed] = (rewards.mean - rewards.shift) / rewards.scale
        explained = torch.stack([v.norm(dim=1) for v in whitened], dim=1).square()
        variance = 1 - u**2 - explained + unexplained**2 / precision
        return values, (variance.clamp(min=0) / self.settings.lam).sqrt()

    def update(self, rounds: Rounds) -> None:
        # Round by round while calibrating, so that a batch gives what single rounds would.
        single = max(0, CALIBRATION - self.memory.rewards.count)
        for piece in filter(len, [*rounds[:single].split(1), rounds[single:]]):
            stale, count = self.memory.add(piece), self.memory.rewards.count
            if self.embedding and count <= CALIBRATION and count.bit_count() == 1:
                rows = self.task.tensor(self.memory.history.all().inputs.rows)
                self.embedding.calibrate(self.embedding.raw(rows))
                stale = True
            if stale:
                self._rebuild()
            else:
                self._add(piece)

    def forget(self, heads: np.ndarray) -> None:
        self.memory.history.drop(heads)
        for head in heads:
            self.arms[head] = _Arm(self._no_points, self.settings.lam)

    def state(self) -> State:
        return {
            "memory": self.memory.state(),
            "apart": self.apart,
            "embedding": self.embedding.state() if self.embedding else None,
            "arms": [
                {"points": a.points.values, "counts": a.counts.values, "factor": a.factor.state()}
                for a in self.arms
            ],
        }

    def restore(self, state: State) -> None:
        self.memory.restore(state["memory"])
        self.apart = state["apart"]
        if self.embedding:
            self.embedding.restore(state["embedding"])
        for head, saved in enumerate(state["arms"]):
            self.arms[head] = _Arm(saved["points"].to(self.task.device), self.settings.lam)
            self.arms[head].counts = Column(saved["counts"].to(self.task.device))
            self.arms[head].factor.restore(saved["factor"])

    def _rebuild(self) -> None:
        self.apart = APART if self.embedding else 0.0
        self.arms = [_Arm(self._no_points, self.settings.lam) for _ in range(self.task.heads)]
        self._add(self.memory.history.all())

    def _add(self, rounds: Rounds) -> None:
        for piece in rounds.split(PANEL):
            if not (self.memory.window or self.embedding):  # As published, it stops learning.
                piece = piece[: self.settings.max_points - self._points()]
            for head, chosen in by_head(piece.heads):
                points = self.embed(self.task.tensor(piece[chosen].inputs.rows))
                u = self.shared(points.double().square().sum(1))
                targets = torch.column_stack(
                    [u, self.task.tensor(self.memory.columns(piece[chosen]))]
                )
                self._extend(arm := self.arms[head], points, torch.ones_like(u), targets)
                if self.embedding and len(arm.factor) > 2 * len(arm.keys) + 32:
                    self.arms[head] = self._merged(arm, len(arm.keys))
            while not self.memory.window and self._points() > max(
                self.settings.max_points, self.task.heads
            ):
                head, arm = max(enumerate(self.arms), key=lambda pair: len(pair[1].factor))
                self.arms[head] = self._merged(arm, int(THINNED * len(arm.factor)))

    def _extend(
        self, arm: _Arm, points: torch.Tensor, counts: torch.Tensor, targets: torch.Tensor
    ) -> None:
        norms = points.double().square().sum(1)
        gram = self.kernel(points.double() @ points.double().T, norms, norms)
        gram.diagonal().add_(self.settings.lam * (1 / counts - 1))
        arm.factor.add(self._with(arm, points, norms), gram, targets)
        for column, values in ((arm.points, points), (arm.norms, norms), (arm.counts, counts)):
            column.append(values)
        arm.keys.update(_keys(points).tolist())

    def _merged(self, arm: _Arm, size: int) -> _Arm:
        """Of at most `size` points. n rounds on one are their mean, with λ/n for λ."""
        counts, targets = arm.counts.values, arm.factor.targets()[:, 1:]
        rewards = self.memory.targets(targets)
        kept, group = thin(arm.points.values, rewards, counts, min(size, len(arm.keys)))
        weighted = F.pad(targets, (1, 0), value=1.0) * counts[:, None]
        sums = weighted.new_zeros(len(kept), weighted.shape[1]).index_add_(0, group, weighted)
        means = torch.column_stack([self.shared(arm.norms.values[kept]), sums[:, 1:] / sums[:, :1]])
        merged = _Arm(self._no_points, self.settings.lam)
        columns = arm.points.values[kept], sums[:, 0], means
        for piece in zip(*(column.split(REFITTED) for column in columns), strict=True):
            self._extend(merged, *piece)
        return merged

    def _points(self) -> int:
        return sum(len(arm.factor) for arm in self.arms)

    def _with(self, arm: _Arm, points: torch.Tensor, norms: torch.Tensor) -> torch.Tensor:
        return self.kernel((points @ arm.points.values.T).double(), norms, arm.norms.values)


def _for_other_rules(situation: Situation) -> Values:
    return {"nu": 0.04} if issubclass(situation.rule, Thompson) else {"epsilon": 0.02}


class RBFModel(KernelModel):
    """exp(−γ‖x − y‖²). Different blocks are ‖x‖² + ‖y‖² apart, so u(x) = exp(−γ‖x‖²)."""

    Settings = RBFSettings
    presets = ("default", "best", "paper")

    @classmethod
    def preset(cls, situation: Situation) -> Values:
        values, images = super().preset(situation) | {"nu": 0.1}, situation.has_images
        if situation.preset == "paper":
            return values | {"max_points": 2000, "normalise": False, "gamma": 1e-3 if images else 1}
        values |= _for_other_rules(situation)
        if situation.preset == "best":
            return values | {"max_values": 800, "max_points": 10_000}
        return values | {"max_values": 200, "max_points": 6000 if images else 2500}

    def make_embedding(self, options: Options) -> Embedding | None:
        return Embedding(self.task) if self.settings.normalise else None

    def kernel(self, dots: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        distances = (left[:, None] + right).sub_(dots, alpha=2).clamp_(min=0)
        within = distances.mul_(-self.settings.gamma).exp_()
        return within.addr_(self.shared(left), self.shared(right), alpha=-1)

    def shared(self, norms: torch.Tensor) -> torch.Tensor:
        return ((norms + self.apart) * -self.settings.gamma).exp()


class TangentModel(KernelModel):
    """The normalised tangent kernel of a dense ReLU layer on the embedding, in closed form.

    An image is embedded as its convolutional tangent features. Different blocks are orthogonal.
    """

    Settings = TangentSettings
    presets = ("default", "best")
    takes_backbone = True

    @classmethod
    def preset(cls, situation: Situation) -> Values:
        values = super().preset(situation) | {"nu": 0.2}
        if situation.has_images:
            values |= {"nu": 0.08, "lam": 0.03, "max_values": 3072, "max_points": 10_000}
        values |= _for_other_rules(situation)
        return values | {"width": 128} if situation.preset == "best" else values

    def make_embedding(self, options: Options) -> Embedding:
        options.rule_out(not self.task.is_image, "width depth", "it convolves only images")
        return Embedding.tangent(self.task, self.settings.width, self.settings.depth, self.rng)

    def embed(self, rows: torch.Tensor) -> torch.Tensor:
        # The last entry is the layer's bias.
        return F.normalize(F.pad(super().embed(rows), (0, 1), value=0.01))

    def kernel(self, dots: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        cosine = dots.clamp(-1, 1)
        return cosine + ((1 - cosine**2).sqrt() / 2 - cosine * cosine.acos()) / torch.pi
