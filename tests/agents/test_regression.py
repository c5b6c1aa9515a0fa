"""The linear and kernel agents against direct solves on explicit blocks."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import agents
from agents import theory
from agents.models.tangent import TangentFeatures
from bandit_envs import ContextSpace


def blocks(inputs, actions, arms=3):
    return (np.eye(arms)[actions][:, :, None] * inputs[:, None]).reshape(-1, 4 * arms)


def taught(name, rounds, seed=0, single=40, **options):
    """An agent that has seen some rounds singly and the rest as a batch, with those rounds."""
    rng = np.random.default_rng(seed)
    x = rng.random((rounds, 4), np.float32)
    actions, rewards = rng.integers(3, size=rounds), rng.random(rounds)
    agent = agents.make(name, ContextSpace(0, 1, (4,)), spaces.Discrete(3), **options)
    for row in zip(x[:single], actions[:single], rewards[:single], strict=True):
        agent.observe(*row)
    agent.observe_batch(x[single:], actions[single:], rewards[single:])
    return agent, blocks(x, actions), rewards


QUERY = np.array([0.1, 0.9, 0.4, 0.6], np.float32)
QUERIES = blocks(np.stack([QUERY] * 3), np.arange(3))
PLAIN = {"preset": "paper", "nu": 0.7}


def assert_is_ridge(agent, x, rewards, lam):
    inverse = np.linalg.inv(x.T @ x + lam * np.eye(12))
    mean, bonus = agent.scores(QUERY)
    assert mean == pytest.approx(QUERIES @ inverse @ x.T @ rewards, rel=1e-7, abs=1e-9)
    assert bonus == pytest.approx(0.7 * np.sqrt(np.diag(QUERIES @ inverse @ QUERIES.T)), rel=1e-7)
    assert agent.act(QUERY, explore=False) in np.flatnonzero(mean >= mean.max() - 1e-9)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 90), st.floats(1e-4, 10), st.integers(0, 99))
def test_lin_ucb_is_ridge_regression(rounds, lam, seed):
    assert_is_ridge(*taught("lin-ucb", rounds, seed, lam=lam, **PLAIN), lam)


def test_lin_ucb_has_not_drifted_after_100_000_updates():
    assert_is_ridge(*taught("lin-ucb", 100_000, single=100_000, lam=1e-3, **PLAIN), 1e-3)


def test_lin_ucb_with_a_window_is_ridge_regression_on_the_window():
    agent, x, rewards = taught("lin-ucb", 200, window=50, lam=1.0, **PLAIN)
    assert_is_ridge(agent, x[-50:], rewards[-50:], 1.0)


def test_lin_ucb_refuses_a_matrix_past_its_limit():
    with pytest.raises(ValueError, match="limit"):
        agents.make("lin-ucb", ContextSpace(0, 1, (50_000,)), spaces.Discrete(3))


@pytest.mark.parametrize(("rounds", "cap"), [(1, 9), (30, 99), (1000, 1000), (300, 120), (9, 4)])
def test_kernel_ucb_is_kernel_regression_on_the_first_points(rounds, cap):
    def rbf(a, b):
        return np.exp(-0.6 * np.square(a[:, None] - b).sum(2))

    agent, x, rewards = taught("kernel-ucb", rounds, lam=0.2, gamma=0.6, max_points=cap, **PLAIN)
    x, rewards = x[:cap], rewards[:cap]
    k = rbf(QUERIES, x)
    weights = np.linalg.solve(rbf(x, x) + 0.2 * np.eye(len(x)), k.T).T
    mean, bonus = agent.scores(QUERY)
    assert mean == pytest.approx(weights @ rewards, abs=1e-4)
    assert bonus == pytest.approx(0.7 * np.sqrt((1 - (weights * k).sum(1)) / 0.2), abs=1e-4)


def test_kernel_ucb_survives_repeats_with_a_tiny_regulariser():
    agent = agents.make("kernel-ucb", ContextSpace(0, 1, (4,)), spaces.Discrete(3), lam=1e-12)
    rng = np.random.default_rng(0)
    inputs = rng.random((4, 4))
    for i in rng.integers(4, size=300):
        agent.observe(inputs[i], 0, i % 2)
    assert agent.scores_batch(inputs).mean[:, 0] == pytest.approx([0, 1, 0, 1], abs=0.01)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_tangent_features_tend_to_the_exact_kernel(depth):
    images = np.random.default_rng(0).normal(size=(5, 2, 7, 6)).astype(np.float32)
    exact = theory.exact_cntk(images, depth)

    def error(width):
        network = TangentFeatures((2, 7, 6), width, depth, np.random.default_rng(1))
        features = torch.nn.functional.normalize(network(torch.tensor(images)))
        return np.abs((features @ features.T).numpy() - exact).max()

    assert error(1024) < min(0.03, error(8))
