"""Turning an experiment into its runs, and finding its mistakes before any of them starts."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from bandit_lab.messages import say
from bandit_lab.runs.environments import env_keys
from bandit_lab.runs.experiment import Experiment
from bandit_lab.runs.grids import AgentGrid, Configuration, Grid
from bandit_lab.runs.players import (
    Spaces,
    agent_class,
    agent_keys,
    can_save,
    check_preset,
    drives,
    exploration_keys,
)
from bandit_lab.runs.records import Run
from bandit_lab.runs.rules import Target, check_rules, scopes, values_for
from bandit_lab.runs.tasks import Task, inspect_task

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

    @cache
    def task(env_id: str) -> Task:
        return inspect_task(env_id, experiment)

    found = configure(experiment, experiment.env, lambda target: task(target[0]).spaces, remote)
    entries = [(env_id, agent, False) for env_id, agent in found]
    entries += [(env_id, agent, True) for env_id, agent in found if agent in experiment.told]
    obstacles = {entry: task(entry[0]).obstacle(*entry[1:]) for entry in entries}
    for told in {entry[-1] for entry in entries}:
        reasons = [reason for entry, reason in obstacles.items() if entry[-1] == told]
        if all(reasons):
            raise ValueError(reasons[0])
    for reason in dict.fromkeys(filter(None, obstacles.values())):
        say(f"{reason}: skipped there.")

    def configurations(target: Target, told: bool) -> list[Configuration]:
        if not told:
            return found[target]
        return _when_told(experiment, target, task(target[0]).spaces, remote)

    playable = {e: configurations(e[:2], told=e[2]) for e in entries if not obstacles[e]}

    # Seed by seed, so that a sweep cut short has already tried every setting.
    return [
        Run(
            env=env_id,
            env_settings=task(env_id).settings,
            agent=agent,
            preset=experiment.preset,
            overrides=configuration.overrides,
            settings=configuration.settings,
            rounds=task(env_id).rounds,
            delay=experiment.delay,
            seed=seed,
            data=task(env_id).data,
            told=told,
        )
        for seed, (env_id, agent, told) in itertools.product(experiment.seeds, playable)
        for configuration in playable[env_id, agent, told]
    ]


def _when_told(
    experiment: Experiment, target: Target, spaces: Spaces, remote: bool
) -> list[Configuration]:
    """A told agent never explores, so a grid of its exploration would repeat one run."""
    agent, grid = target[-1], grid_for(experiment, target)
    idle = [key for key in grid if key in exploration_keys(agent) and len(grid[key]) > 1]
    for key in idle:
        say(f"{key} has no effect on {_spell(target)} when it is told the arm: skipped there.")

    def build(values: Grid) -> list[Configuration]:
        return list(AgentGrid(agent, spaces, experiment.preset, values, remote).configurations())

    try:
        return build({key: values for key, values in grid.items() if key not in idle})
    except ValueError:  # The user's own rule may have no default.
        return build(grid | {key: grid[key][:1] for key in idle})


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
        if agent in experiment.told and not can_save(agent_class(agent)):
            raise ValueError(f"only a BanditAgent can be told the right arm, and {agent} is none")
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
