"""A table in memory, whose columns can be taken as numbers, text or categories."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bandit_envs.readers.tables import numbers

LIST_SEPARATOR = "|"

Column = str | int


@dataclass(frozen=True)
class Table:
    """Named columns of text (or, from Parquet, of numbers and lists), with null for an empty cell.

    `rows` numbers the data rows as the file has them, so that errors can point there.
    `decimal` is the decimal mark that the user named, and `separator` that of a text file.
    `skipped` names the file's columns that were not read.
    """

    path: Path
    columns: dict[str, pa.Array]
    rows: np.ndarray
    decimal: str | None = None
    separator: str | None = None
    skipped: Sequence[str] = ()
    evidence: numbers.Evidence = field(default=None, repr=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.evidence is None:
            object.__setattr__(self, "evidence", numbers.Evidence(self.columns.values()))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray | slice) -> Self:
        """These rows only. A slice shares the memory."""
        columns = {
            name: cells[rows] if isinstance(rows, slice) else cells.take(rows)
            for name, cells in self.columns.items()
        }
        return replace(self, columns=columns, rows=self.rows[rows])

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
        names = list(self.columns)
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
        """A column as floats (N,), with NaN where a value is missing."""
        values = self._floats(name, advice).to_numpy(zero_copy_only=False)
        self.refuse(name, np.isinf(values), "is infinite")
        return values

    def codes(self, name: str, fold: bool = False) -> tuple[list[str], np.ndarray]:
        """The distinct values in order of appearance, and each row's index (N,) among them.

        An empty cell is "". With `fold`, "Yes", "yes" and "yes." are one value.
        """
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
        spell = folded if fold else as_id
        index: dict[str, int] = {}
        merged = [index.setdefault(spell(v), len(index)) for v in encoded.dictionary.to_pylist()]
        return list(index), np.array(merged, dtype=np.int64)[encoded.indices.to_numpy()]

    def ids(self, name: str) -> tuple[list[str], np.ndarray]:
        """As `codes`, for a column that may have no empty cell."""
        self.refuse(name, self.columns[name].is_null(), "where an id is needed")
        return self.codes(name)

    def texts(self, name: str, if_empty: str) -> list[str]:
        """A column's cells as they are written. `if_empty` ends the error about an empty one."""
        cells = self.columns[name]
        self.refuse(name, cells.is_null(nan_is_null=True), if_empty)
        if pa.types.is_nested(cells.type):
            self.refuse(name, cells.is_valid(), "is not text")
        return cells.cast(pa.large_string()).to_pylist()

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
                if self.decimal or not self._may_group_by_dots(cells):
                    return values
        cells = numbers.tidy(cells)
        mark = self.decimal or self._decimal_mark(name, cells)
        self.refuse(name, numbers.misfits(cells, mark), f"is not a number{advice}")
        return numbers.parse(cells, mark)

    def _may_group_by_dots(self, cells: pa.Array) -> bool:
        """Unless commas part the cells, 1.234 may well be over a thousand."""
        if self.separator in (None, ","):
            return False
        return bool(pc.match_substring_regex(cells, r"\.\d{3}$").true_count)

    def _decimal_mark(self, name: str, cells: pa.Array) -> str:
        marks = numbers.fitting_marks(cells)
        if len(marks) < 2:
            return min(".,", key=lambda mark: numbers.misfits(cells, mark).true_count)
        # Cells such as 1,234 read either way, so the other columns decide.
        marked = pc.match_substring_regex(cells, "[.,]").fill_null(False)
        if not marked.true_count:
            return "."
        if len(self.evidence.marks) == 1:
            return min(self.evidence.marks)
        # Whoever writes 1.200 for 1.2 would write 950.000 for 950.
        mixed = self.separator not in (None, ",") and marked.false_count > cells.null_count
        if mixed or self.separator == ";" or pc.match_substring(cells, ",").true_count:
            self.refuse(name, marked, "could be thousands or decimals; set decimal to '.' or ','")
        return "."


def as_columns(columns: Column | Sequence[Column]) -> tuple[Column, ...]:
    """One column, or several."""
    return (
        tuple(columns)
        if isinstance(columns, Iterable) and not isinstance(columns, str)
        else (columns,)
    )


def as_id(text: str) -> str:
    """One spelling for an id. Data frames write 7 as 7.0 once a column has a gap."""
    if text.endswith(".0") and text[:-2].isdigit():
        return text[:-2]
    return unicodedata.normalize("NFC", text.strip())


def folded(text: str) -> str:
    """One spelling for a category."""
    text = " ".join(unicodedata.normalize("NFKC", as_id(text)).split())
    # Single letters are codes, where "a" and "A" differ.
    return text.casefold().removesuffix(".") if len(text) > 1 else text


def bare_name(name: str) -> str:
    """A column's name without what spreadsheets and people vary: case and spacing."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())
