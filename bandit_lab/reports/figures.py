"""The three kinds of figure. Each has a panel for each task, as wide as a paper's column."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, StrMethodFormatter

from bandit_lab.reports.looks import Looks
from bandit_lab.reports.results import Result, curve_rounds, grids, group, half_interval, varied
from bandit_lab.reports.selection import best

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
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "legend.columnspacing": 1,
    "legend.labelspacing": 0.3,
}
COLUMN, PANEL_HEIGHT = 3.3, 2.2  # Inches.
MOST_CURVES = 4  # Of one agent's settings.
NUMBERS = StrMethodFormatter("{x:,g}")


def regret_curves(results: list[Result], looks: Looks) -> Figure:
    """Mean cumulative regret with its 95% band. Of a large grid only the best is drawn."""
    figure, panels = _panels(results, "round", "cumulative regret")
    for axes, members in panels:
        lines = []
        for rivals in grids(members):
            if len(rivals) > MOST_CURVES:
                lines.append((best(rivals), f"best of {len(rivals)}"))
            else:
                lines += [(result, _difference(result, rivals)) for result in rivals]
        for place, (result, note) in enumerate(lines):
            x, mean = curve_rounds(result.run.rounds), result.curves.mean(axis=0)
            half, look = half_interval(result.curves), looks.of(result.player, note)
            # The markers of different curves take turns, so that none hides another.
            marked = ((np.arange(4) + (place + 0.5) / len(lines)) / 4 * (len(x) - 1)).astype(int)
            axes.plot(x, mean, markevery=marked, label=f"{result.player} {note}".strip(), **look)
            axes.fill_between(x, mean - half, mean + half, fc=look["color"], alpha=0.13)
        axes.set_xlim(0, members[0].run.rounds)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    return _with_legend(figure)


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
    return _with_legend(figure)


def sensitivities(results: list[Result], looks: Looks) -> Iterator[tuple[str, Figure]]:
    """For each varied setting: regret at each of its values, the other settings at their best."""
    pairs = [(key, rivals) for rivals in grids(results) for key in varied(rivals)]
    for key, of_key in sorted(group(pairs, lambda pair: pair[0]).items()):
        yield key, _sensitivity(key, [result for _, rivals in of_key for result in rivals], looks)


def _sensitivity(key: str, results: list[Result], looks: Looks) -> Figure:
    def value(result: Result) -> tuple[float, str]:
        given: Any = result.run.settings.get(key)
        return (given, f"{given:g}") if type(given) in (int, float) else (math.inf, str(given))

    figure, panels = _panels(results, key, "regret")
    for axes, members in panels:
        values = sorted({value(result) for result in members})
        for rivals in grids(members):
            line = [best(same) for _, same in sorted(group(rivals, value).items())]
            _points(axes, [values.index(value(r)) for r in line], line, looks.of(line[0].player))
        axes.set_xticks(range(len(values)), [label for _, label in values])
    return _with_legend(figure)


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


def _points(axes: Axes, x: list[Any], results: list[Result], look: dict[str, Any]) -> None:
    means = np.array([result.regrets.mean() for result in results])
    halves = np.nan_to_num([half_interval(result.regrets) for result in results])
    axes.plot(x, means, label=results[0].player, **look)
    axes.vlines(x, means - halves, means + halves, color=look["color"], linewidth=0.8, zorder=1)


def _with_legend(figure: Figure) -> Figure:
    """One legend below all panels, in as many columns as fit. The figure grows to hold it."""
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
    labels = [textwrap.fill(label, 46) for label in lines]
    width, height = figure.get_size_inches()
    entry = 0.5 + 0.056 * min(46, max(map(len, labels)))  # Inches, at the legend's font size.
    columns = max(1, min(len(labels), int(width / entry)))
    legend = figure.legend(lines.values(), labels, loc="outside lower center", ncols=columns)
    figure.set_size_inches(width, height + legend.get_window_extent().height / figure.dpi)
    return figure


def _difference(result: Result, rivals: list[Result]) -> str:
    return " ".join(f"{key}={result.run.settings.get(key)}" for key in varied(rivals))
