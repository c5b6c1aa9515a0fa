"""Every setting, with its type and range. The values of each preset are in `presets`."""

import dataclasses
import difflib
import math
import numbers
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch

Positive = Annotated[float, "a number above 0", lambda value: value > 0]
NonNegative = Annotated[float, "a number, 0 or more", lambda value: value >= 0]
Share = Annotated[float, "a number from 0 to 1", lambda value: 0 <= value <= 1]
Fraction = Annotated[float, "a number from 0 to below 1", lambda value: 0 <= value < 1]
Count = Annotated[int, "a whole number above 0", lambda value: value > 0]


@dataclass(frozen=True)
class Settings:
    """What every agent takes."""

    device: str = "auto"
    floor: Share = 0.0  # The share of uniform play.
    window: Count | None = None  # Learn from only this many of the latest rounds.
    scale_rewards: bool = True  # Standardise rewards once one falls outside [0, 1].
    max_values: Count | None = None  # Larger images are averaged down to this many numbers.
    input_mean: float = 0.0
    input_std: Positive = 1.0

    def __post_init__(self) -> None:
        for name, hint in typing.get_type_hints(type(self), include_extras=True).items():
            value = getattr(self, name)
            if isinstance(value, np.generic | torch.device | list):
                value = _plain(value)
                object.__setattr__(self, name, value)
            if not _fits(value, hint):
                raise ValueError(f"the setting {name} must be {_describe(hint)}, not {value!r}")

    @classmethod
    def resolve(cls, preset: Mapping[str, Any], overrides: Mapping[str, Any]) -> Self:
        names = [field.name for field in dataclasses.fields(cls)]
        for name in overrides.keys() - names:
            close = difflib.get_close_matches(name, names, n=1)
            hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(names)}"
            raise ValueError(f"this agent has no setting {name!r}; {hint}")
        return cls(
            **{name: value for name, value in {**preset, **overrides}.items() if name in names}
        )


@dataclass(frozen=True)
class BonusSettings(Settings):
    nu: NonNegative = 1.0  # ν, the weight of the bonus.
    lam: Positive = 1.0  # λ, the regulariser.


@dataclass(frozen=True)
class LinearSettings(BonusSettings):
    intercept: bool = True
    normalise: bool = False  # Scale each input to length 1.


@dataclass(frozen=True)
class KernelSettings(BonusSettings):
    max_points: Count = 10_000  # Later rounds are not learnt from, unless there is a window.


@dataclass(frozen=True)
class RBFSettings(KernelSettings):
    gamma: Positive = 1.0  # γ in exp(−γ‖x − y‖²).
    normalise: bool = True  # Standardise vectors, and scale images to length 1.


@dataclass(frozen=True)
class BackboneSettings(Settings):
    backbone: str | torch.nn.Module | None = None
    backbone_size: Count | None = None  # The side that pictures are resized to; else the model's.
    cache_size: Count = 100_000  # Pictures whose features are kept.


@dataclass(frozen=True)
class TangentSettings(KernelSettings, BackboneSettings):
    width: Count = 32  # Channels of the random network.
    depth: Count = 2


@dataclass(frozen=True)
class NetworkSettings(Settings):
    """The network and its training."""

    network: Literal["compact", "paper", "theory"] = "compact"
    channels: tuple[Count, ...] = (16, 48, 64)
    convolutions: Count = 1  # For each entry of `channels` but the first, which has one.
    hidden: Count = 128
    ensemble: Count = 1  # Compact networks, each with batches of its own, that decide together.
    dropout: Fraction = 0.1
    inhibition: bool = True  # Learn how far arms that share an input exclude each other.
    one_winner: bool = False  # Take it as known that exactly one arm pays 1.
    width: Count = 16  # m, in the theory's network.
    depth: Count = 2  # L, likewise.

    training: Literal["replay", "paper", "descent"] = "replay"
    loss: Literal["auto", "logistic", "squared"] = "auto"
    learning_rate: Positive = 0.003
    hidden_rate: Positive = 0.1  # The hidden layer's share of the learning rate.
    history_mb: Positive = 512.0  # Past this, the oldest inputs are dropped.

    batch_size: Count = 24
    early_steps: NonNegative = 3.0  # A round, until `early_rounds`; then falling as 1/t.
    late_steps: NonNegative = 0.4  # A round, at the least.
    early_rounds: Count = 400
    adaptive: bool = True  # Train less while rewards are mostly noise.
    averaging: Fraction = 0.995  # Of the weights that decide, a step.
    weight_decay: NonNegative = 0.01
    smoothing: Fraction = 0.03
    balance: NonNegative = 0.0  # For this many rounds an arm, expect arms to win equally often.
    augment: NonNegative = 1.0  # The strength of random distortions.

    max_steps: Count = 5000  # Of one training in the paper's schedule; k in Algorithm 1.
    momentum: Fraction = 0.0


@dataclass(frozen=True)
class NeuralBonusSettings(NetworkSettings, BonusSettings):
    uncertainty: Literal["last-layer", "diagonal", "full"] = "last-layer"
    delta: Annotated[float, "between 0 and 1", lambda value: 0 < value < 1] = 0.1  # δ in Ψ1.
    s_bar: NonNegative = 1.0  # S̄ in Ψ1.


@dataclass(frozen=True)
class NeuralEpsilonSettings(NetworkSettings):
    epsilon: Share = 0.1


@dataclass(frozen=True)
class CNNBonusSettings(NeuralBonusSettings, BackboneSettings):
    pass


@dataclass(frozen=True)
class CNNEpsilonSettings(NeuralEpsilonSettings, BackboneSettings):
    pass


def _plain(value: np.generic | torch.device | list) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return tuple(value) if isinstance(value, list) else str(value)


def _fits(value: Any, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _fits(value, arguments[0]) and arguments[2](value)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if origin is tuple:
        return (
            isinstance(value, tuple) and bool(value) and all(_fits(v, arguments[0]) for v in value)
        )
    if isinstance(value, bool):
        return hint is bool
    if hint is float:
        return isinstance(value, numbers.Real) and math.isfinite(value)
    return isinstance(value, hint)


def _describe(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return arguments[1]
    if origin is tuple:
        return f"a list, each item {_describe(arguments[0])}"
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    if arguments:
        return " or ".join(map(_describe, arguments))
    return "None" if hint is types.NoneType else f"a {hint.__name__}"
