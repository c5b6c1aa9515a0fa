"""Results as rows: for the terminal, the report and CSV."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from bandit_lab.reports.escaping import markdown
from bandit_lab.reports.results import Result, group, half_interval
from bandit_lab.reports.selection import Selection

Row = dict[str, Any]
#: The rows of each task.
Table = dict[str, list[Row]]
#: These columns are set to the left, and all others to the right.
TEXT = {
    "agent",
    "settings",
    "chosen on seeds",
    "choice",
    "its settings",
    "problem",
    "best baseline",
}


def result_table(results: list[Result]) -> Table:
    def row(result: Result) -> Row:
        return {
            "agent": result.caption,
            "settings": result.setting,
            "seeds": str(len(result.seeds)),
            "regret": _number(result.regrets.mean()),
            "± 95%": _number(half_interval(result.regrets)),
            "reward": _number(result.rewards.mean()),
            "seconds": _number(result.seconds.mean()),
        }

    by_task = group(results, lambda result: result.heading)
    return {task: _without_empty_columns([row(r) for r in rows]) for task, rows in by_task.items()}


def selection_table(selections: list[Selection]) -> Table:
    """Empty unless some agent had several settings."""

    def row(selection: Selection) -> Row:
        held_out, optimistic = selection.held_out, selection.best_of_grid
        return {
            "agent": selection.reported.caption,
            "tried": str(selection.tried),
            "chosen on seeds": " ".join(map(str, selection.tune_seeds)),
            "choice": held_out.setting if held_out else "",
            "held out": _with_interval(held_out) if held_out else "n/a",
            "best of grid": _with_interval(optimistic),
            "its settings": optimistic.setting,
        }

    by_task = group(selections, lambda selection: selection.reported.heading)
    return {
        task: _without_empty_columns([row(selection) for selection in rows])
        for task, rows in by_task.items()
        if rows[0].after_grid
    }


def selection_summary(selection: Selection) -> Row:
    """The held-out result as --json would give it, with the best of the grid beside it."""
    optimistic = selection.best_of_grid.summary()
    row = {k: v for k, v in selection.best_of_grid.configuration().items() if k != "settings"}
    row |= {"tried": selection.tried, "tune_seeds": selection.tune_seeds}
    held_out = selection.held_out.summary() if selection.held_out else {}
    for prefix, summary in [("held_out", held_out), ("best_of_grid", optimistic)]:
        for key in ["seeds", "regret_mean", "regret_ci", "settings"]:
            row[f"{prefix}_{key}"] = summary.get(key)
    return row


def as_text(table: Table) -> str:
    """
    >>> print(as_text({"A task": [{"agent": "random", "regret": "9.0"}]}))
    A task
      agent   regret
      random     9.0
    """
    blocks = []
    for task, rows in table.items():
        lines = [{column: column for column in rows[0]}, *rows]
        formats = {
            column: f"{'<' if column in TEXT else '>'}{max(len(x[column]) for x in lines)}"
            for column in rows[0]
        }
        cells = ([format(cell, formats[column]) for column, cell in x.items()] for x in lines)
        blocks.append("\n".join([task, *("  " + "  ".join(line).rstrip() for line in cells)]))
    return "\n\n".join(blocks)


def as_markdown(table: Table) -> str:
    r"""
    >>> print(as_markdown({"A task": [{"agent": "a|b", "regret": "9.0"}]}))
    A task
    <BLANKLINE>
    | agent | regret |
    | :-- | --: |
    | a\|b | 9.0 |
    <BLANKLINE>
    """
    blocks = []
    for task, rows in table.items():
        rule = [":--" if column in TEXT else "--:" for column in rows[0]]
        lines = [map(markdown, rows[0]), rule, *(map(markdown, row.values()) for row in rows)]
        blocks.append(f"{markdown(task)}\n\n" + "".join(f"| {' | '.join(x)} |\n" for x in lines))
    return "\n".join(blocks)


def write_csv(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerows([list(row) for row in rows[:1]])
        writer.writerows([_cell(value) for value in row.values()] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    looks_like_formula = isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))
    return f"'{value}" if looks_like_formula else value


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    return [{column: row[column] for column in columns} for row in rows]


def _number(value: Any) -> str:
    return "n/a" if np.isnan(value) else f"{value:,.1f}"


def _with_interval(result: Result) -> str:
    text = f"{_number(result.regrets.mean())} ± {_number(half_interval(result.regrets))}"
    return text.removesuffix(" ± n/a")
