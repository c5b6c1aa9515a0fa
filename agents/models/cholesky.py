"""Kernel regression's points and Cholesky factor, extended as points arrive."""

import torch

from agents.models.base import State
from agents.models.ridge import widened

PANEL = 256


class Column:
    """A tensor that grows along its first axis, in amortised constant time."""

    def __init__(self, values: torch.Tensor) -> None:
        self._storage = self.values = values

    def append(self, items: torch.Tensor) -> None:
        old, size = len(self.values), len(self.values) + len(items)
        if size > len(self._storage):  # Untouched pages cost no memory.
            self._storage = self._storage.new_empty((2 * size, *self._storage.shape[1:]))
            self._storage[:old] = self.values
        self._storage[old:size] = items
        self.values = self._storage[:size]


class InverseCholesky:
    """L⁻¹ and z = L⁻¹y, where LLᵀ = K + λI.

    L⁻¹ is lower triangular, so it is held as panels of rows, each only as wide as it needs.
    """

    def __init__(self, lam: float, targets: int, device: torch.device) -> None:
        self.lam = lam
        self.panels: list[torch.Tensor] = []
        self.z = torch.empty(0, targets, dtype=torch.float64, device=device)

    def __len__(self) -> int:
        return len(self.z)

    def whiten(self, k: torch.Tensor) -> torch.Tensor:
        """L⁻¹k for each row of (M, n) kernel values. The mean is its product with z."""
        parts = [k[:, : panel.shape[1]] @ panel.T for panel in self._filled()]
        return torch.cat(parts, dim=1) if parts else k

    def add(self, k: torch.Tensor, gram: torch.Tensor, y: torch.Tensor) -> None:
        """Add M points, given their kernel with the old ones, (M, n), and each other, (M, M)."""
        self.z, y = widened(self.z, y)
        v, old = self.whiten(k), len(self)
        identity = torch.eye(len(k), dtype=k.dtype, device=k.device)
        corner, failed = torch.linalg.cholesky_ex(gram + self.lam * identity - v @ v.T)
        # Rounding can exceed a tiny λ. Such points repeat old ones, so they get no say.
        if failed:
            corner = identity * 1e8
        solved = torch.zeros_like(v)  # (K + λI)⁻¹k
        for start, panel in zip(range(0, old, PANEL), self._filled(), strict=True):
            solved[:, : panel.shape[1]].addmm_(v[:, start : start + PANEL], panel)
        right = torch.cat([-solved, identity, y - v @ self.z], dim=1)
        rows = torch.linalg.solve_triangular(corner, right, upper=False)
        for position, row in enumerate(rows, start=old):
            if position % PANEL == 0:
                self.panels.append(k.new_zeros(PANEL, position + PANEL))
            self.panels[-1][position % PANEL, : position + 1] = row[: position + 1]
        self.z = torch.cat([self.z, rows[:, old + len(k) :]])

    def targets(self) -> torch.Tensor:
        """y, which is Lz."""
        y = torch.zeros_like(self.z)
        for start, panel in zip(range(0, len(self), PANEL), self._filled(), strict=True):
            rest = self.z[start : start + PANEL] - panel[:, :start] @ y[:start]
            y[start : start + PANEL] = torch.linalg.solve_triangular(
                panel[:, start:], rest, upper=False
            )
        return y

    def state(self) -> State:
        return {"panels": self.panels, "targets": self.z}

    def restore(self, state: State) -> None:
        self.panels = [panel.to(self.z) for panel in state["panels"]]
        self.z = state["targets"].to(self.z)

    def _filled(self) -> list[torch.Tensor]:
        if not self.panels:
            return []
        return [*self.panels[:-1], self.panels[-1][: (len(self) - 1) % PANEL + 1, : len(self)]]
