"""From a click log to a warm-started agent, its estimated lift, and a choice for a new visitor.

The shop is made up, so that the estimate can be held against the truth. Files go to runs/shop.
"""

import csv
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from bandit_lab import logs

BANNERS = ["boots", "sandals", "umbrella"]
CLICK_RATES = {"sun": [0.03, 0.09, 0.01], "rain": [0.04, 0.01, 0.10], "snow": [0.08, 0.01, 0.02]}
TODAYS_POLICY = [0.6, 0.2, 0.2]


def write_clicks(path: Path, rows: int = 20_000) -> None:
    rng = np.random.default_rng(0)
    with path.open("w", newline="") as file:
        log = csv.writer(file)
        log.writerow(["time", "weather", "banner", "click", "propensity"])
        for minute, weather in enumerate(rng.choice(list(CLICK_RATES), rows)):
            shown = rng.choice(len(BANNERS), p=TODAYS_POLICY)
            click = int(rng.random() < CLICK_RATES[weather][shown])
            time = datetime(2025, 3, 1) + timedelta(minutes=minute)
            log.writerow([time, weather, BANNERS[shown], click, TODAYS_POLICY[shown]])


def choose(policy: logs.Policy, weather: str) -> str:
    context = policy.encoding.encode_visitor({"weather": weather})
    return policy.encoding.arm_ids[policy.agent.act(context, explore=False)]


def main() -> None:
    folder = Path("runs/shop")
    folder.mkdir(parents=True, exist_ok=True)
    write_clicks(folder / "clicks.csv")

    log = logs.read_log(folder / "clicks.csv", action="banner", reward="click", context="weather")
    past, future = log.split(0.5)
    policy = logs.warm_start("lin-ucb", past, seed=0)
    print(logs.evaluate(policy, future))

    chosen = {weather: choose(policy, weather) for weather in CLICK_RATES}
    lifts = [
        rates[BANNERS.index(chosen[weather])] - np.dot(rates, TODAYS_POLICY)
        for weather, rates in CLICK_RATES.items()
    ]
    print(f"\nThe agent shows {chosen}. Its true lift is {np.mean(lifts):+.4f}.")

    policy.learn(future)  # The agent that goes live has learnt from every row.
    policy.save(folder / "agent.safetensors")


if __name__ == "__main__":
    main()
