"""CIFAR-10's small photos (Krizhevsky, Nair and Hinton), from its binary version."""

from pathlib import Path
from typing import Literal

import numpy as np

from bandit_envs.checks import check_choice
from bandit_envs.datasets.downloads import Download, data_folder, fetch
from bandit_envs.readers.files import PathLike, data_reader, naming_damage, read_archive, read_once

Split = Literal["train", "test"]

CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
RECORD = np.dtype([("label", np.uint8), ("image", np.uint8, (3, 32, 32))])
BATCHES = {
    "train": [f"cifar-10-batches-bin/data_batch_{number}.bin" for number in range(1, 6)],
    "test": ["cifar-10-batches-bin/test_batch.bin"],
}
ARCHIVE = Download(
    "cifar-10-binary.tar.gz",
    ("https://www.cs.toronto.edu/~kriz",),
    "sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
)


def load_cifar10(
    split: Split = "train", data_dir: PathLike | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Read-only uint8 images (N, 3, 32, 32) and their classes (N,)."""
    check_choice("split", split, list(BATCHES))
    folder = data_folder(data_dir)
    unpacked = [folder / name for name in BATCHES[split]]
    if all(path.exists() for path in unpacked):
        records = _read_batches(*unpacked)
    else:
        records = _read_splits(fetch(ARCHIVE, folder))[split]
    return records["image"], records["label"]


@read_once
def _read_batches(*paths: Path) -> np.ndarray:
    batches = []
    for path in paths:
        with naming_damage(path):
            batches.append(_parse(path.read_bytes()))
    records = np.concatenate(batches)
    records.flags.writeable = False
    return records


@data_reader
def _read_splits(path: Path) -> dict[str, np.ndarray]:
    files = read_archive(path)
    if missing := [name for names in BATCHES.values() for name in names if name not in files]:
        raise ValueError(f"it has no {missing[0]}")
    return {split: _parse(b"".join(files[name] for name in BATCHES[split])) for split in BATCHES}


def _parse(data: bytes) -> np.ndarray:
    if not data or len(data) % RECORD.itemsize:
        raise ValueError(f"{len(data):,} bytes are not a whole number of images")
    records = np.frombuffer(data, RECORD)
    if records["label"].max() > 9:
        raise ValueError("it has a label above 9")
    return records
