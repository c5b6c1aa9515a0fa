"""A catalogue's items, encoded once, so that an offer is only their row numbers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xxhash

from agents.inputs.rounds import Inputs
from bandit_envs import Catalogue

CODE_SIZE = 256  # Up to this many twins get a number each. More get random codes of this size.


class ItemTable(NamedTuple):
    rows: np.ndarray  # (N, I): the picture, the features, and a code
    keys: np.ndarray  # (N,): a hash of the id
    code_size: int

    @classmethod
    def of(cls, catalogue: Catalogue, encode: Callable[[np.ndarray], np.ndarray]) -> "ItemTable":
        """Twins, which only their ids tell apart, get a code, so that every model can."""
        parts = [catalogue.features]
        if catalogue.pictures is not None:
            parts.insert(0, encode(catalogue.pictures)[catalogue.picture_of])
        rows = np.hstack(parts)
        contents = Inputs.of(rows).keys
        _, group, counts = np.unique(contents, return_inverse=True, return_counts=True)
        twins = np.flatnonzero((counts[group] > 1) | (not rows.size))
        code = np.zeros((len(rows), min(len(twins), CODE_SIZE)), np.float32)
        if len(twins) <= CODE_SIZE:
            code[twins, np.arange(len(twins))] = 1
        else:
            signs = np.random.default_rng(0).integers(2, size=(len(twins), CODE_SIZE), dtype=bool)
            code[twins] = np.where(signs, 1, -1) / CODE_SIZE**0.5
        keys = [xxhash.xxh3_64_intdigest(name.encode()) for name in catalogue.ids]
        return cls(np.hstack([rows, code]), np.array(keys, np.uint64), code.shape[1])
