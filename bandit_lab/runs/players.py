"""Making an agent from its name: one of ours, one of stable-baselines3's, or the user's class."""

import inspect
import json
from dataclasses import asdict, fields, is_dataclass
from importlib import import_module
from typing import Any

import gymnasium as gym

import agents
from bandit_lab.runs.environments import import_by_name, keywords
from bandit_lab.runs.rules import hint

SB3 = {"sb3-ppo": "PPOAgent", "sb3-a2c": "A2CAgent", "sb3-dqn": "DQNAgent"}


def agent_class(name: str) -> Any:
    if name in agents.AGENTS:
        return agents.AGENTS[name]
    if name in SB3:
        return getattr(import_module("bandit_lab.runs.sb3"), SB3[name])
    module, _, attribute = name.partition(":")
    if not (module and attribute):
        raise ValueError(f"unknown agent {name!r}; {hint(name, [*agents.AGENTS, *SB3])}")
    cls = getattr(import_by_name(module), attribute, None)
    if not (drives(cls) or (hasattr(cls, "act") and hasattr(cls, "observe"))):
        raise ValueError(f"{module} has no class {attribute} with the methods act and observe")
    return cls


def drives(cls: Any) -> bool:
    """Whether the agent steps the environment itself, in `play(env, seed)`."""
    return callable(getattr(cls, "play", None))


def can_save(cls: Any) -> bool:
    """Whether the agent has checkpoints and propensities."""
    return isinstance(cls, type) and issubclass(cls, agents.BanditAgent) and not drives(cls)


def agent_keys(name: str) -> set[str]:
    """The settings that the agent takes."""
    cls = agent_class(name)
    keys = set(keywords(cls)) - set(list(inspect.signature(cls).parameters)[:2])
    if hasattr(cls, "Settings"):
        keys |= {field.name for field in fields(cls.Settings)}
    return keys - {"seed", "preset", "observation_space", "action_space"}


def check_preset(name: str, preset: str) -> None:
    presets = getattr(agent_class(name), "presets", ["default"])
    if preset not in presets:
        raise ValueError(f"{name} has no preset {preset!r}; it has: {', '.join(presets)}")


def make_agent(name: str, env: gym.Env, preset: str, settings: dict[str, Any], seed: int) -> Any:
    cls = agent_class(name)
    extra = accepted_by(cls, seed=seed, preset=preset)
    try:
        return cls(env.observation_space, env.action_space, **extra, **settings)
    except TypeError as error:
        raise ValueError(str(error)) from error


def accepted_by(cls: Any, **offered: Any) -> dict[str, Any]:
    return {key: value for key, value in offered.items() if key in keywords(cls)}


def all_settings(agent: Any, overrides: dict[str, Any]) -> dict[str, Any]:
    """Every setting that the agent reports, as JSON holds it."""
    settings: Any = getattr(agent, "settings", None)
    reported = asdict(settings) if is_dataclass(type(settings)) else {}
    return json.loads(json.dumps(overrides | reported, default=str))
