"""Torch's tensors as NumPy reads them, without importing torch."""

from typing import Any


def without_tensors(values: Any) -> Any:
    """`values` with an array for each tensor, whatever its device, precision or gradient."""
    if isinstance(values, list | tuple):
        return list(map(without_tensors, values))
    if not hasattr(type(values), "detach"):
        return values
    narrow = values.is_floating_point() and values.element_size() < 4  # NumPy has no bfloat16.
    return (values.float() if narrow else values).numpy(force=True)
