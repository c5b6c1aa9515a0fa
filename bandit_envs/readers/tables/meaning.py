"""A table's encoding as an agent keeps it, so that other files can be read the same way."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

from bandit_envs.readers.tables.features import Feature
from bandit_envs.readers.tables.table import Column, Table


class Meaning(NamedTuple):
    """What the features and the arms stand for."""

    features: tuple[Feature, ...]
    classes: tuple[Any, ...]
    decimal: str | None = None  # The mark of the arms' columns, where those hold rewards.

    def facts(self) -> dict[str, Any]:
        return self._asdict() | {"features": list(map(asdict, self.features))}

    def measuring(self, table: Table, rewards: Iterable[str] = ()) -> Table:
        """Another table, in which only the columns of numbers that were learnt are measurements."""
        numeric = [feature.column for feature in self.features if feature.categories is None]
        return table.not_measuring(table.columns.keys() - map(table.get, [*numeric, *rewards]))

    def check(self, table: Table, drop: Iterable[Column], categorical: Iterable[Column]) -> None:
        """An agent's encoding is fixed, so options that would change it are refused."""
        numeric = [feature for feature in self.features if feature.categories is None]
        options = ("drop", drop, self.features), ("categorical", categorical, numeric)
        for option, columns, fixed in options:
            named = {table.get(c) if isinstance(c, str) else table.find(c) for c in columns}
            for name in [f.column for f in fixed if table.find(f.column) in named]:
                raise ValueError(f"{option} names {name!r}, but the agent learnt it otherwise")


def carried_by(like: Any) -> Meaning | None:
    """The meaning that an agent or an observation space carries. None for a file or a frame."""
    text = getattr(getattr(like, "layout", like), "meaning", None)
    if not isinstance(text, str):
        return None
    try:
        facts = json.loads(text)
        features = tuple(map(_feature, facts["features"]))
        return Meaning(features, tuple(facts["classes"]), facts.get("decimal"))
    except (ValueError, KeyError, TypeError):
        raise ValueError("like carries no table's encoding; give the training file") from None


def _feature(facts: dict[str, Any]) -> Feature:
    categories = facts.pop("categories")
    return Feature(**facts, categories=categories and tuple(categories))
