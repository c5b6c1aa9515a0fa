"""The distinct configurations that a grid gives one agent, found by building the agent."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents import UnusedSettings
from bandit_lab.runs.players import GPU_ONLY, Spaces, agent_keys, all_settings, make_agent

Values = dict[str, Any]
Grid = dict[str, list[Any]]


@dataclass(frozen=True)
class Configuration:
    overrides: Values  # What the user gave, less `skipped`.
    settings: Values  # All that are in force.
    skipped: Values  # What has no effect here.


class AgentGrid:
    """`remote`: the runs' devices are elsewhere, so the agent is built on the CPU."""

    def __init__(self, agent: str, spaces: Spaces, preset: str, grid: Grid, remote: bool) -> None:
        self.agent, self.spaces, self.preset = agent, spaces, preset
        self.grid, self.remote = grid, remote
        self._keys = agent_keys(agent, grid)
        self._built: dict[str, Values | UnusedSettings] = {}

    def estimate(self) -> int:
        """The number of configurations, if the same keys have an effect in all of them."""
        return math.prod(len(self.grid[key]) for key in self._first(self.grid).overrides)

    def configurations(self, grid: Grid | None = None) -> Iterator[Configuration]:
        """Only keys that have an effect are varied, so idle ones cost no builds."""
        first = self._first(grid := grid or self.grid)
        if key := next((key for key in first.overrides if len(grid[key]) > 1), None):
            for value in grid[key]:
                yield from self.configurations(grid | {key: [value]})
        else:
            yield first

    def reason(self, key: str, configuration: Configuration) -> str:
        """Why that configuration skips the key."""
        if key not in self._keys:
            return f"{key!r} is no setting of {self.agent}"
        return str(self._build({key: configuration.skipped[key]} | configuration.overrides))

    def _first(self, grid: Grid) -> Configuration:
        offered = {key: values[0] for key, values in grid.items()}
        kept = {key: value for key, value in offered.items() if key in self._keys}
        while isinstance(settings := self._build(kept), UnusedSettings):
            kept = {key: value for key, value in kept.items() if key not in settings.names}
        found = Configuration(kept, settings, {k: v for k, v in offered.items() if k not in kept})
        if self.remote and GPU_ONLY in found.skipped and kept.get("device") != "cpu":  # noqa: SIM102
            if "GPU" in self.reason(GPU_ONLY, found):  # Only this machine lacks one.
                kept[GPU_ONLY] = found.skipped.pop(GPU_ONLY)
                settings = settings | ({GPU_ONLY: kept[GPU_ONLY]} if kept[GPU_ONLY] else {})
        return Configuration(kept, settings, found.skipped)

    def _build(self, overrides: Values) -> Values | UnusedSettings:
        if (key := repr(overrides)) not in self._built:
            device = {k: v for k, v in overrides.items() if k == "device"}
            here = overrides | ({"device": "cpu"} if self.remote and device else {})
            try:
                with warnings.catch_warnings(action="ignore"):  # The runs themselves will warn.
                    agent = make_agent(self.agent, self.spaces, self.preset, here, seed=0)
                self._built[key] = all_settings(agent, overrides) | device
            except UnusedSettings as error:
                if overrides.keys().isdisjoint(error.names):
                    raise  # The class itself passed them.
                # A copy, as the traceback holds on to the network.
                self._built[key] = UnusedSettings(str(error), error.names)
        return self._built[key]
