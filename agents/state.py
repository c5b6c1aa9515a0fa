"""Gathering and restoring what an agent has learnt, as tensors and plain values."""

from typing import Any, ClassVar

import numpy as np
import torch


class Stateful:
    """An object whose state is the attributes named in `STATE`, over all its base classes."""

    STATE: ClassVar[tuple[str, ...]] = ()

    def parts(self) -> list[str]:
        return [name for cls in type(self).__mro__ for name in vars(cls).get("STATE", ())]


def gather(part: Any, name: str = "") -> dict[str, Any]:
    """Flatten a part's state into dotted names."""
    if isinstance(part, Stateful):
        children = {key: getattr(part, key) for key in part.parts()}
    elif isinstance(part, torch.nn.Module):
        children = part.state_dict()
    elif isinstance(part, list):
        children = {"length": len(part)} | {str(i): item for i, item in enumerate(part)}
    else:
        return {name: part.bit_generator.state if isinstance(part, np.random.Generator) else part}
    flat: dict[str, Any] = {}
    for key, child in children.items():
        flat |= gather(child, f"{name}.{key}")
    return flat


def restore(part: Any, state: dict[str, Any], device: torch.device, name: str = "") -> Any:
    """Give a newly built part the state that `gather` took, and return it.

    A tensor goes to the device of the one that it replaces, or else to `device`.
    """
    if isinstance(part, Stateful):
        for key in part.parts():
            setattr(part, key, restore(getattr(part, key), state, device, f"{name}.{key}"))
    elif isinstance(part, torch.nn.Module):
        part.load_state_dict({key: state[f"{name}.{key}"] for key in part.state_dict()})
    elif isinstance(part, list):
        items = (part + [None] * state[f"{name}.length"])[: state[f"{name}.length"]]
        part = [restore(item, state, device, f"{name}.{i}") for i, item in enumerate(items)]
    elif isinstance(part, np.random.Generator):
        part.bit_generator.state = state[name]
    elif torch.is_tensor(state[name]):
        part = state[name].to(part.device if torch.is_tensor(part) else device)
    else:
        part = state[name]
    return part
