import gymnasium as gym
import pytest
from PIL import Image

from bandit_envs import ContextSpace
from bandit_envs.readers import pictures


def make(root, **arguments):
    return gym.make("ImageFolderBandit-v0", root=root, **arguments)


@pytest.mark.parametrize("held", [0, 7, 20])
def test_a_pass_shows_each_picture_however_many_fit_in_memory(class_folders, monkeypatch, held):
    monkeypatch.setattr(pictures, "MEMORY", held * 3 * 128 * 128)
    env = make(class_folders)
    assert env.observation_space == ContextSpace(0, 1, (3, 128, 128))
    assert env.unwrapped.classes == ["bags", "coats", "hats", "shoes"]
    seen = set()
    picture, _ = env.reset(seed=0)
    for _ in range(env.unwrapped.rounds):
        red, green, _ = (picture[:, 0, 0] * 255).round().astype(int)
        seen.add((red, green))
        picture, reward, *_ = env.step(red // 50)
        assert reward == 1
    assert len(seen) == 20


def test_a_broken_picture_is_named_at_once_even_if_not_held(class_folders, monkeypatch):
    monkeypatch.setattr(pictures, "MEMORY", 0)
    (class_folders / "shoes/last.jpg").write_text("not a picture")
    with pytest.raises(ValueError, match=r"last\.jpg"):
        make(class_folders)


def test_a_folder_is_decoded_again_only_after_a_change(class_folders):
    first, second = (make(class_folders).unwrapped.examples for _ in range(2))
    assert first.inputs is second.inputs
    Image.new("RGB", (300, 300), "white").save(class_folders / "bags/0.png")
    assert make(class_folders).unwrapped.examples.input(0).min() == 1


def test_a_class_is_the_top_folder_and_loose_pictures_are_left_out(class_folders):
    (class_folders / "hats").rename(class_folders / "coats/hats")
    (class_folders / "empty").mkdir()
    Image.new("RGB", (9, 9)).save(class_folders / "logo.png")
    with pytest.warns(UserWarning, match="left out 1 picture"):
        env = make(class_folders).unwrapped
    assert env.classes == ["bags", "coats", "shoes"]
    assert env.examples.labels.tolist() == [0] * 5 + [1] * 10 + [2] * 5


def test_a_folder_without_classes_is_named(class_folders):
    with pytest.raises(ValueError, match="bags must hold at least two class folders"):
        make(class_folders / "bags")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        make(class_folders / "nowhere")
