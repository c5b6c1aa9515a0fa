"""The calls that all agents share. An agent is a model and an exploration rule."""

import copy
import dataclasses
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import xxhash
from gymnasium import spaces

from agents import exploration
from agents.belief import Belief
from agents.checkpoint import format
from agents.exploration import Greedy, Rule
from agents.grafting import graft
from agents.guard.guard import Guard, guarded
from agents.inputs import checks
from agents.inputs.encoder import Encoder
from agents.inputs.items import ItemTable, contents
from agents.inputs.layout import Layout, Offer, catalogue_in
from agents.inputs.rounds import Rounds, pieces
from agents.models.base import Model, Situation, State, Task
from agents.models.moments import RewardScale
from agents.models.places import PlaceLearner
from agents.pages import Pages, plan
from agents.settings import Options, Settings, Share, Values
from agents.torch_modes import find_device, own_modes
from agents.tries import Tries
from bandit_envs import Catalogue


class Scores(NamedTuple):
    """Each arm's expected reward, and what exploration adds to it, both in reward units."""

    mean: np.ndarray
    bonus: np.ndarray


class AgentSettings(Settings):
    device: str = "auto"
    """The agent computes on this torch device. `"auto"` takes a GPU if torch can use one."""
    floor: Share = 0.0
    """This share of play is uniform, which keeps each of K arms' chances at `floor`/K or more."""


class BanditAgent:
    """A subclass names its `model_type` and its `rule_type`.

    Args:
        seed: The same seed gives the same run. With none, every load, copy or fork draws afresh.
        preset: One of the model's `presets`.
        layout: "arms", "blocks" or "context", where the observation space doesn't say.
        **settings: Any setting of the agent's parts.
    """

    name: ClassVar[str]
    model_type: ClassVar[type[Model]]
    rule_type: ClassVar[type[Rule]]
    presets: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        if "model_type" in vars(cls):
            cls.presets = cls.model_type.presets

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        *,
        seed: int | None = None,
        preset: str = "default",
        layout: str | None = None,
        **settings: Any,
    ) -> None:
        if preset not in self.presets:
            raise ValueError(
                f"{self.name} has no preset {preset!r}, only {', '.join(self.presets)}"
            )
        found = Layout.of(observation_space, action_space, layout)
        self.assemble(found, catalogue_in(observation_space), preset, settings, seed)

    def assemble(
        self,
        layout: Layout,
        items: Catalogue | ItemTable | None,
        preset: str,
        given: Values,
        seed: int | None,
        strict: bool = True,
    ) -> None:
        """Build the parts. Loading does this too, and then drops settings that have no effect."""
        options = Options(given)
        content = layout.content if given.get("backbone") is None else "backbone"
        tuned = self.model_type.preset(Situation(preset, content, self.rule_type, given))
        kept = [k for k, field in self.rule_type.model_fields.items() if not field.is_required()]
        options.preset = {name: value for name, value in tuned.items() if name not in kept}

        self.layout, self.rounds = layout, 0
        self.attachments: State = {}  # Saved with the agent: how its inputs are encoded, say.
        self.device = find_device(options.take(AgentSettings).device)
        self._lock, self._process = threading.RLock(), os.getpid()
        self.reseed(seed)
        self._salt = int(self.rng.integers(2**63))
        with own_modes(self.device):
            takes_backbone = self.model_type.takes_backbone
            self.encoder = Encoder(layout, options, self.device, takes_backbone, items)
            self.task = self._task()
            rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0xA6E47, 1)))
            self.model = guarded(self.model_type, self.task, options, rng)
        self._places: PlaceLearner | None = None
        self._rewards = None if isinstance(self.model, Guard) else RewardScale(enabled=True)
        options.take(self.rule_type)
        self.settings = options.finish(self.name, strict)
        self.rule = self.build_rule()
        self._tries = Tries(self.rule.tries) if isinstance(self.rule, Greedy) else None

    @property
    def reward_unit(self) -> float:
        """The reward from a loss to a win, so far. A guard keeps freaks out of it."""
        model = self.model
        rewards = model.era.alarm.scale if isinstance(model, Guard) else self._rewards
        return rewards.levels[1] if rewards else 1.0

    def build_rule(self) -> Rule:
        return self.rule_type(**{name: self.settings[name] for name in self.rule_type.model_fields})

    def reseed(self, seed: int | None) -> None:
        """Draw actions from a new generator."""
        # The key keeps this stream apart from an environment's with the same seed.
        self.rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0xA6E47, 0)))
        self._seeded = seed is not None

    def act(self, arms: Any, mask: Any = None, explore: bool = True) -> int:
        """Choose an arm. With `explore=False`, the best one, and nothing changes."""
        offer = self._read(self.layout.batch_of_one(arms))
        with self._alone():
            belief = self._believe(offer, explore)
            chances = self._chances(belief, checks.mask(mask, 1, offer.arms), explore)
            return int(self._draw(offer, chances, explore)[0])

    def decide(self, arms: Any, mask: Any = None) -> tuple[int, float]:
        """What `act` does, with the probability of the action."""
        with self._alone():
            chances = self.probabilities(arms, mask)
            action = int(exploration.draw(chances[None], self.rng.random(1))[0])
        return action, float(chances[action])

    def probabilities(self, arms: Any, mask: Any = None, explore: bool = True) -> np.ndarray:
        """The chance that `act` plays each arm, (K,)."""
        return self.probabilities_batch(self.layout.batch_of_one(arms), mask, explore)[0]

    def scores(self, arms: Any) -> Scores:
        mean, bonus = self.scores_batch(self.layout.batch_of_one(arms))
        return Scores(mean[0], bonus[0])

    def rank(self, arms: Any, k: int, mask: Any = None, explore: bool = True) -> np.ndarray:
        """`k` different arms, best first. Thompson sampling orders them by one draw."""
        offer = self._read(self.layout.batch_of_one(arms))
        allowed = checks.mask(mask, 1, offer.arms)
        if not isinstance(k, int | np.integer) or not 1 <= k <= allowed.sum():
            raise ValueError(f"k must be a whole number from 1 to {allowed.sum()}, not {k!r}")
        with self._alone():
            belief = self._believe(offer, explore)
            if explore:
                return self.pages(belief, allowed, k).draw(self.rng)
        scores = np.where(allowed[0], checks.finite(belief.mean[0], "the scores"), -np.inf)
        return np.lexsort((-self._precedence(offer, 0), -scores))[:k]

    def observe(self, arms: Any, action: int, reward: float, position: int | None = None) -> None:
        """Learn that `action`, among `arms`, paid `reward`. Rounds may come in any order.

        `position` is its place on the page, from 1. Scores are always for place 1.
        """
        positions = None if position is None else [position]
        self.observe_batch(self.layout.batch_of_one(arms), [action], [reward], positions)

    def act_batch(self, arms: Any, mask: Any = None, explore: bool = True) -> np.ndarray:
        """One action for each of N observations stacked on a leading axis."""
        offer = self._read(arms)
        with self._alone():
            return self._draw(offer, self._policy(offer, mask, explore), explore)

    def probabilities_batch(self, arms: Any, mask: Any = None, explore: bool = True) -> np.ndarray:
        with self._alone():
            return self._policy(self._read(arms), mask, explore)

    def scores_batch(self, arms: Any) -> Scores:
        offer = self._read(arms)
        mean, upper = np.empty((2, len(offer.inputs), offer.arms))
        with self._alone():
            for rounds in self._pieces(offer):
                belief = self._believe(offer.part(rounds), explore=True)
                mean[rounds] = belief.reward
                upper[rounds] = belief.to_reward(belief.mean + self.rule.bonus(belief))
        return Scores(mean, upper - mean)

    def observe_batch(self, arms: Any, actions: Any, rewards: Any, positions: Any = None) -> None:
        offer = self.layout.read(arms)
        count = len(offer.inputs)
        actions = checks.actions(actions, count, offer.arms)
        rewards = checks.rewards(rewards, count)
        places = checks.places(positions, count)
        if not count:
            return
        zeros = np.zeros_like(actions)
        shown, heads = (zeros, actions) if self.layout.shared else (actions, zeros)
        with self._alone():
            self.model.check(rewards)
            inputs = self.encoder(offer.inputs[np.arange(count), shown], offer.visitors)
            rounds = Rounds(inputs, heads, rewards, places)
            if positions is not None:
                self._places = self._places or PlaceLearner(self.task)
            if self._places:
                self._places.update(rounds)
                rounds = rounds if self.model.knows_places else self._places.corrected(rounds)
            self.model.update(rounds)
            if self._rewards:
                self._rewards.add(rounds.rewards.tolist())
            if self._tries:
                self._tries.add(self.task, rounds, self.layout.known_arms)
            self.rounds += count

    def beliefs(self, arms: Any, explore: bool) -> Iterator[tuple[slice, Belief]]:
        """What the model believes of a batch of observations, a bounded number at a time."""
        offer = self._read(arms)
        for rounds in self._pieces(offer):
            with self._alone():
                belief = self._believe(offer.part(rounds), explore)
            yield rounds, belief

    def pages(self, belief: Belief, allowed: np.ndarray, slots: int) -> Pages:
        """The pages that `rank` draws from, given a belief about (N, K) arms."""
        floor = self.settings.floor
        return plan(self.rule, belief, allowed, slots, self.rounds + 1, floor, self._salt)

    def encode_items(self, catalogue: Catalogue) -> np.ndarray:
        """What `add_items` takes. This is the slow half, and other threads may act meanwhile."""
        items, pictures = self.encoder.items, catalogue.pictures
        if items is None:
            raise ValueError("only an agent that was made for an ItemSpace takes new items")
        wanted = self.layout.shape if self.encoder.is_image else None
        if (found := None if pictures is None else pictures.shape[1:]) != wanted:
            raise ValueError(f"the agent's items have pictures of shape {wanted}, not {found}")
        features = items.rows.shape[1] - items.code_size - bool(wanted) * self.task.input_size
        if (count := len(catalogue.feature_names)) != features:
            raise ValueError(f"the agent's items have {features} features, not {count}")
        with own_modes(self.device):
            return contents(catalogue, self.encoder._table)

    def add_items(self, ids: Sequence[str], encoded: np.ndarray) -> np.ndarray:
        """Add items to the catalogue, and return their rows. One that is there keeps its record."""
        assert self.encoder.items
        with self._alone():
            self.layout, numbers = self.layout.with_items(ids, encoded)
            self.encoder.items.put(numbers, ids, encoded)
        return numbers

    def add_arms(self, count: int) -> None:
        """Where arms share an input, add this many untried ones after the last."""
        if not self.layout.shared:
            raise ValueError("only an agent whose arms share an input has a fixed number of them")
        with self._alone():
            heads = self.layout.arms
            blank, wider = self._untrained(heads), self._untrained(heads + count)
            try:
                if heads == 1 and self.rounds:
                    raise ValueError("it has learnt with a single arm")
                state = self.state()
                if isinstance(self.model, Guard):  # The model that it holds in reserve is let go.
                    state["model"]["guard"]["former"] = None
                state = graft(state, blank.state(), wider.state(), count)
                wider.restore(state | {"attachments": self.attachments})
            except (ValueError, RuntimeError) as error:
                raise ValueError(f"this {self.name} cannot take more arms: {error}") from error
            vars(self).update(vars(wider), _lock=self._lock)

    def _untrained(self, arms: int) -> "BanditAgent":
        twin, layout = copy.copy(self), dataclasses.replace(self.layout, arms=arms)
        twin.assemble(layout, None, self.presets[0], dict(self.settings), seed=0, strict=False)
        return twin

    def check_spaces(self, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        """Raise unless the agent can play in these spaces."""
        kind = self.layout.kind if type(observation_space) is spaces.Box else None
        other = Layout.of(observation_space, action_space, kind)
        if not other.shared:
            other = dataclasses.replace(other, arms=self.layout.arms)
        if other != self.layout:
            raise ValueError(self.layout.difference(other))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent, past inputs included, for `agents.load`."""
        modules = [k for k, value in self.settings.items() if isinstance(value, torch.nn.Module)]
        own = not type(self).__module__.startswith("agents.")  # Ours never read other attributes.
        header = {
            "agent": self.name,
            "class": f"{type(self).__module__}:{type(self).__qualname__}",
            "layout": dataclasses.asdict(self.layout),
            "settings": {k: value for k, value in self.settings.items() if k not in modules},
            "modules": modules,
            "backbone": self.encoder.backbone.fingerprint if self.encoder.backbone else "",
            "attributes": {k: v for k, v in vars(self).items() if own and k not in _PARTS},
        }
        with self._alone():
            format.write(path, header, self.state())

    def state(self) -> State:
        return {
            "rounds": self.rounds,
            "generator": self.rng.bit_generator.state if self._seeded else None,
            "salt": self._salt,
            "model": self.model.state(),
            "rewards": self._rewards.state() if self._rewards else None,
            "tries": self._tries.state() if self._tries else None,
            "places": self._places.state() if self._places else None,
            "items": self.encoder.items.state() if self.encoder.items else None,
            "features": self.encoder.cache.state() if self.encoder.backbone else None,
            "attachments": self.attachments,
        }

    def restore(self, state: State) -> None:
        self.rounds, self._salt = state["rounds"], state["salt"]
        self.attachments = state.get("attachments", {})
        self.reseed(0 if state["generator"] else None)
        if state["generator"]:
            self.rng.bit_generator.state = state["generator"]
        with self._alone():
            self.model.restore(state["model"])
            if self._rewards and state.get("rewards"):  # Earlier formats have none.
                self._rewards.restore(state["rewards"])
            if self._tries:
                self._tries.restore(state["tries"])
            if state["places"]:
                self._places = PlaceLearner(self.task)
                self._places.restore(state["places"])
            if state["features"]:
                self.encoder.cache.restore(state["features"])

    def __getstate__(self) -> State:
        """A copy is treated as a fork is."""
        return vars(self) | {"_lock": None, "_process": None}

    def __setstate__(self, state: State) -> None:
        vars(self).update(state)
        self._notice_fork()

    def __deepcopy__(self, memo: dict[int, Any]) -> "BanditAgent":
        twin = memo[id(self)] = object.__new__(type(self))
        with self._alone():
            twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def _notice_fork(self) -> None:
        if self._process != os.getpid():
            self._lock, self._process = threading.RLock(), os.getpid()
            if not self._seeded:
                self.reseed(None)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """One thread at a time, on the agent's own torch modes."""
        self._notice_fork()
        with self._lock, own_modes(self.device):
            yield

    def _task(self) -> Task:
        task = Task(
            shape=self.encoder.shape,
            visitor_size=self.layout.visitor_size,
            heads=self.layout.arms if self.layout.shared else 1,
            device=self.device,
            from_backbone=self.encoder.backbone is not None,
            needs_width=self.rule_type.needs_width,
        )
        if not (items := self.encoder.items):
            return task
        return dataclasses.replace(
            task,
            feature_size=items.rows.shape[1] - task.input_size,
            code_size=items.code_size,
            catalogue=items,
        )

    def _read(self, arms: Any) -> Offer:
        return self.layout.read(arms, check_inputs=not self.encoder.cache.capacity)

    def _believe(self, offer: Offer, explore: bool) -> Belief:
        """The model's belief about these rounds, shaped (N, K)."""
        rounds, per_round, *shape = offer.inputs.shape
        flat = offer.inputs.reshape(rounds * per_round, *shape)
        inputs = self.encoder(flat, offer.visitors.repeat(per_round, axis=0))
        if self.encoder.items:
            inputs = dataclasses.replace(inputs, offered=per_round)
        belief = copy.copy(self.model.predict(inputs, explore and self.rule.needs_width))
        belief.mean = np.asarray(belief.mean, np.float64).reshape(rounds, offer.arms)
        if belief.width is not None:
            belief.width = np.asarray(belief.width, np.float64).reshape(rounds, offer.arms)
        belief.unit = self.reward_unit
        if self._tries:
            belief.untried = self._tries.untried(self.task, inputs, self.layout.known_arms)
        return belief

    def _chances(self, belief: Belief, allowed: np.ndarray, explore: bool) -> np.ndarray:
        if not explore:
            return exploration.greedy(belief.mean, allowed)
        chances = checks.chances(self.rule.chances(belief, allowed, self.rounds + 1), allowed)
        return exploration.mix_uniform(chances, allowed, self.settings.floor)

    def _policy(self, offer: Offer, mask: Any, explore: bool) -> np.ndarray:
        allowed = checks.mask(mask, len(offer.inputs), offer.arms)
        chances = np.empty(allowed.shape)
        for rounds in self._pieces(offer):
            belief = self._believe(offer.part(rounds), explore)
            chances[rounds] = self._chances(belief, allowed[rounds], explore)
        return chances

    def _pieces(self, offer: Offer) -> Iterator[slice]:
        """Thompson sampling works on 64 numbers for each arm."""
        return pieces(len(offer.inputs), max(offer.inputs[:1].size, 64 * offer.arms))

    def _draw(self, offer: Offer, chances: np.ndarray, explore: bool) -> np.ndarray:
        if explore:
            return exploration.draw(chances, self.rng.random(len(chances)))
        actions = chances.argmax(axis=1)
        for tied in np.flatnonzero(chances.max(axis=1) < 1).tolist():
            actions[tied] = np.where(chances[tied] > 0, self._precedence(offer, tied), -1).argmax()
        return actions

    def _precedence(self, offer: Offer, round: int) -> np.ndarray:
        """(K,) numbers that break ties. The generator must not move, so they hash the round."""
        digest = xxhash.xxh3_64_intdigest(offer.inputs[round].tobytes(), self._salt)
        return np.random.default_rng(digest).random(offer.arms)


# What `assemble` builds. Any other attribute is a subclass's own, and is saved as it is.
_PARTS = {"layout", "rounds", "device", "rng", "encoder", "model", "settings", "rule"}
_PARTS |= {"_lock", "_process", "_seeded", "_salt", "_places", "_tries", "_rewards"}
_PARTS |= {"task", "attachments"}
