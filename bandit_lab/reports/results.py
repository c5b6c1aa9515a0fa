"""Finished runs, gathered over their seeds into one result for each configuration."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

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
    folders: np.ndarray  # (S,)
    origin: str = ""  # Its folder, if another holds the same runs with other outcomes.
    version: str = ""  # That of its data, if the task was also played on other versions.
    shown: tuple[str, ...] = ()  # The settings that tell it from the others.
    contrast: tuple[str, ...] = ()  # The facts that tell its task from others on the environment.
    names: Mapping[str, str] = field(default_factory=dict)  # The user's own, by the usual ones.

    @property
    def regrets(self) -> np.ndarray:
        return self.curves[:, -1]

    @property
    def task(self) -> str:
        """What was played. Only results of the same task can be compared."""
        facts = {key: value for key, value in self.facts.items() if key != "rounds"}
        return f"{self.run.env} {spell(facts)}".strip() + f", {self.run.rounds:,} rounds"

    @property
    def facts(self) -> dict[str, Any]:
        """What, beside the environment's id, makes the task."""
        extras = {"rounds": self.run.rounds, "delay": self.run.delay, "data": self.version}
        return self.run.env_settings | {key: value for key, value in extras.items() if value}

    @property
    def usual(self) -> "Result":
        """Without the user's names."""
        return replace(self, names={})

    def called(self, name: str) -> str:
        return self.names.get(name, name)

    @property
    def title(self) -> str:
        """The task in short, above a panel or a column."""
        facts = spell({key: self.facts[key] for key in self.contrast})
        whole = self.names.get(self.task) or self.names.get(f"{self.run.env} {facts}".strip())
        return whole or f"{self.called(self.run.env)} {facts}".strip()

    @property
    def heading(self) -> str:
        """The task in full, unless the user has named it."""
        if self.title == self.usual.title:
            return self.task
        return self.names.get(self.task, f"{self.title}, {self.run.rounds:,} rounds")

    @property
    def player(self) -> str:
        run = self.run
        notes = [run.preset * (run.preset != "default"), "told the arm" * run.told, self.origin]
        note = f" ({', '.join(filter(None, notes))})" if any(notes) else ""
        return self.names.get(run.agent + note, self.called(run.agent) + note)

    @property
    def setting(self) -> str:
        return spell({self.called(key): self.run.settings[key] for key in self.shown})

    @property
    def label(self) -> str:
        """The player with its setting."""
        return self._own_label or f"{self.player} {self.setting}".strip()

    @property
    def caption(self) -> str:
        """What it is called where it alone stands for its player."""
        return self._own_label or self.player

    @property
    def _own_label(self) -> str:
        return self.names.get(self.usual.label, "") if self.names else ""

    def on_seeds(self, seeds: Iterable[int]) -> "Result":
        rows = np.isin(self.seeds, list(seeds))
        arrays: dict[str, Any] = {
            key: value[rows] for key, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    def configuration(self) -> dict[str, Any]:
        """What was played, and by whom."""
        keys = "env env_settings data agent preset told settings rounds delay"
        return {key: getattr(self.run, key) for key in keys.split()}

    def summary(self) -> dict[str, Any]:
        """The object that --json prints. An unknown figure is None."""
        figures = {
            "regret_mean": self.regrets.mean(),
            "regret_ci": half_interval(self.regrets),
            "reward_mean": self.rewards.mean(),
            "seconds_mean": self.seconds.mean(),
        }
        return {
            **self.configuration(),
            "seeds": self.seeds.tolist(),
            **{key: None if np.isnan(value) else float(value) for key, value in figures.items()},
            "threads": sorted(set(self.threads.tolist())),
        }


class _Seed(NamedTuple):
    """What a result keeps of one record. A sweep's records together are gigabytes."""

    run: Run
    curve: np.ndarray
    reward: float
    seconds: float
    threads: int
    folder: Path


def gather(records: Iterable[Record]) -> list[Result]:
    """One result for each configuration, by task and then by regret."""
    by_configuration = group(map(_seed, records), lambda s: (s.run.configuration, s.run.data))
    results = [
        _result(seeds, origin)
        for same in by_configuration.values()
        for origin, seeds in _without_repeats(same).items()
    ]
    versions = Counter(task for task, _ in {(r.task, r.run.data) for r in results})
    results = [
        replace(r, version=r.run.data or "unknown") if versions[r.task] > 1 else r for r in results
    ]

    labelled, tasks = [], list({result.task: result for result in results}.values())
    for rivals in grids(results):
        keys = set(varied(rivals)).union(*(result.run.overrides for result in rivals))
        contrast = _contrast(rivals[0], tasks)
        labelled += [
            replace(r, shown=tuple(keys & r.run.settings.keys()), contrast=contrast) for r in rivals
        ]
    return sorted(labelled, key=lambda r: (r.task, np.nan_to_num(r.regrets.mean()), r.player))


def _contrast(result: Result, tasks: list[Result]) -> tuple[str, ...]:
    others = [task.facts for task in tasks if task.run.env == result.run.env]
    return tuple(k for k, v in result.facts.items() if any((k, v) not in o.items() for o in others))


def _seed(record: Record) -> _Seed:
    curve = np.cumsum([0, *record.regrets])[curve_rounds(record.run.rounds)]
    totals = sum(record.rewards), record.seconds, record.threads
    return _Seed(record.run, curve, *totals, record.folder)


def _without_repeats(seeds: list[_Seed]) -> dict[str, list[_Seed]]:
    """One configuration's runs. Where a seed has two outcomes, they go by their folders."""
    outcomes = group(seeds, lambda seed: (seed.run.seed, seed.curve.tobytes(), seed.reward))
    if len(outcomes) == len({seed.run.seed for seed in seeds}):
        for first, *copies in outcomes.values():
            for copy in copies:
                warnings.warn(f"{copy.folder} repeats {first.folder}; it counts once", stacklevel=1)
        return {"": [first for first, *_ in outcomes.values()]}
    if len({(seed.folder.parent, seed.run.seed) for seed in seeds}) == len(seeds):
        return group(seeds, lambda seed: str(seed.folder.parent))
    return group(seeds, lambda seed: str(seed.folder))


def _result(seeds: list[_Seed], origin: str) -> Result:
    runs, *columns = zip(*sorted(seeds, key=lambda seed: seed.run.seed), strict=True)
    curves, rewards, seconds, threads, folders = map(np.array, columns)
    numbers = np.array([run.seed for run in runs])
    return Result(runs[-1], numbers, curves, rewards, seconds, threads, folders, origin)


def grids(results: Iterable[Result]) -> list[list[Result]]:
    """The results of one agent on one task, for each such pair."""
    return list(group(results, lambda result: (result.task, result.player)).values())


def ranking(results: Iterable[Result], name: Callable[[Result], str]) -> list[str]:
    """The names by their mean place over the tasks: lowest regret first, and references last."""
    places: dict[str, list[tuple[bool, float]]] = {}
    for members in group(results, lambda result: result.task).values():
        for place, result in enumerate(sorted(members, key=lambda r: r.regrets.mean())):
            places.setdefault(name(result), []).append((result.run.told, place / len(members)))
    return sorted(places, key=lambda name: np.mean(places[name], axis=0).tolist())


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
