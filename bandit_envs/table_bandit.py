"""A labelled table as a bandit."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from bandit_envs.labelled import Encoding, LabelledBandit
from bandit_envs.readers.examples import Examples
from bandit_envs.readers.files import as_source, read_once
from bandit_envs.readers.tables import Feature, Table, encode, fit_features, read_table, row_ids
from bandit_envs.readers.tables.features import MAX_DEVIATIONS
from bandit_envs.readers.tables.meaning import Meaning, carried_by
from bandit_envs.readers.tables.table import Column, as_columns, folded

MAX_CLASSES = 1_000


class TableBandit(LabelledBandit):
    """A CSV, TSV or Parquet file, or a data frame, whose `label` is a column's name or position.

    Observation: a `ContextSpace` (C,) of standardised numbers and one-hot categories.
    Action: a class, in sorted order.
    Reward: 1 for the right class, else 0.

    With `like`, the features and classes are those of that other table, such as a training set,
    or those that an agent learnt. If `robust`, a freak number can't squash its column.
    """

    def __init__(
        self,
        path: Any,
        label: Column,
        *,
        like: Any = None,
        drop: Column | Sequence[Column] = (),
        categorical: Column | Sequence[Column] = (),
        robust: bool = True,
        header: bool | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        observation: Encoding = "context",
        rounds: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if header is None and isinstance(label, str):
            header = True
        meaning, examples = _load(
            as_source(path),
            None if like is None else carried_by(like) or as_source(like),
            label,
            as_columns(drop),
            as_columns(categorical),
            robust,
            header=header,
            separator=separator,
            decimal=decimal,
        )
        super().__init__(examples, observation, rounds, render_mode)
        self._explain(**meaning.facts())


@read_once
def _load(
    source: Any,
    like: Any,
    label: Column,
    drop: tuple[Column, ...],
    categorical: tuple[Column, ...],
    robust: bool,
    **file_format: Any,
) -> tuple[Meaning, Examples]:
    table, classes, labels = _read(source, label, categorical, file_format)
    if isinstance(like, Meaning):
        meaning = like
        meaning.check(table, drop, categorical)
    elif like is None:
        table = table.not_measuring(map(table.find, (label, *drop, *categorical)))
        meaning = _fit(table, classes, label, drop, categorical, robust)
    else:
        meaning, _ = _load(like, None, label, drop, categorical, robust, **file_format)
    if like is not None:
        table = meaning.measuring(table)
        arms = Feature("", False, [folded(str(name)) for name in meaning.classes])
        labels = np.array([arms.place(folded(str(name))) for name in classes])[labels]
        known = ", ".join(map(str, meaning.classes[:12]))
        table.refuse(table.find(label), labels < 0, f"is no class of the training data: {known}")
    bounds = -MAX_DEVIATIONS, MAX_DEVIATIONS
    return meaning, Examples(encode(table, meaning.features), labels, meaning.classes, bounds)


def _fit(
    table: Table,
    classes: list[Any],
    label: Column,
    drop: tuple[Column, ...],
    categorical: tuple[Column, ...],
    robust: bool,
) -> Meaning:
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(
            f"{table.path}: the label {table.find(label)!r} has {len(classes):,} different values, "
            f"and a bandit takes 2 to {MAX_CLASSES:,}"
        )
    codes = set(map(table.find, categorical))
    unused = {table.find(label), *map(table.find, drop), *row_ids(table, codes)}
    used = [name for name in table.columns if name not in unused]
    features = fit_features(table, used, codes, robust)
    if not features:
        raise ValueError(f"{table.path} has no column to learn from besides the label {label!r}")
    return Meaning(tuple(features), tuple(classes))


def _read(
    source: Any, label: Column, categorical: tuple[Column, ...], file_format: dict[str, Any]
) -> tuple[Table, list[Any], np.ndarray]:
    """The rows that have a label, their classes, and each row's index (N,) among those."""
    table = read_table(source, **file_format)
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
    return classes, labels
