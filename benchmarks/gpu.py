"""Times on a CUDA GPU, against the targets for an H100.

python benchmarks/gpu.py default [--jobs 4]   # One MNIST run, then 20, through train.py.
python benchmarks/gpu.py paper                # A decision and a step of the paper's big network.
python benchmarks/gpu.py host                 # What no GPU can speed up. This needs none.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium as gym
import numpy as np
import torch

import agents
import bandit_envs  # noqa: F401
from agents.neural.core import Core
from bandit_lab import train
from bandit_lab.records import RECORD, Record, run_folders


def default(options: argparse.Namespace) -> None:
    for runs, target in ((1, 10), (20, 40)):
        with tempfile.TemporaryDirectory() as out:
            flags = f"--env MnistBandit-v0 --no-keep-agents --rounds {options.rounds}"
            flags += f" --device {options.device} --jobs {options.jobs} --seeds"
            began = time.perf_counter()
            train.main([*flags.split(), *map(str, range(runs)), "--out", out])
            seconds = time.perf_counter() - began
            records = [Record.read(folder / RECORD) for folder in run_folders(Path(out))]
        regret = np.mean([sum(record.regrets) for record in records])
        print(f"{runs} at once: {seconds:.1f} s (target {target}), regret {regret:.0f}")


def paper(options: argparse.Namespace) -> None:
    env = gym.make("MnistBandit-v0", rounds=options.rounds)
    spaces = env.observation_space, env.action_space
    agent: Any = agents.CNNUCB(*spaces, seed=0, preset="paper", device=options.device)
    arms, _ = env.reset(seed=0)
    rows, zero = torch.rand(1, agent.model.task.row_size), torch.zeros(1)
    sample = [x.to(agent.device) for x in (rows, zero.long(), zero)]

    def milliseconds(call: Any, repeat: int) -> float:
        for _ in range(2):  # The first pass warms up.
            began = time.perf_counter()
            float([call() for _ in range(repeat)][-1])  # Reading the last result waits for the GPU.
        return 1e3 * (time.perf_counter() - began) / repeat

    decision = milliseconds(lambda: agent.act(arms), max(1, options.rounds // 100))
    with torch.no_grad():
        step = milliseconds(lambda: agent.model.trainer.sgd(*sample), max(1, options.rounds // 10))
    print(f"a decision: {decision:.2f} ms (the authors' 45, target 9)")
    print(f"an SGD step: {step:.2f} ms (the authors' 2.1, target 0.42)")


def host(options: argparse.Namespace) -> None:
    """The same runs with every call to the device answered at once, by random numbers."""

    def launch(core: Core, name: str, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        rows = inputs[0].shape[:-1]
        shapes = {"step": [], "add": [rows], "predict": [(*rows, 10)] * 2}
        return tuple(map(torch.rand, shapes[name]))

    for runs in (1, 20):
        envs = [gym.make("MnistBandit-v0", rounds=options.rounds) for _ in range(runs)]
        spaces = envs[0].observation_space, envs[0].action_space
        # Random predictions would pass for noisy rewards, and cut the number of steps.
        players = [agents.CNNUCB(*spaces, seed=i, adaptive=False) for i in range(runs)]
        began = time.perf_counter()
        with mock.patch.object(Core, "launch", launch):
            agents.run_stacked(envs, players, range(runs))
        print(f"{runs} at once: {time.perf_counter() - began:.1f} s on the host")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (default, paper, host)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=10_000)
    options = parser.parse_args()
    parts[options.part](options)
