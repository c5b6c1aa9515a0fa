"""Ridge regression in feature space, updated a round or a batch at a time."""

import torch

from agents.models.base import Prediction, by_head
from agents.state import Stateful

MAX_BYTES = 4 << 30


class Ridge(Stateful):
    """For each head, A = λI + Σxxᵀ and b = Σxyᵀ, held as S with A⁻¹ = SᵀS, and z = Sb.

    A variance is then the squared length of Sx, which rounding cannot make negative.
    """

    STATE = ("root", "z")
    STACKED = ("root",)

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

    def forget(self) -> None:
        """In place, so that graphs and stacks stay valid."""
        self.root.zero_().diagonal(dim1=1, dim2=2).fill_(self.lam**-0.5)
        self.z.zero_()

    def whiten(self, x: torch.Tensor) -> torch.Tensor:
        """Sx for each head: (M, D) to (M, heads, D). Its length is ‖x‖ in the norm of A⁻¹."""
        return (x @ self.root.flatten(-3, -2).mT).unflatten(-1, self.root.shape[-3:-1])

    def predict(self, x: torch.Tensor, z: torch.Tensor, widths: bool) -> Prediction:
        """Means and widths, (M, heads), for `z`, (heads, D), a combination of the two targets."""
        if not widths:
            return x @ (z[:, None] @ self.root)[:, 0].T, None
        whitened = self.whiten(x)
        return (whitened * z).sum(2), whitened.norm(dim=2)

    def add(self, x: torch.Tensor, heads: torch.Tensor, y: torch.Tensor | None = None) -> None:
        """Add (M, D) features, and (M, 2) targets if the means are wanted."""
        for head, rows in by_head(heads):
            root = self.root[head]
            v = x[rows] @ root.T
            if y is None:
                shrink_root(v, root)
            else:
                shrink_root(v, root, self.z[head].addmm_(v.T, y[rows]))

    def add_one(self, x: torch.Tensor, heads: torch.Tensor) -> None:
        """`add` for one round of each run, (..., 1, D), without telling the host its head."""
        roots = self.root.flatten(0, -3)
        index = heads.flatten() + torch.arange(0, len(roots), self.root.shape[-3], device=x.device)
        played = roots.index_select(0, index)
        shrink_root(x.view(len(index), 1, -1) @ played.mT, played)
        roots.index_copy_(0, index, played)


def shrink_root(v: torch.Tensor, *matrices: torch.Tensor) -> None:
    """Multiply each matrix, in place, by (I + vᵀv)^(−1/2), for whitened rows v, (M, D)."""
    if v.shape[-2] == 1:  # Potter's update.
        a = 1 + v @ v.mT
        gain = v.mT / (a + a.sqrt())
        for matrix in matrices:
            matrix.addcmul_(gain, v @ matrix, value=-1)
        return
    _, singular, directions = torch.linalg.svd(v, full_matrices=False)
    shrinkage = directions.T * (1 - (1 + singular**2).rsqrt())
    for matrix in matrices:
        matrix.addmm_(shrinkage, directions @ matrix, alpha=-1)
