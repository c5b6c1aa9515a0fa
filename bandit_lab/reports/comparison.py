"""The comparison as a paper prints it: agents by tasks, in LaTeX and in Markdown."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bandit_lab.reports.escaping import latex, markdown
from bandit_lab.reports.results import Result, group, half_interval
from bandit_lab.reports.selection import Selection

FEWEST_SEEDS = 3  # Two differences are too often equal by chance, which would look like certainty.
NOTE = (
    "Mean regret, with its 95% interval over seeds. The lowest is in bold only if a paired t-test "
    "over shared seeds puts it below every other agent at the 5% level."
)
HELD_OUT = " Where settings were varied, they were chosen on other seeds than those reported."
OPTIMISTIC = " Where settings were varied, some were chosen on the seeds reported, which flatters."


class Column(NamedTuple):
    title: str
    results: dict[str, Result]  # By player.
    winner: str | None


class Comparison:
    """Each agent's result on each task. After a grid, that of the seeds which chose nothing."""

    def __init__(self, selections: list[Selection]) -> None:
        self.columns, self.note = [], NOTE
        for task in group(selections, lambda selection: selection.best_of_grid.task).values():
            tuned = [selection for selection in task if selection.tried > 1]
            shown = [(tuned and s.held_out) or s.best_of_grid for s in task]
            fair = all(selection.held_out for selection in tuned)
            results = {result.player: result for result in shown}
            self.columns.append(Column(shown[0].title, results, winner(shown) if fair else None))
            if tuned and OPTIMISTIC not in self.note:
                self.note = NOTE + (HELD_OUT if fair else OPTIMISTIC)
        places = [
            (player, result.run.told, place / len(column.results))
            for column in self.columns
            for place, (player, result) in enumerate(column.results.items())
        ]
        ranks = group(places, lambda entry: entry[0])
        self.players = sorted(ranks, key=lambda p: np.mean([r[1:] for r in ranks[p]], 0).tolist())

    def as_latex(self) -> str:
        """A `tabular` that needs no package, for `\\input`."""
        rows = self._rows(latex, r"\textbf{{{}}}", r" $\pm$ ")
        head, *body, seeds = (" & ".join(row) + r" \\" for row in rows)
        begin = rf"\begin{{tabular}}{{l{'r' * len(self.columns)}}}"
        lines = [r"\hline", head, r"\hline", *body, r"\hline", seeds, r"\hline"]
        return "\n".join([f"% {self.note}", begin, *lines, r"\end{tabular}", ""])

    def as_markdown(self) -> str:
        head, *body = self._rows(markdown, "**{}**", " ± ")
        rows = [head, [":--", *["--:"] * len(self.columns)], *body]
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{self.note}\n"

    def _rows(self, escape: Callable[[str], str], bold: str, sign: str) -> list[list[str]]:
        def cell(column: Column, player: str) -> str:
            if player not in column.results:
                return ""
            regrets, digits = column.results[player].regrets, _decimals(column)
            mean = (bold if player == column.winner else "{}").format(
                f"{regrets.mean():,.{digits}f}"
            )
            return mean + (
                f"{sign}{half_interval(regrets):,.{digits}f}" if len(regrets) > 1 else ""
            )

        counts = [sorted({len(r.seeds) for r in c.results.values()}) for c in self.columns]
        return [
            ["agent", *(escape(column.title) for column in self.columns)],
            *([escape(p), *(cell(column, p) for column in self.columns)] for p in self.players),
            ["seeds", *(f"{n[0]} to {n[-1]}" if len(n) > 1 else str(n[0]) for n in counts)],
        ]


def winner(results: list[Result]) -> str | None:
    """The player that is significantly below each other. One that is told the arm takes no part."""
    ranked = sorted((r for r in results if not r.run.told), key=lambda r: r.regrets.mean())
    wins = len(ranked) > 1 and all(_beats(ranked[0], other) for other in ranked[1:])
    return ranked[0].player if wins else None


def _beats(one: Result, other: Result) -> bool:
    """The two-sided paired t-test: the 95% interval of the differences lies above zero."""
    shared = {*one.seeds} & {*other.seeds}
    gains = other.on_seeds(shared).regrets - one.on_seeds(shared).regrets
    return len(shared) >= FEWEST_SEEDS and bool(gains.mean() > half_interval(gains))


def _decimals(column: Column) -> int:
    """Enough for three significant digits in the column's smallest mean, and at most three."""
    means = [abs(result.regrets.mean()) for result in column.results.values()]
    return int(np.clip(2 - np.floor(np.log10(min(filter(None, means), default=100))), 0, 3))
