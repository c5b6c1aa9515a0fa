"""Checks on what callers pass. Each names the cause, and runs before anything is changed."""

from numbers import Real
from typing import Any

import numpy as np
import torch

LAST_POSITION = 1000
LARGEST = 1e15  # Sums of squares of anything larger overflow float32.


def numbers(values: Any, name: str) -> np.ndarray:
    """`values` as an array of real numbers."""
    array = np.asarray(_without_tensors(values))
    if array.dtype == object and all(isinstance(x, Real | np.bool_) for x in array.flat):
        array = np.array(array.tolist())  # From a data frame whose columns differ in type.
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be real numbers, not {type(values).__name__} of {array.dtype}"
        )
    return array


def _without_tensors(values: Any) -> Any:
    if isinstance(values, list | tuple):
        return list(map(_without_tensors, values))
    if not isinstance(values, torch.Tensor):
        return values
    narrow = values.is_floating_point() and values.element_size() < 4  # NumPy has no bfloat16.
    return (values.float() if narrow else values).numpy(force=True)


def finite(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype.kind == "f" and array.size:
        for extreme in (float(array.min()), float(array.max())):
            if not abs(extreme) <= LARGEST:
                raise ValueError(f"{name} must be finite and within ±{LARGEST:g}; found {extreme}")
    return array


def one_per_round(values: Any, rounds: int, name: str) -> np.ndarray:
    array = numbers(values, name)
    if array.shape != (rounds,):
        raise ValueError(f"expected one {name} per round, shape ({rounds},); got {array.shape}")
    return array


def actions(values: Any, rounds: int, arms: int) -> np.ndarray:
    array = one_per_round(values, rounds, "action")
    if rounds and array.dtype.kind not in "iu":
        raise ValueError(f"an action must be an integer, not {array[0].item()!r}")
    outside = array[(array < 0) | (array >= arms)]
    if outside.size:
        raise ValueError(f"action {outside[0]} is out of range: the arms are 0 to {arms - 1}")
    return array.astype(np.int64)


def places(positions: Any, rounds: int) -> np.ndarray:
    """Positions count from 1, and places from 0."""
    if positions is None:
        return np.zeros(rounds, np.int64)
    array = one_per_round(positions, rounds, "position")
    for wrong in array[(array < 1) | (array > LAST_POSITION) | (array % 1 != 0)]:
        raise ValueError(f"a position is a whole number from 1 to {LAST_POSITION:,}, not {wrong}")
    return array.astype(np.int64) - 1


def item_rows(array: np.ndarray, items: int) -> np.ndarray:
    """(N, K) row numbers in a catalogue."""
    if array.ndim != 2 or not array.shape[1] or array.dtype.kind not in "iu":
        raise ValueError(
            "the observation must be a list of whole row numbers in the catalogue, "
            f"not {array.dtype} of shape {array.shape[1:]}"
        )
    # As unsigned numbers, negative ones are the largest.
    if array.size and not 0 <= (wrong := array.flat[array.astype(np.uint64).argmax()]) < items:
        raise ValueError(f"there is no item {wrong}: the catalogue's rows are 0 to {items - 1}")
    return array


def rewards(values: Any, rounds: int) -> np.ndarray:
    return finite(one_per_round(values, rounds, "reward"), "a reward").astype(np.float64)


def mask(values: Any, rounds: int, arms: int) -> np.ndarray:
    """Which arms may be played, (N, K), from None or a mask shaped (K,) or (N, K)."""
    if values is None:
        return np.ones((rounds, arms), dtype=bool)
    array = numbers(values, "mask")
    if array.shape not in ((arms,), (rounds, arms)):
        raise ValueError(f"mask has shape {array.shape}; expected a flag for each of {arms} arms")
    allowed = array.astype(bool)
    if (allowed != array).any():
        raise ValueError("mask must hold only True and False, or 1 and 0")
    if not allowed.any(axis=-1).all():
        raise ValueError("mask allows no arm")
    return np.broadcast_to(allowed, (rounds, arms))


def chances(values: Any, allowed: np.ndarray) -> np.ndarray:
    """What a rule returned. Logs rely on these being the chances that are really drawn from."""
    array = np.asarray(values, np.float64)
    valid = array.shape == allowed.shape and array.min() >= 0 and not array[~allowed].any()
    if not (valid and abs(array.sum(axis=1) - 1).max() < 1e-5):
        raise ValueError(
            f"the rule must give chances of shape {allowed.shape} that sum to 1 in each round, "
            "and are 0 for arms that are not allowed"
        )
    return array
