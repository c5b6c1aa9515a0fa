"""Choose which picture to show, and learn from noisy clicks."""

import numpy as np
from gymnasium.spaces import Box, Dict
from numpy.typing import ArrayLike

from bandit_envs.base import ROUNDS, Bandit, Observation, random_stream
from bandit_envs.checks import check_count
from bandit_envs.circulation import Circulation
from bandit_envs.readers.class_folders import read_class_folders
from bandit_envs.readers.examples import from_arrays
from bandit_envs.readers.files import PathLike
from bandit_envs.readers.pictures import SIZE
from bandit_envs.spaces import ArmSpace

LOWEST_RATE, HIGHEST_RATE = 0.02, 0.30


class VisualAdsBandit(Bandit):
    """Pick one of `arms` different pictures from the class folders of `root`, or from `x` and `y`.

    Observation: an `ArmSpace` (arms, 3, size, size). With `segments` above 1, a `Dict` of those
        `arms` and the visitor's segment as a one-hot `context`.
    Action: a picture.
    Reward: 1 for a click, else 0. Each class has a hidden click rate, set by `world_seed`.

    With `live`, only that many pictures circulate at once: they arrive and retire at an even pace,
    so that all have their turn in an episode. With `change_every`, the rates are dealt again after
    every so many rounds.

    For logs and benchmarks, `shown` (arms,) holds the indices of the pictures now on offer, into
    `paths` and `rates`, and `segment` is the visitor's.
    """

    def __init__(
        self,
        root: PathLike | None = None,
        size: int = SIZE,
        *,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        arms: int = 5,
        segments: int = 1,
        live: int | None = None,
        change_every: int | None = None,
        world_seed: int = 0,
        rounds: int = ROUNDS,
        render_mode: str | None = None,
    ) -> None:
        check_count("arms", arms, least=2)
        self._segments = check_count("segments", segments)
        self._change_every = (
            None if change_every is None else check_count("change_every", change_every)
        )
        self._world_seed = check_count("world_seed", world_seed, least=0)
        if root is not None and x is None and y is None:
            self.paths, self.examples = read_class_folders(root, size)
        elif root is None and x is not None and y is not None:
            self.examples = from_arrays(x, y)
        else:
            raise ValueError("give either root, a folder of class folders of pictures, or x and y")
        self.classes = list(self.examples.classes)
        self._circulation = Circulation(len(self.examples), live, arms, world_seed, "pictures")
        self.segment = 0
        self.class_rates = self._deal_rates(period=0)

        space = ArmSpace(*self.examples.bounds, (arms, *self.examples.shape))
        with_visitor = Dict(context=Box(0.0, 1.0, (segments,)), arms=space)
        super().__init__(with_visitor if segments > 1 else space, arms, rounds, render_mode)

    @property
    def rates(self) -> np.ndarray:
        """Every picture's true click rate, (N,), for the visitor of the round being shown."""
        return self.class_rates[self.segment, self.examples.labels]

    def _draw(self) -> tuple[Observation, np.ndarray]:
        if self._change_every and self.played % self._change_every == 0:
            self.class_rates = self._deal_rates(period=self.played // self._change_every)
        self.shown = self._circulation.draw(self.played, self.rounds, self.np_random)
        self.segment = int(self.np_random.integers(self._segments))

        arms = np.stack([self.examples.input(index) for index in self.shown])
        rates = self.class_rates[self.segment, self.examples.labels[self.shown]]
        if self._segments == 1:
            return arms, rates
        context = (np.arange(self._segments) == self.segment).astype(np.float32)
        return {"context": context, "arms": arms}, rates

    def _pay(self, expected: float) -> float:
        return float(self.np_random.random() < expected)

    def _deal_rates(self, period: int) -> np.ndarray:
        """Click rates (segments, classes): evenly spaced values, shuffled for each segment."""
        classes = len(self.classes)
        values = np.linspace(LOWEST_RATE, HIGHEST_RATE, classes)
        favourites = random_stream(self._world_seed, "favourites").permutation(classes)
        rng = random_stream(self._world_seed, f"rates of period {period}")
        # Favourites go in turn, so that a new segment or period never has the last one's taste.
        turns = (np.arange(self._segments) + period) % classes
        return np.stack(
            [np.insert(rng.permutation(values[:-1]), favourites[t], values[-1]) for t in turns]
        )
