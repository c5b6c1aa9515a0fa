"""Writing the rounds of a run as a log."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import xxhash

from bandit_envs import BlockSpace, Catalogue, ContextSpace, ItemSpace
from bandit_lab.logs.arms import arms_path
from bandit_lab.logs.ids import check_ids, join_ids
from bandit_lab.logs.table_writer import Rows, rows_to


def write_log(path: str | Path, rounds: Iterable[Any], env: gym.Env) -> None:
    """Write the rounds of `agents.play(env, agent, propensities=True)` as CSV, TSV or Parquet.

    Arms that have tensors of their own are written once each, to the log's arms file. The items
    of a catalogue keep their ids.
    """
    path = Path(path)
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise ValueError(f"a log holds a choice among arms, not actions in {env.action_space}")
    space, first = env.observation_space, int(env.action_space.start)
    space = space.get("arms", space) if isinstance(space, gym.spaces.Dict) else space
    items = space.catalogue if isinstance(space, ItemSpace) else None
    with rows_to(path) as log, rows_to(arms_path(path)) as arms_file:
        names = _NumberedArms(arms_file) if items is None else _Items(arms_file, items)
        for time, played in enumerate(rounds, start=1):
            context, arms = _parts(played.arms, env)
            ids = names.ids(arms)
            offered = ids if played.mask is None else ids[np.asarray(played.mask, bool)]
            log.add(
                time=time,
                offered=join_ids(map(str, offered)),
                action=ids.item(played.action - first),
                reward=float(played.reward),
                propensity=float("nan" if played.propensity is None else played.propensity),
                context=context,
            )


def _parts(observation: Any, env: Any) -> tuple[np.ndarray | None, Iterable[np.ndarray | None]]:
    """What the arms share, and what each has of its own."""
    space, nothing = env.observation_space, [None] * int(env.action_space.n)
    if isinstance(observation, dict) and observation.keys() == {"context", "arms"}:
        return np.asarray(observation["context"]), np.asarray(observation["arms"])
    if not isinstance(observation, np.ndarray) or not observation.ndim:
        try:  # Another package's observation, such as a state's number or a tuple.
            return np.asarray(gym.spaces.flatten(space, observation), np.float32), nothing
        except (NotImplementedError, TypeError, ValueError):
            raise ValueError(f"a log cannot hold the observations of {space}") from None
    if isinstance(space, ItemSpace):
        return None, observation
    if isinstance(space, BlockSpace):
        return observation[0, 0], nothing
    if isinstance(space, ContextSpace) or observation.ndim < 2 or len(observation) != len(nothing):
        return observation, nothing
    return None, observation


class _NumberedArms:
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


class _Items:
    """Gives the ids of a catalogue's rows, and writes each item to the arms file once."""

    def __init__(self, file: Rows, catalogue: Catalogue) -> None:
        self._file, self._catalogue = file, catalogue
        self._ids = np.array(catalogue.ids, object)
        self._written = np.zeros(len(catalogue), bool)
        check_ids(catalogue.ids)

    def ids(self, arms: Any) -> np.ndarray:
        rows = np.asarray(arms)
        for row in dict.fromkeys(rows[~self._written[rows]].tolist()):
            self._file.add(id=self._ids[row], features=self._tensor(row))
        self._written[rows] = True
        return self._ids[rows]

    def _tensor(self, row: int) -> np.ndarray | None:
        """The item's picture, or else its features: an arm of a log has one tensor."""
        if self._catalogue.pictures is not None:
            return self._catalogue.pictures_at([row])[0] / np.float32(255)
        return self._catalogue.features[row] if self._catalogue.feature_names else None
