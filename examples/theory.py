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

# Positive inputs have nearly one same gradient, which makes descent crawl. Centring them helps.
SETTINGS = {"depth": 1, "learning_rate": 1.0, "max_steps": 100, "input_mean": 0.15}


def make_env(rounds: int) -> gym.Env:
    return gym.make("SyntheticBandit-v0", reward="convolutional", shape=(1, 4, 4), rounds=rounds)


def regret_of(name: str, rounds: int) -> np.ndarray:
    env = make_env(rounds)
    agent = agents.make(name, env.observation_space, env.action_space, seed=0)
    return agents.run_episode(env, agent, seed=0).regret


def measure(width: int, rounds: int) -> dict[str, np.ndarray]:
    """Run Algorithm 1 at this width."""
    env = make_env(rounds)
    # Gradients shrink as m grows, and a λ that stayed large would stop all exploring.
    settings = SETTINGS | {"width": width, "lam": 2.4 / width}
    truth = env.unwrapped.expected_rewards
    agent, untrained = (
        agents.CNNUCB(env.observation_space, env.action_space, seed=0, preset="theory", **settings)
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


def plot(runs: dict[int, dict[str, np.ndarray]], others: dict[str, np.ndarray]) -> Figure:
    figure = Figure(figsize=(12, 7), layout="constrained")
    regret, bound, drift, distance, coverage = figure.subplot_mosaic("AAABBB;CCDDEE").values()
    for axes, title, keys in [
        (drift, "Lemma 6.1: relative drift from θ0", ["gradient drift", "kernel drift"]),
        (distance, "Lemma 6.2: relative distance from ridge", ["distance from ridge"]),
        (coverage, "Theorem 1: intervals that hold the truth", ["coverage"]),
    ]:
        for key in keys:
            axes.plot(list(runs), [run[key] for run in runs.values()], "o-", label=key)
        axes.set(title=title, xlabel="width m", xscale="log")
        axes.set_xticks(list(runs), list(map(str, runs)))
        axes.minorticks_off()
    coverage.axhline(0.9, color="grey", linestyle="--", label="1 − δ")
    for axes in (drift, distance, coverage):
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    t = np.arange(1, len(others["random"]) + 1)
    for (name, curve), dashes in zip(others.items(), [":", "--"], strict=True):
        regret.plot(t, curve, f"k{dashes}", label=name)
    for number, (width, run) in enumerate(runs.items()):
        for axes in (regret, bound):
            axes.plot(t, run["regret"], f"C{number}", label=f"m = {width}")
        bound.plot(t, run["bound"], f"C{number}--")
    regret.set(title="Algorithm 1: cumulative regret", xlabel="round")
    bound.set(title="Theorem 2: regret, and its bound (dashed)", xlabel="round", yscale="log")
    for axes in (regret, drift, coverage):
        axes.legend(ncols=2, loc="upper left" if axes is regret else "center left")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[4, 8, 16, 32])
    parser.add_argument("--rounds", type=int, default=150)
    parser.add_argument("--out", type=Path, default=Path("runs/theory.png"))
    options = parser.parse_args()
    runs = {width: measure(width, options.rounds) for width in options.widths}
    for width, run in runs.items():
        print(f"m = {width}:", ", ".join(f"{k} {np.ravel(v)[-1]:.3g}" for k, v in run.items()))
    others = {name: regret_of(name, options.rounds) for name in ("random", "lin-ucb")}
    print(", ".join(f"{name}: regret {regret[-1]:.3g}" for name, regret in others.items()))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    plot(runs, others).savefig(options.out)
