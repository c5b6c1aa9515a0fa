"""Which rows of logs an agent has learnt."""

import math
from dataclasses import dataclass, field

import numpy as np

from bandit_lab.logs.cells import comparable
from bandit_lab.logs.identity import first_new, is_among
from bandit_lab.logs.log import Log


@dataclass
class History:
    rounds: int = 0  # How many rows were learnt.
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # Theirs, sorted.
    until: float = -math.inf  # The latest one's time.
    time_kind: str | None = None
    unkeyed_until: float = -math.inf  # Policies saved by 0.2 know their rows only by this time.

    def new_rows(self, log: Log) -> Log:
        """Those that have not been learnt, each once."""
        self.check_times(log)
        log = log.after(self.unkeyed_until)
        rows = first_new(log.keys, self.keys)
        return log if len(rows) == len(log) else log[rows]

    def later_rows(self, log: Log, after: float | None) -> Log:
        """Those not learnt that are later than `after`, or else than all that were learnt."""
        self.check_times(log)
        log = log.after(self.until if after is None else max(after, self.unkeyed_until))
        learnt = is_among(log.keys, self.keys)
        return log[np.flatnonzero(~learnt)] if learnt.any() else log

    def add(self, log: Log) -> None:
        self.rounds, self.time_kind = self.rounds + len(log), log.time_kind
        self.keys = np.sort(np.concatenate([self.keys, log.keys]), kind="stable")
        # A few times far beyond the rest are mistyped, and must not put off all later rows.
        early, late = np.quantile(log.times, [0.01, 0.99], method="lower")
        self.until = max(self.until, float(log.times[log.times <= late + 3 * (late - early)].max()))

    def check_times(self, log: Log) -> None:
        if self.time_kind and not comparable(self.time_kind, log.time_kind):
            raise ValueError(
                f"the agent has learnt from times that are {self.time_kind}, and those of "
                f"{log.path} are {log.time_kind}; write both logs' times in the same way"
            )
