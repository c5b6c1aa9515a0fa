"""Planning and playing a sweep. Imports wait until they are needed, so that --help is quick."""

import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from bandit_lab.messages import say

if TYPE_CHECKING:
    from bandit_lab.logs.source import Source


def train(flags: Namespace) -> None:
    from bandit_lab.runs.experiment import Experiment

    if flags.jobs < 1:
        raise ValueError(f"--jobs must be at least 1, not {flags.jobs}")
    if not flags.checkpoint_every >= 0:
        raise ValueError(f"--checkpoint-every must be at least 0, not {flags.checkpoint_every}")
    experiment = Experiment.read(flags.file, vars(flags))
    out = flags.out or Path("runs", flags.file.stem if flags.file else "latest")

    source = _log_source(flags, plays=experiment.names_env)
    if source and not experiment.names_env:
        if experiment.told or experiment.track:
            raise ValueError("--told and --track need an --env to play on")
        from bandit_lab.commands.logs import save_warm_starts

        save_warm_starts(experiment, source, out, flags.dry_run)
        return

    # These import torch, which takes seconds: --help and the mistakes above don't wait for it.
    from bandit_lab.runs.migration import take_over
    from bandit_lab.runs.plan import plan
    from bandit_lab.runs.sweep import Sweep
    from bandit_lab.runs.workers import open_workers

    runs = plan(experiment, remote=bool(flags.scheduler))
    if source:
        from bandit_lab.commands.logs import warm_started

        runs = warm_started(runs, source)
    if experiment.uses_sample:
        say(f"No --env given: running {', '.join(experiment.agent)} on the packaged MNIST sample.")
    if flags.dry_run:
        print(*runs, f"{len(runs):,} runs", sep="\n")
        return

    runs = take_over(runs, out)
    sweep = Sweep(runs, out, flags.checkpoint_every, experiment.keep_agents, bool(experiment.track))
    with open_workers(min(flags.jobs, len(runs)), flags.scheduler) as workers:
        sweep.play(workers)
    if flags.write_log:
        from bandit_lab.commands.logs import write_run_logs
        from bandit_lab.runs.data import unchanged

        done = [run for run in runs if run not in sweep.failed]
        write_run_logs(unchanged(done), out, flags.write_log)
    if sweep.failed:
        sys.exit(
            f"error: {len(sweep.failed)} of {len(runs)} runs failed; "
            f"their tracebacks are in {out / '*' / 'error.txt'}"
        )
    if experiment.checkup is not None:
        _print_card([out / run.name for run in runs])
    say(f"Done. For the results: python evaluate.py {shlex.quote(str(out))}")


def _print_card(folders: list[Path]) -> None:
    from bandit_lab.reports.results import gather
    from bandit_lab.reports.scorecard import ScoreCard
    from bandit_lab.reports.tables import as_text
    from bandit_lab.runs.records import RECORD, Record

    print(as_text(ScoreCard(gather(Record.read(folder / RECORD) for folder in folders)).table()))


def _log_source(flags: Namespace, plays: bool) -> "Source | None":
    if not flags.warm_start:
        if flags.log_set or flags.split is not None:
            raise ValueError("--log-set and --split go with --warm-start")
        return None
    if not plays and (flags.env_set or flags.rounds or flags.delay or flags.write_log):
        raise ValueError("--env-set, --rounds, --delay and --write-log need an --env to play on")
    from bandit_lab.logs.source import Source

    share = flags.split if flags.split is not None else 1.0 if plays else 0.5
    return Source(flags.warm_start, dict(flags.log_set or []), share).with_digest()
