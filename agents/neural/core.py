"""The device's share of a compact model: a few calls, fit to be captured and stacked."""

from collections.abc import Hashable, Sequence

import torch

from agents.graphs import Graphs, Tensors
from agents.neural.optimiser import Batch, Optimiser
from agents.neural.stacking import stack_in_place
from agents.neural.uncertainty import Uncertainty


class Core:
    """Takes tensors from the host and returns them there. Each may have a leading axis of runs."""

    # Steps go first, so that a run with more of them doesn't fall behind the rounds of the rest.
    CALLS: tuple[str, ...] = ("step", "values", "predict", "add")
    STACKED = ("optimiser", "uncertainty")

    def __init__(self, optimiser: Optimiser, uncertainty: Uncertainty) -> None:
        self.optimiser, self.uncertainty = optimiser, uncertainty
        self.graphs = Graphs(optimiser.task.device)

    @property
    def kind(self) -> Hashable:
        return type(self.uncertainty).__name__, self.optimiser.kind

    def stack(self, alike: Sequence["Core"]) -> "Core":
        stacked = stack_in_place(alike, {})
        for core in (*alike, stacked):  # Their tensors have moved.
            core.graphs = Graphs(self.graphs.device)
        return stacked

    def launch(self, name: str, inputs: Tensors) -> Tensors:
        return tuple(output.cpu() for output in self.graphs.call(getattr(self, name), inputs))

    def values(self, rows: torch.Tensor) -> Tensors:
        return self.optimiser.network.read(rows)[:1]

    def predict(self, rows: torch.Tensor) -> Tensors:
        return tuple(part for part in self.uncertainty.predict(rows) if part is not None)

    def add(self, rows: torch.Tensor, heads: torch.Tensor, weight: torch.Tensor) -> Tensors:
        return (self.uncertainty.add(rows, heads, weight),)

    def step(self, *batch: torch.Tensor) -> Tensors:
        self.optimiser.step(Batch(*batch))
        return ()
