"""Regret and time of the results in the docs, through train.py.

    python benchmarks/regret.py paper --jobs 2
    python benchmarks/regret.py pictures
    python benchmarks/regret.py tables --uci FOLDER --movielens ratings.csv

Finished runs in --out are not played again. Settings were tuned on seeds from 100 up.
"""

import argparse
import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

import bandit_envs
from bandit_lab import train
from bandit_lab.reports.results import gather, half_interval
from bandit_lab.runs.records import finished_records


class Case(NamedTuple):
    name: str
    flags: str
    seeds: int = 5


MNIST, NOT_MNIST = "--env MnistBandit-v0 --env-set split=train", "--env NotMnistBandit-v0"
CIFAR = "--env Cifar10Bandit-v0 --env-set split=test arms=3"
PAPER_CIFAR = f"{CIFAR} --set input_mean=0.5 input_std=0.5"
DIGIT_ADS = "--env regret:DigitAds-v0"
RESNET = "backbone=resnet18.a1_in1k"
TABLES = {
    "mushroom": "--env TableBandit-v0 --env-set path={uci}/mushroom/agaricus-lepiota.data label=0",
    "shuttle": "--env TableBandit-v0 --env-set path={uci}/shuttle/shuttle.trn label=-1",
    "magic": "--env TableBandit-v0 --env-set path={uci}/magic/magic04.data label=-1",
    "adult": "--env TableBandit-v0 --env-set path={uci}/adult/adult.data label=-1",
    "MovieLens": "--env RatingsBandit-v0 --env-set path={movielens}",
}
ABLATIONS = [
    "",
    "inhibition=false",
    "augment=0",
    "balance=0",
    "nu=0",
    "averaging=0",
    "smoothing=0",
    "hidden_rate=1",
    "dropout=0",
    "early_steps=0.4",
    "shifted_views=false",
    "robust=false",
]

GROUPS = {
    "paper": [
        Case("MNIST", MNIST),
        Case("notMNIST", NOT_MNIST),
        Case("CIFAR-10", CIFAR),
        Case("Yelp, 459 pairs", "--env YelpBandit-v0 --env-set min_dislikes=2"),
        Case("Yelp", "--env YelpBandit-v0"),
    ],
    "ten-arms": [
        Case(name, f"--env Cifar10Bandit-v0 --env-set split=test arms=10 --agent {name}", seeds=3)
        for name in ("cnn-ucb", "neural-ucb", "kernel-ucb", "lin-ucb", "random")
    ],
    "published": [
        Case(f"{data}, {name}", f"{flags} --preset paper --agent {name}", seeds=1)
        for data, flags in {"MNIST": MNIST, "notMNIST": NOT_MNIST, "CIFAR-10": PAPER_CIFAR}.items()
        for name in ("lin-ucb", "kernel-ucb")
    ],
    "collapse": [Case("MNIST", MNIST, seeds=20)],
    "others": [
        Case(name, f"{MNIST} --agent {name}", seeds=3)
        for name in ("cntk-ucb", "sb3-dqn", "sb3-ppo", "sb3-a2c")
    ],
    "pictures": [
        Case("digit ads", DIGIT_ADS),
        Case("digit ads, lin-ucb", f"{DIGIT_ADS} --agent lin-ucb"),
        Case("CIFAR-10, ResNet-18", f"{CIFAR} --set {RESNET}"),
        Case("MNIST, 100 rounds late", f"{MNIST} --delay 100"),
    ],
    "best": [
        Case("MNIST", f"{MNIST} --preset best", seeds=3),
        Case("MNIST, one winner", f"{MNIST} --preset best --set one_winner=true", seeds=3),
        Case("notMNIST", f"{NOT_MNIST} --preset best", seeds=3),
        Case("CIFAR-10", f"{CIFAR} --preset best", seeds=3),
    ],
    "ablation": [
        Case(change or "default", f"{MNIST} --rounds 2000 {change and '--set'} {change}")
        for change in ABLATIONS
    ],
    "tables": [
        Case(f"{table}, {agent}", f"{flags} --agent {agent}", seeds=3)
        for table, flags in TABLES.items()
        for agent in ("random", "lin-ucb", "neural-ucb", "cnn-ucb")
    ]
    + [Case("shuttle, no guard", f"{TABLES['shuttle']} --set robust=false", seeds=3)],
}


def digit_ads(world_seed: int = 0, rounds: int = 10_000) -> gym.Env:
    x, y = bandit_envs.load_mnist()
    return gym.make("VisualAdsBandit-v0", x=x, y=y, world_seed=world_seed, rounds=rounds).unwrapped


if __name__ != "__main__":
    gym.register("DigitAds-v0", digit_ads)  # type: ignore[arg-type]


def measure(case: Case, options: dict[str, Any]) -> str:
    out = options["out"] / "-".join(re.findall(r"\w+", case.flags))
    flags = [flag.format(**options) for flag in shlex.split(case.flags)]
    flags += ["--seeds", *map(str, range(case.seeds)), "--jobs", str(options["jobs"])]
    train.main([*flags, "--no-keep-agents", "--out", str(out)])
    [result] = gather(finished_records(out, missing=[]))
    regrets, seconds = result.regrets[: case.seeds], result.seconds[: case.seeds]
    half = f" ± {half_interval(regrets):,.0f}" if len(regrets) > 1 else ""
    cells = [case.name, f"{regrets.mean():,.0f}{half}", f"{regrets.max():,.0f}"]
    return f"| {' | '.join(cells)} | {seconds.mean():.0f} | {seconds.max():.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("group", choices=GROUPS)
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    parser.add_argument("--seeds", type=int, help="this many seeds, in place of each case's own")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    for data in ("uci", "movielens"):
        parser.add_argument(f"--{data}", default=data)
    options = vars(parser.parse_args())
    print("| case | regret | worst seed | seconds | slowest |\n" + "|---" * 5 + "|")
    for case in GROUPS[options["group"]]:
        if options["only"] in case.name:
            print(measure(case._replace(seeds=options["seeds"] or case.seeds), options), flush=True)


if __name__ == "__main__":
    main()
