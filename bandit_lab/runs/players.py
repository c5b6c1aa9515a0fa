"""Making an agent from its name: one of ours, one of stable-baselines3's, or the user's class."""

import inspect
import json
from collections.abc import Iterable
from dataclasses import asdict, fields, is_dataclass
from difflib import get_close_matches
from importlib import import_module
from typing import Any, NamedTuple

import gymnasium as gym
from torch.nn import Module

import agents
from bandit_lab.runs.environments import import_by_name, keywords
from bandit_lab.runs.modules import build_modules
from bandit_lab.runs.rules import hint

SB3 = {"sb3-ppo": "PPOAgent", "sb3-a2c": "A2CAgent", "sb3-dqn": "DQNAgent"}
GPU_ONLY = "cuda_graphs"  # Whether this setting is in force depends on the machine.


class Spaces(NamedTuple):
    observation_space: gym.Space
    action_space: gym.Space


def agent_class(name: str) -> Any:
    if name in agents.AGENTS:
        return agents.AGENTS[name]
    if name in SB3:
        return getattr(import_module("bandit_lab.runs.sb3"), SB3[name])
    module, _, attribute = name.partition(":")
    if not (module and attribute):
        raise ValueError(f"unknown agent {name!r}; {hint(name, [*agents.AGENTS, *SB3])}")
    cls = getattr(import_by_name(module), attribute, None)
    if not (drives(cls) or _acts(cls)):
        raise ValueError(f"{module} has no class {attribute} with the methods act and observe")
    return cls


def drives(cls: Any) -> bool:
    """Whether the agent steps the environment itself, in `play(env, seed)`."""
    return callable(getattr(cls, "play", None)) and not _acts(cls)


def _acts(cls: Any) -> bool:
    return hasattr(cls, "act") and hasattr(cls, "observe")


def can_save(cls: Any) -> bool:
    """Whether the agent has checkpoints and propensities."""
    return isinstance(cls, type) and issubclass(cls, agents.BanditAgent)


def agent_keys(name: str, offered: Iterable[str] = ()) -> set[str]:
    """The settings that the agent may take.

    A `BanditAgent` knows its own only once it is built. So it may take those of any part, and it
    is left to refuse any that is `offered` and is no misspelling of one.
    """
    cls = agent_class(name)
    keys = set(keywords(cls)) - set(list(inspect.signature(cls).parameters)[:2])
    if can_save(cls):
        keys |= _declared(agents.Settings)
        keys |= {key for key in offered if not get_close_matches(key, keys, cutoff=0.75)}
    elif is_dataclass(settings := getattr(cls, "Settings", None)):
        keys |= {field.name for field in fields(settings)}
    return keys - {"seed", "preset", "observation_space", "action_space"}


def _declared(kind: type[agents.Settings]) -> set[str]:
    return set(kind.model_fields).union(*map(_declared, kind.__subclasses__()))


def exploration_keys(name: str) -> set[str]:
    """The settings of a `BanditAgent` that have no effect while it doesn't explore."""
    return {*agent_class(name).rule_type.model_fields, "floor"}


def check_preset(name: str, preset: str) -> None:
    presets = getattr(agent_class(name), "presets", ["default"])
    if preset not in presets:
        raise ValueError(f"{name} has no preset {preset!r}; it has: {', '.join(presets)}")


def make_agent(
    name: str, env: gym.Env | Spaces, preset: str, settings: dict[str, Any], seed: int
) -> Any:
    cls = agent_class(name)
    options = agent_options(cls, preset, settings, seed)
    try:
        return cls(env.observation_space, env.action_space, **options)
    except TypeError as error:
        raise ValueError(str(error)) from error


def agent_options(cls: Any, preset: str, settings: dict[str, Any], seed: int) -> dict[str, Any]:
    """The keywords to call the class with."""
    extra = {k: v for k, v in {"seed": seed, "preset": preset}.items() if k in keywords(cls)}
    return extra | settings | (build_modules(settings, seed) if can_save(cls) else {})


def all_settings(agent: Any, overrides: dict[str, Any]) -> dict[str, Any]:
    """Every setting that the agent reports, as JSON holds it. A module is the text naming it."""
    settings: Any = getattr(agent, "settings", None)
    if isinstance(agent, agents.BanditAgent):
        own = {k: overrides.get(k, "own") for k, v in settings.items() if isinstance(v, Module)}
        reported = overrides | dict(settings) | own
        if not reported.get(GPU_ONLY):  # So that a run has one name on every machine.
            reported.pop(GPU_ONLY, None)
    else:
        reported = overrides | (asdict(settings) if is_dataclass(type(settings)) else {})
    return json.loads(json.dumps(reported, default=str))
