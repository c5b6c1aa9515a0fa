"""Scoring saved agents on other data, greedily and without learning."""

import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

import agents
from bandit_envs import BlockSpace, ContextSpace
from bandit_lab.commands.saved import NotNamed, Opener
from bandit_lab.messages import one_line, say
from bandit_lab.runs.environments import env_keys, make_env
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
    saved = _saved_agents(path, env_id)
    rules = [Rule(key, [value]) for key, value in env_set]
    unnamed = {file: run.env for file, run in saved.items() if not env_id and _imports(run.env)}
    misfits = [
        f"{file} needs your own code: add --env {shlex.quote(env)}" for file, env in unnamed.items()
    ]
    saved = {file: run for file, run in saved.items() if file not in unnamed}
    targets = {env_id or run.env for run in saved.values()}
    try:
        check_rules(rules, {(target,): env_keys(target) for target in targets})
    except ValueError as error:
        raise ValueError("; ".join([str(error)] * bool(saved) + misfits[:1])) from error

    scored = False
    for file, trained in saved.items():
        target = env_id or trained.env
        chosen = values_for((target,), env_keys(target), rules)
        if not (chosen or env_id):
            continue  # --env-set was about other environments.
        inherited = trained.env_settings if target == trained.env else {}
        env_settings = inherited | {key: value for key, [value] in chosen.items()}
        if "like" in env_keys(target) and "path" in inherited and "path" in chosen:
            env_settings.setdefault("like", inherited["path"])  # The features that it learnt.
        try:
            agent = opener.open(file, agents.load)
        except NotNamed as error:
            misfits.append(str(error))
            continue
        with make_env(target, env_settings, rounds, trained.seed) as env:
            try:
                agent.check_spaces(env.observation_space, env.action_space)
                _check_classes(env, trained)
            except ValueError as error:
                misfits.append(f"{file} does not fit {target}: {one_line(error)}")
                continue
            run = replace(trained, env=target, env_settings=env_settings, rounds=env.rounds)
            yield _score(agent, env, _labelled(run, trained, agent))
            scored = True
    if not scored:
        raise ValueError(misfits[0])
    for line in misfits:
        say(f"left out: {line}")


def _imports(env_id: str) -> bool:
    """Whether making this environment would import a module, which a record must never cause."""
    module = env_id.rpartition(":")[0]
    return bool(module) and module not in sys.modules


def _saved_agents(path: Path, env_id: str | None) -> dict[Path, Run]:
    """Each agent's file and the run that made it, blank if it was saved by a program."""
    if path.is_file() and not (path.name == AGENT and path.with_name(RECORD).exists()):
        if not env_id:
            raise ValueError(f"say with --env what to score {path} on")
        return {path: Run("", {}, path.name, "default", {}, {}, rounds=0, delay=0, seed=0)}
    files = [path] if path.is_file() else [folder / AGENT for folder in run_folders(path)]
    saved = {f: Record.read(f.with_name(RECORD)).run for f in files if f.exists()}
    if not saved:
        raise ValueError(f"{path} holds no saved agent")
    return saved


def _check_classes(env: Any, trained: Run) -> None:
    """Where an action is a class's place in a list, other classes change its meaning."""
    classes = getattr(env.unwrapped, "classes", None)
    if classes is None or not isinstance(env.observation_space, BlockSpace | ContextSpace):
        return
    env_id = trained.env.rpartition(":")[2]  # Without its module, so that nothing is imported.
    if env.unwrapped.spec.id != env_id:
        return
    with suppress(OSError):
        # Only the user's own files are read again: public data might have to be downloaded.
        if any(Path(str(value)).expanduser().exists() for value in trained.env_settings.values()):
            with make_env(env_id, trained.env_settings, None, trained.seed) as original:
                learnt = original.get_wrapper_attr("classes")
            if list(learnt) != list(classes):
                raise ValueError(f"it learnt the classes {learnt}, not {classes}")


def _labelled(run: Run, trained: Run, agent: Any) -> Run:
    """Say what the agent learnt from, so that differently trained ones are never averaged."""
    if not trained.env:
        return replace(run, settings=all_settings(agent, {}))
    facts = trained.env_settings | {"rounds": trained.rounds}
    facts |= {"delay": trained.delay} if trained.delay else {}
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
