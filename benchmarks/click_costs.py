"""What learning from clicks costs in time and memory, on one thread.

python benchmarks/click_costs.py pauses --data FOLDER   # The longest observe, and the file.
python benchmarks/click_costs.py million                # 100,000 items and a million impressions.
python benchmarks/click_costs.py dino --data FOLDER     # DINOv2-small on 1,000 photos and CIFAR-10.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import threadpoolctl
import torch
from click_worlds import WORLDS
from scipy.special import expit

import agents
import bandit_envs

DINO = {"backbone": "vit_small_patch14_dinov2.lvd142m", "backbone_size": 112}


def megabytes(agent: agents.BanditAgent) -> float:
    with tempfile.TemporaryDirectory() as folder:
        agent.save(path := Path(folder, "agent"))
        return path.stat().st_size / 1e6


def pauses(data: Path) -> None:
    """A loop that offers 20 raw photos, and tells `observe` of the shown one alone."""
    world = WORLDS["latecomer"](data, 0)
    photos, rates = world.catalogue.pictures_at(np.arange(20)), world.rates[:20]  # type: ignore
    space, rng = bandit_envs.ArmSpace(0, 255, photos.shape, np.uint8), np.random.default_rng(0)
    agent = agents.make(
        "cnn-ts", space, gym.spaces.Discrete(20), seed=0, backbone="resnet18.a1_in1k"
    )
    began, longest = time.process_time(), 0.0
    for impression in range(1, 100_001):
        shown = agent.act(photos)
        before = time.process_time()
        agent.observe(photos[[shown]], 0, rng.random() < rates[shown])
        longest = max(longest, time.process_time() - before)
        if impression in (20_000, 100_000):
            print(
                f"{impression:,} impressions: {time.process_time() - began:.0f} s (target 60), "
                f"longest observe {1e3 * longest:.0f} ms (target 100), {megabytes(agent):.1f} MB"
            )


def million(data: Path) -> None:
    """Offers of 20 random items, in batches of 100 impressions."""
    rng, items = np.random.default_rng(0), 100_000
    x = rng.normal(size=(items, 32))
    rates = expit(-4.2 + 0.5 * x[:, 0] + 0.3 * x[:, 1] * x[:, 2] + 0.3 * rng.normal(size=items))
    space = bandit_envs.ItemSpace(bandit_envs.Catalogue(map(str, range(items)), x), arms=20)
    agent = agents.make("cnn-ts", space, gym.spaces.Discrete(20), seed=0)
    began, longest, lost = time.process_time(), 0.0, np.zeros(2)
    for batch in range(1, 10_001):
        offers = rng.integers(items, size=(100, 20))
        actions = agent.act_batch(offers)
        paid, before = rates[offers[np.arange(100), actions]], time.process_time()
        agent.observe_batch(offers, actions, rng.random(100) < paid)
        longest = max(longest, time.process_time() - before) if batch > 10 else 0.0
        lost += rates[offers].max(1).sum() - np.array([paid.sum(), rates[offers].mean(1).sum()])
        if batch in (1000, 10_000):
            print(
                f"{100 * batch:,} impressions: {time.process_time() - began:.0f} s, "
                f"longest batch after the first ten {1e3 * longest:.0f} ms, "
                f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB, "
                f"file {megabytes(agent):.0f} MB, lost {lost[0]:.0f} (random {lost[1]:.0f})",
                flush=True,
            )


def dino(data: Path) -> None:
    env = gym.make("Cifar10Bandit-v0", split="test", arms=3, observation="context", data_dir=data)
    spaces = env.observation_space, env.action_space
    # Agents that name one backbone share its features, so this one computes them in batches.
    scout = agents.make("cnn-ucb", *spaces, **DINO)
    photos = bandit_envs.ItemSpace(bandit_envs.read_catalogue(data / "photos"))
    began = time.process_time()
    agents.make("cnn-ts", photos, gym.spaces.Discrete(photos.shape[0]), **DINO)
    print(f"The photos: {time.process_time() - began:.1f} s (target 20)", flush=True)

    everything = agents.play(env, agents.make("random", *spaces), seed=0)
    scout.scores_batch(np.stack([played.arms for played in everything]))
    for seed in range(3):
        agent = agents.make("cnn-ucb", *spaces, seed=seed, **DINO)
        regret = agents.run_episode(env, agent, seed).regret[-1]
        print(f"CIFAR-10, seed {seed}: regret {regret:.0f} (target 750)", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pauses, million, dino)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path(), help="as for clicks.py")
    options = parser.parse_args()
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)
    parts[options.part](options.data)
