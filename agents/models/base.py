"""What a reward model is, and the task that it is built for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from agents import settings
from agents.belief import Belief
from agents.exploration import Rule
from agents.inputs.items import ItemTable
from agents.inputs.rounds import Inputs, Rounds
from agents.settings import Count, Options, Values

State = dict[str, Any]


class Places:
    """The factor by which each place on a page scales rewards, above the lowest reward."""

    def __init__(self) -> None:
        self.effects = np.ones(1)

    def of(self, places: np.ndarray) -> np.ndarray:
        """A place that has not been seen is like the last that has."""
        return self.effects[np.minimum(places, len(self.effects) - 1)]

    def in_first(self, rewards: np.ndarray, places: np.ndarray, lowest: float) -> np.ndarray:
        """Rewards whose expectation is what the same items would pay in the first place."""
        return rewards + (rewards - lowest) * (1 / self.of(places) - 1)


@dataclass(frozen=True)
class Task:
    """A model maps a row to `heads` values.

    A row is an input, flattened; any features that a catalogue gives beside a picture; and a
    visitor's features. Arms that share an input are one row with a head each. Otherwise each arm
    is a row.
    """

    shape: tuple[int, ...]  # of an input: (C, H, W) or (D,)
    visitor_size: int
    heads: int
    device: torch.device
    from_backbone: bool = False
    needs_width: bool = True
    feature_size: int = 0
    code_size: int = 0  # An item ends in this many numbers that say only which item it is.
    catalogue: ItemTable | None = None  # Every item that can be offered, if that is known.
    places: Places = field(default_factory=Places)

    @property
    def input_size(self) -> int:
        return math.prod(self.shape)

    @property
    def side_size(self) -> int:
        return self.feature_size + self.visitor_size

    @property
    def row_size(self) -> int:
        return self.input_size + self.side_size

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    def split(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The flat inputs, and the side: the rest of each row."""
        return rows[:, : self.input_size], rows[:, self.input_size :]

    def item_keys(self, inputs: Inputs, heads: np.ndarray) -> np.ndarray:
        """Which item each of these heads stands for. Arms that share an input are each an item."""
        return head_keys(heads) if self.heads > 1 else inputs.keys

    def offered_keys(self, inputs: Inputs) -> np.ndarray:
        """The items of every head of every input, (M × heads,)."""
        return self.item_keys(inputs, np.tile(np.arange(self.heads), len(inputs)))

    def of_looks(self) -> "Task":
        """The task whose rows are items alone, with no code and no visitor."""
        bare = replace(self, visitor_size=0, code_size=0)
        if self.feature_size:
            return replace(bare, feature_size=self.feature_size - self.code_size)
        return replace(bare, shape=(self.input_size - self.code_size,)) if self.code_size else bare

    def with_code_aside(self) -> "Task":
        """The same rows, with the code in the side if the input holds anything else."""
        if self.feature_size or self.code_size in (0, self.input_size):
            return self
        return replace(self, shape=self.of_looks().shape, feature_size=self.code_size)

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).to(self.device)

    def blank_row(self) -> torch.Tensor:
        return self.tensor(np.zeros((1, self.row_size), np.float32))

    def apply(
        self, function: Callable[[torch.Tensor], Sequence[torch.Tensor]], inputs: Inputs, size: int
    ) -> list[np.ndarray]:
        """A function of rows that holds `size` numbers for each, computed in bounded memory."""
        parts = [function(self.tensor(piece.rows)) for piece in inputs.split(size)]
        return [torch.cat(outputs).cpu().numpy() for outputs in zip(*parts, strict=True)]


class Situation(NamedTuple):
    """All that a preset's values may depend on. No data set has values of its own."""

    preset: str
    content: str  # "vector", "grey", "colour", or "backbone" for a pretrained model's features
    rule: type[Rule]
    given: Values

    @property
    def has_images(self) -> bool:
        return self.content in ("grey", "colour")


class Model(ABC):
    """Predicts each arm's reward, learns from rounds, and gives its state for saving."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    presets: ClassVar[tuple[str, ...]] = ("default",)
    takes_backbone: ClassVar[bool] = False
    robust: ClassVar[bool] = False  # Whether a guard watches over it by default.
    knows_places: ClassVar[bool] = False  # If not, its rewards come corrected for their places.

    def __init__(self, task: Task, options: Options, rng: np.random.Generator) -> None:
        self.task, self.rng = task, rng
        self.settings: Any = options.take(self.Settings)

    @classmethod
    def preset(cls, situation: Situation) -> Values:
        """Values for the model's parts, and for the inputs and rules as they suit this model."""
        values: Values = {"nu": 1.0, "epsilon": 0.1, "robust": cls.robust}
        if situation.preset in ("paper", "theory"):
            values |= {"scale_rewards": False, "robust": False}
        if situation.preset == "paper" and situation.has_images:
            values |= {"input_mean": 0.1307, "input_std": 0.3081}
        return values

    @classmethod
    def build(cls, task: Task, options: Options, rng: np.random.Generator) -> "Model":
        """The model, or one that holds it."""
        return cls(task, options, rng)

    @abstractmethod
    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        """Means and, if `widths`, how unsure they are: both (M, heads). It changes nothing."""

    def check(self, rewards: np.ndarray) -> None:  # noqa: B027
        """Raise if the model cannot learn these rewards."""

    @abstractmethod
    def update(self, rounds: Rounds) -> None:
        """Learn from these rounds."""

    def forget(self, heads: np.ndarray) -> None:  # noqa: B027
        """Forget what these heads have learnt, if the model can."""

    @property
    def follows_changes(self) -> bool:
        """Whether it now notices by itself that rewards have changed."""
        return False

    @abstractmethod
    def state(self) -> State:
        """All that it has learnt, as dicts and lists of numbers, text, arrays and tensors."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Take back what `state` gave. Tensors arrive on the CPU."""


class MemorySettings(settings.Settings):
    window: Count | None = None
    """The agent learns from only this many of the latest rounds. `None` is all of them."""
    scale_rewards: bool = True
    """If true, rewards are learnt in units of their own losses and wins, so that shifting or
    scaling them changes little."""


class NoModel(Model):
    """Predicts 0 for everything."""

    Settings = MemorySettings
    presets = ("default", "best", "paper", "theory")

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        return Belief(np.zeros((len(inputs), self.task.heads)))

    def update(self, rounds: Rounds) -> None:
        pass

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass


def head_keys(heads: np.ndarray) -> np.ndarray:
    """The key 0 stands for no item."""
    return heads.ravel().astype(np.uint64) + 1


def by_head(heads: np.ndarray) -> list[tuple[int, np.ndarray | slice]]:
    """Each head that occurs, with an index of its rows."""
    if len(heads) == 1:
        return [(int(heads[0]), slice(None))]
    return [(head, heads == head) for head in np.unique(heads).tolist()]
