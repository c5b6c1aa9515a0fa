"""What rankings are made from: the live items, and what was believed of them at one moment."""

import copy
import json
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from agents.pages import Pages
from agents.ranker import Ranker
from bandit_serve.errors import NotFound
from bandit_serve.learner import Learner
from bandit_serve.visitors import check_limits

PLAN_CACHE = 2**21  # Candidates, over all the plans that are kept.


class Plan(NamedTuple):
    rows: np.ndarray  # The candidates' rows in the catalogue, which the pages' arms index.
    pages: Pages


class Knowledge:
    """What a learner knew after one step. It shares nothing with it that changes."""

    def __init__(self, learner: Learner) -> None:
        self.step, self.rows, self.tally = learner.step, learner.rows, learner.tally
        self.ranker, self.encode = Ranker(learner.agent), learner.visitors.encoder()
        self.visitors = copy.deepcopy(learner.visitors)


class Shelf:
    """Learning and changes of items make a new shelf, so that ranking never waits for them."""

    def __init__(
        self, known: Knowledge, live: dict[str, bool], revision: int, rows: np.ndarray | None = None
    ) -> None:
        self.known, self.live, self.revision = known, live, revision
        if rows is None:
            rows = np.flatnonzero([live.get(name, False) for name in known.ranker.ids])
        self.live_rows = rows
        self._plans: dict[tuple[str, str | None, int], Plan] = {}

    def knowing(self, known: Knowledge) -> Self:
        same = known.rows is self.known.rows
        return type(self)(known, self.live, self.revision, self.live_rows if same else None)

    def changed(self, revision: int, changes: Iterable[tuple[int, str, bool]]) -> Self:
        if revision <= self.revision:
            return self
        later = {name: live for number, name, live in changes if number > self.revision}
        return type(self)(self.known, self.live | later, revision)

    @property
    def lacks_items(self) -> bool:
        """Whether another process has added items that this one's agent has yet to take."""
        return len(self.live) > len(self.known.rows)

    def plan(self, visitor: str, candidates: str | None, slots: int) -> Plan:
        """For a visitor and candidates in JSON. Visitors of one kind recur, so plans are kept."""
        if (plan := self._plans.get(key := (visitor, candidates, slots))) is None:
            rows = self.live_rows if candidates is None else self._rows(json.loads(candidates))
            if slots > len(rows):
                raise ValueError(f"slots is {slots}, but only {len(rows)} candidates are live")
            check_limits(fields := json.loads(visitor))
            plan = Plan(rows, self.known.ranker.pages(rows, self.known.encode(fields), slots))
            if len(self._plans) * max(1000, len(self.known.rows)) > PLAN_CACHE:
                self._plans.clear()
            self._plans[key] = plan
        return plan

    def _rows(self, candidates: list[str]) -> np.ndarray:
        """Of those that are live, each once."""
        rows, live = self.known.rows, self.live
        try:
            return np.array([rows[name] for name in dict.fromkeys(candidates) if live[name]], int)
        except KeyError as error:
            raise NotFound(f"there is no item {error.args[0]!r:.80}") from None
        except TypeError:
            raise ValueError("candidates must be a list of ids") from None
