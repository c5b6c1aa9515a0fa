"""Yelp's restaurant reviews, from the arrays that the paper's authors published or from Yelp."""

from pathlib import Path

import numpy as np
from scipy import sparse

from bandit_envs.base import ROUNDS
from bandit_envs.checks import check_count
from bandit_envs.downloads import Download, PathLike, data_folder, fetch
from bandit_envs.files import data_reader
from bandit_envs.pairs import PairBandit
from bandit_envs.yelp_reviews import build_from_reviews

MIRRORS = (
    "https://raw.githubusercontent.com/banyikun/CNN-UCB/35858391ff5f332a2cb8b31d9b22739657b5df52",
)
MATRIX = Download(
    "yelp/yelp_2000users_10000items.npy.zip",
    MIRRORS,
    "sha256:ce87ffd617d1c9974a934ff2cce1c6a562eba9d152ce233fcce63145eeb7c363",
)
USERS = Download(
    "yelp/yelp_2000users_10000items_features.npy",
    MIRRORS,
    "sha256:5bf46305e85cd518abce70394de91ed57ce5bf306b64e69d08351ce38af67556",
)
BUSINESSES = Download(
    "yelp/yelp_10000items_2000users_features.npy",
    MIRRORS,
    "sha256:cc08056aa78457b5742fa956ec931948e12ab4e25b282450d2c4b96f93112c64",
)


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


def load_yelp(data_dir: PathLike | None = None) -> tuple[sparse.coo_array, np.ndarray, np.ndarray]:
    """The published 5-star minus 1-star counts (U, B), and the features (U, 10) and (B, 10)."""
    folder = data_folder(data_dir)
    matrix = _read_matrix(fetch(MATRIX, folder))
    users, businesses = (_read_features(fetch(file, folder)) for file in (USERS, BUSINESSES))
    if matrix.shape != (len(users), len(businesses)):
        raise ValueError(f"the features in {folder / 'yelp'} do not fit its {matrix.shape} matrix")
    return matrix, users, businesses


@data_reader
def _read_matrix(path: Path) -> sparse.coo_array:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        if path.stem not in archive:
            raise ValueError(f"it has no {path.stem}")
        return sparse.coo_array(archive[path.stem])


@data_reader
def _read_features(path: Path) -> np.ndarray:
    features = np.load(path)
    features.flags.writeable = False
    return features
