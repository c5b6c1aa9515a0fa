"""What planning needs to know of an environment, found by making it once."""

from itertools import islice
from typing import Any, NamedTuple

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


def inspect_task(env_id: str, experiment: Experiment) -> Task:
    chosen = values_for((env_id,), env_keys(env_id), experiment.env_rules)
    settings = {key: value for key, [value] in chosen.items()}
    rounds = settings.pop("rounds", experiment.rounds)
    with make_env(env_id, settings, rounds, experiment.seeds[0]) as env:
        trial = islice(agents.play(env, None, seed=0, resume=[0] * TRIAL_ROUNDS), TRIAL_ROUNDS)
        has_right_arm = bool(experiment.told) and all(played.has_right_arm for played in trial)
        data, spaces = data_digest(env, settings), Spaces(env.observation_space, env.action_space)
    return Task(env_id, settings, env.rounds, data, spaces, reward_delay(env) > 0, has_right_arm)
