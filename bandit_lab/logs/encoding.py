"""How a log's columns become an agent's inputs. It is kept with the agent, for later rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from agents.inputs.layout import Layout
from bandit_envs import load_pictures
from bandit_envs.readers.pictures import SIZE
from bandit_envs.readers.tables import Feature, Table, encode, fit_features
from bandit_lab.logs.arms import Arms
from bandit_lab.logs.cells import read_raw, tensor_shape
from bandit_lab.logs.log import Log


@dataclass(frozen=True)
class Encoding:
    """The features of the context and of the arms. None takes the columns as they are.

    If arms have neither features nor pictures, action i is the arm `arm_ids[i]`.
    """

    context: list[Feature] | None = None
    arms: list[Feature] | None = None
    arm_ids: list[str] | None = None
    picture_size: int = SIZE

    @classmethod
    def fit(cls, log: Log, picture_size: int = SIZE) -> Self:
        arms = _fit(log.arms.features) if log.arms else []
        by_id = arms == [] and not (log.arms and log.arms.pictures)
        return cls(_fit(log.context), arms, log.offers.ids if by_id else None, picture_size)

    @classmethod
    def unscaled(cls, log: Log, layout: Layout) -> Self:
        """For an agent that was not made from a log, whose inputs the log holds as they were."""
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
        return cls(**saved | features)

    def encode_context(self, rows: Table) -> np.ndarray | None:
        """(N, ...), or None if there is no context."""
        if lacking := [f.column for f in self.context or [] if not rows.get(f.column)]:
            raise ValueError(f"the agent needs {lacking[:12]} in the context of {rows.path}")
        return _encode(rows, self.context)

    def encode_visitor(self, visitor: Mapping[str, Any]) -> np.ndarray | None:
        """The context (C,) of one visitor, given by the log's column names."""
        cells = {
            name: pa.array([None if value is None else str(value)], pa.large_string())
            for name, value in visitor.items()
        }
        context = self.encode_context(Table(Path("the visitor"), cells, rows=np.ones(1, int)))
        return None if context is None else context[0]

    def encode_arms(self, arms: Arms | None) -> np.ndarray | None:
        """Every arm's picture or features (A, ...), or None if arms are known only by id."""
        if self.arm_ids is not None or arms is None:
            return None
        if arms.pictures:
            return load_pictures(arms.pictures, self.picture_size)
        return _encode(arms.features, self.arms)


def _fit(table: Table) -> list[Feature] | None:
    """A tensor column is already an agent's input, so a table that has one is not scaled."""
    if any(map(tensor_shape, table.columns)):
        return None
    return fit_features(table, table.columns)


def _encode(table: Table, features: list[Feature] | None) -> np.ndarray | None:
    if features is None:
        return read_raw(table, list(table.columns)) if table.columns else None
    return encode(table, features) if features else None
