"""An optional CUDA graph of a network's training pass, which is bound by kernel launches."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import nn


class Graphed:
    """Calls `network` by a graph for the latest size of batch, or plainly if capture fails."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self._call: Callable[..., Any] | None = None
        self._size = 0

    def __getstate__(self) -> dict[str, Any]:
        """A copy's weights lie elsewhere, so it must capture a graph of its own."""
        return {"network": self.network, "_call": None}

    def __call__(self, *inputs: torch.Tensor) -> Any:
        if self._call is None or (self._call is not self.network and len(inputs[0]) != self._size):
            self._size = len(inputs[0])
            samples = tuple(x.clone() for x in inputs)
            try:
                self._call = torch.cuda.make_graphed_callables(
                    _Holder(self.network), samples, allow_unused_input=True
                )
            except (RuntimeError, AssertionError) as error:
                warnings.warn(f"training goes on without CUDA graphs: {error}", stacklevel=1)
                self._call = self.network
        return self._call(*inputs)


class _Holder(nn.Sequential):
    """Torch replaces the `forward` of the module that it captures, so it gets this one's."""

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self[0](*inputs)
