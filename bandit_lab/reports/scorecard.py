"""The check-up's score card: each agent against random play and the best simple baseline."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bandit_envs.checkup import PROBLEMS
from bandit_lab.reports.results import Result, group
from bandit_lab.reports.tables import Row, Table
from bandit_lab.runs.checkup import BASELINES, RANDOM

NAMES = {problem.id: problem.name for problem in PROBLEMS.values()}
TITLE = "Check-up: regret as a percentage of random play's, with the worst seed's in brackets"
WIDEST = 1.3  # A figure's axis ends at this share of random play's regret.
IN_BAR: Any = {
    "ha": "right",
    "va": "center",
    "size": "x-small",
    "bbox": {"fc": "w", "lw": 0, "pad": 1},
}


@dataclass(frozen=True)
class Line:
    """One problem's results, by the name of their player."""

    problem: str
    random: Result
    players: dict[str, Result]

    @property
    def baseline(self) -> Result | None:
        simple = [result for result in self.players.values() if _is_baseline(result)]
        return min(simple, key=lambda result: self.shares(result).mean(), default=None)

    def shares(self, result: Result) -> np.ndarray:
        """Each seed's regret, over random play's mean."""
        return result.regrets / (self.random.regrets.mean() or np.nan)

    def against_baseline(self, result: Result) -> float:
        """Its regret over the best baseline's, on the seeds that both have."""
        if not self.baseline or not (seeds := {*result.seeds} & {*self.baseline.seeds}):
            return np.nan
        own, best = (r.on_seeds(seeds).regrets.sum() for r in (result, self.baseline))
        return own / best if best else np.inf if own else 1.0


class ScoreCard:
    """The check-up's problems that random play has taken too. The `other` results are left."""

    def __init__(self, results: list[Result]) -> None:
        self.lines: list[Line] = []
        self.other: list[Result] = []
        tasks = list(group(results, lambda result: result.task).values())
        for members in tasks:
            run, random = members[0].run, [r for r in members if r.run.agent == RANDOM]
            if run.env not in NAMES or not random or len(members) == len(random):
                self.other += members
                continue
            alone = sum(other[0].run.env == run.env for other in tasks) == 1
            players = {r.label: r for r in members if r.run.agent != RANDOM}
            usual = alone and members[0].heading == members[0].task
            name = members[0].called(NAMES[run.env]) if usual else members[0].heading
            self.lines.append(Line(name, random[0], players))
        self.lines.sort(key=lambda line: list(NAMES).index(line.random.run.env))
        simple = {k: _is_baseline(r) for line in self.lines for k, r in line.players.items()}
        self.players = sorted(simple, key=lambda name: (simple[name], name))
        self.tested = [name for name in self.players if not simple[name]]

    def table(self) -> Table:
        return {TITLE: [self._row(line) for line in self.lines]} if self.lines else {}

    def figure(self) -> Figure:
        """A panel for each player, and in it a bar for each problem."""
        columns = min(len(self.players), 4)
        rows = -(-len(self.players) // columns)
        size = 1.6 + 2.5 * max(columns, 2), rows * (0.8 + 0.2 * len(self.lines)) + 0.4
        figure = Figure(figsize=size, layout="constrained")
        for place, player in enumerate(self.players):
            axes = figure.add_subplot(rows, columns, place + 1)
            self._draw(axes, player)
            axes.tick_params(labelleft=place % columns == 0, left=False)
        handles = figure.axes[0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=4)
        return figure

    def _row(self, line: Line) -> Row:
        row = {"problem": line.problem, "random's regret": f"{line.random.regrets.mean():,.0f}"}
        for player in self.players:
            shares = 100 * line.shares(result) if (result := line.players.get(player)) else None
            row[player] = "" if shares is None else f"{shares.mean():.0f} ({shares.max():.0f})"
        row["best baseline"] = line.baseline.label if line.baseline else ""
        for player in self.tested:
            ratio = line.against_baseline(line.players[player]) if row[player] else np.nan
            row[f"{player} ÷ best"] = "" if np.isnan(ratio) else f"{ratio:.2f}"
        return row

    def _draw(self, axes: Axes, player: str) -> None:
        means, worst, best = np.full((3, len(self.lines)), np.nan)
        for i, line in enumerate(self.lines):
            if player in line.players:
                shares = line.shares(line.players[player])
                means[i], worst[i] = shares.mean(), shares.max()
            if line.baseline:
                best[i] = line.shares(line.baseline).mean()
        y = np.arange(len(self.lines))
        colour = "#7fa8d9" if player in self.tested else "#c4c4c4"
        axes.barh(y, means, height=0.7, color=colour, label="mean")
        axes.hlines(y, means, worst, color="#333333", linewidth=0.8)
        axes.plot(worst.clip(max=WIDEST), y, ".", c="#333333", clip_on=False, label="worst seed")
        axes.plot(best, y, "|", c="#c0392b", ms=11, mew=2, label="best baseline")
        axes.axvline(1, color="#333333", linestyle=":", linewidth=1, label="random play")
        for i in np.flatnonzero(worst > WIDEST).tolist():
            axes.text(WIDEST - 0.04, i, f"{worst[i]:.0%}", **IN_BAR)
        axes.set(title=player, xlabel="regret, of random play's")
        axes.set(xlim=(0, WIDEST), ylim=(len(y) - 0.4, -0.6), xticks=[0, 0.5, 1])
        axes.set_yticks(y, [line.problem for line in self.lines])
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(False)


def is_yardstick(result: Result) -> bool:
    """Whether a score card needs it to judge the others."""
    return result.run.env in NAMES and (result.run.agent == RANDOM or _is_baseline(result))


def _is_baseline(result: Result) -> bool:
    run = result.run
    changed = run.preset != "default" or run.told or run.overrides.keys() - {"device"}
    return run.agent in BASELINES and not changed
