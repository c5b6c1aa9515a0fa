"""Yelp's restaurant reviews, from the arrays that the paper's authors published or from Yelp."""

from pathlib import Path

import numpy as np

from bandit_envs.base import ROUNDS
from bandit_envs.checks import check_count
from bandit_envs.datasets.yelp import load_yelp
from bandit_envs.datasets.yelp_reviews import build_from_reviews
from bandit_envs.pairs import PairBandit
from bandit_envs.readers.files import PathLike


class YelpBandit(PairBandit):
    """Find the (user, restaurant) pair with a 1-star review among nine 5-star pairs.

    Observation: an `ArmSpace` (10, 20) of a user's features and a restaurant's.
    Action: a pair.
    Reward: 1 for the pair with at least `min_dislikes` more 1-star than 5-star reviews, else 0.
    """

    def __init__(
        self,
        *,
        min_dislikes: int = 1,
        reviews: PathLike | None = None,
        businesses: PathLike | None = None,
        data_dir: PathLike | None = None,
        rounds: int = ROUNDS,
        render_mode: str | None = None,
    ) -> None:
        check_count("min_dislikes", min_dislikes)
        if reviews is None and businesses is None:
            matrix, users, items = load_yelp(data_dir)
        elif reviews is None or businesses is None:
            raise ValueError("give both reviews and businesses, the Yelp Open Dataset's two files")
        else:
            paths = Path(reviews).expanduser(), Path(businesses).expanduser()
            matrix, users, items = build_from_reviews(*paths)
        pairs = np.column_stack([matrix.row, matrix.col])
        disliked, liked = pairs[matrix.data <= -min_dislikes], pairs[matrix.data > 0]
        super().__init__(users, items, disliked, liked, rounds=rounds, render_mode=render_mode)
