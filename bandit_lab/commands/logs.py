"""What the two commands do with logs."""

import json
import math
import shlex
from collections.abc import Iterable
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import xxhash

import agents
from bandit_lab import logs
from bandit_lab.logs.source import Source
from bandit_lab.messages import say
from bandit_lab.runs.environments import make_env
from bandit_lab.runs.experiment import Experiment
from bandit_lab.runs.plan import combinations
from bandit_lab.runs.players import (
    accepted_by,
    agent_class,
    agent_keys,
    all_settings,
    can_save,
    check_preset,
    drives,
)
from bandit_lab.runs.records import RECORD, Record, Run, file_name, identifying, spell
from bandit_lab.runs.rules import Target, check_rules, values_for


def write_run_logs(runs: Iterable[Run], out: Path, suffix: str) -> None:
    """Give each finished run a log, by replaying its recorded actions in its environment."""
    for run in runs:
        if (path := out / run.name / f"log.{suffix}").exists():
            continue
        record = Record.read(path.with_name(RECORD))
        propensities = record.propensities or [math.nan] * record.played
        with make_env(run.env, run.env_settings, run.rounds, run.seed) as env:
            replayed = agents.play(env, None, seed=run.draws_seed, resume=record.actions)
            recorded = zip(replayed, record.rewards, propensities, strict=True)
            logs.write_log(path, (_as_recorded(run, *parts) for parts in recorded), env)
        say(f"Wrote {path}")


def _as_recorded(run: Run, played: agents.Round, reward: float, propensity: float) -> agents.Round:
    if played.reward != reward:
        raise ValueError(f"{run} can't be logged: its environment does not repeat from its seed")
    return replace(played, propensity=propensity)


def warm_started(runs: list[Run], source: Source) -> list[Run]:
    """The runs, each learning the log first, once it is known to fit their environments."""
    for run in runs:
        if drives(agent_class(run.agent)):
            raise ValueError(f"{run.agent} learns only from its own play; leave out --warm-start")
    for run in {run.env: run for run in runs}.values():
        with make_env(run.env, run.env_settings, run.rounds, run.seed) as env:
            source.rounds_in(env)
    label = {"warm_start": f"{Path(source.path).name}#{source.digest}"}
    return [replace(run, warm_start=asdict(source), settings=run.settings | label) for run in runs]


def save_warm_starts(experiment: Experiment, source: Source, out: Path, dry_run: bool) -> None:
    """Teach the log to each agent, for each of its settings and seeds, and save them all."""
    keys: dict[Target, set[str]] = {(name,): agent_keys(name) for name in experiment.agent}
    check_rules(experiment.agent_rules, keys)
    for name in experiment.agent:
        if not can_save(agent_class(name)):
            raise ValueError(f"{name} can't be saved, so it can be warm-started only with --env")
        check_preset(name, experiment.preset)
    log = _read(source)
    say(f"Learning from the earliest {len(log):,} rows (--split {source.share:g}).")

    device = {"device": [experiment.device]} if experiment.device else {}
    for name, seed in product(experiment.agent, experiment.seeds):
        grid = device | values_for((name,), keys[name,], experiment.agent_rules)
        for settings in combinations(grid):
            label = " ".join(filter(None, [name, spell(settings), f"seed {seed}"]))
            if dry_run:
                print(label)
                continue
            cls = agent_class(name)
            settings |= accepted_by(cls, preset=experiment.preset, seed=seed)
            policy = logs.warm_start(cls, log, picture_size=source.picture_size, **settings)
            chosen = identifying(all_settings(policy.agent, {}))
            facts = json.dumps([source.digest, chosen], sort_keys=True)
            digest = xxhash.xxh32_hexdigest(facts.encode())
            path = out / file_name(f"{name}_{digest}_seed{seed}.safetensors")
            policy.save(path)
            say(f"{label}: {path}")
    if not dry_run and source.share < 1:
        options = [f"{key}={value}" for key, value in source.options.items()]
        words = [str(out), "--log", source.path, *(["--log-set", *options] if options else [])]
        say(f"Done. To score the other rows: python evaluate.py {shlex.join(words)}")


def print_estimates(
    path: Path, source: Source, after: str | None, unseen: bool, device: str | None, as_json: bool
) -> None:
    """Estimate the value of the agent at `path`, or of each one under that folder."""
    files = sorted(path.rglob("*.safetensors")) if path.is_dir() else [path]
    if not (files := [f for f in files if f == path or not f.name.startswith("checkpoint-")]):
        raise ValueError(f"{path} holds no saved agent")
    log, summaries = _read(source), []
    for file in files:
        policy = logs.load_policy(file, device=device)
        try:
            result = logs.evaluate(policy, log, after=after, unseen=unseen)
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from error
        agent = {"agent": policy.agent.name, "settings": all_settings(policy.agent, {})}
        summaries.append({"file": str(file), **agent, **asdict(result)})
        if not as_json:
            print(f"{file}\n{result}\n")
    if as_json:
        print(json.dumps(summaries, indent=2))


def _read(source: Source) -> logs.Log:
    log = source.read()
    if log.unused:
        more = f" and {len(log.unused) - 8} more" if len(log.unused) > 8 else ""
        say(f"Columns not used: {', '.join(log.unused[:8])}{more}. --log-set can name them.")
    return log
