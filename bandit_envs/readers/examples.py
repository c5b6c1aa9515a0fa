"""Labelled examples, and how arrays become them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.readers.tensors import without_tensors

CHANNELS = (1, 3, 4)


class Inputs(Protocol):
    """The part of an array that environments use."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: int, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Examples:
    """Inputs (N, ...), uint8 pixels or float32, with labels (N,) that index `classes`."""

    inputs: Inputs
    labels: np.ndarray
    classes: Sequence[Any]
    bounds: tuple[float, float] = (0.0, 1.0)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.inputs.shape[1:]

    def input(self, index: int) -> np.ndarray:
        """A float32 copy of one input, with pixels in [0, 1]."""
        stored = self.inputs[index]
        return stored / np.float32(255) if stored.dtype == np.uint8 else stored.copy()


def from_arrays(x: ArrayLike, y: ArrayLike) -> Examples:
    """Check and convert vectors (N, D) or images (N, H, W), (N, C, H, W) or (N, H, W, C).

    >>> examples = from_arrays(np.zeros((3, 8, 8)), ["dog", "cat", "dog"])
    >>> examples.shape, examples.classes, examples.labels
    ((1, 8, 8), ['cat', 'dog'], array([1, 0, 1]))
    """
    inputs = _numbers(without_tensors(x))
    classes, labels = _classes(without_tensors(y))
    if len(labels) != len(inputs):
        raise ValueError(f"x has {len(inputs)} examples but y has {len(labels)} labels")
    low, high = min(float(inputs.min()), 0.0), max(float(inputs.max()), 1.0)
    if inputs.ndim == 2:
        return Examples(inputs.astype(np.float32, copy=False), labels, classes, (low, high))
    if inputs.dtype != np.uint8 and (low, high) != (0, 1):
        inputs = ((inputs - low) / (high - low)).clip(0, 1)
    return Examples(_channels_first(inputs), labels, classes)


def _numbers(x: ArrayLike) -> np.ndarray:
    inputs = np.asarray(x)
    if inputs.ndim not in (2, 3, 4) or not inputs.size:
        raise ValueError(f"x must hold vectors (N, D) or images (N, C, H, W), not {inputs.shape}")
    if inputs.dtype == np.uint8:
        return inputs
    try:
        if inputs.dtype == object and hasattr(x, "to_numpy"):  # A frame, perhaps with gaps.
            inputs = x.to_numpy(np.float32, na_value=np.nan)
        inputs = inputs.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"x must hold numbers: {error}") from error
    finite = np.isfinite(inputs).reshape(len(inputs), -1).all(axis=1)
    if not finite.all():
        raise ValueError(f"x[{finite.argmin()}] holds a NaN, a gap or an infinite value")
    return inputs


def _classes(y: ArrayLike) -> tuple[list[Any], np.ndarray]:
    values = np.asarray(y)
    if values.shape[1:] not in ((), (1,)) or not values.ndim:
        raise ValueError(f"y must hold one label an example, (N,), not {values.shape}")
    if values.dtype.kind == "U" and any(label != label for label in np.asarray(y, object).flat):
        raise ValueError("y has missing labels: a NaN among its texts")
    try:
        unique, labels = np.unique(values.ravel(), return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y has missing labels or labels of mixed types: {error}") from error
    classes = unique.tolist()
    for label in classes:
        if isinstance(label, float) and not label.is_integer():
            raise ValueError(f"y must hold class labels, not {label}")
    if len(classes) < 2:
        raise ValueError(f"y must hold at least two classes, not only {classes}")
    return classes, labels


def _channels_first(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images[:, None]
    if images.shape[-1] in CHANNELS and images.shape[1] not in CHANNELS:
        return images.transpose(0, 3, 1, 2)
    return images
