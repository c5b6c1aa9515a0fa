import gymnasium as gym
import numpy as np
import pytest
from scipy.signal import correlate
from scipy.special import expit

from bandit_envs.synthetic import REWARDS, ConvolutionalReward


def make(**arguments):
    return gym.make("SyntheticBandit-v0", **arguments).unwrapped


def play(env, rounds):
    """The arms shown (T, K, ...), and the rewards and regrets (T,) of playing arm 0."""
    first, _ = env.reset(seed=0)
    arms, rewards, _, _, infos = zip(*(env.step(0) for _ in range(rounds)), strict=True)
    return np.stack([first, *arms[:-1]]), np.array(rewards), [info["regret"] for info in infos]


@pytest.mark.parametrize("reward", REWARDS)
@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 2, 5), (2, 9), (6,)])
def test_unit_arms_pay_the_known_function_plus_noise(reward, shape):
    env = make(reward=reward, shape=shape, noise=0.2, arms=4)
    arms, rewards, regrets = play(env, 1000)
    truth = env.expected_rewards(arms)
    assert arms.shape == (1000, 4, *shape)
    np.testing.assert_allclose(np.linalg.norm(arms.reshape(4000, -1), axis=1), 1, rtol=1e-6)
    assert 0 <= truth.min() < truth.max() <= 1
    assert truth.std() > 0.05
    np.testing.assert_allclose(regrets, truth.max(axis=1) - truth[:, 0], atol=1e-12)
    noise = rewards - truth[:, 0]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.2), abs=0.02)


def test_the_linear_reward_has_a_unit_vector_and_no_intercept():
    arms, rewards, _ = play(make(shape=5, noise=0), 50)
    theta, residual, *_ = np.linalg.lstsq(arms[:, 0].astype(float), rewards)
    assert (np.linalg.norm(theta), residual[0]) == pytest.approx((1, 0))


@pytest.mark.parametrize(
    ("reward", "values"),
    [
        ("quadratic", [1, 1 / 9, 0, 4 / 9]),
        ("cosine", [0.42725, 0.29193, 1, 0.17318]),
        ("logistic", [0.00034, 0.11920, 0.5, 0.98201]),
    ],
)
def test_a_reward_is_its_function_of_a_standard_score(reward, values):
    function = REWARDS[reward](np.random.default_rng(0), (6,))
    scores = function.z(play(make(shape=6), 400)[0].reshape(-1, 6))
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.1)
    lengths = (np.array([-4, -1, 0, 2]) - function.bias) / (function.theta @ function.theta)
    assert function(np.outer(lengths, function.theta)) == pytest.approx(values, abs=1e-5)


def test_bernoulli_rewards_are_clicks_at_the_known_rate():
    env = make(reward="logistic", noise="bernoulli", shape=6)
    arms, rewards, _ = play(env, 1000)
    rates = env.expected_rewards(arms[:, 0])
    assert set(rewards) == {0, 1}
    assert rewards[rates > 0.5].mean() == pytest.approx(rates[rates > 0.5].mean(), abs=0.05)


def test_the_convolutional_reward_equals_a_plain_convolution():
    rng = np.random.default_rng(0)
    reward, image = ConvolutionalReward(rng, (2, 5, 6)), rng.random((2, 5, 6)) / 4
    maps = np.stack([correlate(image, kernel, "valid")[0] for kernel in reward.filters], axis=-1)
    expected = expit(maps.clip(min=0).ravel() @ reward.weights + reward.bias)
    assert reward(image[None]) == pytest.approx([expected])


@pytest.mark.parametrize("reward", REWARDS)
def test_only_the_world_seed_sets_the_function(reward):
    env, same, other = (make(reward=reward, world_seed=seed) for seed in (0, 0, 1))
    arms, _ = env.reset(seed=7)
    np.testing.assert_array_equal(env.expected_rewards(arms), same.expected_rewards(arms))
    assert not np.allclose(env.expected_rewards(arms), other.expected_rewards(arms))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("reward", "cubic"),
        ("noise", -1),
        ("noise", float("nan")),
        ("shape", (1, 0, 8)),
        ("shape", (2, 2, 2, 2)),
        ("arms", 1),
        ("world_seed", -1),
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        make(**{name: value})


def test_arms_of_another_shape_are_refused():
    with pytest.raises(ValueError, match=r"must end in the axes \(1, 8, 8\)"):
        make().expected_rewards(np.zeros((5, 64)))


def test_an_observation_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match="over the limit of 100,000,000 values"):
        gym.make("SyntheticBandit-v0", arms=10**9)
