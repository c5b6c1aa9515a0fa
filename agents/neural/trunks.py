"""What turns an input into features: our two small CNNs, or a copy of the user's module."""

import copy
import itertools

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import nn

from agents.settings import Channels, Count, Fraction, Settings
from agents.torch_modes import CPU_HAS_BFLOAT16

MAX_1D_FEATURES = 512  # A long vector gets fewer channels.


class TrunkSettings(Settings):
    channels: Channels = (16, 48, 64)
    """Our CNN on images has a stage for each entry, with that many channels: at most 8 stages of
    1,024."""
    convolutions: Count = Field(1, le=8)
    """Each stage of our CNN after the first has this many convolutions."""
    sharpen: Fraction = 0.8
    """Our CNN first takes this share of its blur, and of its grey, out of a colour image."""

    @property
    def weights(self) -> int:
        """Of the convolutions after the first."""
        pairs = itertools.pairwise(self.channels)
        return sum(
            9 * (before + (self.convolutions - 1) * width) * width for before, width in pairs
        )


class ImageTrunk(nn.Sequential):
    """Stages of convolutions. The first three end by halving each side that is at least 6 long."""

    blur_rows: torch.Tensor
    blur_columns: torch.Tensor

    def __init__(self, shape: tuple[int, ...], settings: TrunkSettings) -> None:
        super().__init__()
        channels, *sides = shape
        for depth, width in enumerate(settings.channels):
            rows, columns = (2 if side >= 6 and depth < 3 else 1 for side in sides)
            sides = [sides[0] // rows, sides[1] // columns]
            for left in reversed(range(settings.convolutions if depth else 1)):
                self.append(nn.Conv2d(channels, width, 3, padding=1, bias=False))
                if not left:  # Pooling first leaves a quarter of the numbers to normalise.
                    self.append(nn.MaxPool2d((rows, columns)))
                self.extend([nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
                channels = width
        self.to(memory_format=torch.channels_last)
        self.sharpen = settings.sharpen
        self.register_buffer("blur_rows", _blur(shape[1]), persistent=False)
        self.register_buffer("blur_columns", _blur(shape[2]).T, persistent=False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """(M, C, H, W) to (M, D)."""
        x = self._sharpened(images - 0.5) if images.shape[1] == 3 else images
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)  # Channels last run fastest.
        if self.training and CPU_HAS_BFLOAT16:
            with torch.autocast("cpu", cache_enabled=False):
                x = super().forward(x).float()
        else:
            x = super().forward(x)
        x = x.movedim(1, -1).flatten(1)
        return F.layer_norm(x, x.shape[1:])

    def _sharpened(self, x: torch.Tensor) -> torch.Tensor:
        """Most of a photo is smooth and grey, which would drown its edges and hues."""
        x = x.sub(self.blur_rows @ x @ self.blur_columns, alpha=self.sharpen)
        return x.sub(x.mean(1, keepdim=True), alpha=self.sharpen)


def _blur(side: int) -> torch.Tensor:
    """The matrix that averages each pixel of a line with two on either side."""
    near = torch.ones(side, side).triu(-2).tril(2)
    return near / near.sum(1, keepdim=True)


class VectorTrunk(nn.Module):
    """A 1-D convolution of size 3, as a matrix product, which is quicker on short vectors."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.taps = nn.Linear(3, max(2, min(32, MAX_1D_FEATURES // length)))

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        """(M, D) to (M, D × channels)."""
        x = self.taps(F.pad(vectors, (1, 1)).unfold(1, 3, 1)).relu().flatten(1)
        return F.layer_norm(x, x.shape[1:])


class _LazyBuffer(nn.UninitializedBuffer):
    """Torch's own cannot be copied."""

    def __deepcopy__(self, memo: dict) -> "_LazyBuffer":
        return _LazyBuffer()


def own_trunk(module: nn.Module) -> nn.Module:
    """A copy, so that the user's module stays as it is and can start other agents."""
    lazy = {id(x): _LazyBuffer() for x in module.buffers() if nn.parameter.is_lazy(x)}
    return copy.deepcopy(module, lazy).to("cpu", torch.float32)
