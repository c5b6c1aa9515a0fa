import random
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FlattenObservation
from PIL import Image
from scipy import sparse
from stable_baselines3.common.env_checker import check_env

import bandit_envs
from bandit_lab.runs.environments import env_keys, make_env
from bandit_lab.runs.sb3 import A2CAgent, DQNAgent, PPOAgent, flatten

IMAGES, LABELS = np.zeros((10, 1, 40, 40), np.uint8), np.arange(10)
ARGUMENTS = {
    "CatalogueBandit-v0": {"catalogue": bandit_envs.Catalogue(["a", "b"]), "rates": [0.1, 0.9]},
    "MnistBandit-v0": {"split": "sample"},
    "ArrayBandit-v0": {"x": IMAGES, "y": LABELS},
    "ImageFolderBandit-v0": {"root": "photos", "size": 16},
    "VisualAdsBandit-v0": {"x": IMAGES, "y": LABELS, "segments": 2},
    "TableBandit-v0": {"path": "ratings.csv", "label": "rating"},
    "RewardTableBandit-v0": {"path": "ratings.csv"},
    "RatingsBandit-v0": {"path": "ratings.csv"},
}


@pytest.fixture
def small_data(workplace, monkeypatch):
    """Files for the environments that take them, and stand-ins for those that download."""
    for name in ["cats", "dogs"]:
        (workplace / "photos" / name).mkdir(parents=True)
        Image.new("RGB", (20, 20)).save(workplace / "photos" / name / "one.png")
    rows = [f"{u},{i},{1 + (u + i) % 5}" for u in range(20) for i in range(30)]
    (workplace / "ratings.csv").write_text("\n".join(["user,item,rating", *rows]))
    yelp = sparse.coo_array(1 - 2 * np.eye(5)), np.eye(5), np.eye(5)
    monkeypatch.setattr("bandit_envs.yelp.load_yelp", lambda *_: yelp)
    monkeypatch.setattr("bandit_envs.datasets.cifar.load_cifar10", lambda *_: (IMAGES, LABELS))
    monkeypatch.setattr(
        "bandit_envs.datasets.not_mnist.load_not_mnist", lambda *_: (IMAGES, LABELS)
    )


def play(cls, env, rounds, seed=0, **settings):
    agent = cls(env.observation_space, env.action_space, **settings)
    return list(islice(agent.play(env, seed), rounds))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", bandit_envs.ENVIRONMENTS)
def test_every_environment_passes_sb3s_checker_in_its_documented_form(small_data, env_id):
    context = {"observation": "context"} if "observation" in env_keys(env_id) else {}
    check_env(FlattenObservation(gym.make(env_id, **ARGUMENTS.get(env_id, {}), **context)))


@pytest.mark.parametrize("agent", ["sb3-ppo", "sb3-a2c", "sb3-dqn"])
def test_each_learns_in_train_with_every_round_counted(train, records, agent):
    train(f"--env outsiders:Ladder-v0 --agent {agent} --rounds 333 --out out")
    [record] = records("out")
    assert record["regrets"] == [2 - action for action in record["actions"]]
    assert len(record["regrets"]) == 333
    assert "stable-baselines3" in record["versions"]
    assert np.mean(record["regrets"][-100:]) < 0.5  # Random play: 1.


@pytest.mark.parametrize("cls", [PPOAgent, A2CAgent, DQNAgent])
@pytest.mark.parametrize(
    "env_id", ["MnistBandit-v0", "ArrayBandit-v0", "SyntheticBandit-v0", "VisualAdsBandit-v0"]
)
def test_every_kind_of_observation_gives_the_stream_that_other_agents_meet(cls, env_id):
    env = make_env(env_id, ARGUMENTS.get(env_id, {}), rounds=110, seed=0)
    outcomes = play(cls, env, 110, seed=7)
    env.reset(seed=7)
    assert [env.step(o.action)[1] for o in outcomes] == [o.reward for o in outcomes]


def test_blocks_lose_their_zeros_and_large_images_shrink():
    blocks = np.eye(2)[..., None] * [3, 4]
    assert flatten(bandit_envs.BlockSpace(0, 9, (2, 2, 2)), blocks).tolist() == [3, 4]
    space = bandit_envs.ArmSpace(0, 1, (5, 3, 64, 64))
    assert flatten(space, space.sample()).shape == (5 * 3 * 32 * 32,)


@pytest.mark.parametrize(
    ("kind", "arms"), [(bandit_envs.ContextSpace, ()), (gym.spaces.Box, ()), (gym.spaces.Box, (2,))]
)
def test_an_image_is_the_same_with_its_channels_last(kind, arms):
    first = np.random.default_rng(0).random((*arms, 3, 64, 64), np.float32)
    last = np.moveaxis(first, -3, -1)
    shrunk = first.reshape(-1, 32, 2, 32, 2).mean(axis=(2, 4)).ravel()
    for image in (first, last):
        np.testing.assert_allclose(flatten(kind(0, 1, image.shape), image), shrunk, atol=1e-6)


def test_items_are_their_features_and_pictures_or_else_their_rows_digits():
    def seen(**described):
        space = bandit_envs.ItemSpace(bandit_envs.Catalogue(["a", "b", "c"], **described), arms=2)
        return flatten(space, np.array([2, 1])).tolist()

    assert seen() == [0, 1, 1, 0]
    assert seen(features=[[5], [6], [7]]) == [7, 6]
    white = np.full((1, 3, 16, 16), 255, np.uint8)
    both = seen(features=[[5], [6], [7]], pictures=white, picture_of=[0, 0, 0])
    assert both == [7, *[1] * 192, 6, *[1] * 192]


def test_a_masked_arm_is_never_played():
    env = make_env("SyntheticBandit-v0", {"arms": 3}, rounds=30, seed=0)
    env.unwrapped.action_masks = lambda: np.array([True, False, True])
    assert {outcome.action for outcome in play(DQNAgent, env, 30)} == {0, 2}


def test_a_run_repeats_and_leaves_the_global_generators_alone():
    def states():
        numpy = np.random.get_state()[1].tolist()  # noqa: NPY002
        return random.getstate(), numpy, torch.get_rng_state().tolist()

    env = make_env("SyntheticBandit-v0", {}, rounds=30, seed=0)
    before = states()
    assert play(A2CAgent, env, 30) == play(A2CAgent, env, 30)
    assert states() == before


@pytest.mark.parametrize(
    "setting", ["ent_coef=-1", "ent_coef=true", "n_steps=1", "hidden=true", "hidden=2.0"]
)
def test_a_bad_setting_is_named_in_one_line(train, setting):
    with pytest.raises(SystemExit, match=f"{setting.partition('=')[0]} must be .*, not .*$"):
        train(f"--agent sb3-ppo --set {setting}")


def test_numpy_integers_are_taken():
    settings = PPOAgent(None, None, hidden=np.int64(8), n_steps=np.int32(2)).settings
    assert (settings.hidden, settings.n_steps) == (8, 2)
