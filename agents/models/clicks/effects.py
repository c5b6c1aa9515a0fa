"""Normal beliefs about effects: weights that items share, and each item's own effect.

Item i has J effects, θ = Bᵀφ + e: its logit, and how that moves with each feature of a visitor.
φ is its looks, B the shared weights, and e its own effect, with the diagonal covariance U. Its
record enters as a normal factor on θ with precision Λ and shift η. Then e integrates out, and what
reaches B is AΛ and Aη, with A = (I + ΛU)⁻¹. So a few items can be updated without the others.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from agents.models.base import State

TASTE_WEIGHTS = 256  # In all, on products of a visitor's features with an item's looks.
LEVEL_SPREADS = 4.0, 0.7  # Of the common level, and of how that moves with the visitor.
# Spreads are learnt, from these first guesses: of the logit, and of tastes.
SHARED_SPREADS, OWN_SPREADS = (0.6, 0.5), (0.4, 0.4)
GUESS_WEIGHT = 4.0  # A first guess counts as this many effects that are known well.
LARGEST_SPREAD = 6.0


class Items(NamedTuple):
    looks: np.ndarray  # (I, D + 1): φ, and the variance that it misses
    own: np.ndarray  # (I, J): U, or 0 for an item with no record
    keep: np.ndarray  # (I, J, J): A
    shift: np.ndarray  # (I, J): η


class Moments(NamedTuple):
    """All that is believed of I items' effects θ."""

    means: np.ndarray  # (I, J)
    covariances: np.ndarray  # (I, J, J)
    usual: np.ndarray  # (I,): the mean logit for the item's own audience
    loadings: np.ndarray  # (I, P): as `predict` gives them for the average visitor
    own: np.ndarray  # (I,): likewise


class Effects:
    def __init__(self, looks: int, tastes: int) -> None:
        self.tastes = tastes
        self.shared_variances = np.square(SHARED_SPREADS)
        self.own_variances = np.square(OWN_SPREADS)
        self.clear(looks)

    def clear(self, looks: int) -> None:
        """Forget every item."""
        self.look, self.taste = weight_indices(looks, self.tastes)
        self.precision, self.shift = np.zeros((len(self.look),) * 2), np.zeros(len(self.look))
        self.solve()

    def solve(self) -> None:
        """The weights' mean, and a root R of their covariance RRᵀ."""
        kind = self.taste.clip(max=1)
        prior = np.where(self.look, self.shared_variances[kind], np.square(LEVEL_SPREADS)[kind])
        upper = cholesky(self.precision + np.diag(1 / prior), check_finite=False)
        self.root = solve_triangular(upper, np.eye(len(upper)), check_finite=False)
        self.mean = self.root @ (self.shift @ self.root)

    def own_prior(self, looks: np.ndarray) -> np.ndarray:
        """U, (I, J). What the looks miss of an item adds to its own effect."""
        kind = np.arange(self.tastes).clip(max=1)
        return self.own_variances[kind] + looks[:, -1:] * self.shared_variances[kind]

    def predict(
        self, items: Items, visitors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """θ·x for (I, J) visitors x: its mean, its (I, P) loadings on R, and its own variance."""
        own = np.where(items.own > 0, items.own, self.own_prior(items.looks))
        kept = np.einsum("ijk,ik->ij", items.keep, visitors)
        design = self._design(items.looks, kept)
        mean = design @ self.mean + (kept * own * items.shift).sum(1)
        return mean, design @ self.root, (visitors * own * kept).sum(1).clip(min=0)

    def moments(self, items: Items, audience: np.ndarray) -> Moments:
        """What `predict` would give for any visitor at all. `audience` is (I, J)."""
        own = np.where(items.own > 0, items.own, self.own_prior(items.looks))
        means = own * items.shift
        loadings = np.empty((len(own), self.tastes, len(self.mean)), np.float32)
        for taste in range(self.tastes):
            block = slice(*np.searchsorted(self.taste, [taste, taste + 1]))
            looks = items.looks[:, : block.stop - block.start]
            means[:, taste] += looks @ self.mean[block]
            loadings[:, taste] = looks @ self.root[block].astype(np.float32)
        keep = items.keep.astype(np.float32)
        means = np.einsum("ijk,ij->ik", items.keep, means)
        shared = keep.mT @ (loadings @ loadings.mT) @ keep
        left = own[:, :, None] * items.keep
        average = (keep[:, None, :, 0] @ loadings)[:, 0]
        usual = (means * audience).sum(1)
        return Moments(means, shared + left, usual, average, left[:, 0, 0].clip(min=0))

    def from_looks(self, looks: np.ndarray, visitors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of Bᵀφ·x, which leaves out the own effect."""
        design = self._design(looks, visitors)
        loadings = design @ self.root
        return design @ self.mean, np.einsum("ip,ip->i", loadings, loadings)

    def factor(self, looks: np.ndarray, precision: np.ndarray, shift: np.ndarray) -> Items:
        """Items whose records have this Λ, (I, J, J), and η, (I, J)."""
        own = self.own_prior(looks)
        inflated = np.eye(self.tastes) + precision * own[:, None]
        return Items(
            looks, own, np.linalg.inv(inflated) if self.tastes > 1 else 1 / inflated, shift
        )

    def replace(self, old: Items, new: Items) -> None:
        """Swap what these items tell the weights."""
        precision, shift = (b - a for a, b in zip(_message(old), _message(new), strict=True))
        looks = new.looks[:, self.look].astype(np.float64)
        for taste in range(self.tastes):
            block = slice(*np.searchsorted(self.taste, [taste, taste + 1]))
            self.precision[block] += looks[:, block].T @ (looks * self._spread(precision[:, taste]))
        self.shift += (looks * self._spread(shift)).sum(0)
        self.solve()

    def learn_spreads(self, items: Items, shared_variance: np.ndarray) -> None:
        """One of MacKay's steps up the marginal likelihood: Σ effect² / Σ how well each is known.

        `shared_variance`, (I,), is that of each item's logit as its looks give it.
        """
        precision, shift = _message(items)
        weights = np.zeros((items.looks.shape[1], self.tastes))
        weights[self.look, self.taste] = self.mean
        pull = shift - np.einsum("ijk,ik->ij", precision, items.looks @ weights)
        known = np.einsum("ijj->ij", precision).copy()
        known[:, 0] *= (1 - known[:, 0] * shared_variance).clip(min=0)
        variances = np.einsum("pq,pq->p", self.root, self.root)
        for kind, columns in enumerate([slice(0, 1), slice(1, None)]):
            own, shared = self.own_variances[kind], self.shared_variances[kind]
            self.own_variances[kind] = _variance(
                own * pull[:, columns], own * known[:, columns], OWN_SPREADS[kind]
            )
            chosen = (self.look > 0) & (self.taste.clip(max=1) == kind)
            self.shared_variances[kind] = _variance(
                self.mean[chosen], 1 - variances[chosen] / shared, SHARED_SPREADS[kind]
            )

    def _design(self, looks: np.ndarray, visitors: np.ndarray) -> np.ndarray:
        return (looks[:, self.look] if self.tastes > 1 else looks[:, :-1]) * self._spread(visitors)

    def _spread(self, by_taste: np.ndarray) -> np.ndarray:
        """(I, J) as (I, P), or in a shape that broadcasts to that."""
        return by_taste[:, self.taste] if self.tastes > 1 else by_taste

    def state(self) -> State:
        spreads = {"shared": self.shared_variances, "own": self.own_variances}
        fit = {"mean": self.mean, "root": self.root}
        return spreads | fit | {"precision": self.precision, "shift": self.shift}

    def restore(self, state: State) -> None:
        self.shared_variances, self.own_variances = state["shared"], state["own"]
        self.precision, self.shift = state["precision"], state["shift"]
        self.mean, self.root = state["mean"], state["root"]


def weight_indices(looks: int, tastes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each shared weight, the look and the visitor's feature whose product it multiplies.

    >>> weight_indices(looks=3, tastes=2)
    (array([0, 1, 2, 0, 1, 2]), array([0, 0, 0, 1, 1, 1]))
    """
    each = min(looks, 1 + TASTE_WEIGHTS // tastes)
    look = np.concatenate([np.arange(looks), np.tile(np.arange(each), tastes - 1)])
    return look, np.repeat(np.arange(tastes), [looks] + [each] * (tastes - 1))


def _message(items: Items) -> tuple[np.ndarray, np.ndarray]:
    """AΛ, which is (I − A)U⁻¹, and Aη."""
    lost = np.eye(items.own.shape[1]) - items.keep
    precision = lost / np.where(items.own > 0, items.own, 1)[:, None]
    return precision, np.einsum("ijk,ik->ij", items.keep, items.shift)


def _variance(effects: np.ndarray, known: np.ndarray, guess: float) -> float:
    total = np.square(effects).sum() + GUESS_WEIGHT * guess**2
    return min(LARGEST_SPREAD**2, total / (known.sum() + GUESS_WEIGHT))
