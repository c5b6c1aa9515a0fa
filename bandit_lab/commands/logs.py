"""What the two commands do with logs."""

import json
import math
import shlex
from collections.abc import Iterable
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import agents
from bandit_lab import logs
from bandit_lab.commands.saved import Opener
from bandit_lab.logs.encoding import Encoding
from bandit_lab.logs.rounds import Rounds
from bandit_lab.logs.source import Source
from bandit_lab.messages import say
from bandit_lab.runs.environments import make_env
from bandit_lab.runs.experiment import Experiment
from bandit_lab.runs.modules import module_names
from bandit_lab.runs.plan import configure
from bandit_lab.runs.players import (
    Spaces,
    agent_class,
    agent_options,
    all_settings,
    can_save,
    drives,
)
from bandit_lab.runs.records import RECORD, Record, Run, digest, file_name, spell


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
    for name in experiment.agent:
        if not can_save(agent_class(name)):
            raise ValueError(f"{name} can't be saved, so it can be warm-started only with --env")
    log = _read(source)
    rounds = Rounds(log, Encoding.fit(log, source.picture_size))
    found = configure(
        experiment, [], lambda _: Spaces(rounds.observation_space, rounds.action_space)
    )
    say(f"Learning from the earliest {len(log):,} rows (--split {source.share:g}).")

    own = [f"--agent={name}" for name in experiment.agent if ":" in name]
    for name, seed in product(experiment.agent, experiment.seeds):
        # Spellings of one value, such as 1 and 1.0, are one agent.
        for key, chosen in {digest([source.digest, c.settings]): c for c in found[name,]}.items():
            label = " ".join(filter(None, [name, spell(chosen.overrides), f"seed {seed}"]))
            if dry_run:
                print(label)
                continue
            own += [f"--set={k}={text}" for k, text in module_names(chosen.overrides).items()]
            cls = agent_class(name)
            settings = agent_options(cls, experiment.preset, chosen.overrides, seed)
            policy = logs.warm_start(cls, log, picture_size=source.picture_size, **settings)
            path = out / file_name(f"{name}_{key}_seed{seed}.safetensors")
            policy.save(path)
            say(f"{label}: {path}")
    if not dry_run and source.share < 1:
        options = [f"{key}={value}" for key, value in source.options.items()]
        words = [str(out), "--log", source.path, *(["--log-set", *options] if options else [])]
        words += dict.fromkeys(own)
        say(f"Done. To score the other rows: python evaluate.py {shlex.join(words)}")


def print_estimates(
    path: Path, source: Source, after: str | None, unseen: bool, opener: Opener, as_json: bool
) -> None:
    """Estimate the value of the agent at `path`, or of each one under that folder."""
    files = sorted(path.rglob("*.safetensors")) if path.is_dir() else [path]
    if not (files := [f for f in files if f == path or not f.name.startswith("checkpoint-")]):
        raise ValueError(f"{path} holds no saved agent")
    log, precision, summaries, left_out = _read(source), source.precision, [], []
    for file in files:
        try:
            policy = opener.open(file, logs.load_policy)
        except ValueError as error:
            left_out.append(str(error))
            continue
        try:
            result = logs.evaluate(policy, log, after=after, unseen=unseen, precision=precision)
        except ValueError as error:
            left_out.append(f"{file}: {error}")
            continue
        agent = {"agent": policy.agent.name, "settings": all_settings(policy.agent, {})}
        summaries.append({"file": str(file), **agent, **asdict(result)})
        if not as_json:
            print(f"{file}\n{result}\n")
    if not summaries:
        raise ValueError(left_out[0])
    for line in left_out:
        say(f"left out: {line}")
    if as_json:
        print(json.dumps(summaries, indent=2))


def _read(source: Source) -> logs.Log:
    log = source.read()
    if log.unused:
        more = f" and {len(log.unused) - 8} more" if len(log.unused) > 8 else ""
        say(f"Columns not used, unless --log-set names them: {', '.join(log.unused[:8])}{more}.")
    return log
