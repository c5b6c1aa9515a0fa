"""The click model's shortcuts against direct computations."""

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_expit

import agents
from agents.models.clicks import maths
from agents.models.clicks.effects import LEVEL_SPREADS, Effects, Items
from agents.models.clicks.records import Records
from bandit_envs import ContextSpace


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(-7, 2), st.floats(0.01, 6), st.integers(0, 100_000), st.floats(0, 1))
def test_the_posterior_is_a_fine_grids(mean, variance, shown, share):
    clicks, x = round(shown * share**3), np.linspace(-25, 25, 200_001)
    log_density = clicks * log_expit(x) + (shown - clicks) * log_expit(-x)
    log_density -= (x - mean) ** 2 / (2 * variance)
    mass = np.exp(log_density - log_density.max())
    centre = np.average(x, weights=mass)
    deviation = np.average((x - centre) ** 2, weights=mass) ** 0.5
    found, spread = maths.posterior(*np.array([[mean], [variance], [shown], [clicks]]))
    assert abs(found[0] - centre) < 0.05 * deviation
    assert spread[0] ** 0.5 == pytest.approx(deviation, rel=0.05)


def test_the_mean_rate_is_that_of_samples():
    samples = np.random.default_rng(0).normal(-3, 1.5, 1_000_000)
    found = maths.mean_rate(np.array([-3.0]), np.array([2.25]))
    assert found == pytest.approx(expit(samples).mean(), rel=0.01)


def test_places_are_told_from_the_items_that_they_were_given():
    shown = 1e6 * np.array([[9.0, 1], [1, 9]])
    clicks, effects = shown * np.outer([0.01, 0.1], [1, 0.4]), np.ones(2)
    for _ in range(6):
        effects = maths.place_effects(effects, shown, clicks, prior=np.array([[1, 20]] * 2))
    assert effects == pytest.approx([1, 0.4], rel=1e-3)


@pytest.mark.parametrize("tastes", [1, 3])
def test_items_updated_in_turn_give_the_joint_normal_posterior(tastes):
    rng, effects = np.random.default_rng(0), Effects(3, tastes)
    looks = np.column_stack([np.ones(5), rng.normal(size=(5, 2)), rng.random(5)])
    roots, shift = rng.normal(size=(5, tastes, tastes)), rng.normal(size=(5, tastes))
    precision = roots @ roots.mT
    blank = Items(looks, 0 * shift, np.tile(np.eye(tastes), (5, 1, 1)), 0 * shift)
    early, items = (effects.factor(looks, precision * s, shift * s) for s in (0.3, 1))
    effects.replace(blank, early)
    for part in (slice(2), slice(2, None)):
        effects.replace(*(Items(*(x[part] for x in each)) for each in (early, items)))

    kind = np.arange(tastes).clip(max=1)
    prior = np.kron(np.ones((5, 5)), np.diag(np.square(LEVEL_SPREADS)[kind]))
    prior += np.kron(looks[:, 1:3] @ looks[:, 1:3].T, np.diag(effects.shared_variances[kind]))
    prior += np.diag(items.own.ravel())
    blocks = np.einsum("ab,ajk->ajbk", np.eye(5), precision).reshape(prior.shape)
    covariance = np.linalg.inv(np.linalg.inv(prior) + blocks)
    visitors = rng.normal(size=(5, tastes))
    readout = np.einsum("ab,aj->abj", np.eye(5), visitors).reshape(5, -1)
    mean, loadings, own = effects.predict(items, visitors)
    assert mean == pytest.approx(readout @ covariance @ shift.ravel())
    assert loadings @ loadings.T + np.diag(own) == pytest.approx(readout @ covariance @ readout.T)


def test_when_records_are_full_the_least_shown_items_make_room(monkeypatch):
    monkeypatch.setattr("agents.models.clicks.records.MAX_ITEMS", 32)
    records = Records()
    for key in [7] * 5 + list(range(100, 300)):
        records.add(np.array([key], np.uint64), np.zeros(1, int), np.ones(1))
    assert records.size == 33
    slots = records.find(np.array([7, 100, 299], np.uint64))
    assert records["paid"][slots, 0].tolist() == [5, 0, 1]


def test_a_kernel_that_merges_repeats_is_regression_on_every_round():
    rng, space = np.random.default_rng(0), ContextSpace(0, 1, (3,))
    inputs = rng.random((6, 3), np.float32)
    agent = agents.make("cntk-ucb", space, spaces.Discrete(1), max_points=400, lam=2.0, nu=1.0)
    shown, rewards = rng.integers(6, size=1500), rng.integers(2, size=1500)
    agent.observe_batch(inputs[shown], np.zeros(1500, int), rewards)
    points = agent.model.inner.embed(agent.task.tensor(inputs)).double()
    kernel = agent.model.inner.kernel(points @ points.T, None, None).numpy()
    weights = np.linalg.solve(kernel[shown][:, shown] + 2 * np.eye(1500), kernel[shown])
    assert agent.scores_batch(inputs).mean[:, 0] == pytest.approx(rewards @ weights, abs=1e-3)


def test_the_posterior_reaches_a_record_that_is_far_from_its_prior():
    centre, variance = maths.posterior(*np.array([[0.0], [0.16], [1e7], [0.0]]))
    assert 1e7 * expit(centre) == pytest.approx(-centre / 0.16, rel=0.1)
    assert variance == pytest.approx(0.16 / (1 - centre), rel=0.1)
