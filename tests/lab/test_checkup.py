from pathlib import Path

import pytest

from bandit_envs.checkup import PROBLEMS
from bandit_lab.reports.names import only, renamed
from bandit_lab.reports.results import gather
from bandit_lab.reports.scorecard import ScoreCard
from bandit_lab.runs.records import Record, Run


def made_up(agent, regrets, **settings):
    for seed, regret in enumerate(regrets):
        run = Run("checkup/wheel-v0", {}, agent, "default", settings, settings, 1, 0, seed)
        yield Record(run, actions=[0], rewards=[0.0], regrets=[regret])


def test_the_card_has_the_worst_seed_and_the_best_untouched_baseline():
    records = [
        *made_up("random", [190, 210]),
        *made_up("lin-ucb", [40, 80]),
        *made_up("kernel-ucb", [2, 2], nu=3),
        *made_up("neural-ucb", [100, 100]),
        *made_up("mine:Agent", [10, 20, 300]),
    ]
    card = ScoreCard(gather(records))
    [[row]] = card.table().values()
    assert row == {
        "problem": "wheel",
        "random's regret": "200",
        "kernel-ucb nu=3": "1 (1)",
        "mine:Agent": "55 (150)",
        "lin-ucb": "30 (40)",
        "neural-ucb": "50 (50)",
        "best baseline": "lin-ucb",
        "kernel-ucb nu=3 ÷ best": "0.03",
        "mine:Agent ÷ best": "0.25",
    }
    assert [bar.get_width() for bar in card.figure().axes[1].patches] == pytest.approx([0.55])


def test_a_problem_without_random_play_is_an_ordinary_result():
    card = ScoreCard(gather(made_up("lin-ucb", [1])))
    assert (card.table(), len(card.other)) == ({}, 1)


def test_one_command_checks_a_users_agent_beside_baselines_on_their_defaults(
    train, evaluate, records, capsys
):
    train("--checkup wheel jackpot --agent outsiders:Heir --set nu=7 --rounds 3 --out out")
    printed = capsys.readouterr().out
    runs = [record["run"] for record in records("out")]
    assert len(runs) == 2 * 5 * 3
    assert {run["agent"] for run in runs if run["overrides"]} == {"outsiders:Heir"}
    assert "outsiders:Heir nu=7.0 ÷ best" in printed
    assert evaluate("out") == printed
    assert Path("out/scorecard.png").read_bytes().startswith(b"\x89PNG")
    assert "| wheel |" in Path("out/scorecard.md").read_text()


def test_an_agent_that_cannot_wait_skips_late_rewards(train, capsys):
    train("--checkup late-rewards wheel --agent outsiders:Driver --seeds 0 --dry-run")
    out, said = capsys.readouterr()
    assert [line for line in out.splitlines() if "Driver" in line] == [
        "checkup/wheel-v0 outsiders:Driver seed 0"
    ]
    assert "cannot take the late rewards of checkup/late-rewards-v0: skipped" in said


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--checkup weel", "did you mean 'wheel'"), ("--checkup --env A-v0", "leave out --env")],
)
def test_a_mistake_gets_one_line(train, flags, message):
    with pytest.raises(SystemExit, match=message):
        train(flags)


def test_the_manual_lists_every_problem(project):
    page = (project / "docs" / "guides" / "checkup.md").read_text("utf-8")
    for problem in PROBLEMS.values():
        assert f"| `{problem.name}` | {problem.rounds:,} | {problem.about} |" in page


def test_a_card_for_some_agents_keeps_its_yardsticks_and_takes_the_users_names():
    names = ["random", "lin-ucb", "mine:A", "mine:B"]
    results = gather(record for name in names for record in made_up(name, [10]))
    [[row]] = ScoreCard(only(renamed(results, ["wheel=Wheel"]), ["mine:A"])).table().values()
    assert (row["problem"], row["mine:A ÷ best"], "mine:B" in row) == ("Wheel", "1.00", False)
