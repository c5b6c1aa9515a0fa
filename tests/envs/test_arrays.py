import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image

import agents
from bandit_envs import ArmSpace, BlockSpace, Catalogue, ContextSpace


def make(**arguments):
    return gym.make("ArrayBandit-v0", **arguments)


def shown(env, rounds):
    return np.stack([env.reset(seed=0)[0], *(env.step(0)[0] for _ in range(rounds - 1))])


def test_arms_are_the_sorted_classes_and_only_the_right_one_pays():
    env = make(x=[[0], [1], [2]], y=["ant", "cat", "bee"], rounds=9)
    assert env.unwrapped.classes == ["ant", "bee", "cat"]
    context, _ = env.reset(seed=0)
    for action in [0, 1, 2] * 3:
        right = [0, 2, 1][int(context[0])]
        context, reward, _, _, info = env.step(action)
        assert reward == (action == right)
        assert info == {"regret": 1 - reward, "best_action": right}


def test_the_default_is_one_pass_of_at_most_10000_rounds():
    for count, rounds in ((30, 30), (10_002, 10_000)):
        assert make(x=np.c_[:count], y=np.arange(count) % 2).unwrapped.rounds == rounds


def test_more_rounds_reshuffle():
    first, second = shown(make(x=np.c_[:20], y=[0, 1] * 10, rounds=40), 40).reshape(2, 20).tolist()
    assert sorted(first) == sorted(second) == list(range(20))
    assert first != second


def test_blocks_hold_the_context_on_the_diagonal():
    data = {"x": np.random.default_rng(0).normal(size=(6, 4)), "y": [0, 1, 2] * 2}
    env = make(**data, observation="blocks")
    assert isinstance(env.observation_space, BlockSpace)
    expected = np.einsum("ij,nd->nijd", np.eye(3), shown(make(**data), 6))
    np.testing.assert_array_equal(shown(env, 6), expected)


IMAGE = np.linspace(0, 255, 90).round().reshape(3, 5, 6)


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (IMAGE.astype(np.uint8), IMAGE),
        (IMAGE.astype(np.uint8).transpose(1, 2, 0), IMAGE),
        (IMAGE.astype(np.uint8)[0], IMAGE[:1]),
        (IMAGE.astype(int), IMAGE),
        (IMAGE, IMAGE),
        (IMAGE / 255, IMAGE),
        (IMAGE / 127.5 - 1, IMAGE),
    ],
)
def test_images_become_channels_first_in_the_unit_interval(image, expected):
    env = make(x=[image, image], y=[0, 1])
    assert env.observation_space == ContextSpace(0, 1, expected.shape)
    context, _ = env.reset(seed=0)
    assert context.dtype == np.float32
    np.testing.assert_allclose(context, expected / 255, atol=1e-6)


def test_an_image_is_rendered_enlarged():
    env = make(x=[[[0, 1], [1, 1]]] * 2, y=[0, 1], observation="blocks", render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render()[30::60, 30::60, 0].tolist() == [[0, 255], [255, 255]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either x and y, or dataset"),
        ({"x": [[1], [2]], "y": [0, 1], "dataset": []}, "either x and y, or dataset"),
        ({"x": [1, 2], "y": [0, 1]}, r"x must hold vectors .* not \(2,\)"),
        ({"x": [["a"], ["b"]], "y": [0, 1]}, "x must hold numbers"),
        ({"x": [[1], [np.nan]], "y": [0, 1]}, r"x\[1\] holds a NaN"),
        ({"x": [[1], [2]], "y": [0, 1, 1]}, "2 examples but y has 3"),
        ({"x": [[1], [2]], "y": np.eye(2)}, "one label an example"),
        ({"x": [[1], [2]], "y": [0, 0.5]}, "class labels, not 0.5"),
        ({"x": [[1], [2]], "y": [0, np.nan]}, "class labels, not nan"),
        ({"x": [[1], [2]], "y": ["a", None]}, "missing labels"),
        ({"x": [[1], [2]], "y": [np.nan, "a"]}, "missing labels"),
        ({"x": [[1], [2]], "y": [1, 1]}, "at least two classes"),
        ({"x": [[1], [2]], "y": [0, 1], "observation": "block"}, "observation must be one of"),
        ({"x": np.c_[:9000], "y": range(9000), "observation": "blocks"}, "too large"),
        ({"dataset": []}, "empty"),
        ({"dataset": [(np.ones(2), 0), (np.ones(3), 1)]}, "differ in shape"),
    ],
)
def test_bad_data_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        make(**arguments)


def test_torchvision_data_sets_play_alike_with_and_without_a_transform():
    torchvision = pytest.importorskip("torchvision")
    plain, tensors = (
        make(dataset=torchvision.datasets.FakeData(12, (3, 6, 8), 3, transform))
        for transform in (None, torchvision.transforms.ToTensor())
    )
    assert plain.observation_space == ContextSpace(0, 1, (3, 6, 8))
    np.testing.assert_allclose(shown(plain, 12), shown(tensors, 12))


def test_a_data_set_of_mixed_pictures_is_brought_to_one_size():
    sizes = {"L": (9, 7), "RGB": (300, 200), "RGBA": (5, 5)}
    env = make(dataset=[(Image.new(mode, size, "white"), mode) for mode, size in sizes.items()])
    np.testing.assert_array_equal(shown(env, 3), np.ones((3, 3, 128, 128)))


@pytest.mark.parametrize("convert", [torch.Tensor.bfloat16, torch.Tensor.requires_grad_])
def test_any_tensor_stands_for_its_numbers(convert):
    x, y = convert(torch.tensor([[0.5], [2.0]])), convert(torch.tensor([1.0, 0.0]))
    dataset = torch.utils.data.TensorDataset(x, y)
    for arguments in ({"x": x, "y": y}, {"x": list(x), "y": list(y)}, {"dataset": dataset}):
        examples = make(**arguments).unwrapped.examples
        assert (examples.inputs.tolist(), examples.labels.tolist()) == ([[0.5], [2]], [1, 0])
    assert Catalogue(["a", "b"], features=x).features.tolist() == [[0.5], [2]]
    agent = agents.make("lin-ucb", ArmSpace(0, 2, (2, 1)), gym.spaces.Discrete(2))
    for arm in (0, 1):
        agent.observe(x, arm, y[arm])
    assert agent.act(list(x), explore=False) == 0
