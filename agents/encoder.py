"""From raw inputs to the rows that models take."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from agents.backbone import Backbone
from agents.layout import Layout
from agents.settings import Settings


class Encoder:
    """Scales, shrinks and flattens inputs, or replaces them by a backbone's features.

    `shape` is that of an input afterwards: (C, H, W) for an image and (D,) for a vector.
    """

    def __init__(self, layout: Layout, settings: Settings, backbone: Backbone | None) -> None:
        shape = layout.shape
        if len(shape) > 3 or 0 in shape:
            raise ValueError(f"an input must be a vector or an image, not of shape {shape}")
        self.settings, self.backbone = settings, backbone
        self.is_image, self.holds_pixels = len(shape) > 1, layout.high in (1, 255)
        self.channels_last = layout.channels_last
        blank = np.zeros((1, *shape), np.float32)
        self.shape = tuple(self._encode(blank).shape[1:])

    def __call__(self, inputs: np.ndarray, visitors: np.ndarray) -> torch.Tensor:
        """M inputs and (M, C) visitors as (M, D + C) rows."""
        rows = self._encode(inputs).flatten(1)
        if visitors.shape[1]:
            rows = torch.cat([rows, torch.from_numpy(visitors.astype(np.float32))], dim=1)
        return rows

    def _encode(self, inputs: np.ndarray) -> torch.Tensor:
        if self.backbone:
            return self.backbone.features(inputs, self._tensor)
        x = self._tensor(inputs)
        if self.is_image and self.settings.max_values:
            x = shrink(x, self.settings.max_values)
        if (self.settings.input_mean, self.settings.input_std) != (0, 1):
            x = (x - self.settings.input_mean) / self.settings.input_std
        return x

    def _tensor(self, inputs: np.ndarray) -> torch.Tensor:
        x = torch.from_numpy(inputs.astype(np.float32, order="C"))
        if not self.is_image:
            return x.view(len(x), -1)
        if inputs.dtype == np.uint8:
            x /= 255
        elif self.holds_pixels and inputs.max() > 2:  # Bytes that came as a list, or as floats.
            x[x.flatten(1).amax(1) > 2] /= 255
        if self.channels_last:
            return x.permute(0, 3, 1, 2).contiguous()
        return x if x.ndim == 4 else x[:, None]


def shrink(images: torch.Tensor, max_values: int) -> torch.Tensor:
    """Average (M, C, H, W) images down, in proportion, to about `max_values` numbers each.

    >>> shrink(torch.ones(1, 3, 128, 64), 96).shape
    torch.Size([1, 3, 8, 4])
    """
    ratio = math.sqrt(max_values / images[0].numel())
    if ratio >= 1:
        return images
    height, width = (max(1, int(side * ratio + 1e-6)) for side in images.shape[2:])
    return F.adaptive_avg_pool2d(images, (height, width))
