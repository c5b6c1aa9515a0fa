"""Finding the runs of earlier releases, whose folders' names took in idle settings and no data."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import gymnasium as gym

import agents
from agents.files import atomic_write
from bandit_lab.messages import say
from bandit_lab.runs.data import data_digest, data_files
from bandit_lab.runs.environments import env_keys, keywords, make_env
from bandit_lab.runs.past_inputs import rounds_vouched_for
from bandit_lab.runs.players import GPU_ONLY, agent_class, can_save
from bandit_lab.runs.records import AGENT, RECORD, Record, Run, identity_of


def take_over(runs: list[Run], out: Path) -> list[Run]:
    """The runs, each with the identity of records in `out` that differ only in idle settings."""
    files = defaultdict(list)
    for file in sorted(out.glob(f"*/{RECORD}")):
        files[identity_of(file.parent)].append(file)
    planned = {run.configuration: run for run in runs}

    earlier: dict[str, Run] = {}
    # Of several that fit, the one with the most seeds, which stays so as seeds are added.
    for identity in sorted(files, key=lambda identity: -len(files[identity])):
        for file in files[identity] if identity and identity not in planned else ():
            with suppress(ValueError):  # A damaged one is reported when its run begins.
                earlier[identity] = Record.read(file).run
                break

    for run in {run.env: run for run in runs if run.data}.values():
        same_files = [key for key, old in earlier.items() if _same_task(old, run)]
        for identity in same_files:
            if not earlier[identity].data and _adopt(files[identity], run):
                earlier[identity] = replace(earlier[identity], data=run.data)
        if any(earlier[identity].data != run.data for identity in same_files):
            say(f"{out} has runs of {run.env} on other versions of its data. They are kept apart.")

    taken = {
        new: next((identity for identity, old in earlier.items() if _same(old, run)), "")
        for new, run in planned.items()
        if new not in files
    }
    runs = [replace(run, identity=taken.get(run.configuration, "")) for run in runs]
    return list({run.name: run for run in runs}.values())


def former_meaning(file: Path, env_id: str) -> str:
    """For an agent saved without its space's meaning: that of its files, if they are unchanged."""
    record = Record.read(file)
    run = record.run
    source = run.env_settings.get("path") or run.env_settings.get("root")
    if not source:  # Public data never changes, and might have to be downloaded.
        return ""
    if not Path(source).expanduser().exists():
        if "like" in env_keys(env_id):
            raise ValueError(f"it needs its training file, {source}, to encode another")
        say(f"warning: {source} is gone, so nothing shows that {file.parent} learnt these classes.")
        return ""
    with _as_released(env_id, run) as env:
        meaning = _meaning(env)
        if meaning and _rounds_that_fit(record, env) is None:
            raise ValueError(f"it needs {source} as it was in training, and that has changed")
        # Renamed categories and other units give the very same inputs, so nothing rules them out.
        if meaning and (newer := _newer_data(env, run, file.with_name(AGENT))):
            say(
                f"warning: {newer} is newer than the agent in {file.parent}, whose encoding is "
                "taken from it. If it was edited, and not just copied, the scores mislead."
            )
    return meaning


def _adopt(files: list[Path], today: Run) -> bool:
    """Write today's data into records that name none, if their agents or dates vouch for it."""
    try:
        records = list(map(Record.read, files))
    except ValueError:
        return False
    doubts = []
    for record in records:
        run = record.run
        with (
            _as_released(today.env, run) as then,
            make_env(today.env, run.env_settings, run.rounds, run.seed) as now,
        ):
            fitting = _rounds_that_fit(record, then) if _meaning(then) == _meaning(now) else None
            newer = _newer_data(then, run, record.folder / RECORD)
        if fitting is None:
            return False
        if newer and not fitting:
            say(
                f"warning: {newer} is newer than {record.folder}, which has no agent that shows "
                f"what it held. If it is unchanged, touch that folder's {RECORD} to join them."
            )
            return False
        if fitting < record.played:
            proof = f"its agent's last {fitting:,} inputs" if fitting else "the files' dates"
            doubts.append(f"{record.folder} is joined to today's data by its rewards and {proof}.")
    for line in doubts:
        say(line)
    for file, record in zip(files, records, strict=True):
        dated = replace(record, run=replace(record.run, data=today.data))
        with atomic_write(file) as temporary:
            temporary.write_text(dated.to_json())
    return True


def _as_released(env_id: str, run: Run) -> gym.Env:
    """Release 0.2 let freak numbers set the scale of a table's columns."""
    plain = {"robust": False} if env_id == "TableBandit-v0" else {}
    return make_env(env_id, run.env_settings | plain, run.rounds, run.seed)


def _meaning(env: gym.Env) -> str:
    return getattr(env.observation_space, "meaning", "")


def _rounds_that_fit(record: Record, env: gym.Env) -> int | None:
    """How many rounds are known to have had today's inputs. None if the data has changed."""
    run = record.run
    if run.data:
        return record.played if run.data == data_digest(env, run.env_settings) else None
    if max(record.actions, default=0) >= gym.spaces.flatdim(env.action_space):
        return None
    rounds = agents.play(env, None, seed=run.draws_seed, resume=record.actions)
    if [played.reward for played in islice(rounds, record.played)] != record.rewards:
        return None
    return rounds_vouched_for(record, env)


def _newer_data(env: gym.Env, run: Run, than: Path) -> Path | None:
    written = than.stat().st_mtime
    return next((f for f in data_files(env, run.env_settings) if f.stat().st_mtime > written), None)


def _same_task(old: Run, new: Run) -> bool:
    return (old.env, old.env_settings) == (new.env, new.env_settings)


def _same(old: Run, new: Run) -> bool:
    facts = ("env", "env_settings", "data", "agent", "preset", "told", "rounds", "delay")
    if any(getattr(old, fact) != getattr(new, fact) for fact in facts):
        return False
    if not can_save(cls := agent_class(new.agent)):
        return old.settings == new.settings  # It doesn't say which of them are in force.
    # These are recorded only when they are given, so that a missing one is a difference.
    given = {*new.overrides, *keywords(cls), "warm_start", GPU_ONLY}
    compared = given | (old.settings.keys() & new.settings.keys())
    return all(old.settings.get(key) == new.settings.get(key) for key in compared)
