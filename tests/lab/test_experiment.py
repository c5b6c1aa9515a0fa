import math
from pathlib import Path

import pytest

from bandit_lab.runs.experiment import Experiment
from bandit_lab.runs.plan import grid_for

FILE = """
env = ["SyntheticBandit-v0", "outsiders:Ladder-v0"]
agent = ["lin-ucb", "outsiders:Stubborn"]
seeds = [0, 1]
rounds = 2
[grid]
lin-ucb.nu = [1, 2]
"outsiders:Stubborn".arm = [0, 1, 2]
[set.SyntheticBandit-v0]
lin-ucb.lam = 7
"""


@pytest.mark.parametrize(("name", "runs"), [("paper", 1320), ("comparison", 240)])
def test_the_shipped_experiments_have_the_papers_size(project, name, runs):
    experiment = Experiment.read(project / "experiments" / f"{name}.toml", {})
    grids = [grid_for(experiment, (e, a)) for e in experiment.env for a in experiment.agent]
    assert sum(math.prod(map(len, grid.values())) for grid in grids) * len(experiment.seeds) == runs


def test_the_papers_file_gives_cifar_its_own_values(project):
    paper = Experiment.read(project / "experiments" / "paper.toml", {})
    assert grid_for(paper, ("Cifar10Bandit-v0", "cnn-epsilon")) == {
        "epsilon": [0.01, 0.1, 0.2],
        "input_mean": [0.5],
        "input_std": [0.5],
        "max_steps": [10_000],
    }
    assert grid_for(paper, ("MnistBandit-v0", "cnn-epsilon")) == {"epsilon": [0.01, 0.1, 0.2]}


def test_a_file_runs_every_combination(train, records):
    Path("mine.toml").write_text(FILE, encoding="utf-8-sig", newline="\r\n")
    train("mine.toml")
    assert len(records("runs/mine")) == 2 * (2 + 3) * 2


def test_flags_choose_part_of_a_file_and_override_it(train, records):
    Path("mine.toml").write_text(FILE)
    train("mine.toml --env SyntheticBandit-v0 --agent lin-ucb --seeds 5 --set nu=9")
    [record] = records("runs/mine")
    assert (record["run"]["overrides"], record["run"]["seed"]) == ({"nu": 9, "lam": 7}, 5)


def test_a_files_key_may_be_for_an_agent_that_the_flags_leave_out(train, capsys):
    Path("mine.toml").write_text('agent = ["random", "lin-ucb"]\n[grid]\nnu = [1, 2]')
    train("mine.toml --agent random --dry-run")
    assert capsys.readouterr().out.endswith("1 runs\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agents = ['random']", "'agents' is not one of env, agent"),
        ("seeds = ['a']", "mine.toml: seeds must be a valid integer, not 'a'"),
        ("seeds = 5", "seeds must be a valid list"),
        ("seeds = []", "at least one agent and one seed"),
        ("rounds = 1.5", "rounds must be a valid integer"),
        ("delay = true", "delay must be a valid integer"),
        ("keep-agents = 0", "keep_agents must be a valid boolean"),
        ("[grid]\nnu = 1", "the grid of nu must be a list"),
        ("[set]\nnuu = 1", "'nuu' is no setting"),
        ("rounds =", "mine.toml is not TOML"),
        (f"seeds = {list(range(400))}\n[grid]\nnu = {list(range(400))}", "160,000 runs"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_in_a_file_is_named(train, text, message):
    Path("mine.toml").write_text(text)
    with pytest.raises(SystemExit, match=message):
        train("mine.toml --agent lin-ucb")
