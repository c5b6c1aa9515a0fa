"""Measure the paper's lemmas and its regret bound on a bandit with a known reward function.

python examples/theory.py
"""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

import agents
import bandit_envs  # noqa: F401
from agents import theory


def measure(width: int, rounds: int) -> dict[str, np.ndarray]:
    """Run Algorithm 1 at this width."""
    env = gym.make("SyntheticBandit-v0", reward="convolutional", shape=(1, 4, 4), rounds=rounds)
    truth = env.unwrapped.expected_rewards
    agent, untrained = (
        agents.CNNUCB(env.observation_space, env.action_space, seed=0, preset="theory", width=width)
        for _ in range(2)
    )
    covered, played, rewards, regrets = [], [], [], []
    arms, _ = env.reset(seed=0)
    for _ in range(rounds):
        mean, bonus = agent.scores(arms)
        covered.append(np.mean(np.abs(mean - truth(arms)) <= bonus))
        action = agent.act(arms)
        next_arms, reward, _, _, info = env.step(action)
        agent.observe(arms, action, reward)
        played.append(arms[action])
        rewards.append(reward)
        regrets.append(info["regret"])
        arms = next_arms

    x, s = np.stack(played), agent.settings
    g0, g = theory.gradients(untrained, x), theory.gradients(agent, x)
    k0, k = g0 @ g0.T, g @ g.T
    # Lemma 6.2 compares θt − θ0 with the ridge estimate θ̂/√m.
    ridge = g.T @ np.linalg.solve(k + s.lam * np.eye(rounds), rewards) / np.sqrt(width)
    moved = theory.weights(agent) - theory.weights(untrained)
    bound = [
        theory.regret_bound(
            t,
            theory.effective_dimension(k0[:t, :t], s.lam),
            s.lam,
            s.delta,
            theory.s_bar(k0[:t, :t], truth(x[:t])),
        )
        for t in range(1, rounds + 1)
    ]
    return {
        "gradient drift": np.linalg.norm(g - g0) / np.linalg.norm(g0),
        "kernel drift": np.linalg.norm(k - k0) / np.linalg.norm(k0),
        "distance from ridge": np.linalg.norm(moved - ridge) / np.linalg.norm(ridge),
        "coverage": np.mean(covered),
        "regret": np.cumsum(regrets),
        "bound": np.array(bound),
    }


def plot(runs: dict[int, dict[str, np.ndarray]]) -> Figure:
    figure = Figure(figsize=(10, 7), layout="constrained")
    drift, distance, coverage, regret = figure.subplots(2, 2).flat
    for axes, title, keys in [
        (drift, "Lemma 6.1: relative drift from θ0", ["gradient drift", "kernel drift"]),
        (distance, "Lemma 6.2: relative distance from ridge regression", ["distance from ridge"]),
        (coverage, "Theorem 1: share of intervals that hold the truth", ["coverage"]),
    ]:
        for key in keys:
            axes.plot(list(runs), [run[key] for run in runs.values()], "o-", label=key)
        axes.set(title=title, xlabel="width m", xscale="log")
        axes.set_xticks(list(runs), list(map(str, runs)))
        axes.minorticks_off()
    coverage.axhline(0.9, color="grey", linestyle="--", label="1 − δ")
    for axes in (drift, distance, coverage):
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    for number, (width, run) in enumerate(runs.items()):
        t = np.arange(1, len(run["regret"]) + 1)
        regret.plot(t, run["regret"], f"C{number}", label=f"m = {width}")
        regret.plot(t, run["bound"], f"C{number}--")
    regret.set(title="Theorem 2: regret, and its bound (dashed)", xlabel="round", yscale="log")
    for axes in (drift, coverage, regret):
        axes.legend(loc="lower right" if axes is regret else "best", ncols=2)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[4, 8, 16, 32, 64])
    parser.add_argument("--rounds", type=int, default=150)
    parser.add_argument("--out", type=Path, default=Path("runs/theory.png"))
    options = parser.parse_args()
    runs = {width: measure(width, options.rounds) for width in options.widths}
    for width, run in runs.items():
        print(f"m = {width}:", ", ".join(f"{k} {np.ravel(v)[-1]:.3g}" for k, v in run.items()))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    plot(runs).savefig(options.out)
