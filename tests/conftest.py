"""Small stand-ins for the public data sets, in their real formats."""

import gzip
import io
import struct
import tarfile
import zipfile

import numpy as np
import pooch
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Keep tests away from the user's data folder and from every server but their own."""
    retrieve = pooch.retrieve

    def retrieve_locally(url, *args, **kwargs):
        assert url.startswith("http://127.0.0.1:"), f"a test tried to download {url}"
        return retrieve(url, *args, **kwargs)

    monkeypatch.setattr(pooch, "retrieve", retrieve_locally)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("BANDIT_DATA_DIR", str(tmp_path / "empty"))


@pytest.fixture
def data_dir(tmp_path):
    """Every pixel of an image of class c is 20c."""
    root = tmp_path / "data"
    for folder in ("MNIST/raw", "notMNIST", "cifar-10-batches-bin", "yelp"):
        (root / folder).mkdir(parents=True)
    write_mnist(root / "MNIST/raw")
    write_not_mnist(root / "notMNIST/notMNIST_small.tar.gz")
    write_cifar(root / "cifar-10-batches-bin")
    write_yelp(root / "yelp")
    return root


def write_mnist(folder):
    for prefix, count in (("train", 30), ("t10k", 20)):
        labels = np.arange(count, dtype=np.uint8) % 10
        files = {
            "images-idx3": struct.pack(">4I", 2051, count, 28, 28)
            + (20 * labels).repeat(784).tobytes(),
            "labels-idx1": struct.pack(">2I", 2049, count) + labels.tobytes(),
        }
        for name, data in files.items():
            (folder / f"{prefix}-{name}-ubyte.gz").write_bytes(gzip.compress(data))


def write_not_mnist(path):
    files = {"notMNIST_small/A/empty.png": b"", "notMNIST_small/A/._font.png": b"metadata"}
    for label, letter in enumerate("ABCDEFGHIJ"):
        png = io.BytesIO()
        Image.new("L", (28, 28), 20 * label).save(png, "PNG")
        files[f"notMNIST_small/{letter}/font.png"] = png.getvalue()
    with tarfile.open(path, "w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def write_cifar(folder):
    batch = b"".join(bytes([label] + [20 * label] * 3072) for label in range(10))
    for name in ["test_batch", *(f"data_batch_{number}" for number in range(1, 6))]:
        (folder / f"{name}.bin").write_bytes(batch)


def write_yelp(folder):
    """Features are a user's or business's index over 100."""
    matrix = np.ones((4, 6), np.int64)
    matrix[0, 1], matrix[2, 3], matrix[3, 5], matrix[1, 1], matrix[1, 2] = -1, -2, 0, 0, 3
    name = "yelp_2000users_10000items.npy"
    with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive, archive.open(name, "w") as file:
        np.save(file, matrix)
    for name, count in (("2000users_10000items", 4), ("10000items_2000users", 6)):
        np.save(folder / f"yelp_{name}_features.npy", np.tile(np.c_[:count] / 100, 10))
