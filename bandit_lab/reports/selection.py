"""Choosing each agent's best setting without being flattered by the choice."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bandit_lab.reports.results import Result, grids, group

MARK, MARK_MEANS = "†", "no seed held out"


@dataclass(frozen=True)
class Selection:
    tried: int
    best_of_grid: Result  # Chosen and reported on the same seeds, as in the paper: optimistic.
    tune_seeds: list[int]
    held_out: Result | None  # Chosen on `tune_seeds`, and holding only the other seeds.
    after_grid: bool  # Some agent has several settings on this task.

    @property
    def reported(self) -> Result:
        """What stands for the agent in the regret figures and in the comparison."""
        return self.held_out if self.after_grid and self.held_out else self.best_of_grid

    @property
    def marked(self) -> bool:
        """Whether it has to be reported on seeds that choose settings."""
        return self.after_grid and not self.held_out


def select(results: list[Result], tune_seeds: Sequence[int] | None = None) -> list[Selection]:
    """A selection for each agent and task, by task and then by the regret reported.

    All agents on a task share one split. By default the first half of its grids' seeds choose.
    """
    known = [result for result in results if not np.isnan(result.regrets).any()]
    selections = []
    for members in group(known, lambda result: result.task).values():
        tuned = [result for rivals in grids(members) if len(rivals) > 1 for result in rivals]
        seeds = sorted(_seeds(tuned or members))
        tune = set(tune_seeds or seeds[: len(seeds) // 2])
        selections += [_select(rivals, tune, bool(tuned)) for rivals in grids(members)]
    if tune_seeds:
        if not set(tune_seeds) <= _seeds(known) or not any(s.held_out for s in selections):
            raise ValueError(
                "--tune-seeds must be seeds that were run, and leave some to report on"
            )
        if not any(selection.after_grid for selection in selections):
            warnings.warn("--tune-seeds has no effect: no agent has two settings", stacklevel=1)
    return sorted(selections, key=lambda s: (s.reported.task, s.reported.regrets.mean()))


def best(results: list[Result]) -> Result:
    """Judged on the seeds that all have finished, if there are any: some seeds are easier."""
    shared = set.intersection(*(set(result.seeds.tolist()) for result in results))
    return min(results, key=lambda r: r.on_seeds(shared or r.seeds).regrets.mean())


def _select(rivals: list[Result], split: set[int], after_grid: bool) -> Selection:
    tune, others = sorted(_seeds(rivals) & split), _seeds(rivals) - split
    candidates = [result for result in rivals if set(tune) < set(result.seeds)]
    if not candidates or (len(rivals) > 1 and not tune):
        return Selection(len(rivals), best(rivals), [], None, after_grid)
    # Results come sorted by regret on all seeds, which must not break a tie here.
    chosen = min(candidates, key=lambda r: (r.on_seeds(tune).regrets.sum(), r.usual.setting))
    return Selection(len(candidates), best(candidates), tune, chosen.on_seeds(others), after_grid)


def _seeds(results: list[Result]) -> set[int]:
    return {int(seed) for result in results for seed in result.seeds}
