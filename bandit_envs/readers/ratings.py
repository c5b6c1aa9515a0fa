"""Features of users and items, from a matrix of their ratings."""

from typing import Any

import numpy as np


def svd_features(matrix: Any, size: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """The paper's features of a sparse users × items matrix: (U, size) and (I, size).

    Each is a row of the top `size - 1` singular vectors, scaled to length 1/√2, then a constant
    1/√2. A user or item without ratings gets zeros and the constant.
    """
    from scipy.sparse.linalg import svds

    if min(matrix.shape) < 2 or not abs(matrix).sum():
        raise ValueError("features need non-zero ratings from at least two users and two items")
    start = np.random.default_rng(0).normal(size=min(matrix.shape))  # The same features each time.
    left, values, right = svds(matrix.astype(float), min(size, *matrix.shape) - 1, v0=start)
    kept = [i for i in np.argsort(-values) if values[i] > 1e-6 * values.max()]
    left, right = left[:, kept], right[kept].T
    signs = np.sign(left[np.abs(left).argmax(axis=0), range(len(kept))])
    return _unit_rows(left * signs, size), _unit_rows(right * signs, size)


def _unit_rows(vectors: np.ndarray, size: int) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    features = np.zeros((len(vectors), size))
    # A row that is only rounding error must not be blown up to full length.
    np.divide(vectors, lengths, out=features[:, : vectors.shape[1]], where=lengths > 1e-10)
    features[:, -1] = 1
    return features / np.sqrt(2)
