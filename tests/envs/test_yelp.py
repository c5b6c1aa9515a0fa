import json

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

from bandit_envs import ArmSpace
from bandit_envs.datasets import yelp_reviews
from bandit_envs.readers.ratings import svd_features


@pytest.mark.parametrize(("min_dislikes", "disliked"), [(1, {(0, 1), (2, 3)}), (2, {(2, 3)})])
def test_a_round_is_one_disliked_pair_among_nine_liked_ones(data_dir, min_dislikes, disliked):
    env = gym.make("YelpBandit-v0", data_dir=data_dir, min_dislikes=min_dislikes)
    assert env.observation_space == ArmSpace(-1, 1, (10, 20))
    winners, places = set(), set()
    arms, _ = env.reset(seed=0)
    for _ in range(200):
        pairs = [(round(arm[0] * 100), round(arm[10] * 100)) for arm in arms]
        arms, reward, _, _, info = env.step(3)
        assert reward == (pairs[3] in disliked)
        winners.add(pairs.pop(info["best_action"]))
        places.add(info["best_action"])
        assert len(set(pairs) - {(0, 1), (2, 3), (3, 5), (1, 1)}) == 9
    assert winners == disliked
    assert places == set(range(10))


def test_too_few_pairs_are_named(data_dir):
    with pytest.raises(ValueError, match="but there are 0 and 20"):
        gym.make("YelpBandit-v0", data_dir=data_dir, min_dislikes=3)


def test_features_equal_those_of_a_dense_svd():
    matrix = np.random.default_rng(0).integers(-1, 3, (30, 40))
    left, _, right = np.linalg.svd(matrix)
    features = svd_features(sparse.csr_array(matrix))
    signs = np.sign(features[0][0, :9] * left[0, :9])
    for ours, vectors in zip(features, (left[:, :9], right[:9].T), strict=True):
        unit = signs * vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        np.testing.assert_allclose(ours, np.c_[unit, np.ones(len(unit))] / 2**0.5, atol=1e-8)
    np.testing.assert_equal(svd_features(sparse.csr_array(matrix)), features)


def test_what_the_ratings_do_not_determine_is_zero():
    users, _ = svd_features(sparse.csr_array(np.outer([1, 2, 0, -1], [1, 1, 3, 0])), size=4)
    expected = [[1, 0, 0, 1], [1, 0, 0, 1], [0, 0, 0, 1], [-1, 0, 0, 1]]
    np.testing.assert_allclose(users * 2**0.5, expected)


BUSINESSES = [
    {"business_id": "a", "categories": "Pizza, Restaurants"},
    {"business_id": "b", "categories": ["Restaurants"]},
    {"business_id": "c", "categories": "Restaurants"},
    {"business_id": "shop", "categories": "Restaurant Supplies"},
    {"business_id": "unknown", "categories": None},
]


def reviews(*rows):
    return [{"user_id": u, "business_id": b, "stars": s, "text": "Très\nbon"} for u, b, s in rows]


def write(path, records, end="\n", encoding="utf-8"):
    text = "".join(json.dumps(record, ensure_ascii=False) + end for record in records)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n\r\n", "utf-8-sig")])
def test_the_matrix_counts_votes_of_the_top_users_and_restaurants(
    tmp_path, monkeypatch, end, encoding
):
    monkeypatch.setattr(yelp_reviews, "TOP_USERS", 2)
    monkeypatch.setattr(yelp_reviews, "TOP_RESTAURANTS", 2)
    records = reviews(
        *[("rare", "c", 5), ("rare", "shop", 5), ("rare", "shop", 5), ("rare", "unknown", 5)],
        *[("bob", "b", 1), ("bob", "a", 4), ("bob", "a", 2)],
        *[("ann", "a", 5.0), ("ann", "a", 5), ("ann", "b", 1.0), ("ann", "b", 1), ("ann", "a", 3)],
    )
    matrix, users, restaurants = yelp_reviews.build_from_reviews(
        write(tmp_path / "review.json", records, end, encoding),
        write(tmp_path / "business.json", BUSINESSES, end, encoding),
    )
    assert matrix.toarray().tolist() == [[2, -2], [0, -1]]
    assert users.shape == restaurants.shape == (2, 10)


def test_the_open_dataset_is_played(tmp_path):
    rows = [(f"user {u}", b, 1 if (u, b) == (0, "a") else 5) for u in range(4) for b in "abc"]
    env = gym.make(
        "YelpBandit-v0",
        reviews=write(tmp_path / "review.json", reviews(*rows)),
        businesses=str(write(tmp_path / "business.json", BUSINESSES)),
    )
    assert env.unwrapped.rewarded.tolist() == [[0, 0]]
    np.testing.assert_allclose(np.linalg.norm(env.reset(seed=0)[0], axis=1), 2**0.5, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\n{"user_id": "ann", "busi', "review.json, line 2 is not a record"),
        ("[1, 2]", "line 1 is not a record"),
        ('{"business_id": "a", "stars": 5}', "line 1 has no 'user_id'"),
        ('{"user_id": "ann", "business_id": "a", "stars": 0}', "stars must be from 1 to 5"),
        ("", "no review of a restaurant"),
    ],
)
def test_bad_reviews_are_named(tmp_path, text, message):
    (tmp_path / "review.json").write_text(text)
    businesses = write(tmp_path / "business.json", BUSINESSES)
    with pytest.raises(ValueError, match=message):
        gym.make("YelpBandit-v0", reviews=tmp_path / "review.json", businesses=businesses)


def test_reviews_need_businesses():
    with pytest.raises(ValueError, match="give both reviews and businesses"):
        gym.make("YelpBandit-v0", reviews="review.json")
