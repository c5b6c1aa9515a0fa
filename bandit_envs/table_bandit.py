"""A labelled table as a bandit."""

import functools
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bandit_envs.labelled import Encoding, LabelledBandit
from bandit_envs.readers.examples import Examples
from bandit_envs.readers.files import fingerprint
from bandit_envs.readers.tables import Table, encode, fit_features, read_table, row_ids
from bandit_envs.readers.tables.features import MAX_DEVIATIONS
from bandit_envs.readers.tables.table import folded

Column = str | int

MAX_CLASSES = 1_000


class TableBandit(LabelledBandit):
    """A CSV, TSV or Parquet file, whose `label` column is given by name or position.

    Observation: a `ContextSpace` (C,) of standardised numbers and one-hot categories.
    Action: a class, in sorted order.
    Reward: 1 for the right class, else 0.

    With `like`, the features and classes are those of that other file, such as a training set.
    """

    def __init__(
        self,
        path: str | Path,
        label: Column,
        *,
        like: str | Path | None = None,
        drop: Column | Sequence[Column] = (),
        categorical: Column | Sequence[Column] = (),
        header: bool | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        observation: Encoding = "context",
        rounds: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        path = Path(path).expanduser()
        like = path if like is None else Path(like).expanduser()
        if header is None and isinstance(label, str):
            header = True
        examples = _load(
            path,
            like,
            (fingerprint(path), fingerprint(like)),
            label,
            _as_tuple(drop),
            _as_tuple(categorical),
            header=header,
            separator=separator,
            decimal=decimal,
        )
        super().__init__(examples, observation, rounds, render_mode)


def _as_tuple(columns: Column | Sequence[Column]) -> tuple[Column, ...]:
    return (columns,) if isinstance(columns, Column) else tuple(columns)


@functools.lru_cache(maxsize=2)
def _load(
    path: Path,
    like: Path,
    _: object,
    label: Column,
    drop: tuple[Column, ...],
    categorical: tuple[Column, ...],
    **file_format: Any,
) -> Examples:
    table, classes, labels = _read(like, label, categorical, file_format)
    as_categories = set(map(table.find, categorical))
    unused = {table.find(label), *map(table.find, drop), *row_ids(table)}
    features = fit_features(table, [n for n in table.columns if n not in unused], as_categories)
    if not features:
        raise ValueError(f"{like} has no column to learn from besides the label {label!r}")
    if path != like:
        table, own_classes, labels = _read(path, label, categorical, file_format)
        arms = {folded(str(name)): arm for arm, name in enumerate(classes)}
        labels = np.array([arms.get(folded(str(name)), -1) for name in own_classes])[labels]
        table.refuse(table.find(label), labels < 0, f"is no class of {like}")
    return Examples(encode(table, features), labels, classes, (-MAX_DEVIATIONS, MAX_DEVIATIONS))


def _read(
    path: Path, label: Column, categorical: tuple[Column, ...], file_format: dict[str, Any]
) -> tuple[Table, list[Any], np.ndarray]:
    """The rows that have a label, their classes, and each row's index (N,) among those."""
    table = read_table(path, **file_format)
    name = table.find(label)
    numeric = table.is_numeric(name) and name not in map(table.find, categorical)
    table = _labelled_rows(table, name, numeric)
    return table, *_classes(table, name, numeric)


def _labelled_rows(table: Table, label: str, numeric: bool) -> Table:
    if numeric:
        missing = np.isnan(table.numbers(label, "; correct it, or list it under categorical"))
    else:
        values, codes = table.codes(label, fold=True)
        unclear = np.isin(values, ["na", "n/a", "#n/a", "nan", "null"])[codes]
        table.refuse(label, unclear, "could be a class or a gap; rename it, or empty the cell")
        missing = np.isin(values, ["", "?"])[codes]
    if not missing.any():
        return table
    warnings.warn(f"{table.path}: left out {missing.sum():,} rows with no label", stacklevel=2)
    return table.take(np.flatnonzero(~missing))


def _classes(table: Table, label: str, numeric: bool) -> tuple[list[Any], np.ndarray]:
    """The classes in sorted order, and each row's index (N,) among them."""
    if numeric:
        values = table.numbers(label)
        table.refuse(label, values % 1 != 0, "is a measurement and not a class; is label right?")
        distinct, labels = np.unique(values, return_inverse=True)
        classes = [int(value) for value in distinct]
    else:
        names, codes = table.codes(label, fold=True)
        labels = np.argsort(np.argsort(names))[codes]
        classes = table.columns[label].take(np.unique(labels, return_index=True)[1]).to_pylist()
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(
            f"{table.path}: the label {label!r} has {len(classes):,} different values, "
            f"and a bandit takes 2 to {MAX_CLASSES:,}"
        )
    return classes, labels
