"""Observation spaces that tell an agent how the arms are laid out."""

import numpy as np
from gymnasium.spaces import Box

from bandit_envs.catalogue import Catalogue
from bandit_envs.checks import check_count


class _LayoutBox(Box):
    """A `Box` whose class is part of its identity."""

    meaning = ""  # What the features and the arms stand for, as JSON. A saved agent keeps it.

    def __repr__(self) -> str:
        return type(self).__name__ + super().__repr__().removeprefix("Box")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and super().__eq__(other)


class ArmSpace(_LayoutBox):
    """One tensor per arm, shaped (K, ...).

    >>> ArmSpace(0, 1, (5, 3, 64, 64))
    ArmSpace(0.0, 1.0, (5, 3, 64, 64), float32)
    """


class BlockSpace(_LayoutBox):
    """The paper's encoding, (K, K, ...): arm i holds the input in block i and zeros elsewhere."""


class ContextSpace(_LayoutBox):
    """One input, of any shape, that all K actions share."""


class ItemSpace(_LayoutBox):
    """The row numbers (K,) of the items on offer, in the `catalogue` that the space carries.

    K is `arms`, and by default the whole catalogue. Copies of the space share the catalogue.

    >>> ItemSpace(Catalogue(["hat", "cap", "scarf"]), arms=2)
    ItemSpace(Catalogue(3 items, 0 features, 0 pictures), arms=2)
    """

    def __init__(
        self,
        catalogue: Catalogue,
        arms: int | None = None,
        seed: int | np.random.Generator | None = None,
    ) -> None:
        if not isinstance(catalogue, Catalogue):
            raise ValueError(
                f"catalogue must be a Catalogue, as read_catalogue gives, not {catalogue!r:.60}"
            )
        count = len(catalogue)
        arms = count if arms is None else check_count("arms", arms)
        if arms > count:
            raise ValueError(f"arms must be at most the number of items, {count}, not {arms}")
        self.catalogue = catalogue
        super().__init__(0, count - 1, (arms,), np.int64, seed)

    def sample(self, mask: None = None, probability: None = None) -> np.ndarray:
        """K different rows, in random order."""
        if mask is not None or probability is not None:
            raise ValueError("an ItemSpace is sampled with no mask or probability")
        return self.np_random.choice(len(self.catalogue), self.shape[0], replace=False)

    def __repr__(self) -> str:
        return f"ItemSpace({self.catalogue!r}, arms={self.shape[0]})"

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ItemSpace)
            and self.shape == other.shape
            and self.catalogue == other.catalogue
        )
