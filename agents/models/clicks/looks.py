"""What the click model sees of items and of visitors: a few features of each."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from agents.models.base import State
from agents.models.embedding import Embedding

GAMMA = 0.6  # γ in the kernel exp(−γ‖x − y‖²).
COMPONENTS = 96
LANDMARKS = 512  # The components are refitted as items arrive, until there are this many.
TASTES = 32  # A visitor with more features is reduced to this many.


def landmarks_among(items: int) -> np.ndarray:
    return np.linspace(0, items - 1, min(items, LANDMARKS), dtype=int)


class Looks:
    """An item's leading principal components under an RBF kernel, of variance 1 in all."""

    def __init__(self, embedding: Embedding) -> None:
        self.embedding = embedding
        self.seen = self.landmarks = torch.zeros(0, embedding.size, dtype=torch.float32)
        self.axes = torch.zeros(0, 0, dtype=torch.float32)
        self.centre = torch.zeros(0, dtype=torch.float32)
        self.variance = 1.0

    @property
    def size(self) -> int:
        """D, which counts a leading constant."""
        return 1 + self.axes.shape[1]

    @property
    def settled(self) -> bool:
        return len(self.landmarks) >= LANDMARKS

    def is_outgrown_by(self, items: int) -> bool:
        """Whether the components should be found again, now that there are this many items."""
        return not self.settled and items >= min(1.3 * len(self.landmarks), LANDMARKS)

    def raw(self, items: np.ndarray) -> torch.Tensor:
        return self.embedding.raw(torch.from_numpy(items[:, : self.embedding.task.row_size]))

    def fit(self, raw: torch.Tensor) -> None:
        raw = raw[landmarks_among(len(raw))]
        self.embedding.calibrate(raw)
        self.landmarks = self.embedding.scaled(raw)
        kernel = self._kernel(self.landmarks)
        self.centre = kernel.mean(0)
        values, vectors = torch.linalg.eigh(self._centred(kernel))
        leading = torch.nonzero(values > 1e-3)[:, 0].flip(0)[:COMPONENTS]
        self.variance = max(0.3, float(values[leading].sum()) / len(raw))
        self.axes = vectors[:, leading] / (values[leading] * self.variance).sqrt()

    def __call__(self, raw: torch.Tensor) -> np.ndarray:
        """(M, D + 1): a 1, the components, and last the variance that they miss of the item."""
        if not len(self.landmarks):
            return np.ones((len(raw), 2), np.float32)
        kernel = self._kernel(self.embedding.scaled(raw))
        components = self._centred(kernel) @ self.axes
        whole = (1 - 2 * kernel.mean(1) + self.centre.mean()) / self.variance
        missed = (whole - components.square().sum(1)).clamp(0, 1)
        return torch.column_stack([torch.ones_like(missed), components, missed]).numpy()

    def _kernel(self, points: torch.Tensor) -> torch.Tensor:
        lengths = points.square().sum(1, keepdim=True) + self.landmarks.square().sum(1)
        return (GAMMA * torch.addmm(-lengths, points, self.landmarks.T, alpha=2)).exp()

    def _centred(self, kernel: torch.Tensor) -> torch.Tensor:
        return kernel - self.centre - kernel.mean(1, keepdim=True) + self.centre.mean()

    def state(self) -> State:
        basis = {"landmarks": self.landmarks, "axes": self.axes, "centre": self.centre}
        scales = {"embedding": self.embedding.state(), "variance": self.variance}
        return basis | scales | {"seen": self.seen}

    def restore(self, state: State) -> None:
        self.embedding.restore(state["embedding"])
        self.landmarks, self.axes, self.centre = state["landmarks"], state["axes"], state["centre"]
        self.seen, self.variance = state["seen"], state["variance"]


class Tastes:
    """A visitor's standardised features, or their leading components if there are many.

    If `growing`, the last features cost nothing for as long as they have only been 0. So a
    program can leave room for what it does not know of its visitors yet.
    """

    def __init__(self, embedding: Embedding, growing: bool = False) -> None:
        self.embedding, self.growing = embedding, growing and embedding.size <= TASTES
        used = 0 if self.growing else min(embedding.size, TASTES)
        self.axes = torch.eye(embedding.size, used, dtype=torch.float32)

    @property
    def size(self) -> int:
        """J, which counts a leading constant."""
        return 1 + self.axes.shape[1]

    def notice(self, visitors: np.ndarray) -> bool:
        """Take up the features that these visitors are the first to have. True if there are any."""
        used = self.size - 1
        if not (self.growing and visitors[:, used:].any()):
            return False
        new = visitors[:, used : np.flatnonzero(visitors.any(axis=0))[-1] + 1]
        # The past was all 0, so they keep the mean 0. A rare category's deviation is about a third.
        largest = np.abs(new).max(axis=0)
        scale = np.where(np.isin(new, (0, 1)).all(axis=0), 1 / 3, largest / 2)
        self.embedding.scale[used : used + len(scale)] = torch.from_numpy(scale)
        self.axes = torch.cat([self.axes, self._unit_axes(used + len(scale))[:, used:]], dim=1)
        return True

    def _unit_axes(self, used: int) -> torch.Tensor:
        """The embedding shares a length of 1 among all its features, and these among `used`."""
        size = self.embedding.size
        return torch.eye(size, used, dtype=torch.float32) * (size / used) ** 0.5

    def fit(self, visitors: np.ndarray) -> None:
        raw = self.embedding.raw(torch.from_numpy(visitors))
        self.embedding.calibrate(raw)
        if self.growing:
            self.axes = self._unit_axes(self.size - 1)
        if self.embedding.size > TASTES:
            points = self.embedding.scaled(raw)
            weights = torch.linalg.eigh(points @ points.T)[1].flip(1)[:, :TASTES]
            # QR completes the axes with unit ones where there are too few visitors.
            spanning = torch.cat([points.T @ weights, self.axes], dim=1)[:, :TASTES]
            self.axes = torch.linalg.qr(spanning)[0].contiguous()

    def __call__(self, visitors: np.ndarray) -> np.ndarray:
        """(M, J)."""
        x = np.ones((len(visitors), self.size))
        if self.size > 1:
            x[:, 1:] = (self.embedding(torch.from_numpy(visitors)) @ self.axes).numpy()
        return x

    def frozen(self) -> Callable[[np.ndarray], np.ndarray]:
        """What `__call__` is now for plain vectors, in NumPy, where one visitor costs far less."""
        mean, scale = self.embedding.mean.numpy().copy(), self.embedding.scale.numpy().copy()
        axes = np.pad(self.axes.numpy() / max(1, self.embedding.size) ** 0.5, ((0, 0), (1, 0)))
        return partial(_tastes, mean, scale, axes)

    def state(self) -> State:
        return {"embedding": self.embedding.state(), "axes": self.axes}

    def restore(self, state: State) -> None:
        self.embedding.restore(state["embedding"])
        self.axes = state["axes"]


def _tastes(mean: np.ndarray, scale: np.ndarray, axes: np.ndarray, x: np.ndarray) -> np.ndarray:
    tastes = np.maximum(np.minimum((x - mean) / scale, 5), -5) @ axes
    tastes[:, 0] = 1
    return tastes
