"""Telling which items are new or have changed, without decoding their pictures."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import xxhash

from bandit_envs.readers.catalogues import Listing
from bandit_lab.logs.fields import Fields, rows_of


def spare(items: int) -> int:
    """Room for later items that only their ids tell apart. Each item pays for it in time."""
    return 16 if items <= 1000 else 0


def fingerprints(rows: Sequence[Fields], pictures: Sequence[Path | np.ndarray] | None) -> list[str]:
    """A hash of each item's fields, and of its picture's file or pixels."""
    of_file = cache(lambda path: xxhash.xxh3_128_digest(path.read_bytes()))
    contents = (of_file(p) if isinstance(p, Path) else p.tobytes() for p in pictures or [])
    return [
        xxhash.xxh3_64_hexdigest(repr(sorted(fields.items())).encode() + next(contents, b""))
        for fields in rows
    ]


def arm_fingerprints(arms: Listing) -> list[str]:
    return fingerprints(rows_of(arms.features, arms.categorical), arms.pictures)
