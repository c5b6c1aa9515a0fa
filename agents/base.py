"""The calls that all our agents share. An agent is an encoder, a model and an exploration rule."""

import dataclasses
import math
import os
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import xxhash
from gymnasium import spaces

from agents import checkpoint, checks, exploration, presets, settings
from agents.backbone import open_backbone
from agents.encoder import Encoder
from agents.layout import Layout, Offer
from agents.models.base import Model, Task
from agents.state import Stateful, gather
from agents.torch_modes import find_device, own_torch_modes

CHUNK_VALUES = 1 << 21  # Batches go through the model in pieces of about this many numbers.


class Scores(NamedTuple):
    """Each arm's expected reward, and what exploration adds to it, both in reward units."""

    mean: np.ndarray
    bonus: np.ndarray


class BanditAgent(Stateful):
    """A subclass names its settings and builds its model and its rule.

    Args:
        seed: The same seed gives the same run.
        preset: One of the class's `presets`.
        layout: "arms", "blocks" or "context", where the observation space doesn't say.
        **overrides: Any field of the class's `Settings`.
    """

    name: ClassVar[str]
    presets: ClassVar[tuple[str, ...]] = ("default", "best", "paper")
    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    STATE = ("model", "rng", "salt")

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        *,
        seed: int | None = None,
        preset: str = "default",
        layout: str | None = None,
        **overrides: Any,
    ) -> None:
        if preset not in self.presets:
            raise ValueError(
                f"{self.name} has no preset {preset!r}, only {', '.join(self.presets)}"
            )
        found = Layout.of(observation_space, action_space, layout)
        values = presets.lookup(self.name, preset, found, overrides.get("backbone") is not None)
        self.assemble(found, self.Settings.resolve(values, overrides), seed)

    @own_torch_modes()
    def assemble(self, layout: Layout, chosen: Any, seed: int | None) -> None:
        """Build the parts from finished settings, as loading does too."""
        self.layout, self.settings = layout, chosen
        self.device = find_device(chosen.device)
        # The key keeps these streams apart from an environment's with the same seed.
        self.rng, model_rng = np.random.default_rng(
            np.random.SeedSequence(seed, spawn_key=(0xA6E47,))
        ).spawn(2)
        self.salt = int(self.rng.integers(2**63))
        self.backbone = None
        if getattr(chosen, "backbone", None) is not None:
            self.backbone = open_backbone(
                chosen.backbone, chosen.backbone_size, chosen.cache_size, self.device
            )
        self.encoder = Encoder(layout, chosen, self.backbone)
        heads = layout.arms if layout.shared else 1
        task = Task(
            self.encoder.shape, layout.visitor_size, heads, self.device, bool(self.backbone)
        )
        self.model = self.build_model(task, model_rng)
        self.rule = self.build_rule()

    def build_model(self, task: Task, rng: np.random.Generator) -> Model:
        raise NotImplementedError

    def build_rule(self) -> exploration.Rule:
        return exploration.UpperBound(self.settings.nu)

    @property
    def rounds(self) -> int:
        """How many rewards the agent has observed."""
        return self.model.rewards.count

    def act(self, arms: Any, mask: Any = None, explore: bool = True) -> int:
        """Choose an arm. With `explore=False`, the best one, and nothing changes."""
        return int(self.act_batch(self.layout.batch_of_one(arms), mask, explore)[0])

    def decide(self, arms: Any, mask: Any = None) -> tuple[int, float]:
        """What `act` does, with the probability of the action."""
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
        """`k` different arms, best first: each is what `act` would choose among those left."""
        offer = self._read(self.layout.batch_of_one(arms))
        left = checks.mask(mask, 1, offer.arms).copy()
        if not isinstance(k, int | np.integer) or not 1 <= k <= left.sum():
            raise ValueError(f"k must be a whole number from 1 to {left.sum()}, not {k!r}")
        values, bonus = self._predict(offer, explore)
        ranking = np.empty(k, np.int64)
        for place in range(k):
            chances = self._chances(values, bonus, left, explore)
            ranking[place] = self._draw(offer, chances, explore)[0]
            left[0, ranking[place]] = False
        return ranking

    def observe(self, arms: Any, action: int, reward: float) -> None:
        """Learn that `action`, among `arms`, paid `reward`. Rounds may come in any order."""
        self.observe_batch(self.layout.batch_of_one(arms), [action], [reward])

    def act_batch(self, arms: Any, mask: Any = None, explore: bool = True) -> np.ndarray:
        """One action for each of N observations stacked on a leading axis."""
        offer = self._read(arms)
        return self._draw(offer, self._policy(offer, mask, explore), explore)

    def probabilities_batch(self, arms: Any, mask: Any = None, explore: bool = True) -> np.ndarray:
        return self._policy(self._read(arms), mask, explore)

    def scores_batch(self, arms: Any) -> Scores:
        values, bonus = self._predict(self._read(arms), explore=True)
        mean = self.model.to_reward(values)
        return Scores(mean, self.model.to_reward(values + bonus) - mean)

    @own_torch_modes()
    def observe_batch(self, arms: Any, actions: Any, rewards: Any) -> None:
        offer = self.layout.read(arms)
        rounds = len(offer.inputs)
        actions = checks.actions(actions, rounds, offer.arms)
        rewards = checks.rewards(rewards, rounds)
        if not rounds:
            return
        self.model.check(rewards)
        zeros = np.zeros_like(actions)
        slots, heads = (zeros, actions) if self.layout.shared else (actions, zeros)
        played = np.arange(rounds), slots
        pieces = list(_pieces(rounds, offer.inputs[0, 0].size))
        # All are encoded first, so that an input that a backbone refuses leaves nothing learnt.
        rows = [
            self.encoder(offer.inputs[played[0][p], played[1][p]], offer.visitors[p])
            for p in pieces
        ]
        device = self.model.task.device
        for piece, piece_rows in zip(pieces, rows, strict=True):
            self.model.learn(
                piece_rows.to(device),
                torch.as_tensor(heads[piece], device=device),
                torch.as_tensor(rewards[piece], device=device),
            )

    def check_spaces(self, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        """Raise unless the agent can play in these spaces."""
        kind = self.layout.kind if type(observation_space) is spaces.Box else None
        other = Layout.of(observation_space, action_space, kind)
        if not other.shared:
            other = dataclasses.replace(other, arms=self.layout.arms)
        if other != self.layout:
            raise ValueError(f"the agent was made for {self.layout}, which is not {other}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent, past inputs included, for `agents.load`."""
        plain = {k: v for k, v in vars(self.settings).items() if not isinstance(v, torch.nn.Module)}
        header = {"agent": self.name, "layout": dataclasses.asdict(self.layout), "settings": plain}
        header["backbone"] = self.backbone.fingerprint if self.backbone else ""
        checkpoint.write(path, header, gather(self))

    def _read(self, arms: Any) -> Offer:
        # A backbone checks new pictures itself, so that cached ones are read only once.
        return self.layout.read(arms, check_inputs=self.backbone is None)

    @own_torch_modes()
    def _predict(self, offer: Offer, explore: bool) -> tuple[np.ndarray, np.ndarray]:
        """Values and bonuses, (N, K), in the model's own units."""
        rounds, per_round, *shape = offer.inputs.shape
        inputs = offer.inputs.reshape(rounds * per_round, *shape)
        visitors = offer.visitors.repeat(per_round, axis=0)
        nu = self.rule.nu if explore else 0
        values, bonus = np.zeros((2, len(inputs), offer.arms // per_round))
        size = math.prod(self.encoder.shape if self.backbone else shape)
        for piece in _pieces(len(inputs), max(size, self.model.working_size)):
            rows = self.encoder(inputs[piece], visitors[piece]).to(self.model.task.device)
            piece_values, widths = self.model.predict(rows, widths=nu > 0)
            values[piece] = piece_values.cpu().numpy()
            if widths is not None:
                bonus[piece] = nu * widths.cpu().numpy()
        return values.reshape(rounds, offer.arms), bonus.reshape(rounds, offer.arms)

    def _policy(self, offer: Offer, mask: Any, explore: bool) -> np.ndarray:
        allowed = checks.mask(mask, len(offer.inputs), offer.arms)
        values, bonus = self._predict(offer, explore)
        chances = np.empty_like(values)
        for p in _pieces(len(values), 64 * offer.arms):
            chances[p] = self._chances(values[p], bonus[p], allowed[p], explore)
        return chances

    def _chances(
        self, values: np.ndarray, bonus: np.ndarray, mask: np.ndarray, explore: bool
    ) -> np.ndarray:
        if not explore:
            return exploration.greedy(values, mask)
        chances = self.rule.probabilities(values, bonus, mask)
        return exploration.mix_uniform(chances, mask, self.settings.floor)

    def _draw(self, offer: Offer, chances: np.ndarray, explore: bool) -> np.ndarray:
        if explore:
            return exploration.draw(chances, self.rng.random(len(chances)))
        # The generator must not move, so a seeded hash of the round breaks ties.
        uniforms = np.zeros(len(chances))
        for tied in np.flatnonzero(chances.max(axis=1) < 1):
            content = offer.inputs[tied].tobytes() + chances[tied].tobytes()
            uniforms[tied] = (xxhash.xxh3_64_intdigest(content, self.salt) >> 11) / 2**53
        return exploration.draw(chances, uniforms)


def _pieces(count: int, size_of_each: int) -> Iterator[slice]:
    step = max(1, CHUNK_VALUES // size_of_each)
    return (slice(start, start + step) for start in range(0, count, step))
