"""A table's encoding as an agent keeps it, so that other files can be read the same way."""

import json
from dataclasses import asdict
from typing import Any, NamedTuple

from bandit_envs.readers.tables.features import Feature


class Meaning(NamedTuple):
    """What the features and the arms stand for."""

    features: tuple[Feature, ...]
    classes: tuple[Any, ...]

    def facts(self) -> dict[str, Any]:
        return {"features": list(map(asdict, self.features)), "classes": self.classes}


def carried_by(like: Any) -> Meaning | None:
    """The meaning that an agent or an observation space carries. None for a file or a frame."""
    text = getattr(getattr(like, "layout", like), "meaning", None)
    if not isinstance(text, str):
        return None
    try:
        facts = json.loads(text)
        return Meaning(tuple(map(_feature, facts["features"])), tuple(facts["classes"]))
    except (ValueError, KeyError, TypeError):
        raise ValueError("like carries no table's encoding; give the training file") from None


def _feature(facts: dict[str, Any]) -> Feature:
    categories = facts.pop("categories")
    return Feature(**facts, categories=categories and tuple(categories))
