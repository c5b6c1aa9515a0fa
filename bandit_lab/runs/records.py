"""A run, the record of what happened in it, and the record's format on disk."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

FORMAT = 1
RECORD, AGENT, ERROR, LOCK = "run.json", "agent.safetensors", "error.txt", "run.lock"
# Release 0.1 played its networks with these values, and had no settings for them.
IMPLIED = {"balance": 0, "convolutions": 1, "ensemble": 1}


@dataclass(frozen=True)
class Run:
    """Everything that decides a run's result."""

    env: str
    env_settings: dict[str, Any]
    agent: str
    preset: str
    overrides: dict[str, Any]  # The settings that the user gave.
    settings: dict[str, Any]  # Every setting in force, the preset's included.
    rounds: int
    delay: int
    seed: int
    warm_start: dict[str, Any] | None = None  # A log to learn first; `settings` has its hash.
    identity: str = ""  # The hash in its folder's name, where that is known already.
    data: str = ""  # A hash of the user's files that the environment reads, if there are any.
    told: bool = False  # The agent is told the right arm after each round.

    @property
    def configuration(self) -> str:
        """Equal for runs that differ only in their seed."""
        ignored = ["seed", "overrides", "warm_start", "identity"]
        ignored += [key for key in ("data", "told") if not getattr(self, key)]
        return self.identity or digest({k: v for k, v in vars(self).items() if k not in ignored})

    @property
    def draws_seed(self) -> int:
        """The environment's. After a warm start it differs, as the log may be of this very seed."""
        return self.seed + (int(self.warm_start["digest"], 16) << 33 if self.warm_start else 0)

    @property
    def name(self) -> str:
        """The run's folder. Different runs have different names, so none overwrites another."""
        return file_name(f"{self.env}_{self.agent}_{self.configuration}_seed{self.seed}")

    def __str__(self) -> str:
        parts = [
            self.env,
            self.agent,
            "told" * self.told,
            spell(self.overrides),
            f"seed {self.seed}",
        ]
        return " ".join(filter(None, parts))


@dataclass
class Record:
    """A run as far as it has been played. `regrets` are each round's, NaN where unknown."""

    run: Run
    versions: dict[str, str] = field(default_factory=dict)
    threads: int = 1
    seconds: float = 0.0
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    regrets: list[float] = field(default_factory=list)
    propensities: list[float] = field(default_factory=list)  # Only a BanditAgent has them.
    folder: Path = Path()  # Where it was read from.

    @property
    def played(self) -> int:
        return len(self.actions)

    @property
    def finished(self) -> bool:
        return self.played == self.run.rounds

    def add(
        self, action: int, reward: float, regret: float, propensity: float | None = None
    ) -> None:
        self.actions.append(int(action))
        self.rewards.append(float(reward))
        self.regrets.append(float(regret))
        if propensity is not None:
            self.propensities.append(propensity)

    def to_json(self) -> str:
        regrets = [None if np.isnan(regret) else regret for regret in self.regrets]
        run = {key: value for key, value in asdict(self.run).items() if key != "identity"}
        kept = {key: value for key, value in vars(self).items() if key != "folder"}
        return json.dumps({"format": FORMAT, **kept, "run": run, "regrets": regrets})

    @classmethod
    def read(cls, path: Path) -> "Record":
        try:
            fields = dict(json.loads(path.read_bytes()))
            if (version := fields.pop("format")) == FORMAT:
                return cls._checked(fields, path.parent)
            if not isinstance(version, int):
                raise ValueError(f"its format is {version!r:.40}")
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ValueError(
                f"{path} is damaged, or is another program's ({_cause(error)}); "
                "delete it to run it again"
            ) from error
        raise ValueError(f"{path} has format {version}, not {FORMAT}; upgrade cnn-ucb to read it")

    @classmethod
    def _checked(cls, fields: dict[str, Any], folder: Path) -> "Record":
        fields["run"] |= {"identity": identity_of(folder)}
        fields["regrets"] = np.array(fields["regrets"], dtype=float).tolist()  # null is NaN.
        record = _RECORD_TYPES.validate_python(fields | {"folder": folder})
        if not record.played == len(record.rewards) == len(record.regrets):
            raise ValueError("its actions, rewards and regrets differ in number")
        if record.run.rounds < max(1, record.played):
            raise ValueError(f"it holds {record.played:,} of {record.run.rounds:,} rounds")
        if record.propensities and record.versions.get("cnn-ucb", "").startswith("0.1."):
            record.run.settings.update(IMPLIED | record.run.settings)
        return record


_RECORD_TYPES = TypeAdapter(Record)


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"it has no {error}" if isinstance(error, KeyError) else str(error)


def digest(facts: Any) -> str:
    facts = json.loads(json.dumps(facts), parse_int=float)  # nu=1 is nu=1.0.
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:10]


def identity_of(folder: Path) -> str:
    """The hash in a run's folder's name, unless it has been renamed."""
    found = re.search(r"_([0-9a-f]{10})_seed\d+$", folder.absolute().name)
    return found[1] if found else ""


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]", "-", text)


def spell(settings: dict[str, Any]) -> str:
    """
    >>> spell({"nu": 0.5, "loss": "squared"})
    'loss=squared nu=0.5'
    """
    return " ".join(f"{key}={value}" for key, value in sorted(settings.items()))


def run_folders(folder: Path) -> list[Path]:
    """The folder of every run at or under `folder` that has been started."""
    if not folder.is_dir():
        raise NotADirectoryError(f"there is no folder {folder}; give the --out of train.py")
    return sorted({file.parent for name in (RECORD, LOCK, ERROR) for file in folder.rglob(name)})


def finished_records(folder: Path, missing: list[str]) -> Iterator[Record]:
    """The finished runs under `folder`. Each of the others gets a line in `missing`."""
    for run in run_folders(folder):
        try:
            record = Record.read(run / RECORD) if (run / RECORD).exists() else None
        except (ValueError, OSError) as error:
            missing.append(str(error))
            continue
        if record and record.finished:
            yield record
        elif (run / ERROR).exists():
            missing.append(f"{run} failed; see its {ERROR}")
        else:
            missing.append(f"{run} is unfinished, at round {record.played if record else 0:,}")
