"""Remembering what pictures were turned into, so that one that recurs costs only a hash."""

from collections import OrderedDict
from collections.abc import Callable, Sequence

import numpy as np
import xxhash


class PictureCache:
    """A picture is known by all its bytes. The least recently used leave first."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.rows: OrderedDict[int, np.ndarray] = OrderedDict()

    def __len__(self) -> int:
        return len(self.rows)

    def __call__(
        self, pictures: np.ndarray, encode: Callable[[np.ndarray], Sequence[np.ndarray]]
    ) -> list[np.ndarray]:
        """Each picture's row. Those that are new go to `encode` together."""
        pictures, kind = np.ascontiguousarray(pictures), pictures.dtype.num
        keys = [
            xxhash.xxh3_64_intdigest(p.data, kind + 64 * p.shape[-1]) for p in pictures[:, None]
        ]
        found = {key: row for key in keys if (row := self.rows.get(key)) is not None}
        if new := {key: i for i, key in enumerate(keys) if key not in found}:
            found.update(zip(new, encode(pictures[list(new.values())]), strict=True))
        for key, row in found.items():
            self.rows.pop(key, None)
            self.rows[key] = row
        while len(self.rows) > self.capacity:
            self.rows.popitem(last=False)
        return [found[key] for key in keys]

    def state(self) -> dict[str, np.ndarray]:
        rows = np.array(list(self.rows.values()), np.float32)
        return {"keys": np.array(list(self.rows), np.uint64), "rows": rows}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.rows = OrderedDict(zip(state["keys"].tolist(), state["rows"], strict=True))
