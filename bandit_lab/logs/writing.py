"""Writing the rounds of a run as a log."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import xxhash

from bandit_envs import BlockSpace, ContextSpace
from bandit_envs.readers.tables import LIST_SEPARATOR
from bandit_lab.logs.arms import arms_path
from bandit_lab.logs.table_writer import Rows, rows_to


def write_log(path: str | Path, rounds: Iterable[Any], env: gym.Env) -> None:
    """Write the rounds of `agents.play(env, agent, propensities=True)` as CSV, TSV or Parquet.

    Arms that have tensors of their own are written once each, to the log's arms file.
    """
    path = Path(path)
    with rows_to(path) as log, rows_to(arms_path(path)) as arms_file:
        catalogue = _Catalogue(arms_file)
        for time, played in enumerate(rounds, start=1):
            context, arms = _parts(played.arms, env)
            ids = catalogue.ids(arms)
            offered = ids if played.mask is None else ids[np.asarray(played.mask, bool)]
            log.add(
                time=time,
                offered=LIST_SEPARATOR.join(map(str, offered)),
                action=int(ids[played.action]),
                reward=float(played.reward),
                propensity=float("nan" if played.propensity is None else played.propensity),
                context=context,
            )


def _parts(observation: Any, env: Any) -> tuple[np.ndarray | None, Iterable[np.ndarray | None]]:
    """What the arms share, and what each has of its own."""
    space, nothing = env.observation_space, [None] * int(env.action_space.n)
    if isinstance(observation, dict) and observation.keys() == {"context", "arms"}:
        return observation["context"], observation["arms"]
    if not isinstance(observation, np.ndarray):
        raise ValueError(f"a log holds arrays, or a Dict of context and arms, not {space}")
    if isinstance(space, BlockSpace):
        return observation[0, 0], nothing
    if isinstance(space, ContextSpace) or observation.ndim < 2 or len(observation) != len(nothing):
        return observation, nothing
    return None, observation


class _Catalogue:
    """Numbers the arms as they first appear, and writes each to the arms file once."""

    def __init__(self, file: Rows) -> None:
        self._file = file
        self._ids: dict[tuple[bytes, int], int] = {}

    def ids(self, arms: Iterable[np.ndarray | None]) -> np.ndarray:
        copies: Counter[bytes] = Counter()  # Equal arms in one round still need an id each.
        ids = []
        for arm in arms:
            content = b"" if arm is None else xxhash.xxh3_128_digest(arm.tobytes())
            copies[content] += 1
            if (key := (content, copies[content])) not in self._ids:
                self._ids[key] = len(self._ids)
                self._file.add(id=self._ids[key], features=arm)
            ids.append(self._ids[key])
        return np.array(ids)
