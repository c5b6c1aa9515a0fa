"""Choosing each agent's best setting without being flattered by the choice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bandit_lab.reports.results import Result, grids


@dataclass(frozen=True)
class Selection:
    tried: int
    best_of_grid: Result  # Chosen and reported on the same seeds, as in the paper: optimistic.
    tune_seeds: list[int]
    held_out: Result | None  # Chosen on `tune_seeds`, and holding only the other seeds.


def select(results: list[Result], tune_seeds: Sequence[int] | None = None) -> list[Selection]:
    """A selection for each agent and task. By default the first half of its seeds choose."""
    known = [result for result in results if not np.isnan(result.regrets).any()]
    selections = [_select(rivals, tune_seeds) for rivals in grids(known)]
    if tune_seeds and not any(selection.held_out for selection in selections):
        raise ValueError("--tune-seeds must be seeds that were run, and leave some to report on")
    return selections


def best(results: list[Result]) -> Result:
    """Judged on the seeds that all have finished, if there are any: some seeds are easier."""
    shared = set.intersection(*(set(result.seeds.tolist()) for result in results))
    return min(results, key=lambda r: r.on_seeds(shared or r.seeds).regrets.mean())


def _select(rivals: list[Result], tune_seeds: Sequence[int] | None) -> Selection:
    seeds = sorted({int(seed) for result in rivals for seed in result.seeds})
    tune = sorted(set(tune_seeds or seeds[: len(seeds) // 2]))
    candidates = [result for result in rivals if tune and set(tune) < set(result.seeds)]
    if not candidates:
        return Selection(len(rivals), best(rivals), [], None)
    # Results come sorted by regret on all seeds, which must not break a tie here.
    chosen = min(candidates, key=lambda r: (r.on_seeds(tune).regrets.mean(), r.setting))
    return Selection(len(candidates), best(candidates), tune, chosen.on_seeds({*seeds} - {*tune}))
