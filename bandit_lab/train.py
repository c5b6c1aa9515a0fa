"""Train every given agent on every given environment, once a seed, and record the runs.

The same command again skips finished runs and continues unfinished ones.
A KEY can be scoped: cnn-ucb.nu, YelpBandit-v0.nu, YelpBandit-v0.cnn-ucb.nu.

examples:
  python train.py --env MnistBandit-v0 --agent cnn-ucb lin-ucb --seeds 0 1 2 --out runs/first
  python train.py --checkup --agent my_agents:Mine --out runs/checkup
  python train.py --warm-start clicks.csv --log-set reward=click --agent lin-ucb --out runs/shop
"""

from argparse import BooleanOptionalAction
from collections.abc import Sequence
from pathlib import Path

from bandit_lab.commands.cli import Parser, grid, setting
from bandit_lab.commands.train import train


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="a TOML file of these options; flags override it")
    parser.add_list("--env", "ID", "registered environments (default: the packaged MNIST sample)")
    add("--checkup", nargs="*", metavar="PROBLEM", help="take the check-up, beside the baselines")
    parser.add_list("--agent", "NAME", "ours, sb3-ppo, sb3-a2c, sb3-dqn or package.module:Class")
    parser.add_list("--seeds", "SEED", "one run for each (default: 0; in a check-up, 0 1 2)", int)
    parser.add_list("--told", "NAME", "also run these agents told the right arm after each round")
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
    add("--track", choices=["tensorboard"], help="write regret while the runs go on")
    add("--write-log", choices=["csv", "tsv", "parquet"], help="write each run as a click log")
    add("--warm-start", metavar="LOG", help="learn from this log first; with no --env, just save")
    parser.add_log_set()
    add("--split", type=float, help="share of the log to learn from (default: 0.5; with --env, 1)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, default=1, help="runs at a time on this machine")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--dry-run", action="store_true", help="check and list the runs, but play none")
    parser.run(train, argv)
