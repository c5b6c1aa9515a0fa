"""How an observation holds its arms, and reading it accordingly."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import xxhash
from gymnasium import spaces

from agents.inputs import checks
from bandit_envs import ArmSpace, BlockSpace, Catalogue, ContextSpace, ItemSpace

KINDS: dict[type, str] = {ArmSpace: "arms", BlockSpace: "blocks", ContextSpace: "context"}
MAX_ARMS = 10_000_000


class Offer(NamedTuple):
    """N rounds of K arms."""

    inputs: np.ndarray  # (N, K, ...); (N, 1, ...) if the arms share one; (N, K) for items
    visitors: np.ndarray  # (N, C); C is 0 without a `Dict` observation
    arms: int

    def part(self, rounds: slice) -> "Offer":
        return Offer(self.inputs[rounds], self.visitors[rounds], self.arms)


@dataclass(frozen=True)
class Layout:
    kind: str
    arms: int
    shape: tuple[int, ...]  # of one input
    visitor_shape: tuple[int, ...] | None = None
    high: float = field(default=1.0, compare=False)  # The space's upper bound.
    # In the "items" layout, `shape` is that of a picture, or of the features if there are none.
    ids: tuple[str, ...] = field(default=(), repr=False)
    catalogue: str = ""  # Tells these ids and features from others.
    meaning: str = field(default="", compare=False, repr=False)  # The space's.
    integers: bool = field(default=True, compare=False)  # Whether the space's dtype is whole.

    def __post_init__(self) -> None:
        if self.arms > MAX_ARMS:
            raise ValueError(f"{self.arms:,} arms are over the limit of {MAX_ARMS:,} in one offer")

    @classmethod
    def of(cls, observations: spaces.Space, actions: spaces.Space, kind: str | None) -> "Layout":
        if not isinstance(actions, spaces.Discrete) or actions.start != 0:
            raise ValueError(f"the action space must be Discrete and start at 0, not {actions}")
        arms, visitor_shape, asked = int(actions.n), None, kind
        if isinstance(observations, spaces.Dict) and set(observations) == {"context", "arms"}:
            visitor_shape = _box(observations["context"]).shape
            observations = observations["arms"]
            kind = kind or KINDS.get(type(observations), "arms")
        if isinstance(observations, ItemSpace):
            if observations.shape != (arms,) or asked not in (None, "items"):
                raise ValueError(f"{observations} needs an action for each arm, and no layout=")
            return cls._of_items(observations.catalogue, arms, visitor_shape)
        shape = _box(observations).shape
        kind = kind or KINDS.get(type(observations)) or _plain_box_kind(shape, arms)
        leading = {"arms": (arms,), "blocks": (arms, arms), "context": ()}.get(kind)
        if leading is None:
            raise ValueError(f"layout must be 'arms', 'blocks' or 'context', not {kind!r}")
        if shape[: len(leading)] != leading:
            raise ValueError(
                f"with {arms} actions the {kind} layout needs a shape that starts with {leading}, "
                f"not {shape}. For one input that all actions share use bandit_envs.ContextSpace "
                "or layout='context'; for the paper's blocks, bandit_envs.BlockSpace"
            )
        box, meaning = _box(observations), getattr(observations, "meaning", "")
        layout = cls(kind, arms, shape[len(leading) :], visitor_shape, float(box.high.max()))
        return replace(layout, meaning=meaning, integers=box.dtype.kind != "f")

    @classmethod
    def _of_items(cls, items: Catalogue, arms: int, visitors: tuple[int, ...] | None) -> "Layout":
        shape = (items.features if items.pictures is None else items.pictures).shape[1:]
        label = _label(len(items), repr(items.ids), items.features)
        return cls("items", arms, shape, visitors, ids=items.ids, catalogue=label)

    def with_items(self, ids: Sequence[str], contents: np.ndarray) -> tuple["Layout", np.ndarray]:
        """The layout once these items have been added or changed, and their row numbers."""
        rows = dict(zip(self.ids, range(len(self.ids)), strict=True))
        numbers = np.array([rows.setdefault(name, len(rows)) for name in ids])
        label = _label(len(rows), repr((self.catalogue, ids)), contents)
        return replace(self, ids=tuple(rows), catalogue=label), numbers

    def difference(self, other: "Layout") -> str:
        """Why an agent of this layout can't play in another.

        >>> Layout("arms", 2, (3,)).difference(Layout("arms", 2, (4,)))
        'the agent was made for shape=(3,), not shape=(4,)'
        """
        if self.kind == other.kind and self.catalogue != other.catalogue:
            if strangers := sorted(set(self.ids) ^ set(other.ids)):
                cause = f"only one of the two has {strangers[:5]}"
            elif self.ids != other.ids:
                cause = "this has the same items in another order; restore the order"
            else:
                cause = "this gives the same items other features"
            return f"the agent was made for another catalogue: {cause}"
        names = ("kind", "arms", "shape", "visitor_shape")
        differing = [name for name in names if getattr(self, name) != getattr(other, name)]
        own, others = (", ".join(f"{n}={getattr(x, n)}" for n in differing) for x in (self, other))
        return f"the agent was made for {own}, not {others}"

    @property
    def known_arms(self) -> int:
        """The items of a catalogue, or else the arms of one offer."""
        return len(self.ids) or self.arms

    @property
    def shared(self) -> bool:
        """Whether all arms see the same input, and so need an output each."""
        return self.kind in ("context", "blocks")

    @property
    def channels_last(self) -> bool:
        return len(self.shape) == 3 and self.shape[2] in (1, 3, 4) and min(self.shape[:2]) > 4

    @property
    def content(self) -> str:
        """What an input is: a "vector", or a "grey" or "colour" image."""
        if len(self.shape) < 2:
            return "vector"
        channels = self.shape[2 if self.channels_last else 0] if len(self.shape) == 3 else 1
        return "colour" if channels == 3 else "grey"

    def batch_of_one(self, observation: Any) -> Any:
        if isinstance(observation, Mapping):
            return {key: checks.numbers(part, key)[None] for key, part in observation.items()}
        return checks.numbers(observation, "the observation")[None]

    def read(self, batch: Any, check_inputs: bool = True) -> Offer:
        """Check a batch of observations, and drop the zero blocks."""
        array, visitors = self._split(batch)
        if self.kind == "items":
            return Offer(checks.item_rows(array, len(self.ids)), visitors, array.shape[1])
        arms = self.arms if self.shared or array.ndim < 2 else max(array.shape[1], 1)
        leading = {"arms": (arms,), "blocks": (arms, arms), "context": ()}[self.kind]
        expected = (*leading, *self.shape)
        if array.shape[1:] != expected:
            raise ValueError(f"the observation has shape {array.shape[1:]}; expected {expected}")
        if check_inputs or self.shared:
            checks.finite(array, "the observation")
        if self.kind == "blocks":
            diagonal = np.einsum("nkk...->nk...", array)
            array = diagonal[:, :1]
            if not (diagonal == array).all():
                raise ValueError("in the blocks layout, block i of arm i must be one same input")
        elif self.kind == "context":
            array = array[:, None]
        return Offer(array, visitors, arms)

    def _split(self, batch: Any) -> tuple[np.ndarray, np.ndarray]:
        if self.visitor_shape is None:
            if isinstance(batch, Mapping) and not np.size(batch.get("context", 1)):
                batch = batch.get("arms", batch)  # A visitor of whom nothing is known.
            if isinstance(batch, Mapping):
                raise ValueError("the observation is a dict, but this agent was made for an array")
            array = np.atleast_1d(checks.numbers(batch, "the observation"))
            return array, np.empty((len(array), 0), np.float32)
        if not isinstance(batch, Mapping) or set(batch) != {"context", "arms"}:
            raise ValueError("the observation must be a dict of 'context' and 'arms'")
        array = np.atleast_1d(checks.numbers(batch["arms"], "arms"))
        visitors = checks.finite(checks.numbers(batch["context"], "context"), "context")
        if visitors.shape != (len(array), *self.visitor_shape):
            raise ValueError(
                f"context has shape {visitors.shape[1:]}; expected {self.visitor_shape} each round"
            )
        return array, visitors.reshape(len(array), self.visitor_size)

    @property
    def visitor_size(self) -> int:
        return 0 if self.visitor_shape is None else math.prod(self.visitor_shape)


def catalogue_in(space: spaces.Space) -> Catalogue | None:
    return getattr(space["arms"] if isinstance(space, spaces.Dict) else space, "catalogue", None)


def _label(count: int, text: str, values: np.ndarray) -> str:
    return f"{count:,} items, #{xxhash.xxh3_64_hexdigest(text.encode() + values.tobytes())[:8]}"


def _box(space: spaces.Space) -> spaces.Box:
    if not isinstance(space, spaces.Box):
        raise ValueError(f"observations must be a Box, or a Dict of context and arms, not {space}")
    return space


def _plain_box_kind(shape: tuple[int, ...], arms: int) -> str:
    if shape[:1] == (arms,) and (len(shape) == 3 or shape[1:2] == (arms,)):
        raise ValueError(
            f"a plain Box of shape {shape} with {arms} actions is ambiguous: "
            "pass layout='arms', 'blocks' or 'context'"
        )
    return "arms"
