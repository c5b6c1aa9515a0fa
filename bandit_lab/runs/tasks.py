"""What planning needs to know of an environment, found by making it once."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

import agents
from bandit_envs.wrappers import reward_delay
from bandit_lab.runs.data import data_digest
from bandit_lab.runs.environments import env_keys, make_env
from bandit_lab.runs.experiment import Experiment
from bandit_lab.runs.players import Spaces, agent_class, drives
from bandit_lab.runs.rules import values_for

TRIAL_ROUNDS = 100


class Task(NamedTuple):
    env: str
    settings: dict[str, Any]
    rounds: int
    data: str
    spaces: Spaces
    late: bool
    has_right_arm: bool

    def obstacle(self, agent: str, told: bool) -> str:
        """Why the agent can't play here, or "" if it can."""
        if self.late and drives(agent_class(agent)):
            return f"{agent} cannot take the late rewards of {self.env}"
        if told and not self.has_right_arm:
            return f"--told needs one arm that pays 1 and others that pay 0, unlike in {self.env}"
        return ""


class _AnyArm:
    """Plays a random arm of those allowed: one arm's rewards say little of the others'."""

    def __init__(self, arms: Any) -> None:
        self._every, self._rng = np.ones(arms.n), np.random.default_rng(0)

    def act(self, arms: Any, explore: bool, mask: np.ndarray | None = None) -> int:
        return int(self._rng.choice(np.flatnonzero(self._every if mask is None else mask)))


def inspect_task(env_id: str, experiment: Experiment) -> Task:
    chosen = values_for((env_id,), env_keys(env_id), experiment.env_rules)
    settings = {key: value for key, [value] in chosen.items()}
    rounds = settings.pop("rounds", experiment.rounds)
    with make_env(env_id, settings, rounds, experiment.seeds[0]) as env:
        trial = islice(
            agents.play(env, _AnyArm(env.action_space), seed=0, learn=False), TRIAL_ROUNDS
        )
        has_right_arm = bool(experiment.told) and all(played.has_right_arm for played in trial)
        data, spaces = data_digest(env, settings), Spaces(env.observation_space, env.action_space)
    return Task(env_id, settings, env.rounds, data, spaces, reward_delay(env) > 0, has_right_arm)
