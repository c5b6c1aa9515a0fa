"""Other bandit libraries beside our agents, on one MNIST stream and one thread count.

    pip install ".[peers]"
    python benchmarks/peers.py

Each peer's grid is tried on the first rounds of another seed, and its best setting then plays.
"""

import argparse
import itertools
import logging
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import lightning
import numpy as np
import threadpoolctl
import torch
import vowpalwabbit
from calvera.bandits import NeuralUCBBandit
from contextualbandits.online import LinUCB
from matplotlib.figure import Figure
from torch import nn

import agents
import bandit_envs  # noqa: F401

ARMS, PIXELS = 10, 784


class SmallCNN(nn.Module):
    """An arm is the image and a one-hot number that picks an output, which spares it the blocks."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 16, 5, stride=2, padding=2), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(32 * 49, 64), nn.ReLU(), nn.Linear(64, ARMS)),
        )

    def forward(self, arms: torch.Tensor) -> torch.Tensor:
        images = (arms[..., :PIXELS].reshape(-1, 1, 28, 28) - 0.13) / 0.31
        outputs = self.layers(images).view(*arms.shape[:-1], ARMS)
        return (outputs * arms[..., PIXELS:]).sum(-1, keepdim=True)


class Calvera:
    """NeuralUCB, trained every 32 rounds on up to 32 batches from the whole history."""

    def __init__(self, *spaces: gym.Space, seed: int, nu: float, rate: float) -> None:
        torch.manual_seed(seed)
        self.bandit = NeuralUCBBandit(
            PIXELS + ARMS,
            SmallCNN(),
            exploration_rate=nu,
            learning_rate=rate,
            weight_decay=1e-5,
            early_stop_threshold=None,
            min_samples_required_for_training=32,
            initial_train_steps=0,
        )
        self.rounds = 0

    def act(self, image: np.ndarray) -> int:
        return int(self.bandit(self._arms(image))[0].argmax())

    def observe(self, image: np.ndarray, action: int, reward: float) -> None:
        self.bandit.record_feedback(self._arms(image)[:, [action]], torch.tensor([[reward]]))
        self.rounds += 1
        if self.rounds % 32 == 0:
            quiet = [
                "logger",
                "enable_checkpointing",
                "enable_progress_bar",
                "enable_model_summary",
            ]
            options = dict.fromkeys(quiet, False) | {"accelerator": "cpu"}
            lightning.Trainer(max_epochs=32, max_steps=32, **options).fit(self.bandit)

    def _arms(self, image: np.ndarray) -> torch.Tensor:
        pixels = torch.tensor(image).view(1, -1).expand(ARMS, -1)
        return torch.cat([pixels, torch.eye(ARMS)], dim=1)[None]


class ContextualBandits:
    def __init__(self, *spaces: gym.Space, seed: int, alpha: float) -> None:
        self.policy = LinUCB(ARMS, alpha=alpha, random_state=seed + 1)

    def act(self, image: np.ndarray) -> int:
        return int(self.policy.predict(image.reshape(1, -1))[0])

    def observe(self, image: np.ndarray, action: int, reward: float) -> None:
        self.policy.partial_fit(image.reshape(1, -1), np.array([action]), np.array([reward]))


class VowpalWabbit:
    def __init__(self, *spaces: gym.Space, seed: int, gamma: float, rate: float) -> None:
        options = f"--cb_explore_adf --squarecb -q sa --gamma_scale {gamma} -l {rate} --quiet"
        self.workspace, self.rng = vowpalwabbit.Workspace(options), np.random.default_rng(seed)

    def act(self, image: np.ndarray) -> int:
        pixels = " ".join(f"{i}:{image.flat[i]:.3f}" for i in np.flatnonzero(image))
        self.lines = [f"shared |s {pixels}", *(f"|a arm{arm}" for arm in range(ARMS))]
        chances = np.array(self.workspace.predict(self.lines))
        self.chances = chances / chances.sum()
        return int(self.rng.choice(ARMS, p=self.chances))

    def observe(self, image: np.ndarray, action: int, reward: float) -> None:
        self.lines[action + 1] = f"0:{-reward}:{self.chances[action]} {self.lines[action + 1]}"
        self.workspace.learn(self.lines)


PLAYERS: dict[str, tuple[Any, dict[str, list[float]]]] = {
    "calvera NeuralUCB": (Calvera, {"nu": [10, 100, 1000], "rate": [0.001, 0.003, 0.01]}),
    "contextualbandits LinUCB": (ContextualBandits, {"alpha": [0.02, 0.05, 0.1, 0.25]}),
    "Vowpal Wabbit SquareCB": (
        VowpalWabbit,
        {"gamma": [3, 10, 30, 100, 1000], "rate": [0.1, 0.5, 2]},
    ),
    **{name: (partial(agents.make, name), {}) for name in ("cnn-ucb", "neural-ucb", "lin-ucb")},
}


def play(make: Any, setting: dict[str, float], rounds: int, seed: int) -> tuple[float, float]:
    """Regret and seconds."""
    env = gym.make("MnistBandit-v0", split="test", observation="context", rounds=rounds)
    began = time.perf_counter()
    agent = make(env.observation_space, env.action_space, seed=seed, **setting)
    return agents.run_episode(env, agent, seed).regret[-1], time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10_000)
    parser.add_argument("--tuning-rounds", type=int, default=1_500)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", nargs="+", default=[""], help="names that contain one of these")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("runs/peers.png"))
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    threadpoolctl.threadpool_limits(options.threads)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="ms a round", ylabel="regret", xscale="log")
    for name, (make, grid) in PLAYERS.items():
        if not any(part in name for part in options.only):
            continue
        settings = [dict(zip(grid, v, strict=True)) for v in itertools.product(*grid.values())]
        trials = [play(make, s, options.tuning_rounds, 100)[0] if s else 0 for s in settings]
        best = settings[np.argmin(trials)]
        runs = [play(make, best, options.rounds, seed) for seed in options.seeds]
        regret, milliseconds = np.mean(runs, axis=0) * [1, 1e3 / options.rounds]
        print(f"| {name} | {best or 'default'} | {regret:,.0f} | {milliseconds:.2f} |", flush=True)
        axes.plot(milliseconds, regret, "s" if grid else "o", markersize=9, label=name)
    axes.set_ylim(bottom=0)
    figure.legend(loc="outside right upper", frameon=False)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.out)


if __name__ == "__main__":
    main()
