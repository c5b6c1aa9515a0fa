"""Random arms and a known reward function, for checking agents against the theory."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from bandit_envs.base import ROUNDS, Bandit, random_stream
from bandit_envs.checks import check_choice, check_count, check_number
from bandit_envs.readers.tensors import without_tensors
from bandit_envs.spaces import ArmSpace

MAX_VALUES = 100_000_000  # In one observation.


class SyntheticBandit(Bandit):
    """Choose among random inputs of unit Frobenius norm. `world_seed` sets the reward function.

    Observation: an `ArmSpace` (arms, *shape), where `shape` is (C, H, W), (C, L) or (D,).
    Action: an input.
    Reward: `expected_rewards` of it, in [0, 1], plus Gaussian noise of standard deviation `noise`.
        With `noise="bernoulli"` it is 1 with that chance, else 0.
    """

    def __init__(
        self,
        *,
        reward: str = "linear",
        noise: float | Literal["bernoulli"] = 0.1,
        shape: int | Sequence[int] = (1, 8, 8),
        arms: int = 5,
        world_seed: int = 0,
        rounds: int = ROUNDS,
        render_mode: str | None = None,
    ) -> None:
        check_choice("reward", reward, list(REWARDS))
        self.shape = tuple(check_count("shape", length) for length in np.ravel(shape).tolist())
        if not 1 <= len(self.shape) <= 3 or math.prod(self.shape) < 2:
            raise ValueError(f"shape must be (C, H, W), (C, L) or (D,) with D > 1, not {shape!r}")
        self.noise = noise if noise == "bernoulli" else check_number("noise", noise, least=0)
        self._arms = check_count("arms", arms, least=2)
        if self._arms * math.prod(self.shape) > MAX_VALUES:
            raise ValueError(
                f"{arms:,} arms of shape {self.shape} are over the limit of {MAX_VALUES:,} "
                "values in an observation; lower arms or shape"
            )
        world = random_stream(check_count("world_seed", world_seed, least=0), "reward function")
        self._reward = REWARDS[reward](world, self.shape)
        super().__init__(ArmSpace(0.0, 1.0, (arms, *self.shape)), arms, rounds, render_mode)

    def expected_rewards(self, arms: ArrayLike) -> np.ndarray:
        """The true reward function, (..., *shape) -> (...)."""
        inputs = np.asarray(without_tensors(arms), float)
        if inputs.shape[-len(self.shape) :] != self.shape:
            raise ValueError(f"arms must end in the axes {self.shape}, not be {inputs.shape}")
        rewards = self._reward(inputs.reshape(-1, *self.shape))
        return rewards.reshape(inputs.shape[: -len(self.shape)])

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        arms = _unit_inputs(self.np_random, self._arms, self.shape).astype(np.float32)
        return arms, self.expected_rewards(arms)

    def _pay(self, expected: float) -> float:
        if isinstance(self.noise, str):
            return float(self.np_random.random() < expected)
        return expected + self.noise * self.np_random.standard_normal()


class LinearReward:
    """⟨θ, x⟩. Both are non-negative with unit norm, so it lies in [0, 1]."""

    def __init__(self, world: np.random.Generator, shape: tuple[int, ...]) -> None:
        self.theta = _unit_inputs(world, 1, shape).ravel()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs.reshape(-1, self.theta.size) @ self.theta


class Direction:
    """A function of z, the input's standardised score along a random direction."""

    def __init__(self, world: np.random.Generator, shape: tuple[int, ...]) -> None:
        self.theta = world.normal(size=math.prod(shape))
        scores = _unit_inputs(world, 1000, shape).reshape(1000, -1) @ self.theta
        self.theta, self.bias = self.theta / scores.std(), -scores.mean() / scores.std()

    def z(self, inputs: np.ndarray) -> np.ndarray:
        return inputs.reshape(-1, self.theta.size) @ self.theta + self.bias


class QuadraticReward(Direction):
    """z²/9, up to 1."""

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return np.minimum(self.z(inputs) ** 2 / 9, 1)


class CosineReward(Direction):
    """(1 + cos 2z)/2."""

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return (1 + np.cos(2 * self.z(inputs))) / 2


class LogisticReward(Direction):
    """1/(1 + exp(−2z))."""

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return (1 + np.tanh(self.z(inputs))) / 2


class ConvolutionalReward:
    """A random network: four filters of side 3, ReLU, a standardised linear read-out, a sigmoid."""

    def __init__(self, world: np.random.Generator, shape: tuple[int, ...]) -> None:
        channels, *self.sides = shape if len(shape) > 1 else (1, *shape)
        self.window = [min(3, side) for side in self.sides]
        self.filters = world.normal(size=(4, channels, *self.window))
        self.filters -= self.filters.mean()  # Inputs are positive: keep some units switched on.
        hidden = np.vstack([self._hidden(_unit_inputs(world, 1, shape)) for _ in range(200)])
        self.weights = world.normal(size=hidden.shape[1])
        self.weights /= (hidden @ self.weights).std()
        self.bias = -(hidden @ self.weights).mean()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return (1 + np.tanh((self._hidden(inputs) @ self.weights + self.bias) / 2)) / 2

    def _hidden(self, inputs: np.ndarray) -> np.ndarray:
        images = inputs.reshape(len(inputs), -1, *self.sides)
        patches = sliding_window_view(images, self.window, tuple(range(2, images.ndim)))
        axes = [1, *range(-len(self.window), 0)]  # The channel and the window.
        return (
            np.tensordot(patches, self.filters, (axes, axes)).clip(min=0).reshape(len(inputs), -1)
        )


REWARDS: dict[str, Any] = {
    "linear": LinearReward,
    "quadratic": QuadraticReward,
    "cosine": CosineReward,
    "logistic": LogisticReward,
    "convolutional": ConvolutionalReward,
}


def _unit_inputs(rng: np.random.Generator, count: int, shape: tuple[int, ...]) -> np.ndarray:
    """Non-negative, of unit norm, and sparse enough that their rewards differ; (count, *shape)."""
    values = rng.standard_normal((count, math.prod(shape))) ** 2
    return (values / np.linalg.norm(values, axis=1, keepdims=True)).reshape(count, *shape)
