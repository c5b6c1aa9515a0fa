"""How a log's columns become an agent's inputs. It is kept with the agent, for later rows."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from agents.inputs.layout import Layout
from bandit_envs import Catalogue, load_pictures
from bandit_envs.readers.catalogues import Listing
from bandit_envs.readers.pictures import SIZE
from bandit_envs.readers.tables import Feature, Table, encode, fit_features
from bandit_lab.logs.cells import read_raw, tensor_shape
from bandit_lab.logs.fields import FieldEncoder, plain_fields, table_of
from bandit_lab.logs.ids import log_ids
from bandit_lab.logs.items import arm_fingerprints, fingerprints, spare
from bandit_lab.logs.log import Log

CONTEXT_PREFIX = "context_"
WIDE_OFFER = 100  # Past this many arms in an offer, they are encoded once, as a catalogue.


@dataclass(frozen=True)
class Encoding:
    """The features of the context and of the arms. None takes the columns as they are.

    If arms have neither features nor pictures, action i is the arm `arm_ids[i]`. If one tensor
    cannot tell them apart, or they are many, the agent has a catalogue, and `items` has their
    fingerprints.
    """

    context: list[Feature] | None = None
    arms: list[Feature] | None = None
    arm_ids: list[str] | None = None
    picture_size: int = SIZE
    items: dict[str, str] | None = None
    # Given by the policy: it puts arms into the agent's catalogue, and returns their rows.
    stock: Callable[[Listing], np.ndarray] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def fit(cls, log: Log, picture_size: int = SIZE) -> Self:
        context = None
        if not _has_tensor(log.context):
            context = fit_features(log.context, log.context.columns, log.categorical)
        if log.arms and _has_tensor(log.arms.features):
            return cls(context, None, None, picture_size)
        arms = log.arms.fit(advice="") if log.arms else []
        if not log.arms or not (arms or log.arms.pictures):
            return cls(context, arms, log.offers.ids, picture_size)
        both, wide = arms and log.arms.pictures, log.offers.menus.shape[1] > WIDE_OFFER
        if both or wide or _has_twins(log.arms, arms):
            prints = dict(zip(log.arms.ids, arm_fingerprints(log.arms), strict=True))
            return cls(context, arms, None, picture_size, prints)
        return cls(context, arms, None, picture_size)

    @classmethod
    def unscaled(cls, log: Log, layout: Layout) -> Self:
        """For an agent that was not made from a log, whose inputs the log holds as they were."""
        if layout.ids and not layout.visitor_size and log.context.columns:
            warnings.warn(f"the agent takes no visitor, so {log.path} gives it none", stacklevel=2)
            return cls(context=[])
        if not layout.shared:
            return cls(picture_size=layout.shape[-1] if len(layout.shape) == 3 else SIZE)
        numbered = [str(action) for action in range(layout.arms)]
        return cls(arm_ids=numbered if set(log.offers.ids) <= set(numbered) else log.offers.ids)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        features: dict[str, Any] = {
            part: [Feature(**feature) for feature in saved[part]]
            for part in ("context", "arms")
            if saved[part] is not None
        }
        if saved["arm_ids"]:  # Release 0.2 kept large ids from floats as 1e+10.
            features["arm_ids"] = log_ids(saved["arm_ids"])
        return cls(**saved | features)

    def to_dict(self) -> dict[str, Any]:
        return {k: v for k, v in asdict(replace(self, stock=None)).items() if k != "stock"}

    def encode_context(self, rows: Table) -> np.ndarray | None:
        """(N, ...), or None if there is no context."""
        if lacking := [f.column for f in self.context or [] if not rows.get(f.column)]:
            raise ValueError(f"the agent needs {lacking[:12]} in the context of {rows.path}")
        return _encode(rows, self.context)

    def encode_visitor(self, visitor: Mapping[str, Any] | None = None) -> np.ndarray:
        """The context (C,) of one visitor, given by the log's column names."""
        visitor = {} if visitor is None else visitor
        fields, names = plain_fields(visitor), list(visitor.keys())
        if self.context is None and names:
            return read_raw(table_of([fields], names, "the visitor"), names)[0]
        given, known = table_of([], names, "the visitor"), {}
        for feature in self.context or []:
            column = feature.column
            if not (name := given.get(column) or given.get(column.removeprefix(CONTEXT_PREFIX))):
                raise ValueError(f"the agent needs {column!r} in the context of the visitor")
            if name in fields:
                known[column] = fields.pop(name)
            elif not (feature.flag or feature.place("") >= 0):
                warnings.warn(f"the agent has not learnt what a missing {name} means", stacklevel=2)
        if fields:
            warnings.warn(f"the agent does not use the visitor's {list(fields)}", stacklevel=2)
        if not self.context and self.arm_ids is not None:
            return np.ones(1, np.float32)  # What the agent has had in place of a context.
        return self._encoder(known)

    def encode_arms(self, arms: Listing | None) -> np.ndarray | None:
        """What the agent takes for each arm (A, ...), or None if arms are known only by id.

        That is its picture, its features, or its row in the agent's catalogue, which gains it.
        """
        if self.arm_ids is not None or arms is None:
            return None
        if self.items is not None and self.stock:
            return self.stock(arms)
        if self.arms is not None and _has_twins(arms, self.arms):
            warnings.warn(
                f"the agent cannot tell some arms of {arms.features.path} apart; "
                "a new warm start with this file can",
                stacklevel=2,
            )
        if arms.pictures:
            return load_pictures(arms.pictures, self.picture_size)
        return _encode(arms.features, self.arms)

    def catalogue(self, arms: Listing | None) -> Catalogue | None:
        """The arms as a catalogue, if the agent has one."""
        if self.items is None or arms is None:
            return None
        return arms.catalogue(self.arms or [], self.picture_size, spare(len(arms.ids)))

    @cached_property
    def _encoder(self) -> FieldEncoder:
        return FieldEncoder(self.context or [])


def _has_tensor(table: Table) -> bool:
    """A tensor column is already an agent's input, so a table that has one is not scaled."""
    return any(map(tensor_shape, table.columns))


def _has_twins(arms: Listing, features: list[Feature]) -> bool:
    if arms.pictures:
        return len(set(fingerprints([{}] * len(arms.ids), arms.pictures))) < len(arms.ids)
    rows = encode(arms.features, features)
    return len({row.tobytes() for row in rows}) < len(rows)


def _encode(table: Table, features: list[Feature] | None) -> np.ndarray | None:
    if features is None:
        return read_raw(table, list(table.columns)) if table.columns else None
    return encode(table, features) if features else None
