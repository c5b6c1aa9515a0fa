"""Giving the tensors of several runs a leading axis, without parting them from their runs."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import nn
from torch.func import functional_call, vmap

from agents.neural.flat import FlatNetwork


def stack_in_place(parts: Sequence[Any], done: dict[int, Any]) -> Any:
    """One object like each of `parts`, whose tensors have a row for each.

    The parts' own tensors become those rows, so a run can still be saved or used alone. An object
    names in `STACKED` the attributes that differ between runs. `done` keeps shared parts shared.
    """
    first = parts[0]
    if id(first) in done:
        return done[id(first)]
    stacked: Any
    if isinstance(first, torch.Tensor):
        stacked = torch.stack(list(parts))
        for part, row in zip(parts, stacked, strict=True):
            part.data = row
    elif isinstance(first, list):
        stacked = [stack_in_place(items, done) for items in zip(*parts, strict=True)]
    elif isinstance(first, FlatNetwork):
        stacked = Networks(parts, done)
    else:
        stacked = copy.copy(first)
        for name in first.STACKED:
            setattr(stacked, name, stack_in_place([getattr(part, name) for part in parts], done))
    done[id(first)] = stacked
    return stacked


class Networks:
    """Stands in for a `FlatNetwork`. `vmap` turns its convolutions into grouped ones."""

    def __init__(self, networks: Sequence[FlatNetwork], done: dict[int, Any]) -> None:
        self.flat = stack_in_place([network.flat for network in networks], done)
        for network in networks:
            network.follow_flat()
        self.weights = {
            name: part.detach().requires_grad_()
            for name, part in networks[0].unflatten(self.flat).items()
        }
        buffers = {
            name: stack_in_place([network.get_buffer(name) for network in networks], done)
            for name, _ in networks[0].named_buffers()
        }
        self.state = {f"network.{name}": x for name, x in (self.weights | buffers).items()}
        self.caller = _Caller(networks[0])

    def parameters(self) -> Iterable[torch.Tensor]:
        return self.weights.values()

    def __call__(self, *inputs: torch.Tensor) -> Any:
        return self._each("forward", inputs)

    def read(self, *inputs: torch.Tensor) -> Any:
        return self._each("read", inputs)

    def view(self, *inputs: torch.Tensor) -> Any:
        return self._each("view", inputs)

    def _each(self, method: str, inputs: tuple[torch.Tensor, ...]) -> Any:
        def one(state: dict[str, torch.Tensor], *inputs: torch.Tensor) -> Any:
            return functional_call(self.caller, state, (method, *inputs), tie_weights=False)

        return vmap(one)(self.state, *inputs)


class _Caller(nn.Module):
    """`functional_call` reaches only `forward`, so this one passes on to any method."""

    def __init__(self, network: FlatNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, method: str, *inputs: torch.Tensor) -> Any:
        return getattr(self.network, method)(*inputs)
