"""Spaces, settings, exploration rules, checkpoints, backbones and the runner."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy.stats import norm
from torch import nn

import agents
from agents import exploration
from bandit_envs import ArmSpace

THREE = spaces.Discrete(3)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((3, 32, 32), "layout="), ((3, 3, 5), "layout="), ((1, 28, 28), "ContextSpace.*BlockSpace")],
)
def test_an_unclear_box_is_refused(shape, message):
    with pytest.raises(ValueError, match=message):
        agents.make("random", spaces.Box(0, 1, shape), THREE)


def test_layout_settles_a_plain_box():
    box = spaces.Box(0, 1, (3, 8, 8))
    assert agents.make("random", box, THREE, layout="context").layout.shape == (3, 8, 8)
    assert agents.make("random", box, THREE, layout="arms").layout.shape == (8, 8)
    assert agents.make("random", spaces.Box(0, 1, (3, 8)), THREE).layout.shape == (8,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lamb": 1}, "'lamb'; did you mean lam"),
        ({"lam": 0}, "lam must be greater than 0"),
        ({"nu": float("nan")}, "nu must"),
        ({"nu": "big"}, "nu must"),
        ({"floor": 2}, "floor must"),
        ({"channels": (8, 0)}, "channels must"),
        ({"uncertainty": "some"}, "'last-layer', 'diagonal' or 'full'"),
        ({"preset": "fast"}, "no preset 'fast'"),
        ({"device": "abacus"}, "device 'abacus'"),
    ],
)
def test_a_bad_setting_is_named(toy, options, message):
    with pytest.raises(ValueError, match=message):
        toy("context", (1, 8, 8)).agent("cnn-ucb", **options)


BYTES = np.random.default_rng(0).integers(256, size=(2, 1, 8, 8), dtype=np.uint8)


def seen(picture, high, dtype):
    agent = agents.make("lin-ucb", ArmSpace(0, high, BYTES.shape, dtype), spaces.Discrete(2))
    return agent.encoder(agent.layout.batch_of_one(picture)[0], np.zeros((2, 0))).items


@pytest.mark.parametrize("picture", [BYTES, BYTES // 200])
def test_the_dtype_and_the_space_decide_a_pictures_scale(picture):
    for given, high, dtype in [
        (picture, 1, np.float32),
        (picture / 255, 1, np.float32),
        (picture, 255, np.uint8),
        (picture.tolist(), 255, np.uint8),
        (picture / 255, 255, np.uint8),
        (torch.tensor(picture / 1.0, requires_grad=True), 255, np.float32),
    ]:
        assert seen(given, high, dtype) == pytest.approx(picture.reshape(2, -1) / 255)


def test_a_stray_pixel_changes_no_other_and_bytes_as_floats_are_refused():
    picture = BYTES / 255
    picture[0, 0, 0, 0] = 2.01
    assert seen(picture, 1, np.float32) == pytest.approx(picture.reshape(2, -1))
    with pytest.raises(ValueError, match="divide it by 255"):
        seen(BYTES / 1.0, 1, np.float32)


@pytest.mark.parametrize("explore", [True, False])
def test_ties_are_broken_evenly(toy, explore):
    game = toy()
    actions = game.agent("lin-ucb").act_batch(game.batch(900)[0], explore=explore)
    assert np.bincount(actions) == pytest.approx([300] * 3, abs=50)


def test_a_nan_score_is_refused():
    with pytest.raises(ValueError, match="not finite"):
        exploration.greedy(np.array([[0, np.nan]]), np.ones((1, 2), bool))


def test_thompson_chances_of_two_arms_have_a_closed_form():
    chances = exploration.chance_of_highest(np.array([[1.0, 0.0]]), np.array([[0.6, 0.8]]))
    assert chances[0] == pytest.approx([norm.cdf(1), norm.cdf(-1)], abs=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_thompson_chances_match_sampling(seed):
    rng = np.random.default_rng(seed)
    means, deviations = rng.normal(0, 0.3, (1, 6)), 10 ** rng.uniform(-3, 0.5, (1, 6))
    winners = rng.normal(means, deviations, (100_000, 6)).argmax(1)
    expected = np.bincount(winners, minlength=6) / 100_000
    assert exploration.chance_of_highest(means, deviations)[0] == pytest.approx(expected, abs=0.01)


def test_rank_orders_by_upper_bound(toy):
    game = toy()
    agent = game.agent("lin-ucb")
    game.play(agent, 20)
    arms, _ = game.draw()
    assert agent.rank(arms, 3).tolist() == np.argsort(-sum(agent.scores(arms))).tolist()


@pytest.fixture
def saved(toy, tmp_path):
    game = toy()
    agent = game.agent("lin-ucb")
    game.play(agent, 5)
    agent.save(tmp_path / "agent")
    return agent, tmp_path / "agent"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(b"lin-ucb", b"lin-ucc"),
    ],
)
def test_a_damaged_checkpoint_is_refused(saved, damage):
    _, path = saved
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        agents.load(path)


def test_a_newer_checkpoint_is_refused(saved, monkeypatch):
    agent, path = saved
    with monkeypatch.context() as patch:
        patch.setattr("agents.checkpoint.format.VERSION", 99)
        agent.save(path)
    with pytest.raises(ValueError, match="version 99"):
        agents.load(path)


def test_a_crash_while_saving_leaves_the_old_file(saved, monkeypatch):
    def crash(descriptor):
        raise OSError("disk full")

    agent, path = saved
    agent.observe(np.zeros(6), 0, 1.0)
    monkeypatch.setattr("os.fsync", crash)
    with pytest.raises(OSError, match="disk full"):
        agent.save(path)
    assert agents.load(path).rounds == 5
    assert list(path.parent.iterdir()) == [path]


def own_backbone(seed=0):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.ReLU())


@pytest.mark.parametrize("name", ["cnn-ucb", "cnn-ts", "cnn-epsilon", "cntk-ucb"])
def test_own_backbone_learns_and_reloads(toy, name, tmp_path):
    game, module = toy("dict", (1, 8, 8)), own_backbone()
    agent = game.agent(name, backbone=module)
    game.play(agent, 200)
    assert game.accuracy(agent) >= 0.9
    assert module.training
    agent.save(tmp_path / "agent")
    arms, _ = game.draw()
    loaded = agents.load(tmp_path / "agent", backbone=own_backbone())
    assert np.array_equal(loaded.scores(arms), agent.scores(arms))
    with pytest.raises(ValueError, match="pass it again"):
        agents.load(tmp_path / "agent")
    with pytest.raises(ValueError, match="weights"):
        agents.load(tmp_path / "agent", backbone=own_backbone(1))


def test_features_are_computed_once_under_a_cap(toy):
    game, module, calls = toy("arms", (1, 8, 8)), own_backbone(), []
    module.register_forward_hook(lambda _, given, out: calls.extend(out))
    agent = game.agent("cnn-ucb", backbone=module, cache_size=5)
    calls.clear()
    arms, _ = game.draw()
    agent.observe(arms, agent.act(arms[::-1]), 1.0)
    assert len(calls) == 3
    arms[0, 0, 3, 3] += 1e-3
    agent.act(arms)
    assert len(calls) == 4
    game.play(agent, 3)
    assert len(agent.encoder.backbone.cache) == 5
    with pytest.raises(ValueError, match="finite"):
        agent.act(arms * np.nan)


def test_resnet18_gets_its_own_preprocessing():
    import timm
    from PIL import Image

    name, rng = "resnet18.a1_in1k", np.random.default_rng(0)
    picture = Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).resize((128, 128))
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    config = timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0}
    expected = model(timm.data.create_transform(**config)(picture)[None]).detach()

    agent = agents.make("cnn-ucb", ArmSpace(0, 1, (3, 3, 128, 128)), THREE, backbone=name)
    features = agent.encoder(np.array(picture).transpose(2, 0, 1)[None], np.empty((1, 0)))
    assert torch.cosine_similarity(torch.tensor(features.rows), expected) > 0.99


class Spy:
    def __init__(self):
        self.calls = ""

    def act(self, arms, mask=None):
        self.calls += "a"
        return 0 if mask is None else int(mask.argmax())

    def observe(self, arms, action, reward):
        self.calls += "o"


def test_rewards_come_late_and_none_is_lost():
    spy = Spy()
    episode = agents.run_episode(gym.make("SyntheticBandit-v0", rounds=4), spy, seed=0, delay=2)
    assert spy.calls == "aaaoaooo"
    assert episode.regret.shape == (4,)


def test_the_runner_passes_masks_on():
    class Masked(gym.Wrapper):
        def action_masks(self):
            return np.arange(5) == self.unwrapped.played

    episode = agents.run_episode(Masked(gym.make("SyntheticBandit-v0", rounds=4)), Spy())
    assert episode.actions.tolist() == [0, 1, 2, 3]


def test_a_random_agent_does_not_share_the_environments_stream():
    env = gym.make("MnistBandit-v0", split="sample", rounds=1000)
    agent = agents.make("random", env.observation_space, env.action_space, seed=0)
    assert 850 < agents.run_episode(env, agent, seed=0).regret[-1] < 950


def test_cnn_ucb_learns_real_digits():
    env = gym.make("MnistBandit-v0", split="sample", rounds=600)
    agent = agents.CNNUCB(env.observation_space, env.action_space, seed=0)
    assert agents.run_episode(env, agent, seed=0).rewards[-200:].mean() > 0.85
