"""One bar over the rounds of all runs, with the running regret, and a line for each result."""

import math
import sys
from collections import defaultdict

from tqdm import tqdm

from bandit_lab.messages import say
from bandit_lab.runs.records import Record, Run


class Progress:
    def __init__(self, runs: list[Run]) -> None:
        self._total = sum(run.rounds for run in runs)
        self._shown: dict[str, int] = defaultdict(int)

    def __enter__(self) -> None:
        seconds = 0.2 if sys.stderr.isatty() else 10  # A log file keeps every redrawing.
        self._bar = tqdm(
            total=self._total, unit=" rounds", leave=False, mininterval=seconds, miniters=1
        )

    def __exit__(self, *error: object) -> None:
        self._bar.close()

    def begin(self, record: Record) -> None:
        # Rounds played by an earlier command leave the total, or they would count as speed.
        self._bar.total -= record.played - self._shown[str(record.run)]
        self._shown[str(record.run)] = record.played
        if record.finished:
            say(f"{record.run}: {_score(record)} (already finished)")
        elif record.played:
            say(f"{record.run}: continuing from round {record.played:,}")

    def show(self, record: Record) -> None:
        label = str(record.run)
        if self._bar.update(record.played - self._shown[label]):
            self._bar.set_postfix_str(f"{record.run.agent} {_score(record)}")
        self._shown[label] = record.played

    def finish(self, record: Record) -> None:
        say(f"{record.run}: {_score(record)} in {record.seconds:.1f} s")


def _score(record: Record) -> str:
    regret = sum(record.regrets)
    return f"reward {sum(record.rewards):,.0f}" if math.isnan(regret) else f"regret {regret:,.0f}"
