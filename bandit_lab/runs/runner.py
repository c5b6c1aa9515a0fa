"""Playing a run from checkpoint to checkpoint. This is all that a worker does."""

import platform
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch

import agents
from bandit_lab.runs.data import check_data
from bandit_lab.runs.environments import make_env
from bandit_lab.runs.modules import build_modules
from bandit_lab.runs.players import agent_class, can_save, drives, make_agent
from bandit_lab.runs.records import Record, Run

Watcher = Callable[[Record], None]


@dataclass
class Checkpoint:
    record: Record
    agent: bytes | None = None  # The saved agent's file.


def play(
    start: Checkpoint, every: float, keep_agent: bool, watch: Watcher | None = None
) -> Iterator[Checkpoint]:
    """Play on from `start`, with a checkpoint after `every` seconds and one at the end.

    Only a `BanditAgent` can be saved, so the checkpoints of any other hold just the record.
    `watch` sees the record after each round.
    """
    run = start.record.run
    cls = agent_class(run.agent)
    record = replace(start.record, versions=_versions(cls), threads=torch.get_num_threads())
    saves = can_save(cls)
    with make_env(run.env, run.env_settings, run.rounds, run.seed) as env:
        check_data(run, env)
        if start.agent is not None:
            agent = _from_bytes(start.agent, cls, build_modules(run.overrides, run.seed))
        else:
            _import_what_it_needs(run, env)
            began = time.perf_counter()
            agent = make_agent(run.agent, env, run.preset, run.overrides, run.seed)
            if run.warm_start:
                _warm_start(agent, env, run.warm_start)
            record.seconds += time.perf_counter() - began
        del start

        with closing(_rounds(env, agent, record)) as rounds:
            # These are replayed, to bring the environment to where it was.
            if [played.reward for played in islice(rounds, record.played)] != record.rewards:
                raise ValueError("the data has changed since this run began; use a new --out")
            due, began = record.seconds + every, time.perf_counter()
            for played in islice(rounds, run.rounds - record.played):
                record.seconds += time.perf_counter() - began
                propensity = played.propensity if saves else None
                record.add(played.action, played.reward, played.regret, propensity)
                if watch:
                    watch(record)
                if record.seconds >= due and not record.finished:
                    yield Checkpoint(record, _to_bytes(agent) if saves else None)
                    due = record.seconds + every
                began = time.perf_counter()
    if not record.finished:
        raise ValueError(f"its play stopped after {record.played:,} of {run.rounds:,} rounds")
    yield Checkpoint(record, _to_bytes(agent) if saves and keep_agent else None)


def _rounds(env: gym.Env, agent: Any, record: Record) -> Generator[Any, None, None]:
    run = record.run
    if drives(agent):
        yield from agent.play(env, seed=run.seed)
    else:
        yield from agents.play(
            env,
            agent,
            seed=run.draws_seed,
            delay=run.delay,
            propensities=can_save(type(agent)),
            told=run.told,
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


def _versions(cls: Any) -> dict[str, str]:
    packages = ["cnn-ucb", "gymnasium", "numpy", "torch", *getattr(cls, "distributions", ())]
    return {"python": platform.python_version()} | {p: metadata.version(p) for p in packages}


def _to_bytes(agent: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        agent.save(path := Path(folder, "agent"))
        return path.read_bytes()


def _from_bytes(saved: bytes, cls: Any, modules: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "checkpoint")).write_bytes(saved)
        try:
            agent = agents.load(path, **modules)
            if agent.name != cls.name:  # Release 0.2 saved a subclass under its parent's name.
                raise ValueError(f"{path} holds a {agent.name}, not a {cls.name}")
            return agent
        except ValueError as error:
            cause = str(error).replace(str(path), "the run's checkpoint")
            raise ValueError(f"{cause}; delete the run's folder to play it again") from error


# A worker keeps its run in memory between checkpoints, so the agent is loaded only after a stop.
_current: dict[str, Iterator[Checkpoint]] = {}
_one_at_a_time = threading.Lock()  # Runs in one process would share torch's generator.


def begin(ticket: str, *arguments: Any) -> Checkpoint:
    """Drop any earlier run, and `play(*arguments)` as far as its first checkpoint."""
    with _one_at_a_time:
        _current.clear()
        _current[ticket] = play(*arguments)
        return next(_current[ticket])


def carry_on(ticket: str) -> Checkpoint | None:
    """The next checkpoint, or None if this worker does not hold the run."""
    with _one_at_a_time:
        return next(_current[ticket]) if ticket in _current else None
