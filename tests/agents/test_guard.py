"""Agents under freak values, other units, changes and rare prizes."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import agents
from agents.guard.freaks import InputFence, RewardFence
from agents.inputs.rounds import Inputs, Rounds
from agents.models.moments import RewardScale
from agents.neural.outline import Outline
from bandit_envs import ArmSpace, ContextSpace

QUICK = {"neural-ucb": {"hidden": 16, "early_steps": 1.0}, "lin-ucb": {}, "kernel-ucb": {}}


def make(name, size=2, arms=2, seed=0, **options):
    space = ContextSpace(-np.inf, np.inf, (size,))
    return agents.make(
        name, space, spaces.Discrete(arms), seed=seed, **QUICK.get(name, {}) | options
    )


def play(agent, contexts, rewards):
    actions = []
    for context, paid in zip(contexts, rewards, strict=True):
        actions.append(agent.act(context))
        agent.observe(context, actions[-1], paid[actions[-1]])
    return np.array(actions)


def classes(rounds, arms=2, seed=0):
    """Contexts that show their class, the classes, and each arm's rewards."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(arms, size=rounds)
    return np.eye(arms)[labels] + rng.normal(0, 0.1, (rounds, arms)), labels, np.eye(arms)[labels]


def rounds_of(rewards):
    zeros = np.zeros(len(rewards), int)
    inputs = Inputs.of(np.ones((len(rewards), 2), np.float32))
    return Rounds(inputs, zeros, np.array(rewards, float), zeros)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(-100, 100), st.floats(0.01, 100))
def test_a_loss_and_a_win_have_the_rewards_mean_spread_and_skew(seed, shift, scale):
    rewards = shift + scale * np.random.default_rng(seed).lognormal(size=40)
    measured = RewardScale(enabled=True)
    measured.add(rewards.tolist())
    loss, gap = measured.levels
    two = stats.bernoulli((rewards.mean() - loss) / gap)
    assert gap * two.std() == pytest.approx(rewards.std())
    assert two.stats("s") == pytest.approx(stats.skew(rewards))


@pytest.mark.parametrize(("loss", "win"), [(0, 0.1), (0.8, 1), (-5, -3), (0, 1000)])
@pytest.mark.parametrize("name", QUICK)
def test_the_rewards_units_change_nothing_that_is_learnt(name, loss, win):
    contexts, labels, _ = classes(40)
    actions, found = np.arange(40) % 2, []
    for low, high in [(0, 1), (loss, win)]:
        agent = make(name)
        agent.observe_batch(contexts, actions, np.where(actions == labels, high, low))
        mean, bonus = agent.scores(contexts[0])
        found.append(np.array([mean - low, bonus]) / (high - low))
    assert found[1] == pytest.approx(found[0], abs=1e-3)


@pytest.mark.parametrize("name", [*QUICK, "cntk-ucb", "beta-ts", "neural-ts"])
@pytest.mark.parametrize("pays", [[0, 0, 1], [0.8, 0.8, 1]])
def test_the_one_arm_that_pays_is_found_in_a_constant_context(name, pays):
    actions = play(make(name, arms=3), np.ones((100, 2)), [pays] * 100)
    assert (actions[60:] == 2).mean() > 0.7


@pytest.mark.parametrize("turn", [0, 2, 60])
@pytest.mark.parametrize("freak", [1e4, -1e4])
@pytest.mark.parametrize("name", ["lin-ucb", "neural-ucb"])
def test_one_freak_reward_does_no_lasting_harm(name, freak, turn):
    contexts, labels, rewards = classes(150)
    rewards[turn] = freak
    actions = play(agent := make(name), contexts, rewards)
    assert (actions != labels)[100:].sum() <= 3
    assert agent.scores(contexts[-1]).mean == pytest.approx(rewards[-1], abs=0.45)


def test_a_freak_reward_is_capped_until_it_has_company():
    fence = RewardFence(make("lin-ucb").task)

    def passed(rewards):
        fence.note(np.array(rewards, float))
        return [batch.rewards.tolist() for batch in fence(rounds_of(rewards))]

    assert passed([0, 1] * 10) == [[0, 1] * 10]
    assert passed([0, 100]) == [[0, 1]]
    assert passed([1.5]) == [[1.5]]
    assert passed([90]) == [[90], [100]]


def test_an_arm_that_pays_100_one_time_in_20_beats_one_that_always_pays_1():
    found = 0
    for seed in range(8):
        prizes = 100.0 * (np.random.default_rng(seed).random(600) < 0.05)
        agent = make("lin-ucb", seed=seed)
        play(agent, np.ones((600, 2)), np.c_[np.ones(600), prizes])
        found += agent.act(np.ones(2), explore=False)
    assert found >= 6  # Fifty tries miss every prize one time in 13.


def test_retries_show_in_the_bonus_and_leave_the_means_alone():
    agent, retried = make("lin-ucb"), 0
    for _ in range(100):
        mean, bonus = agent.scores([1, 1])
        action = agent.act([1, 1])
        assert (mean + bonus)[action] == (mean + bonus).max()
        retried += action == 1 and agent.act([1, 1], explore=False) == 0
        agent.observe([1, 1], action, action == 0)
    assert 20 <= retried <= 30
    assert (play(make("lin-ucb", robust=False), np.ones((100, 2)), [[1, 0]] * 100) == 1).sum() < 3


@pytest.mark.parametrize("turn", [3, 100])
@pytest.mark.parametrize("name", QUICK)
def test_one_freak_input_does_not_hide_its_column(name, turn):
    rng = np.random.default_rng(0)
    ages, actions = rng.uniform(20, 80, (200, 1)), rng.integers(2, size=200)
    rewards, agent = (ages[:, 0] > 50) == actions, make(name, size=1)
    ages[turn] = 999_999
    for piece in np.split(np.arange(200), 25):
        agent.observe_batch(ages[piece], actions[piece], rewards[piece])
    assert agent.act_batch([[25], [35], [65], [75]], explore=False).tolist() == [0, 0, 1, 1]


def test_rare_large_inputs_are_judged_as_they_were_learnt():
    rng, agent = np.random.default_rng(0), make("lin-ucb", size=1)
    large, actions = rng.random(4000) < 0.02, rng.integers(2, size=4000)
    spent = np.where(large, 1000, rng.uniform(0, 10, 4000))
    agent.observe_batch(spent[:, None], actions, actions == large)
    assert agent.scores([1000]).mean == pytest.approx([0, 1], abs=0.15)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 400), min_size=1, max_size=8))
def test_the_sample_of_inputs_is_even_however_they_arrive(sizes):
    fence = InputFence(make("lin-ucb", size=1).task)
    numbers = np.arange(sum(sizes), dtype=np.float32)[:, None]
    for piece in np.split(numbers, np.cumsum(sizes)[:-1]):
        fence.note(Inputs.of(piece))
    stride = next(2**k for k in range(9) if len(numbers[:: 2**k]) <= 256)
    assert np.array_equal(fence.sample, numbers[::stride])


@pytest.mark.parametrize("order", [[1, 2, 3, 0], [1, 0, 2, 3]])
@pytest.mark.parametrize("name", QUICK)
def test_all_or_some_of_the_labels_may_change(name, order):
    contexts, labels, rewards = classes(600, arms=4)
    rewards[300:] = rewards[300:, order]
    actions = play(make(name, 4, 4), contexts, rewards)
    assert (actions == rewards.argmax(1))[500:].mean() > 0.9
    assert (actions == labels)[200:300].mean() > 0.9


def test_an_outage_loses_nothing_even_across_a_save(tmp_path, state):
    contexts, _, rewards = classes(500, arms=4)
    rewards[200:300] = 0
    play(agent := make("lin-ucb", 4, 4), contexts[:300], rewards[:300])
    assert agent.scores(contexts[0]).mean.max() == 0
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    assert state(loaded) == state(agent)
    play(loaded, contexts[300:], rewards[300:])
    assert loaded.state()["model"]["memory"]["rewards"]["count"] > 350


def test_poor_rewards_that_the_model_expects_are_no_change():
    agent = agents.make("lin-ucb", ArmSpace(0, 1, (2, 2)), spaces.Discrete(2), layout="arms")
    for action in [0] * 100 + [1] * 200:
        agent.observe(np.eye(2), action, 1 - action)
    assert agent.scores(np.eye(2)).mean == pytest.approx([1, 0], abs=0.02)


@pytest.mark.parametrize("size", [10, 1000])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_clicks_and_misses_may_be_reported_apart_and_a_collapse_is_still_seen(order, size):
    rng, agent = np.random.default_rng(0), make("lin-ucb")

    def report(rate):
        actions = rng.integers(2, size=1000)
        clicks = rng.random(1000) < rate * (1 + actions)
        for reward in order:
            shown = actions[clicks == reward]
            for start in range(0, len(shown), size):
                part = shown[start : start + size]
                agent.observe_batch(np.ones((len(part), 2)), part, np.full(len(part), reward))
        return agent.scores([1, 1]).mean

    assert [report(0.05) for _ in range(4)][-1] == pytest.approx([0.05, 0.1], abs=0.015)
    assert agent.state()["model"]["memory"]["rewards"]["count"] == 4000
    assert [report(0) for _ in range(3)][-1].max() == 0


@pytest.mark.parametrize("name", ["lin-ucb", "beta-ts", "kernel-ucb"])
def test_a_log_that_is_sorted_by_arm_is_no_change(name):
    rng, agent, rates = np.random.default_rng(0), make(name, arms=3), [0.1, 0.4, 0.02]
    for arm, rate in enumerate(rates):
        agent.observe_batch(np.ones((600, 2)), np.full(600, arm), rng.random(600) < rate)
    assert agent.scores([1, 1]).mean == pytest.approx(rates, abs=0.05)
    assert agent.state()["model"]["memory"]["rewards"]["count"] == 1800


def test_a_batch_of_new_visitors_is_no_change_but_one_of_known_visitors_is():
    rng, agent = np.random.default_rng(0), make("lin-ucb", size=3)

    def report(group, rate):
        visitors = np.eye(3)[[group] * 1000]
        agent.observe_batch(visitors, rng.integers(2, size=1000), rng.random(1000) < rate)
        return agent.scores_batch(np.eye(3)).mean.mean(1)

    report(0, 0.3), report(1, 0.3)
    assert report(2, 0.02) == pytest.approx([0.3, 0.3, 0.02], abs=0.04)
    assert report(0, 0.02)[0] == pytest.approx(0.02, abs=0.015)


@pytest.mark.parametrize("name", ["kernel-ucb", "cntk-ucb"])
def test_a_full_kernel_model_goes_on_learning(name):
    rng, agent = np.random.default_rng(0), make(name, max_points=100, robust=False)
    for best, rounds in [(0, 300), (1, 2000)]:
        actions = rng.integers(2, size=rounds)
        agent.observe_batch(rng.random((rounds, 2)), actions, actions == best)
    arms = agent.state()["model"]["arms"]
    assert sum(len(arm["points"]) for arm in arms) <= 100
    assert sum(float(arm["counts"].sum()) for arm in arms) == 2300
    assert agent.scores([0.5, 0.5]).mean == pytest.approx([300 / 2300, 2000 / 2300], abs=0.15)


def test_merged_points_give_the_same_fit_when_factored_in_pieces(monkeypatch):
    contexts, labels, _ = classes(400)
    actions, found = np.arange(400) % 2, []
    for size in (2048, 16):
        monkeypatch.setattr("agents.models.kernel.REFITTED", size)
        agent = make("kernel-ucb", max_points=390)
        agent.observe_batch(contexts, actions, actions == labels)
        found.append(np.array(agent.scores_batch(contexts[:20])))
    assert found[1] == pytest.approx(found[0], abs=1e-4)


@pytest.mark.parametrize("name", ["lin-ucb", "kernel-ucb", "cntk-ucb", "neural-ucb", "cnn-ucb"])
def test_every_model_sees_a_tenth_more_brightness(name):
    rng = np.random.default_rng(0)
    bright, actions = rng.integers(2, size=(2, 120))
    pictures = rng.uniform(0.4, 0.8, (120, 3, 16, 16)) * (1 + 0.1 * bright)[:, None, None, None]
    small = {"channels": (2, 2)} if name == "cnn-ucb" else {}
    space = ContextSpace(0, 1, (3, 16, 16))
    agent = agents.make(name, space, spaces.Discrete(2), seed=0, **small)
    agent.observe_batch(pictures[:100], actions[:100], (actions == bright)[:100])
    assert (agent.act_batch(pictures[100:], explore=False) == bright[100:]).mean() >= 0.9


def test_the_outline_of_two_dots():
    picture = torch.full((1, 5, 5), 0.5)
    picture[0, 1, 2] = picture[0, 3, 3] = 1
    found = Outline((1, 5, 5), 1).measure(picture.view(1, -1))[0]
    expected = [0.54, 0.54, 0.54, 0.04, 0.25, 0, 0.0625, 0.25, 0.125]
    assert found.tolist() == pytest.approx(expected, abs=1e-4)
