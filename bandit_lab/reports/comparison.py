"""The comparison as a paper prints it: agents by tasks, in LaTeX and in Markdown."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bandit_lab.reports.escaping import latex, markdown
from bandit_lab.reports.results import Result, group, half_interval, ranking
from bandit_lab.reports.selection import MARK, MARK_MEANS, Selection

FEWEST_SEEDS = 3  # Two differences are too often equal by chance, which would look like certainty.
NOTE = (
    "Mean regret, with its 95% interval over seeds. The lowest is in bold only if a paired t-test "
    "over shared seeds puts it below every other agent at the 5% level."
)
HELD_OUT = " Where settings were varied, they were chosen on other seeds than those reported."
MARKED = (
    f" {MARK} has {MARK_MEANS}, so it is reported on all its seeds, which flatters a setting that "
    "was chosen on them. Its column has no winner."
)


class Column(NamedTuple):
    title: str
    results: dict[str, Result]  # By caption.
    marked: set[str]
    winner: str | None


class Comparison:
    """Each agent's result on each task. After a grid, that of the seeds which chose nothing."""

    def __init__(self, selections: list[Selection]) -> None:
        tasks = group(selections, lambda selection: selection.reported.task)
        self.columns = [_column(task) for task in tasks.values()]
        self.players = ranking((s.reported for s in selections), lambda result: result.caption)
        self.has_marks = any(column.marked for column in self.columns)
        held_out = any(s.after_grid and s.tune_seeds for s in selections)
        self.note = NOTE + HELD_OUT * held_out + MARKED * self.has_marks

    def as_latex(self) -> str:
        """A `tabular` that needs no package, for `\\input`."""
        rows = self._rows(latex, r"\textbf{{{}}}", r" $\pm$ ", r"$^\dagger$")
        head, *body, seeds = (" & ".join(row) + r" \\" for row in rows)
        begin = rf"\begin{{tabular}}{{l{'r' * len(self.columns)}}}"
        lines = [r"\hline", head, r"\hline", *body, r"\hline", seeds, r"\hline"]
        if self.has_marks:  # The note is only a comment here.
            lines += [rf"\multicolumn{{{len(self.columns) + 1}}}{{l}}{{\dag\ {MARK_MEANS}}} \\"]
        return "\n".join([f"% {self.note}", begin, *lines, r"\end{tabular}", ""])

    def as_markdown(self) -> str:
        head, *body = self._rows(markdown, "**{}**", " ± ", MARK)
        rows = [head, [":--", *["--:"] * len(self.columns)], *body]
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{self.note}\n"

    def _rows(
        self, escape: Callable[[str], str], bold: str, sign: str, mark: str
    ) -> list[list[str]]:
        def cell(column: Column, player: str) -> str:
            if player not in column.results:
                return ""
            regrets, digits = column.results[player].regrets, _decimals(column)
            mean = (bold if player == column.winner else "{}").format(
                f"{regrets.mean():,.{digits}f}"
            )
            interval = f"{sign}{half_interval(regrets):,.{digits}f}" if len(regrets) > 1 else ""
            return mean + interval + mark * (player in column.marked)

        counts = [sorted({len(r.seeds) for r in c.results.values()}) for c in self.columns]
        return [
            ["agent", *(escape(column.title) for column in self.columns)],
            *([escape(p), *(cell(column, p) for column in self.columns)] for p in self.players),
            ["seeds", *(f"{n[0]} to {n[-1]}" if len(n) > 1 else str(n[0]) for n in counts)],
        ]


def _column(selections: list[Selection]) -> Column:
    shown = [selection.reported for selection in selections]
    marked = {selection.reported.caption for selection in selections if selection.marked}
    results = {result.caption: result for result in shown}
    return Column(shown[0].title, results, marked, None if marked else winner(shown))


def winner(results: list[Result]) -> str | None:
    """The player that is significantly below each other. One that is told the arm takes no part."""
    ranked = sorted((r for r in results if not r.run.told), key=lambda r: r.regrets.mean())
    wins = len(ranked) > 1 and all(_beats(ranked[0], other) for other in ranked[1:])
    return ranked[0].caption if wins else None


def _beats(one: Result, other: Result) -> bool:
    """The two-sided paired t-test: the 95% interval of the differences lies above zero."""
    shared = {*one.seeds} & {*other.seeds}
    gains = other.on_seeds(shared).regrets - one.on_seeds(shared).regrets
    return len(shared) >= FEWEST_SEEDS and bool(gains.mean() > half_interval(gains))


def _decimals(column: Column) -> int:
    """Enough for three significant digits in the column's smallest mean, and at most three."""
    means = [abs(result.regrets.mean()) for result in column.results.values()]
    return int(np.clip(2 - np.floor(np.log10(min(filter(None, means), default=100))), 0, 3))
