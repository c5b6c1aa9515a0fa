"""Items that arrive and retire during an episode."""

import numpy as np

from bandit_envs.base import random_stream
from bandit_envs.checks import check_count


class Circulation:
    """`live` of `count` items circulate at once, and `arms` of those are offered.

    They arrive and retire at an even pace, in an order that `world_seed` sets, so that all have
    their turn in an episode. `noun` is what errors call them.
    """

    def __init__(
        self, count: int, live: int | None, arms: int | None, world_seed: int, noun: str
    ) -> None:
        least = 2 if arms is None else check_count("arms", arms, least=2)
        self.live = count if live is None else check_count("live", live, least)
        self.arms = self.live if arms is None else least
        if not self.arms <= self.live <= count:
            raise ValueError(f"arms and live must be at most the number of {noun}, {count}")
        self._spare = count - self.live
        seed = check_count("world_seed", world_seed, least=0)
        self._arrivals = random_stream(seed, "arrivals").permutation(count)

    def current(self, played: int, rounds: int) -> np.ndarray:
        """The live items (live,), oldest first, as a view."""
        retired = min(self._spare, (self._spare + 1) * played // rounds)
        return self._arrivals[retired : retired + self.live]

    def draw(self, played: int, rounds: int, rng: np.random.Generator) -> np.ndarray:
        """Different live items (arms,), at random."""
        return self.current(played, rounds)[rng.choice(self.live, self.arms, replace=False)]
