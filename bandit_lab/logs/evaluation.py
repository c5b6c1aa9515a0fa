"""An agent's value on the rows of a log that it has not learnt from."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_lab.logs.cells import Time, parse_time
from bandit_lab.logs.choices import choices
from bandit_lab.logs.estimators import Estimate, estimate, reward_range
from bandit_lab.logs.intervals import Interval, summarise
from bandit_lab.logs.log import Log, as_log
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
    """Estimates from `rows` rows, on which the logging policy earned `logged_value` a row.

    `estimates` are of the agent when greedy, and `exploring` of the agent as it would be served.
    About `rows_needed` such rows would give its lift within ±`precision`.
    """

    rows: int
    skipped_rows: int
    logged_value: float
    logged_interval: Interval
    estimates: dict[str, Estimate]
    exploring: dict[str, Estimate]
    precision: float
    rows_needed: int | None

    def __str__(self) -> str:
        skipped = f", leaving out {self.skipped_rows:,} for learning" if self.skipped_rows else ""
        lines = [
            f"Scored on {self.rows:,} rows{skipped}. Intervals are 95%.",
            f"{'':20}{'value':32}{'lift':34}effective rows",
            f"{'logging policy':20}{_figure(self.logged_value, self.logged_interval)}",
            *(_line(TITLES[name], found) for name, found in self.estimates.items()),
        ]
        exploring = self.exploring["dr"]
        if exploring.reason is None or exploring.reason != self.estimates["dr"].reason:
            lines.append(_line("while exploring", exploring))
        if self.rows_needed:
            lines.append(
                f"A lift within ±{self.precision:.2g} needs about {self.rows_needed:,} rows."
            )
        return "\n".join(lines)


def evaluate(
    agent: Any,
    log: Any,
    *,
    after: Time | None = None,
    unseen: bool = False,
    precision: float | None = None,
    seed: int = 0,
) -> Evaluation:
    """Estimate what a `Policy` or an agent earns on the log's traffic, if it learns no more.

    A policy is scored only on rows later than those it learnt from. For an agent that has learnt
    anything else, give the time `after` which the rows are new to it, or say all are `unseen`.
    `precision` is the error wanted of the lift; by default, a tenth of the logged value.
    """
    if precision is not None and not 0 < precision < math.inf:
        raise ValueError(f"precision must be a number above 0, not {precision!r}")
    policy = agent if isinstance(agent, Policy) else Policy(agent)
    log = as_log(log)
    fresh = _fresh_rows(policy, log, after, unseen)
    policy.new_arms(log, policy.encoding)
    if policy.changed_items(log.arms):  # A copy takes them, since evaluating changes nothing.
        policy = Policy(copy.deepcopy(policy.agent), policy.encoding)
        assert policy.encoding
        policy.encoding.encode_arms(log.arms)

    greedy, bold, expected = choices(policy.agent, policy.read(fresh), fresh.slots)
    predictors = np.column_stack([expected, fresh.slots[:, None] == np.arange(OWN_EFFECT_SLOTS)])
    estimates = exploring = estimate(
        fresh.rewards, fresh.propensities, greedy, predictors, seed=seed
    )
    if not np.array_equal(greedy, bold):
        exploring = estimate(fresh.rewards, fresh.propensities, bold, predictors, seed=seed)
    possible = reward_range(fresh.rewards)
    logged_value, logged_interval = summarise(fresh.rewards, possible, possible)
    precision = precision or abs(logged_value) / 10
    lift = exploring["dr"].lift_interval or estimates["dr"].lift_interval
    return Evaluation(
        rows=len(fresh),
        skipped_rows=len(log) - len(fresh),
        logged_value=logged_value,
        logged_interval=logged_interval,
        estimates=estimates,
        exploring=exploring,
        precision=precision,
        rows_needed=rows_needed(len(fresh), lift, precision) if lift and precision else None,
    )


def rows_needed(rows: int, interval: Interval, precision: float) -> int:
    """An interval narrows with the root of the rows. The result has two significant digits.

    >>> rows_needed(5000, (0.03, 0.05), precision=0.005)
    20000
    """
    return math.ceil(float(f"{rows * ((interval[1] - interval[0]) / 2 / precision) ** 2:.2g}"))


def _fresh_rows(policy: Policy, log: Log, after: Time | None, unseen: bool) -> Log:
    if not policy.history_is_known and after is None and not unseen:
        raise ValueError(
            f"the agent has learnt from {policy.agent.rounds - policy.rounds:,} rounds that may be "
            f"in {log.path}; set after (--after) to the time when it stopped, "
            "or unseen (--unseen) if none of them is"
        )
    start = None if after is None else parse_time(after, log.time_kind)
    if unseen:
        fresh = log if start is None else log.after(start)
    else:
        fresh = policy.history.later_rows(log, start)
    if not len(fresh):
        raise ValueError(
            f"{log.path} has no row later than those that the agent has learnt from; "
            "if it holds other events, set unseen (--unseen)"
        )
    return fresh


def _line(title: str, e: Estimate) -> str:
    if e.reason is not None:
        return f"{title:20}no estimate: {e.reason}"
    value, lift = _figure(e.value, e.interval), _figure(e.lift, e.lift_interval, "+")
    return f"{title:20}{value:32}{lift:34}{e.effective_size:,.0f}"


def _figure(value: Any, interval: Any, sign: str = "") -> str:
    return "{0:{s}.4f} [{1:{s}.4f}, {2:{s}.4f}]".format(value, *interval, s=sign)
