"""Each part declares its own settings, and takes them from the flat keywords that a user gives."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeVar

import numpy as np
import pydantic
import torch

Positive = Annotated[float, pydantic.Field(gt=0)]
NonNegative = Annotated[float, pydantic.Field(ge=0)]
Share = Annotated[float, pydantic.Field(ge=0, le=1)]
Fraction = Annotated[float, pydantic.Field(ge=0, lt=1)]
Count = Annotated[int, pydantic.Field(gt=0)]
Units = Annotated[Count, pydantic.Field(le=16_384)]
Width = Annotated[Count, pydantic.Field(le=4_096)]
Depth = Annotated[Count, pydantic.Field(le=32)]
Channels = Annotated[
    tuple[Annotated[Count, pydantic.Field(le=1_024)], ...],
    pydantic.Field(min_length=1, max_length=8),
]

MAX_WEIGHTS = 250_000_000  # Training holds five copies of them, which is 5 GB.

Values = dict[str, Any]


class Settings(pydantic.BaseModel):
    """The settings of one part: typed fields, each above its sentence in the manual."""

    model_config = pydantic.ConfigDict(
        strict=True,
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        arbitrary_types_allowed=True,
        defer_build=True,
    )

    def __init__(self, *in_order: Any, **by_name: Any) -> None:
        names = list(type(self).model_fields)[: len(in_order)]
        values = dict(zip(names, in_order, strict=True), **by_name)
        try:
            super().__init__(**{name: _plain(value) for name, value in values.items()})
        except pydantic.ValidationError as error:
            raise ValueError(describe(error)) from None


S = TypeVar("S", bound=Settings)


class UnusedSettings(ValueError):
    """The settings in `names` are unknown to an agent, or have no effect on it."""

    def __init__(self, message: str, names: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.names = names


class Options:
    """A user's keywords, laid over a preset's values. It notes which of them a part has taken."""

    def __init__(self, given: Values) -> None:
        self.given = given
        self.preset: Values = {}
        self.in_force: Values = {}
        self._reasons: dict[str, str] = {}

    def take(self, kind: type[S]) -> S:
        offered = self.preset | self.given
        settings = kind(**{name: offered[name] for name in kind.model_fields if name in offered})
        self.in_force |= dict(settings)
        return settings

    def rule_out(self, condition: object, names: str, reason: str) -> None:
        """If `condition` holds, these settings have no effect, for this reason."""
        if condition:
            self._reasons |= dict.fromkeys(names.split(), reason)

    def finish(self, owner: str, strict: bool) -> "InForce":
        """The settings in force. If `strict`, a keyword that is not among them is an error."""
        in_force = {k: v for k, v in self.in_force.items() if k not in self._reasons}
        unused = tuple(name for name in self.given if name not in in_force)
        if not (strict and unused):
            return InForce(in_force)
        name = unused[0]
        if name in self._reasons:
            message = f"the setting {name!r} has no effect on this {owner}: {self._reasons[name]}"
        elif name in _names(Settings):
            message = f"the setting {name!r} has no effect on this {owner}: no part of it uses that"
        else:
            close = difflib.get_close_matches(name, in_force, n=1)
            hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(in_force)}"
            message = f"{owner} has no setting {name!r}; {hint}"
        raise UnusedSettings(message, unused)


class InForce(Mapping[str, Any]):
    """The settings that an agent plays with, as `settings.nu` or `settings["nu"]`. Read-only."""

    def __init__(self, values: Values) -> None:
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the setting {name!r} is not in force for this agent")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("settings are fixed when an agent is made")

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in self.items())})"


def check_weights(count: int, settings: str) -> None:
    """Refuse a network before it takes any memory. `settings` are those that make it large."""
    if count > MAX_WEIGHTS:
        raise ValueError(
            f"the network would have {count:,} weights, and the limit is {MAX_WEIGHTS:,}: "
            f"lower {settings}"
        )


def describe(error: pydantic.ValidationError) -> str:
    """One line that names the first bad setting."""
    first = error.errors()[0]
    name = first["loc"][:1]
    demands = [e["msg"].partition("should ")[2] for e in error.errors() if e["loc"][:1] == name]
    if not (name and all(demands)):
        return ": ".join([*map(str, name), first["msg"]])
    return f"the setting {name[0]} must {' or '.join(demands)}, not {first['input']!r}"


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, torch.device) else value


def _names(kind: type[Settings]) -> set[str]:
    return set(kind.model_fields).union(*map(_names, kind.__subclasses__()))
