"""Replaying a function as a CUDA graph, since a small network is bound by kernel launches."""

import gc
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch

Tensors = tuple[torch.Tensor, ...]

WARM_UP = 3  # Ordinary calls, in which CUDA's libraries set themselves up, before a capture.
MAX_SHAPES = 8  # Of one function, as each graph holds memory. Further shapes get ordinary calls.


def can_capture(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get("BANDIT_CUDA_GRAPHS") != "0"


class Graphs:
    """Calls functions on a device, with inputs from anywhere.

    A graph repeats the same kernels on the same memory. So a function must take all that varies
    as tensors, change state only in place, and never read a tensor's value in Python.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.graphs: dict[str, dict[tuple, _Graph]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy's tensors lie elsewhere, so it must capture graphs of its own."""
        return {"device": self.device, "graphs": {}}

    def call(self, function: Callable[..., Tensors], inputs: Sequence[torch.Tensor]) -> Tensors:
        if can_capture(self.device):
            graphs = self.graphs.setdefault(function.__name__, {})
            shapes = tuple(x.shape for x in inputs)
            if shapes not in graphs and len(graphs) < MAX_SHAPES:
                graphs[shapes] = _Graph(inputs, self.device)
            if shapes in graphs:
                return graphs[shapes].call(function, inputs)
        return function(*(x.to(self.device) for x in inputs))


class _Graph:
    def __init__(self, inputs: Sequence[torch.Tensor], device: torch.device) -> None:
        self.inputs = [torch.empty_like(x, device=device) for x in inputs]
        self.outputs: Tensors = ()
        self.graph, self.stream, self.calls = torch.cuda.CUDAGraph(), torch.cuda.Stream(device), 0

    def call(self, function: Callable[..., Tensors], inputs: Sequence[torch.Tensor]) -> Tensors:
        for fixed, given in zip(self.inputs, inputs, strict=True):
            fixed.copy_(given, non_blocking=True)
        if self.calls < WARM_UP:
            self._warm_up(function)
        else:
            if self.calls == WARM_UP:
                self._capture(function)
            self.graph.replay()
        self.calls += 1
        return tuple(output.clone() for output in self.outputs)

    def _warm_up(self, function: Callable[..., Tensors]) -> None:
        torch.cuda.synchronize(self.stream.device)
        with torch.cuda.stream(self.stream):
            self.outputs = function(*self.inputs)
        torch.cuda.synchronize(self.stream.device)

    def _capture(self, function: Callable[..., Tensors]) -> None:
        """Record the function's kernels, and run none of them."""
        gc.collect()  # Freeing an older graph in mid-capture would spoil this one.
        # As torch.compile does: cuBLAS's scratch memory must be the graph's own, or the end of
        # another graph could free it.
        torch._C._cuda_clearCublasWorkspaces()
        # "thread_local" lets the caller's other threads go on using the GPU.
        capture = torch.cuda.graph(
            self.graph, stream=self.stream, capture_error_mode="thread_local"
        )
        with torch.cuda.device(self.stream.device), capture:
            self.outputs = function(*self.inputs)
        torch._C._cuda_clearCublasWorkspaces()
