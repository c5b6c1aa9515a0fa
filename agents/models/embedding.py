"""Rows as points of about unit length, for kernels to compare."""

import numpy as np
import torch
import torch.nn.functional as F

from agents.models.base import State, Task
from agents.models.moments import spread
from agents.models.tangent import TangentFeatures

SIDE_WEIGHT = 0.7  # Unlike visitors still share a little of what is learnt.
LIGHT_WEIGHT = 0.25  # Of one deviation in brightness, beside a picture of length 1.


class Embedding:
    """An input, or its tangent features, centred and scaled, followed by the side likewise.

    An image or a network's features are scaled as a whole, and a vector column by column.
    That hides an image's brightness, so it comes last, as a number of its own.
    """

    def __init__(self, task: Task, network: TangentFeatures | None = None) -> None:
        self.task, self.network = task, network.to(task.device) if network else None
        self.whole = task.is_image or task.from_backbone
        self.input_size = network.size if network else task.input_size
        self.size = self.input_size + task.side_size + task.is_image
        self.mean = torch.zeros(self.size, dtype=torch.float32, device=task.device)
        self.scale = torch.ones_like(self.mean)

    @classmethod
    def tangent(cls, task: Task, width: int, depth: int, rng: np.random.Generator) -> "Embedding":
        """Images go through a random CNN. There is nothing to convolve in other inputs."""
        return cls(task, TangentFeatures(task.shape, width, depth, rng) if task.is_image else None)

    def calibrate(self, raw: torch.Tensor) -> None:
        if len(raw) > 1:
            variance, self.mean = torch.var_mean(raw, dim=0, correction=0)
            self.scale = spread(self.mean, variance)

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        return self.scaled(self.raw(rows))

    def scaled(self, raw: torch.Tensor) -> torch.Tensor:
        centred, sizes = (
            raw - self.mean,
            [self.input_size, self.task.side_size, int(self.task.is_image)],
        )
        x, side, light = (centred / self.scale).clamp(-5, 5).split(sizes, dim=1)
        x = F.normalize(centred[:, : sizes[0]]) if self.whole else x / max(sizes[0], 1) ** 0.5
        return torch.cat(
            [x, side * (SIDE_WEIGHT / max(sizes[1], 1) ** 0.5), light * LIGHT_WEIGHT], dim=1
        )

    def state(self) -> State:
        network = self.network.state_dict() if self.network else None
        return {"network": network, "mean": self.mean, "scale": self.scale}

    def restore(self, state: State) -> None:
        if self.network:
            self.network.load_state_dict(state["network"])
        self.mean, self.scale = state["mean"].to(self.mean), state["scale"].to(self.scale)

    def raw(self, rows: torch.Tensor) -> torch.Tensor:
        """The costly half, which calibration doesn't change."""
        if not self.whole:
            return rows
        x, side = self.task.split(rows)
        if self.task.is_image:
            side = torch.cat([side, x.mean(1, keepdim=True)], dim=1)
        if self.network:
            x = torch.cat(
                [self.network(piece) for piece in x.unflatten(1, self.task.shape).split(32)]
            )
        return torch.cat([x / (x.square().sum(1, keepdim=True) + 1).sqrt(), side], dim=1)
