"""Each item's logit is a common level, plus a weight on its looks, plus an effect of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from agents.belief import Belief
from agents.inputs.rounds import Inputs, Rounds, pieces
from agents.models.base import Model, State, Task, head_keys
from agents.models.clicks import maths
from agents.models.clicks.belief import ClickBelief, Logits, daring, straightened
from agents.models.clicks.effects import Effects, Items
from agents.models.clicks.evidence import Evidence
from agents.models.clicks.forecast import Forecast
from agents.models.clicks.looks import LANDMARKS, Looks, Tastes, landmarks_among
from agents.models.clicks.records import MAX_ITEMS
from agents.models.embedding import Embedding
from agents.models.memory import Memory
from agents.settings import Options

CALIBRATION = 512  # Visitors' scales are refitted as the first rounds double, up to this many.
WHOLE_CATALOGUE = 2048  # Up to this size, all its items are judged at once after each update.
PLACE_SAMPLE = 10_000  # Past this many items, places are judged on those of each sweep.
SWEEP_WORK = 15_000_000  # Multiplications, about: a sweep refits as many items as this allows.
# Rates have changed once recent clicks fit one of these multiples of them that much better.
CHANGES, ALARM = np.array([0.3, 0.65, 1.6]), 12.0
FADE, FADED_CLICKS = 0.3, 10.0  # Then a record keeps this share, and at most this many clicks.


class ClickModel(Model):
    """Where arms share an input, each arm is an item with no looks, and the input its visitor."""

    knows_places = True

    def __init__(
        self, task: Task, options: Options, rng: np.random.Generator, convolutional: bool = False
    ) -> None:
        task = replace(task, device=torch.device("cpu"))
        super().__init__(task, options, rng)
        nothing = Task((0,), 0, 1, task.device)
        if task.heads > 1:
            items, visitors = nothing, task
        else:
            items, visitors = task.of_looks(), replace(nothing, shape=(task.visitor_size,))
        self.looks = Looks(
            Embedding.tangent(items, 24, 2, rng) if convolutional else Embedding(items)
        )
        self.tastes = Tastes(Embedding(visitors), growing=task.catalogue is not None)
        self.fixed_looks = not items.row_size or task.catalogue is not None
        if items.row_size and task.catalogue is not None:
            some = rng.permutation(len(task.catalogue))[:LANDMARKS]
            self.looks.fit(self.looks.raw(task.catalogue[some].items))
        if task.catalogue is not None:
            task.catalogue.watchers.add(self)

        early = CALIBRATION if visitors.row_size and not options.given.get("window") else None
        self.memory, self.salt = Memory(task, options, early), int(rng.integers(2**62))
        self.effects = Effects(self.looks.size, self.tastes.size)
        self.alarm, self.cursor = np.zeros(len(CHANGES)), 0
        j = self.tastes.size
        self.evidence = Evidence(
            self.memory.rewards,
            j,
            looks=np.zeros(self.looks.size + 1, np.float32),
            own=np.zeros(j),
            keep=np.eye(j),
            shift=np.zeros(j),
        )
        self.records, self.places = self.evidence.records, self.evidence.places
        self.daring = 1.0
        self._new_looks: dict[int, np.ndarray] = {}
        self._last: tuple[bytes, Logits, np.ndarray] | None = None
        self._forecast: Forecast | None = None

    def record(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Each item's impressions and mean reward, both (M,) and as if in place 1."""
        slots = (
            self.records.find(inputs.keys) if self.task.heads == 1 else np.zeros(len(inputs), int)
        )
        return self.evidence.means(slots)

    def predict(self, inputs: Inputs, widths: bool, turn: int = 0) -> Belief:
        """`turn` counts the rounds that have been observed, those that wait to be learnt too."""
        if not self.memory.rewards.count:
            ties = np.zeros((len(inputs), self.task.heads))
            return Belief(ties, ties + 1, self._reward())
        items, heads, arms = len(inputs.table), self.task.heads, inputs.offered
        if arms and (items <= WHOLE_CATALOGUE or 16 * arms >= items):
            self._forecast = self._forecast or self._foresee()
            rows = inputs.index.reshape(-1, min(arms, len(inputs)))
            return self._forecast.belief(rows, inputs.visitors[::arms], turn)
        offer = inputs.keys.tobytes() + inputs.visitors.tobytes()
        if self._last is None or self._last[0] != offer:
            logits = self._logits(inputs, np.arange(heads)[None].repeat(len(inputs), 0))
            self._last = offer, logits, Logits.expected(*logits[:2])
        _, logits, expected = self._last
        mean, width = expected.reshape(-1, heads), logits.deviation.reshape(-1, heads)
        return ClickBelief(
            mean, width, self._reward(), logits=logits, daring=self.daring, turn=turn
        )

    def expect(self, rounds: Rounds) -> np.ndarray:
        """The expected reward of each of these rounds, in its place, (M,)."""
        rates = expit(Logits.expected(*self._logits(rounds.inputs, rounds.heads[:, None])[:2]))
        low, span = self.memory.rewards.bounds
        return low + span * rates * self.places.of(rounds.places)

    def update(self, rounds: Rounds, expected: np.ndarray | None = None) -> None:
        """`expected` is what `expect` gave for these rounds. With it, changes are noticed."""
        rewards, before = self.memory.rewards, self.memory.rewards.count
        stale = self.memory.add(rounds)
        if self.tastes.notice(self._visitors(rounds.inputs)):
            self._widen()
        doubled = before.bit_length() < rewards.count.bit_length() and rewards.count <= CALIBRATION
        if self.tastes.size > 1 and (doubled or not before):
            past = self.memory.history.all() if before else rounds
            self.tastes.fit(self._visitors(past.inputs[:CALIBRATION]))
            stale |= before > 0
        if stale:
            self.evidence.fade(np.zeros(self.records.size))
            rounds = self.memory.history.all()
        elif expected is not None and self._has_changed(rounds, expected):
            clicks = self.evidence.clicks(self.records["shown"].sum(1), self.records["paid"].sum(1))
            self.evidence.fade(FADED_CLICKS / clicks.clip(min=FADED_CLICKS / FADE))
        self._sweep(self._count(rounds))
        self._take_stock()

    def forget(self, heads: np.ndarray) -> None:
        self.evidence.fade(~np.isin(self.records["key"], head_keys(heads)))

    def _take_stock(self) -> None:
        clicks = self.evidence.clicks(self.records["shown"].sum(), self.records["paid"].sum())
        own_spread = self.effects.own_variances[0] ** 0.5
        self.daring, self._last = daring(clicks / max(1, len(self.records)), own_spread), None
        self._forecast = None

    def _count(self, rounds: Rounds) -> np.ndarray:
        """Add rounds to their items' records, and return those items' slots."""
        records, keys = self.records, self.task.item_keys(rounds.inputs, rounds.heads)
        slots = self.evidence.add(keys, rounds, self.tastes(self._visitors(rounds.inputs)))
        touched, first = np.unique(slots, return_index=True)
        new = records["looks"][touched, 0] == 0
        if new.any():
            self._welcome(touched[new], rounds.inputs[first[new]])
        return touched

    def _welcome(self, slots: np.ndarray, inputs: Inputs) -> None:
        """Give new items their looks. Everyone's are found again when the items have grown."""
        looks, raw = self.looks, self.looks.raw(inputs.items)
        for key in self.records["key"][slots].tolist():
            self._new_looks.pop(key, None)
        if not (self.fixed_looks or looks.settled):
            looks.seen = torch.cat([looks.seen, raw])
            if looks.is_outgrown_by(len(looks.seen)):
                raw, slots = looks.seen, self.records.used()
                looks.fit(raw)
                looks.seen = raw[:0] if looks.settled else raw
                self._new_looks.clear()
                self.records["looks"] = np.zeros((self.records.size, looks.size + 1), np.float32)
                self.records["looks"][slots] = looks(raw)
                self._refit_weights()
                return
        self.records["looks"][slots] = looks(raw)

    def restock(self, rows: np.ndarray) -> None:
        """These rows of the catalogue are new, or have changed."""
        catalogue, looks, records = self.task.catalogue, self.looks, self.records
        assert catalogue is not None
        if looks.embedding.size and looks.is_outgrown_by(len(catalogue)):
            rows = np.arange(len(catalogue))
            looks.fit(looks.raw(catalogue[landmarks_among(len(rows))].items))
            records["looks"] = np.zeros((records.size, looks.size + 1), np.float32)
        for key in catalogue.keys[rows].tolist():
            self._new_looks.pop(key, None)
        slots = records.find(catalogue.keys[rows])
        for piece in catalogue[rows[slots > 0]].split(catalogue.rows.shape[1]):
            records["looks"][records.find(piece.keys)] = looks(looks.raw(piece.items))
        if slots.any() or len(rows) == len(catalogue):
            self._refit_weights()
        self._take_stock()

    def _widen(self) -> None:
        """Make room for features of visitors that have been 0 until now."""
        records, extra = self.records, self.tastes.size - self.effects.tastes
        if self.effects.tastes == 1:  # These sums are kept only where there are visitors.
            shown = records["shown"]
            records["audience"][:, 0, 0] = shown @ self.places.of(np.arange(shown.shape[1]))
            records["visits"][:, 0] = shown.sum(1)
            records["response"][:, 0] = records["paid"].sum(1)
        records["keep"] = records["keep"] - np.eye(self.effects.tastes)
        for name in ("audience", "visits", "response", "own", "keep", "shift"):
            column = records[name]
            records[name] = np.pad(column, [(0, 0)] + [(0, extra)] * (column.ndim - 1))
        records["keep"] += np.eye(self.tastes.size)
        self.effects.tastes = self.evidence.tastes = self.tastes.size
        self._refit_weights()

    def _refit_weights(self) -> None:
        """From every record afresh, as the looks or the tastes are no longer the same."""
        self.effects.clear(self.looks.size)
        slots = self.records.used()
        for piece in pieces(len(slots), self.tastes.size**2 + len(self.effects.mean)):
            self.effects.replace(self._items(0 * slots[piece]), self._items(slots[piece]))

    def _sweep(self, touched: np.ndarray) -> None:
        """Refit these items, and as many others in turn as is cheap."""
        records, effects = self.records, self.effects
        room = max(16, SWEEP_WORK // (len(effects.mean) ** 2 + 40 * self.tastes.size**3 + 5000))
        others = (self.cursor + np.arange(min(room, records.size))) % records.size
        self.cursor = int(others[-1] + 1)
        slots = np.union1d(touched, others[records["key"][others] > 0])
        if records["shown"].shape[1] > 1:
            self.evidence.fit_places(slots if records.size > PLACE_SAMPLE else records.used())

        old, audience = self._items(slots), self.evidence.audience(slots)
        shown, clicks = self.evidence.counts(slots)
        mean, shared = effects.from_looks(old.looks, audience)
        variance = shared + (effects.own_prior(old.looks) * audience**2).sum(1)
        after, narrowed = maths.posterior(mean, variance, shown, clicks)
        weight = (1 / narrowed - 1 / variance).clip(min=0)
        precision = weight[:, None, None] * audience[:, :, None] * audience[:, None]
        shift = (weight * after + (after - mean) / variance)[:, None] * audience
        if self.tastes.size > 1:
            rate = maths.mean_rate(after, narrowed)
            of_tastes = self.evidence.of_tastes(slots, shown * rate * (1 - rate))
            precision, shift = precision + of_tastes[0], shift + of_tastes[1]

        new = effects.factor(old.looks, precision, shift)
        effects.replace(old, new)
        effects.learn_spreads(new, shared)
        records["own"][slots], records["keep"][slots], records["shift"][slots] = new[1:]
        rate = maths.mean_rate(mean, variance).clip(1e-9, 0.9)
        strength = 1 / (variance * (1 - rate) ** 2)
        records["prior"][slots] = np.column_stack([strength, strength / rate])

    def _logits(self, inputs: Inputs, heads: np.ndarray) -> Logits:
        """For each input's (M, H) heads."""
        size = heads.shape[1] * (self.tastes.size**2 + len(self.effects.mean))
        parts = [self._moments(inputs[piece], heads[piece]) for piece in pieces(len(inputs), size)]
        centre, loadings, own = map(np.concatenate, zip(*parts, strict=True))
        return Logits.of(centre, loadings, own, self._seed)

    def _moments(self, inputs: Inputs, heads: np.ndarray) -> tuple[np.ndarray, ...]:
        items, slots = self._offered(inputs, heads)
        visitors = self.tastes(self._visitors(inputs)).repeat(heads.shape[1], axis=0)
        mean, loadings, own = self.effects.predict(items, visitors)
        if self.tastes.size > 1:
            mean = straightened(mean, self.effects.predict(items, self.evidence.audience(slots))[0])
        return mean, loadings, own

    def _foresee(self) -> Forecast:
        catalogue, tastes = self.task.catalogue, self.tastes
        assert catalogue is not None
        size = tastes.size * (tastes.size + len(self.effects.mean)) + catalogue.rows.shape[1]
        offered = (self._offered(p, np.zeros((len(p), 1))) for p in catalogue[:].split(size))
        parts = (self.effects.moments(items, self.evidence.audience(at)) for items, at in offered)
        return Forecast(parts, len(catalogue), tastes, self._reward(), self.daring, self._seed)

    def _offered(self, inputs: Inputs, heads: np.ndarray) -> tuple[Items, np.ndarray]:
        """What is known of each input's (M, H) heads, and their slots."""
        slots = self.records.find(self.task.item_keys(inputs, heads))
        items = self._items(slots)
        if len(new := np.flatnonzero(slots == 0)):
            items.looks[new] = self._looks_of(inputs[new // heads.shape[1]])
        return items, slots

    @property
    def _seed(self) -> int:
        return (self.salt + self.memory.rewards.count * 0x9E3779B97F4A7C15) % 2**63

    def _looks_of(self, inputs: Inputs) -> np.ndarray:
        """Of items that have no record. They may be offered again and again, so they are kept."""
        if not len(self.looks.landmarks):
            return self.looks(self.looks.raw(inputs.items))
        if len(self._new_looks) > MAX_ITEMS:
            self._new_looks.clear()
        keys = inputs.keys.tolist()
        if missing := {key: i for i, key in enumerate(keys) if key not in self._new_looks}:
            found = self.looks(self.looks.raw(inputs[np.array([*missing.values()])].items))
            self._new_looks.update(zip(missing, found, strict=True))
        return np.array([self._new_looks[key] for key in keys])

    def _has_changed(self, rounds: Rounds, expected: np.ndarray) -> bool:
        """Page's cumulative sums, of the odds that rates are no longer as predicted."""
        paid, due = (self.evidence.clicks(len(rounds), x.sum()) for x in (rounds.rewards, expected))
        self.alarm = (self.alarm + maths.surprise(paid, due, CHANGES)).clip(min=0)
        if changed := bool(self.alarm.max() > ALARM):
            self.alarm[:] = 0
        return changed and self.memory.rewards.count > CALIBRATION

    def _items(self, slots: np.ndarray) -> Items:
        return Items(*(self.records[name][slots] for name in Items._fields))

    def _visitors(self, inputs: Inputs) -> np.ndarray:
        return inputs.rows if self.task.heads > 1 else inputs.visitors

    def _reward(self) -> Callable[[np.ndarray], np.ndarray]:
        """From logits to rewards, on today's scale."""
        return partial(_scaled_rate, *self.memory.rewards.bounds)

    def state(self) -> State:
        parts = {name: part.state() for name, part in self._parts().items()}
        return parts | {
            "places": self.places.effects,
            "alarm": self.alarm,
            "cursor": self.cursor,
            "salt": self.salt,
        }

    def restore(self, state: State) -> None:
        self.effects.tastes = self.evidence.tastes = 1 + state["tastes"]["axes"].shape[1]
        self.effects.clear(1 + state["looks"]["axes"].shape[1])
        for name, part in self._parts().items():
            part.restore(state[name])
        self.places.effects, self.alarm = state["places"], state["alarm"]
        self.cursor, self.salt = state["cursor"], state["salt"]
        self._take_stock()

    def _parts(self) -> dict[str, Any]:
        features = {"looks": self.looks, "tastes": self.tastes}
        return {"memory": self.memory, "effects": self.effects, "records": self.records} | features


def _scaled_rate(low: float, span: float, logits: np.ndarray) -> np.ndarray:
    return low + span * expit(logits)
