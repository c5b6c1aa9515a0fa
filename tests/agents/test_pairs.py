"""Every model with every rule, and the agents that came with that: greedy, SquareCB and EE-Net."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

import agents
from agents.catalog import MODELS, RULES
from bandit_envs import ArmSpace, Catalogue, ContextSpace, ItemSpace

ONES = np.ones(2, np.float32)


def make(name, arms=5, **settings):
    return agents.make(name, ContextSpace(0, 1, (2,)), Discrete(arms), seed=0, **settings)


def test_a_name_gives_its_model_and_rule_and_its_class_can_be_pickled():
    for model in ("lin", "kernel", "cntk", "neural", "cnn"):
        for rule in ("ucb", "ts", "epsilon", "greedy", "squarecb"):
            cls = agents.AGENTS[f"{model}-{rule}"]
            assert (cls.model_type, cls.rule_type) == (MODELS[model], RULES[rule])
            assert pickle.loads(pickle.dumps(cls)) is cls
    assert agents.AGENTS["cnn-ts"] is agents.CNNTS


@pytest.mark.parametrize("name", ["lin-greedy", "neural-greedy"])
def test_a_greedy_agent_tries_each_arm_and_then_never_explores(name):
    agent, actions = make(name, tries=2), []
    for _ in range(10):
        actions.append(agent.act(ONES))
        agent.observe(ONES, actions[-1], 1 + actions[-1] / 10)
    assert sorted(actions) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    for _ in range(20):
        assert np.array_equal(agent.probabilities(ONES), agent.probabilities(ONES, explore=False))
        agent.observe(ONES, agent.act(ONES), 1.0)


def test_an_arm_that_a_log_never_played_is_still_tried_after_loading(tmp_path):
    agent = make("lin-greedy", arms=3)
    agent.observe_batch([ONES] * 100, [0, 1] * 50, [1, 0] * 50)
    agent.save(tmp_path / "agent")
    agent = agents.load(tmp_path / "agent")
    assert agent.probabilities(ONES).tolist() == [0, 0, 1]
    assert agent.probabilities(ONES, mask=[1, 1, 0]).tolist() == [1, 0, 0]


def test_a_greedy_agent_settles_where_arms_never_return():
    agent = agents.make("lin-greedy", ArmSpace(0, 1, (3, 2)), Discrete(3), seed=0)
    largest = []
    for arms in np.random.default_rng(0).random((5, 3, 2)):
        largest.append(agent.probabilities(arms).max())
        agent.observe(arms, action := agent.act(arms), arms[action, 0])
    assert largest == pytest.approx([1 / 3] * 3 + [1, 1])


@pytest.mark.parametrize(("loss", "win"), [(0, 1), (-5, -3), (0, 1000)])
def test_squarecb_weighs_arms_by_their_gaps_in_any_units(loss, win):
    agent = make("lin-squarecb", arms=4, greed=0.5)
    agent.observe_batch([ONES] * 8, [0, 1, 2, 3] * 2, [win, win, loss, win, win, loss, loss, win])
    means = agent.scores(ONES).mean[:3]
    others = 1 / (3 + 0.5 * np.sqrt(3 * 9) * (means[0] - means[1:]) / (win - loss))
    expected = [1 - others.sum(), *others, 0]
    assert agent.probabilities(ONES, mask=[1, 1, 1, 0]) == pytest.approx(expected)


def test_ee_net_reads_the_pooled_gradient_of_the_arms_value():
    model = make("ee-net", arms=3, hidden=8, pooled=2, robust=False, adaptive=False).model
    network, row = model.network, torch.tensor([[0.3, 0.9]])
    weights = [*network.hidden.parameters(), *network.output.parameters()]
    plain = []
    for gradient in torch.autograd.grad(network(row)[0][0, 2], weights):
        matrix = gradient.reshape(1, len(gradient), -1)
        pooled = torch.nn.functional.adaptive_avg_pool2d(matrix, (2, min(2, matrix.shape[2])))
        plain.append(pooled.flatten() / pooled.norm() / 2)
    torch.testing.assert_close(model._gradients(row, np.array([2]))[0], torch.cat(plain))


def test_ee_nets_bonus_is_the_error_of_a_first_network_that_never_learns():
    alone = {"robust": False, "adaptive": False}
    agent = make("ee-net", arms=2, nu=1.0, early_steps=0.0, late_steps=0.0, **alone)
    inputs = np.random.default_rng(0).random((300, 2))
    agent.observe_batch(inputs, [0, 1] * 150, [0, 1] * 150)
    mean, bonus = agent.scores(inputs[0])
    assert abs(mean[0] - mean[1]) < 0.05
    assert mean + bonus == pytest.approx([0, 1], abs=0.1)


def test_a_greedy_agent_tries_an_item_that_is_added_after_it_has_settled():
    first = Catalogue(["good", "poor"], features=[[1.0], [-1.0]])
    agent = agents.make("lin-greedy", ItemSpace(first), Discrete(2), seed=0)
    for _ in range(10):
        action = agent.act([0, 1])
        agent.observe([0, 1], action, action == 0)
    later = Catalogue(["looks poorer"], features=[[-2.0]])
    agent.add_items(later.ids, agent.encode_items(later))
    assert agent.act([0, 1, 2]) == 2
    agent.observe([0, 1, 2], 2, 0.0)
    assert agent.act([0, 1, 2]) == 0


@pytest.mark.parametrize("robust", [True, False])
def test_squarecb_has_the_same_chances_in_any_units(robust, tmp_path):
    def chances(unit):
        space = ContextSpace(0, 1, (2,))
        agent = agents.make("lin-squarecb", space, Discrete(3), seed=0, robust=robust)
        for turn in range(12):
            agent.observe(ONES, turn % 3, unit * (turn % 3 == 1))
        agent.save(tmp_path / "agent")
        return agents.load(tmp_path / "agent").probabilities(ONES)

    assert chances(1).argmax() == 1
    assert chances(0.001) == pytest.approx(chances(1))
    assert chances(1000) == pytest.approx(chances(1))


def test_an_agent_that_takes_no_mask_is_told_why_it_cannot_play_a_table_with_gaps():
    class First:
        def act(self, arms):
            return 0

        def observe(self, arms, action, reward):
            pass

    whole = gym.make("RewardTableBandit-v0", path={"a": [1, 1], "b": [0, 1]})
    assert agents.run_episode(whole, First(), seed=0).rewards.tolist() == [1, 1]
    gaps = gym.make("RewardTableBandit-v0", path={"a": [1, None], "b": [0, 1]})
    with pytest.raises(ValueError, match=r"First\.act must take mask="):
        agents.run_episode(gaps, First(), seed=0)
