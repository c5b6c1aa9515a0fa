"""Checking that a file's tensors have shapes which its agent could have reached by learning."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from agents.models.cholesky import PANEL
from agents.models.clicks.effects import weight_indices

Path = tuple[Any, ...]
Shape = tuple[int, ...]
Shapes = dict[Path, Shape]

# In these parts, sizes follow the places, items or features. Elsewhere only an empty axis grows.
GROWING = {"records", "effects", "looks", "tastes", "places", "items", "features"}
# Where all of these tensors are side by side, they are the columns of one table.
COLUMNS = [
    {"items", "keys"},
    {"index", "visitors", "heads", "rewards", "places"},
    {"points", "counts"},
    {"gradients", "errors"},
    {"keys", "best"},
    {"mean", "root", "precision", "shift"},
    {"key", "shown"},
]


def check_shapes(saved: Any, blank: Any, item_sizes: set[int]) -> None:
    """`blank` is the state of the same agent untrained. Past items have one of the `item_sizes`.

    >>> check_shapes({"bias": np.zeros(1)}, {"bias": np.zeros(3)}, set())
    Traceback (most recent call last):
    ValueError: bias has the shape (1,), where an untrained agent has (3,)
    """
    shapes, expected = dict(_shapes(saved)), dict(_shapes(blank))
    implied = dict(_implied(shapes, expected))
    for path, shape in shapes.items():
        if path[-2:-1] in [("network",), ("learner",)]:  # torch checks these itself.
            continue
        start = expected.get(path)
        if start and not _can_grow(start, shape, path):
            why = f"where an untrained agent has {start}"
        elif shape != implied.get(path, shape) or not _fits_its_neighbours(
            path, shapes, item_sizes
        ):
            why = "which the tensors beside it contradict"
        else:
            continue
        raise ValueError(f"{'/'.join(map(str, path))} has the shape {shape}, {why}")


def _implied(shapes: Shapes, expected: Shapes) -> Iterator[tuple[Path, Shape]]:
    """The shapes that follow from other tensors."""
    for path, shape in shapes.items():
        if path[-2:] == ("records", "shown"):
            yield (*path[:-1], "paid"), shape
        elif path[-2:] == ("tastes", "axes"):
            yield from _click_model(path[:-2], shapes)
        elif path[-3:-2] == ("moments",) and shape:  # An optimiser's have their weight's shape.
            yield path, expected[(*path[:-3], "learner", path[-2])]
        elif path[-3:-2] == ("adam",) and shape:  # EE-Net numbers its weights.
            weights = [s for p, s in expected.items() if p[:-1] == (*path[:-3], "network")]
            yield path, weights[int(path[-2])]


def _click_model(root: Path, shapes: Shapes) -> Iterator[tuple[Path, Shape]]:
    def of(name: str) -> Shape:
        return shapes[(*root, *name.split("/"))]

    items, places = of("records/shown")
    landmarks, components = of("looks/axes")
    [features], [visitor] = of("looks/embedding/mean"), of("tastes/embedding/mean")
    tastes = 1 + of("tastes/axes")[1]
    weights = len(weight_indices(1 + components, tastes)[0])
    names_by_shape = [
        ((items, components + 2), "records/looks"),
        ((items, tastes), "records/own records/shift records/visits records/response"),
        ((items, tastes, tastes), "records/keep records/audience"),
        ((items, 2), "records/prior"),
        ((places,), "places"),
        ((landmarks, features), "looks/landmarks"),
        ((landmarks,), "looks/centre"),
        ((of("looks/seen")[0], features), "looks/seen"),
        ((visitor, tastes - 1), "tastes/axes"),
        ((2,), "effects/shared effects/own"),
        ((weights,), "effects/mean"),
    ]
    for shape, names in names_by_shape:
        yield from (((*root, *name.split("/")), shape) for name in names.split())


def _fits_its_neighbours(path: Path, shapes: Shapes, item_sizes: set[int]) -> bool:
    shape, here, name = shapes[path], path[:-1], path[-1]
    for keys in (keys for keys in COLUMNS if name in keys):
        lengths = [shapes.get((*here, key), ())[:1] for key in keys]
        if all(lengths) and len(set(lengths)) > 1:
            return False
    if name == "items" and (*here, "index") in shapes:  # A history.
        return shape[:1] == (0,) or shape[1:] in [(size,) for size in item_sizes]
    if here[-1:] == ("panels",):  # Of a triangular matrix.
        return shape == (PANEL, (name + 1) * PANEL)
    if path[-2:] == ("factor", "targets"):
        return shape[:1] == shapes.get((*path[:-2], "counts"), shape)[:1]
    return name not in ("root", "precision") or shape[-1:] == shape[-2:-1]


def _can_grow(start: Shape, shape: Shape, path: Path) -> bool:
    anywhere = not GROWING.isdisjoint(path[-2:])
    if start == (0,) or (anywhere and 0 in start):  # It has yet to take its form.
        return bool(shape)
    if len(start) != len(shape):
        return False
    if anywhere:  # Also smaller: an agent built on today's catalogue may find more in its looks.
        return True
    grows = np.equal(start, 0)
    grows[-1] |= path[-1] == "targets"  # They gain columns for each place on a page.
    return bool(np.where(grows, np.less_equal(start, shape), np.equal(start, shape)).all())


def _shapes(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Shape]]:
    if isinstance(tree, np.ndarray | torch.Tensor):
        yield path, tuple(tree.shape)
    elif isinstance(tree, dict | list):
        for key, part in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _shapes(part, (*path, key))
