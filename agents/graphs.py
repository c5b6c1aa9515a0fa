"""Replaying a function as a CUDA graph, since a small network is bound by kernel launches."""

import gc
from collections.abc import Callable, Sequence
from typing import Any

import torch

Tensors = tuple[torch.Tensor, ...]

WARM_UP = 3  # Ordinary calls, in which CUDA's libraries set themselves up, before a capture.
MAX_GRAPHS = 16  # Each holds its own memory. Inputs of further shapes get ordinary calls.


def can_capture(device: torch.device) -> bool:
    return device.type == "cuda"


class Graphs:
    """Calls functions on a device, with inputs from anywhere.

    A graph repeats the same kernels on the same memory. So a function must take all that varies
    as tensors, change state only in place, and never read a tensor's value in Python.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.graphs: dict[tuple, _Graph] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy's tensors lie elsewhere, so it must capture graphs of its own."""
        return {"device": self.device, "graphs": {}}

    def call(self, function: Callable[..., Tensors], inputs: Sequence[torch.Tensor]) -> Tensors:
        if can_capture(self.device):
            key = (function.__name__, *(x.shape for x in inputs))
            if key not in self.graphs and len(self.graphs) < MAX_GRAPHS:
                self.graphs[key] = _Graph(inputs, self.device)
            if key in self.graphs:
                return self.graphs[key].call(function, inputs)
        return function(*(x.to(self.device) for x in inputs))


class _Graph:
    def __init__(self, inputs: Sequence[torch.Tensor], device: torch.device) -> None:
        self.inputs = [torch.empty_like(x, device=device) for x in inputs]
        self.outputs: Tensors = ()
        self.graph, self.stream, self.calls = torch.cuda.CUDAGraph(), torch.cuda.Stream(device), 0

    def call(self, function: Callable[..., Tensors], inputs: Sequence[torch.Tensor]) -> Tensors:
        for fixed, given in zip(self.inputs, inputs, strict=True):
            fixed.copy_(given, non_blocking=True)
        if self.calls <= WARM_UP:
            self._prepare(function)
        if self.calls >= WARM_UP:
            self.graph.replay()
        self.calls += 1
        return tuple(output.clone() for output in self.outputs)

    def _prepare(self, function: Callable[..., Tensors]) -> None:
        """Warm up or capture, both on a side stream. A capture only records: it runs nothing."""
        torch.cuda.synchronize(self.stream.device)
        with torch.cuda.stream(self.stream):
            if self.calls < WARM_UP:
                self.outputs = function(*self.inputs)
            else:
                gc.collect()  # Freeing an older graph in mid-capture would spoil this one.
                # The caller's other threads may go on using the GPU meanwhile.
                with torch.cuda.graph(self.graph, None, self.stream, "thread_local"):
                    self.outputs = function(*self.inputs)
        torch.cuda.synchronize(self.stream.device)
