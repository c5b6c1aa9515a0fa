"""Agents and environments such as a researcher would bring, some of them unreliable."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from torch import nn

import agents
from bandit_envs import ArmSpace, ContextSpace
from bandit_envs.table_bandit import TableBandit


class Stubborn:
    """Always plays one arm. Arm 13 raises an error, and arm 66 ends the process."""

    def __init__(self, observation_space, action_space, arm=0):
        self.arm = arm

    def act(self, arms):
        if self.arm == 13:
            raise RuntimeError("unlucky")
        if self.arm == 66:
            os._exit(1)
        return self.arm

    def observe(self, arms, action, reward):
        pass


class Counting:
    """Plays the number of rewards that it has been told of, modulo 3."""

    def __init__(self, observation_space, action_space, seed):
        self.told = 0

    def act(self, arms):
        return self.told % 3

    def observe(self, arms, action, reward):
        self.told += 1


class Heir(agents.LinUCB):
    """A subclass of one of ours."""


class Dice(agents.LinUCB):
    """One of ours under another rule."""

    rule_type = agents.Thompson


class Playful(Counting):
    def play(self, arm):
        raise AssertionError("this is no play(env, seed)")


def small():
    return nn.Sequential(nn.Linear(4, 6), nn.Dropout(0.1), nn.ReLU())


class Driver:
    """Steps the environment itself, for at most `stamina` rounds."""

    def __init__(self, observation_space, action_space, stamina=100):
        self.stamina = stamina

    def play(self, env, seed):
        env.reset(seed=seed)
        for _ in range(self.stamina):
            _, reward, _, _, info = env.step(1)
            yield SimpleNamespace(action=1, reward=reward, regret=info["regret"])


class Ladder(gym.Env):
    """Arm i pays i + `world_seed`. Every episode is one step long."""

    observation_space = ContextSpace(0, 1, (2,))
    action_space = gym.spaces.Discrete(3)

    def __init__(self, world_seed=0, tells_regret=True):
        self.world_seed, self.tells_regret = world_seed, tells_regret

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(2, np.float32), {}

    def step(self, action):
        info = {"regret": 2.0 - action} if self.tells_regret else {}
        return np.ones(2, np.float32), float(action + self.world_seed), True, False, info


class Gated(gym.Env):
    """While the file `gate` exists, waits in round 30 and leaves a file named by its pid."""

    observation_space = ArmSpace(0, 1, (3, 4))
    action_space = gym.spaces.Discrete(3)

    def __init__(self, gate="gate", rounds=60):
        self.gate, self.rounds = Path(gate), rounds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.played = 0
        return self._draw(), {}

    def step(self, action):
        self.played += 1
        if self.played == 30 and self.gate.exists():
            self.gate.with_name(f"{os.getpid()}.waiting").touch()
            while self.gate.exists():
                time.sleep(0.02)
        chances = self.arms[:, 0]
        reward = float(self.np_random.random() < chances[action])
        info = {"regret": float(chances.max() - chances[action])}
        return self._draw(), reward, False, self.played == self.rounds, info

    def _draw(self):
        self.arms = self.np_random.random((3, 4), dtype=np.float32)
        return self.arms


gym.register("Ladder-v0", Ladder)
gym.register("Gated-v0", Gated)
gym.register("Sheet-v0", TableBandit)
