"""Noticing that rewards have collapsed, and that they have come back. Both use Page's sums."""

from collections.abc import Callable

import numpy as np

from agents.models.base import State
from agents.models.clicks.maths import surprise
from agents.models.moments import RewardScale

COLLAPSE = 0.3  # The share of the expected wins that is left after a collapse.
ALARM, BURST, SUSPICION = 12.0, 6.0, 2.0  # Log odds.
ENOUGH_WINS = 25  # A level that rests on fewer may be luck.
PATIENCE = 200  # A former model is given up once its successor has won this often.


class Alarm:
    """Watches the rewards of all heads together, and then of each.

    Wins and losses may be reported apart. So a burst of wins takes the odds below 0, which
    excuses about as many missing wins afterwards.
    """

    def __init__(self, heads: int) -> None:
        self.scale = RewardScale(enabled=True)
        self.played, self.level, self.odds, self.surge = np.zeros((4, heads + 1))

    def wins(self, rewards: np.ndarray) -> np.ndarray:
        """Rewards on the scale where a loss is 0 and a win 1."""
        loss, gap = self.scale.levels
        return (rewards - loss) / gap

    def judge(
        self, heads: np.ndarray, rewards: np.ndarray, predict: Callable[[], np.ndarray] | None
    ) -> np.ndarray:
        """The odds of a collapse after these rounds, (1 + heads,). Their order doesn't matter.

        `predict` gives what the model expects of them. Without it, nothing collapses.
        """
        if not predict:
            return np.zeros_like(self.odds)
        level = self.wins(self.level)
        trusted = (level * self.played >= ENOUGH_WINS) & (self.scale.squares > 0)
        won = self._totals(heads, self.wins(rewards).clip(min=-1))
        due = self._totals(heads, np.ones(len(heads))) * level
        odds = self.odds + trusted * surprise(won, due, COLLAPSE)
        if odds.max() > SUSPICION:  # Poor rewards are no news if the model saw them coming.
            due = np.minimum(due, self._totals(heads, self.wins(predict()).clip(min=0)))
            odds = self.odds + trusted * surprise(won, due, COLLAPSE)
        return odds.clip(min=self.odds.clip(max=0))

    def add(self, heads: np.ndarray, rewards: np.ndarray, odds: np.ndarray) -> np.ndarray:
        """Given what `judge` found of these rounds, which have collapsed, (1 + heads,)."""
        all_won = self.played[0] >= ENOUGH_WINS and not self.scale.squares > 0
        if all_won and rewards.min() < self.scale.smallest:  # Losses may just have been late.
            self.played[:] = 0
        self.scale.add(rewards.tolist())

        played, won = (self._totals(heads, x) for x in (np.ones(len(heads)), self.wins(rewards)))
        surge = surprise(won, played * self.wins(self.level).clip(min=0), 1 / COLLAPSE)
        self.surge = (self.surge + surge.clip(max=played)).clip(min=0) * (self.played > 0)
        self.odds = np.minimum(odds, -self.surge) if self.surge[0] > BURST else odds

        before, self.played = self.played, self.played + played
        # Round t weighs in proportion to t, as early rounds say little of what is usual now.
        share = 1 - np.square(before / self.played.clip(min=1))
        self.level += share * (self._totals(heads, rewards) / played.clip(min=1) - self.level)
        return self.odds > ALARM

    def _totals(self, heads: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.append(values.sum(), np.bincount(heads, values, len(self.odds) - 1))

    def reset(self, heads: np.ndarray) -> None:
        self.played[1 + heads] = self.odds[1 + heads] = self.odds[0] = 0

    def state(self) -> State:
        sums = np.stack([self.played, self.level, self.odds, self.surge])
        return {"scale": self.scale.state(), "sums": sums}

    def restore(self, state: State) -> None:
        self.scale.restore(state["scale"])
        self.played, self.level, self.odds, self.surge = state["sums"].copy()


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
