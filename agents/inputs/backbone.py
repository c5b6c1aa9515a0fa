"""Frozen pretrained models, with a cache of the features of pictures already seen."""

import copy
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
import torch
import torch.nn.functional as F
import xxhash

from agents.checkpoint.format import checksum
from agents.inputs import checks
from agents.torch_modes import seeded


class Backbone:
    """A timm model by name, or any module from (M, C, H, W) pictures in [0, 1] to features."""

    def __init__(
        self, model: str | torch.nn.Module, size: int | None, capacity: int, device: torch.device
    ) -> None:
        # A copy, so that the user's module is neither changed nor able to change the cache.
        module = _timm_model(model, size) if isinstance(model, str) else copy.deepcopy(model)
        self.module = module.eval().requires_grad_(False).to(device)
        self.config: dict = getattr(module, "pretrained_cfg", {})
        self.size = (size, size) if size else self.config.get("input_size", ())[1:]
        self.capacity, self.device = capacity, device
        self.cache: OrderedDict[tuple[str, int], np.ndarray] = OrderedDict()

    @cached_property
    def fingerprint(self) -> str:
        """Tells these weights from any others."""
        return checksum(self.module.state_dict())

    def features(
        self, pictures: np.ndarray, to_tensor: Callable[[np.ndarray], torch.Tensor]
    ) -> torch.Tensor:
        """(M, D) features. The least recently used leave the cache first."""
        rows = []
        for picture in np.ascontiguousarray(pictures)[:, None]:
            key = picture.dtype.char, xxhash.xxh3_128_intdigest(picture.data)
            row = self.cache.pop(key, None)
            if row is None:
                # One at a time, since a batch's makeup changes the last bits of its results.
                row = self._run(to_tensor(checks.finite(picture, "the observation")))
            self.cache[key] = row
            rows.append(row)
            if len(self.cache) > self.capacity:
                self.cache.popitem(last=False)
        return torch.from_numpy(np.stack(rows))

    def _run(self, picture: torch.Tensor) -> np.ndarray:
        try:
            output = self.module(self._preprocess(picture).to(self.device))
        except RuntimeError as error:
            shape = tuple(picture.shape[1:])
            raise ValueError(
                f"the backbone cannot take inputs of shape {shape}: {error}"
            ) from error
        if not torch.is_tensor(output):
            raise ValueError(f"the backbone must return a tensor, not {type(output).__name__}")
        return checks.finite(output.float().cpu().numpy().flatten(), "the backbone's features")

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


def _timm_model(name: str, size: int | None) -> torch.nn.Module:
    try:
        import timm
    except ImportError as error:
        raise ImportError("a backbone by name needs the extra: pip install '.[timm]'") from error
    try:
        with seeded(0):
            model = timm.create_model(name, pretrained=True, num_classes=0)
    except (RuntimeError, OSError) as error:
        raise ValueError(f"cannot load the backbone {name!r}: {error}") from error
    if size and hasattr(model, "set_input_size"):  # Transformers are built for one size.
        model.set_input_size(img_size=(size, size))  # type: ignore[operator]
    return model
