"""A model that holds another, screens what it is taught, and replaces it when that goes stale."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from agents.belief import Belief
from agents.exploration import evenly
from agents.guard.changes import ALARM, Alarm, Comeback
from agents.guard.freaks import InputFence, RewardFence
from agents.guard.retries import Retries, Urged
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, State, Task
from agents.models.memory import History
from agents.settings import Options, Settings

FIRST_ROUNDS = 32  # These are taught again if the model has misread them.
TASTE = 8  # One round in so many of an alarming batch is learnt before the rest is judged.


class GuardSettings(Settings):
    robust: bool = False
    """If true, the agent caps freak rewards and inputs, starts again when its rewards collapse, and
    now and then retries arms that have never paid well."""


class Era(NamedTuple):
    """A model, and the watch on the rounds that it has learnt."""

    model: Model
    alarm: Alarm
    retries: Retries


class Guard(Model):
    def __init__(
        self, kind: type[Model], task: Task, options: Options, rng: np.random.Generator
    ) -> None:
        self.task, self.rng, self.new_model = task, rng, partial(kind.build, task, options, rng)
        self.era = self._new_era()
        self.former: Era | None = None  # It returns if the collapse was only an outage.
        self.comeback = Comeback()
        self.rewards, self.inputs = RewardFence(task), InputFence(task)
        self.first = History(task, FIRST_ROUNDS)

    @property
    def inner(self) -> Model:
        return self.era.model

    @property
    def knows_places(self) -> bool:  # type: ignore[override]
        return self.inner.knows_places

    def predict(self, inputs: Inputs, widths: bool) -> Belief:
        inputs = self.inputs(inputs)  # As they would be learnt.
        belief, due = self.inner.predict(inputs, widths), self.era.retries.due(inputs)
        return Urged.of(belief, due) if due is not None and due.any() else belief

    def check(self, rewards: np.ndarray) -> None:
        self.inner.check(rewards)

    def update(self, rounds: Rounds) -> None:
        misread = self._misread_first(rounds.rewards)
        if misread | self.rewards.note(rounds.rewards) | self.inputs.note(rounds.inputs):
            self.era = self._new_era()
            self._screen(self.first.all())
        if room := FIRST_ROUNDS - len(self.first):
            self.first.add(rounds[:room])
        self._screen(rounds)

    def _misread_first(self, rewards: np.ndarray) -> bool:
        """Whether the only reward so far was taken for a win but is a loss, or the reverse."""
        only = self.era.retries.lowest
        if len(self.first) == FIRST_ROUNDS or only != self.era.retries.highest:
            return False
        return bool((rewards > only if only > 0 else rewards < only).any())

    def _screen(self, rounds: Rounds) -> None:
        capped, *believed = self.rewards(replace(rounds, inputs=self.inputs(rounds.inputs)))
        unlearnt = self._watch(capped)
        self.era.retries.add(capped)
        if (windfalls := rounds.rewards > capped.rewards).any():  # More tries will tell.
            self.era.retries.doubt(capped[windfalls])
        for batch in filter(len, (unlearnt, *believed)):
            self.inner.update(batch)

    def _watch(self, rounds: Rounds) -> Rounds:
        """Replace the model or clear its heads if need be. Returns the rounds that it lacks."""
        model, alarm, retries = self.era
        rewards = self.task.places.in_first(rounds.rewards, rounds.places, alarm.scale.bounds[0])
        if self.former:
            self.comeback.add(self.former.alarm, rewards, _expected(self.former.model, rounds))
            if self.comeback.has_come:
                self.era, self.former = self.former, None
                self.era.alarm.odds[:] = 0
                return rounds
            if self.comeback.is_hopeless:
                self.former = None

        predict = None if model.follows_changes else partial(_expected, model, rounds)
        odds, tasted = alarm.judge(rounds.heads, rewards, predict), np.zeros(len(rounds), bool)
        if odds.max() > ALARM and len(rounds) > TASTE:
            # Arms or visitors that are only new to the model surprise it no more after a few.
            tasted = evenly(np.arange(len(rounds))) < 1 / TASTE
            model.update(rounds[tasted])
            odds = alarm.judge(rounds.heads, rewards, predict)
        collapsed = alarm.add(rounds.heads, rewards, odds)
        if collapsed[0]:
            self.era, self.former, self.comeback = self._new_era(), self.era, Comeback()
            return rounds
        if len(heads := np.flatnonzero(collapsed[1:])):
            model.forget(heads)
            alarm.reset(heads)
            retries.doubt(rounds[cleared := np.isin(rounds.heads, heads)])
            tasted &= ~cleared
        return rounds[~tasted] if tasted.any() else rounds

    def _new_era(self) -> Era:
        return Era(self.new_model(), Alarm(self.task.heads), Retries(self.task))

    def state(self) -> State:
        guard = _states(self._parts()) | {
            "former": _states(self.former._asdict()) if self.former else None,
            "comeback": [self.comeback.odds, self.comeback.wins],
            "generator": self.rng.bit_generator.state,
        }
        return self.inner.state() | {"guard": guard}

    def restore(self, state: State) -> None:
        guard = state["guard"]
        self.inner.restore(state)
        _restore(self._parts(), guard)
        self.former = self._new_era() if guard["former"] else None
        if self.former:
            _restore(self.former._asdict(), guard["former"])
        self.comeback = Comeback(*guard["comeback"])
        self.rng.bit_generator.state = guard["generator"]

    def _parts(self) -> dict[str, Any]:
        fences = {"rewards": self.rewards, "inputs": self.inputs, "first": self.first}
        return fences | {"alarm": self.era.alarm, "retries": self.era.retries}


def guarded(kind: type[Model], task: Task, options: Options, rng: np.random.Generator) -> Model:
    """A model of this kind, in a guard if the settings ask for one."""
    if options.take(GuardSettings).robust:
        return Guard(kind, task, options, rng)
    return kind.build(task, options, rng)


def _expected(model: Model, rounds: Rounds) -> np.ndarray:
    rewards = model.predict(rounds.inputs, widths=False).reward
    return rewards.reshape(len(rounds), -1)[np.arange(len(rounds)), rounds.heads]


def _states(parts: dict[str, Any]) -> State:
    return {name: part.state() for name, part in parts.items()}


def _restore(parts: dict[str, Any], state: State) -> None:
    for name, part in parts.items():
        part.restore(state[name])
