"""Playing runs from checkpoint to checkpoint. This is all that a worker does."""

import errno
import platform
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch

import agents
from agents.stack import Stack
from bandit_lab.cli import one_line
from bandit_lab.environments import make_env
from bandit_lab.players import SB3, make_agent
from bandit_lab.records import Record, Run

Watcher = Callable[[Record], None]


@dataclass
class Checkpoint:
    record: Record
    agent: bytes | None = None  # The saved agent's file.


@dataclass
class Failure:
    """An error as text, which can pass between processes whatever its class."""

    summary: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise error  # Every other run would fail too.
        summary = f"{type(error).__name__}: {one_line(error)}"
        return cls(summary, "".join(traceback.format_exception(error)))


News = Mapping[int, Checkpoint | Failure]  # By each run's place in its stack.


def play_stack(
    starts: list[Checkpoint], every: float, keep_agent: bool, watch: Watcher | None
) -> Iterator[News]:
    """`play` these runs together, with the next checkpoint of each that is still going."""
    going = {
        lane: play(start, every, keep_agent, watch, len(starts))
        for lane, start in enumerate(starts)
    }
    del starts
    if len(going) == 1:
        yield from ({0: checkpoint} for checkpoint in going[0])
        return
    stack = Stack()
    while going:
        news: dict[int, Checkpoint | Failure] = {}
        for lane, outcome in stack.run(
            {lane: partial(next, going[lane]) for lane in going}
        ).items():
            error = outcome.exception()
            news[lane] = latest = Failure.of(error) if error else outcome.result()
            if isinstance(latest, Failure) or latest.record.finished:
                del going[lane]
        yield news


def play(
    start: Checkpoint, every: float, keep_agent: bool, watch: Watcher | None, stack_size: int
) -> Iterator[Checkpoint]:
    """Play on from `start`, with a checkpoint after `every` seconds and one at the end.

    Only our own agents can be saved, so any other has just the last checkpoint.
    `watch` sees the record after each round.
    """

    def clock() -> float:
        """Stacked runs share the time equally."""
        return time.perf_counter() / stack_size

    every /= stack_size
    run = start.record.run
    record = replace(start.record, versions=_versions(run), threads=torch.get_num_threads())
    can_save = run.agent in agents.AGENTS
    with make_env(run.env, run.env_settings, run.rounds, run.seed) as env:
        if start.agent is not None:
            agent = _from_bytes(start.agent)
        else:
            _import_what_it_needs(run, env)
            began = clock()
            agent = make_agent(run.agent, env, run.preset, run.overrides, run.seed)
            if run.warm_start:
                _warm_start(agent, env, run.warm_start)
            record.seconds += clock() - began
        del start

        with closing(_rounds(env, agent, record)) as rounds:
            # These are replayed, to bring the environment to where it was.
            if [played.reward for played in islice(rounds, record.played)] != record.rewards:
                raise ValueError("the data has changed since this run began; use a new --out")
            due, began = record.seconds + every, clock()
            for played in islice(rounds, run.rounds - record.played):
                record.seconds += clock() - began
                propensity = played.propensity if can_save else None
                record.add(played.action, played.reward, played.regret, propensity)
                if watch:
                    watch(record)
                if can_save and record.seconds >= due and not record.finished:
                    yield Checkpoint(record, _to_bytes(agent))
                    due = record.seconds + every
                began = clock()
    yield Checkpoint(record, _to_bytes(agent) if can_save and keep_agent else None)


def _rounds(env: gym.Env, agent: Any, record: Record) -> Generator[Any, None, None]:
    run = record.run
    if run.agent in SB3:
        yield from agent.play(env, seed=run.seed)
    else:
        yield from agents.play(
            env,
            agent,
            seed=run.draws_seed,
            delay=run.delay,
            propensities=run.agent in agents.AGENTS,
            resume=tuple(record.actions),
        )


def _warm_start(agent: Any, env: gym.Env, source: dict[str, Any]) -> None:
    from bandit_lab.logs.policy import teach  # Imports pyarrow, which other runs don't need.
    from bandit_lab.logs.source import Source

    teach(agent, *Source(**source).rounds_in(env, agent))


_warm: set[str] = set()


def _import_what_it_needs(run: Run, env: gym.Env) -> None:
    """Build a spare agent off the clock: torch imports much of itself only on first use."""
    if run.agent not in _warm:
        make_agent(run.agent, env, run.preset, run.overrides, run.seed)
        _warm.add(run.agent)


def _versions(run: Run) -> dict[str, str]:
    packages = ["cnn-ucb", "gymnasium", "numpy", "torch"]
    packages += ["stable-baselines3"] if run.agent in SB3 else []
    return {"python": platform.python_version()} | {p: metadata.version(p) for p in packages}


def _to_bytes(agent: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        agent.save(path := Path(folder, "agent"))
        return path.read_bytes()


def _from_bytes(saved: bytes) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "checkpoint")).write_bytes(saved)
        try:
            return agents.load(path)
        except ValueError as error:
            cause = str(error).replace(str(path), "the run's checkpoint")
            raise ValueError(f"{cause}; delete the run's folder to play it again") from error


# A worker keeps its runs in memory between checkpoints, so agents are loaded only after a stop.
_current: dict[str, Iterator[News]] = {}
_one_at_a_time = threading.Lock()  # Runs in one process would share torch's generator.


def begin(ticket: str, *arguments: Any) -> News:
    """Drop any earlier runs, and `play_stack(*arguments)` as far as its first checkpoints."""
    with _one_at_a_time:
        _current.clear()
        _current[ticket] = play_stack(*arguments)
        return next(_current[ticket])


def carry_on(ticket: str) -> News | None:
    """The next checkpoints, or None if this worker does not hold the runs."""
    with _one_at_a_time:
        return next(_current[ticket]) if ticket in _current else None
