"""The worlds of the click benchmark. `WORLDS[name](data_dir, seed)` makes one.

The data folder holds appeal/appeal.csv (id, picture, category, rate), upworthy/tests.csv (test,
variant, impressions, clicks) and photos/, a folder of class folders. An item has only an id and a
picture. The seed deals whatever a world leaves to chance: its photos, rates and order of arrival.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np

from bandit_envs import Catalogue
from bandit_envs.base import random_stream
from bandit_envs.catalogue_bandit import CatalogueBandit
from bandit_envs.visual_ads import VisualAdsBandit

ORDINARY_RATES = np.linspace(0.005, 0.03, 20)
LATE_RATE, LATE_ROUND = 0.002, 14_000


@dataclass(frozen=True)
class World:
    """Rewards come `delay` rounds late, and a result is the mean of `seeds` runs."""

    make: Callable[[Path, int], gym.Env]
    delay: int = 100
    seeds: int = 8

    def __call__(self, data_dir: str | Path, seed: int) -> gym.Env:
        return self.make(Path(data_dir), seed)


class Latecomer(CatalogueBandit):
    """The last item is masked until `LATE_ROUND`."""

    def action_masks(self) -> np.ndarray:
        mask = np.ones(len(self.catalogue), bool)
        mask[-1] = self.played >= LATE_ROUND
        return mask


def appeal(data: Path, seed: int, arms: int | None = None, live: int | None = None) -> gym.Env:
    """Photos whose rates follow how beautiful people found them."""
    photos, rates = _appeal(data)
    return CatalogueBandit(
        catalogue=photos, rates=rates, arms=arms, live=live, world_seed=seed, rounds=100_000
    )


def unrelated(data: Path, seed: int) -> gym.Env:
    """Fifty photos whose looks say nothing of their rates."""
    rng = random_stream(seed, "unrelated")
    rates = rng.choice(_appeal(data)[1], 50, replace=False)
    return CatalogueBandit(catalogue=_some_photos(data, 50, rng), rates=rates, rounds=100_000)


def abtest(data: Path, seed: int) -> gym.Env:
    """The rates of a real A/B test, on random photos. Seeds take the tests in a shuffled order."""
    tests = _upworthy(data)
    rates = tests[random_stream(0, "tests").permutation(len(tests))[seed % len(tests)]]
    photos = _some_photos(data, len(rates), random_stream(seed, "abtest"))
    return CatalogueBandit(catalogue=photos, rates=rates, rounds=20_000)


def classes(data: Path, seed: int) -> gym.Env:
    """Five of 1,000 product photos, as raw pictures, with a rate for each class."""
    return VisualAdsBandit(data / "photos", world_seed=seed, rounds=10_000)


def variants(data: Path, seed: int) -> gym.Env:
    """Five banners, each with a small mark in one of four corners, and a rate for each variant."""
    rng = random_stream(seed, "variants")
    banners = _some_photos(data, 5, rng)
    pictures = banners.pictures_at(np.arange(5).repeat(4))
    side = pictures.shape[-1] // 16
    edges = slice(side), slice(-side, None)
    for corner in range(4):
        pictures[corner::4, :, edges[corner // 2], edges[corner % 2]] = [[[255]], [[0]], [[0]]]
    ids = [f"{name}/{corner}" for name in banners.ids for corner in range(4)]
    rates = rng.permutation(ORDINARY_RATES)
    return CatalogueBandit(catalogue=Catalogue(ids, pictures=pictures), rates=rates, rounds=50_000)


def latecomer(data: Path, seed: int) -> gym.Env:
    """Twenty photos with ordinary rates, and a bad one that joins them late."""
    rng = random_stream(seed, "latecomer")
    rates = np.append(rng.permutation(ORDINARY_RATES), LATE_RATE)
    return Latecomer(catalogue=_some_photos(data, 21, rng), rates=rates, rounds=50_000)


WORLDS = {
    "catalogue": World(appeal),
    "shortlist": World(functools.partial(appeal, arms=10)),
    "churn": World(functools.partial(appeal, live=20)),
    "unrelated": World(unrelated),
    "abtest": World(abtest, seeds=80),
    "classes": World(classes, delay=0),
    "variants": World(variants),
    "latecomer": World(latecomer),
}


@functools.cache
def _appeal(data: Path) -> tuple[Catalogue, np.ndarray]:
    env = CatalogueBandit(data / "appeal/appeal.csv", drop="category")
    return env.catalogue, env.rates


@functools.cache
def _upworthy(data: Path) -> list[np.ndarray]:
    """The variants' click rates in each test that has four or more."""
    rows = np.genfromtxt(data / "upworthy/tests.csv", delimiter=",", names=True)
    rates = rows["clicks"] / rows["impressions"]
    tests = (rates[rows["test"] == test] for test in np.unique(rows["test"]))
    return [test for test in tests if len(test) >= 4]


def _some_photos(data: Path, count: int, rng: np.random.Generator) -> Catalogue:
    photos, _ = _appeal(data)
    rows = rng.choice(len(photos), count, replace=False)
    return Catalogue([photos.ids[row] for row in rows], pictures=photos.pictures_at(rows))
