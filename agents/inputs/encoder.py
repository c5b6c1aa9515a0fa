"""From raw inputs to the rows that models take."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field

from agents.inputs import checks
from agents.inputs.backbone import open_backbone
from agents.inputs.cache import PictureCache
from agents.inputs.items import ItemTable
from agents.inputs.layout import Layout
from agents.inputs.rounds import Inputs, pieces
from agents.settings import Count, Options, Positive, Settings
from bandit_envs import Catalogue

SHRUNK_CACHE = 16 << 20  # Numbers.


class InputSettings(Settings):
    max_values: Count | None = None
    """An image with more numbers than this is averaged down, unless a backbone reads it. Raise it
    if fine detail matters. With your own network there is no limit by default."""
    input_mean: float = 0.0
    """This is subtracted from every input that no backbone reads."""
    input_std: Positive = 1.0
    """Every input that no backbone reads is divided by this, after `input_mean` is subtracted. Our
    networks standardise vectors themselves, so there it changes nothing."""


class BackboneSettings(Settings):
    backbone: str | torch.nn.Module | None = None
    """This frozen pretrained model, a timm name or a module, turns each picture into features. The
    `cnn` and `cntk` agents take one."""
    backbone_size: Count | None = Field(None, le=2_048)
    """Pictures are resized to this side for the backbone. `None` is the size that it was trained
    on."""
    cache_size: Count = 100_000
    """The backbone's features are kept for this many pictures."""


class Encoder:
    """Scales, shrinks and flattens inputs, or replaces them by a backbone's features.

    `shape` is that of an input afterwards: (C, H, W) for an image and (D,) for a vector.
    """

    def __init__(
        self,
        layout: Layout,
        options: Options,
        device: torch.device,
        takes_backbone: bool,
        items: Catalogue | ItemTable | None,
    ) -> None:
        shape = layout.shape
        if len(shape) > 3 or (0 in shape and items is None):
            raise ValueError(f"an input must be a vector or an image, not of shape {shape}")
        self.is_image, self.layout = len(shape) > 1, layout
        self.settings, self.backbone = options.take(InputSettings), None
        self.cache = PictureCache(0)
        no_pictures = items is not None and not self.is_image
        options.rule_out(no_pictures, "backbone input_mean input_std", "its items have no pictures")
        if (
            takes_backbone
            and not no_pictures
            and (s := options.take(BackboneSettings)).backbone is not None
        ):
            self.backbone = open_backbone(s.backbone, s.backbone_size, s.cache_size, device)
            self.cache = PictureCache(s.cache_size)
        options.rule_out(not self.is_image, "max_values backbone_size", "its inputs are not images")
        options.rule_out(not self.backbone, "backbone_size cache_size", "it has no backbone")
        options.rule_out(
            self.backbone, "max_values input_mean input_std", "its backbone reads the inputs"
        )
        blank = np.zeros((1, *shape), np.float32)
        if self.backbone:
            self.shape = self.backbone.features(blank, self._tensor)[0].shape
        else:
            self.shape = shape if no_pictures else tuple(self._scaled(blank).shape[1:])
            if math.prod(self.shape) < math.prod(shape) and not layout.shared:
                self.cache = PictureCache(SHRUNK_CACHE // math.prod(self.shape))

        self.items = ItemTable.of(items, self._table) if isinstance(items, Catalogue) else items
        if self.items and no_pictures:
            self.shape = self.items.rows.shape[1:]

    def __call__(self, inputs: np.ndarray, visitors: np.ndarray) -> Inputs:
        """Encode M raw inputs, or row numbers in the catalogue, beside their (M, C) visitors."""
        visitors = visitors.astype(np.float32)
        if self.items:
            return Inputs(self.items.rows, inputs, visitors, self.items.keys)
        if not self.cache.capacity:
            return Inputs.of(self._table(inputs), visitors)
        return Inputs.of(np.array(self.cache(inputs, self._rows)), visitors)

    def _table(self, inputs: np.ndarray) -> np.ndarray:
        table = np.empty((len(inputs), math.prod(self.shape)), np.float32)
        for piece in pieces(len(inputs), inputs[0].size):
            part = inputs[piece]
            table[piece] = (
                self._rows(part) if self.backbone else self._scaled(part).flatten(1).numpy()
            )
        return table

    def _rows(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Inputs that the cache lacks are checked here, so that the rest are read only once."""
        checks.finite(inputs, "the observation")
        if self.backbone:
            return self.backbone.features(inputs, self._tensor)
        return [row.copy() for row in self._table(inputs)]

    def _scaled(self, inputs: np.ndarray) -> torch.Tensor:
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
        # In a space of uint8, floats are the same pictures in [0, 1].
        unit = self.layout.integers and inputs.dtype.kind in "fb"
        if inputs.dtype == np.uint8 or (self.layout.high == 255 and not unit):
            x /= 255
        elif self.layout.high in (1, 255) and (mean := x.flatten(1).mean(1).max()) > 2:
            raise ValueError(
                f"a picture of {inputs.dtype} must lie in [0, 1] here, but one has the mean "
                f"{mean:.4g}: divide it by 255, or give it as uint8"
            )
        if self.layout.channels_last:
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
