import gymnasium as gym
import numpy as np
import pytest

from bandit_envs import ArmSpace, load_pictures

X = np.arange(40, dtype=np.uint8).reshape(40, 1, 1, 1)
Y = np.arange(40) % 5
RATES = [0.02, 0.09, 0.16, 0.23, 0.30]


def make(**arguments):
    return gym.make("VisualAdsBandit-v0", **{"x": X, "y": Y} | arguments).unwrapped


def watch(env, name):
    """An attribute's value in each round of an episode."""
    env.reset(seed=0)
    values = []
    for _ in range(env.rounds):
        values.append(getattr(env, name))
        env.step(0)
    return np.array(values)


def test_arms_are_the_named_files_and_all_differ(class_folders):
    env = gym.make("VisualAdsBandit-v0", root=class_folders).unwrapped
    assert env.observation_space == ArmSpace(0, 1, (5, 3, 128, 128))
    arms, _ = env.reset(seed=0)
    for _ in range(10):
        assert len(set(env.shown)) == 5
        files = load_pictures(env.paths[index] for index in env.shown)
        np.testing.assert_array_equal(arms, files / np.float32(255))
        arms, *_ = env.step(0)


def test_rates_are_evenly_spaced_and_set_by_the_world_seed_alone():
    env = make()
    before = env.rates
    assert sorted(before[:5]) == pytest.approx(RATES)
    np.testing.assert_array_equal(before, before[Y])
    env.reset(seed=9)
    np.testing.assert_array_equal(env.rates, before)
    assert len({tuple(make(world_seed=seed).rates) for seed in range(5)}) > 3


@pytest.mark.parametrize("options", [{}, {"segments": 3, "change_every": 7}])
def test_clicks_follow_the_rates_and_regret_is_in_expected_clicks(options):
    env = make(**options)
    env.reset(seed=0)
    rates, clicks = np.zeros(5000), np.zeros(5000)
    for played in range(5000):
        offered = env.rates[env.shown]
        _, clicks[played], _, _, info = env.step(2)
        rates[played] = offered[2]
        assert info == {"regret": offered.max() - offered[2], "best_action": offered.argmax()}
    assert set(clicks) == {0, 1}
    for rate in RATES:
        assert clicks[np.isclose(rates, rate)].mean() == pytest.approx(rate, abs=0.04)


def test_segments_are_shown_and_have_different_favourites():
    env = make(segments=3, rounds=50)
    assert env.observation_space["arms"] == ArmSpace(0, 1, (5, 1, 1, 1))
    assert len(set(env.class_rates.argmax(axis=1))) == 3
    assert set(watch(env, "segment")) == {0, 1, 2}
    for seed in range(10):
        observation, _ = env.reset(seed=seed)
        assert observation["context"].tolist() == np.eye(3)[env.segment].tolist()


def test_pictures_arrive_and_retire():
    shown = watch(make(live=10, rounds=620), "shown")
    assert set(shown.flat) == set(range(40))
    assert len(set(shown[:20].flat)) == len(set(shown[-20:].flat)) == 10
    assert not set(shown[:100].flat) & set(shown[-100:].flat)


def test_rates_change_on_time_and_a_reset_restores_them():
    env = make(change_every=10, rounds=30)
    rates = watch(env, "rates")
    assert (np.diff(rates.argmax(axis=1)).nonzero()[0] + 1).tolist() == [10, 20]
    assert len(np.unique(rates, axis=0)) == 3
    np.testing.assert_array_equal(watch(env, "rates"), rates)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": None}, "give either root"),
        ({"root": "photos"}, "give either root"),
        ({"arms": 41}, "at most the number of pictures, 40"),
        ({"live": 41}, "at most the number of pictures, 40"),
        ({"live": 4}, "live must be a whole number of at least 5"),
        ({"segments": 0}, "segments must be"),
        ({"change_every": 0}, "change_every must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        make(**arguments)
