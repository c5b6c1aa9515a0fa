"""Classification as a bandit: one arm per class, and only the right one pays."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.base import ROUNDS, Bandit
from bandit_envs.checks import check_choice
from bandit_envs.readers.examples import Examples, from_arrays
from bandit_envs.spaces import BlockSpace, ContextSpace

Encoding = Literal["blocks", "context"]

MAX_BLOCK_VALUES = 2**26  # 256 MiB an observation.


class LabelledBandit(Bandit):
    """Shows examples in shuffled passes. Arm i pays 1 if the example is of `classes[i]`, else 0."""

    def __init__(
        self, examples: Examples, observation: Encoding, rounds: int | None, render_mode: str | None
    ) -> None:
        check_choice("observation", observation, ("blocks", "context"))
        self.examples = examples
        self.classes = list(examples.classes)
        arms = len(self.classes)
        self._blocks = observation == "blocks"
        shape = (arms, arms, *examples.shape) if self._blocks else examples.shape
        if self._blocks and math.prod(shape) > MAX_BLOCK_VALUES:
            raise ValueError(f"blocks shaped {shape} are too large: use observation='context'")
        space = (BlockSpace if self._blocks else ContextSpace)(*examples.bounds, shape)
        if rounds is None:
            rounds = min(ROUNDS, len(examples))
        super().__init__(space, arms, rounds, render_mode)
        self._explain(classes=self.classes)

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        index = self._in_shuffled_passes(len(self.examples))
        context, arms = self.examples.input(index), len(self.classes)
        rewards = np.zeros(arms)
        rewards[self.examples.labels[index]] = 1
        return (to_blocks(context, arms) if self._blocks else context), rewards


def to_blocks(context: np.ndarray, arms: int) -> np.ndarray:
    """The paper's encoding, (...) -> (K, K, ...).

    >>> to_blocks(np.array([7, 8]), arms=2).tolist()
    [[[7, 8], [0, 0]], [[0, 0], [7, 8]]]
    """
    blocks = np.zeros((arms * arms, *context.shape), context.dtype)
    blocks[:: arms + 1] = context
    return blocks.reshape(arms, arms, *context.shape)


class ArrayBandit(LabelledBandit):
    """Your own labelled data: arrays `x` and `y`, or a torchvision `dataset`.

    Observation: one vector (D,) or image (C, H, W), as a `ContextSpace`.
    Action: a class, in sorted order.
    Reward: 1 for the right class, else 0.
    """

    def __init__(
        self,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        dataset: Any = None,
        observation: Encoding = "context",
        rounds: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if dataset is not None and x is None and y is None:
            from bandit_envs.readers.torch_data import read_dataset  # Imports Pillow.

            x, y = read_dataset(dataset)
        elif dataset is not None or x is None or y is None:
            raise ValueError("give either x and y, or dataset")
        super().__init__(from_arrays(x, y), observation, rounds, render_mode)
