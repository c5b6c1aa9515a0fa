"""Times that don't depend on regret. Run on a quiet machine.

python benchmarks/speed.py decision     # Among 100 cached pictures.
python benchmarks/speed.py paper        # The 16M-parameter network against plain autograd.
python benchmarks/speed.py long         # Time a round and memory, over 100,000 rounds.
"""

import argparse
import resource
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch

import agents
import bandit_envs


def median_ms(call: Callable[[], Any], repeat: int) -> float:
    call()
    return 1e3 * float(np.median(timeit.repeat(call, number=1, repeat=repeat)))


def decision() -> None:
    rng = np.random.default_rng(0)
    pictures = rng.integers(256, size=(100, 3, 128, 128), dtype=np.uint8)
    space, actions = bandit_envs.ArmSpace(0, 1, pictures.shape), gym.spaces.Discrete(100)
    for arms in (pictures, pictures / np.float32(255)):
        agent = agents.make("cnn-ucb", space, actions, seed=0, backbone="resnet18.a1_in1k")
        print(f"{arms.dtype}, new agent: {median_ms(partial(agent.act, arms), 200):.2f} ms")
        for shown in rng.integers(100, size=1500):
            agent.observe(arms[shown][None], 0, float(rng.random() < 0.02 + shown / 400))
        milliseconds = median_ms(partial(agent.act, arms), 200)
        print(f"{arms.dtype}, after 1,500 noisy rounds: {milliseconds:.2f} ms (target 2)")


def paper() -> None:
    env = gym.make("MnistBandit-v0", split="sample")
    with warnings.catch_warnings(record=True) as told:
        agent = agents.make("cnn-ucb", env.observation_space, env.action_space, preset="paper")
    arms, _ = env.reset(seed=0)
    network: Any = agent.model.inner.network  # type: ignore[attr-defined]
    parameters = list(network.parameters())
    u = torch.ones(sum(parameter.numel() for parameter in parameters))
    stacked = torch.tensor(arms).view(10, 1, 280, 28)

    def plain(whole_batch: bool) -> None:
        values = network.output(network.body(stacked)) if whole_batch else None
        for i in range(10):
            value = (
                network.output(network.body(stacked[i : i + 1])) if values is None else values[i]
            )
            parts = torch.autograd.grad(value.sum(), parameters, retain_graph=True)
            g = torch.cat([part.flatten() for part in parts])
            (g * g / u).sum().sqrt()

    ours = median_ms(lambda: agent.act(arms), 20)
    print(*(warning.message for warning in told), f"our decision: {ours:.0f} ms", sep="\n")
    for whole_batch, name in ((True, "through the whole batch"), (False, "through that arm alone")):
        theirs = median_ms(partial(plain, whole_batch), 3)
        print(f"one backward pass per arm, {name}: {theirs:.0f} ms, {theirs / ours:.0f} times ours")


def long() -> None:
    env = gym.make("MnistBandit-v0", rounds=100_000)
    agent = agents.make("cnn-ucb", env.observation_space, env.action_space, seed=0)
    regret = 0.0
    for number, played in enumerate(agents.play(env, agent, seed=0), start=1):
        regret += played.regret
        if number in (8_000, 98_000):
            began = time.perf_counter()
        elif number in (10_000, 100_000):
            milliseconds = (time.perf_counter() - began) / 2
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"round {number:,}: {milliseconds:.2f} ms, {peak:.0f} MB, regret {regret:.0f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (decision, paper, long)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
