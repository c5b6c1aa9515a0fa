"""A user's own `nn.Module`, trained end to end."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import agents
from agents.neural.outline import Outline

IMAGE = (3, 8, 8)


class ResNet(nn.Module):
    def __init__(self, width=6):
        super().__init__()
        self.stem = nn.Conv2d(3, width, 3, stride=2, padding=1)
        self.block = nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width))

    def forward(self, images):
        x = self.stem(images).relu()
        return (x + self.block(x)).relu()


class ViT(nn.Module):
    def __init__(self, causal=False):
        super().__init__()
        self.patches = nn.Conv2d(3, 8, 4, stride=4)
        self.places = nn.Parameter(torch.randn(4, 8) / 10)
        self.token = nn.Parameter(torch.randn(1, 1, 8))
        layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.1, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 1)
        self.pool = nn.MultiheadAttention(8, 2, dropout=0.1, batch_first=True)
        mask = nn.Transformer.generate_square_subsequent_mask(4) if causal else None
        self.register_buffer("mask", mask)

    def forward(self, images):
        x = self.encoder(self.patches(images).flatten(2).mT + self.places, self.mask)
        return self.pool(self.token.expand(len(x), -1, -1), x, x)[0]


class InPlace(nn.Conv2d):
    def forward(self, images):
        images -= 0.5
        return super().forward(images)


def timm_vit():
    from timm.models import VisionTransformer

    sizes = {"img_size": 8, "patch_size": 4, "embed_dim": 16, "depth": 1, "num_heads": 2}
    return VisionTransformer(num_classes=0, drop_path_rate=0.1, **sizes)


def partly_frozen():
    network = ResNet()
    network.stem.requires_grad_(False)
    return network


NETWORKS = {
    "resnet": ResNet,
    "vit": ViT,
    "masked": lambda: ViT(causal=True),
    "timm": timm_vit,
    "flat": lambda: nn.Sequential(nn.Flatten(), nn.Linear(192, 16), nn.Tanh()),
    "vectors": lambda: nn.Sequential(nn.Linear(6, 16), nn.GELU(), nn.Dropout(0.1)),
    "frozen": partly_frozen,
    "lazy": lambda: nn.Sequential(nn.LazyConv2d(4, 3), nn.LazyBatchNorm2d(), nn.ReLU()),
    "in-place": lambda: InPlace(3, 4, 3),
}


def build(kind, seed=0):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return NETWORKS[kind]()


def shape_for(kind):
    return (6,) if kind == "vectors" else IMAGE


@pytest.mark.parametrize(
    ("kind", "name", "layout"),
    [
        *[("resnet", name, "context") for name in ("cnn-ucb", "cnn-ts", "cnn-epsilon")],
        ("vit", "cnn-ts", "arms"),
        ("masked", "cnn-ucb", "context"),
        ("timm", "cnn-ucb", "blocks"),
        ("flat", "neural-ucb", "dict"),
        ("vectors", "cnn-epsilon", "context"),
        ("frozen", "cnn-ucb", "arms"),
        ("lazy", "cnn-ts", "context"),
    ],
)
def test_it_learns(toy, kind, name, layout):
    game, eager = toy(layout, shape_for(kind)), {"epsilon": 0.4} if "epsilon" in name else {}
    agent = game.agent(name, network=build(kind), early_steps=1, hidden_rate=1, **eager)
    for _ in range(12):
        game.play(agent, 20)
        if (accuracy := game.accuracy(agent)) >= 0.9:
            break
    assert accuracy >= 0.9


@pytest.mark.parametrize("kind", ["resnet", "vit", "timm", "frozen"])
def test_a_copy_has_every_weight_trained_but_the_frozen_ones(toy, kind):
    game, module = toy("context", IMAGE), build(kind)
    agent = game.agent("cnn-ucb", network=module, weight_decay=0, adaptive=False)
    game.play(agent, 2)
    learnt = agent.state()["model"]["network"]
    for name, weight in module.named_parameters():
        assert torch.equal(learnt[f"trunk.{name}"].cpu(), weight) != weight.requires_grad, name
        assert weight.grad is None
    torch.testing.assert_close(module.state_dict(), build(kind).state_dict(), rtol=0, atol=0)
    assert all(layer.training for layer in module.modules())


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_seed_fixes_the_run_and_a_loaded_agent_goes_on_exactly(toy, state, kind, tmp_path):
    def play(agent):
        toy("context", shape_for(kind)).play(agent, 3)
        return agent

    module, game = build(kind), toy("context", shape_for(kind))
    generator, settings = torch.get_rng_state(), {"network": module, "early_steps": 1, "hidden": 8}
    agent = play(game.agent("cnn-ts", **settings))
    assert torch.equal(torch.get_rng_state(), generator)
    torch.rand(1)
    assert state(play(game.agent("cnn-ts", **settings))) == state(agent)
    agent.save(tmp_path / "agent")
    twins = agents.load(tmp_path / "agent", network=build(kind, seed=1)), copy.deepcopy(agent)
    assert state(play(agent)) == state(play(twins[0])) == state(play(twins[1]))


@pytest.mark.parametrize(("shape", "seen"), [((3, 40, 48), (3, 40, 48)), ((64, 60), (1, 64, 60))])
@pytest.mark.parametrize("name", ["cnn-ucb", "neural-ucb"])
def test_it_gets_whole_images_in_the_unit_range(toy, name, shape, seen):
    module, inputs, game = nn.AdaptiveAvgPool2d(2), [], toy("arms", shape)
    module.register_forward_pre_hook(lambda _, given: inputs.append(given[0].clone().cpu()))
    agent = game.agent(name, network=module, early_steps=1)
    pictures = 255 * game.patterns.astype(np.uint8)
    agent.observe(pictures, agent.act(pictures), 1.0)
    inputs = torch.cat(inputs)
    assert (inputs.shape[1:], inputs.dtype) == (seen, torch.float32)
    assert (inputs.min(), inputs.max()) == pytest.approx((0, 1), abs=1e-6)


def test_loading_needs_a_module_of_the_same_architecture(toy, tmp_path):
    game, path = toy("context", IMAGE), tmp_path / "agent"
    game.agent("cnn-ucb", network=ResNet()).save(path)
    with pytest.raises(ValueError, match="pass it again as network="):
        agents.load(path)
    for other in (ResNet(width=5), ViT()):
        with pytest.raises(ValueError, match=r"does not fit.*trunk\.stem"):
            agents.load(path, network=other)
    game.agent("cnn-ucb").save(path)
    with pytest.raises(ValueError, match="leave out network="):
        agents.load(path, network=ResNet())


@pytest.mark.parametrize(
    ("network", "settings", "message"),
    [
        (nn.Conv2d(1, 2, 3), {}, r"cannot take inputs of shape \(2, 3, 8, 8\)"),
        (nn.Sequential(nn.Flatten(2), nn.GRU(64, 2)), {}, "must give a tensor.*not tuple"),
        (nn.Flatten(0), {}, r"must give a tensor.*not \(384,\)"),
        (ResNet, {}, "network must be"),
        ("resnet", {}, "network must be"),
        (ResNet(), {"preset": "paper"}, "training='replay'"),
    ],
)
def test_an_unfit_network_is_refused_at_once(toy, network, settings, message):
    with pytest.raises(ValueError, match=message):
        toy("context", IMAGE).agent("cnn-ucb", network=network, **settings)


def test_a_restart_for_real_rewards_ignores_later_changes_to_the_module(toy, state):
    game, module = toy("context", IMAGE), build("resnet")
    pair = [game.agent("cnn-ucb", network=each) for each in (module, build("resnet"))]
    nn.init.zeros_(module.stem.weight)
    for agent in pair:
        toy("context", IMAGE).play(agent, 2, pay=lambda winner, action: 5.0)
    assert state(pair[0]) == state(pair[1])


@pytest.mark.parametrize("kind", ["resnet", "vit", "timm", "frozen", "in-place"])
def test_the_diagonal_bonus_is_one_backward_pass_per_arm_over_every_trained_weight(toy, kind):
    game, trunk = toy("context", IMAGE), build(kind)
    plain = nn.ModuleDict({"trunk": trunk.eval()})
    size = trunk(torch.zeros(1, *IMAGE)).numel()
    plain.update({"hidden": nn.Linear(size, 8), "output": nn.Linear(8, 3)})
    plain.outline = Outline(IMAGE, 8)
    bonus = {"uncertainty": "diagonal", "lam": 1e-3, "nu": 2.0, "loss": "squared"}
    head = {"hidden": 8, "augment": 0, "inhibition": False, "adaptive": False, "robust": False}
    agent = game.agent("cnn-ucb", network=trunk, scale_rewards=False, **bonus, **head)
    weights, u = [w for w in plain.parameters() if w.requires_grad], 1e-3
    for _ in range(4):
        plain.load_state_dict(agent.state()["model"]["network"], strict=False)
        (arms, winner), squares = game.draw(), []
        for arm in range(3):
            features = plain.trunk(torch.tensor(arms)[None]).flatten()
            hidden = plain.hidden(features) + plain.outline(torch.tensor(arms).view(1, -1))[0]
            parts = torch.autograd.grad(plain.output(hidden.relu())[arm], weights)
            squares.append(torch.cat([part.flatten() for part in parts]) ** 2)
        expected = [(1e-3 * 2 * (g2 / u).sum()).sqrt().item() for g2 in squares]
        assert agent.scores(arms).bonus == pytest.approx(expected, rel=1e-4)
        agent.observe(arms, winner, 1.0)
        u = u + squares[winner]
