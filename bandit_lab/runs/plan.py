"""Turning an experiment into its runs, and finding its mistakes before any of them starts."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from bandit_envs.wrappers import reward_delay
from bandit_lab.messages import say
from bandit_lab.runs.environments import env_keys, make_env
from bandit_lab.runs.experiment import Experiment
from bandit_lab.runs.grids import AgentGrid, Configuration, Grid
from bandit_lab.runs.players import Spaces, agent_class, agent_keys, check_preset, drives
from bandit_lab.runs.records import Run
from bandit_lab.runs.rules import Target, check_rules, scopes, values_for

MAX_RUNS = 100_000
Plan = dict[Target, list[Configuration]]


def plan(experiment: Experiment, remote: bool = False) -> list[Run]:
    """Every run, having built each configuration once. `remote`: the devices are elsewhere."""
    runs = _runs(experiment, remote)
    if experiment.checkup is not None:
        runs = sorted(_runs(experiment.baselines(), remote) + runs, key=lambda run: run.seed)
    return list({run.name: run for run in runs}.values())


def _runs(experiment: Experiment, remote: bool) -> list[Run]:
    for from_flag in (True, False):
        envs = experiment.env + ([] if from_flag else experiment.file_envs)
        rules = [rule for rule in experiment.env_rules if rule.from_flag == from_flag]
        check_rules(rules, {(env,): env_keys(env) for env in envs})

    late = set()

    @cache
    def task(env_id: str) -> tuple[Spaces, dict[str, Any], int]:
        chosen = values_for((env_id,), env_keys(env_id), experiment.env_rules)
        settings = {key: value for key, [value] in chosen.items()}
        rounds = settings.pop("rounds", experiment.rounds)
        with make_env(env_id, settings, rounds, experiment.seeds[0]) as env:
            spaces = Spaces(env.observation_space, env.action_space)
        if reward_delay(env):
            late.add(env_id)
        return spaces, settings, env.rounds

    runs = []
    found = configure(experiment, experiment.env, lambda target: task(target[0])[0], remote)
    for env_id, agent in [t for t in found if t[0] in late and drives(agent_class(t[1]))]:
        if len(found) == 1:
            raise ValueError(f"{agent} cannot take the late rewards of {env_id}")
        say(f"{agent} cannot take the late rewards of {env_id}: skipped there.")
        del found[env_id, agent]
    # Seed by seed, so that a sweep cut short has already tried every setting.
    for seed, (env_id, agent) in itertools.product(experiment.seeds, found):
        _, env_settings, rounds = task(env_id)
        for configuration in found[env_id, agent]:
            run = Run(
                env=env_id,
                env_settings=env_settings,
                agent=agent,
                preset=experiment.preset,
                overrides=configuration.overrides,
                settings=configuration.settings,
                rounds=rounds,
                delay=experiment.delay,
                seed=seed,
            )
            runs.append(run)
    return runs


def configure(
    experiment: Experiment,
    envs: list[str],
    spaces: Callable[[Target], Spaces],
    remote: bool = False,
) -> Plan:
    """The configurations of each `(env, agent)`, or of each `(agent,)` if there are no `envs`."""
    targets = _targets(envs, experiment.agent)
    in_file = _targets(
        envs and envs + experiment.file_envs, experiment.agent + experiment.file_agents
    )
    _check_names(experiment, targets, in_file)

    grids, estimate = {}, 0
    for target in targets:
        given = spaces(target), experiment.preset, grid_for(experiment, target), remote
        with _about(target):
            grids[target] = AgentGrid(target[-1], *given)
            estimate += grids[target].estimate()
        _check_size(estimate * len(experiment.seeds))

    found: Plan = {target: [] for target in targets}
    count = 0
    for target, grid in grids.items():
        with _about(target):
            for configuration in grid.configurations():
                found[target].append(configuration)
                _check_size(count := count + len(experiment.seeds))

    left_out = {scope for target in in_file if target not in found for scope in scopes(target)}
    for rule in experiment.agent_rules:
        reached = [(t, c) for t in found if rule.scope in scopes(t) for c in found[t]]
        idle = all(rule.name in configuration.skipped for _, configuration in reached)
        if idle and (rule.from_flag or rule.scope not in left_out):
            target, configuration = reached[0]
            with _about(target):
                raise ValueError(grids[target].reason(rule.name, configuration))
    _say_skipped(found)
    return found


def grid_for(experiment: Experiment, target: Target) -> Grid:
    """The values that the experiment offers for each setting."""
    takes_device = experiment.device and "device" in agent_keys(target[-1])
    device: Grid = {"device": [experiment.device]} if takes_device else {}
    rules = experiment.agent_rules
    return device | values_for(target, {rule.name for rule in rules}, rules)


def _targets(envs: list[str], agents: list[str]) -> list[Target]:
    return list(itertools.product(envs, agents) if envs else zip(agents))


def _check_names(experiment: Experiment, targets: list[Target], in_file: list[Target]) -> None:
    for agent in experiment.agent:
        check_preset(agent, experiment.preset)
        if experiment.delay and drives(agent_class(agent)):
            raise ValueError(f"{agent} cannot take late rewards; leave out --delay")
    for from_flag, reached in ((True, targets), (False, in_file)):
        rules = [rule for rule in experiment.agent_rules if rule.from_flag == from_flag]
        names = [rule.name for rule in rules]
        check_rules(rules, {target: agent_keys(target[-1], names) for target in reached})


def _check_size(count: int) -> None:
    if count > MAX_RUNS:
        raise ValueError(f"that is {count:,} runs or more, and the limit is {MAX_RUNS:,}")


def _say_skipped(found: Plan) -> None:
    """A line for each key. An agent that skips it everywhere is named alone."""
    for key in dict.fromkeys(key for some in found.values() for c in some for key in c.skipped):
        skips = {target: [key in c.skipped for c in found[target]] for target in found}
        names = []
        for target in (target for target in found if any(skips[target])):
            if all(all(skips[other]) for other in found if other[-1] == target[-1]):
                names.append(target[-1])
            else:
                names.append(("" if all(skips[target]) else "some runs of ") + _spell(target))
        say(f"{key} has no effect on {', '.join(dict.fromkeys(names))}: skipped there.")


def _spell(target: Target) -> str:
    return " on ".join(reversed(target))


@contextmanager
def _about(target: Target) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{_spell(target)}: {error}") from error
