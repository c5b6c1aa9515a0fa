"""Making any registered environment from its id."""

import inspect
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from bandit_envs import ENVIRONMENTS
from bandit_lab.runs.rules import hint

DEFAULT_ROUNDS = 10_000


class Horizon(gym.Wrapper):
    """One episode of exactly `rounds` rounds, resetting an environment that ends sooner."""

    def __init__(self, env: gym.Env, rounds: int) -> None:
        super().__init__(env)
        self.rounds, self._played = rounds, 0

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._played = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        arms, reward, terminated, truncated, info = self.env.step(action)
        self._played += 1
        over = self._played >= self.rounds
        if (terminated or truncated) and not over:
            arms, _ = self.env.reset()
        return arms, reward, False, over, info


def make_env(env_id: str, settings: dict[str, Any], rounds: int | None, seed: int) -> Horizon:
    """`rounds=None` is the environment's default; `seed` is its `world_seed` unless that is set."""
    given: dict[str, Any] = {"world_seed": seed, "rounds": rounds}
    accepted = env_keys(env_id)
    extra = {key: value for key, value in given.items() if key in accepted and value is not None}
    try:
        env = gym.make(_spec(env_id), **extra | settings)
    except (TypeError, gym.error.Error) as error:
        raise ValueError(f"{env_id}: {str(error).partition(' was raised from')[0]}") from error
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise ValueError(f"{env_id} is no bandit: its actions are {env.action_space}, not Discrete")
    default = getattr(env.unwrapped, "rounds", None) or _spec(env_id).max_episode_steps
    return Horizon(env, rounds or settings.get("rounds") or default or DEFAULT_ROUNDS)


def keywords(maker: Any) -> dict[str, Any]:
    """The named arguments of a class or function with their defaults, through any **kwargs."""
    found: dict[str, Any] = {}
    for function in getattr(maker, "__mro__", [maker]):
        if function is object:
            break
        parameters = inspect.signature(function).parameters.values()
        named = (p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
        found = {p.name: p.default for p in named} | found
        if all(p.kind != p.VAR_KEYWORD for p in parameters):
            break
    return found


def env_keys(env_id: str) -> set[str]:
    """The arguments that the environment takes."""
    spec = _spec(env_id)
    maker = spec.entry_point
    return {*keywords(load_env_creator(maker) if isinstance(maker, str) else maker), *spec.kwargs}


def import_by_name(module: str) -> ModuleType:
    if not all(module.split(".")) or "/" in module or module.endswith(".py"):
        raise ValueError(f"before the colon goes a module's name, as for import, not {module!r}")
    return import_module(module)


def _spec(env_id: str) -> EnvSpec:
    module, _, name = env_id.rpartition(":")
    if module:
        import_by_name(module)
    if name not in gym.registry:
        known = get_close_matches(name, gym.registry) or list(ENVIRONMENTS)
        raise ValueError(f"unknown environment {name!r}; {hint(name, known)}")
    return gym.registry[name]
