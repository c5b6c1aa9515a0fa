"""A recommender's settings, which its ledger keeps."""

from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pydantic
import torch

import agents
from agents.models.clicks.looks import TASTES
from agents.settings import NonNegative, Settings

BACKBONE = "resnet18.a1_in1k"
FLOOR = 0.02
OWN_MODULE = "a module of your own"


class ShopSettings(Settings):
    wait: NonNegative = 600.0  # Seconds after which silence is a reward of 0.
    keep: Annotated[float, pydantic.Field(ge=0, allow_inf_nan=True)] = float("inf")  # Seconds.
    agent: str = "cnn-ts"
    seed: Annotated[int, pydantic.Field(ge=0)] | None = None
    visitor_size: Annotated[int, pydantic.Field(ge=1, le=TASTES)] = TASTES
    options: dict[str, Any] = pydantic.Field(default_factory=dict)  # The agent's.

    @classmethod
    def new(cls, given: dict[str, Any], has_pictures: bool) -> Self:
        own, options = _split(given)
        if (kind := agents.AGENTS.get(cls(**own).agent)) is None:
            known = ", ".join(agents.AGENTS)
            raise ValueError(f"there is no agent {own['agent']!r}; the agents are {known}")
        if issubclass(kind.model_type, agents.LinearModel):  # Its cost grows with the square.
            own = {"visitor_size": 8} | own
        if has_pictures and kind.model_type.takes_backbone and "network" not in options:
            options = {"backbone": BACKBONE} | options
        if options.get("backbone") is None:
            options.pop("backbone", None)
        return cls(**own, options={"floor": FLOOR} | options)

    def reopened(self, given: dict[str, Any], in_force: Any, folder: Path) -> Self:
        """With any new `wait` and `keep`. All else is fixed, and may only be repeated."""
        own, options = _split(given)
        changed = type(self)(**dict(self) | own)
        now = dict(self) | _recorded(dict(in_force) | self.options)
        for name, value in (own | _recorded(options)).items():
            if name not in ("wait", "keep", "seed", "device") and value != now.get(name):
                raise ValueError(
                    f"{folder} was made with {name}={now.get(name)!r}, not {value!r}. To change "
                    "that, export its log and start another folder from it"
                )
        return changed

    def to_json(self) -> dict[str, Any]:
        return dict(self) | {"options": _recorded(self.options)}


def load_options(given: dict[str, Any]) -> dict[str, Any]:
    """Those of the given settings that loading an agent takes."""
    return {k: v for k, v in given.items() if k == "device" or isinstance(v, torch.nn.Module)}


def _split(given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    names = ShopSettings.model_fields.keys() - {"options"}
    own = {name: value for name, value in given.items() if name in names and value is not None}
    return own, {name: value for name, value in given.items() if name not in names}


def _recorded(options: dict[str, Any]) -> dict[str, Any]:
    """As JSON gives them back."""

    def plain(value: Any) -> Any:
        if isinstance(value, torch.nn.Module):
            return OWN_MODULE
        if isinstance(value, tuple | list):
            return list(map(plain, value))
        if isinstance(value, np.generic):
            return value.item()
        return str(value) if isinstance(value, torch.device) else value

    return {name: plain(value) for name, value in options.items()}
