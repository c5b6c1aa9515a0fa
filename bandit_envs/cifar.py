"""CIFAR-10's small photos (Krizhevsky, Nair and Hinton), from its binary version."""

from pathlib import Path
from typing import Literal

import numpy as np

from bandit_envs.checks import check_choice
from bandit_envs.downloads import Download, PathLike, data_folder, fetch
from bandit_envs.examples import Examples
from bandit_envs.files import data_reader, naming_damage, read_archive, read_once
from bandit_envs.labelled import Encoding, LabelledBandit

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


class Cifar10Bandit(LabelledBandit):
    """Name the photo's class, or with the paper's three arms its group: 0-3, 4-7 or 8-9.

    Observation: a `BlockSpace` (arms, arms, 3, 32, 32), or the image alone as the context.
    Action: a class or group.
    Reward: 1 for the right one, else 0.
    """

    def __init__(
        self,
        *,
        split: Split = "train",
        arms: Literal[3, 10] = 3,
        data_dir: PathLike | None = None,
        observation: Encoding = "blocks",
        rounds: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        check_choice("arms", arms, (3, 10))
        images, labels = load_cifar10(split, data_dir)
        group = 4 if arms == 3 else 1
        classes = [", ".join(CLASSES[first : first + group]) for first in range(0, 10, group)]
        examples = Examples(images, labels // group, classes)
        super().__init__(examples, observation, rounds, render_mode)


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
