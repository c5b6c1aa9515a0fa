"""Every agent on every environment, through a loop of one's own, the runner and the command.

    python benchmarks/interfaces.py --photos FOLDER --table shuttle.trn --ratings ratings.csv

A cell is ms a round in one's own loop, then the runner's and the command's time over that. The
command's includes planning and its checkpoint, but not Python's start, which is timed first.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import agents
import bandit_envs
from bandit_lab import train

ROOT = Path(__file__).parent.parent


def digits(rounds: int | None = None) -> gym.Env:
    x, y = bandit_envs.load_mnist("sample")
    return gym.make("ArrayBandit-v0", x=x, y=y, rounds=rounds).unwrapped


def seconds(call: Callable[[], Any]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def start_up() -> None:
    with tempfile.TemporaryDirectory() as out:
        for words in (
            "train.py --help",
            "evaluate.py --help",
            "-c __import__('bandit_envs')",
            "-c __import__('agents')",
            "train.py --rounds 1 --out OUT",
            "evaluate.py OUT --json",
            "evaluate.py OUT",
        ):
            command = [sys.executable, *(out if word == "OUT" else word for word in words.split())]
            call = partial(subprocess.run, command, cwd=ROOT, capture_output=True, check=True)
            print(f"python {words}: {np.median([seconds(call) for _ in range(3)]):.2f} s")


def own_loop(env: gym.Env, agent: agents.Agent, seed: int) -> None:
    (arms, _), over = env.reset(seed=seed), False
    while not over:
        action = agent.act(arms)
        next_arms, reward, _, over, _ = env.step(action)
        agent.observe(arms, action, float(reward))
        arms = next_arms


def cell(env_id: str, arguments: dict[str, Any], name: str, rounds: int) -> str:
    def by(way: Callable[..., Any], rounds: int) -> None:
        env = gym.make(env_id, rounds=rounds, **arguments)
        way(env, agents.make(name, env.observation_space, env.action_space, seed=0), 0)

    def by_command() -> None:
        flags = ["--env", env_id, "--agent", name, "--rounds", str(rounds)]
        flags += [f"--env-set={key}={value}" for key, value in arguments.items()]
        with tempfile.TemporaryDirectory() as out, redirect_stderr(StringIO()):
            train.main([*flags, "--out", out])

    by(own_loop, 2)  # Reads the data, and lets torch finish importing.
    loop, runner = (seconds(partial(by, way, rounds)) for way in (own_loop, agents.run_episode))
    return f"{1e3 * loop / rounds:.2f} ×{runner / loop:.2f} ×{seconds(by_command) / loop:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for data in ("photos", "table", "ratings"):
        parser.add_argument(f"--{data}", required=True)
    parser.add_argument("--rounds", type=int, default=300)
    parser.add_argument("--agent", nargs="+", default=list(agents.AGENTS))
    options = parser.parse_args()
    gym.register("ArrayDigits-v0", digits)  # type: ignore[arg-type]
    environments = {
        "MnistBandit-v0": {},
        "NotMnistBandit-v0": {},
        "Cifar10Bandit-v0": {"split": "test"},
        "YelpBandit-v0": {},
        "SyntheticBandit-v0": {},
        "ArrayDigits-v0": {},
        "ImageFolderBandit-v0": {"root": options.photos},
        "VisualAdsBandit-v0": {"root": options.photos},
        "TableBandit-v0": {"path": options.table, "label": -1},
        "RatingsBandit-v0": {"path": options.ratings},
    }
    start_up()
    print("| |", " | ".join(options.agent), "|\n" + "|---" * (1 + len(options.agent)) + "|")
    for env_id, arguments in environments.items():
        cells = [cell(env_id, arguments, name, options.rounds) for name in options.agent]
        print(f"| {env_id} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
