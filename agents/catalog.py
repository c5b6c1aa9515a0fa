"""The agents, each a model and an exploration rule, and making or loading them by name."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from agents.agent import BanditAgent
from agents.checkpoint import format, migrations
from agents.checkpoint.shapes import check_shapes
from agents.exploration import EpsilonGreedy, Greedy, Rule, SquareCB, Thompson, Uniform, UpperBound
from agents.inputs.items import ItemTable
from agents.inputs.layout import Layout
from agents.inputs.rounds import Inputs
from agents.models.base import Model, NoModel, State
from agents.models.counts import BetaModel
from agents.models.kernel import RBFModel, TangentModel
from agents.models.linear import LinearModel
from agents.models.places import PlaceLearner
from agents.models.switch import Switch
from agents.neural.ee_net import EENetModel
from agents.neural.model import CNNModel, MLPModel
from agents.torch_modes import find_device, own_modes


class RandomAgent(BanditAgent):
    """Uniform play."""

    name, model_type, rule_type = "random", NoModel, Uniform


class BetaTS(BanditAgent):
    """Thompson sampling on each item's own counts."""

    name, model_type, rule_type = "beta-ts", BetaModel, Thompson


class LinUCB(BanditAgent):
    """Ridge regression with an upper confidence bound (Li et al. 2010)."""

    name, model_type, rule_type = "lin-ucb", LinearModel, UpperBound


class KernelUCB(BanditAgent):
    """Regression with an RBF kernel, and an upper confidence bound (Valko et al. 2013)."""

    name, model_type, rule_type = "kernel-ucb", RBFModel, UpperBound


class CNTKUCB(BanditAgent):
    """KernelUCB with the normalised convolutional tangent kernel (Arora et al. 2019)."""

    name, model_type, rule_type = "cntk-ucb", TangentModel, UpperBound


class NeuralUCB(BanditAgent):
    """An MLP with an upper confidence bound (Zhou et al. 2020)."""

    name, model_type, rule_type = "neural-ucb", MLPModel, UpperBound


class NeuralTS(BanditAgent):
    """An MLP with Thompson sampling (Zhang et al. 2020)."""

    name, model_type, rule_type = "neural-ts", MLPModel, Thompson


class NeuralEpsilon(BanditAgent):
    """An MLP with ε-greedy exploration."""

    name, model_type, rule_type = "neural-epsilon", MLPModel, EpsilonGreedy


class CNNUCB(BanditAgent):
    """A CNN with an upper confidence bound (Ban and He 2021)."""

    name, model_type, rule_type = "cnn-ucb", CNNModel, UpperBound


class CNNTS(BanditAgent):
    """A CNN with Thompson sampling."""

    name, model_type, rule_type = "cnn-ts", CNNModel, Thompson


class CNNEpsilon(BanditAgent):
    """A CNN with ε-greedy exploration."""

    name, model_type, rule_type = "cnn-epsilon", CNNModel, EpsilonGreedy


class EENet(BanditAgent):
    """An MLP, plus a second network's forecast of its error (Ban et al. 2022)."""

    name, model_type, rule_type = "ee-net", EENetModel, UpperBound


MODELS: dict[str, type[Model]] = {
    "cnn": CNNModel,
    "neural": MLPModel,
    "lin": LinearModel,
    "kernel": RBFModel,
    "cntk": TangentModel,
}
RULES: dict[str, type[Rule]] = {
    "ucb": UpperBound,
    "ts": Thompson,
    "epsilon": EpsilonGreedy,
    "greedy": Greedy,
    "squarecb": SquareCB,
}


def _pair(model: str, rule: str) -> type[BanditAgent]:
    """The class above that pairs this model and this rule, or else a new one."""
    name = f"{model}-{rule}"
    for cls in BanditAgent.__subclasses__():
        if (vars(cls)["name"], cls.__module__) == (name, __name__):
            return cls
    parts = {"name": name, "model_type": MODELS[model], "rule_type": RULES[rule]}
    new: Any = type(name.title().replace("-", ""), (BanditAgent,), parts)
    globals()[new.__name__] = new  # Where pickle looks for it.
    return new


AGENTS = {f"{model}-{rule}": _pair(model, rule) for model in MODELS for rule in RULES}
AGENTS |= {"ee-net": EENet, "beta-ts": BetaTS, "random": RandomAgent}


def make(
    name: str, observation_space: spaces.Space, action_space: spaces.Space, **options: Any
) -> BanditAgent:
    """Build the agent called `name`. The options are those of `BanditAgent`."""
    if name not in AGENTS:
        raise ValueError(f"there is no agent {name!r}; the agents are {', '.join(AGENTS)}")
    return AGENTS[name](observation_space, action_space, **options)


def load(
    path: str | os.PathLike[str],
    *,
    seed: int | None = None,
    device: str | torch.device | None = None,
    backbone: str | torch.nn.Module | None = None,
    network: torch.nn.Module | None = None,
) -> BanditAgent:
    """Read a saved agent. Nothing is imported, so your own class must be defined already.

    Args:
        seed: Draw actions from a new generator with this seed.
        backbone, network: The modules of your own that the agent was made with.
    """
    with own_modes(torch.device("cpu")):
        header, state = migrations.upgrade(*format.read(path))
    cls, settings = _saved_class(header, path), header["settings"]
    for name, module in {"backbone": backbone, "network": network}.items():
        if module is None and name in header["modules"]:
            raise ValueError(f"{path} was saved with your own module: pass it again as {name}=")
        if module is not None and name not in header["modules"] and not header.get(name):
            raise ValueError(f"{path} was not saved with a {name} of yours: leave out {name}=")
        settings |= {} if module is None else {name: module}
    if device is None and settings["device"] != "cpu" and find_device("auto").type == "cpu":
        device = "auto"
    settings["device"] = device or settings["device"]

    agent = cls.__new__(cls)
    vars(agent).update(header["attributes"])
    fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in header["layout"].items()}
    items = ItemTable(**state["items"]) if state["items"] else None
    if items is not None and not len(items.rows) == len(items.keys) == len(fields["ids"]):
        raise ValueError(f"{path}: the catalogue's tensors do not have a row for each of its ids")
    try:
        agent.assemble(Layout(**fields), items, cls.presets[0], settings, seed=0, strict=False)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    if agent.encoder.backbone and agent.encoder.backbone.fingerprint != header["backbone"]:
        raise ValueError(f"the backbone's weights are not those that {path} was saved with")
    try:
        _restore(agent, state)
    except (KeyError, IndexError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise ValueError(f"{path} does not fit this {cls.name}'s parts: {cause}") from error
    if seed is not None:
        agent.reseed(seed)
    return agent


def _restore(agent: BanditAgent, state: State) -> None:
    """A model of the user's own may reshape its state at will. Ours are checked, and then tried."""
    task, is_ours = agent.task, agent.model_type.__module__.startswith("agents.")
    if is_ours:
        sizes = {each.row_size - each.visitor_size for each in (task, task.of_looks())}
        places = PlaceLearner(task).state() if state["places"] else None
        check_shapes(state, agent.state() | {"places": places}, sizes)
    agent.restore(state)
    if is_ours:
        row = np.zeros((1, task.row_size), np.float32)
        inputs = Inputs.of(*np.hsplit(row, [task.row_size - task.visitor_size]))
        inner = getattr(agent.model, "inner", agent.model)
        with own_modes(agent.device):
            for model in [agent.model, *([inner.clicks] if isinstance(inner, Switch) else [])]:
                model.predict(inputs, task.needs_width)


def _saved_class(header: dict[str, Any], path: str | os.PathLike[str]) -> type[BanditAgent]:
    """The class that saved the file. A script's classes are in `__main__` only while it runs."""
    name, (module, _, qualname) = header["agent"], header["class"].partition(":")
    if name in AGENTS and module in ("", __name__):
        return AGENTS[name]
    alike = {
        cls.__module__: cls
        for cls in _subclasses(BanditAgent)
        if cls.name == name and qualname in ("", cls.__qualname__) and cls.__module__ != __name__
    }
    if module in alike:
        return alike[module]
    if len(alike) == 1 and (module in ("", "__main__") or "__main__" in alike):
        return alike.popitem()[1]
    raise ValueError(
        f"{path} holds the agent {header['class'] or name}: import that class before loading it"
    )


def _subclasses(cls: type[BanditAgent]) -> Iterator[type[BanditAgent]]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
