"""Checks on the arguments that users give to environments."""

import math
from collections.abc import Sequence
from numbers import Integral, Real


def check_count(name: str, value: object, least: int = 1) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_number(
    name: str, value: object, least: float = -math.inf, most: float = math.inf
) -> float:
    """Return `value` if it is a finite number from `least` to `most`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and least <= number <= most:
            return number
    bounds = f" of at least {least:g}" if math.isfinite(least) else ""
    bounds = f" from {least:g} to {most:g}" if math.isfinite(most) else bounds
    raise ValueError(f"{name} must be a finite number{bounds}, not {value!r}")
