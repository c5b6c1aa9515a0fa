"""notMNIST: the letters A to J in many fonts (Yaroslav Bulatov)."""

import io
from pathlib import Path, PurePosixPath

import numpy as np

from bandit_envs.datasets.downloads import Download, data_folder, fetch
from bandit_envs.readers.files import PathLike, data_reader, read_archive

LETTERS = "ABCDEFGHIJ"
ARCHIVE = Download(
    "notMNIST/notMNIST_small.tar.gz",
    (
        "https://commondatastorage.googleapis.com/books1000",
        "http://yaroslavvb.com/upload/notMNIST",
    ),
    "md5:c9890a473a9769fda4bdf314aaf500dd",
)


def load_not_mnist(data_dir: PathLike | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Read-only uint8 images (N, 1, 28, 28) and their letters (N,), 0 for A."""
    return _read_letters(fetch(ARCHIVE, data_folder(data_dir)))


@data_reader
def _read_letters(path: Path) -> tuple[np.ndarray, np.ndarray]:
    from PIL import Image

    pixels, labels = [], []
    for name, data in read_archive(path).items():
        file = PurePosixPath(name)
        if data and file.match("[A-J]/[!.]*.png"):  # Two of the published images are empty.
            try:
                pixels.append(Image.open(io.BytesIO(data)).convert("L").tobytes())
            except OSError as error:
                raise ValueError(f"cannot read {name}") from error
            labels.append(LETTERS.index(file.parent.name))
    if not labels:
        raise ValueError("it holds no letters")
    images = np.frombuffer(b"".join(pixels), np.uint8).reshape(len(labels), 1, 28, 28)
    return images, np.frombuffer(bytes(labels), np.uint8)
