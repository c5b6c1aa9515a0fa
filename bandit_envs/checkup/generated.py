"""The check-up's games on generated vectors. All arms share one context."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from bandit_envs.base import Bandit, random_stream
from bandit_envs.checks import check_count
from bandit_envs.spaces import ContextSpace


class Generated(Bandit):
    """A context of `size` numbers within `bounds`. `world_seed` deals the parts to the arms."""

    arms: ClassVar[int]
    size: ClassVar[int] = 2
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)

    def __init__(self, rounds: int, world_seed: int = 0, render_mode: str | None = None) -> None:
        world = random_stream(check_count("world_seed", world_seed, least=0), "world")
        self._parts = world.permutation(self.arms)
        self._spots = world.random((self.arms, self.size))  # For games that need a point an arm.
        super().__init__(ContextSpace(*self.bounds, (self.size,)), self.arms, rounds, render_mode)

    def _context(self) -> np.ndarray:
        return self.np_random.uniform(*self.bounds, self.size)

    @abstractmethod
    def _rewards(self, context: np.ndarray) -> np.ndarray:
        """Each part's expected reward, (K,)."""

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        context = self._context().astype(np.float32)
        return context, np.asarray(self._rewards(context), float)[self._parts]


class Clicked(Generated):
    """The expected reward is the chance of a click."""

    def _pay(self, expected: float) -> float:
        return float(self.np_random.random() < expected)


class Constant(Generated):
    """The context never changes, and one arm of five always pays."""

    arms = 5

    def _context(self) -> np.ndarray:
        return np.ones(self.size)

    def _rewards(self, context: np.ndarray) -> np.ndarray:
        return np.arange(self.arms) == 0


class Orders(Generated):
    """Two arms sell 5% and 20% of the time, whatever the context. Order sizes are lognormal."""

    arms = 2
    MEAN_ORDER = np.exp(3 + 1 / 2)

    def _rewards(self, context: np.ndarray) -> np.ndarray:
        return np.array([0.05, 0.2]) * self.MEAN_ORDER

    def _pay(self, expected: float) -> float:
        sold = self.np_random.random() < expected / self.MEAN_ORDER
        return float(sold * self.np_random.lognormal(3, 1))


class Jackpot(Generated):
    """One arm always pays 1. The other pays 100 one time in 20, and otherwise nothing."""

    arms = 2

    def _rewards(self, context: np.ndarray) -> np.ndarray:
        return np.array([1, 100 / 20])

    def _pay(self, expected: float) -> float:
        lucky = self.np_random.random() < 1 / 20
        return 1.0 if expected == 1 else 100.0 * lucky


class Traits(Generated):
    """Six one-hot traits of four kinds each. A rule on three of them says which arm pays."""

    arms, size = 2, 24

    def _context(self) -> np.ndarray:
        return np.eye(4)[self.np_random.integers(4, size=6)].ravel()

    def _rewards(self, context: np.ndarray) -> np.ndarray:
        smell, colour, stalk = context.reshape(6, 4).argmax(axis=1)[:3]
        safe = smell == 0 or (smell == 1 and colour < 3) or (smell == 2 and stalk == 0)
        return np.array([safe, not safe])


class Ages(Clicked):
    """The context is an age and a number that says nothing. Three ages of life, three tastes."""

    arms, bounds = 3, (18.0, 80.0)

    def _rewards(self, context: np.ndarray) -> np.ndarray:
        older = (context[0] - 18) / 62
        return np.array([0.9 - 0.8 * older, 0.6, 0.1 + 0.8 * older])


class Steady(Clicked):
    """One arm of three is the best by far, though the context moves every rate a little."""

    arms = 3

    def _rewards(self, context: np.ndarray) -> np.ndarray:
        return np.array([0.7, 0.4, 0.1]) + 0.2 * context.mean()


class Nearest(Generated):
    """Each of 50 arms has a spot in the square, and pays more the nearer the context is to it."""

    arms = 50

    def _rewards(self, context: np.ndarray) -> np.ndarray:
        return np.exp(-4 * np.square(self._spots - context).sum(axis=1))


class MixedUnits(Generated):
    """Twelve columns on scales from 0.001 to 1,000. The largest of three small ones, in its own
    units, says which arm pays."""

    arms, size, bounds = 3, 12, (0.0, 1000.0)
    UNITS = np.geomspace(0.001, 1000, size)

    def _context(self) -> np.ndarray:
        return self.np_random.random(self.size) * self.UNITS

    def _rewards(self, context: np.ndarray) -> np.ndarray:
        return np.arange(3) == (context / self.UNITS)[:6:2].argmax()
