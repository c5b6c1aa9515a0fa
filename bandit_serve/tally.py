"""Sums of what has been learnt, for people to look at. They outlast the pages."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bandit_lab.logs import Estimate, estimate

LIFT_ROWS = 100_000
MAX_PERIODS = 60


def _none(columns: int) -> np.ndarray:
    return np.zeros((0, columns))


@dataclass(frozen=True)
class Tally:
    """Adding gives a new tally, so a reader needs no lock."""

    # By row of the catalogue: impressions, reward, and impressions weighed by their places.
    items: np.ndarray = field(default_factory=lambda: _none(3))
    visitors: np.ndarray | float = 0.0  # The sum of their encodings.
    lowest: float = 0.0  # Rewards lie between these.
    highest: float = 1.0
    # Of served pages: the start of each period, with its impressions and reward.
    periods: np.ndarray = field(default_factory=lambda: _none(3))
    seconds: int = 1  # In a period.
    # Of the latest served impressions: the reward, the propensity, and the chance at random.
    latest: np.ndarray = field(default_factory=lambda: _none(3))

    def for_items(self, count: int) -> np.ndarray:
        return np.pad(self.items, ((0, max(0, count - len(self.items))), (0, 0)))

    def learnt(
        self, rows: np.ndarray, rewards: np.ndarray, places: np.ndarray, visitors: np.ndarray
    ) -> Self:
        """`places` are the factors by which these impressions' places scale rewards."""
        items = self.for_items(rows.max() + 1)
        np.add.at(items, rows, np.column_stack([np.ones(len(rows)), rewards, places]))
        return replace(
            self,
            items=items,
            visitors=self.visitors + visitors.sum(0, np.float64),
            lowest=min(self.lowest, float(rewards.min())),
            highest=max(self.highest, float(rewards.max())),
        )

    def served(
        self, times: np.ndarray, rewards: np.ndarray, propensities: np.ndarray, offered: np.ndarray
    ) -> Self:
        periods = np.vstack([self.periods, np.column_stack([times, np.ones(len(times)), rewards])])
        seconds = self.seconds
        while np.ptp(periods[:, 0]) > MAX_PERIODS * seconds:
            seconds *= 2
        starts, period = np.unique(periods[:, 0] // seconds * seconds, return_inverse=True)
        sums = [np.bincount(period, column) for column in periods.T[1:]]
        new = np.column_stack([rewards, propensities, 1 / offered])
        latest = np.vstack([self.latest, new])[-LIFT_ROWS:]
        return replace(
            self, periods=np.column_stack([starts, *sums]), seconds=seconds, latest=latest
        )

    def average_visitor(self, size: int) -> np.ndarray:
        return np.full(size, self.visitors / max(1, self.items[:, 0].sum()), np.float32)

    def at_random(self) -> Estimate:
        """What showing the candidates at random would have earned on the latest impressions."""
        if not len(self.latest):
            return Estimate(reason="no page has been learnt yet")
        return estimate(*self.latest.T)["snips"]
