"""Finished runs, gathered over their seeds into one result for each configuration."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy.special import stdtrit

from bandit_lab.runs.records import Record, Run, spell

CURVE_POINTS = 250
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Result:
    """One configuration. Its arrays have a row for each of the S seeds."""

    run: Run
    seeds: np.ndarray  # (S,)
    curves: np.ndarray  # (S, P): cumulative regret at `curve_rounds`.
    rewards: np.ndarray  # (S,)
    seconds: np.ndarray  # (S,)
    threads: np.ndarray  # (S,)
    shown: tuple[str, ...] = ()  # The settings that tell it from the others.

    @property
    def regrets(self) -> np.ndarray:
        return self.curves[:, -1]

    @property
    def task(self) -> str:
        """What was played. Only results of the same task can be compared."""
        delay = {"delay": self.run.delay} if self.run.delay else {}
        name = f"{self.run.env} {spell(self.run.env_settings | delay)}".strip()
        return f"{name}, {self.run.rounds:,} rounds"

    @property
    def player(self) -> str:
        preset = self.run.preset
        return self.run.agent if preset == "default" else f"{self.run.agent} ({preset})"

    @property
    def setting(self) -> str:
        return spell({key: self.run.settings[key] for key in self.shown})

    @property
    def label(self) -> str:
        return f"{self.player} {self.setting}".strip()

    def on_seeds(self, seeds: Iterable[int]) -> "Result":
        rows = np.isin(self.seeds, list(seeds))
        arrays: dict[str, Any] = {
            key: value[rows] for key, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    def summary(self) -> dict[str, Any]:
        """The object that --json prints. An unknown figure is None."""
        run = self.run
        figures = {
            "regret_mean": self.regrets.mean(),
            "regret_ci": half_interval(self.regrets),
            "reward_mean": self.rewards.mean(),
            "seconds_mean": self.seconds.mean(),
        }
        return {
            "env": run.env,
            "env_settings": run.env_settings,
            "agent": run.agent,
            "preset": run.preset,
            "settings": run.settings,
            "rounds": run.rounds,
            "delay": run.delay,
            "seeds": self.seeds.tolist(),
            **{key: None if np.isnan(value) else float(value) for key, value in figures.items()},
            "threads": sorted(set(self.threads.tolist())),
        }


def gather(records: Iterable[Record]) -> list[Result]:
    """One result for each configuration, by task and then by regret."""
    rows: dict[str, dict[int, tuple[Any, ...]]] = defaultdict(dict)
    runs = {}
    for record in records:  # One at a time: a sweep's records together are gigabytes.
        run = runs[record.run.configuration] = record.run
        curve = np.cumsum([0, *record.regrets])[curve_rounds(run.rounds)]
        row = (run.seed, curve, sum(record.rewards), record.seconds, record.threads)
        rows[run.configuration][run.seed] = row

    results = []
    for configuration, by_seed in rows.items():
        columns = zip(*(by_seed[seed] for seed in sorted(by_seed)), strict=True)
        seeds, curves, rewards, seconds, threads = map(np.array, columns)
        results.append(Result(runs[configuration], seeds, curves, rewards, seconds, threads))

    labelled = []
    for rivals in grids(results):
        keys = set(varied(rivals)).union(*(result.run.overrides for result in rivals))
        labelled += [replace(r, shown=tuple(keys & r.run.settings.keys())) for r in rivals]
    return sorted(labelled, key=lambda r: (r.task, np.nan_to_num(r.regrets.mean()), r.player))


def grids(results: Iterable[Result]) -> list[list[Result]]:
    """The results of one agent on one task, for each such pair."""
    return list(group(results, lambda result: (result.task, result.player)).values())


def varied(results: list[Result]) -> list[str]:
    """The settings that differ among these results. One that is in force only for some of them
    differs by its absence only if the user gave it."""
    settings = [result.run.settings for result in results]
    given = {"warm_start"}.union(*(result.run.overrides for result in results))
    values = {
        key: [s.get(key) for s in settings if key in s or key in given]
        for key in sorted(set().union(*settings))
    }
    return [key for key, found in values.items() if any(value != found[0] for value in found)]


def group(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def curve_rounds(rounds: int) -> np.ndarray:
    """The rounds at which curves are kept, from 0 to the last."""
    return np.linspace(0, rounds, min(rounds, CURVE_POINTS) + 1).round().astype(int)


def half_interval(values: np.ndarray) -> np.ndarray:
    """Half the width of Student's 95% interval for the mean along axis 0; NaN for one value.

    >>> half_interval(np.array([1, 2, 3])).round(3)
    np.float64(2.484)
    """
    count = len(values)
    if count < 2:
        return np.full(values.shape[1:], np.nan)
    return stdtrit(count - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(count)
