"""From what a user says of items to what the ledger keeps and the agent takes."""

import copy
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from bandit_envs import Catalogue
from bandit_envs.readers.catalogues import Listing, read_listing
from bandit_envs.readers.tables import Feature, Table
from bandit_envs.readers.tables.features import with_learnt_marks
from bandit_lab.logs.encoding import Encoding
from bandit_lab.logs.fields import Fields, read_number, rows_of, table_of
from bandit_lab.logs.ids import check_ids
from bandit_lab.logs.items import fingerprints
from bandit_serve.ledger import Item
from bandit_serve.pictures import thumbnail

MAX_ID = 500  # Characters.


class Stock:
    """A catalogue as it was passed. Pictures are decoded only for the items that are asked for."""

    def __init__(
        self, source: Any, drop: str | Sequence[str] = (), categorical: str | Sequence[str] = ()
    ) -> None:
        self._pictures: Sequence[Any] | None = None
        if isinstance(source, Catalogue) and source.listing is None:
            self.listing, self._pictures = _of_arrays(source)
        else:
            source = source.listing if isinstance(source, Catalogue) else source
            self.listing = (
                source if isinstance(source, Listing) else read_listing(source, drop, categorical)
            )
            self._pictures = self.listing.pictures
        check_item_ids(self.listing.ids)
        self.has_pictures = self._pictures is not None

    @cached_property
    def fingerprints(self) -> list[str]:
        return fingerprints(self._fields, self._pictures)

    @cached_property
    def _fields(self) -> list[Fields]:
        return rows_of(self.listing.features, self.listing.categorical)

    def like_first(self, columns: Sequence[str], features: Sequence[Feature]) -> Self:
        """Read as the first catalogue was, which had these columns and gave these features."""
        table = with_learnt_marks(self.listing.features, features)
        first = table_of([], columns, "the first catalogue")
        kept = {name: cells for name, cells in table.columns.items() if first.get(name)}
        if others := [name for name in table.columns if name not in kept]:
            warnings.warn(
                f"{table.path}: left out {others[:12]}, since items have only the fields that "
                "the first catalogue gave them",
                stacklevel=3,
            )
        coded = {feature.column for feature in features if feature.categories is not None}
        codes = {name for name in kept if first.get(name) in coded and table.is_numeric(name)}
        codes |= set(self.listing.categorical)
        table = replace(table, columns=kept)
        alike = copy.copy(self)
        alike.listing = replace(self.listing, features=table, categorical=codes)
        for read_otherwise in ("fingerprints", "_fields"):
            vars(alike).pop(read_otherwise, None)
        return alike

    def items(self, rows: Iterable[int]) -> list[Item]:
        of_file, items = cache(thumbnail), []
        for row in tqdm(rows, desc="Reading items", unit=" items", delay=1, disable=None):
            picture = self._pictures[row] if self._pictures else None
            if picture is not None:
                picture = of_file(picture) if isinstance(picture, Path) else thumbnail(picture)
            items.append(
                Item(self.listing.ids[row], self._fields[row], picture, self.fingerprints[row])
            )
        return items


def item_id(given: Any) -> Any:
    """A whole number stands for its digits, as it does in a catalogue and over HTTP."""
    is_number = not isinstance(given, str | bool) and isinstance(given, Integral)
    return str(given) if is_number else given


def check_item_ids(ids: Sequence[str]) -> None:
    for name in ids:
        if not isinstance(name, str) or len(name) > MAX_ID:
            raise ValueError(f"an id must be text of at most {MAX_ID} characters, not {name!r:.80}")
    check_ids(ids)


def named_as(fields: Fields, columns: Sequence[str]) -> Fields:
    """The fields under the names of the catalogue's columns, which they must have."""
    known = table_of([], columns, "the catalogue")
    if unknown := [name for name in fields if not known.get(name)]:
        raise ValueError(
            f"the items have no field {unknown[0]!r:.80}. They have those of the first "
            f"catalogue: {list(columns)[:20]}"
        )
    return {known.find(name): value for name, value in fields.items()}


def as_catalogue(items: list[Item], encoding: Encoding) -> Catalogue:
    """The items' features and pixels."""
    columns = [feature.column for feature in encoding.arms or []]
    numeric = [feature for feature in encoding.arms or [] if feature.categories is None]
    # One at a time, or an item with "12" would make text of the others' numbers.
    rows = [
        item.fields | {f.column: read_number(f, item.fields.get(f.column)) for f in numeric}
        for item in items
    ]
    table = table_of(rows, columns, "the items")
    with tempfile.TemporaryDirectory() as folder:
        files = {item.picture: Path(folder, str(i)) for i, item in enumerate(items) if item.picture}
        for picture, path in files.items():
            path.write_bytes(picture)
        paths = [files[item.picture] for item in items if item.picture]
        listing = Listing([item.id for item in items], paths or None, table)
        catalogue = replace(encoding, items={}).catalogue(listing)
    assert catalogue
    return catalogue


def _of_arrays(catalogue: Catalogue) -> tuple[Listing, list[np.ndarray] | None]:
    columns = dict(zip(catalogue.feature_names, map(pa.array, catalogue.features.T), strict=True))
    table = Table(Path("the catalogue"), columns, np.arange(1, len(catalogue) + 1))
    pictures = None
    if catalogue.pictures is not None and catalogue.picture_of is not None:
        pictures = [catalogue.pictures[row] for row in catalogue.picture_of]
    return Listing(list(catalogue.ids), None, table), pictures
