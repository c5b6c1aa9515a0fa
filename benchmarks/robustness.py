"""The check-up's main faults at full size, on real data, and how often agents lock onto one arm.

python benchmarks/robustness.py mistakes --data FOLDER  # MNIST, CIFAR-10 and uci/mushroom.
python benchmarks/robustness.py locks
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import numpy as np
import threadpoolctl
import torch

import agents
import bandit_envs
from bandit_envs import wrappers
from bandit_envs.checkup.digits import placed

ROUNDS = 2000


def problems(data: Path) -> dict[str, tuple[Callable[[], gym.Env], float]]:
    """Each with the regret of one mistake."""

    def digits() -> gym.Env:
        return gym.make("MnistBandit-v0", split="test", data_dir=data, rounds=ROUNDS)

    def brightness() -> gym.Env:
        photos, _ = bandit_envs.load_cifar10("test", data)
        ranks = photos.mean(axis=(1, 2, 3)).argsort().argsort()
        return gym.make("ArrayBandit-v0", x=photos, y=5 * ranks // len(ranks), rounds=ROUNDS)

    def mushroom() -> gym.Env:
        path = data / "uci/mushroom/agaricus-lepiota.data"
        return gym.make("TableBandit-v0", path=path, label=0, rounds=ROUNDS)

    return {
        "plain": (digits, 1),
        "0.8 and 1": (lambda: wrappers.ScaleRewards(digits(), 0.2, 0.8), 0.2),
        "rotated": (lambda: wrappers.RotateActions(digits(), after=1000), 1),
        "flipped": (lambda: wrappers.FlipRewards(digits(), 0.2), 0.6),
        "noisy": (lambda: wrappers.NoisyRewards(digits(), 0.5), 1),
        "place": (lambda: placed(bandit_envs.load_mnist("test", data)[0], rounds=ROUNDS), 1),
        "brightness": (brightness, 1),
        "freak reward": (lambda: wrappers.FreakReward(mushroom(), 10_000, after=299), 1),
    }


def regrets(env: gym.Env, name: str, seeds: int) -> np.ndarray:
    """(seeds, rounds), cumulative."""
    spaces = env.observation_space, env.action_space
    players = (agents.make(name, *spaces, seed=seed) for seed in range(seeds))
    return np.array([agents.run_episode(env, a, seed).regret for seed, a in enumerate(players)])


def mistakes(options: argparse.Namespace) -> None:
    print("| problem | mistakes | worst seed | in the second half |\n|---|--:|--:|--:|")
    for title, (make, unit) in problems(options.data).items():
        if options.only not in title:
            continue
        half, whole = regrets(make(), options.agent, 3)[:, [ROUNDS // 2 - 1, -1]].T / unit
        cells = (f"{x:.0f}" for x in (whole.mean(), whole.max(), (whole - half).mean()))
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def locks(options: argparse.Namespace) -> None:
    print("| problem | agent | % of random's regret | worst of 40 seeds |\n|---|---|--:|--:|")
    for problem in ("wheel", "order-sizes"):
        env = gym.make(f"checkup/{problem}-v0")
        chance = regrets(env, "random", 40)[:, -1]
        for name in ("lin-ucb", "neural-ucb"):
            shares = 100 * regrets(env, name, 40)[:, -1] / chance
            print(f"| {problem} | {name} | {shares.mean():.0f} | {shares.max():.0f} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mistakes, locks)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path())
    parser.add_argument("--only", default="", help="the problems whose names contain this")
    parser.add_argument("--agent", default="cnn-ucb")
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)
    parts[(given := parser.parse_args()).part](given)
