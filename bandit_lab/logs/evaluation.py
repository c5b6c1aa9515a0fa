"""An agent's value on the rows of a log that it has not learnt from."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_lab.logs.cells import Time, parse_time
from bandit_lab.logs.choices import choices
from bandit_lab.logs.estimators import Estimate, estimate, reward_range
from bandit_lab.logs.intervals import Interval, summarise
from bandit_lab.logs.log import Log
from bandit_lab.logs.policy import Policy

TITLES = {
    "replay": "replay",
    "ips": "inverse propensity",
    "snips": "self-normalised",
    "dr": "doubly robust",
}
OWN_EFFECT_SLOTS = 4  # Later positions share one effect in the reward model.


@dataclass(frozen=True)
class Evaluation:
    """Estimates from `rows` rows, on which the logging policy earned `logged_value` a row."""

    rows: int
    skipped_rows: int
    logged_value: float
    logged_interval: Interval
    estimates: dict[str, Estimate]

    def __str__(self) -> str:
        skipped = f", after {self.skipped_rows:,} left to learning" if self.skipped_rows else ""
        lines = [
            f"Scored on {self.rows:,} rows{skipped}. Intervals are 95%.",
            f"{'':20}{'value':32}{'lift':34}effective rows",
            f"{'logging policy':20}{_figure(self.logged_value, self.logged_interval)}",
        ]
        for name, e in self.estimates.items():
            cells = f"no estimate: {e.reason}"
            if e.reason is None:
                value, lift = _figure(e.value, e.interval), _figure(e.lift, e.lift_interval, "+")
                cells = f"{value:32}{lift:34}{e.effective_size:,.0f}"
            lines.append(f"{TITLES[name]:20}{cells}")
        return "\n".join(lines)


def evaluate(
    agent: Any, log: Log, *, after: Time | None = None, unseen: bool = False, seed: int = 0
) -> Evaluation:
    """Estimate what a `Policy` or an agent, frozen and greedy, earns on the log's traffic.

    A policy is scored only on rows later than those it learnt from. For an agent that has learnt
    anything else, give the time `after` which the rows are new to it, or say all are `unseen`.
    """
    policy = agent if isinstance(agent, Policy) else Policy(agent)
    if not policy.history_is_known and after is None and not unseen:
        raise ValueError(
            f"the agent has learnt from {policy.agent.rounds - policy.rounds:,} rounds that may be "
            f"in {log.path}; set after (--after) to the time when it stopped, "
            "or unseen (--unseen) if none of them is"
        )
    start = -math.inf if after is None else parse_time(after)
    fresh = log.after(start if unseen else max(start, policy.learnt_until))
    if not len(fresh):
        raise ValueError(f"{log.path} has no row later than those that the agent has learnt from")

    chances, expected = choices(policy.agent, policy.read(fresh), fresh.slots)
    predictors = np.column_stack([expected, fresh.slots[:, None] == np.arange(OWN_EFFECT_SLOTS)])
    possible = reward_range(fresh.rewards)
    logged_value, logged_interval = summarise(fresh.rewards, possible, possible)
    return Evaluation(
        rows=len(fresh),
        skipped_rows=len(log) - len(fresh),
        logged_value=logged_value,
        logged_interval=logged_interval,
        estimates=estimate(fresh.rewards, fresh.propensities, chances, predictors, seed=seed),
    )


def _figure(value: Any, interval: Any, sign: str = "") -> str:
    return "{0:{s}.4f} [{1:{s}.4f}, {2:{s}.4f}]".format(value, *interval, s=sign)
