"""No result may mix two versions of a user's files."""

import json
import os
import shutil
import time
from pathlib import Path

import gymnasium as gym
import pytest
from PIL import Image

import agents
import bandit_lab
from bandit_lab.logs.source import Source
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


def later(name):
    os.utime(name, (time.time() + 60,) * 2)


@pytest.mark.parametrize(
    "agent", ["lin-ucb", "kernel-ucb", "neural-ucb", "neural-ucb --preset paper"]
)
def test_a_released_agent_shows_whether_its_features_have_changed(
    as_released, train, evaluate, capsys, agent
):
    command = PETS.replace("lin-ucb", agent)
    as_released(f"{command} --out out")
    shutil.copytree("out", "kept")
    later("train.csv")
    train(f"{command} --seeds 0 1 --out out")
    assert "already finished" in capsys.readouterr().err
    assert len({version for version, _ in summary()}) == 1
    bandit_lab.evaluate.main(["out", "--env-set", "path=test.csv"])
    assert "train.csv is newer than the agent" in capsys.readouterr().err

    write("train.csv", (DOG + CAT) * 9 + "long,dog\n" + CAT)
    os.utime("train.csv", (0, 0))
    with pytest.raises(SystemExit, match=r"needs train\.csv as it was in training"):
        evaluate("kept --env-set path=test.csv")
    train(f"{command} --seeds 1 --out kept")
    assert [bool(version) for version, _ in summary("kept")] == [False, True]


def test_without_its_agent_a_released_run_is_joined_only_to_an_older_file(
    as_released, train, capsys
):
    as_released(f"{PETS} --out out")
    next(Path("out").glob("*/agent.safetensors")).unlink()
    shutil.copytree("out", "kept")
    train(f"{PETS} --out out")
    assert "by its rewards and the files' dates" in capsys.readouterr().err
    later("train.csv")
    train(f"{PETS} --out kept")
    assert "If it is unchanged, touch" in capsys.readouterr().err
    assert [bool(version) for version, _ in summary("kept")] == [False, True]


def test_a_warm_start_is_known_by_its_arms_pictures_too():
    Path("log.csv").write_text("time,action,reward\n1,a,1\n2,a,0\n")
    Path("log.arms.csv").write_text("id,picture\na,a.png\n")
    digests = []
    for colour in ("red", "red", "blue"):
        Image.new("RGB", (4, 4), colour).save("a.png")
        digests.append(Source("log.csv", {}).with_digest().digest)
    assert digests[0] == digests[1] != digests[2]


def test_agents_that_cannot_be_scored_are_named_and_left_out(train, capsys):
    Path("other.csv").write_text("size,pet\n1,dog\n2,cat\n")
    train(f"{PETS} --seeds 0 1 --out out")
    train(f"{PETS.replace('train.csv', 'other.csv')} --out out/other")
    record = next(Path("out").glob("*seed1/run.json"))
    record.write_text(record.read_text().replace("TableBandit-v0", "Gone-v0"))
    capsys.readouterr()
    bandit_lab.evaluate.main(["out", "--env-set", "path=test.csv", "--json"])
    printed, said = capsys.readouterr()
    assert [result["seeds"] for result in json.loads(printed)] == [[0]]
    assert "unknown environment 'Gone-v0'" in said
    assert "has no column 'size'" in said


def test_a_reward_tables_agent_keeps_its_arms_and_refuses_others(train, evaluate):
    Path("ads.csv").write_text("A,B\n" + "1,0\n1,1\n0,0\n" * 9)
    Path("more.csv").write_text("B,A,C\n0,1,5\n0,1,5\n")
    flags = "--env RewardTableBandit-v0 --env-set path=ads.csv rewards=[-2,-1] --agent lin-ucb"
    train(f"{flags} --out out")
    assert json.loads(evaluate("out --env-set path=more.csv --json"))[0]["reward_mean"] == 2
    with pytest.raises(SystemExit, match=r"rewards names \['B', 'C'\], but the agent learnt"):
        evaluate("out --env-set path=more.csv rewards=[B,C]")


def test_an_agent_that_does_not_fit_a_log_is_named_and_left_out(train, capsys):
    for name in ("age", "size"):
        rows = [f"{time},{time % 3},{'ab'[time % 2]},{time % 2},0.5" for time in range(40)]
        Path(f"{name}.csv").write_text(
            "\n".join([f"time,context_{name},action,reward,propensity", *rows])
        )
        train(f"--warm-start {name}.csv --agent lin-ucb --out out")
    capsys.readouterr()
    bandit_lab.evaluate.main(["out", "--log", "age.csv", "--json"])
    printed, said = capsys.readouterr()
    assert len(json.loads(printed)) == 1
    assert "the agent needs ['context_size']" in said
