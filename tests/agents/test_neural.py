"""The networks' fast paths against plain computations."""

import copy

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

import agents
from agents import theory
from agents.neural.augment import Distortion
from agents.neural.balance import imbalance, weight_of_balance
from bandit_envs import ArmSpace, BlockSpace, ContextSpace

UNTRAINED = {"early_steps": 0, "late_steps": 0}


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    """These tests reach into the networks with tensors of their own."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def gradient(network, value):
    parts = torch.autograd.grad(value, list(network.parameters()))
    return value.item(), torch.cat([part.flatten() for part in parts])


def plain_network(agent, name, shape):
    """The authors' network in ordinary layers, with the agent's weights."""
    ours = list(copy.deepcopy(agent.state()["model"]["network"]).values())
    if name == "neural-ucb":
        first, last = nn.Linear(3 * np.prod(shape), 100), nn.Linear(100, 1)
        bias, *parts, last.weight.data, last.bias.data = ours
        first.weight.data, first.bias.data = torch.cat(parts, dim=1), bias[:, 0].clone()
        return nn.Sequential(nn.Flatten(), first, nn.ReLU(), last)
    if len(shape) == 3:
        trunk = [nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        trunk += [nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        size, hidden = 64 * 6 * 2, 512
    else:
        trunk, size, hidden = [nn.Conv1d(1, 32, 2), nn.Conv1d(32, 64, 2)], 64 * 16, 64
    plain = nn.Sequential(
        *trunk, nn.Flatten(), nn.Linear(size, hidden), nn.ReLU(), nn.Linear(hidden, 1)
    )
    for theirs, mine in zip(plain.parameters(), ours, strict=True):
        theirs.data = mine.data.reshape(theirs.shape).contiguous().clone()
    return plain


@pytest.mark.parametrize("shape", [(1, 8, 8), (6,)])
@pytest.mark.parametrize("name", ["cnn-ucb", "neural-ucb"])
def test_paper_preset_equals_one_backward_pass_per_arm(toy, name, shape):
    game = toy("blocks", shape)
    agent = game.agent(name, preset="paper", max_steps=25)
    s, plain = agent.settings, plain_network(agent, name, shape)
    u, played = s.lam, []
    for _ in range(21):
        arms, winner = game.draw()
        x = torch.tensor(arms)
        standardised = torch.stack([(x[i, i] - s.input_mean) / s.input_std for i in range(3)])
        x[range(3), range(3)] = standardised
        x = x.view(3, 1, 1, -1, 8) if len(shape) == 3 else x.view(3, 1, 1, -1)
        values, gradients = zip(*(gradient(plain, plain(arm).sum()) for arm in x), strict=True)
        mean, bonus = agent.scores(arms)
        assert mean == pytest.approx(values, abs=1e-4)
        expected = [(s.lam * s.nu * (g**2 / u).sum()).sqrt().item() for g in gradients]
        assert bonus == pytest.approx(expected, rel=1e-4)

        action, shuffler = agent.act(arms), np.random.default_rng()
        shuffler.bit_generator.state = agent.state()["model"]["generator"]
        agent.observe(arms, action, float(action == winner))
        u = u + gradients[action] ** 2
        played.append((x[action], float(action == winner)))
        if len(played) % 10 == 0:
            sgd = torch.optim.SGD(plain.parameters(), s.learning_rate, s.momentum)
            order = np.resize(shuffler.permutation(len(played)), 25)
            for one_pass in np.split(order, range(len(played), 25, len(played))):
                losses = []
                for i in one_pass:
                    losses.append(((plain(played[i][0]) - played[i][1]) ** 2).sum())
                    sgd.zero_grad()
                    losses[-1].backward()
                    sgd.step()
                if sum(losses) / len(losses) <= 1e-3:
                    break


def test_paper_schedule_recovers_from_a_rate_that_diverges(toy):
    game = toy("blocks")
    agent = game.agent("neural-epsilon", preset="paper", input_std=0.02, max_steps=200)
    game.play(agent, 80)
    assert agent.state()["model"]["trainer"]["rate"] < 0.01
    assert np.abs(agent.scores(game.draw()[0]).mean).max() < 10


def test_the_big_network_says_how_long_it_takes_on_a_cpu():
    space = BlockSpace(0, 1, (10, 10, 1, 28, 28))
    with pytest.warns(UserWarning, match=r"16,076,161 parameters.*hours"):
        agents.make("cnn-ucb", space, spaces.Discrete(10), preset="paper", device="cpu")


@pytest.mark.parametrize(("shape", "width"), [((1, 4, 4), 4), ((3,), 1)])  # d > t, and d < t.
def test_theory_preset_is_algorithm_1(toy, shape, width):
    game = toy("arms", shape)
    agent = game.agent("cnn-ucb", preset="theory", width=width, max_steps=5, learning_rate=0.01)
    s, network = agent.settings, copy.deepcopy(agent.model.network)
    start = copy.deepcopy(network.state_dict())
    network.forward = lambda x, forward=network.forward: forward(x)[0][:, 0]
    size = sum(p.numel() for p in network.parameters())
    a, rows, rewards = s.lam * np.eye(size), [], []
    for _ in range(15):
        arms, winner = game.draw()
        x = torch.tensor(arms).flatten(1)
        values, g = zip(*(gradient(network, network(row[None])[0]) for row in x), strict=True)
        g = torch.stack(g).double().numpy() / np.sqrt(width)
        psi = np.sqrt(np.linalg.slogdet(a / s.lam)[1] - 2 * np.log(s.delta)) + s.lam**0.5 * s.s_bar
        mean, bonus = agent.scores(arms)
        assert mean == pytest.approx(values, abs=1e-5)
        assert bonus == pytest.approx(psi * np.diag(g @ np.linalg.solve(a, g.T)) ** 0.5, rel=1e-4)
        assert theory.tangent_kernel(agent, arms) == pytest.approx(g @ g.T, rel=1e-4)

        action = agent.act(arms)
        agent.observe(arms, action, float(action == winner))
        a += np.outer(g[action], g[action])
        rows.append(x[action])
        rewards.append(float(action == winner))
        network.load_state_dict(start)
        descent = torch.optim.SGD(network.parameters(), 0.01)
        for _ in range(5):
            descent.zero_grad()
            ((network(torch.stack(rows)) - torch.tensor(rewards)) ** 2 / 2).sum().backward()
            descent.step()


def test_last_layer_bonus_is_a_direct_solve(toy):
    game = toy("context", (1, 8, 8))
    agent = game.agent("cnn-ucb", loss="squared", lam=0.5, nu=2.0, adaptive=False)

    def features(arms):
        h = np.append(agent.model.inner.network(torch.tensor(arms).view(1, -1))[1].detach(), 1)
        return h / np.linalg.norm(h)

    matrices = np.stack([0.5 * np.eye(agent.settings.hidden + 1)] * 3)
    for _ in range(20):
        arms, winner = game.draw()
        h, action = features(arms), agent.act(arms)
        expected = 2 * np.sqrt(np.linalg.solve(matrices, h) @ h)
        assert agent.scores(arms).bonus == pytest.approx(expected, rel=1e-4)
        agent.observe(arms, action, float(action == winner))
        matrices[action] += np.outer(h, h)


def test_replay_steps_are_plain_adamw_steps_and_a_moving_average_decides(toy):
    """Every round is the same, so a batch is that round whichever rows it draws."""
    game = toy("arms", (1, 4, 4))
    trunk = nn.Sequential(nn.Flatten(), nn.Linear(16, 5), nn.Tanh())
    steps = {"early_steps": 1, "learning_rate": 0.002, "hidden_rate": 0.5, "weight_decay": 0.3}
    head = {"hidden": 8, "dropout": 0, "smoothing": 0.2, "averaging": 0.5, "adaptive": False}
    agent = game.agent("cnn-epsilon", network=trunk, **steps, **head)

    def weights(state):
        return [state[f"{layer}.{kind}"] for layer in layers for kind in ("weight", "bias")]

    layers = {"trunk.1": trunk[1], "hidden": nn.Linear(5, 8), "output": nn.Linear(8, 1)}
    plain = nn.Sequential(trunk, layers["hidden"], nn.ReLU(), layers["output"])
    average = [weight.clone() for weight in weights(agent.state()["model"]["network"])]
    for theirs, mine in zip(plain.parameters(), average, strict=True):
        theirs.data = mine.clone()
    groups = [
        {"params": layer.parameters(), "lr": 0.001 if name == "hidden" else 0.002}
        for name, layer in layers.items()
    ]
    adamw, arms = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.3), game.draw()[0]
    for round in range(1, 61):
        agent.observe(arms, 0, 1.0)
        value = plain(torch.tensor(arms[:1]))
        adamw.zero_grad()
        nn.BCEWithLogitsLoss()(value, torch.tensor([[0.9]])).backward()
        adamw.step()
        for mean, weight in zip(average, plain.parameters(), strict=True):
            mean.lerp_(weight.data, max(0.5, min(1, 25 / round)))
    learnt = agent.state()["model"]
    close = {"atol": 1e-5, "rtol": 0}
    torch.testing.assert_close(
        weights(learnt["trainer"]["learner"]), [*plain.parameters()], **close
    )
    torch.testing.assert_close(weights(learnt["network"]), average, **close)


@pytest.mark.parametrize("uncertainty", ["diagonal", "full"])
@pytest.mark.parametrize("shape", [(6,), (3, 8, 8)])
def test_any_uncertainty_goes_with_the_compact_network(toy, uncertainty, shape):
    game = toy("context", shape)
    agent = game.agent("cnn-ucb", uncertainty=uncertainty, loss="squared", **UNTRAINED)
    arms, _ = game.draw()
    game.play(agent, 3)
    agent.observe(arms, 0, 1.0)
    before = agent.scores(arms).bonus[1]
    agent.observe(arms, 1, 1.0)
    assert 0 < agent.scores(arms).bonus[1] < before


def test_an_ensemble_deals_out_its_rows_and_averages_its_members(toy):
    network = toy().agent("cnn-ucb", ensemble=3, adaptive=False).model.inner.network
    rows = torch.tensor(toy().batch(6)[0])
    each = torch.stack([member(rows)[0] for member in network.members])
    assert torch.allclose(network(rows)[0], each.mean(0))
    assert not torch.allclose(each[0], each[1])
    dealt = network(rows, torch.zeros(6, dtype=torch.bool), torch.ones(6, 1))[0]
    assert torch.allclose(dealt, each[[0, 1, 2, 0, 1, 2], range(6)], atol=1e-6)


@pytest.mark.parametrize(("layout", "shape"), [("context", (1, 8, 8)), ("dict", (6,))])
def test_the_best_preset_learns_and_is_saved_and_copied_whole(toy, tmp_path, layout, shape):
    game = toy(layout, shape)
    agent = game.agent("cnn-ucb", preset="best", ensemble=2, early_steps=1)
    game.play(agent, 80)
    assert game.accuracy(agent) >= 0.9
    agent.save(tmp_path / "agent")
    twins, arms = [agents.load(tmp_path / "agent"), copy.deepcopy(agent), agent], game.draw()[0]
    for twin in twins:
        twin.observe(arms, 0, 1.0)
    assert all(np.array_equal(twin.scores(arms), agent.scores(arms)) for twin in twins)


def test_one_winner_makes_the_means_sum_to_one(toy):
    game = toy()
    agent = game.agent("cnn-ucb", one_winner=True, smoothing=0.0)
    game.play(agent, 10)
    assert agent.scores(game.draw()[0]).mean.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="one_winner"):
        toy("arms").agent("cnn-ucb", one_winner=True)


def test_inhibition_does_not_assume_one_winner(toy):
    game = toy("context", (1, 8, 8))
    agent = game.agent("cnn-ucb")
    arms, losers = game.batch(200)
    actions = game.rng.integers(3, size=200)
    agent.observe_batch(arms, actions, actions != losers)
    assert agent.scores_batch(arms).mean == pytest.approx(1 - np.eye(3)[losers], abs=0.1)


def test_mirroring_does_not_confuse_left_and_right():
    agent = agents.make("cnn-ucb", ContextSpace(0, 1, (3, 16, 16)), spaces.Discrete(2), seed=0)
    left = np.zeros((3, 16, 16), np.float32)
    left[..., :8] = 1
    pair = np.stack([left, left[..., ::-1]])
    sides, actions = np.random.default_rng(0).integers(2, size=(2, 80))
    agent.observe_batch(pair[sides], actions, sides == actions)
    assert agent.scores_batch(pair).mean == pytest.approx(np.eye(2), abs=0.1)


@pytest.mark.parametrize("layout", ["context", "arms"])
def test_arms_are_played_evenly_until_the_first_reward(toy, layout):
    game = toy(layout, (1, 8, 8))
    assert game.agent("cnn-ucb").probabilities_batch(game.batch(20)[0]) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("rounds", "wins", "weight"),
    [(20, 2, 0.2), (40, 8, 0.2 / np.e), (150, 15, 0.1), (200, 20, 0), (40, 30, 0)],
)
def test_the_prior_of_balance_fades_and_yields_to_an_arm_that_wins_more(rounds, wins, weight):
    assert weight_of_balance(wins * np.eye(10)[0], rounds, 20) == pytest.approx(weight, abs=1e-9)


def test_imbalance_is_least_when_arms_lead_equally_often():
    assert imbalance(50 * torch.eye(2)).sum() == pytest.approx(np.log(2))
    assert imbalance(50 * torch.eye(2)[[0, 0, 0, 1]]).sum() == pytest.approx(np.log(16 / 3) / 2)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("miss", [0.0, -5.0])
def test_a_losing_first_input_does_not_shut_out_the_others(toy, seed, miss):
    game = toy("arms")
    agent = game.agent("neural-ucb", seed)
    game.play(agent, 60, pay=lambda winner, action: miss + (winner == action))
    assert game.accuracy(agent) >= 0.9


def test_logistic_loss_refuses_other_rewards(toy):
    game = toy()
    agent = game.agent("cnn-ucb", loss="logistic")
    with pytest.raises(ValueError, match=r"2\.0 is outside"):
        agent.observe(game.draw()[0], 0, 2.0)
    assert agent.rounds == 0


@pytest.mark.parametrize(
    "shape", [(1,), (2000,), (5, 9), (1, 1, 1), (7, 3, 40), (20, 24, 3), (3, 200, 130)]
)
@pytest.mark.parametrize("name", ["cnn-ucb", "cntk-ucb"])
def test_inputs_of_any_shape(name, shape):
    space = ArmSpace(0, 1, (2, *shape), seed=0)
    agent, arms = agents.make(name, space, spaces.Discrete(2), seed=0), space.sample()
    for _ in range(10):
        agent.observe_batch([arms, arms], [0, 1], [0.0, 1.0])
    assert agent.act(arms, explore=False) == 1


def test_no_distortion_is_the_image_or_its_mirror():
    images = torch.arange(2 * 3 * 16 * 20.0).view(2, 3, 16, 20) / 2000
    distortion = Distortion((3, 16, 20), 0.0, torch.device("cpu"))
    mirrored = np.array([False, True])
    result = distortion(images.flatten(1), mirrored, np.random.default_rng(0)).view_as(images)
    assert torch.allclose(result, torch.stack([images[0], images[1].flip(2)]), atol=1e-5)


def history(agent):
    return agent.state()["model"]["memory"]["history"]


def test_history_keeps_the_latest_rounds_and_a_recurring_input_once(toy):
    agent = toy("context", (1,)).agent("neural-ucb", window=5, adaptive=False, **UNTRAINED)
    for piece in np.split(np.arange(19), [2, 3, 7, 18]):
        agent.observe_batch(piece[:, None] % 2, piece % 3, piece)
    kept = history(agent)
    assert kept["rewards"].tolist() == [14, 15, 16, 17, 18]
    assert kept["heads"].tolist() == [2, 0, 1, 2, 0]
    assert kept["items"][kept["index"], 0].tolist() == [0, 1, 0, 1, 0]
    assert len(kept["items"]) == 2


def test_history_holds_an_image_once_and_has_a_cap(toy):
    game = toy("blocks", (1, 8, 8))
    agent = game.agent("cnn-ucb", history_mb=10 * 64 * 4 / 2**20, adaptive=False)
    game.play(agent, 15)
    assert history(agent)["items"].shape == (10, 64)


def test_the_historys_cap_counts_what_short_rows_cost_to_hold(toy):
    game = toy("context", (2,))
    agent = game.agent("neural-ucb", history_mb=10 * 256 / 2**20, adaptive=False)
    game.play(agent, 15)
    assert len(history(agent)["rewards"]) == 10
