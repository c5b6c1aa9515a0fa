"""Gymnasium wrappers that make any bandit harder in one way. Regret stays expected regret."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from bandit_envs.base import random_stream
from bandit_envs.checks import check_count, check_number
from bandit_envs.spaces import BlockSpace

Step = tuple[Any, Any, bool, bool, dict[str, Any]]


class BanditWrapper(gym.Wrapper, RecordConstructorArgs):
    """Counts the rounds `played`, and has a generator `rng` that leaves the bandit's alone."""

    def __init__(self, env: gym.Env, **arguments: Any) -> None:
        RecordConstructorArgs.__init__(self, **arguments)
        super().__init__(env)
        self.played, self.rng = 0, np.random.default_rng()
        # Two wrappers of one kind must not draw the same numbers.
        self._purpose = f"{type(self).__name__} over {_depth(env)} wrappers"

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self.rng = random_stream(seed, self._purpose)
        self.played = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward = self.reward(float(reward))
        if "regret" in info:
            info = info | {"regret": self.regret(info["regret"])}
        self.played += 1
        return observation, reward, terminated, truncated, info

    def reward(self, reward: float) -> float:
        return reward

    def regret(self, regret: float) -> float:
        return regret


class ScaleRewards(BanditWrapper):
    """Pay `shift + scale × reward`. Regret is in the new units."""

    def __init__(self, env: gym.Env, scale: float = 1.0, shift: float = 0.0) -> None:
        super().__init__(env, scale=scale, shift=shift)
        self.scale, self.shift = check_number("scale", scale, 0), check_number("shift", shift)

    def reward(self, reward: float) -> float:
        return self.shift + self.scale * reward

    def regret(self, regret: float) -> float:
        return self.scale * regret


class NoisyRewards(BanditWrapper):
    """Add Gaussian noise of this standard `deviation` to every reward."""

    def __init__(self, env: gym.Env, deviation: float) -> None:
        super().__init__(env, deviation=deviation)
        self.deviation = check_number("deviation", deviation, 0)

    def reward(self, reward: float) -> float:
        return reward + self.deviation * self.rng.standard_normal()


class FlipRewards(BanditWrapper):
    """With this `chance`, pay 1 − reward. That shrinks every expected gap by 1 − 2 × chance."""

    def __init__(self, env: gym.Env, chance: float) -> None:
        super().__init__(env, chance=chance)
        self.chance = check_number("chance", chance, 0, 0.5)

    def reward(self, reward: float) -> float:
        if not 0 <= reward <= 1:
            raise ValueError(f"FlipRewards needs rewards from 0 to 1, not {reward}")
        return 1 - reward if self.rng.random() < self.chance else reward

    def regret(self, regret: float) -> float:
        return (1 - 2 * self.chance) * regret


class FreakReward(BanditWrapper):
    """After `after` rounds, one round pays `value` whichever arm is played, as a typo would."""

    def __init__(self, env: gym.Env, value: float, after: int) -> None:
        super().__init__(env, value=value, after=after)
        self.value, self.after = check_number("value", value), check_count("after", after, 0)

    def reward(self, reward: float) -> float:
        return self.value if self.played == self.after else reward


class FreakInput(BanditWrapper):
    """After `after` rounds, and then `every` so many, an observation's first number is `value`.

    The space stays as it was, so the value may lie outside it. In blocks, each copy is changed.
    """

    def __init__(self, env: gym.Env, value: float, after: int, every: int | None = None) -> None:
        super().__init__(env, value=value, after=after, every=every)
        self.value, self.after = check_number("value", value), check_count("after", after)
        self.every = None if every is None else check_count("every", every)
        space = env.observation_space
        if not (isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating)):
            raise ValueError(f"FreakInput needs observations that are floats, not {space}")

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = super().step(action)
        since = self.played - self.after
        if since == 0 or (since > 0 and self.every and since % self.every == 0):
            observation = observation.copy()
            blocks = isinstance(self.observation_space, BlockSpace)
            for part in np.einsum("kk...->k...", observation) if blocks else [observation]:
                part.flat[0] = self.value
        return observation, reward, terminated, truncated, info


class RotateActions(BanditWrapper):
    """After `after` rounds, arm i + 1 pays what arm i did, and arm 0 what the last one did."""

    def __init__(self, env: gym.Env, after: int) -> None:
        super().__init__(env, after=after)
        self.after = check_count("after", after, 0)
        if env.has_wrapper_attr("action_masks"):
            raise ValueError("RotateActions takes no environment with action masks")

    def step(self, action: Any) -> Step:
        if self.played < self.after or action not in self.action_space:
            return super().step(action)  # The bandit itself refuses a wrong action.
        arms = int(gym.spaces.flatdim(self.action_space))
        observation, reward, terminated, truncated, info = super().step((int(action) - 1) % arms)
        if "best_action" in info:
            info = info | {"best_action": (info["best_action"] + 1) % arms}
        return observation, reward, terminated, truncated, info


class LateRewards(BanditWrapper):
    """Tell `agents.play` and the commands to hold each reward back for `delay` rounds.

    `step` still returns the reward of the round just played, so that it can't be paired with the
    wrong action. A loop of your own finds the delay in the attribute `reward_delay`.
    """

    def __init__(self, env: gym.Env, delay: int) -> None:
        super().__init__(env, delay=delay)
        self.reward_delay = reward_delay(env) + check_count("delay", delay, 0)


def reward_delay(env: gym.Env) -> int:
    """The rounds for which this environment wants its rewards held back."""
    return env.get_wrapper_attr("reward_delay") if env.has_wrapper_attr("reward_delay") else 0


def _depth(env: gym.Env) -> int:
    """How many of these wrappers `env` has."""
    return isinstance(env, BanditWrapper) + _depth(env.env) if isinstance(env, gym.Wrapper) else 0
