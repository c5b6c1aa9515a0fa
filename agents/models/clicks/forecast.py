"""The click model's view of a whole catalogue, worked out once for any number of visitors."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from agents.inputs.rounds import Index
from agents.models.clicks.belief import ClickBelief, Logits, draw_count, straightened, ventures
from agents.models.clicks.effects import Moments
from agents.models.clicks.looks import Tastes


class Forecast:
    """For a visitor x, an item's logit has the mean θ·x and the variance xᵀCx.

    Both are exact. Draws of different items are correlated as they are for the average visitor.
    Nothing here changes, or is shared with the model.
    """

    def __init__(
        self,
        parts: Iterable[Moments],
        items: int,
        tastes: Tastes,
        to_reward: Callable[[np.ndarray], np.ndarray],
        daring: float,
        seed: int,
    ) -> None:
        """`parts` describe the catalogue's `items` in order, a piece at a time."""
        self._tastes, self._to_reward, self._daring = tastes.frozen(), to_reward, daring
        self._pairs = first, second = np.triu_indices(tastes.size)
        self._means = np.empty((items, tastes.size), np.float32 if tastes.size > 1 else np.float64)
        self._covariances = np.empty((items, len(first)), np.float32, order="F")
        self._usual = np.empty(items, self._means.dtype)
        self._ventures = np.empty((draw_count(items), items), np.float32)
        self._all, start = np.arange(items)[None], 0
        for part in parts:
            rows = slice(start, start := start + len(part.means))
            self._means[rows], self._usual[rows] = part.means, part.usual
            self._covariances[rows] = part.covariances[:, first, second] * (1 + (first != second))
            self._ventures[:, rows] = ventures(part.loadings, part.own, seed, items, rows.start)

    def belief(
        self, rows: np.ndarray, visitors: np.ndarray, turn: int, only_draws: bool = False
    ) -> ClickBelief:
        """About (N, K) rows of the catalogue, for (N, C) visitors.

        For a rule that takes `only_draws`, the means are left at the centres.
        """
        everything = rows.shape == self._all.shape and bool((rows == self._all).all())
        chosen = slice(None) if everything else rows.ravel()
        if self._means.shape[1] == 1:
            centre, deviation, expected = (column[chosen] for column in self._for_anyone)
        else:
            x = self._tastes(visitors)
            squares = x[:, self._pairs[0]] * x[:, self._pairs[1]]
            centre = straightened(_dots(self._means, x, rows, chosen), self._usual[chosen])
            deviation = np.sqrt(np.abs(_dots(self._covariances, squares, rows, chosen)))
            expected = centre if only_draws else Logits.expected(centre, deviation)
        return ClickBelief(
            expected.reshape(rows.shape),
            deviation.reshape(rows.shape),
            self._to_reward,
            logits=Logits(
                centre,
                deviation,
                lambda _: self._ventures if everything else self._ventures.take(rows.ravel(), 1),
            ),
            daring=self._daring,
            turn=turn,
            forecast=self,
        )

    @cached_property
    def _for_anyone(self) -> tuple[np.ndarray, ...]:
        centre, deviation = self._means[:, 0], np.sqrt(self._covariances[:, 0])
        return centre, deviation, Logits.expected(centre, deviation)


def _dots(table: np.ndarray, vectors: np.ndarray, rows: np.ndarray, chosen: Index) -> np.ndarray:
    """Each of (N, K) rows of the table times its round's vector, flattened."""
    vectors = vectors.astype(table.dtype)
    if len(rows) == 1 and 4 * rows.size > len(table):  # Quicker than gathering most of the table.
        return (table @ vectors[0])[chosen]
    return (table[rows] @ vectors[:, :, None]).ravel()
