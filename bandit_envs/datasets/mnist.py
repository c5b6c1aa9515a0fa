"""MNIST's handwritten digits (LeCun, Cortes and Burges)."""

import gzip
from pathlib import Path
from typing import Literal

import numpy as np

from bandit_envs.checks import check_choice
from bandit_envs.datasets.downloads import Download, data_folder, fetch
from bandit_envs.readers.files import PathLike, data_reader

Split = Literal["train", "test", "sample"]

SAMPLE = Path(__file__).parent.with_name("mnist_sample")
PREFIXES = {"train": "train", "test": "t10k", "sample": "sample"}
MIRRORS = ("https://ossci-datasets.s3.amazonaws.com/mnist", "http://yann.lecun.com/exdb/mnist")
CHECKSUMS = {
    "train-images-idx3-ubyte": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}


def load_mnist(
    split: Split = "train", data_dir: PathLike | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Read-only uint8 images (N, 1, 28, 28) and their digits (N,).

    >>> images, digits = load_mnist("sample")
    >>> images.shape, digits.shape
    ((5000, 1, 28, 28), (5000,))
    """
    check_choice("split", split, list(PREFIXES))
    images_path = _find(f"{PREFIXES[split]}-images-idx3-ubyte", data_dir)
    labels_path = _find(f"{PREFIXES[split]}-labels-idx1-ubyte", data_dir)
    images, labels = _read_idx(images_path), _read_idx(labels_path)
    if images.shape != (*labels.shape, 28, 28) or labels.max() > 9:
        raise ValueError(f"{labels_path} does not hold one digit for each image of {images_path}")
    return images[:, None], labels


def _find(name: str, data_dir: PathLike | None) -> Path:
    if name not in CHECKSUMS:
        return SAMPLE / f"{name}.gz"
    folder, path = data_folder(data_dir), f"MNIST/raw/{name}"
    if (folder / path).exists():  # As torchvision unpacks it.
        return folder / path
    return fetch(Download(f"{path}.gz", MIRRORS, CHECKSUMS[name]), folder)


@data_reader
def _read_idx(path: Path) -> np.ndarray:
    """IDX is 0, 0, 8 (for bytes), the number of axes, their big-endian lengths, then the data."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if len(data) < 4 or data[:3] != b"\0\0\x08":
        raise ValueError("it has no IDX header")
    shape = np.frombuffer(data, ">u4", count=data[3], offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)
