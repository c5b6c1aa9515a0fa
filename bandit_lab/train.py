"""Train every given agent on every given environment, once a seed, and record the runs.

The same command again skips finished runs and continues unfinished ones.
A KEY can be scoped: cnn-ucb.nu, YelpBandit-v0.nu, YelpBandit-v0.cnn-ucb.nu.

examples:
  python train.py --env MnistBandit-v0 --agent cnn-ucb lin-ucb --seeds 0 1 2 --out runs/first
  python train.py --warm-start clicks.csv --log-set reward=click --agent lin-ucb --out runs/shop
"""

import shlex
import sys
from argparse import BooleanOptionalAction, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bandit_lab.cli import Parser, grid, say, setting

if TYPE_CHECKING:
    from bandit_lab.logs.source import Source


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="a TOML file of these options; flags override it")
    parser.add_list("--env", "ID", "registered environments (default: the packaged MNIST sample)")
    parser.add_list("--agent", "NAME", "ours, sb3-ppo, sb3-a2c, sb3-dqn or package.module:Class")
    parser.add_list("--seeds", "SEED", "one run for each (default: 0)", int)
    add("--preset", help="default, best, paper or theory")
    add("--rounds", type=int, help="rounds a run (default: the environment's)")
    add("--delay", type=int, help="rounds by which every reward is late (default: 0)")
    parser.add_list("--env-set", "KEY=VALUE", "an environment's argument: split=test", setting)
    parser.add_list("--set", "KEY=VALUE", "an agent's setting: nu=0.5", setting)
    parser.add_list("--grid", "KEY=A,B", "run every combination: nu=0.1,1 lam=1,10", grid)
    add("--device", help="cpu, cuda or auto")
    add("--out", type=Path, help="folder of records (default: runs/latest, or runs/FILE)")
    add("--keep-agents", action=BooleanOptionalAction, help="save trained agents (default: yes)")
    add("--checkpoint-every", type=float, default=30, metavar="SECONDS", help="(default: 30)")
    add("--write-log", choices=["csv", "tsv", "parquet"], help="write each run as a click log")
    add("--warm-start", metavar="LOG", help="learn from this log first; with no --env, just save")
    parser.add_log_set()
    add("--split", type=float, help="share of the log to learn from (default: 0.5; with --env, 1)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, default=1, help="runs at a time on this machine")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--dry-run", action="store_true", help="check and list the runs, but play none")
    parser.run(train, argv)


def train(flags: Namespace) -> None:
    from bandit_lab.experiment import Experiment

    if flags.jobs < 1:
        raise ValueError(f"--jobs must be at least 1, not {flags.jobs}")
    if not flags.checkpoint_every >= 0:
        raise ValueError(f"--checkpoint-every must be at least 0, not {flags.checkpoint_every}")
    experiment = Experiment.read(flags.file, vars(flags))
    out = flags.out or Path("runs", flags.file.stem if flags.file else "latest")

    source = _log_source(flags, plays=experiment.names_env)
    if source and not experiment.names_env:
        from bandit_lab.log_commands import save_warm_starts

        save_warm_starts(experiment, source, out, flags.dry_run)
        return

    # These import torch, which takes seconds: --help and the mistakes above don't wait for it.
    from bandit_lab.plan import plan
    from bandit_lab.sweep import Sweep
    from bandit_lab.workers import open_workers

    runs = plan(experiment, remote=bool(flags.scheduler))
    if source:
        from bandit_lab.log_commands import warm_started

        runs = warm_started(runs, source)
    if experiment.uses_sample:
        say(f"No --env given: running {', '.join(experiment.agent)} on the packaged MNIST sample.")
    if flags.dry_run:
        print(*runs, f"{len(runs):,} runs", sep="\n")
        return

    sweep = Sweep(runs, out, flags.checkpoint_every, experiment.keep_agents)
    with open_workers(min(flags.jobs, len(runs)), flags.scheduler) as workers:
        sweep.play(workers)
    if flags.write_log:
        from bandit_lab.log_commands import write_run_logs

        write_run_logs([run for run in runs if run not in sweep.failed], out, flags.write_log)
    if sweep.failed:
        sys.exit(
            f"error: {len(sweep.failed)} of {len(runs)} runs failed; "
            f"their tracebacks are in {out / '*' / 'error.txt'}"
        )
    say(f"Done. For the results: python evaluate.py {shlex.quote(str(out))}")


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
