"""Contracts that every registered environment keeps."""

import copy
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import bandit_envs

# An environment's id, and its arguments given a function that fetches a fixture by name.
CASES = [
    ("MnistBandit-v0", lambda get: {"split": "sample"}),
    ("MnistBandit-v0", lambda get: {"data_dir": get("data_dir"), "observation": "context"}),
    ("NotMnistBandit-v0", lambda get: {"data_dir": get("data_dir")}),
    ("Cifar10Bandit-v0", lambda get: {"data_dir": get("data_dir")}),
    ("YelpBandit-v0", lambda get: {"data_dir": get("data_dir")}),
    ("SyntheticBandit-v0", lambda get: {}),
    ("SyntheticBandit-v0", lambda get: {"reward": "convolutional", "shape": 12}),
    ("WheelBandit-v0", lambda get: {"delta": 0.5}),
    ("ArrayBandit-v0", lambda get: {"x": np.arange(-9, 51).reshape(20, 3), "y": [0, 1] * 10}),
    ("ImageFolderBandit-v0", lambda get: {"root": get("class_folders"), "size": 16}),
    ("VisualAdsBandit-v0", lambda get: {"root": get("class_folders"), "size": 16}),
    (
        "VisualAdsBandit-v0",
        lambda get: {"root": get("class_folders"), "segments": 3, "live": 8, "change_every": 4},
    ),
    ("CatalogueBandit-v0", lambda get: {"path": get("items_file"), "size": 16, "arms": 4}),
    ("CatalogueBandit-v0", lambda get: {"path": get("items_file"), "size": 16, "live": 5}),
    ("TableBandit-v0", lambda get: {"path": get("ratings_file"), "label": "rating"}),
    ("RewardTableBandit-v0", lambda get: {"path": get("ratings_file"), "rewards": [1, 2]}),
    ("RatingsBandit-v0", lambda get: {"path": get("ratings_file")}),
]
ROUNDS = 12

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=CASES, ids=[case[0] for case in CASES])
def arguments(request):
    env_id, own = request.param
    return {"id": env_id, "rounds": ROUNDS, **own(request.getfixturevalue)}


@pytest.fixture
def env(arguments):
    return gym.make(**arguments, render_mode="rgb_array")


def play(env, seed, action=0):
    return [env.reset(seed=seed), *(env.step(action) for _ in range(ROUNDS))]


def test_every_environment_has_a_case():
    assert {env_id for env_id, _ in CASES} == set(bandit_envs.ENVIRONMENTS)


def test_import_loads_no_heavy_library():
    code = "import sys, bandit_envs; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "gymnasium" in loaded
    assert not {"torch", "scipy", "PIL", "pooch", "pyarrow", "agents", "bandit_lab"} & set(loaded)


def test_passes_gymnasiums_checker_without_a_warning(env):
    check_env(env.unwrapped)


def test_an_episode_is_the_whole_horizon(env):
    steps = play(env, seed=0)[1:]
    assert [step[3] for step in steps] == [False] * (ROUNDS - 1) + [True]
    for observation, reward, terminated, _, info in steps:
        assert observation in env.observation_space
        assert type(reward) is float
        assert terminated is False
        assert info.keys() == {"regret", "best_action"}


def test_a_seed_rewinds_and_another_differs(env):
    first = play(env, seed=0)
    assert not data_equivalence(play(env, seed=1), first)
    assert data_equivalence(play(env, seed=0), first, exact=True)


def test_agents_that_act_differently_see_the_same_rounds(env):
    first, second = ([step[0] for step in play(env, 0, action)] for action in (0, 1))
    assert data_equivalence(first, second, exact=True)


def test_info_tells_of_the_round_just_played(env):
    best = [step[4]["best_action"] for step in play(env, seed=0)[1:]]
    assert env.reset(seed=0)[1] == {}
    assert [env.step(action)[4]["regret"] for action in best] == [0] * ROUNDS


def test_changing_an_observation_changes_nothing_else(env):
    expected = copy.deepcopy(play(env, seed=0))
    for observation, *_ in play(env, seed=0):
        (observation["arms"] if isinstance(observation, dict) else observation).fill(9)
    assert data_equivalence(play(env, seed=0), expected, exact=True)


def test_a_refused_action_plays_no_round(env):
    expected = play(env, seed=0, action=1)
    env.reset(seed=0)
    for action in (-1, env.action_space.n, 0.5, None, "0", np.array([0, 1])):
        with pytest.raises(ValueError, match="action must be a whole number from 0 to"):
            env.step(action)
    steps = [env.step(np.array(1)), env.step(np.uint8(1))]
    assert data_equivalence(steps, expected[1:3], exact=True)


def test_a_pickled_copy_goes_on_alike(env):
    env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env))
    assert twin.observation_space == env.observation_space
    assert data_equivalence(twin.step(0), env.step(0), exact=True)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vectorised_copies_play_as_single_ones(arguments, env, mode):
    envs = gym.make_vec(**arguments, num_envs=2, vectorization_mode=mode)
    try:
        envs.reset(seed=5)
        steps = [envs.step(np.zeros(2, int)) for _ in range(ROUNDS + 2)]
    finally:
        envs.close()
    assert envs.single_observation_space == env.observation_space
    assert [step[1][1] for step in steps[:ROUNDS]] == [step[1] for step in play(env, seed=6)[1:]]
    assert [step[3].all() for step in steps[ROUNDS - 1 :]] == [True, False, False]


def test_frames_keep_their_size_and_follow_the_rounds(env):
    env.reset(seed=0)
    frames = []
    for _ in range(ROUNDS):
        frames.append(env.render())
        env.step(0)
    video = np.stack(frames)
    assert (video.dtype, video.ndim, video.shape[-1]) == (np.uint8, 4, 3)
    assert (video != video[0]).any()


@pytest.mark.parametrize("rounds", [0, 2.5, "10"])
def test_bad_rounds_are_named(arguments, rounds):
    with pytest.raises(ValueError, match="rounds must be a whole number"):
        gym.make(**arguments | {"rounds": rounds})


def test_draws_are_independent_of_an_agent_with_the_same_seed(env):
    env.reset(seed=3)
    same_seed = np.random.default_rng(3)
    agents_draws = np.concatenate([rng.random(50_000) for rng in (same_seed, *same_seed.spawn(3))])
    assert env.np_random.random() not in agents_draws
