"""A ratings matrix as a bandit: find the one rewarded (user, item) pair among several."""

import numpy as np

from bandit_envs.base import ROUNDS, Bandit
from bandit_envs.checks import check_count
from bandit_envs.spaces import ArmSpace


class PairBandit(Bandit):
    """Each round shows one `rewarded` pair and `arms - 1` different `unrewarded` ones, shuffled.

    Pairs are (P, 2) rows of `users` (U, D) and `items` (I, D), whose features lie in [-1, 1].
    An arm is a user's features followed by an item's, so observations are (arms, 2D).
    """

    def __init__(
        self,
        users: np.ndarray,
        items: np.ndarray,
        rewarded: np.ndarray,
        unrewarded: np.ndarray,
        *,
        arms: int = 10,
        rounds: int = ROUNDS,
        render_mode: str | None = None,
    ) -> None:
        self._arms = check_count("arms", arms, least=2)
        if not len(rewarded) or len(unrewarded) < arms - 1:
            raise ValueError(
                f"a round needs 1 rewarded rating and {arms - 1} unrewarded ones, "
                f"but there are {len(rewarded)} and {len(unrewarded)}"
            )
        self.users, self.items = users.astype(np.float32), items.astype(np.float32)
        self.rewarded, self.unrewarded = rewarded, unrewarded
        space = ArmSpace(-1.0, 1.0, (arms, users.shape[1] + items.shape[1]))
        super().__init__(space, arms, rounds, render_mode)

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        rng = self.np_random
        winner = self.rewarded[rng.integers(len(self.rewarded))]
        others = self.unrewarded[rng.choice(len(self.unrewarded), self._arms - 1, replace=False)]
        order = rng.permutation(self._arms)
        user, item = np.vstack([winner, others])[order].T
        return np.hstack([self.users[user], self.items[item]]), (order == 0).astype(float)
