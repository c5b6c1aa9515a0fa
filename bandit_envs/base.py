"""What every environment shares: the episode, seeding, checked actions and regret."""

import json
import operator
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from bandit_envs.checks import check_choice, check_count
from bandit_envs.frames import draw_frame

ROUNDS = 10_000

Observation = np.ndarray | dict[str, np.ndarray]


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator independent of `default_rng(seed)` and of the seed's other purposes.

    An agent given the same seed could otherwise draw the winning arm every round.
    """
    key = zlib.crc32(purpose.encode())
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(key,)))


class Bandit(gym.Env, ABC):
    """An episode of `rounds` rounds. A subclass writes `_draw`, and `_pay` if rewards are noisy.

    `info` tells of the round just played: its `best_action`, and the `regret` in expected reward.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    paths: Sequence[Path] | None = None  # The files of the user's pictures.

    def __init__(
        self, observation_space: gym.Space, arms: int, rounds: int, render_mode: str | None
    ) -> None:
        check_choice("render_mode", render_mode, (None, "rgb_array"))
        self.observation_space = observation_space
        self.action_space = gym.spaces.Discrete(arms)
        self.rounds = check_count("rounds", rounds)
        self.render_mode = render_mode
        self.played = 0

    @abstractmethod
    def _draw(self) -> tuple[Observation, np.ndarray]:
        """Draw round number `played`: a fresh observation and the arms' expected rewards, (K,)."""

    def _pay(self, expected: float) -> float:
        """The reward of an arm with this expected reward."""
        return expected

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if seed is not None:
            self._np_random_seed = check_count("seed", seed, least=0)
            self._np_random = random_stream(seed, "draws")
        self.played = 0
        self._observation, self._expected = self._draw()
        return self._observation, {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        expected = float(self._expected[self._arm(action)])
        best = int(self._expected.argmax())
        info = {"regret": float(self._expected[best]) - expected, "best_action": best}
        reward = self._pay(expected)
        self.played += 1
        self._observation, self._expected = self._draw()
        return self._observation, reward, False, self.played >= self.rounds, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return draw_frame(self._observation, self.observation_space)

    def _explain(self, **facts: Any) -> None:
        """Say what the features and the arms stand for. An agent saves that with itself."""
        meaning = json.dumps({"game": type(self).__name__, **facts}, default=str)
        vars(self.observation_space)["meaning"] = meaning

    def _in_shuffled_passes(self, count: int) -> int:
        """Which of `count` examples this round shows."""
        if self.played % count == 0:
            self._order = self.np_random.permutation(count)
        return self._order[self.played % count]

    def _arm(self, action: Any) -> int:
        arms = len(self._expected)
        try:
            if 0 <= (arm := operator.index(action)) < arms:
                return arm
        except TypeError:
            pass
        raise ValueError(f"action must be a whole number from 0 to {arms - 1}, not {action!r}")
