import gzip
import shutil
import tarfile

import gymnasium as gym
import numpy as np
import pytest

from bandit_envs import BlockSpace, load_cifar10, load_mnist, load_not_mnist


@pytest.mark.parametrize(
    ("env_id", "arguments", "rounds", "shape", "arm_of_class"),
    [
        ("MnistBandit-v0", {}, 30, (1, 28, 28), range(10)),
        ("MnistBandit-v0", {"split": "test"}, 20, (1, 28, 28), range(10)),
        ("NotMnistBandit-v0", {}, 10, (1, 28, 28), range(10)),
        ("Cifar10Bandit-v0", {}, 50, (3, 32, 32), [0, 0, 0, 0, 1, 1, 1, 1, 2, 2]),
        ("Cifar10Bandit-v0", {"split": "test", "arms": 10}, 10, (3, 32, 32), range(10)),
    ],
)
def test_each_image_pays_its_own_arm(data_dir, env_id, arguments, rounds, shape, arm_of_class):
    env = gym.make(env_id, data_dir=data_dir, **arguments)
    arms = max(arm_of_class) + 1
    assert env.observation_space == BlockSpace(0, 1, (arms, arms, *shape))
    assert env.unwrapped.rounds == rounds
    blocks, _ = env.reset(seed=0)
    for _ in range(rounds):
        blocks, reward, *_ = env.step(arm_of_class[round(blocks.max() * 255 / 20)])
        assert reward == 1


def test_the_packaged_sample_has_500_of_each_digit():
    images, digits = load_mnist("sample")
    assert np.bincount(digits).tolist() == [500] * 10
    centre = images[:, 0, 14, 14]  # A one has ink there, a zero a hole.
    assert centre[digits == 1].mean() > 200
    assert centre[digits == 0].mean() < 20


def test_cifar_stores_its_colours_as_planes(data_dir):
    record = bytes([7] + [1] * 1024 + [2] * 1024 + [3] * 1024)
    (data_dir / "cifar-10-batches-bin/test_batch.bin").write_bytes(record)
    images, labels = load_cifar10("test", data_dir)
    assert (images[0, :, 5, 9].tolist(), labels.tolist()) == ([1, 2, 3], [7])


def test_cifar_is_read_from_its_archive_without_unpacking(data_dir):
    expected = load_cifar10("train", data_dir)
    with tarfile.open(data_dir / "cifar-10-binary.tar.gz", "w:gz") as archive:
        archive.add(data_dir / "cifar-10-batches-bin", "cifar-10-batches-bin")
    shutil.rmtree(data_dir / "cifar-10-batches-bin")
    before = set(data_dir.rglob("*"))
    np.testing.assert_equal(load_cifar10("train", data_dir), expected)
    assert set(data_dir.rglob("*")) == before


def test_torchvisions_unpacked_mnist_is_used_as_it_is(data_dir, monkeypatch):
    expected = load_mnist("train", data_dir)
    for path in list(data_dir.glob("MNIST/raw/*.gz")):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    monkeypatch.setenv("BANDIT_DATA_DIR", str(data_dir))
    np.testing.assert_equal(load_mnist("train"), expected)

    path = data_dir / "MNIST/raw/train-images-idx3-ubyte"
    path.write_bytes(path.read_bytes()[:-784])
    with pytest.raises(ValueError, match="train-images-idx3-ubyte is truncated"):
        load_mnist("train")


def test_mismatched_mnist_files_are_named(data_dir):
    raw = data_dir / "MNIST/raw"
    shutil.copy(raw / "t10k-labels-idx1-ubyte.gz", raw / "train-labels-idx1-ubyte.gz")
    with pytest.raises(ValueError, match=r"train-labels.* one digit for each image"):
        load_mnist("train", data_dir)


@pytest.mark.parametrize("load", [load_mnist, load_not_mnist, load_cifar10])
def test_data_is_read_once_and_cannot_be_changed(data_dir, load):
    first, second = load(data_dir=data_dir), load(data_dir=data_dir)
    assert np.shares_memory(first[0], second[0])
    assert not any(array.flags.writeable for array in first)


@pytest.mark.parametrize("kept", [0, 0.45, 0.99])
@pytest.mark.parametrize(
    ("env_id", "name"),
    [
        ("MnistBandit-v0", "MNIST/raw/train-images-idx3-ubyte.gz"),
        ("NotMnistBandit-v0", "notMNIST/notMNIST_small.tar.gz"),
        ("Cifar10Bandit-v0", "cifar-10-batches-bin/data_batch_3.bin"),
        ("YelpBandit-v0", "yelp/yelp_2000users_10000items.npy.zip"),
        ("YelpBandit-v0", "yelp/yelp_10000items_2000users_features.npy"),
    ],
)
def test_a_truncated_file_is_named_and_left_alone(data_dir, env_id, name, kept):
    path = data_dir / name
    start = path.read_bytes()[: int(path.stat().st_size * kept)]
    path.write_bytes(start)
    with pytest.raises(ValueError, match=f"{path.name} is truncated or damaged"):
        gym.make(env_id, data_dir=data_dir)
    assert path.read_bytes() == start


@pytest.mark.parametrize(
    ("env_id", "name", "value"),
    [
        ("MnistBandit-v0", "split", "valid"),
        ("Cifar10Bandit-v0", "split", "sample"),
        ("Cifar10Bandit-v0", "arms", 5),
    ],
)
def test_an_unknown_choice_is_named(env_id, name, value):
    with pytest.raises(ValueError, match=f"{name} must be one of .*, not {value!r}"):
        gym.make(env_id, **{name: value})
