"""Turning an experiment into its runs, and finding its mistakes before any of them starts."""

import itertools
import math
import warnings
from collections.abc import Iterator
from typing import Any

from bandit_lab.runs.environments import Horizon, env_keys, make_env
from bandit_lab.runs.experiment import Experiment
from bandit_lab.runs.players import (
    agent_class,
    agent_keys,
    all_settings,
    check_preset,
    drives,
    make_agent,
)
from bandit_lab.runs.records import Run
from bandit_lab.runs.rules import Target, check_rules, values_for

MAX_RUNS = 100_000
Grid = dict[str, list[Any]]


def plan(experiment: Experiment, remote: bool = False) -> list[Run]:
    """Every run, having built each configuration once. `remote`: the devices are elsewhere."""
    grids = agent_grids(experiment)
    if (count := count_settings(grids) * len(experiment.seeds)) > MAX_RUNS:
        raise ValueError(f"that is {count:,} runs, and the limit is {MAX_RUNS:,}")

    runs = {}
    for env_id in experiment.env:
        chosen = values_for((env_id,), env_keys(env_id), experiment.env_rules)
        env_settings = {key: value for key, [value] in chosen.items()}
        rounds = env_settings.pop("rounds", experiment.rounds)
        with make_env(env_id, env_settings, rounds, experiment.seeds[0]) as env:
            for agent in experiment.agent:
                for overrides in combinations(grids[env_id, agent]):
                    resolved = _resolve(agent, env, experiment.preset, overrides, remote)
                    for seed in experiment.seeds:
                        run = Run(
                            env=env_id,
                            env_settings=env_settings,
                            agent=agent,
                            preset=experiment.preset,
                            overrides=overrides,
                            settings=resolved,
                            rounds=env.rounds,
                            delay=experiment.delay,
                            seed=seed,
                        )
                        runs[run.name] = run
    # Seed by seed, so that a sweep cut short has already tried every setting.
    return sorted(runs.values(), key=lambda run: experiment.seeds.index(run.seed))


def agent_grids(experiment: Experiment) -> dict[Target, Grid]:
    """The values that the experiment gives each setting, for each environment and agent."""
    _check_names(experiment)
    grids: dict[Target, Grid] = {}
    for env_id, agent in itertools.product(experiment.env, experiment.agent):
        keys = agent_keys(agent)
        device = {"device": [experiment.device]} if experiment.device and "device" in keys else {}
        grids[env_id, agent] = device | values_for((env_id, agent), keys, experiment.agent_rules)
    return grids


def count_settings(grids: dict[Target, Grid]) -> int:
    return sum(math.prod(map(len, grid.values())) for grid in grids.values())


def combinations(grid: Grid) -> Iterator[dict[str, Any]]:
    """
    >>> list(combinations({"nu": [1, 2], "lam": [3]}))
    [{'nu': 1, 'lam': 3}, {'nu': 2, 'lam': 3}]
    """
    for values in itertools.product(*grid.values()):
        yield dict(zip(grid, values, strict=True))


def _check_names(experiment: Experiment) -> None:
    for agent in experiment.agent:
        check_preset(agent, experiment.preset)
        if experiment.delay and drives(agent_class(agent)):
            raise ValueError(f"{agent} cannot take late rewards; leave out --delay")
    for from_flag in (True, False):
        envs = experiment.env + ([] if from_flag else experiment.file_envs)
        agents = experiment.agent + ([] if from_flag else experiment.file_agents)
        of_envs: dict[Target, set[str]] = {(env,): env_keys(env) for env in envs}
        of_agents: dict[Target, set[str]] = {(e, a): agent_keys(a) for e in envs for a in agents}
        check_rules([r for r in experiment.env_rules if r.from_flag == from_flag], of_envs)
        check_rules([r for r in experiment.agent_rules if r.from_flag == from_flag], of_agents)


def _resolve(
    name: str, env: Horizon, preset: str, overrides: dict[str, Any], remote: bool
) -> dict[str, Any]:
    """All the settings of an agent with these overrides, or the reason that there is none."""
    here = overrides | ({"device": "cpu"} if remote and "device" in overrides else {})
    try:
        with warnings.catch_warnings(action="ignore"):  # The runs themselves will warn.
            settings = all_settings(make_agent(name, env, preset, here, seed=0), overrides)
    except ValueError as error:
        raise ValueError(f"{name} on {env.spec.id if env.spec else env}: {error}") from error
    return settings | {key: overrides[key] for key in ["device"] if key in overrides}
