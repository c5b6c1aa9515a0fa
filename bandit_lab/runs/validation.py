"""Checking what users set, with pydantic."""

from collections.abc import Mapping
from numbers import Integral
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

T = TypeVar("T")

STRICT = ConfigDict(strict=True, extra="forbid")


def _plain_int(value: Any) -> Any:
    """Strict pydantic refuses NumPy's integers along with True."""
    return int(value) if isinstance(value, Integral) and not isinstance(value, bool) else value


Whole = Annotated[int, Field(ge=0), BeforeValidator(_plain_int)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_plain_int)]
Several = Annotated[int, Field(ge=2), BeforeValidator(_plain_int)]
Share = Annotated[float, Field(ge=0, le=1)]


def validated(cls: type[T], values: Mapping[str, Any]) -> T:
    """An instance of the pydantic dataclass `cls`, or a ValueError naming the first bad setting."""
    try:
        return cls(**values)
    except ValidationError as error:
        first = error.errors()[0]
    name = first["loc"][0] if first["loc"] else cls.__name__
    if first["type"] == "unexpected_keyword_argument":
        raise ValueError(f"there is no setting {name!r}")
    if (demand := first["msg"].removeprefix("Input should ")) != first["msg"]:
        demand = demand.replace("greater than or equal to", "at least")
        demand = demand.replace("less than or equal to", "at most")
        raise ValueError(f"{name} must {demand}, not {first['input']!r}")
    raise ValueError(f"{name}: {first['msg'].removeprefix('Value error, ')}")
