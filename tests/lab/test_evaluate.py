import csv
import json
import re
from pathlib import Path

import gymnasium as gym
import pytest
from PIL import Image

import agents
import bandit_lab.evaluate
from bandit_lab.commands.frozen import FRESH_STREAM
from bandit_lab.reports import figures
from bandit_lab.reports.looks import Looks
from bandit_lab.reports.results import gather
from bandit_lab.reports.selection import select
from bandit_lab.runs.records import Record, Run


def made_up(regrets, agent="lin-ucb", env="Toy-v0", **settings):
    """One two-round record for each seed, with these total regrets."""
    return [
        Record(
            Run(env, {}, agent, "default", settings, settings, rounds=2, delay=0, seed=seed),
            seconds=seed + 1.0,
            actions=[0, 0],
            rewards=[1.0, 0.0],
            regrets=[0.0, regret],
        )
        for seed, regret in enumerate(regrets)
    ]


def save(records):
    for record in records:
        (folder := Path("out", record.run.name)).mkdir(parents=True)
        (folder / "run.json").write_text(record.to_json())


# Seeds 0 and 1 prefer nu=1, but all four together prefer nu=2.
GRID = made_up([1, 1, 9, 11], nu=1) + made_up([2, 2, 3, 3], nu=2)


def test_json_has_the_mean_and_students_interval(evaluate):
    save(made_up([10, 20, 30], nu=0.5))
    assert json.loads(evaluate("out --json")) == [
        {
            "env": "Toy-v0",
            "env_settings": {},
            "data": "",
            "agent": "lin-ucb",
            "preset": "default",
            "told": False,
            "settings": {"nu": 0.5},
            "rounds": 2,
            "delay": 0,
            "seeds": [0, 1, 2],
            "regret_mean": 20,
            "regret_ci": pytest.approx(4.302653 * 10 / 3**0.5),
            "reward_mean": 1,
            "seconds_mean": 2,
            "threads": [1],
        }
    ]


def test_the_table_is_sorted_by_regret_and_one_seed_has_no_interval(evaluate):
    save(made_up([10, 20, 30]) + made_up([5], agent="random"))
    assert evaluate("out").splitlines() == [
        "Toy-v0, 2 rounds",
        "  agent    seeds  regret  ± 95%  reward  seconds",
        "  random       1     5.0    n/a     1.0      1.0",
        "  lin-ucb      3    20.0   24.8     1.0      2.0",
    ]
    assert Path("out/regret.png").read_bytes().startswith(b"\x89PNG")


def test_an_environment_without_regret_still_reports_reward(train, evaluate):
    train(
        "--env outsiders:Ladder-v0 --env-set tells_regret=false --agent outsiders:Stubborn "
        "--set arm=2 --rounds 4 --out out"
    )
    [result] = json.loads(evaluate("out --json"))
    assert (result["regret_mean"], result["reward_mean"]) == (None, 8)


def test_a_setting_is_reported_on_seeds_that_did_not_choose_it():
    [selection] = select(gather(GRID))
    assert (selection.held_out.setting, selection.held_out.regrets.tolist()) == ("nu=1", [9, 11])
    assert (selection.best_of_grid.setting, selection.best_of_grid.regrets.mean()) == ("nu=2", 2.5)
    [selection] = select(gather(GRID), tune_seeds=[3])
    assert (selection.held_out.setting, selection.held_out.seeds.tolist()) == ("nu=2", [0, 1, 2])


def test_a_setting_that_lacks_seeds_cannot_be_chosen():
    [selection] = select(gather(GRID + made_up([0], nu=3)))
    assert (selection.tried, selection.best_of_grid.setting) == (2, "nu=2")


def test_an_unfinished_grid_is_compared_on_the_seeds_that_all_have():
    [selection] = select(gather(made_up([1, 1, 9, 11], nu=1) + made_up([2, 2, 10], nu=2)))
    assert selection.best_of_grid.setting == "nu=1"


def test_the_report_is_self_contained_and_the_csv_agrees(evaluate):
    save(GRID)
    assert "10.0 ± 12.7" in evaluate("out")
    page = Path("out/report.html").read_text()
    assert "Sensitivity to nu" in page
    assert [link[:15] for link in re.findall('src="(.*?)"', page)] == ["data:image/png;"] * 4
    with Path("out/results.csv").open() as file:
        assert [row["regret_mean"] for row in csv.DictReader(file)] == ["2.5", "5.5"]
    with Path("out/selection.csv").open() as file:
        [row] = csv.DictReader(file)
    assert (row["held_out_regret_mean"], row["best_of_grid_regret_mean"]) == ("10.0", "2.5")


def test_users_text_stays_text(evaluate):
    save(made_up([1], agent=r"=$\oops{$", note="<script>"))
    evaluate("out")
    assert "note=&lt;script&gt;" in Path("out/report.html").read_text()
    assert ",'=$" in Path("out/results.csv").read_text()


def test_each_environment_has_a_panel_and_an_agent_keeps_its_colour():
    records = made_up([1, 3], env="A") + made_up([0], "random", "A") + made_up([4], env="B")
    first, second = figures.regret_curves(select(gather(records)), Looks(gather(records))).axes
    assert first.lines[1].get_xydata().tolist() == [[0, 0], [1, 0], [2, 2]]
    assert first.lines[1].get_color() == second.lines[0].get_color() != first.lines[0].get_color()


def test_sensitivity_takes_the_other_settings_at_their_best():
    cells = {(1, 1): 5, (1, 2): 3, (2, 1): 4, (2, 2): 8}
    records = [made_up([regret], nu=nu, lam=lam)[0] for (nu, lam), regret in cells.items()]
    drawn = figures.sensitivities(gather(records), Looks(gather(records)))
    lines = {key: list(figure.axes[0].lines[0].get_ydata()) for key, figure in drawn}
    assert lines == {"lam": [4, 3], "nu": [3, 4]}


def test_an_unfinished_run_is_left_out(evaluate):
    records = made_up([1, 2])
    records[1] = Record(records[1].run, actions=[0], rewards=[0.0], regrets=[0.0])
    save(records)
    assert json.loads(evaluate("out --json"))[0]["seeds"] == [0]
    assert "is unfinished, at round 1" in Path("out/report.html").read_text()


def test_damaged_foreign_and_newer_records_are_named_and_passed_over(workplace, capsys):
    save(good := made_up([7]))
    whole = good[0].to_json()
    cases = {
        '{"format": 1, "ru': "is damaged",
        "[1]": "is damaged",
        "[" * 100_000: "is damaged",
        '{"model": "resnet"}': "is damaged, or is another program's (it has no 'format')",
        '{"format": 2}': "has format 2",
        whole.replace('"rounds": 2', '"rounds": "all"'): "is damaged",
        whole.replace('"env_settings": {}', '"env_settings": 3'): "is damaged",
        whole.replace("[1.0, 0.0]", "[1.0]"): "is damaged",
    }
    for number, text in enumerate(cases):
        Path("out", str(number)).mkdir()
        Path("out", str(number), "run.json").write_text(text)
    bandit_lab.evaluate.main(["out", "--json"])
    printed, said = capsys.readouterr()
    assert [result["regret_mean"] for result in json.loads(printed)] == [7]
    for number, message in enumerate(cases.values()):
        assert f"left out: {Path('out', str(number), 'run.json')} {message}" in said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("nowhere", "there is no folder nowhere"),
        ("empty", "holds no finished run"),
        ("out --tune-seeds 0 1 2 3", "leave some to report on"),
        ("out --rounds 5", "add --env or --env-set"),
        ("out --env SyntheticBandit-v0", "holds no saved agent"),
    ],
)
def test_a_mistake_gets_one_line(evaluate, flags, message):
    save(GRID)
    Path("empty").mkdir()
    with pytest.raises(SystemExit, match=message):
        evaluate(flags)


def test_a_saved_agent_is_scored_frozen_in_its_own_world_on_fresh_draws(train, evaluate):
    train(
        "--env SyntheticBandit-v0 --env-set arms=3 --agent lin-ucb --seeds 2 --rounds 50 --out out"
    )
    [file] = Path("out").glob("*/agent.safetensors")
    before = sorted(Path("out").rglob("*")), file.read_bytes()

    [result] = json.loads(evaluate("out --env-set noise=0 --rounds 30 --json"))
    env = gym.make("SyntheticBandit-v0", arms=3, noise=0, world_seed=2, rounds=30)
    episode = agents.run_episode(env, agents.load(file), seed=2 + FRESH_STREAM, learn=False)
    assert result["regret_mean"] == pytest.approx(episode.regret[-1])
    assert (sorted(Path("out").rglob("*")), file.read_bytes()) == before

    alone = file.rename("mine.safetensors")
    flags = "--env SyntheticBandit-v0 --env-set arms=3 world_seed=2 --rounds 5 --json"
    assert json.loads(evaluate(f"{alone} {flags}"))[0]["agent"] == "mine.safetensors"
    with pytest.raises(SystemExit, match="does not fit"):
        evaluate(f"{alone} --env SyntheticBandit-v0 --env-set shape=7")


@pytest.mark.parametrize("env", ["TableBandit-v0", "outsiders:Sheet-v0"])
def test_another_table_is_scored_with_the_features_that_the_agent_learnt(train, evaluate, env):
    Path("train.csv").write_text("coat,pet\n" + "short,dog\nlong,cat\n" * 20)
    Path("test.csv").write_text("coat,pet\n" + "long,cat\nshort,dog\n" * 20)
    train(f"--env {env} --env-set path=train.csv label=pet --agent lin-ucb --out out")
    [result] = json.loads(evaluate("out --env-set path=test.csv --json"))
    assert (result["rounds"], result["regret_mean"]) == (40, 0)


def test_pictures_of_other_classes_are_not_scored(train, evaluate):
    for folder in ("first/cat", "first/dog", "same/cat", "same/dog", "other/ant", "other/cat"):
        Path(folder).mkdir(parents=True)
        Image.new("RGB", (8, 8), "white" if "cat" in folder else "black").save(f"{folder}/a.png")
    train("--env ImageFolderBandit-v0 --env-set root=first size=8 --agent lin-ucb --rounds 9")
    assert json.loads(evaluate("runs/latest --env-set root=same --json"))[0]["regret_mean"] == 0
    Path("first").rename("gone")
    with pytest.raises(SystemExit, match=r"learnt the classes \['cat', 'dog'\], not \['ant'"):
        evaluate("runs/latest --env-set root=other")


def test_other_classes_are_scored_where_an_action_is_a_picture(train, evaluate):
    for folder in ("first/cat", "first/dog", "other/ant", "other/cat"):
        Path(folder).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(f"{folder}/a.png")
    train("--env VisualAdsBandit-v0 --env-set root=first size=8 arms=2 --agent random --rounds 3")
    assert json.loads(evaluate("runs/latest --env-set root=other --rounds 3 --json"))


def test_scoring_no_agent_at_all_is_an_error(train, evaluate):
    train("--env SyntheticBandit-v0 outsiders:Ladder-v0 --agent lin-ucb --rounds 3 --out out")
    with pytest.raises(SystemExit, match="does not fit"):
        evaluate("out --env-set shape=7")
