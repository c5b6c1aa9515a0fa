"""A torchvision classification data set as arrays."""

from typing import Any

import numpy as np
from PIL import Image
from tqdm import trange

from bandit_envs.readers.decoding import to_pixels
from bandit_envs.readers.pictures import SIZE
from bandit_envs.readers.tensors import without_tensors


def read_dataset(dataset: Any) -> tuple[np.ndarray, np.ndarray]:
    """The inputs (N, ...) and labels (N,) of `dataset[i]`, so after the data set's transforms.

    Pillow pictures become (3, SIZE, SIZE), unless all are small and alike, as MNIST's are.
    """
    if not len(dataset):
        raise ValueError("the data set is empty")
    inputs, labels = [], []
    for index in trange(len(dataset), desc="Reading the data set", delay=1):
        example, label = without_tensors(dataset[index])
        if isinstance(example, Image.Image) and not _is_plain(example):
            example = Image.fromarray(to_pixels(example, SIZE).transpose(1, 2, 0))
        inputs.append(example)
        labels.append(np.asarray(label))
    if isinstance(inputs[0], Image.Image) and len({(p.size, p.mode) for p in inputs}) > 1:
        inputs = [to_pixels(picture, SIZE) for picture in inputs]
    arrays = [np.asarray(example) for example in inputs]
    if len(shapes := {array.shape for array in arrays}) > 1:
        raise ValueError(
            f"the data set's inputs differ in shape, as {shapes.pop()} and {shapes.pop()} do: "
            "add a Resize to its transform"
        )
    return np.stack(arrays), np.stack(labels)


def _is_plain(picture: Image.Image) -> bool:
    return picture.mode in ("L", "RGB") and max(picture.size) <= SIZE
