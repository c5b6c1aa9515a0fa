"""An agent together with what it has taken from logs, and warm starts."""

import json
import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from tqdm import tqdm

import agents
from agents.files import atomic_write
from agents.inputs.layout import Layout
from bandit_envs.readers.pictures import SIZE
from bandit_lab.logs.arms import NO_ARM
from bandit_lab.logs.encoding import Encoding
from bandit_lab.logs.log import Log
from bandit_lab.logs.rounds import Rounds

VERSION = 1


@dataclass
class Policy:
    """An `agent`, how it reads a log's columns, and the time of the last row that it learnt from.

    That time holds only while `agent.rounds` equals `rounds`, the count that came from logs.
    """

    agent: Any
    encoding: Encoding | None = None
    learnt_until: float = -math.inf
    rounds: int = 0

    @property
    def history_is_known(self) -> bool:
        return self.agent.rounds == self.rounds

    def read(self, log: Log) -> Rounds:
        """The log as this agent's observations, or an error if it doesn't fit them."""
        return rounds_for(self.agent.layout, log, self.encoding)

    def learn(self, log: Log) -> None:
        """Observe, in order of time, the rows that are later than any learnt before."""
        if len(log := log.after(self.learnt_until)):
            self._learn(log, self.read(log))
            # Kept, so that each action stays the same arm in a later log.
            self.encoding = self.encoding or Encoding.unscaled(log, self.agent.layout)

    def save(self, path: str | Path) -> None:
        """Save the agent as `agents.load` reads it, and the rest beside it in PATH.log.json."""
        path = Path(path)
        self.agent.save(path)
        notes = {
            "version": VERSION,
            "agent_hash": _hash(path),
            "learnt_until": self.learnt_until if self.rounds else None,
            "rounds": self.rounds,
            "encoding": asdict(self.encoding) if self.encoding else None,
        }
        with atomic_write(_notes_path(path)) as temporary:
            temporary.write_text(json.dumps(notes), encoding="utf-8")

    def _learn(self, log: Log, rounds: Rounds) -> None:
        teach(self.agent, log, rounds)
        self.learnt_until = float(log.times[-1])
        self.rounds += len(log)


def teach(agent: Any, log: Log, rounds: Rounds) -> None:
    """Have any agent observe every row, in batches if it can."""
    if unknown := np.count_nonzero(rounds.actions == NO_ARM):
        raise ValueError(f"{unknown:,} rows of {log.path} show arms that the agent lacks")
    with tqdm(desc="Learning", total=len(log), unit=" rows", delay=1, disable=None) as progress:
        for rows, batch in rounds.batches(np.arange(len(log))):
            if hasattr(agent, "observe_batch"):
                agent.observe_batch(batch, rounds.actions[rows], log.rewards[rows])
            else:
                for i, row in enumerate(rows):
                    arms = (
                        {k: v[i] for k, v in batch.items()} if isinstance(batch, dict) else batch[i]
                    )
                    agent.observe(arms, int(rounds.actions[row]), float(log.rewards[row]))
            progress.update(len(rows))


def rounds_for(layout: Layout, log: Log, encoding: Encoding | None = None) -> Rounds:
    """The log as observations of this layout, or an error if it holds others."""
    encoding = encoding or Encoding.unscaled(log, layout)
    rounds = Rounds(log, encoding, layout.kind == "blocks", layout.ids)
    found = Layout.of(rounds.observation_space, rounds.action_space, None)
    if layout.ids:  # Every arm is in the catalogue, so only the visitor can differ.
        found = replace(layout, visitor_shape=found.visitor_shape)
    if layout != (found if found.shared else replace(found, arms=layout.arms)):
        raise ValueError(f"the agent was made for {layout}, but {log.path} holds {found}")
    return rounds


def warm_start(
    name: str | type[agents.BanditAgent], log: Log, *, picture_size: int = SIZE, **settings: Any
) -> Policy:
    """Make an agent that fits the log, and teach it every row. `name` may be its class."""
    encoding = Encoding.fit(log, picture_size)
    rounds = Rounds(log, encoding)
    make: Any = partial(agents.make, name) if isinstance(name, str) else name
    policy = Policy(make(rounds.observation_space, rounds.action_space, **settings), encoding)
    policy._learn(log, rounds)
    return policy


def load_policy(path: str | Path, **options: Any) -> Policy:
    """Load a saved policy, or an agent that was saved alone. `options` go to `agents.load`."""
    path = Path(path)
    agent = agents.load(path, **options)
    if not (notes_path := _notes_path(path)).exists():
        return Policy(agent)
    try:
        notes = json.loads(notes_path.read_text(encoding="utf-8"))
        if notes["version"] != VERSION:
            raise ValueError(f"its version is {notes['version']}, and this one reads {VERSION}")
        policy = Policy(agent, notes["encoding"] and Encoding.from_dict(notes["encoding"]))
        # An agent that was saved again since may have learnt from anything.
        if notes["agent_hash"] == _hash(path) and notes["rounds"]:
            policy.learnt_until, policy.rounds = float(notes["learnt_until"]), int(notes["rounds"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{notes_path} is damaged or too new: {error}") from error
    return policy


def _notes_path(path: Path) -> Path:
    return path.with_name(path.name + ".log.json")


def _hash(path: Path) -> str:
    return xxhash.xxh3_128_hexdigest(path.read_bytes())
