"""Frozen pretrained models, with a cache of the features of pictures already seen."""

import copy
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
import torch
import torch.nn.functional as F

from agents.checkpoint.format import checksum
from agents.inputs import checks
from agents.inputs.cache import PictureCache
from agents.torch_modes import CPU_HAS_BFLOAT16, seeded

BATCH = 16


class Backbone:
    """A timm model by name, or any module from (M, C, H, W) pictures in [0, 1] to features."""

    def __init__(
        self, model: str | torch.nn.Module, size: int | None, capacity: int, device: torch.device
    ) -> None:
        # A copy, so that the user's module is neither changed nor able to change the cache.
        module = _timm_model(model) if isinstance(model, str) else copy.deepcopy(model)
        is_transformer = hasattr(module, "set_input_size")
        self.halved = is_transformer and CPU_HAS_BFLOAT16  # Its matrix products gain most.
        if size and is_transformer:  # It is built for one size.
            with seeded(0):
                module.set_input_size(img_size=(size, size))  # type: ignore[operator]
        self.module = module.eval().requires_grad_(False).to(device)
        self.config: dict = getattr(module, "pretrained_cfg", {})
        self.size = (size, size) if size else self.config.get("input_size", ())[1:]
        self.device, self.cache = device, PictureCache(capacity)

    @cached_property
    def fingerprint(self) -> str:
        """Tells these weights from any others."""
        return checksum(self.module.state_dict())

    def features(
        self, pictures: np.ndarray, to_tensor: Callable[[np.ndarray], torch.Tensor]
    ) -> list[np.ndarray]:
        """Each picture's (D,) features."""

        def run(new: np.ndarray) -> list[np.ndarray]:
            batches = (new[start : start + BATCH] for start in range(0, len(new), BATCH))
            return [row.copy() for batch in batches for row in self._run(to_tensor(batch))]

        return self.cache(pictures, run)

    def _run(self, pictures: torch.Tensor) -> np.ndarray:
        try:
            inputs = self._preprocess(pictures).to(self.device)
            with torch.autocast("cpu", enabled=self.halved):
                output = self.module(inputs)
        except (RuntimeError, AssertionError) as error:
            shape = tuple(pictures.shape[1:])
            raise ValueError(
                f"the backbone cannot take inputs of shape {shape}: {error}"
            ) from error
        if not torch.is_tensor(output):
            raise ValueError(f"the backbone must return a tensor, not {type(output).__name__}")
        if len(pictures) > 1 and output.shape[:1] != pictures.shape[:1]:  # It mixed them up.
            return np.concatenate([self._run(picture) for picture in pictures.split(1)])
        features = output.float().cpu().numpy().reshape(len(pictures), -1)
        return checks.finite(features, "the backbone's features")

    def _preprocess(self, picture: torch.Tensor) -> torch.Tensor:
        if self.size and picture.shape[2:] != tuple(self.size):
            mode = "bilinear" if self.config.get("interpolation") == "bilinear" else "bicubic"
            picture = F.interpolate(picture, tuple(self.size), mode=mode, antialias=True)
        if self.config:
            mean, std = (
                picture.new_tensor(self.config[key])[:, None, None] for key in ("mean", "std")
            )
            picture = (picture - mean) / std  # Broadcasting makes a grey picture RGB.
        return picture


def open_backbone(
    model: str | torch.nn.Module, size: int | None, capacity: int, device: torch.device
) -> Backbone:
    """Agents that name the same model share it and its cache, so a sweep extracts features once."""
    return (_named if isinstance(model, str) else Backbone)(model, size, capacity, device)


_named = lru_cache(maxsize=1)(Backbone)


def _timm_model(name: str) -> torch.nn.Module:
    try:
        import timm
    except ImportError as error:
        raise ImportError("a backbone by name needs the extra: pip install '.[timm]'") from error
    try:
        with seeded(0):
            return timm.create_model(name, pretrained=True, num_classes=0)
    except (RuntimeError, OSError) as error:
        raise ValueError(f"cannot load the backbone {name!r}: {error}") from error
