"""`ItemSpace`, and the environment that offers a catalogue's items."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict

from bandit_envs import Catalogue, ItemSpace
from bandit_envs.frames import draw_frame

ITEMS = Catalogue(["a", "b", "c", "d"], pictures=np.zeros((4, 3, 8, 8), np.uint8))


def make(**options):
    defaults = {"catalogue": ITEMS, "rates": [0, 0.25, 1, 0.5]}
    return gym.make("CatalogueBandit-v0", **defaults | options)


def offers(env, rounds):
    first, _ = env.reset(seed=0)
    return [first.tolist(), *(env.step(0)[0].tolist() for _ in range(rounds - 1))]


def test_a_space_holds_rows_and_samples_different_ones():
    assert sorted(ItemSpace(ITEMS).sample()) == [0, 1, 2, 3]
    space = ItemSpace(ITEMS, arms=2)
    candidates = ([3, 0], [4, 0], [-1, 0], [0.5, 1], [0, 1, 2])
    assert [np.array(rows) in space for rows in candidates] == [True, False, False, False, False]
    with pytest.raises(ValueError, match="at most the number of items, 4"):
        ItemSpace(ITEMS, arms=5)


def test_spaces_are_equal_if_their_items_are():
    assert pickle.loads(pickle.dumps(ItemSpace(ITEMS))) == ItemSpace(ITEMS)
    assert ItemSpace(ITEMS) != ItemSpace(ITEMS, arms=3)
    assert ItemSpace(ITEMS) != ItemSpace(Catalogue(ITEMS.ids))


def test_copies_share_the_pictures():
    assert copy.deepcopy(ItemSpace(ITEMS)).catalogue is ITEMS
    assert make().observation_space.catalogue is ITEMS


def test_items_can_be_the_arms_beside_a_visitor():
    space = Dict(context=Box(0, 1, (3,)), arms=ItemSpace(ITEMS, arms=2))
    assert space.sample() in space
    assert draw_frame(space.sample(), space).shape == (152, 240, 3)


def test_the_rate_is_hidden(tmp_path):
    (tmp_path / "items.csv").write_text("id,Rate,price\na,0.0123,1\nb,0.5,3")
    env = gym.make("CatalogueBandit-v0", path=tmp_path / "items.csv")
    assert env.unwrapped.rates.tolist() == [0.0123, 0.5]
    hidden = Catalogue(["a", "b"], [[-1], [1]], feature_names=["price"])
    assert env.observation_space.catalogue == hidden


def test_clicks_and_regret_follow_the_rates():
    env = make()
    env.reset(seed=0)
    assert env.step(0)[1::3] == (0, {"regret": 1, "best_action": 2})
    assert env.step(2)[1::3] == (1, {"regret": 0, "best_action": 2})
    assert np.mean([env.step(1)[1] for _ in range(2_000)]) == pytest.approx(0.25, abs=0.03)


def test_all_items_are_offered_in_order_unless_arms_is_given():
    assert offers(make(), 3) == [[0, 1, 2, 3]] * 3
    pairs = {tuple(offer) for offer in offers(make(arms=2), 200)}
    assert pairs == {(a, b) for a in range(4) for b in range(4) if a != b}


def test_live_items_arrive_and_retire_at_an_even_pace():
    env = make(live=2, rounds=6)
    seen = offers(env, 6)
    assert seen[::2] == seen[1::2]
    assert sorted(np.bincount(np.ravel(seen))) == [2, 2, 4, 4]
    assert offers(env, 6) == seen
    assert offers(make(live=2, rounds=6, world_seed=1), 6) != seen


@pytest.mark.parametrize("rate", ["1.5", "-0.1", "", "high"])
def test_a_bad_rate_names_its_row(tmp_path, rate):
    (tmp_path / "items.csv").write_text(f"id,rate\na,0.1\nb,{rate}\nc,0.2")
    with pytest.raises(ValueError, match="data row 2, column 'rate'"):
        gym.make("CatalogueBandit-v0", path=tmp_path / "items.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rates": None}, "give either path"),
        ({"path": "items.csv"}, "give either path"),
        ({"rates": [0.1]}, r"shape \(4,\)"),
        ({"rates": [0, 0, 2, 0]}, "item 'c', must be from 0 to 1"),
        ({"arms": 5}, "at most the number of items, 4"),
        ({"arms": 3, "live": 2}, "live must be a whole number of at least 3"),
        ({"catalogue": Catalogue(["a"]), "rates": [1]}, "at least two items"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        make(**options)
