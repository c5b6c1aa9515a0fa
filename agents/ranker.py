"""What an agent with a catalogue believed at one moment, for ranking while it goes on learning."""

import copy
from dataclasses import replace

import numpy as np

from agents.agent import BanditAgent
from agents.belief import Belief
from agents.exploration import Thompson
from agents.guard.guard import Guard
from agents.models.base import Model
from agents.models.clicks.belief import ClickBelief
from agents.pages import Pages, plan


class Ranker:
    """It never changes, takes no lock of the agent's, and any number of threads may ask it.

    Attributes:
        forecast: The click model's, where that decides. Any other model is copied whole.
    """

    def __init__(self, agent: BanditAgent) -> None:
        if (items := agent.encoder.items) is None:
            raise ValueError("a ranker needs an agent that was made for an ItemSpace")
        with agent._alone():
            self.ids = agent.layout.ids
            self._rule, self._round, self._salt = agent.rule, agent.rounds + 1, agent._salt
            self._floor, self._untrained = agent.settings.floor, not agent.rounds
            nobody = np.zeros((1, agent.layout.visitor_size), np.float32)
            probe = replace(items[:1], visitors=nobody, offered=len(items))
            belief = _without_retries(agent.model).predict(probe, widths=False)
            self._unit = agent.reward_unit
            self.forecast = None
            if isinstance(belief, ClickBelief) and not agent._tries:
                self.forecast = belief.forecast
            if self.forecast is None and agent.rounds:
                self._agent = copy.deepcopy(agent, _shared_parts(agent))
                self._agent.model = _without_retries(self._agent.model)

    def belief(self, rows: np.ndarray, visitor: np.ndarray, only_draws: bool = False) -> Belief:
        """About these (K,) rows of the catalogue for a (C,) visitor, shaped (1, K)."""
        if self._untrained:
            return Belief(np.zeros((1, len(rows))), np.ones((1, len(rows))))
        if self.forecast is None:
            offer = {"context": visitor[None], "arms": rows[None]}
            [(_, belief)] = self._agent.beliefs(offer, explore=True)
        else:
            belief = self.forecast.belief(rows[None], visitor[None], self._round - 1, only_draws)
        belief.unit = self._unit
        return belief

    def pages(self, rows: np.ndarray, visitor: np.ndarray, slots: int) -> Pages:
        """The pages that the agent would make of these rows. Their arms index `rows`."""
        belief = self.belief(rows, visitor, isinstance(self._rule, Thompson) and self._rule.nu > 0)
        allowed = np.ones((1, len(rows)), bool)
        return plan(self._rule, belief, allowed, slots, self._round, self._floor, self._salt)


def _without_retries(model: Model) -> Model:
    """A guard gives single rounds to poor arms, and a ranker would stay in such a round."""
    return model.inner if isinstance(model, Guard) else model


def _shared_parts(agent: BanditAgent) -> dict[int, object]:
    """Large things that never change in place, as `deepcopy` takes them."""
    assert agent.encoder.items
    parts = [agent.layout, agent.encoder.backbone, agent.encoder.items.rows]
    return {id(part): part for part in parts}
