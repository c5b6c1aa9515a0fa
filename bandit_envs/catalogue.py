"""Items that are known by id, each with a picture and features of its own."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.readers.tensors import without_tensors


class Catalogue:
    """N items. It never changes, so its arrays are read-only and a copy is the catalogue itself.

    Attributes:
        ids: N different, non-empty strings.
        features: (N, F) float32, used as given. F may be 0.
        feature_names: F strings.
        pictures: (U, 3, size, size) uint8, or None.
        picture_of: (N,) each item's row in `pictures`, or None. By default item i has picture i.
        paths: The file of each of the U pictures, or None.
        spare: How many items that only their ids tell from others an agent leaves room for.
        listing: The table that `read_catalogue` made it from, with the fields as written, or None.

    >>> Catalogue(["hat", "hat-on-sale"], features=[[1.0], [-1.0]])
    Catalogue(2 items, 1 features, 0 pictures)
    """

    def __init__(
        self,
        ids: Iterable[str],
        features: ArrayLike | None = None,
        pictures: ArrayLike | None = None,
        picture_of: ArrayLike | None = None,
        *,
        feature_names: Sequence[str] | None = None,
        paths: Sequence[Path] | None = None,
        spare: int = 0,
        listing: Any = None,
    ) -> None:
        self.ids, self.spare, self.listing = _checked_ids(ids), spare, listing
        self.features = _checked_features(without_tensors(features), self.ids)
        width = self.features.shape[1]
        self.feature_names = tuple(
            (f"#{i}" for i in range(width)) if feature_names is None else feature_names
        )
        if len(self.feature_names) != width:
            raise ValueError(f"feature_names must name each of the {width} features")

        self.pictures: np.ndarray | None = None
        self.picture_of: np.ndarray | None = None
        self.paths = None if paths is None else tuple(paths)
        if pictures is not None:
            self.pictures = _checked_pictures(without_tensors(pictures))
            self.picture_of = _checked_rows(picture_of, len(self), len(self.pictures))
            if self.paths is not None and len(self.paths) != len(self.pictures):
                raise ValueError(f"paths must name each of the {len(self.pictures)} pictures")
        elif picture_of is not None or paths is not None:
            raise ValueError("picture_of and paths need pictures")

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        pictures = 0 if self.pictures is None else len(self.pictures)
        features = len(self.feature_names)
        return f"Catalogue({len(self)} items, {features} features, {pictures} pictures)"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Catalogue):
            return NotImplemented
        return self is other or (
            (self.ids, self.feature_names) == (other.ids, other.feature_names)
            and _same(self.features, other.features)
            and _same(self.picture_of, other.picture_of)
            and _same(self.pictures, other.pictures)
        )

    def __hash__(self) -> int:
        return hash((len(self), self.ids[0]))  # Cheap at any size.

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def pictures_at(self, rows: ArrayLike) -> np.ndarray:
        """The pictures of these K items, (K, 3, size, size) uint8."""
        if self.pictures is None or self.picture_of is None:
            raise ValueError("the catalogue has no pictures")
        return np.asarray(self.pictures[self.picture_of[np.asarray(rows)]])


def _checked_ids(ids: Iterable[str]) -> tuple[str, ...]:
    if isinstance(ids, str):
        raise ValueError(f"ids must be a list of strings, not the one string {ids!r}")
    rows: dict[str, int] = {}
    for row, name in enumerate(ids):
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"ids[{row}] must be a string that is not empty, not {name!r}")
        if (first := rows.setdefault(str(name), row)) != row:
            raise ValueError(f"ids[{row}] repeats ids[{first}], {str(name)!r}")
    if not rows:
        raise ValueError("a catalogue needs at least one item")
    return tuple(rows)


def _checked_features(features: ArrayLike | None, ids: tuple[str, ...]) -> np.ndarray:
    with np.errstate(over="ignore"):  # What overflows is refused below.
        values = np.array(np.empty((len(ids), 0)) if features is None else features, np.float32)
    if values.ndim != 2 or len(values) != len(ids):
        raise ValueError(f"features must have the shape ({len(ids)}, F), not {values.shape}")
    for row in np.flatnonzero(~np.isfinite(values).all(axis=1))[:1]:
        raise ValueError(f"features[{row}], of the item {ids[row]!r}, must be finite")
    return _read_only(values)


def _checked_pictures(pictures: ArrayLike) -> np.ndarray:
    pixels = np.asanyarray(pictures)
    if pixels.dtype != np.uint8 or pixels.ndim != 4 or pixels.shape[1] != 3 or not pixels.size:
        raise ValueError(
            f"pictures must be uint8 of shape (U, 3, H, W), not {pixels.dtype} {pixels.shape}"
        )
    return _read_only(pixels)


def _checked_rows(picture_of: ArrayLike | None, items: int, pictures: int) -> np.ndarray:
    if picture_of is None and items != pictures:
        raise ValueError(f"{items} items and {pictures} pictures need picture_of to match them")
    rows = np.arange(items) if picture_of is None else np.asarray(picture_of)
    if rows.shape != (items,) or rows.dtype.kind not in "iu":
        raise ValueError(f"picture_of must be {items} whole numbers, not {rows.dtype} {rows.shape}")
    for row in np.flatnonzero((rows < 0) | (rows >= pictures))[:1]:
        raise ValueError(f"picture_of[{row}] must be from 0 to {pictures - 1}, not {rows[row]}")
    return _read_only(rows.astype(np.int64))


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()  # The caller's own array stays writable.
    view.flags.writeable = False
    return view


def _same(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    if first is None or second is None:
        return first is second
    # In pieces, since pictures may be larger than memory.
    return first.shape == second.shape and all(
        np.array_equal(first[i : i + 1024], second[i : i + 1024])
        for i in range(0, len(first), 1024)
    )
