"""The check-up's games on pictures, all made of the packaged digits."""

from typing import Any

import numpy as np

from bandit_envs.base import Bandit, random_stream
from bandit_envs.datasets.mnist import load_mnist
from bandit_envs.labelled import ArrayBandit, LabelledBandit
from bandit_envs.readers.examples import from_arrays
from bandit_envs.spaces import ArmSpace

SIDE = 28


def named(**options: Any) -> Bandit:
    """The arm is the digit."""
    return ArrayBandit(*load_mnist("sample"), **options)


def imbalanced(**options: Any) -> Bandit:
    """Each digit is 0.6 times as common as the one before: two in five are 0, and 1 in 250 is 9."""
    images, digits = load_mnist("sample")
    kept = random_stream(0, "imbalance").random(len(digits)) < 0.6**digits
    return ArrayBandit(images[kept], digits[kept], **options)


def placed(digits: np.ndarray | None = None, **options: Any) -> Bandit:
    """The arm is a half-size digit's horizontal place, in five steps of 2 pixels."""
    small = _halved(load_mnist("sample")[0] if digits is None else digits)
    places = random_stream(0, "places").integers(5, size=len(small))
    images = np.zeros((len(small), 1, SIDE, SIDE), np.uint8)
    for place in range(5):
        left = 3 + 2 * place
        images[places == place, :, 7:21, left : left + 14] = small[places == place]
    return ArrayBandit(images, places, **options)


def lit(**options: Any) -> Bandit:
    """The arm is the fifth of brightness that a colour picture falls in."""
    rng = random_stream(0, "light")
    images = _coloured(rng)
    images *= rng.uniform(0.3, 1, (len(images), 1, 1, 1))
    ranks = images.mean(axis=(1, 2, 3)).argsort().argsort()
    return ArrayBandit(images, 5 * ranks // len(images), **options)


def mirrored(**options: Any) -> Bandit:
    """The arm says whether a coloured 2, 3, 4, 6 or 7 is mirrored."""
    rng = random_stream(0, "mirrors")
    images = _coloured(rng)[np.isin(load_mnist("sample")[1], [2, 3, 4, 6, 7])]
    flips = rng.integers(2, size=len(images))
    images[flips == 1] = images[flips == 1, ..., ::-1]
    return ArrayBandit(images, flips, **options)


class Neighbours(LabelledBandit):
    """The digit's arm pays, and so do the arms on either side of it."""

    def __init__(self, rounds: int, render_mode: str | None = None) -> None:
        super().__init__(from_arrays(*load_mnist("sample")), "context", rounds, render_mode)

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        image, rewards = super()._draw()
        return image, rewards + np.roll(rewards, 1) + np.roll(rewards, -1)


class Largest(Bandit):
    """Each of three arms is a half-size digit, and pays a ninth of its value."""

    def __init__(self, rounds: int, render_mode: str | None = None) -> None:
        images, self._digits = load_mnist("sample")
        self._images = _halved(images) / np.float32(255)
        super().__init__(ArmSpace(0.0, 1.0, (3, *self._images.shape[1:])), 3, rounds, render_mode)

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        shown = self.np_random.integers(len(self._digits), size=3)
        return self._images[shown], self._digits[shown] / 9


def one_of_each() -> tuple[np.ndarray, np.ndarray]:
    """Ten half-size pictures, and their digits."""
    images, digits = load_mnist("sample")
    digits, first = np.unique(digits, return_index=True)
    return _halved(images[first]), digits


def _halved(images: np.ndarray) -> np.ndarray:
    """uint8 (N, 1, 28, 28) to (N, 1, 14, 14)."""
    return images.reshape(-1, 1, 14, 2, 14, 2).mean(axis=(3, 5)).round().astype(np.uint8)


def _coloured(rng: np.random.Generator) -> np.ndarray:
    """Half-size digits in a pale ink on a dark ground, as floats (N, 3, 16, 16)."""
    ink = np.pad(_halved(load_mnist("sample")[0]), [(0, 0), (0, 0), (1, 1), (1, 1)]) / 255
    dark, pale = rng.random((2, len(ink), 3, 1, 1)) / 2
    return dark * (1 - ink) + (0.5 + pale) * ink
