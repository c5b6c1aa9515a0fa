"""Recognising and parsing columns of numbers that are written as text."""

from collections.abc import Iterable
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

MISSING = pa.array(["?", "na", "n/a", "#n/a", "nan", "null", "none", "-"])
SAMPLE_CELLS = 10_000
TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}

# A number's grammar under each decimal mark. The other mark, or a space, may group thousands.
_GRAMMARS = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?$",
}
# Wider than those: "$5", "(5)" and "5 kg" are numbers to be corrected, and not categories.
_NUMBER_LIKE = (
    r"^[(+−-]?\p{Sc}? ?[.,]?\d[\d.,' \x{a0}\x{202f}]*([eE][+-]?\d+|[%)\p{Sc}-]| \pL{1,3})?$"
)


class Evidence:
    """What a table's measurements show of its decimal mark. Any part taken of it shares this."""

    def __init__(self, columns: Iterable[pa.Array]) -> None:
        # Copies, so that the whole columns can be freed.
        self._samples = [pa.concat_arrays([c[:SAMPLE_CELLS]]) for c in columns if is_text(c)]

    @cached_property
    def mark(self) -> str | None:
        """The one that some columns show, unless others show the other."""
        marks = set(filter(None, map(shown_mark, self._samples)))
        return marks.pop() if len(marks) == 1 else None


def shown_mark(cells: pa.Array) -> str | None:
    """The decimal mark, if only one fits the start of this column."""
    marks = fitting_marks(tidy(cells[:SAMPLE_CELLS].unique())) if is_text(cells) else set()
    return marks.pop() if len(marks) == 1 else None


def is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def looks_numeric(cells: pa.Array, if_missing: bool = False) -> bool:
    """Whether most of the cells that have a value are numbers.

    >>> looks_numeric(pa.array(["1,5", "?", "2"])), looks_numeric(pa.array(["1st", "2nd", "3"]))
    (True, False)
    """
    if not is_text(cells):
        return True
    values = _without_missing(cells.drop_null()[:SAMPLE_CELLS]).drop_null()
    if len(values) == 0:
        return if_missing
    return pc.mean(pc.match_substring_regex(values, _NUMBER_LIKE)).as_py() > 0.5


def tidy(cells: pa.Array) -> pa.Array:
    """The cells with ASCII digits, signs and spaces, and null for a missing value."""
    return _without_missing(pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-"))


def misfits(cells: pa.Array, mark: str) -> pa.Array:
    """Which tidy cells are no number when `mark` is the decimal mark."""
    return pc.invert(pc.match_substring_regex(cells, _GRAMMARS[mark])).fill_null(False)


def fitting_marks(cells: pa.Array) -> set[str]:
    """The decimal marks under which every tidy cell is a number.

    >>> fitting_marks(pa.array(["1,5"])), len(fitting_marks(pa.array(["1,500"])))
    ({','}, 2)
    """
    return {mark for mark in _GRAMMARS if not misfits(cells, mark).true_count}


def parse(cells: pa.Array, mark: str) -> pa.Array:
    """Tidy cells that fit `mark`, as floats."""
    digits = pc.replace_substring_regex(cells, f"[^0-9eE{mark}+-]", "")
    return pc.replace_substring(digits, mark, ".").cast(pa.float64())


def _without_missing(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), MISSING), None, cells)
