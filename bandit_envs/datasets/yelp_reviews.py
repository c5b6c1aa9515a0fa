"""Build the paper's Yelp matrix and features from the Open Dataset's JSON Lines."""

import json
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from tqdm import tqdm

from bandit_envs.readers.files import read_once
from bandit_envs.readers.ratings import svd_features

T = TypeVar("T")

TOP_USERS = 2_000
TOP_RESTAURANTS = 10_000


@read_once
def build_from_reviews(
    reviews: Path, businesses: Path
) -> tuple[sparse.coo_array, np.ndarray, np.ndarray]:
    """What `load_yelp` returns, for the users and restaurants with the most restaurant reviews."""
    restaurants = {name for name, serves in _read_lines(businesses, _business) if serves}
    users: dict[str, int] = {}
    items: dict[str, int] = {}
    cells = array("i")  # Twelve bytes a review, of which there are millions.
    for user, item, vote in _read_lines(reviews, _review):
        if item in restaurants:
            row, column = users.setdefault(user, len(users)), items.setdefault(item, len(items))
            cells.extend((row, column, vote))
    if not cells:
        raise ValueError(f"{reviews} has no review of a restaurant that {businesses} lists")
    rows, columns, votes = np.asarray(cells).reshape(-1, 3).T
    everyone = sparse.csr_array((votes, (rows, columns)))  # Sums a pair's repeated reviews.
    top = everyone[_commonest(rows, TOP_USERS)][:, _commonest(columns, TOP_RESTAURANTS)]
    return top.tocoo(), *svd_features(top)


def _commonest(indices: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-np.bincount(indices), kind="stable")[:count]


def _business(record: dict[str, Any]) -> tuple[str, bool]:
    """Its id, and whether it is a restaurant. Older releases give categories as a list."""
    categories = record["categories"] or []
    if isinstance(categories, str):
        categories = categories.split(",")
    return record["business_id"], "Restaurants" in map(str.strip, categories)


def _review(record: dict[str, Any]) -> tuple[str, str, int]:
    """Its user, its business and its vote: 1 for five stars, -1 for under two, else 0."""
    stars = float(record["stars"])
    if not 1 <= stars <= 5:
        raise ValueError(f"stars must be from 1 to 5, not {stars}")
    return record["user_id"], record["business_id"], (stars == 5) - (stars < 2)


def _read_lines(path: Path, parse: Callable[[dict[str, Any]], T]) -> Iterator[T]:
    progress = tqdm(desc=path.name, total=path.stat().st_size, unit="B", unit_scale=True, delay=1)
    with path.open("rb") as lines, progress:
        for number, line in enumerate(lines, start=1):
            progress.update(len(line))
            try:
                if line.strip():
                    yield parse(json.loads(line))
            except KeyError as error:
                raise ValueError(f"{path}, line {number} has no {error}") from error
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"{path}, line {number} is not a record of Yelp's UTF-8 JSON Lines: {error}"
                ) from error
