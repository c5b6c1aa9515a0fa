"""An agent together with what it has taken from logs, and warm starts."""

import json
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

import agents
from bandit_envs import Catalogue
from bandit_envs.readers.catalogues import Listing
from bandit_envs.readers.pictures import SIZE
from bandit_lab.logs.cells import kind_of_number
from bandit_lab.logs.encoding import Encoding
from bandit_lab.logs.history import History
from bandit_lab.logs.ids import log_ids, lookalikes
from bandit_lab.logs.items import arm_fingerprints
from bandit_lab.logs.log import Log, as_log
from bandit_lab.logs.rounds import Rounds
from bandit_lab.logs.teaching import rounds_for, teach


class Learnt(NamedTuple):
    rows: int
    skipped: int  # Rows that had been learnt before.

    @classmethod
    def of(cls, log: Log, new: Log) -> "Learnt":
        """With a warning, if only some rows of the log were new."""
        if skipped := len(log) - len(new):
            message = f"{log.path}: skipped {skipped:,} of {len(log):,} rows, learnt already"
            warnings.warn(message, stacklevel=3)
        return cls(len(new), skipped)


class Policy:
    """An `agent`, how it reads a log's columns, and which rows it has learnt.

    The last two are attached to the agent, so whatever saves or loads the agent keeps them.
    """

    def __init__(self, agent: Any, encoding: Encoding | None = None) -> None:
        attached = getattr(agent, "attachments", {}).get("policy", {})
        self.agent, self.history = agent, History(**attached.get("history", {}))
        if encoding is None and attached.get("encoding"):
            encoding = Encoding.from_dict(attached["encoding"])
        self.encoding = encoding and replace(encoding, stock=self._stock)

    @property
    def rounds(self) -> int:
        """How many of the agent's rounds came from logs."""
        return self.history.rounds

    @property
    def learnt_until(self) -> float:
        return self.history.until

    @property
    def history_is_known(self) -> bool:
        return self.agent.rounds == self.rounds

    def read(self, log: Log) -> Rounds:
        """The log as this agent's observations, or an error if it doesn't fit them."""
        return rounds_for(self.agent.layout, log, self.encoding)

    def learn(self, log: Any) -> Learnt:
        """Observe, in order of time, the rows that have not been learnt. New arms are added."""
        log = as_log(log)
        new = self.history.new_rows(log)
        if len(new):
            # Kept, so that each action stays the same arm in a later log.
            encoding = self.encoding or Encoding.unscaled(log, self.agent.layout)
            encoding.encode_context(new.context.take(slice(1)))  # Refuse before any change.
            self.agent.model.check(new.rewards)
            self._make_room(new, encoding)
            self._learn(new, self.read(new))
        return Learnt.of(log, new)

    def save(self, path: str | Path) -> None:
        """Write one file, which `load_policy` and `agents.load` both read."""
        self._attach()
        self.agent.save(path)
        _notes_path(Path(path)).unlink(missing_ok=True)

    def changed_items(self, arms: Listing | None) -> dict[int, str]:
        """The rows of these arms that the agent's catalogue lacks, with their fingerprints."""
        known = self.encoding.items if self.encoding else None
        if arms is None or known is None:
            return {}
        prints = enumerate(arm_fingerprints(arms))
        return {row: found for row, found in prints if known.get(arms.ids[row]) != found}

    def new_arms(self, log: Log, encoding: Encoding | None) -> list[str]:
        """The log's ids that the agent lacks. None may be a known one in another spelling."""
        known = (encoding and encoding.arm_ids) or log_ids(self.agent.layout.ids)
        lacking = set(log.offers.ids).difference(known or log.offers.ids)
        new = [name for name in log.offers.ids if name in lacking]
        rivals = set(known).difference(log.arms.ids if log.arms else ())
        if new and (complaint := lookalikes(new, rivals, log.path)):
            if not log.arms:
                raise ValueError(complaint)
            warnings.warn(complaint, stacklevel=2)  # Those of an arms file are taken as they are.
        return new

    def _stock(self, arms: Listing) -> np.ndarray:
        """Put new and changed arms into the agent's catalogue, and return every arm's row."""
        assert self.encoding
        if changed := self.changed_items(arms):
            catalogue = self.encoding.catalogue(arms.take(np.array(list(changed))))
            assert catalogue
            self.agent.add_items(catalogue.ids, self.agent.encode_items(catalogue))
            items = dict(zip(catalogue.ids, changed.values(), strict=True))
            self.encoding = replace(self.encoding, items=(self.encoding.items or {}) | items)
            self._attach()
        rows = {name: row for row, name in enumerate(self.agent.layout.ids)}
        return np.array([rows[name] for name in arms.ids])

    def _make_room(self, log: Log, encoding: Encoding) -> None:
        """Give the agent the arms of this log that it lacks."""
        new = self.new_arms(log, encoding)
        if encoding.items is not None and log.arms:
            self._stock(log.arms)
        elif new and encoding.arm_ids:
            try:
                self.agent.add_arms(len(new))
            except ValueError as error:
                remedy = "Warm-start another with an arms file that lists them"
                raise ValueError(f"{log.path} has new arms, but {error}. {remedy}") from None
            self.encoding = replace(encoding, arm_ids=[*encoding.arm_ids, *new])
            self._attach()
        elif new:
            try:
                self.agent.add_items(new, self.agent.encode_items(Catalogue(new)))
            except ValueError as error:
                raise ValueError(f"{log.path} has new arms {new[:12]}, but {error}") from None
        if self.encoding is None:
            rounds_for(self.agent.layout, log, encoding)
            self.encoding = encoding

    def _learn(self, log: Log, rounds: Rounds) -> None:
        teach(self.agent, log, rounds)
        self.history.add(log)
        self._attach()

    def _attach(self) -> None:
        encoding = self.encoding.to_dict() if self.encoding else None
        self.agent.attachments["policy"] = {
            "encoding": encoding,
            "history": dict(vars(self.history)),
        }


def warm_start(
    name: str | type[agents.BanditAgent], log: Any, *, picture_size: int = SIZE, **settings: Any
) -> Policy:
    """Make an agent that fits the log, and teach it every row. `name` may be its class.

    Here and in `evaluate`, a file or a data frame with the usual columns may stand for the log.
    """
    log = as_log(log)
    new = History().new_rows(log)
    encoding = Encoding.fit(new, picture_size)
    rounds = Rounds(new, encoding)
    make: Any = partial(agents.make, name) if isinstance(name, str) else name
    policy = Policy(make(rounds.observation_space, rounds.action_space, **settings), encoding)
    policy._learn(new, rounds)
    Learnt.of(log, new)
    return policy


def load_policy(path: str | Path, **options: Any) -> Policy:
    """Load a saved policy, or an agent that was saved alone. `options` go to `agents.load`."""
    agent, path = agents.load(path, **options), Path(path)
    if "policy" not in agent.attachments and _notes_path(path).exists():
        agent.attachments["policy"] = _read_notes(path)
    return Policy(agent)


def _read_notes(path: Path) -> dict[str, Any]:
    """Release 0.2 kept the encoding and the last row's time in a second file."""
    notes_path = _notes_path(path)
    try:
        notes = json.loads(notes_path.read_text(encoding="utf-8"))
        if notes["version"] != 1:
            raise ValueError(f"its version is {notes['version']}, and this one reads 1")
        encoding = notes["encoding"] and Encoding.from_dict(notes["encoding"]).to_dict()
        matches = notes["agent_hash"] == xxhash.xxh3_128_hexdigest(path.read_bytes())
        history = {}
        if notes["rounds"]:
            until = float(notes["learnt_until"])
            history = {"rounds": int(notes["rounds"]), "time_kind": kind_of_number(until)}
            history |= {"until": until, "unkeyed_until": until}
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{notes_path} is damaged or too new: {error}") from error
    if not matches:
        raise ValueError(
            f"{notes_path} was saved with another agent than {path}, whose inputs it may encode "
            "wrongly. Restore both from one backup, or warm-start again from your logs. "
            f"To open the agent alone, delete {notes_path.name}"
        )
    return {"encoding": encoding, "history": history}


def _notes_path(path: Path) -> Path:
    return path.with_name(path.name + ".log.json")
