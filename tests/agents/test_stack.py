"""Stacked runs against single ones. Where there is a GPU, these run on it."""

import copy
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch

import agents
from agents.neural import compact
from agents.neural.core import Core

ROUNDS = 12
# Rounding differs in a stack, and AdamW magnifies it. This rate keeps that apart from a mistake.
GENTLE = {"learning_rate": 3e-4, "channels": (4, 8), "hidden": 16, "adaptive": False}


class Game(gym.Env):
    """A toy as an environment, which may pay otherwise or break from some round on."""

    def __init__(self, toy, pay=lambda turn, won: won):
        self.toy, self.pay = toy, pay

    def reset(self, *, seed=None, options=None):
        self.turn = 0
        arms, self.winner = self.toy.draw()
        return arms, {}

    def step(self, action):
        self.turn += 1
        reward = self.pay(self.turn, float(action == self.winner))
        arms, self.winner = self.toy.draw()
        return arms, reward, False, self.turn == ROUNDS, {}


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr(compact, "CPU_HAS_BFLOAT16", False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.fixture
def launches(monkeypatch):
    """The name of each call on a device, and the leading sizes of its rows."""
    seen, launch = [], Core.launch

    def watched(core, name, inputs):
        seen.append((name, inputs[0].shape[:-2]))
        return launch(core, name, inputs)

    monkeypatch.setattr(Core, "launch", watched)
    return seen


def cast(toy, layout, shape, name, settings):
    toys = [toy(layout, shape, seed) for seed in range(len(settings))]
    players = [toys[i].agent(name, i, **GENTLE | each) for i, each in enumerate(settings)]
    return [Game(each) for each in toys], players


def scores(agent, game):
    return np.array(agent.scores_batch(copy.deepcopy(game.toy).batch(5)[0]))


def assert_same_as_alone(games, players, delay=0):
    lone_games, lone_players = copy.deepcopy((games, players))
    episodes = agents.run_stacked(games, players, range(len(games)), delay)
    for i, (game, player) in enumerate(zip(lone_games, lone_players, strict=True)):
        alone = agents.run_episode(game, player, i, delay)
        assert episodes[i].actions.tolist() == alone.actions.tolist()
        assert scores(players[i], game) == pytest.approx(scores(player, game), abs=2e-3)


@pytest.mark.parametrize("name", ["cnn-ucb", "cnn-epsilon", "neural-ts"])
@pytest.mark.parametrize(
    ("layout", "shape"),
    [("blocks", (1, 16, 16)), ("context", (3, 16, 16)), ("arms", (6,)), ("dict", (1, 8, 8))],
)
def test_seeds_and_settings_share_their_calls_and_play_as_alone(toy, launches, name, layout, shape):
    settings = [{"early_steps": 1}, {"early_steps": 0.4, "hidden_rate": 1}]
    settings += [{"early_steps": 1.5, "learning_rate": 1e-4, "weight_decay": 9, "averaging": 0}]
    games, players = cast(toy, layout, shape, name, settings)
    assert_same_as_alone(games, players)
    stacked = [call for call, runs in launches if runs == (3,)]
    assert (stacked.count("add"), stacked.count("step")) == (ROUNDS, 1.5 * ROUNDS)


def test_ensembles_play_as_alone(toy, launches):
    settings = [{"ensemble": 2, "convolutions": 2, "early_steps": steps} for steps in (0.5, 1)]
    assert_same_as_alone(*cast(toy, "context", (1, 8, 8), "cnn-ucb", settings))
    assert ("step", (2,)) in launches


def test_agents_of_other_shapes_and_late_rewards_play_as_alone(toy):
    settings = [{}, {"hidden": 8}, {"uncertainty": "diagonal"}, {"nu": 0}]
    settings += [{"window": 4, "adaptive": True}]
    games, players = cast(toy, "context", (1, 8, 8), "cnn-ucb", [*settings, {"hidden": 8}])
    games.append(Game(toy()))
    assert_same_as_alone(games, [*players, toy().agent("lin-ucb")], delay=2)


def test_a_run_that_changes_its_loss_leaves_the_others_theirs(toy):
    games, players = cast(toy, "context", (6,), "neural-ucb", [{"early_steps": 1}] * 3)
    games[0].pay = lambda turn, won: won * (5 if turn > 4 else 1)
    assert_same_as_alone(games, players)
    assert [player.model.logistic for player in players] == [False, True, True]


def test_a_run_does_not_depend_on_its_neighbours_even_if_they_fail(toy):
    def first_run(neighbour, pay, error=None):
        games, players = cast(toy, "context", (1, 16, 16), "cnn-ucb", [{}, neighbour])
        games[1].pay = pay
        if error:
            with pytest.raises(error):
                agents.run_stacked(games, players, [0, 1])
        else:
            agents.run_stacked(games, players, [0, 1])
        assert players[0].rounds == ROUNDS
        return scores(players[0], games[0])

    usual = first_run({}, lambda turn, won: won)
    assert np.array_equal(usual, first_run({"early_steps": 5}, lambda turn, won: 1 - won))
    assert np.array_equal(usual, first_run({}, lambda turn, won: 0 / (5 - turn), ZeroDivisionError))
    assert np.array_equal(usual, first_run({"learning_rate": 1e30}, lambda _, won: won, ValueError))


def test_a_stacked_agent_is_saved_and_goes_on_alone(toy, tmp_path):
    games, players = cast(toy, "context", (1, 8, 8), "cnn-ts", [{}, {}])
    agents.run_stacked(games, players, [0, 1])
    neighbour = scores(players[0], games[0])
    players[1].save(tmp_path / "agent")
    twins = players[1], agents.load(tmp_path / "agent"), copy.deepcopy(players[1])
    for agent in twins:
        toy("context", (1, 8, 8)).play(agent, 5)
    for agent in twins[1:]:
        assert scores(agent, games[1]) == pytest.approx(scores(players[1], games[1]), abs=1e-3)
    assert np.array_equal(scores(players[0], games[0]), neighbour)


def test_stacking_leaves_the_callers_modes(toy):
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        agents.run_stacked(*cast(toy, "context", (6,), "cnn-ucb", [{}, {}]), [0, 1])
        assert torch.is_grad_enabled()
        assert (torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic) == (True, False)


def test_an_agent_of_ones_own_keeps_its_gradients(toy):
    seen = []
    own = SimpleNamespace(
        act=lambda arms: 0, observe=lambda *_: seen.append(torch.is_grad_enabled())
    )
    games, players = cast(toy, "context", (6,), "cnn-ucb", [{}, {}])
    agents.run_stacked(games, [own, players[1]], [0, 1])
    assert (seen, players[1].rounds) == ([True] * ROUNDS, ROUNDS)


def test_runs_cannot_share_an_agent(toy):
    games, players = cast(toy, "context", (6,), "cnn-ucb", [{}, {}])
    with pytest.raises(ValueError, match="of its own"):
        agents.run_stacked(games, [players[0]] * 2, [0, 1])
