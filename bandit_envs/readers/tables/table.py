"""A table in memory, whose columns can be taken as numbers, text or categories."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bandit_envs.readers.tables import numbers
from bandit_envs.readers.tables.numbers import Evidence

LIST_SEPARATOR = "|"
ID_NAME = re.compile(r"(?i:(^|[ _-])id)$|[a-z]I[dD]$")  # Such as order_id or PassengerId.

Column = str | int


@dataclass(frozen=True)
class Table:
    """Named columns of text (or, from Parquet, of numbers and lists), with null for an empty cell.

    `rows` numbers the data rows as the file has them, so that errors can point there.
    `decimal` is the decimal mark that the user named, and `separator` that of a text file.
    `skipped` names the file's columns that were not read.
    `index` names the columns that were a data frame's index, and so have no position.
    `learnt_marks` has the decimal mark that a column had in the table that an agent learnt from.
    """

    path: Path
    columns: dict[str, pa.Array]
    rows: np.ndarray
    decimal: str | None = None
    separator: str | None = None
    skipped: Sequence[str] = ()
    index: Collection[str] = ()
    learnt_marks: Mapping[str, str] = field(default_factory=dict)
    evidence: Evidence = field(default=None, repr=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.evidence is None:
            object.__setattr__(self, "evidence", self._evidence_without(()))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray | slice) -> Self:
        """These rows only. A slice shares the memory."""
        columns = {
            name: cells[rows] if isinstance(rows, slice) else cells.take(rows)
            for name, cells in self.columns.items()
        }
        return replace(self, columns=columns, rows=self.rows[rows])

    def not_measuring(self, names: Iterable[str | None]) -> Self:
        """These columns are ids, codes or not used, so they have no say in the decimal mark."""
        return replace(self, evidence=self._evidence_without(names))

    def get(self, name: str) -> str | None:
        """The column called `name`, or else the only one that differs just in case or spacing."""
        if name in self.columns:
            return name
        alike = [other for other in self.columns if bare_name(other) == bare_name(name)]
        return alike[0] if len(alike) == 1 else None

    def find(self, column: str | int) -> str:
        """The name of a column that is given by name or by position, or an error."""
        if isinstance(column, str) and (name := self.get(column)) is not None:
            return name
        names = [name for name in self.columns if name not in self.index]
        if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
            return names[int(column)]
        names += self.skipped
        listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
        raise ValueError(f"{self.path} has no column {column!r}; its {len(names)} are {listed}")

    def refuse(self, name: str, wrong: np.ndarray | pa.Array, why: str) -> None:
        """Raise an error about the first cell of a column that is `wrong` (N,), if there is one."""
        for row in np.flatnonzero(wrong)[:1]:
            value = self.columns[name][row].as_py()
            shown = "an empty cell" if value is None else repr(value)[:60]
            raise ValueError(
                f"{self.path}, data row {self.rows[row]}, column {name!r}: {shown} {why}"
            )

    def is_numeric(self, name: str) -> bool:
        return numbers.looks_numeric(self.columns[name])

    def numbers(self, name: str, advice: str = "") -> np.ndarray:
        """A column as floats (N,), with NaN where a value is missing, and 1 for true or yes."""
        values = self._floats(name, advice).to_numpy(zero_copy_only=False)
        self.refuse(name, np.isinf(values), "is infinite")
        return values

    def shown_mark(self, name: str) -> str | None:
        """The decimal mark that was named, or that the column or else the table shows."""
        return self.decimal or numbers.shown_mark(self.columns[name]) or self.evidence.mark

    def codes(self, name: str, fold: bool = False) -> tuple[list[str], np.ndarray]:
        """The distinct values in order of appearance, and each row's index (N,) among them.

        An empty cell is "". With `fold`, "Yes", "yes" and "yes." are one value.
        """
        return self._codes(name, folded if fold else as_id)

    def ids(self, name: str, as_written: Collection[str] = ()) -> tuple[list[str], np.ndarray]:
        """As `codes`, for a column that may have no empty cell. Some ids may stay `as_written`."""
        self._check_ids(name, "where an id is needed")
        return self._codes(name, lambda text: text if text in as_written else as_id(text))

    def texts(self, name: str, if_empty: str) -> list[str]:
        """A column's cells as they are written. `if_empty` ends the error about an empty one."""
        cells = self.columns[name]
        self._check_ids(name, if_empty)
        if pa.types.is_nested(cells.type):
            self.refuse(name, cells.is_valid(), "is not text")
        texts = cells.cast(pa.large_string()).to_pylist()
        return list(map(as_id, texts)) if pa.types.is_floating(cells.type) else texts

    def _check_ids(self, name: str, if_empty: str) -> None:
        cells = self.columns[name]
        self.refuse(name, cells.is_null(nan_is_null=True), if_empty)
        if pa.types.is_floating(cells.type):
            why = "is too large for a float to keep its last digits; store ids as integers or text"
            self.refuse(name, np.spacing(np.abs(cells.to_numpy())) > 1, why)

    def _codes(self, name: str, spell: Callable[[str], str]) -> tuple[list[str], np.ndarray]:
        cells = self.columns[name]
        if pa.types.is_nested(cells.type):
            try:
                cells = pc.binary_join(cells.cast(pa.list_(pa.string())), LIST_SEPARATOR)
            except pa.ArrowException:
                raise ValueError(
                    f"{self.path}: the column {name!r} holds {cells.type}, which is no category; "
                    "flatten it, or leave it out"
                ) from None
        encoded = cells.cast(pa.large_string()).fill_null("").dictionary_encode()
        index: dict[str, int] = {}
        merged = [index.setdefault(spell(v), len(index)) for v in encoded.dictionary.to_pylist()]
        return list(index), np.array(merged, dtype=np.int64)[encoded.indices.to_numpy()]

    def _evidence_without(self, names: Iterable[str | None]) -> Evidence:
        left_out = {*names, *self.index, *filter(ID_NAME.search, self.columns)}
        return Evidence(c for name, c in self.columns.items() if name not in left_out)

    def _floats(self, name: str, advice: str) -> pa.Array:
        cells = self.columns[name]
        if pa.types.is_nested(cells.type):
            why = "is several values; give each a column of its own, or leave the column out"
            self.refuse(name, cells.is_valid(), why)
        if not numbers.is_text(cells):
            return cells.cast(pa.float64(), safe=False)
        if self.decimal != ",":
            with suppress(pa.ArrowInvalid):  # The fast path, for plain numbers.
                values = cells.cast(pa.float64())
                if self.decimal or not self._may_group_by_dots(name):
                    return values
        if not self.is_numeric(name):
            words, codes = self.codes(name, fold=True)
            cells = pa.array([numbers.TRUTHS.get(w, w) or None for w in words], cells.type)
            cells = cells.take(codes)
        cells = numbers.tidy(cells)
        mark = self.decimal or self._decimal_mark(name, cells)
        self.refuse(name, numbers.misfits(cells, mark), f"is not a number{advice}")
        return numbers.parse(cells, mark)

    def _may_group_by_dots(self, name: str) -> bool:
        """Unless commas part the cells, 1.234 may well be over a thousand."""
        if self.separator == "," and self.learnt_marks.get(name) != ",":
            return False
        return bool(pc.match_substring_regex(self.columns[name], r"\.\d{3}$").true_count)

    def _decimal_mark(self, name: str, cells: pa.Array) -> str:
        marks = numbers.fitting_marks(cells)
        if len(marks) < 2:
            return min(".,", key=lambda mark: numbers.misfits(cells, mark).true_count)
        # Cells such as 1,234 read either way, so the other columns decide, or the training table.
        marked = pc.match_substring_regex(cells, "[.,]").fill_null(False)
        if not marked.true_count:
            return "."
        if self.evidence.mark:
            return self.evidence.mark
        # Commas between the cells speak against a decimal comma that was learnt.
        if (learnt := self.learnt_marks.get(name)) and learnt != self.separator:
            return learnt
        # Whoever writes 1.200 for 1.2 would write 950.000 for 950.
        mixed = self.separator != "," and marked.false_count > cells.null_count
        if learnt or mixed or self.separator == ";" or pc.match_substring(cells, ",").true_count:
            self.refuse(name, marked, "could be thousands or decimals; set decimal to '.' or ','")
        return "."


def as_columns(columns: Any) -> tuple[Any, ...]:
    """One column, several, or None."""
    if columns is None:
        return ()
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    return tuple(columns) if several else (columns,)


def as_id(text: str) -> str:
    """One spelling for an id. Data frames write 7 as 7.0 once a column has a gap.

    >>> as_id("7.0"), as_id("1.0000000001e+10"), as_id("12e4")
    ('7', '10000000001', '12e4')
    """
    if "e+" in text and re.fullmatch(r"-?\d(\.\d+)?e\+1[0-5]", text):  # As Arrow writes a float.
        return f"{Decimal(text):f}"
    if text.endswith(".0") and text[:-2].isdigit():
        return text[:-2]
    return unicodedata.normalize("NFC", text.strip())


def folded(text: str) -> str:
    """One spelling for a category."""
    text = " ".join(unicodedata.normalize("NFKC", as_id(text)).split())
    # Single letters are codes, where "a" and "A" differ.
    return text.casefold().removesuffix(".") if len(text) > 1 else text


@lru_cache(maxsize=4096)
def gist(category: str) -> str:
    """What is left of a folded category when another program has read it and written it again.

    >>> [gist(text) for text in ("yes", "null", "01067", "2024-01-01 00:00:00.000000")]
    ['1', '', '1067', '2024-01-01']
    """
    if category in ("nan", "null", "none"):
        return ""
    if time := re.fullmatch(r"(\d{4}-\d\d-\d\d)[ t]([\d:]+)(\.0+)?", category):
        return re.sub(r"([ :]00)+$", "", f"{time[1]} {time[2]}")
    return without_leading_zeros(numbers.TRUTHS.get(category) or as_id(category))


def without_leading_zeros(text: str) -> str:
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def bare_name(name: str) -> str:
    """A column's name without what spreadsheets and people vary: case and spacing."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())
