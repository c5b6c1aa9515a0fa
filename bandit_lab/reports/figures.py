"""The three kinds of figure. Each has one panel for each task, and an agent keeps its colour."""

import itertools
import math
import textwrap
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, StrMethodFormatter

from bandit_lab.reports.results import Result, curve_rounds, grids, group, half_interval, varied
from bandit_lab.reports.selection import best

STYLE: Any = {
    "text.parse_math": False,  # A $ in a folder's name is a $.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": "medium",
    "grid.alpha": 0.25,
    "legend.fontsize": "small",
    "legend.frameon": False,
}
COLOURS = {
    "cnn-ucb": "#d62728",
    "cnn-ts": "#ff7f0e",
    "cnn-epsilon": "#e377c2",
    "neural-ucb": "#1f5fbf",
    "neural-ts": "#17becf",
    "neural-epsilon": "#9467bd",
    "lin-ucb": "#2ca02c",
    "kernel-ucb": "#8c564b",
    "cntk-ucb": "#bcbd22",
    "beta-ts": "#c49c54",
    "random": "#8a8a8a",
    "sb3-ppo": "#000000",
    "sb3-a2c": "#00695c",
    "sb3-dqn": "#7b1450",
}
OTHER_COLOURS = ["#393b79", "#637939", "#8c6d31", "#ad494a", "#6b6ecf", "#ce6dbd", "#31a3a4"]
DASHES = ["-", "--", ":", "-."]


def colour(result: Result) -> str:
    agent = result.run.agent
    return COLOURS.get(agent) or OTHER_COLOURS[zlib.crc32(agent.encode()) % len(OTHER_COLOURS)]


def regret_curves(results: list[Result]) -> Figure:
    """Mean cumulative regret with its 95% band. Of a large grid only the best is drawn."""
    figure, panels = _panels(results, "round", "cumulative regret")
    for axes, members in panels:
        lines = []
        for rivals in grids(members):
            if len(rivals) > len(DASHES):
                lines.append((best(rivals), f"best of {len(rivals)}"))
            else:
                lines += [(result, _difference(result, rivals)) for result in rivals]
        for same_colour in group(lines, lambda line: colour(line[0])).values():
            for (result, note), dash in zip(same_colour, itertools.cycle(DASHES), strict=False):
                x, mean = curve_rounds(result.run.rounds), result.curves.mean(axis=0)
                half = half_interval(result.curves)
                axes.plot(x, mean, dash, c=colour(result), label=f"{result.player} {note}")
                axes.fill_between(x, mean - half, mean + half, fc=colour(result), alpha=0.15)
        axes.set_xlim(0, members[0].run.rounds)
        axes.set_ylim(bottom=0)
        _legend(axes)
    return figure


def regret_against_time(results: list[Result]) -> Figure:
    """A point for each configuration. Lower and further left is better."""
    figure, panels = _panels(results, "seconds a run", "regret")
    for axes, members in panels:
        for rivals in grids(members):
            _points(axes, [result.seconds.mean() for result in rivals], rivals, fmt="o")
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        axes.set_xlim(low / 2, high * 2)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.tick_params(which="minor", labelbottom=False)
        _legend(axes)
    return figure


def sensitivities(results: list[Result]) -> Iterator[tuple[str, Figure]]:
    """For each varied setting: regret at each of its values, the other settings at their best."""
    pairs = [(key, rivals) for rivals in grids(results) for key in varied(rivals)]
    for key, of_key in sorted(group(pairs, lambda pair: pair[0]).items()):
        yield key, _sensitivity(key, [result for _, rivals in of_key for result in rivals])


def _sensitivity(key: str, results: list[Result]) -> Figure:
    def value(result: Result) -> tuple[float, str]:
        given: Any = result.run.settings.get(key)
        return (given, f"{given:g}") if type(given) in (int, float) else (math.inf, str(given))

    figure, panels = _panels(results, key, "regret")
    for axes, members in panels:
        values = sorted({value(result) for result in members})
        for rivals in grids(members):
            line = [best(same) for _, same in sorted(group(rivals, value).items())]
            _points(axes, [values.index(value(result)) for result in line], line, fmt="o-")
        axes.set_xticks(range(len(values)), [label for _, label in values])
        _legend(axes)
    return figure


def _panels(results: list[Result], x: str, y: str) -> tuple[Figure, list[tuple[Axes, Any]]]:
    tasks = group(results, lambda result: result.task)
    columns = min(len(tasks), 2) or 1
    rows = math.ceil(len(tasks) / columns) or 1
    figure = Figure(figsize=(7 * columns, 4 * rows), layout="constrained")
    panels = []
    for place, (task, members) in enumerate(tasks.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set(title=textwrap.fill(task, 55), xlabel=x, ylabel=y)
        panels.append((axes, members))
    return figure, panels


def _points(axes: Axes, x: list[Any], results: list[Result], fmt: str) -> None:
    means = [result.regrets.mean() for result in results]
    halves = np.nan_to_num([half_interval(result.regrets) for result in results])
    first = results[0]
    fill = "full" if first.run.preset == "default" else "none"
    axes.errorbar(x, means, halves, fmt=fmt, c=colour(first), fillstyle=fill, label=first.player)


def _legend(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _difference(result: Result, rivals: list[Result]) -> str:
    settings = [f"{key}={result.run.settings.get(key)}" for key in varied(rivals)]
    return textwrap.shorten(" ".join(settings), 40, placeholder=" …")
