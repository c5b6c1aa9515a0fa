"""A ratings matrix as a bandit: find the one rewarded (user, item) pair among several."""

from typing import Any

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


def svd_features(matrix: Any, size: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """The paper's features of a sparse users × items matrix: (U, size) and (I, size).

    Each is a row of the top `size - 1` singular vectors, scaled to length 1/√2, then a constant
    1/√2. A user or item without ratings gets zeros and the constant.
    """
    from scipy.sparse.linalg import svds

    if min(matrix.shape) < 2 or not abs(matrix).sum():
        raise ValueError("features need non-zero ratings from at least two users and two items")
    start = np.random.default_rng(0).normal(size=min(matrix.shape))  # The same features each time.
    left, values, right = svds(matrix.astype(float), min(size, *matrix.shape) - 1, v0=start)
    kept = [i for i in np.argsort(-values) if values[i] > 1e-6 * values.max()]
    left, right = left[:, kept], right[kept].T
    signs = np.sign(left[np.abs(left).argmax(axis=0), range(len(kept))])
    return _unit_rows(left * signs, size), _unit_rows(right * signs, size)


def _unit_rows(vectors: np.ndarray, size: int) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    features = np.zeros((len(vectors), size))
    # A row that is only rounding error must not be blown up to full length.
    np.divide(vectors, lengths, out=features[:, : vectors.shape[1]], where=lengths > 1e-10)
    features[:, -1] = 1
    return features / np.sqrt(2)
