"""PPO, A2C and DQN from stable-baselines3, unmodified, on settings that suit a bandit."""

import functools
import math
import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
import torch
import torch._dynamo  # Or the first optimiser imports it, inside a timed run.
from pydantic.dataclasses import dataclass
from torch.nn.functional import adaptive_avg_pool2d

from agents.inputs.layout import Layout
from bandit_envs import ArmSpace, BlockSpace, Catalogue, ItemSpace
from bandit_lab.runs.validation import STRICT, Count, Several, Share, validated

try:
    from stable_baselines3 import A2C, DQN, PPO
    from stable_baselines3.common.logger import Logger
except ImportError as error:
    raise ImportError('the sb3 agents need the sb3 extra: pip install ".[sb3]"') from error

LARGEST_SIDE = 32
ITEM_SIDE = 8  # Smaller, since a catalogue may offer hundreds of pictures at once.
REPLAY_BYTES = 400_000_000


class Outcome(NamedTuple):
    action: int
    reward: float
    regret: float


class FlatBandit(gym.Wrapper):
    """An environment as SB3 needs it: one short vector a round, and no masks."""

    def __init__(self, env: gym.Env, seed: int, rng: np.random.Generator) -> None:
        super().__init__(env)
        self.outcomes: deque[Outcome] = deque()
        self._seed, self._rng = seed, rng
        size = len(flatten(env.observation_space, env.observation_space.sample()))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,))

    def reset(self, **ignored: Any) -> tuple[np.ndarray, dict[str, Any]]:
        arms, info = self.env.reset(seed=self._seed)  # The stream that every other agent meets.
        return flatten(self.env.observation_space, arms), info

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        if self.env.has_wrapper_attr("action_masks"):
            mask = self.env.get_wrapper_attr("action_masks")()
            if mask is not None and not mask[action]:
                action = self._rng.choice(np.flatnonzero(mask))
        arms, reward, terminated, truncated, info = self.env.step(action)
        self.outcomes.append(Outcome(int(action), float(reward), info.get("regret", math.nan)))
        return flatten(self.env.observation_space, arms), reward, terminated, truncated, {}


def flatten(space: gym.Space, arms: Any) -> np.ndarray:
    """Any observation as a vector (D,): blocks without their zeros, large images shrunk."""
    if isinstance(space, gym.spaces.Dict):
        return np.concatenate([flatten(part, arms[key]) for key, part in space.items()])
    if isinstance(space, ItemSpace):
        return _item_vectors(space.catalogue)[arms].ravel()
    if not isinstance(space, gym.spaces.Box):
        return np.asarray(gym.spaces.flatten(space, arms), dtype=np.float32)
    inputs = torch.tensor(arms[0, 0] if isinstance(space, BlockSpace) else arms).float()
    if space.dtype == np.uint8:
        inputs /= 255
    images = inputs.ndim == 4 or (inputs.ndim == 3 and not isinstance(space, ArmSpace))
    if images and Layout("context", 1, tuple(inputs.shape[-3:])).channels_last:
        inputs = inputs.movedim(-1, -3)
    if images and max(inputs.shape[-2:]) > LARGEST_SIDE:
        sides = [min(side, LARGEST_SIDE) for side in inputs.shape[-2:]]
        inputs = adaptive_avg_pool2d(inputs, (sides[0], sides[1]))
    return inputs.flatten().numpy()


@functools.lru_cache(maxsize=1)
def _item_vectors(catalogue: Catalogue) -> np.ndarray:
    """(N, D): each item's features and shrunk picture, or else the binary digits of its row."""
    parts = [catalogue.features]
    if catalogue.pictures is not None:
        side = min(ITEM_SIDE, *catalogue.pictures.shape[2:])
        small = [adaptive_avg_pool2d(torch.tensor(p) / 255, side) for p in catalogue.pictures]
        parts.append(torch.stack(small).flatten(1).numpy()[catalogue.picture_of])
    elif not catalogue.feature_names:
        rows = np.arange(len(catalogue))[:, None]
        parts.append((rows >> np.arange((len(catalogue) - 1).bit_length())) & 1)
    return np.hstack(parts, dtype=np.float32)


@dataclass(frozen=True, config=STRICT)
class SharedSettings:
    learning_rate: Share = 0.001
    hidden: Count = 128
    device: str = "cpu"


class SB3Agent(ABC):
    """SB3 drives the environment itself, so these agents have `play`, not `act` and `observe`."""

    Settings: ClassVar[type[Any]]
    algorithm: ClassVar[type[Any]]
    distributions = ("stable-baselines3",)  # A run records their versions.

    def __init__(self, observation_space: gym.Space, action_space: gym.Space, **settings: Any):
        self.settings = validated(self.Settings, settings)

    @abstractmethod
    def arguments(self, env: gym.Env) -> dict[str, Any]:
        """What the algorithm is given beside the settings that all three share."""

    def play(self, env: gym.Env, seed: int) -> Iterator[Outcome]:
        """Learn from scratch and yield every round played, for as long as the caller asks."""
        # On the environment's own seed, SB3's random actions could guess the winners.
        rng = np.random.default_rng([seed, 1])
        flat = FlatBandit(env, seed, rng)
        with _global_generators_restored():
            model = self.algorithm(
                "MlpPolicy",
                flat,
                gamma=0,
                learning_rate=self.settings.learning_rate,
                policy_kwargs={"net_arch": [self.settings.hidden], "activation_fn": torch.nn.ReLU},
                seed=int(rng.integers(2**31)),
                device=self.settings.device,
                **self.arguments(flat),
            )
            model.set_logger(Logger(None, []))
            while True:
                model.learn(1, reset_num_timesteps=False)  # One rollout, and its training.
                while flat.outcomes:
                    yield flat.outcomes.popleft()


class PPOAgent(SB3Agent):
    algorithm = PPO

    @dataclass(frozen=True, config=STRICT)
    class Settings(SharedSettings):
        learning_rate: Share = 0.005
        n_steps: Several = 64
        n_epochs: Count = 4
        ent_coef: Share = 0.1

    def arguments(self, env: gym.Env) -> dict[str, Any]:
        own = self.settings
        rollout = {"n_steps": own.n_steps, "batch_size": own.n_steps}
        return rollout | {"n_epochs": own.n_epochs, "ent_coef": own.ent_coef}


class A2CAgent(SB3Agent):
    algorithm = A2C

    @dataclass(frozen=True, config=STRICT)
    class Settings(SharedSettings):
        learning_rate: Share = 0.003
        n_steps: Several = 8
        ent_coef: Share = 0.05

    def arguments(self, env: gym.Env) -> dict[str, Any]:
        return {"n_steps": self.settings.n_steps, "ent_coef": self.settings.ent_coef}


class DQNAgent(SB3Agent):
    algorithm = DQN

    @dataclass(frozen=True, config=STRICT)
    class Settings(SharedSettings):
        epsilon: Share = 0.01
        train_freq: Count = 2
        learning_starts: Count = 100

    def arguments(self, env: gym.Env) -> dict[str, Any]:
        bytes_a_round = 2 * 4 * gym.spaces.flatdim(env.observation_space)
        return {
            "buffer_size": min(REPLAY_BYTES // bytes_a_round, 1_000_000),
            "train_freq": self.settings.train_freq,
            "learning_starts": self.settings.learning_starts,
            "exploration_initial_eps": self.settings.epsilon,
            "exploration_final_eps": self.settings.epsilon,
        }


@contextmanager
def _global_generators_restored() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng():
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
