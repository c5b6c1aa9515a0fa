"""Agents that a user builds from our parts and their own."""

from typing import ClassVar

import numpy as np
import pytest

import agents
from agents.checkpoint import format


def make(cls, game, **settings):
    return cls(game.observation_space, game.action_space, seed=0, **settings)


class LinTS(agents.LinUCB):
    def build_rule(self):
        return agents.Thompson(self.settings.nu)


@pytest.mark.parametrize("base", [LinTS, agents.CNNUCB, agents.NeuralTS, agents.KernelUCB])
@pytest.mark.parametrize("name", ["my-ts", "cnn-epsilon", "lin-ucb", "random"])
def test_a_name_changes_no_setting_and_no_file_loads_as_another_agent(toy, base, name, tmp_path):
    game, renamed = toy("context", (1, 4, 4)), type(f"My{base.__name__}", (base,), {"name": name})
    agent = make(renamed, game)
    assert agent.settings == make(base, game).settings
    agent.save(tmp_path / "agent")
    assert type(agents.load(tmp_path / "agent")) is renamed


def test_a_subclass_comes_back_as_itself_and_its_parent_too(toy, tmp_path):
    for cls in (LinTS, agents.LinUCB):
        agent = make(cls, toy(), nu=3.0)
        toy().play(agent, 5)
        agent.save(tmp_path / "agent")
        loaded = agents.load(tmp_path / "agent")
        assert type(loaded) is cls
        assert toy().play(loaded, 20) == toy().play(agent, 20)


@pytest.mark.parametrize("name", ["LinTS", "lin-ucb"])
def test_a_class_that_is_not_defined_is_neither_imported_nor_replaced(
    toy, name, tmp_path, monkeypatch
):
    (tmp_path / "elsewhere.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    make(LinTS, toy()).save(tmp_path / "agent")
    _, header, state = format.read(tmp_path / "agent")
    format.write(tmp_path / "agent", header | {"agent": name, "class": "elsewhere:LinTS"}, state)
    with pytest.raises(ValueError, match="elsewhere:LinTS: import that class"):
        agents.load(tmp_path / "agent")


class Counting(agents.LinUCB):
    def __init__(self, observation_space, action_space, note="", **settings):
        super().__init__(observation_space, action_space, **settings)
        self.note, self.plays = note, np.zeros(action_space.n)

    def observe(self, arms, action, reward):
        super().observe(arms, action, reward)
        self.plays[action] += 1


def test_a_subclass_keeps_its_own_attributes(toy, tmp_path):
    agent = make(Counting, toy(), note={1: ("a", None)})
    actions = toy().play(agent, 5)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    actions += toy().play(loaded, 5)
    assert loaded.note == {1: ("a", None)}
    assert loaded.plays.tolist() == np.bincount(actions, minlength=3).tolist()
    with pytest.raises(ValueError, match="cannot save a set"):
        make(Counting, toy(), note={1}).save(tmp_path / "agent")


class Softmax(agents.Rule):
    needs_width = False
    rounds_seen: ClassVar[list[int]] = []
    temperature: float = 0.1

    def chances(self, belief, allowed, round):
        self.rounds_seen.append(round)
        weights = allowed * np.exp(belief.reward / self.temperature)
        return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("model", [agents.LinearModel, agents.RBFModel, agents.CNNModel])
def test_a_rule_goes_with_any_model_and_owns_its_settings(toy, model, tmp_path):
    cls = type(model.__name__, (agents.BanditAgent,), {"model_type": model, "rule_type": Softmax})
    agent, (arms, _) = make(cls, toy(), temperature=0.5), toy().draw()
    toy().play(agent, 4)
    agent.save(tmp_path / "agent")
    weights = np.exp(agent.scores(arms).mean / 0.5) * [1, 0, 1]
    chances = agents.load(tmp_path / "agent").probabilities(arms, mask=[1, 0, 1])
    assert chances == pytest.approx(weights / weights.sum())
    assert Softmax.rounds_seen[-5:] == [1, 2, 3, 4, 5]
    with pytest.raises(ValueError, match="temperature must be a valid number"):
        make(cls, toy(), temperature="hot")
    with pytest.raises(ValueError, match="'nu' has no effect"):
        make(cls, toy(), nu=1.0)


@pytest.mark.parametrize(
    "chances",
    [[[0.5, 0.4, 0]], [[1.5, -0.5, 0]], [[np.nan, 1, 0]], [[0.5, 0, 0.5]], [0.5, 0.5, 0], 1, None],
)
def test_bad_chances_from_a_rule_are_refused(toy, state, chances):
    class Bad(agents.Rule):
        def chances(self, belief, allowed, round):
            return chances

    class Agent(agents.LinUCB):
        rule_type = Bad

    agent, (arms, _) = make(Agent, toy()), toy().draw()
    before = state(agent)
    for call in (agent.act, agent.decide, agent.probabilities):
        with pytest.raises(ValueError, match="the rule must give chances"):
            call(arms, mask=[1, 1, 0])
    assert state(agent) == before


class Averages(agents.Model):
    class Settings(agents.Settings):
        prior: float = 1.0

    def __init__(self, task, options, rng):
        super().__init__(task, options, rng)
        self.sums, self.counts = np.full(task.heads, self.settings.prior), np.ones(task.heads)

    def predict(self, inputs, widths):
        each = np.ones((len(inputs), 1))
        return agents.Belief(each * self.sums / self.counts, each / np.sqrt(self.counts))

    def update(self, rounds):
        np.add.at(self.sums, rounds.heads, rounds.rewards)
        np.add.at(self.counts, rounds.heads, 1)

    def state(self):
        return {"sums": self.sums, "counts": self.counts}

    def restore(self, state):
        self.sums, self.counts = state["sums"], state["counts"]


@pytest.mark.parametrize("rule", [agents.UpperBound, agents.Thompson, agents.EpsilonGreedy])
def test_a_model_goes_with_any_rule_and_owns_its_settings(toy, rule, tmp_path):
    cls = type(rule.__name__, (agents.BanditAgent,), {"model_type": Averages, "rule_type": rule})
    agent, (arms, _) = make(cls, toy(), prior=0.5), toy().draw()
    agent.observe(arms, 2, 9.5)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    loaded.observe(arms, 0, 0.0)
    assert loaded.scores(arms).mean.tolist() == [0.25, 0.5, 5]
    assert loaded.probabilities(arms)[2] > 0.9
