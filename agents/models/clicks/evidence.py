"""Items' records, read as the clicks and misses in place 1 that would say as much."""

from typing import Any

import numpy as np

from agents.inputs.rounds import Rounds
from agents.models.base import Places
from agents.models.clicks import maths
from agents.models.clicks.records import Records
from agents.models.moments import RewardScale


class Evidence:
    """Rewards other than clicks are scaled to [0, 1], and weighed by how noisy they are.

    I counts items, P places, and J a visitor's features with a leading constant.
    """

    def __init__(self, rewards: RewardScale, tastes: int, **fitted: np.ndarray) -> None:
        """`fitted` are the blank rows of columns that the model fills."""
        self.rewards, self.tastes, self.places = rewards, tastes, Places()
        self.records = Records(
            **fitted,
            audience=np.zeros((tastes, tastes)),  # Σ xxᵀ over the visitors x that saw it.
            visits=np.zeros(tastes),  # Σ x, which unlike the audience is not weighed by place.
            response=np.zeros(tastes),  # Σ reward × x.
            prior=np.ones(2),  # Its rate without its own record, as clicks and impressions.
        )

    def add(self, keys: np.ndarray, rounds: Rounds, visitors: np.ndarray) -> np.ndarray:
        """Count rounds with these items and (M, J) visitors, and return their slots."""
        records = self.records
        slots = records.add(keys, rounds.places, rounds.rewards)
        if self.tastes > 1:
            seen = visitors * np.sqrt(self.places.of(rounds.places))[:, None]
            order = np.argsort(slots)
            for own in np.split(order, np.flatnonzero(np.diff(slots[order])) + 1):
                records["audience"][slots[own[0]]] += seen[own].T @ seen[own]
            np.add.at(records["visits"], slots, visitors)
            np.add.at(records["response"], slots, visitors * rounds.rewards[:, None])
        return slots

    def fade(self, shares: np.ndarray) -> None:
        """Keep this share of each record. Sweeps then refit the items."""
        for name in ("shown", "paid", "audience", "visits", "response"):
            column = self.records[name]
            column *= shares.reshape(-1, *[1] * (column.ndim - 1))

    def fit_places(self, slots: np.ndarray) -> None:
        """One step, on these items' records."""
        effects = self.places.of(np.arange(self.records["shown"].shape[1]))
        self.places.effects = maths.place_effects(effects, *self._tally(slots))

    def clicks(self, shown: Any, paid: Any) -> Any:
        """The clicks that would say as much as these rewards."""
        low, span = self.rewards.bounds
        return np.maximum(paid - low * shown, 0) / (span * self.rewards.dispersion)

    def counts(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These items' impressions and clicks, both (I,)."""
        tally = self._tally(slots)
        clicks = tally[1].sum(1)
        return clicks + maths.first_place_misses(self.places.effects, *tally), clicks

    def means(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These items' impressions and mean rewards, both (I,) and not weighed by noise."""
        shown, low = self.records["shown"][slots], self.rewards.bounds[0]
        above = (self.records["paid"][slots] - low * shown).sum(1)
        seen = shown @ self.places.effects
        return seen, low + above / np.maximum(seen, 1e-9)

    def audience(self, slots: np.ndarray) -> np.ndarray:
        """Each item's mean visitor, (I, J)."""
        totals = self.records["audience"][slots, 0]
        audience = totals / totals[:, :1].clip(min=1e-12)
        audience[:, 0] = 1
        return audience

    def of_tastes(self, slots: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Λ and η from how each item's clicks differed among its visitors.

        They fit a line through its mean rate. `weight`, (I,), is the variance of its clicks.
        """
        records, audience = self.records, self.audience(slots)
        seen, (low, span) = records["audience"][slots], self.rewards.bounds
        spread = seen / seen[:, :1, :1].clip(min=1e-12) - audience[:, :, None] * audience[:, None]
        precision = (weight * (seen[:, 0, 0] > 0))[:, None, None] * spread
        response = records["response"][slots] - low * records["visits"][slots]
        response /= span * self.rewards.dispersion
        return precision, response - response[:, :1] * audience

    def _tally(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """These items' (I, P) impressions and clicks, weighed by their noise, and their priors."""
        shown, paid, prior = (self.records[name][slots] for name in ("shown", "paid", "prior"))
        return shown / self.rewards.dispersion, self.clicks(shown, paid), prior
