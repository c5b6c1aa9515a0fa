"""The wheel of Riquelme, Tucker and Snoek (2018), which punishes too little exploration."""

import numpy as np

from bandit_envs.base import ROUNDS, Bandit
from bandit_envs.checks import check_number
from bandit_envs.spaces import ContextSpace

SAFE, PLAIN, PRIZE = 1.2, 1.0, 50.0
NOISE = 0.01


class WheelBandit(Bandit):
    """A safe arm, and four that hide a prize near the rim.

    Observation: a `ContextSpace` (2,), uniform on the unit disc.
    Action: 0 is the safe arm; 1 to 4 belong to the quadrants (+, +), (+, −), (−, +) and (−, −).
    Reward: 1.2 for the safe arm and 1 for the others, but 50 for the quadrant's own beyond the
        radius `delta`. The noise is Gaussian, of standard deviation 0.01.
    """

    def __init__(
        self, delta: float = 0.7, *, rounds: int = ROUNDS, render_mode: str | None = None
    ) -> None:
        self.delta = check_number("delta", delta, 0, 1)
        super().__init__(ContextSpace(-1.0, 1.0, (2,)), 5, rounds, render_mode)

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        area, turn = self.np_random.random(2)
        radius, angle = np.sqrt(area), 2 * np.pi * turn
        x, y = point = np.array([radius * np.cos(angle), radius * np.sin(angle)], np.float32)
        rewards = np.array([SAFE, PLAIN, PLAIN, PLAIN, PLAIN])
        if radius > self.delta:
            rewards[1 + 2 * (x < 0) + (y < 0)] = PRIZE
        return point, rewards

    def _pay(self, expected: float) -> float:
        return expected + NOISE * self.np_random.standard_normal()
