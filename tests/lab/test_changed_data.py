"""No result may mix two versions of a user's files."""

import json
import os
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from PIL import Image

import agents
import bandit_lab
from bandit_lab.runs import data
from bandit_lab.runs.folder import RunFolder

PETS = "--env TableBandit-v0 --env-set path=train.csv label=pet --agent lin-ucb"
DOG, CAT = "short,dog\n", "long,cat\n"


def write(name, rows):
    Path(name).write_text("coat,pet\n" + rows)


@pytest.fixture(autouse=True)
def files(workplace):
    write("train.csv", (DOG + CAT) * 10)
    write("test.csv", (CAT + DOG) * 10)


@pytest.fixture
def as_released(monkeypatch, train):
    """Train as release 0.2 did: records name no data, and agents carry no meaning."""

    def run(line):
        with monkeypatch.context() as patch:
            patch.setattr(data, "data_files", lambda *_: [])
            patch.setattr("bandit_envs.base.Bandit._explain", lambda *_, **__: None)
            train(line)

    return run


def summary(folder="out"):
    rows = bandit_lab.load_results(folder).to_pylist()
    return sorted((row["data"], row["seed"]) for row in rows)


def test_a_saved_agent_carries_its_encoding_and_classes(train, evaluate):
    train(f"{PETS} --out out")
    write("train.csv", CAT * 10 + DOG * 10)
    assert json.loads(evaluate("out --env-set path=test.csv --json"))[0]["regret_mean"] == 0

    Path("train.csv").unlink()
    write("test.csv", DOG * 5)
    alone = next(Path("out").glob("*/agent.safetensors")).rename("mine.safetensors")
    flags = "--env TableBandit-v0 --env-set path=test.csv label=pet --json"
    assert json.loads(evaluate(f"{alone} {flags}"))[0]["reward_mean"] == 5
    env = gym.make("TableBandit-v0", path="test.csv", label="pet", like=agents.load(alone))
    assert (env.unwrapped.classes, env.reset()[0].tolist()) == (["cat", "dog"], [1, 0])


def test_features_from_other_data_are_refused(train, evaluate):
    for name, step in (("a.csv", 1), ("b.csv", -1)):
        rows = [f"{u},{i},{1 + u * i % 5}" for u in range(20) for i in range(30)][::step]
        Path(name).write_text("\n".join(["user,item,rating", *rows]))
    train("--env RatingsBandit-v0 --env-set path=a.csv --agent lin-ucb --rounds 2 --out ratings")
    train(f"{PETS} --out out")
    for flags in ("ratings --env-set path=b.csv", "out --env-set path=test.csv like=test.csv"):
        with pytest.raises(SystemExit, match="its features were made from other data"):
            evaluate(flags)


def test_seeds_on_a_replaced_file_are_another_task(train, evaluate, capsys):
    train(f"{PETS} --seeds 0 --out out")
    write("train.csv", (CAT + DOG) * 10)
    train(f"{PETS} --seeds 0 1 --out out")
    said = capsys.readouterr().err
    assert "other versions of its data" in said
    assert "already finished" not in said
    results = json.loads(evaluate("out --json"))
    assert sorted(result["seeds"] for result in results) == [[0], [0, 1]]
    assert Path("out/comparison.md").read_text().count("TableBandit-v0 data=") == 2


def test_a_changed_or_moved_picture_is_other_data(train):
    for name in ("cat/a", "cat/b", "dog/c"):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4)).save(f"photos/{name}.png")
    for change in (
        lambda: None,
        lambda: os.utime("photos/cat/a.png"),
        lambda: Image.new("RGB", (4, 4), "red").save("photos/cat/a.png"),
        lambda: Path("photos/cat/b.png").rename("photos/dog/b.png"),
    ):
        change()
        train("--env ImageFolderBandit-v0 --env-set root=photos size=4 --agent random --out out")
    assert len(summary()) == 3


def test_a_file_that_changes_during_a_sweep_fails_its_runs(train, monkeypatch):
    def replace_the_file(folder):
        write("train.csv", (CAT + DOG) * 10)
        return read(folder)

    read = RunFolder.read
    monkeypatch.setattr(RunFolder, "read", replace_the_file)
    with pytest.raises(SystemExit, match="1 of 1 runs failed"):
        train(f"{PETS} --out out")
    assert "has changed since this command began" in next(Path().rglob("error.txt")).read_text()


def test_released_records_are_joined_only_while_their_data_fits(as_released, train, evaluate):
    as_released(f"{PETS} --out out")
    shutil.copytree("out", "kept")
    assert json.loads(evaluate("out --env-set path=test.csv --json"))[0]["regret_mean"] == 0
    train(f"{PETS} --seeds 0 1 --out out")
    (first, _), (second, _) = summary()
    assert first == second != ""

    write("train.csv", CAT * 10 + DOG * 10)
    for folder in ("out", "kept"):
        with pytest.raises(SystemExit, match=r"needs train\.csv as it was in training"):
            evaluate(f"{next(Path(folder).glob('*seed0'))} --env-set path=test.csv")
    train(f"{PETS} --seeds 0 --out kept")
    assert [bool(version) for version, _ in summary("kept")] == [False, True]


def test_one_run_in_two_folders_is_never_dropped_in_silence(as_released, evaluate):
    as_released(f"{PETS} --out runs/old")
    write("train.csv", (DOG + CAT + "long,dog\n" + "short,cat\n") * 5)
    as_released(f"{PETS} --out runs/new")
    printed = evaluate("runs")
    assert f"lin-ucb ({Path('runs/old')})" in printed
    assert f"lin-ucb ({Path('runs/new')})" in printed

    shutil.rmtree("runs/new")
    shutil.copytree("runs/old", "runs/copy")
    with pytest.warns(UserWarning, match="repeats .*; it counts once"):
        assert summary("runs") == [("", 0)]
