"""Observation spaces that tell an agent how the arms are laid out."""

from gymnasium.spaces import Box


class _LayoutBox(Box):
    """A `Box` whose class is part of its identity."""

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
