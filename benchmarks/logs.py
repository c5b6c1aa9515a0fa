"""Check the estimates from logs: their coverage, a real log, and a million rows.

python benchmarks/logs.py coverage
python benchmarks/logs.py obd FOLDER    # The Open Bandit Dataset, with bts/all and random/all.
python benchmarks/logs.py million
"""

import argparse
import resource
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace
from typing import cast

import gymnasium as gym
import numpy as np
import pyarrow as pa
from gymnasium.wrappers import TransformReward
from pyarrow import csv, parquet

import agents
import bandit_envs
from bandit_lab import logs

REPEATS = 200
ROWS = 1_000
TRUTH_ROUNDS = 50_000

# The game, the logging policy's share of uniform play, and the share of clicks that count.
CASES = {
    "digits, uniform log": ("ArrayBandit-v0", 1.0, 1.0),
    "ads, uniform log": ("VisualAdsBandit-v0", 1.0, 1.0),
    "ads, weights up to 50": ("VisualAdsBandit-v0", 0.1, 1.0),
    "ads, 0.5% clicks": ("VisualAdsBandit-v0", 1.0, 1 / 32),
    "ads, both": ("VisualAdsBandit-v0", 0.1, 1 / 32),
}


def coverage(folder: Path) -> None:
    """How often the intervals hold the true value and lift, on logs of MNIST games."""
    images, labels = bandit_envs.load_mnist("sample")
    small = (images[::10] / 255).reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49)
    print("case, estimator: estimates given, % holding the value, % holding the lift, mean width")
    for case, (env_id, exploring, counted) in CASES.items():
        game = gym.make(env_id, x=small, y=labels[::10], rounds=TRUTH_ROUNDS).unwrapped
        rng = np.random.default_rng(0)
        env = TransformReward(game, lambda r, rng=rng, p=counted: r * (rng.random() < p))  # type: ignore[misc]
        agent = agents.make("lin-ucb", env.observation_space, env.action_space, seed=0)
        for played in logging_policy(game, 1.0, 3_000, seed=REPEATS):
            agent.observe(played.arms, played.action, played.reward)
        value = counted * frozen_value(game, agent)
        old_rounds = logging_policy(game, exploring, TRUTH_ROUNDS, seed=REPEATS + 1)
        lift = value - counted * np.mean([played.reward for played in old_rounds])

        outcomes = defaultdict(list)
        for seed in range(REPEATS):
            logs.write_log(folder / "log.parquet", logging_policy(env, exploring, ROWS, seed), env)
            log = logs.read_log(folder / "log.parquet")
            for name, e in logs.evaluate(agent, log, unseen=True).estimates.items():
                if e.interval and e.lift_interval:
                    held = holds(e.interval, value), holds(e.lift_interval, lift)
                    outcomes[name].append((*held, np.ptp(e.interval)))
        print(f"{case} (true value {value:.4f})")
        for name, rows in outcomes.items():
            values, lifts, width = np.mean(rows, axis=0)
            print(f"  {name:7}{len(rows):5}{values:8.1%}{lifts:8.1%}{width:8.3f}")


def logging_policy(env: gym.Env, exploring: float, rounds: int, seed: int) -> Iterator:
    """Arm 0, except in a share of the rounds, which are uniform."""
    rng, count = np.random.default_rng(seed), cast(gym.spaces.Discrete, env.action_space).n
    arms, _ = env.reset(seed=seed)
    for action in rng.integers(count, size=rounds) * (rng.random(rounds) < exploring):
        propensity = exploring / count + (1 - exploring) * (action == 0)
        following, reward, *_ = env.step(action)
        yield SimpleNamespace(
            arms=arms, mask=None, action=action, propensity=propensity, reward=reward
        )
        arms = following


def frozen_value(env: gym.Env, agent: agents.Agent) -> float:
    return float(np.mean(agents.run_episode(env, agent, seed=REPEATS + 2, learn=False).rewards))


def holds(interval: tuple[float, float], truth: float) -> bool:
    return interval[0] <= truth <= interval[1]


def obd(folder: Path) -> None:
    """The uniform policy's value from the Thompson-sampling log, and what it really earned."""
    columns = {"time": "timestamp", "action": "item_id", "reward": "click"}
    for source in ("bts", "random"):
        path = folder / source / "all" / "all.csv"
        log = logs.read_log(path, propensity="propensity_score", **columns)
        print(f"The uniform policy, on the {source} log\n{logs.evaluate(uniform(log), log)}\n")


def uniform(log: logs.Log) -> object:
    actions = gym.spaces.Discrete(len(log.offers.ids))
    return agents.make("random", bandit_envs.ContextSpace(0, 1, (1,)), actions)


def million(folder: Path) -> None:
    """Reading a million rows and scoring lin-ucb on all of them, in a process of its own."""
    rng = np.random.default_rng(0)
    for name, rows in (("past", 10_000), ("later", 1_000_000)):
        context, action = rng.normal(size=(rows, 20)).round(4), rng.integers(10, size=rows)
        clicks = rng.random(rows) < 0.05 + 0.03 * np.tanh(context[np.arange(rows), action])
        table = pa.table(
            {"time": rows + np.arange(rows), "action": action, "reward": clicks.astype(int)}
            | {"propensity": np.full(rows, 0.1)}
            | {f"context_{i}": column for i, column in enumerate(context.T)}
        )
        csv.write_csv(table, folder / f"{name}.csv")
        parquet.write_table(table, folder / f"{name}.parquet")
    logs.warm_start("lin-ucb", logs.read_log(folder / "past.csv"), seed=0).save(folder / "agent")
    for name in ("later.csv", "later.parquet"):
        with ProcessPoolExecutor(1, get_context("forkserver")) as process:
            began = time.perf_counter()
            result, peak = process.submit(evaluate_file, folder / "agent", folder / name).result()
        print(f"{result}\n{name}: {time.perf_counter() - began:.1f} s, peak {peak:.2f} GB\n")


def evaluate_file(agent: Path, log: Path) -> tuple[logs.Evaluation, float]:
    result = logs.evaluate(logs.load_policy(agent), logs.read_log(log))
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux's KiB.


def main() -> None:
    checks = {"coverage": coverage, "obd": obd, "million": million}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("folder", nargs="?", type=Path, help="the Open Bandit Dataset")
    flags = parser.parse_args()
    if (flags.check == "obd") != bool(flags.folder):
        parser.error("obd takes a folder, and the others none")
    with tempfile.TemporaryDirectory() as scratch:
        checks[flags.check](flags.folder or Path(scratch))


if __name__ == "__main__":
    main()
