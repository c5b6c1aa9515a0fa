"""Ridge regression in feature space, updated a round or a batch at a time."""

import numpy as np
import torch
import torch.nn.functional as F

from agents.models.base import State, by_head

MAX_BYTES = 4 << 30


class Ridge:
    """For each head, A = λI + Σxxᵀ and b = Σxyᵀ, held as S with A⁻¹ = SᵀS, and z = Sb.

    A variance is then the squared length of Sx, which rounding cannot make negative.
    """

    def __init__(self, heads: int, size: int, lam: float, device: torch.device) -> None:
        if 8 * heads * size**2 > MAX_BYTES:
            raise ValueError(
                f"{heads} matrices of {size:,} × {size:,} are past the limit of "
                f"{MAX_BYTES >> 30} GB: use fewer features, or lower max_values for images"
            )
        self.lam = lam
        self.root = torch.empty(heads, size, size, dtype=torch.float64, device=device)
        self.z = self.root.new_empty(heads, size, 2)
        self.forget()

    def forget(self, heads: np.ndarray | slice = slice(None)) -> None:
        self.root[heads], self.z[heads] = 0, 0
        self.root.diagonal(dim1=1, dim2=2)[heads] = self.lam**-0.5

    def whiten(self, x: torch.Tensor) -> torch.Tensor:
        """Sx for each head: (M, D) to (M, heads, D). Its length is ‖x‖ in the norm of A⁻¹."""
        return (x @ self.root.flatten(0, 1).T).unflatten(1, self.root.shape[:2])

    def predict(self, x: torch.Tensor, z: torch.Tensor, widths: bool) -> tuple[torch.Tensor, ...]:
        """Means and widths, (M, heads), for `z`, (heads, D), a combination of the targets."""
        if not widths:
            return (x @ (z[:, None] @ self.root)[:, 0].T,)
        whitened = self.whiten(x)
        return (whitened * z).sum(2), whitened.norm(dim=2)

    def add(self, x: torch.Tensor, heads: np.ndarray, y: torch.Tensor | None = None) -> None:
        """Add (M, D) features, and (M, T) targets if the means are wanted."""
        if y is not None:
            self.z, y = widened(self.z, y)
        for head, rows in by_head(heads):
            root = self.root[head]
            v = x[rows] @ root.T
            if y is None:
                shrink_root(v, root)
            else:
                shrink_root(v, root, self.z[head].addmm_(v.T, y[rows]))

    def state(self) -> State:
        return {"root": self.root, "targets": self.z}

    def restore(self, state: State) -> None:
        self.root, self.z = state["root"].to(self.root), state["targets"].to(self.z)


def widened(old: torch.Tensor, new: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Two sets of targets, with columns of zeros for those that only the other has."""
    extra = new.shape[-1] - old.shape[-1]
    if extra > 0:
        return F.pad(old, (0, extra)), new
    return old, F.pad(new, (0, -extra)) if extra else new


def shrink_root(v: torch.Tensor, *matrices: torch.Tensor) -> None:
    """Multiply each matrix, in place, by (I + vᵀv)^(−1/2), for whitened rows v, (M, D)."""
    if len(v) == 1:  # Potter's update.
        a = 1 + v @ v.T
        gain = v.T / (a + a.sqrt())
        for matrix in matrices:
            matrix.addcmul_(gain, v @ matrix, value=-1)
        return
    _, singular, directions = torch.linalg.svd(v, full_matrices=False)
    shrinkage = directions.T * (1 - (1 + singular**2).rsqrt())
    for matrix in matrices:
        matrix.addmm_(shrinkage, directions @ matrix, alpha=-1)
