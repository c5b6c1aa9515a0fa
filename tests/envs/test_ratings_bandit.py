import gymnasium as gym
import numpy as np
import pytest


def make(path, **options):
    return gym.make("RatingsBandit-v0", path=path, **options).unwrapped


def played(env):
    return {tuple(pair) for pair in np.vstack([env.rewarded, env.unrewarded]).tolist()}


def test_by_default_the_top_of_the_scale_is_rewarded(ratings_file):
    env = make(ratings_file)
    assert env.observation_space.shape == (10, 20)
    assert set(env.rewarded.sum(axis=1) % 2) == {0}
    assert set(env.unrewarded.sum(axis=1) % 2) == {1}
    assert len(played(env)) == 300


@pytest.mark.parametrize(("rewarded", "sums"), [(1, {3}), ((1, 2), {1, 3}), ([3, 5], {0, 2, 4, 5})])
def test_the_rewarded_ratings_are_a_setting(ratings_file, rewarded, sums):
    assert set(make(ratings_file, rewarded=rewarded).rewarded.sum(axis=1) % 6) == sums


def test_features_do_not_depend_on_played_ratings(ratings_file):
    before = make(ratings_file)
    changed = [f"{user},{item},{5 if user < 9 else 1}" for user, item in played(before)]
    ratings_file.write_text("\n".join([ratings_file.read_text(), *changed]))
    after = make(ratings_file)
    assert played(after) == played(before)
    assert after.rewarded[:, 0].max() == 8  # A pair's last rating is the one that counts.
    np.testing.assert_array_equal(after.users, before.users)
    np.testing.assert_array_equal(after.items, before.items)


def test_features_predict_played_ratings(ratings_file):
    env = make(ratings_file)

    def affinity(pairs):
        return (env.users[pairs[:, 0], 0] * env.items[pairs[:, 1], 0]).mean()

    assert affinity(env.rewarded) > 0 > affinity(env.unrewarded)


def test_the_split_follows_world_seed_and_held_out(ratings_file):
    assert played(make(ratings_file, world_seed=1)) != played(make(ratings_file))
    assert len(played(make(ratings_file, held_out=0.8))) == 120


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("", "{0}\t{1}\t{2}\t881250949", {}),
        ("", "{0}::{1}::{2}::881250949", {}),
        ("Stars;time;movieId;user_id", "{2},0;1;m{1};u{0}", {}),
        ("who,what,grade", "{0},{1},{2}", {}),
        ("c,b,a,d", "{2},{1},{0},0", {"user": "a", "item": 1, "rating": "c"}),
    ],
)
def test_columns_are_found_by_name_or_order(ratings_file, header, row, options):
    expected = make(ratings_file)
    rows = [row.format(*line.split(",")) for line in ratings_file.read_text().split()[1:]]
    ratings_file.write_text("\n".join([header, *rows]))
    env = make(ratings_file, **options)
    np.testing.assert_array_equal(env.rewarded, expected.rewarded)
    np.testing.assert_array_equal(env.users, expected.users)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rewarded": 4}, "takes in none of the ratings, which go from 1 to 5"),
        ({"rewarded": (0, 5)}, "takes in all"),
        ({"rewarded": [1, 2, 3]}, "must be a rating or"),
        ({"held_out": 1}, "held_out must be between"),
        ({"user": "item"}, "set item to one of its columns"),
    ],
)
def test_bad_settings_are_named(ratings_file, options, cause):
    with pytest.raises(ValueError, match=cause):
        make(ratings_file, **options)
