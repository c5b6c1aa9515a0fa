"""What the user asked for: the flags, laid over an optional TOML file."""

import tomllib
from collections.abc import Iterator
from dataclasses import field, fields, replace
from pathlib import Path
from typing import Any, Literal

from pydantic.dataclasses import dataclass

from bandit_lab.runs import checkup
from bandit_lab.runs.rules import Rule
from bandit_lab.runs.validation import STRICT, Count, Whole, validated

SAMPLE_ENV = "MnistBandit-v0"
NAMES = ("env", "agent", "told")  # A file may give one without a list.
TABLES = ("env_set", "set", "grid")


@dataclass(config=STRICT)
class Options:
    """What a flag replaces in a file. The `TABLES` of the two are merged instead."""

    env: list[str] = field(default_factory=list)
    agent: list[str] = field(default_factory=lambda: ["cnn-ucb"])
    told: list[str] = field(default_factory=list)  # Agents that also play as a reference.
    seeds: list[Whole] = field(default_factory=lambda: [0])
    preset: str = "default"
    rounds: Count | None = None
    delay: Whole = 0
    device: str | None = None
    keep_agents: bool = True
    track: Literal["tensorboard"] | None = None
    checkup: list[str] | None = None  # Names of problems; an empty list stands for all.


OPTIONS = [option.name for option in fields(Options)]


@dataclass(config=STRICT)
class Experiment(Options):
    env_rules: list[Rule] = field(default_factory=list)
    agent_rules: list[Rule] = field(default_factory=list)
    names_env: bool = False
    uses_sample: bool = False
    # Flags may choose part of a file's experiment; its rules may still name the rest.
    file_envs: list[str] = field(default_factory=list)
    file_agents: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, file: Path | None, flags: dict[str, Any]) -> "Experiment":
        written = _read_toml(file) if file else {}
        given: dict[str, Any] = _options(written) | _options(flags)
        if "checkup" in given:
            if given.get("env"):
                raise ValueError("--checkup chooses its own environments; leave out --env")
            given.setdefault("seeds", checkup.SEEDS)
            given.setdefault("keep_agents", False)
            given["env"] = checkup.problem_ids(given["checkup"])
        experiment = validated(cls, given)
        experiment.file_envs = written.get("env", [])
        experiment.file_agents = written.get("agent", [])
        experiment._add_rules(written, from_flag=False)
        experiment._add_rules(flags, from_flag=True)
        for key in ("env", "agent", "told", "seeds"):
            setattr(experiment, key, list(dict.fromkeys(getattr(experiment, key))))
        if flags.get("agent") and not flags.get("told"):  # Flags may choose part of a file.
            experiment.told = [name for name in experiment.told if name in experiment.agent]
        experiment.names_env = bool(experiment.env)
        if not experiment.env:
            experiment.env = [SAMPLE_ENV]
            experiment.uses_sample = all(rule.name != "split" for rule in experiment.env_rules)
        if experiment.uses_sample:
            experiment.env_rules.append(Rule("split", ["sample"]))
        experiment._check()
        return experiment

    def baselines(self) -> "Experiment":
        """What a check-up adds: random play and the simple agents, all on their defaults."""
        names = [checkup.RANDOM, *checkup.BASELINES]
        return replace(self, agent=names, told=[], preset="default", agent_rules=[], file_agents=[])

    def _add_rules(self, options: dict[str, Any], from_flag: bool) -> None:
        env_set, fixed, grid = (options.get(key) or [] for key in TABLES)
        self.env_rules += [Rule(key, [value], from_flag) for key, value in env_set]
        self.agent_rules += [Rule(key, [value], from_flag) for key, value in fixed]
        self.agent_rules += [Rule(key, values, from_flag) for key, values in grid]

    def _check(self) -> None:
        if not self.agent or not self.seeds:
            raise ValueError("give at least one agent and one seed")
        for name in set(self.told) - set(self.agent):
            raise ValueError(f"told names {name}, which is not among the agents")
        for rule in self.agent_rules:
            if not isinstance(rule.values, list) or not rule.values:
                raise ValueError(f"the grid of {rule.key} must be a list of values, like [0.1, 1]")


def _options(given: dict[str, Any]) -> dict[str, Any]:
    return {key: given[key] for key in OPTIONS if given.get(key) is not None}


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{file} is not TOML in UTF-8: {error}") from error
    options: dict[str, Any] = {}
    for spelling, value in written.items():
        key = spelling.replace("-", "_")
        if key in TABLES and isinstance(value, dict):
            options[key] = list(_flatten(value))
        elif key == "checkup" and isinstance(value, bool):
            options[key] = [] if value else None
        elif key in OPTIONS:
            options[key] = [value] if key in NAMES and isinstance(value, str) else value
        else:
            known = ", ".join([*OPTIONS, *(f"[{table}]" for table in TABLES)])
            raise ValueError(f"{file}: {spelling!r} is not one of {known}")
    try:
        validated(Options, _options(options))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from error
    return options


def _flatten(table: dict[str, Any], scope: str = "") -> Iterator[tuple[str, Any]]:
    """
    >>> list(_flatten({"lam": 1, "cnn-ucb": {"nu": 2}}))
    [('lam', 1), ('cnn-ucb.nu', 2)]
    """
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{scope}{key}.")
        else:
            yield scope + key, value
