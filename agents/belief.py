"""What a model tells a rule."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Belief:
    """A model's view of each arm, in units of its choice. A rule gets its arrays as (N, K)."""

    mean: np.ndarray
    width: np.ndarray | None = None  # How unsure the mean is, like a standard deviation.
    to_reward: Callable[[np.ndarray], np.ndarray] = np.asarray  # An increasing function.
    unit: float = field(default=1.0, kw_only=True)  # The reward from a loss to a win.
    untried: np.ndarray | None = field(default=None, kw_only=True)  # By a greedy agent.

    @property
    def reward(self) -> np.ndarray:
        """The means in reward units."""
        return self.to_reward(self.mean)

    @property
    def urge(self) -> np.ndarray | float:
        """What a rule that explores without widths adds to the means of arms due for a try."""
        return 0.0

    def spread(self, nu: float) -> np.ndarray:
        """ν widths."""
        if self.width is None and nu:
            raise ValueError("this rule needs widths, and the model gave none")
        return np.zeros_like(self.mean) if self.width is None else nu * self.width

    def bonus(self, nu: float) -> np.ndarray:
        """What an upper confidence bound adds to the means."""
        return self.spread(nu)

    def draws(self, nu: float) -> np.ndarray | None:
        """S joint draws, (S, N, K). None stands for independent draws from N(mean, spread²)."""
        return None
