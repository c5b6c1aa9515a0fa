"""Noticing that rewards have collapsed, and that they have come back. Both use Page's sums."""

from collections.abc import Callable

import numpy as np

from agents.models.base import State
from agents.models.clicks.maths import surprise
from agents.models.moments import RewardScale

COLLAPSE = 0.3  # The share of the expected wins that is left after a collapse.
ALARM, SUSPICION = 12.0, 2.0  # Log odds.
ENOUGH_WINS = 25  # A level that rests on fewer may be luck.
PATIENCE = 200  # A former model is given up once its successor has won this often.


class Alarm:
    """Watches the rewards of all heads together, and then of each."""

    def __init__(self, heads: int) -> None:
        self.scale = RewardScale(enabled=True)
        self.played, self.level, self.odds = np.zeros((3, heads + 1))

    def wins(self, rewards: np.ndarray) -> np.ndarray:
        """Rewards on the scale where a loss is 0 and a win 1."""
        loss, gap = self.scale.levels
        return (rewards - loss) / gap

    def add(
        self, heads: np.ndarray, rewards: np.ndarray, predict: Callable[[], np.ndarray] | None
    ) -> np.ndarray:
        """Which have collapsed, (1 + heads,). A batch counts as a whole, whatever its order.

        `predict` gives what the model expected of these rounds. Without it, nothing collapses.
        """

        def totals(values: np.ndarray) -> np.ndarray:
            return np.append(values.sum(), np.bincount(heads, values, len(self.odds) - 1))

        played, level = totals(np.ones(len(heads))), self.wins(self.level)
        trusted = (level * self.played >= ENOUGH_WINS) & (self.scale.squares > 0)
        won, due = totals(self.wins(rewards).clip(min=-1)), played * level
        odds = self.odds + trusted * surprise(won, due, COLLAPSE)
        if (
            predict and odds.max() > SUSPICION
        ):  # Poor rewards are no news if the model saw them coming.
            due = np.minimum(due, totals(self.wins(predict()).clip(min=0)))
            odds = self.odds + trusted * surprise(won, due, COLLAPSE)
        self.odds = odds.clip(min=0) * bool(predict)

        self.scale.add(rewards.tolist())
        before, self.played = self.played, self.played + played
        # Round t weighs in proportion to t, as early rounds say little of what is usual now.
        share = 1 - np.square(before / self.played.clip(min=1))
        self.level += share * (totals(rewards) / played.clip(min=1) - self.level)
        return self.odds > ALARM

    def reset(self, heads: np.ndarray) -> None:
        self.played[1 + heads] = self.odds[1 + heads] = self.odds[0] = 0

    def state(self) -> State:
        return {"scale": self.scale.state(), "sums": np.stack([self.played, self.level, self.odds])}

    def restore(self, state: State) -> None:
        self.scale.restore(state["scale"])
        self.played, self.level, self.odds = state["sums"].copy()


class Comeback:
    """Watches whether the rounds that a former model would have won are being won again."""

    def __init__(self, odds: float = 0.0, wins: float = 0.0) -> None:
        self.odds, self.wins = odds, wins

    def add(self, former: Alarm, rewards: np.ndarray, predicted: np.ndarray) -> None:
        won, due = former.wins(rewards).clip(-1, 2), former.wins(predicted)
        favourites = due > 0.7 * former.wins(former.level[0])
        doubt = surprise(won[favourites].sum(), due[favourites].sum(), COLLAPSE)
        self.odds, self.wins = max(0.0, self.odds - float(doubt)), max(0.0, self.wins + won.sum())

    @property
    def has_come(self) -> bool:
        return self.odds > ALARM

    @property
    def is_hopeless(self) -> bool:
        return self.wins > PATIENCE and self.odds < SUSPICION
