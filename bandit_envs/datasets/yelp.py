"""The Yelp arrays that the paper's authors published."""

from pathlib import Path

import numpy as np
from scipy import sparse

from bandit_envs.datasets.downloads import Download, data_folder, fetch
from bandit_envs.readers.files import PathLike, data_reader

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
