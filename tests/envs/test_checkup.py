import gymnasium as gym
import numpy as np
import pytest

from bandit_envs.checkup import PROBLEMS


def play(env, action, rounds):
    """Observations, rewards, regrets and best actions, always playing one arm."""
    x, _ = env.reset(seed=0)
    steps = []
    for _ in range(rounds):
        following, reward, _, _, info = env.step(action)
        steps.append((x, reward, info["regret"], info["best_action"]))
        x = following
    return [np.array(column) for column in zip(*steps, strict=True)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problem_needs_no_download_and_repeats_from_its_seed(name, monkeypatch, tmp_path):
    monkeypatch.setenv("BANDIT_DATA_DIR", str(tmp_path))
    env = gym.make(PROBLEMS[name].id)
    assert env.unwrapped.rounds == PROBLEMS[name].rounds
    first, again, other = play(env, 0, 30), play(env, 0, 30), play(env, 1, 30)
    assert all(map(np.array_equal, first, again))
    assert np.array_equal(first[0], other[0])
    assert first[0][0] in env.observation_space
    assert first[2].any() or other[2].any()
    assert not list(tmp_path.iterdir())


def test_the_wheel_pays_its_prize_beyond_delta_in_the_right_quadrant():
    env = gym.make("WheelBandit-v0", delta=0.7)
    points, rewards, regrets, best = play(env, 0, 1000)
    outside = np.linalg.norm(points, axis=1) > 0.7
    assert outside.mean() == pytest.approx(1 - 0.7**2, abs=0.05)
    assert regrets == pytest.approx(48.8 * outside)
    assert (rewards.mean(), rewards.std()) == pytest.approx((1.2, 0.01), abs=0.001)
    signs = {(*np.sign(point), arm) for point, arm in zip(points, best, strict=True) if arm}
    assert signs == {(1, 1, 1), (1, -1, 2), (-1, 1, 3), (-1, -1, 4)}


@pytest.mark.parametrize(("name", "means"), [("jackpot", [1, 5]), ("order-sizes", [1.66, 6.62])])
def test_heavy_tailed_rewards_have_the_means_that_regret_uses(name, means):
    env = gym.make(PROBLEMS[name].id, rounds=8000)
    runs = sorted((play(env, arm, 8000) for arm in (0, 1)), key=lambda run: -run[2][0])
    assert [run[1].mean() for run in runs] == pytest.approx(means, rel=0.15)
    assert runs[0][2] == pytest.approx(means[1] - means[0], abs=0.01)


def test_the_arm_follows_place_and_brightness():
    images, _, _, arms = play(gym.make("checkup/place-v0"), 0, 300)
    columns = images.sum(axis=(1, 2))
    assert columns @ np.arange(28) / columns.sum(axis=1) == pytest.approx(9.75 + 2 * arms, abs=0.4)
    images, _, _, arms = play(gym.make("checkup/brightness-v0"), 0, 300)
    assert (np.diff(arms[images.mean(axis=(1, 2, 3)).argsort()]) >= 0).all()


def test_three_neighbouring_arms_pay():
    digits = play(gym.make("checkup/plain-digits-v0"), 0, 100)[3]
    rewards = play(gym.make("checkup/several-winners-v0"), 0, 100)[1]
    assert rewards.tolist() == np.isin(digits, [9, 0, 1]).tolist()
