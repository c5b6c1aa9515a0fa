"""The ten agents, each a model and an exploration rule, and making or loading them by name."""

import os
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces

from agents import checkpoint, exploration, settings
from agents.base import BanditAgent
from agents.layout import Layout
from agents.models.base import Model, Task
from agents.models.kernel import RBFModel, TangentModel
from agents.models.linear import LinearModel
from agents.neural.build import neural_model
from agents.state import restore
from agents.torch_modes import own_torch_modes


class RandomAgent(BanditAgent):
    """Uniform play."""

    name = "random"
    presets = ("default", "best", "paper", "theory")

    def build_model(self, task: Task, rng: np.random.Generator) -> Model:
        return Model(task, self.settings)

    def build_rule(self) -> exploration.Rule:
        return exploration.EpsilonGreedy(1.0)


class LinUCB(BanditAgent):
    """Ridge regression with an upper confidence bound (Li et al. 2010)."""

    name = "lin-ucb"
    Settings = settings.LinearSettings

    def build_model(self, task: Task, rng: np.random.Generator) -> Model:
        return LinearModel(task, self.settings)


class KernelUCB(BanditAgent):
    """Regression with an RBF kernel, and an upper confidence bound (Valko et al. 2013)."""

    name = "kernel-ucb"
    Settings = settings.RBFSettings

    def build_model(self, task: Task, rng: np.random.Generator) -> Model:
        return RBFModel(task, self.settings)


class CNTKUCB(BanditAgent):
    """KernelUCB with the normalised convolutional tangent kernel (Arora et al. 2019)."""

    name = "cntk-ucb"
    presets = ("default", "best")
    Settings = settings.TangentSettings

    def build_model(self, task: Task, rng: np.random.Generator) -> Model:
        return TangentModel(task, self.settings, rng)


class _NeuralAgent(BanditAgent):
    convolutional: ClassVar[bool] = False

    def build_model(self, task: Task, rng: np.random.Generator) -> Model:
        return neural_model(task, self.settings, rng, self.convolutional)


class NeuralUCB(_NeuralAgent):
    """An MLP with an upper confidence bound (Zhou et al. 2020)."""

    name = "neural-ucb"
    Settings: ClassVar[type[settings.Settings]] = settings.NeuralBonusSettings

    def build_rule(self) -> exploration.Rule:
        s = self.settings  # With the diagonal, the paper's bonus is √(λν Σ g²/U).
        return exploration.UpperBound(
            (s.lam * s.nu) ** 0.5 if s.uncertainty == "diagonal" else s.nu
        )


class NeuralTS(_NeuralAgent):
    """An MLP with Thompson sampling (Zhang et al. 2020)."""

    name = "neural-ts"
    Settings: ClassVar[type[settings.Settings]] = settings.NeuralBonusSettings

    def build_rule(self) -> exploration.Rule:
        return exploration.Thompson(self.settings.nu)


class NeuralEpsilon(_NeuralAgent):
    """An MLP with ε-greedy exploration."""

    name = "neural-epsilon"
    Settings: ClassVar[type[settings.Settings]] = settings.NeuralEpsilonSettings

    def build_rule(self) -> exploration.Rule:
        return exploration.EpsilonGreedy(self.settings.epsilon)


class CNNUCB(NeuralUCB):
    """A CNN with an upper confidence bound (Ban and He 2021)."""

    name = "cnn-ucb"
    presets = ("default", "best", "paper", "theory")
    Settings = settings.CNNBonusSettings
    convolutional = True


class CNNTS(NeuralTS):
    """A CNN with Thompson sampling."""

    name = "cnn-ts"
    Settings = settings.CNNBonusSettings
    convolutional = True


class CNNEpsilon(NeuralEpsilon):
    """A CNN with ε-greedy exploration."""

    name = "cnn-epsilon"
    Settings = settings.CNNEpsilonSettings
    convolutional = True


AGENTS: dict[str, type[BanditAgent]] = {
    cls.name: cls
    for cls in (
        *(CNNUCB, CNNTS, CNNEpsilon, NeuralUCB, NeuralTS, NeuralEpsilon),
        *(LinUCB, KernelUCB, CNTKUCB, RandomAgent),
    )
}


def make(
    name: str, observation_space: spaces.Space, action_space: spaces.Space, **options: Any
) -> BanditAgent:
    """Build the agent called `name`. The options are those of `BanditAgent`."""
    if name not in AGENTS:
        raise ValueError(f"there is no agent {name!r}; the agents are {', '.join(AGENTS)}")
    return AGENTS[name](observation_space, action_space, **options)


@own_torch_modes()
def load(
    path: str | os.PathLike[str],
    *,
    device: str | torch.device | None = None,
    backbone: str | torch.nn.Module | None = None,
) -> BanditAgent:
    """Read a saved agent. A backbone that was your own module must be passed in again."""
    header, state = checkpoint.read(path)
    if header["agent"] not in AGENTS:
        raise ValueError(f"{path} holds the agent {header['agent']!r}, which is not in AGENTS")
    cls, saved = AGENTS[header["agent"]], header["settings"]
    if device is None:
        device = saved["device"] if torch.cuda.is_available() else "auto"
    overrides = {"device": device} | ({} if backbone is None else {"backbone": backbone})
    if header["backbone"] and (saved | overrides).get("backbone") is None:
        raise ValueError(f"{path} was saved with your own module: pass it again as backbone=")
    fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in header["layout"].items()}

    agent = cls.__new__(cls)
    agent.assemble(Layout(**fields), cls.Settings.resolve(saved, overrides), seed=0)
    if header["backbone"] != (agent.backbone.fingerprint if agent.backbone else ""):
        raise ValueError(f"the backbone's weights are not those that {path} was saved with")
    return restore(agent, state, agent.device)
