"""A table of (user, item, rating) rows as a bandit."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash
from scipy import sparse

from bandit_envs.base import ROUNDS, random_stream
from bandit_envs.checks import check_count
from bandit_envs.pairs import PairBandit
from bandit_envs.readers.files import as_source, read_once
from bandit_envs.readers.ratings import svd_features
from bandit_envs.readers.tables import Table, read_table

Column = str | int | None

USUAL_NAMES = {
    "user": r"(user|customer|reviewer|visitor).?(id)?",
    "item": r"(item|movie|product|business|book).?(id)?",
    "rating": r"(book.?)?(rating|stars|score)s?",
}


class RatingsBandit(PairBandit):
    """Find the one (user, item) pair whose rating is `rewarded`.

    `rewarded` is a rating or an inclusive (low, high); by default, the top quarter of the scale.
    A share of the pairs, `held_out`, makes the features and is never played.

    Observation: an `ArmSpace` (arms, 20) of a user's features and an item's.
    Action: a pair.
    Reward: 1 for the pair with a rewarded rating, else 0.
    """

    def __init__(
        self,
        path: Any,
        *,
        rewarded: float | Sequence[float] | None = None,
        held_out: float = 0.5,
        arms: int = 10,
        user: Column = None,
        item: Column = None,
        rating: Column = None,
        header: bool | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        world_seed: int = 0,
        rounds: int = ROUNDS,
        render_mode: str | None = None,
    ) -> None:
        if not 0 < held_out < 1:
            raise ValueError(f"held_out must be between 0 and 1, not {held_out!r}")
        pairs, ratings = _read_ratings(
            as_source(path),
            (user, item, rating),
            header=header,
            separator=separator,
            decimal=decimal,
        )
        pays = _is_rewarded(ratings, rewarded)
        rng = random_stream(check_count("world_seed", world_seed, least=0), "held out")
        held = rng.permutation(len(pairs)) < held_out * len(pairs)
        known = sparse.coo_array(
            (np.where(pays[held], 1.0, -1.0), tuple(pairs[held].T)), shape=pairs.max(axis=0) + 1
        )
        super().__init__(
            *svd_features(known.tocsr()),
            pairs[~held & pays],
            pairs[~held & ~pays],
            arms=arms,
            rounds=rounds,
            render_mode=render_mode,
        )
        # Other held-out ratings give other singular vectors, which an agent would misread.
        self._explain(made_from=xxhash.xxh3_64_hexdigest(np.c_[pairs, pays][held].tobytes()))


def _is_rewarded(ratings: np.ndarray, rewarded: float | Sequence[float] | None) -> np.ndarray:
    lowest, highest = ratings.min(), ratings.max()
    if rewarded is None:
        rewarded = (highest - (highest - lowest) / 4, highest)
    try:
        low, high = np.broadcast_to(np.asarray(rewarded, float), 2)
    except (TypeError, ValueError):
        raise ValueError(f"rewarded must be a rating or (low, high), not {rewarded!r}") from None
    pays = (low <= ratings) & (ratings <= high)
    if pays.all() or not pays.any():
        raise ValueError(
            f"rewarded=({low:g}, {high:g}) takes in {'all' if pays.any() else 'none'} "
            f"of the ratings, which go from {lowest:g} to {highest:g}"
        )
    return pays


@read_once
def _read_ratings(
    source: Any, given: tuple[Column, ...], **file_format: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct (user, item) pairs (P, 2), and the last rating (P,) of each."""
    table = read_table(source, **file_format)
    user, item, rating = _find_columns(table, given)
    ratings = table.not_measuring(table.columns.keys() - {rating}).numbers(rating)
    rated = np.flatnonzero(~np.isnan(ratings))[::-1]
    if not len(rated):
        raise ValueError(f"{table.path} has no rating in column {rating!r}")
    users, items = (table.ids(name)[1][rated] for name in (user, item))
    _, last = np.unique(users * (items.max() + 1) + items, return_index=True)
    return np.column_stack([users[last], items[last]]), ratings[rated[last]]


def _find_columns(table: Table, given: tuple[Column, ...]) -> list[str]:
    """The user, item and rating columns: as given, by their usual names, or the first three."""
    filled = [name for name, cells in table.columns.items() if cells.null_count < len(cells)]
    placed = [name for name in filled if name not in table.index]
    goes_by_order = len(placed) == 3 or all(name.startswith("#") for name in placed)
    found: list[str] = []
    for position, ((role, usual), column) in enumerate(
        zip(USUAL_NAMES.items(), given, strict=True)
    ):
        names = [name for name in filled if re.fullmatch(usual, name, re.IGNORECASE)]
        if column is not None:
            names = [table.find(column)]
        elif not names and goes_by_order and set(found) <= set(placed):
            names = placed[position : position + 1]
        if len(names) != 1 or names[0] in found:
            raise ValueError(f"{table.path}: set {role} to one of its columns, {filled[:12]}")
        found += names
    return found
