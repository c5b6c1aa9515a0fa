"""What every agent promises."""

import copy
import itertools
import random

import numpy as np
import pytest
import torch

import agents

EVERY = list(agents.AGENTS)
BLIND = ["random", "beta-ts"]  # To contexts.
LEARNERS = [name for name in EVERY if name not in BLIND]
# What depends only on the model is tried under one or two rules, to keep the suite short.
MODELS = ["cnn-ucb", "cnn-ts", "cnn-epsilon", "neural-ucb", "neural-ts", "neural-epsilon"]
MODELS += ["lin-ucb", "kernel-ucb", "cntk-ucb", "ee-net"]
PAIRED = [name for name in LEARNERS if name not in MODELS]
LAYOUTS = ["context", "blocks", "arms", "dict"]
IMAGE = (1, 8, 8)


def eager(name):
    """The default ε suits thousands of rounds, and these tests play few."""
    return {"epsilon": 0.2} if "epsilon" in name else {}


def in_turn(*choices, also=()):
    """Each of the `MODELS` meets every combination, and the other learners share them out."""
    cases = list(itertools.product(*choices))
    pairs = [*itertools.product([*MODELS, *also], cases), *zip(PAIRED, itertools.cycle(cases))]
    return [(name, *case) for name, case in pairs]


@pytest.mark.parametrize(
    ("name", "layout", "shape"), in_turn(["blocks", "arms", "dict"], [(6,), IMAGE])
)
def test_learns_an_easy_problem(toy, name, layout, shape):
    game = toy(layout, shape)
    agent = game.agent(name, **eager(name))
    game.play(agent, 150)
    assert game.accuracy(agent) >= 0.9


@pytest.mark.parametrize("name", EVERY)
def test_the_seed_fixes_the_run(toy, name):
    def run(seed):
        game = toy("blocks", IMAGE)
        return game.play(game.agent(name, seed), 25)

    assert run(0) == run(0)
    assert len({tuple(run(seed)) for seed in range(4)}) > 1


@pytest.mark.parametrize("name", EVERY)
def test_blocks_and_context_give_the_same_run(toy, name):
    blocks, context = toy("blocks", IMAGE), toy("context", IMAGE)
    assert blocks.play(blocks.agent(name), 25) == context.play(context.agent(name), 25)


@pytest.mark.parametrize(
    ("name", "shape", "reward"), in_turn([(6,), IMAGE], [0.0, 0.5, 100.0, -3.0], also=BLIND)
)
def test_tries_every_arm(toy, name, shape, reward):
    game = toy("context", shape)
    agent, tried = game.agent(name, **eager(name)), set()
    for _ in range(60):
        tried.update(game.play(agent, 5, pay=lambda *_: reward))
        if len(tried) == 3:
            break
    assert tried == {0, 1, 2}


@pytest.mark.parametrize("name", EVERY)
def test_honours_masks(toy, name):
    game = toy()
    agent = game.agent(name, floor=0.3)
    game.play(agent, 20)
    for _ in range(20):
        arms, winner = game.draw()
        mask = np.arange(3) != winner
        assert agent.act(arms, mask) != winner
        assert agent.act(arms, mask, explore=False) != winner
        assert agent.decide(arms, mask)[0] != winner
        assert agent.probabilities(arms, mask)[winner] == 0
        assert sorted(agent.rank(arms, 2, mask)) == np.flatnonzero(mask).tolist()


@pytest.mark.parametrize("name", EVERY)
def test_looking_changes_nothing(toy, state, name):
    game = toy("dict", IMAGE)
    agent = game.agent(name)
    game.play(agent, 10)
    before, (arms, _) = state(agent), game.draw()
    agent.act(arms, explore=False)
    agent.rank(arms, 2, explore=False)
    agent.scores(arms)
    agent.probabilities(arms)
    assert state(agent) == before


@pytest.mark.parametrize("name", EVERY)
def test_refused_input_is_named_and_changes_nothing(toy, state, name):
    game = toy("blocks")
    agent = game.agent(name)
    game.play(agent, 10)
    before, (arms, _) = state(agent), game.draw()
    broken, unequal = arms.copy(), arms.copy()
    broken[2, 1, 0], unequal[1, 1, 0] = np.nan, 5
    for cause, call in [
        ("shape", lambda: agent.act(arms[:2])),
        ("finite", lambda: agent.act(broken)),
        ("finite", lambda: agent.observe(broken, 0, 1.0)),
        ("same input", lambda: agent.act(unequal)),
        ("reward", lambda: agent.observe(arms, 0, np.inf)),
        ("reward", lambda: agent.observe(arms, 0, None)),
        ("action -1", lambda: agent.observe(arms, -1, 1.0)),
        ("action 3", lambda: agent.observe(arms, 3, 1.0)),
        ("integer", lambda: agent.observe(arms, 1.5, 1.0)),
        ("reward", lambda: agent.observe_batch([arms, arms], [0, 1], [1.0, np.nan])),
        ("no arm", lambda: agent.act(arms, mask=[0, 0, 0])),
        ("mask", lambda: agent.act(arms, mask=[0, 1, 2])),
        ("mask", lambda: agent.act(arms, mask=[True])),
        ("k must", lambda: agent.rank(arms, 4)),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert state(agent) == before


@pytest.mark.parametrize("name", MODELS)
def test_learns_real_rewards_that_start_in_the_unit_range(toy, name):
    game = toy()
    agent = game.agent(name)
    agent.observe(game.draw()[0], 0, 0.0)
    arms, winners = game.batch(400)
    actions = game.rng.integers(3, size=400)
    agent.observe_batch(arms, actions, np.where(actions == winners, 500.0, -200.0))
    arms, winners = game.batch(30)
    truth = np.where(np.arange(3) == winners[:, None], 500, -200)
    assert np.abs(agent.scores_batch(arms).mean - truth).mean() < 70


@pytest.mark.parametrize("name", MODELS)
def test_a_window_forgets_old_tastes(toy, name):
    game = toy()
    agent = game.agent(name, window=100)
    for shift, rounds in ((1, 400), (0, 300)):
        arms, winners = game.batch(rounds)
        actions = game.rng.integers(3, size=rounds)
        agent.observe_batch(arms, actions, actions == (winners + shift) % 3)
    assert game.accuracy(agent) >= 0.9


@pytest.mark.parametrize("name", EVERY)
def test_propensities_match_how_often_arms_are_played(toy, name):
    game = toy()
    agent = game.agent(name, floor=0.15)
    game.play(agent, 4)
    arms, _ = game.draw()
    chances = agent.probabilities(arms)
    played = np.bincount(agent.act_batch(np.stack([arms] * 4000)), minlength=3) / 4000
    assert played == pytest.approx(chances, abs=0.03)
    assert chances.min() >= 0.05 - 1e-12
    action, propensity = agent.decide(arms)
    assert propensity == chances[action]


@pytest.mark.parametrize("name", EVERY)
def test_the_number_of_arms_may_change(toy, name):
    game = toy("arms")
    agent = game.agent(name)
    game.play(agent, 10)
    many = np.concatenate([game.draw()[0] for _ in range(3)])
    agent.observe(many, 8, 1.0)
    assert agent.scores(many).mean[:2] == pytest.approx(agent.scores(many[:2]).mean, abs=1e-4)
    assert sorted(agent.rank(many, 9)) == list(range(9))
    assert agent.act(many[:1]) == 0


@pytest.mark.parametrize("name", EVERY)
def test_leaves_global_generators_alone(toy, name):
    def generators():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002

    before, game = generators(), toy("context", (3, 16, 16))
    with torch.no_grad():
        game.play(game.agent(name), 3)
    assert generators() == before


@pytest.mark.parametrize(("name", "layout"), in_turn(LAYOUTS, also=BLIND))
def test_a_loaded_agent_goes_on_exactly(toy, state, name, layout, tmp_path):
    game = toy(layout, (3, 16, 16) if layout == "context" else (6,))
    agent = game.agent(name, **({"window": 16} if name in LEARNERS else {}))
    game.play(agent, 20)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    runs = [toy(layout, game.shape, seed=1).play(each, 8) for each in (agent, loaded)]
    assert runs[0] == runs[1]
    assert state(loaded) == state(agent)


@pytest.mark.parametrize("shape", [(6,), (1, 4, 4)])
@pytest.mark.parametrize(
    ("name", "preset"),
    [(name, p) for name in MODELS for p in agents.AGENTS[name].presets if p != "default"]
    + [("lin-ts", "paper"), ("neural-greedy", "paper"), ("cnn-squarecb", "theory")],
)
def test_other_presets_run_and_reload(toy, name, preset, shape, tmp_path):
    game = toy("blocks", shape)
    short = {"max_steps": 10} if "max_steps" in game.agent(name, preset=preset).settings else {}
    agent = game.agent(name, preset=preset, **short)
    game.play(agent, 12)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    for each in (agent, loaded):
        toy("blocks", shape, seed=1).play(each, 9)
    arms, _ = game.draw()
    assert np.array_equal(loaded.scores(arms), agent.scores(arms))


@pytest.mark.parametrize("name", EVERY)
def test_a_copy_goes_on_learning(toy, state, name):
    agent = toy().agent(name)
    toy().play(agent, 5)
    twin = copy.deepcopy(agent)
    assert toy().play(twin, 10) == toy().play(agent, 10)
    assert state(twin) == state(agent)


@pytest.mark.parametrize(("name", "layout"), in_turn(LAYOUTS, also=BLIND))
def test_an_empty_batch_gives_empty_answers_and_changes_nothing(toy, state, name, layout):
    game = toy(layout)
    agent, (arms, _) = game.agent(name), game.batch(1)
    none = {key: part[:0] for key, part in arms.items()} if layout == "dict" else arms[:0]
    before = state(agent)
    agent.observe_batch(none, [], [])
    assert agent.act_batch(none).shape == agent.act_batch(none, explore=False).shape == (0,)
    assert agent.probabilities_batch(none).shape == agent.scores_batch(none).bonus.shape == (0, 3)
    assert state(agent) == before


@pytest.mark.parametrize("name", ["lin-ucb", "kernel-ucb", "cntk-ucb", "neural-ucb"])
def test_learns_from_small_rewards(toy, name):
    game = toy()
    agent = game.agent(name)
    game.play(agent, 200, pay=lambda winner, action: 0.002 * (winner == action))
    assert game.accuracy(agent) >= 0.9


@pytest.mark.parametrize("name", ["lin-ucb", "kernel-ucb", "neural-ucb"])
def test_a_window_forgets_a_freak_reward(toy, name):
    game = toy()
    agent = game.agent(name, window=100)
    agent.observe(game.draw()[0], 0, 1e6)
    game.play(agent, 300)
    arms, winner = game.draw()
    assert agent.probabilities(arms)[winner] == 1
