"""Small random distortions of images, drawn with NumPy and applied as one resampling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

SMALLEST_SIDE = 16  # Below this, moving a pixel changes what an image says.
KNOTS = 4  # A side of the grid of points that bend a drawing.
STRENGTHS = 0.5, 1.35  # Each grey image gets its own, so that some keep their detail.


class View(NamedTuple):
    down: int
    right: int
    mirrored: bool


def views(shifted: bool, mirrors: bool) -> list[View]:
    if shifted:
        return [View(-1, -1, False), View(1, 1, False), View(-1, 1, mirrors), View(1, -1, mirrors)]
    return [View(0, 0, False), View(0, 0, True)][: 1 + mirrors]


def take_views(images: torch.Tensor, views: Sequence[View]) -> torch.Tensor:
    """From (M, C, H, W), (V, M, C, H, W).

    >>> line = torch.tensor([[[[1.0, 2, 3]]]])
    >>> take_views(line, [View(0, 1, False), View(0, 0, True)]).flatten(1)
    tensor([[2., 3., 3.],
            [3., 2., 1.]])
    """
    padded, (height, width) = F.pad(images, (1, 1, 1, 1), mode="replicate"), images.shape[2:]
    crops = (padded[..., 1 + y : 1 + y + height, 1 + x : 1 + x + width] for y, x, _ in views)
    return torch.stack([x.flip(3) if v.mirrored else x for x, v in zip(crops, views, strict=True)])


class Distortion:
    """Zooms and shifts. Grey drawings also turn and bend; colour photos change in light."""

    def __init__(self, shape: tuple[int, ...], strength: float, device: torch.device) -> None:
        self.shape, self.photo = shape, shape[0] == 3
        self.strength = strength if min(shape[1:]) >= SMALLEST_SIDE else 0.0
        positions = F.affine_grid(torch.eye(2, 3)[None], [1, *shape], align_corners=False)
        knots = torch.eye(KNOTS**2).view(1, -1, KNOTS, KNOTS)
        bends = F.interpolate(knots, shape[1:], mode="bicubic", align_corners=True)
        # Where each pixel is read from is linear in these: x, y, 1 and each knot's pull.
        basis = [F.pad(positions.view(-1, 2), (0, 1), value=1.0), bends.view(KNOTS**2, -1).T]
        self.basis = torch.cat(basis, dim=1).T.contiguous().to(device)

    def __call__(
        self, inputs: torch.Tensor, mirrored: np.ndarray, rng: np.random.Generator
    ) -> torch.Tensor:
        """Distort (M, D) flat images, and flip those that are to be `mirrored`."""
        draws = torch.from_numpy(self._draw(rng, mirrored)).to(inputs.device)
        grid = (draws[..., 1:] @ self.basis).transpose(1, 2).unflatten(1, self.shape[1:])
        images = inputs.unflatten(1, self.shape)
        x = F.grid_sample(images, grid, padding_mode="border", align_corners=False).flatten(1)
        if not self.photo:
            return x
        lit = (x - 0.5) * (1 + draws[:, 0, :1]) + 0.5 + draws[:, 1, :1] / 2
        return lit.clamp(x.min().clamp(max=0), x.max().clamp(min=1))

    def _draw(self, rng: np.random.Generator, mirrored: np.ndarray) -> np.ndarray:
        """For each of M images, (2, 1 + basis): a change of light, and the weights of the basis."""
        u = rng.uniform(-self.strength, self.strength, (len(mirrored), 2, 1 + len(self.basis)))
        u *= 1 if self.photo else rng.uniform(*STRENGTHS, (len(u), 1, 1))
        zoom, angle = 1 + 0.12 * u[:, 0, 1], (0.0 if self.photo else 0.2) * u[:, 1, 1]
        light, shift, bend = (0.3, 0.2, 0.0) if self.photo else (0.0, 0.12, 0.08)
        u *= [light, 0, 0, shift] + [bend] * KNOTS**2
        u[:, 0, 1] = u[:, 1, 2] = zoom * np.cos(angle)
        u[:, 1, 1] = zoom * np.sin(angle)
        u[:, 0, 2] = -u[:, 1, 1]
        u[mirrored, :, 1] *= -1
        return u.astype(np.float32)
