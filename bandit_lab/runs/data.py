"""A hash of the user's files that an environment reads, so that changed data is another task."""

import functools
import hashlib
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import xxhash

from bandit_envs.base import Bandit
from bandit_envs.readers.files import fingerprint
from bandit_lab.runs.environments import make_env
from bandit_lab.runs.records import Run


def data_files(env: gym.Env, settings: dict[str, Any]) -> list[Path]:
    """Each file that a setting names, and our environments' pictures."""
    given = [value for _, value in sorted(settings.items())]
    texts = [x for value in given for x in (value if isinstance(value, list | tuple) else [value])]
    return [Path(text).expanduser() for text in texts if _is_file(text)] + _pictures(env)


def data_digest(env: gym.Env, settings: dict[str, Any]) -> str:
    """A hash of the `data_files`, or "" if there are none."""
    files, digest = data_files(env, settings), xxhash.xxh3_64()
    for file in files:
        digest.update(_content(file, fingerprint(file)))
    if pictures := _pictures(env):  # Their folders are their classes.
        root = len(Path(os.path.commonpath(pictures)).parts)
        digest.update(repr([file.parts[root:] for file in pictures]).encode())
    return digest.hexdigest()[:10] if files else ""


def check_data(run: Run, env: gym.Env) -> None:
    if data_digest(env, run.env_settings) == run.data:
        return
    if isinstance(env.unwrapped, Bandit):
        raise ValueError(f"the data of {run.env} has changed since this command began")
    # Another package's environment may name a file that it writes.
    warnings.warn(f"a file of {run.env} has changed since this command began", stacklevel=1)


def unchanged(runs: Iterable[Run]) -> Iterator[Run]:
    """Each run, once its data is known to be what it played."""
    for run in runs:
        if run.data:
            with make_env(run.env, run.env_settings, run.rounds, run.seed) as env:
                check_data(run, env)
        yield run


def _pictures(env: gym.Env) -> list[Path]:
    return list(env.unwrapped.paths or []) if isinstance(env.unwrapped, Bandit) else []


def _is_file(value: Any) -> bool:
    """An empty file is no data, but a lock or a marker."""
    try:
        path = Path(value).expanduser()
        return isinstance(value, str) and path.is_file() and path.stat().st_size > 0
    except (TypeError, ValueError, OSError, RuntimeError):  # It could never be a path.
        return False


@functools.cache
def _content(file: Path, _fingerprint: object) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).digest()
