"""Scoring saved agents on other data, greedily and without learning."""

import json
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

import agents
from bandit_lab.commands.saved import Opener
from bandit_lab.messages import one_line, say
from bandit_lab.runs.data import data_digest
from bandit_lab.runs.environments import Horizon, env_keys, make_env
from bandit_lab.runs.migration import former_meaning
from bandit_lab.runs.players import all_settings
from bandit_lab.runs.records import AGENT, RECORD, Record, Run, digest, run_folders, spell
from bandit_lab.runs.rules import Rule, check_rules, values_for

# Added to a run's seed, so that its agent does not meet the draws and noise it learnt from.
FRESH_STREAM = 2**32


def score_saved(
    path: Path,
    env_id: str | None,
    env_set: list[tuple[str, Any]],
    rounds: int | None,
    opener: Opener,
) -> Iterator[Record]:
    """A record for each agent at `path`: on `env_id`, or else on its own environment."""
    if rounds is not None and rounds < 1:
        raise ValueError(f"rounds must be at least 1, not {rounds}")
    misfits: list[str] = []
    saved = _saved_agents(path, env_id, misfits)
    keys = {env_id: env_keys(env_id)} if env_id else _own_environments(saved, misfits)
    rules = [Rule(key, [value]) for key, value in env_set]
    try:
        check_rules(rules, {(target,): names for target, names in keys.items()})
    except ValueError as error:
        raise ValueError("; ".join([str(error)] * bool(saved) + misfits[:1])) from error

    scored, several_versions = False, len({run.data for run in saved.values()}) > 1
    for file, trained in saved.items():
        target = env_id or trained.env
        chosen = values_for((target,), keys[target], rules)
        if not (chosen or env_id):
            continue  # --env-set was about other environments.
        given = {key: value for key, [value] in chosen.items()}
        try:
            agent = opener.open(file, agents.load)
            env, settings = _env_for(agent, file, trained, target, given, rounds)
        except ValueError as error:
            misfits.append(str(error))
            continue
        with env:
            run = replace(trained, env=target, env_settings=settings, rounds=env.rounds)
            run = replace(run, data=data_digest(env, settings))
            record = _score(agent, env, _labelled(run, trained, agent, several_versions))
        yield replace(record, folder=file.parent)
        scored = True
    if not scored:
        raise ValueError(misfits[0])
    for line in misfits:
        say(f"left out: {line}")


def _own_environments(saved: dict[Path, Run], misfits: list[str]) -> dict[str, set[str]]:
    """The arguments of each agent's environment. Agents whose own can't be made are taken out."""
    for file in [file for file, run in saved.items() if _imports(run.env)]:
        misfits.append(f"{file} needs your own code: add --env {shlex.quote(saved.pop(file).env)}")
    keys = {}
    for file, run in list(saved.items()):
        try:
            keys[run.env] = env_keys(run.env)
        except ValueError as error:
            misfits.append(f"{file}: {error}")
            del saved[file]
    return keys


def _imports(env_id: str) -> bool:
    """Whether making this environment would import a module, which a record must never cause."""
    module = env_id.rpartition(":")[0]
    return bool(module) and module not in sys.modules


def _saved_agents(path: Path, env_id: str | None, damaged: list[str]) -> dict[Path, Run]:
    """Each agent's file and the run that made it, blank if it was saved by a program."""
    if path.is_file() and not (path.name == AGENT and path.with_name(RECORD).exists()):
        if not env_id:
            raise ValueError(f"say with --env what to score {path} on")
        return {path: Run("", {}, path.name, "default", {}, {}, rounds=0, delay=0, seed=0)}
    saved = {}
    for file in [path] if path.is_file() else [folder / AGENT for folder in run_folders(path)]:
        try:
            if file.exists():
                saved[file] = Record.read(file.with_name(RECORD)).run
        except (ValueError, OSError) as error:
            damaged.append(str(error))
    if not (saved or damaged):
        raise ValueError(f"{path} holds no saved agent")
    return saved


def _env_for(
    agent: agents.BanditAgent,
    file: Path,
    trained: Run,
    target: str,
    given: dict[str, Any],
    rounds: int | None,
) -> tuple[Horizon, dict[str, Any]]:
    """The environment, with the features and the arms that the agent learnt, and its settings."""
    settings = (trained.env_settings if target == trained.env else {}) | given
    layout = agent.layout
    try:
        if not layout.meaning and trained.env.rpartition(":")[2] == target.rpartition(":")[2]:
            layout = replace(layout, meaning=former_meaning(file.with_name(RECORD), target))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from error
    learnt = json.loads(layout.meaning or "{}")
    options = settings
    if carries := "like" in env_keys(target) and "like" not in given and "features" in learnt:
        settings = {key: value for key, value in settings.items() if key != "like"}
        # The agent knows its columns by name, wherever its training file had them.
        options = {k: v for k, v in settings.items() if k in given or k not in ("rewards", "drop")}
        options["like"] = layout
    try:
        with ExitStack() as if_refused:
            env = if_refused.enter_context(make_env(target, options, rounds, trained.seed))
            shown = json.loads(getattr(env.observation_space, "meaning", "") or "{}")
            if not carries:
                _check_meaning(learnt, shown)
            agent.check_spaces(env.observation_space, env.action_space)
            if_refused.pop_all()
    except (ValueError, OSError) as error:
        raise ValueError(f"{file} does not fit {target}: {one_line(error)}") from error
    return env, settings


def _check_meaning(learnt: dict[str, Any], shown: dict[str, Any]) -> None:
    """Another game is the user's own choice. In the same one, the numbers must mean the same."""
    if "features" in shown and not learnt:
        say("warning: the agent carries no encoding; unless like= names its table, scores mislead.")
    if learnt.get("game") != shown.get("game"):
        return
    if learnt.get("classes") != shown.get("classes"):
        raise ValueError(f"it learnt the classes {learnt['classes']}, not {shown['classes']}")
    if learnt != shown:
        raise ValueError("its features were made from other data")


def _labelled(run: Run, trained: Run, agent: Any, several_versions: bool) -> Run:
    """Say what the agent learnt from, so that differently trained ones are never averaged."""
    if not trained.env:
        return replace(run, settings=all_settings(agent, {}))
    facts = trained.env_settings | {"rounds": trained.rounds}
    facts |= {"delay": trained.delay} if trained.delay else {}
    facts |= {"data": trained.data} if trained.data and several_versions else {}
    origin = {"trained_on": f"{trained.env}({spell(facts)})"}
    run = replace(run, identity=digest([trained.configuration, run.env, run.env_settings]))
    return replace(run, overrides=run.overrides | origin, settings=run.settings | origin, delay=0)


def _score(agent: Any, env: Any, run: Run) -> Record:
    record = Record(run, threads=torch.get_num_threads())
    began = time.perf_counter()
    for played in agents.play(env, agent, seed=run.seed + FRESH_STREAM, learn=False):
        record.add(played.action, played.reward, played.regret)
    record.seconds = time.perf_counter() - began
    return record
