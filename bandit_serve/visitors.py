"""The encoding of visitors, which takes up their fields and categories as they appear."""

import json
import math
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from bandit_envs.readers.tables import Feature, fit_features
from bandit_lab.logs.cells import tensor_shape
from bandit_lab.logs.fields import (
    FieldEncoder,
    Fields,
    Value,
    category,
    number_or_nan,
    plain_fields,
    table_of,
)

MAX_FIELDS, MAX_TEXT = 64, 1000
RECENT = 1000  # A field is judged by this many of its latest values.
COMMON = 0.01  # The share of those, and at least two, with which a category gets a feature.
NUMBERS_TO_SCALE = 20


def as_json(visitor: Mapping[str, Any] | None) -> str:
    """A visitor as the ledger keeps one."""
    return "{}" if visitor is None else json.dumps(plain_fields(visitor))


def check_limits(fields: Fields) -> None:
    if len(fields) > MAX_FIELDS:
        raise ValueError(f"a visitor may have {MAX_FIELDS} fields, not {len(fields):,}")
    for name, value in fields.items():
        text = value if isinstance(value, str) else ""
        if len(name) > MAX_TEXT or len(text) > MAX_TEXT:
            raise ValueError(f"the field {name!r:.40} is over the limit of {MAX_TEXT:,} characters")
        if name.endswith("]") and tensor_shape(name):
            raise ValueError(f"the field {name!r} has the name of a log's tensor column")
        (name + text).encode()  # A lone surrogate could not be exported.


@dataclass
class Visitors:
    """Features are only ever appended, so what an agent has learnt of each stays true."""

    size: int
    features: list[Feature] = field(default_factory=list)
    recent: dict[str, list[Value]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # Fields that there was too little room for.

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        features = [Feature(**feature) for feature in state["features"]]
        return cls(state["size"], features, state["recent"], state["left_out"])

    def state(self) -> dict[str, Any]:
        return asdict(self)

    def encoder(self) -> FieldEncoder:
        """For rankings."""
        return FieldEncoder(self.features, self.size, _number_or_warning)

    def learn(self, visitors: Sequence[str]) -> np.ndarray:
        """Take up what is new in these visitors, given as JSON, and encode them; (N, size)."""
        parsed = {text: json.loads(text) for text in dict.fromkeys(visitors)}
        numbers = {feature.column for feature in self.features if feature.categories is None}
        new: dict[str, list[Value]] = {}
        for text in visitors:
            for name, value in parsed[text].items():
                new.setdefault(name, []).append(value)
        for name in [name for name in new if name not in numbers]:
            self.recent[name] = (self.recent.pop(name, []) + new[name])[-RECENT:]
            self._take_up(name)
        self.recent = dict(list(self.recent.items())[-4 * MAX_FIELDS :])

        encode = FieldEncoder(self.features, self.size, number_or_nan)
        rows = {text: encode(fields) for text, fields in parsed.items()}
        return np.array([rows[text] for text in visitors])

    def _take_up(self, name: str) -> None:
        values, own = self.recent[name], [f for f in self.features if f.column == name]
        numbers = [value for value in values if not isinstance(value, str | bool)]
        if 2 * len(numbers) > len(values):
            if len(numbers) >= NUMBERS_TO_SCALE:
                table = table_of([{name: value} for value in numbers], [name], "the visitors")
                for feature in fit_features(table, [name]):
                    self._append(feature, own)
                    del self.recent[name]
            return
        counts = Counter(map(category, values))
        for value, count in counts.most_common():
            if count < max(2, COMMON * len(values)):
                break
            if not any(feature.place(value) >= 0 for feature in own):
                self._append(Feature(name, flag=False, categories=[value]), own)

    def _append(self, feature: Feature, of_its_field: list[Feature]) -> None:
        # A field of ids or towns must not use up all the room.
        if len(self.features) < self.size and 4 * len(of_its_field) < 3 * self.size:
            self.features.append(feature)
            of_its_field.append(feature)
        elif feature.column not in self.left_out and len(self.left_out) < MAX_FIELDS:
            self.left_out.append(feature.column)
            warnings.warn(
                f"the visitors' field {feature.column!r} has values that the agent has no room "
                f"for, among its {self.size} features of a visitor; it takes them as missing",
                stacklevel=2,
            )


def _number_or_warning(feature: Feature, value: Value | None) -> float:
    """Such a visitor got a page before the field was known to hold numbers, and still must."""
    if math.isnan(number := number_or_nan(feature, value)) and value is not None:
        name = feature.column
        message = f"the visitors' field {name!r} holds numbers, so text there counts as missing"
        warnings.warn(message, stacklevel=2)
    return number
