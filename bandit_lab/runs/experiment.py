"""What the user asked for: the flags, laid over an optional TOML file."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bandit_lab.runs.rules import Rule

SAMPLE_ENV = "MnistBandit-v0"
LISTS = {"env": str, "agent": str, "seeds": int}
SINGLES = {"preset": str, "rounds": int, "delay": int, "device": str, "keep_agents": bool}
TABLES = ("env_set", "set", "grid")


@dataclass
class Experiment:
    env: list[str] = field(default_factory=list)
    agent: list[str] = field(default_factory=lambda: ["cnn-ucb"])
    seeds: list[int] = field(default_factory=lambda: [0])
    preset: str = "default"
    rounds: int | None = None
    delay: int = 0
    device: str | None = None
    keep_agents: bool = True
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
        experiment = cls(file_envs=written.get("env", []), file_agents=written.get("agent", []))
        experiment._take(written, from_flag=False)
        experiment._take(flags, from_flag=True)
        experiment.names_env = bool(experiment.env)
        if not experiment.env:
            experiment.env = [SAMPLE_ENV]
            experiment.uses_sample = all(rule.name != "split" for rule in experiment.env_rules)
        if experiment.uses_sample:
            experiment.env_rules.append(Rule("split", ["sample"]))
        experiment._check()
        return experiment

    def _take(self, options: dict[str, Any], from_flag: bool) -> None:
        for key in [*LISTS, *SINGLES]:
            if (value := options.get(key)) is not None:
                setattr(self, key, list(dict.fromkeys(value)) if key in LISTS else value)
        env_set, fixed, grid = (options.get(key) or [] for key in TABLES)
        self.env_rules += [Rule(key, [value], from_flag) for key, value in env_set]
        self.agent_rules += [Rule(key, [value], from_flag) for key, value in fixed]
        self.agent_rules += [Rule(key, values, from_flag) for key, values in grid]

    def _check(self) -> None:
        if not self.agent or not self.seeds:
            raise ValueError("give at least one agent and one seed")
        for name, value, least in [
            ("rounds", self.rounds, 1),
            ("delay", self.delay, 0),
            ("seeds", min(self.seeds), 0),
        ]:
            if value is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, not {value}")
        for rule in self.agent_rules:
            if not isinstance(rule.values, list) or not rule.values:
                raise ValueError(f"the grid of {rule.key} must be a list of values, like [0.1, 1]")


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
        elif key in LISTS:
            options[key] = [value] if isinstance(value, str) else value
            if type(options[key]) is not list or set(map(type, options[key])) - {LISTS[key]}:
                raise ValueError(f"{file}: {key} must be a list of {LISTS[key].__name__}")
        elif key in SINGLES:
            options[key] = value
            if type(value) is not SINGLES[key]:
                raise ValueError(f"{file}: {key} must be of type {SINGLES[key].__name__}")
        else:
            known = ", ".join([*LISTS, *SINGLES, *(f"[{table}]" for table in TABLES)])
            raise ValueError(f"{file}: {spelling!r} is not one of {known}")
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
