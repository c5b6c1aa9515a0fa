"""Playing several runs at once, so that one call on the device serves them all.

Each run is the ordinary code of a single run, in a greenlet. It pauses when it needs its network.
Once all have paused, alike requests are answered by one call on their stacked tensors.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol

import torch
from greenlet import getcurrent, greenlet

from agents.graphs import Tensors
from agents.torch_modes import own_torch_modes


class Stackable(Protocol):
    """The device's share of a model. Inputs that are all zero must leave it as it was."""

    CALLS: tuple[str, ...]  # In the order in which waiting requests are served.

    @property
    def kind(self) -> Hashable:
        """Equal for those that can be stacked."""

    def stack(self, alike: Sequence[Any]) -> "Stackable":
        """One that computes for all of `alike`, on their own memory, along a leading axis."""

    def launch(self, name: str, inputs: Tensors) -> Tensors: ...


class Request(NamedTuple):
    core: Stackable
    name: str
    inputs: Tensors


class _Run(greenlet):
    pass


def request(core: Stackable, name: str, *inputs: torch.Tensor) -> Tensors:
    """Call a core: at once, or from within a `Stack` when the other runs have caught up."""
    current = getcurrent()
    if isinstance(current, _Run) and current.parent is not None:
        return current.parent.switch(Request(core, name, inputs))
    return core.launch(name, inputs)


class Stack:
    """Runs have numbered lanes. Between calls of `run`, their agents belong to the stack."""

    def __init__(self) -> None:
        self._cores: dict[int, Stackable] = {}
        self._groups: dict[int, tuple[Stackable, tuple[int, ...]]] = {}

    @own_torch_modes()  # Each run then finds and leaves the same modes, in whatever order.
    def run(self, jobs: dict[int, Callable[[], Any]]) -> dict[int, Future]:
        """Call each lane's job to its end. One that raises doesn't stop the rest."""
        outcomes: dict[int, Future] = {lane: Future() for lane in jobs}
        runs = {lane: _Run(job) for lane, job in jobs.items()}
        waiting: dict[int, Request] = {}

        def resume(lane: int, *answer: Tensors) -> None:
            try:
                reached = runs[lane].switch(*answer)
            except Exception as error:
                outcomes[lane].set_exception(error)
                return
            if runs[lane].dead:
                outcomes[lane].set_result(reached)
            else:
                waiting[lane] = reached

        try:
            for lane in jobs:
                resume(lane)
            while waiting:
                for lane, answer in self._serve(waiting).items():
                    del waiting[lane]
                    resume(lane, answer)
        finally:
            for run in runs.values():
                run.throw()  # Unwinds a run that is still paused.
        return outcomes

    def _serve(self, waiting: dict[int, Request]) -> dict[int, Tensors]:
        """Answer the most urgent request, and all that are like it."""
        if any(self._cores.get(lane) is not asked.core for lane, asked in waiting.items()):
            self._cores |= {lane: asked.core for lane, asked in waiting.items()}
            self._regroup()
        lead = min(waiting, key=lambda lane: waiting[lane].core.CALLS.index(waiting[lane].name))
        (core, lanes), first = self._groups[lead], waiting[lead]
        if len(lanes) == 1:
            return {lead: core.launch(first.name, first.inputs)}

        served = {
            lane: waiting[lane].inputs
            for lane in lanes
            if lane in waiting and _signature(waiting[lane]) == _signature(first)
        }
        return _launch_together(core, first.name, lanes, served)

    def _regroup(self) -> None:
        kinds = defaultdict(list)
        for lane, core in sorted(self._cores.items()):
            kinds[core.kind].append(lane)
        for lanes in kinds.values():
            alike = [self._cores[lane] for lane in lanes]
            core = alike[0].stack(alike) if len(alike) > 1 else alike[0]
            self._groups |= dict.fromkeys(lanes, (core, tuple(lanes)))


def _launch_together(
    core: Stackable, name: str, lanes: tuple[int, ...], served: dict[int, Tensors]
) -> dict[int, Tensors]:
    """One call for all `lanes`, in which those that aren't served get zeros."""
    like = next(iter(served.values()))
    idle = tuple(map(torch.zeros_like, like)) if len(served) < len(lanes) else ()
    columns = zip(*(served.get(lane, idle) for lane in lanes), strict=True)
    outputs = [y.unbind() for y in core.launch(name, tuple(map(torch.stack, columns)))]
    return {
        lane: tuple(y[row] for y in outputs) for row, lane in enumerate(lanes) if lane in served
    }


def _signature(asked: Request) -> tuple:
    return asked.name, asked.inputs[0].shape
