"""Draw an observation as an RGB frame."""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Dict

from bandit_envs.catalogue import Catalogue
from bandit_envs.spaces import BlockSpace, ContextSpace, ItemSpace

TILE = 112  # Smaller images are enlarged to about this many pixels.
WIDTH = 640  # Vectors are enlarged to at most this many.
ITEMS = 10  # Of a catalogue's offer, only the first so many are drawn.
GAP = 4
GREY = 0.5


def draw_frame(observation: Any, space: Space) -> np.ndarray:
    """Images side by side, or vectors as rows of coloured cells; (H, W, 3) uint8."""
    if isinstance(space, Dict):
        arms = _arms(observation["arms"], space["arms"])
        return _to_bytes(_stack([arms, _cells(observation["context"])]))
    if isinstance(space, BlockSpace):
        observation = observation[0, :1]
    elif isinstance(space, ContextSpace):
        observation = observation[None]
    return _to_bytes(_arms(observation, space))


def _arms(arms: np.ndarray, space: Space) -> np.ndarray:
    return _items(arms[:ITEMS], space.catalogue) if isinstance(space, ItemSpace) else _images(arms)


def _items(rows: np.ndarray, catalogue: Catalogue) -> np.ndarray:
    """Pictures above features. Items that have neither are drawn as their row numbers."""
    parts = []
    if catalogue.pictures is not None:
        parts.append(_images(catalogue.pictures_at(rows) / 255))
    if catalogue.feature_names:
        parts.append(_cells(catalogue.features[rows]))
    return _stack(parts or [_cells(rows)])


def _images(inputs: np.ndarray) -> np.ndarray:
    """(N, C, H, W) in a row; inputs of any other shape are drawn as cells."""
    if inputs.ndim != 4:
        return _cells(inputs.reshape(len(inputs), -1))
    rgb = inputs[:, :3] if inputs.shape[1] >= 3 else inputs[:, [0, 0, 0]]
    zoom = max(1, TILE // max(inputs.shape[2:]))
    return np.hstack([_framed(image.transpose(1, 2, 0), zoom) for image in rgb])


def _cells(vectors: np.ndarray) -> np.ndarray:
    """(N, D) or (D,) as a heat map: red above zero, blue below."""
    values = np.atleast_2d(vectors / (np.abs(vectors).max() or 1))
    rgb = 1 - np.stack([-values.clip(max=0), np.abs(values), values.clip(min=0)], axis=-1)
    return _framed(rgb, zoom=int(np.clip(WIDTH // values.shape[1], 1, 24)))


def _framed(image: np.ndarray, zoom: int) -> np.ndarray:
    enlarged = image.repeat(zoom, axis=0).repeat(zoom, axis=1)
    return np.pad(enlarged, ((GAP, GAP), (GAP, GAP), (0, 0)), constant_values=GREY)


def _stack(rows: list[np.ndarray]) -> np.ndarray:
    width = max(row.shape[1] for row in rows)
    return np.vstack(
        [np.pad(r, ((0, 0), (0, width - r.shape[1]), (0, 0)), constant_values=GREY) for r in rows]
    )


def _to_bytes(frame: np.ndarray) -> np.ndarray:
    return (frame * 255).round().astype(np.uint8)
