"""The figures of regret. Each has a panel for each task, as wide as a paper's column."""

import math
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, StrMethodFormatter

from bandit_lab.reports.looks import Look, Looks
from bandit_lab.reports.results import (
    Result,
    curve_rounds,
    grids,
    group,
    half_interval,
    ranking,
    varied,
)
from bandit_lab.reports.selection import MARK_MEANS, Selection, best

STYLE: Any = {
    "text.parse_math": False,  # A $ in a folder's name is a $.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.fonttype": "none",  # Text stays text.
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": "medium",
    "grid.alpha": 0.25,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "legend.columnspacing": 1,
    "legend.labelspacing": 0.3,
}
COLUMN, PANEL_HEIGHT = 3.3, 2.2  # Inches.
MOST_BANDS = 3  # More pile up into a grey mass.
MOST_SETTINGS = 4  # Of one agent, as curves.
NUMBERS = StrMethodFormatter("{x:,g}")


def regret_curves(selections: list[Selection], looks: Looks) -> Figure:
    """Mean cumulative regret, of the settings and seeds that the comparison reports."""
    reported = [selection.reported for selection in selections]
    figure = _curves(reported, lambda result: result.caption, lambda r: looks.of(r.player))
    tasks = group(selections, lambda selection: selection.reported.task)
    for axes, task in zip(figure.axes, tasks.values(), strict=True):
        if names := [selection.reported.caption for selection in task if selection.marked]:
            note = f"{MARK_MEANS}: {'all' if len(names) == len(task) else ', '.join(names)}"
            axes.text(0.02, 1, textwrap.fill(note, 36), transform=axes.transAxes, va="top", size=7)
    return figure


def setting_curves(results: list[Result], looks: Looks) -> Figure | None:
    """Each setting of the agents that have a few, on all its seeds."""
    few = [r for rivals in grids(results) if 1 < len(rivals) <= MOST_SETTINGS for r in rivals]
    if not few:
        return None
    return _curves(few, lambda r: r.label, lambda r: looks.of(r.player, r.setting))


def regret_against_time(results: list[Result], looks: Looks) -> Figure:
    """A point for each configuration. Lower and further left is better."""
    figure, panels = _panels(results, "seconds a run", "regret")
    for axes, members in panels:
        for rivals in grids(members):
            look = looks.of(rivals[0].player) | {"linestyle": "none"}
            _points(axes, [result.seconds.mean() for result in rivals], rivals, look)
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        axes.set_xlim(low / 2, high * 2)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 30 * low else (1,)))
        axes.xaxis.set_major_formatter(NUMBERS)
        axes.minorticks_off()
    return _with_legend(figure, ranking(results, lambda result: result.player))


def sensitivities(results: list[Result], looks: Looks) -> Iterator[tuple[str, Figure]]:
    """For each varied setting: regret at each of its values, the other settings at their best."""
    pairs = [(key, rivals) for rivals in grids(results) for key in varied(rivals)]
    for key, of_key in sorted(group(pairs, lambda pair: pair[0]).items()):
        yield key, _sensitivity(key, [result for _, rivals in of_key for result in rivals], looks)


def _sensitivity(key: str, results: list[Result], looks: Looks) -> Figure:
    def value(result: Result) -> tuple[float, str]:
        given: Any = result.run.settings.get(key)
        return (given, f"{given:g}") if type(given) in (int, float) else (math.inf, str(given))

    figure, panels = _panels(results, results[0].called(key), "regret")
    for axes, members in panels:
        values = sorted({value(result) for result in members})
        for rivals in grids(members):
            line = [best(same) for _, same in sorted(group(rivals, value).items())]
            _points(axes, [values.index(value(r)) for r in line], line, looks.of(line[0].player))
        axes.set_xticks(range(len(values)), [label for _, label in values])
    return _with_legend(figure, ranking(results, lambda result: result.player))


def _panels(results: list[Result], x: str, y: str) -> tuple[Figure, list[tuple[Axes, Any]]]:
    tasks = list(group(results, lambda result: result.task).values())
    columns = min(len(tasks), 2)
    rows = math.ceil(len(tasks) / columns)
    figure = Figure(figsize=(COLUMN * columns, PANEL_HEIGHT * rows), layout="constrained")
    panels = []
    for place, members in enumerate(tasks, start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set(title=textwrap.fill(members[0].title, 42), xlabel=x, ylabel=y)
        axes.yaxis.set_major_formatter(NUMBERS)
        panels.append((axes, members))
    return figure, panels


def _curves(
    results: list[Result], name: Callable[[Result], str], look: Callable[[Result], Look]
) -> Figure:
    figure, panels = _panels(results, "round", "cumulative regret")
    for axes, members in panels:
        members = sorted(members, key=lambda result: result.regrets.mean())
        x, banded = curve_rounds(members[0].run.rounds), len(members) <= MOST_BANDS
        for place, result in enumerate(members):
            mean, half, own = result.curves.mean(axis=0), half_interval(result.curves), look(result)
            # Markers take turns, so that none hides another, and begin where curves have parted.
            turns = (np.arange(1, 4) + (place * 0.38 + 0.5) % 1) / 4 * (len(x) - 1)
            axes.plot(
                x,
                mean,
                markevery=turns.astype(int),
                label=name(result),
                zorder=3 - place / len(members),
                **own,
            )
            if banded:
                axes.fill_between(x, mean - half, mean + half, fc=own["color"], alpha=0.09)
        axes.set_xlim(0, x[-1])
        if not banded:
            _final_intervals(axes, members, look)
        means = np.array([result.curves.mean(axis=0) for result in members])
        axes.set_ylim(min(0, means.min()), 1.08 * means.max() or 1)
        ticks = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=True).tick_values(0, x[-1])
        axes.set_xticks([tick for tick in ticks if 0 <= tick <= x[-1]])
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.spines["bottom"].set_bounds(0, x[-1])
    return _with_legend(figure, ranking(results, name))


def _final_intervals(axes: Axes, results: list[Result], look: Callable[[Result], Look]) -> None:
    """Side by side after the last round, where curves that end together can be told apart."""
    rounds, step = results[0].run.rounds, 0.38 / len(results)
    for place, result in enumerate(results):
        x = rounds * (1.03 + step * (place + 0.5))
        _points(axes, [x], [result], look(result) | {"label": "", "clip_on": False})
    axes.set_xlim(right=rounds * 1.42)
    axes.set_xticks([rounds * 1.25], ["final"], minor=True)
    axes.tick_params(axis="x", which="minor", length=0, pad=7)


def _points(axes: Axes, x: list[Any], results: list[Result], look: Look) -> None:
    means = np.array([result.regrets.mean() for result in results])
    halves = np.nan_to_num([half_interval(result.regrets) for result in results])
    look = {"label": results[0].player, **look}
    axes.plot(x, means, **look)
    axes.vlines(x, means - halves, means + halves, color=look["color"], linewidth=0.8, zorder=1)


def _with_legend(figure: Figure, order: list[str]) -> Figure:
    """One legend below all panels, in as many columns as fit. The figure grows to hold it."""
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
    labels = [textwrap.fill(label, 46) for label in order]
    width, height = figure.get_size_inches()
    entry = 0.5 + 0.056 * min(46, max(map(len, labels)))  # Inches, at the legend's font size.
    columns = max(1, min(len(labels), int(width / entry)))
    handles = [lines[label] for label in order]
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns)
    figure.set_size_inches(width, height + legend.get_window_extent().height / figure.dpi)
    return figure
