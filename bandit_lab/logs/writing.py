"""Writing the rounds of a run as a log."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import xxhash

from bandit_envs import BlockSpace, Catalogue, ContextSpace, ItemSpace
from bandit_envs.readers.tables import LIST_SEPARATOR, is_parquet
from bandit_envs.readers.tables.table import as_id
from bandit_lab.logs.arms import arms_path
from bandit_lab.logs.table_writer import TEXT_SEPARATORS, Rows, rows_to


def write_log(path: str | Path, rounds: Iterable[Any], env: gym.Env) -> None:
    """Write the rounds of `agents.play(env, agent, propensities=True)` as CSV, TSV or Parquet.

    Arms that have tensors of their own are written once each, to the log's arms file. The items
    of a catalogue keep their ids.
    """
    path = Path(path)
    space = env.observation_space
    space = space.get("arms", space) if isinstance(space, gym.spaces.Dict) else space
    items = space.catalogue if isinstance(space, ItemSpace) else None
    with rows_to(path) as log, rows_to(arms_path(path)) as arms_file:
        names = _NumberedArms(arms_file) if items is None else _Items(arms_file, items, path)
        for time, played in enumerate(rounds, start=1):
            context, arms = _parts(played.arms, env)
            ids = names.ids(arms)
            offered = ids if played.mask is None else ids[np.asarray(played.mask, bool)]
            log.add(
                time=time,
                offered=LIST_SEPARATOR.join(map(str, offered)),
                action=ids.item(played.action),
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

    def __init__(self, file: Rows, catalogue: Catalogue, log: Path) -> None:
        self._file, self._catalogue = file, catalogue
        self._ids = np.array(catalogue.ids, object)
        self._written = np.zeros(len(catalogue), bool)
        _check_ids(catalogue.ids, log)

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


def _check_ids(ids: Iterable[str], log: Path) -> None:
    """Refuse ids that would not be read back as the same arms."""
    marks = "" if is_parquet(log) else TEXT_SEPARATORS[log.suffix.lower()] + '"\r\n'
    seen: dict[str, str] = {}
    for name in ids:
        if LIST_SEPARATOR in name:
            raise ValueError(f"a log lists ids as a{LIST_SEPARATOR}b, so it cannot hold {name!r}")
        if any(mark in name for mark in marks):
            raise ValueError(f"{log.name} cannot hold the id {name!r}; write a .parquet log")
        if (other := seen.setdefault(as_id(name), name)) != name:
            raise ValueError(f"a log cannot tell the id {name!r} from {other!r}")
