import gymnasium as gym
import numpy as np
import pytest

import agents
from bandit_envs import wrappers


def parity(**options):
    """The input is 0 or 1, and so is the arm that pays, of three."""
    return gym.make("ArrayBandit-v0", x=[[0.0], [1.0], [2.0]], y=[0, 1, 2], **options)


def play(env, offset=0, rounds=6):
    """Each round's input, reward and info, playing `offset` arms past the one that pays."""
    x, _ = env.reset(seed=0)
    steps = []
    for _ in range(rounds):
        following, reward, _, _, info = env.step((int(x.flat[0]) + offset) % 3)
        steps.append((x, reward, info))
        x = following
    return tuple(map(list, zip(*steps, strict=True)))


def test_scaled_rewards_have_scaled_regret():
    env = wrappers.ScaleRewards(parity(), scale=2, shift=-5)
    for offset, reward, regret in [(0, -3, 0), (1, -5, 2)]:
        _, rewards, infos = play(env, offset)
        assert ({*rewards}, {info["regret"] for info in infos}) == ({reward}, {regret})


@pytest.mark.parametrize(
    ("wrap", "gap", "deviation"),
    [
        (lambda env: wrappers.FlipRewards(env, 0.2), 0.6, 0.4),
        (lambda env: wrappers.NoisyRewards(env, 0.5), 1, 0.5),
        (lambda env: wrappers.NoisyRewards(wrappers.NoisyRewards(env, 0.3), 0.4), 1, 0.5),
    ],
)
def test_regret_is_the_gap_in_expected_reward(wrap, gap, deviation):
    env = wrap(parity(rounds=2000))
    (inputs, right, _), (_, wrong, infos) = (play(env, offset, 2000) for offset in (0, 1))
    assert {info["regret"] for info in infos} == {gap}
    assert np.mean(right) - np.mean(wrong) == pytest.approx(gap, abs=0.05)
    assert np.std(right) == pytest.approx(deviation, abs=0.03)
    assert play(env, 0, 2000)[1] == right
    assert np.array_equal(inputs, play(parity(rounds=2000), 0, 2000)[0])


def test_a_freak_reward_comes_once_an_episode_and_is_no_regret():
    env = wrappers.FreakReward(parity(rounds=6), value=1e4, after=2)
    for _ in range(2):
        _, rewards, infos = play(env)
        assert rewards == [1, 1, 1e4, 1, 1, 1]
        assert not any(info["regret"] for info in infos)


@pytest.mark.parametrize(("every", "rounds"), [(None, [2]), (3, [2, 5])])
def test_a_freak_input_is_in_each_block(every, rounds):
    env = wrappers.FreakInput(parity(rounds=6, observation="blocks"), 9, after=2, every=every)
    inputs = play(env)[0]
    assert [i for i, x in enumerate(inputs) if x.max() == 9] == rounds
    assert inputs[2][..., 0].tolist() == (9 * np.eye(3)).tolist()


def test_rotation_moves_the_paying_arm_on_by_one():
    env = wrappers.RotateActions(parity(rounds=6), after=2)
    assert play(env, offset=0)[1] == [1, 1, 0, 0, 0, 0]
    inputs, rewards, infos = play(env, offset=1)
    assert rewards == [0, 0, 1, 1, 1, 1]
    assert [info["best_action"] for info in infos[2:]] == [(x[0] + 1) % 3 for x in inputs[2:]]
    with pytest.raises(ValueError, match="action must be a whole number from 0 to 2"):
        env.step(3)


def test_the_runner_holds_late_rewards_back():
    env = wrappers.LateRewards(parity(rounds=6), delay=2)
    agent = agents.make("random", env.observation_space, env.action_space)
    assert [agent.rounds for _ in agents.play(env, agent, delay=1)] == [0, 0, 0, 1, 2, 6]


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda env: wrappers.ScaleRewards(env, scale=-1), "scale must be .* at least 0"),
        (lambda env: wrappers.FlipRewards(env, 0.6), "chance must be .* from 0 to 0.5"),
        (lambda env: wrappers.NoisyRewards(env, np.nan), "deviation must be a finite"),
        (lambda env: wrappers.FlipRewards(wrappers.ScaleRewards(env, 2), 0.1), "from 0 to 1"),
    ],
)
def test_mistakes_are_named(wrap, message):
    with pytest.raises(ValueError, match=message):
        play(wrap(parity()))
