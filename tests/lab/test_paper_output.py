"""What goes into a paper: figures, the comparison, rows of results, and the reference line."""

import csv
import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from scipy.stats import ttest_rel
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bandit_lab
from bandit_lab.reports import figures
from bandit_lab.reports.comparison import Comparison, winner
from bandit_lab.reports.escaping import lacking_in_pdflatex, latex
from bandit_lab.reports.looks import Looks
from bandit_lab.reports.names import renamed
from bandit_lab.reports.results import gather
from bandit_lab.reports.selection import select
from bandit_lab.runs.records import Record, Run

AWKWARD = r"[ε]-greedy_2 & 50% \input{x} $a|b<c> #1 ~^"


def made_up(agent, regrets, env="Toy-v0", told=False, **settings):
    runs = (
        Run(env, {}, agent, "default", settings, settings, 1, 0, seed, told=told)
        for seed in range(len(regrets))
    )
    return [
        Record(run, actions=[0], rewards=[1.0], regrets=[float(regret)])
        for run, regret in zip(runs, regrets, strict=True)
    ]


def save(records):
    for record in records:
        (folder := Path("out", record.run.name)).mkdir(parents=True)
        (folder / "run.json").write_text(record.to_json())


def test_the_winner_is_marked_as_scipys_paired_test_says():
    rng, marked = np.random.default_rng(0), []
    for _ in range(40):
        a, b = 100 * rng.random(4) + rng.normal([[0], [3]], 1, (2, 4))
        expected = "a" if ttest_rel(a, b).pvalue < 0.05 else None
        marked.append(winner(gather(made_up("a", a) + made_up("b", b))))
        assert marked[-1] == expected
    assert set(marked) == {"a", None}


def test_a_winner_must_beat_every_agent_on_enough_shared_seeds_and_not_be_told():
    best, close = made_up("a", [10, 50, 90]), made_up("b", [11, 51, 91.2])
    assert winner(gather(best + close + made_up("a", [0, 0, 0], told=True))) == "a"
    assert winner(gather(best + close + made_up("c", [0, 100, 200]))) is None
    assert winner(gather(best + made_up("b", [60, 100]))) is None


def test_the_table_reports_a_grid_on_seeds_that_did_not_choose():
    records = made_up("a", [1, 1, 1, 9, 10, 11], nu=1) + made_up("a", [2] * 6, nu=2)
    records += made_up("b", [0, 0, 0, 20, 21, 23]) + made_up("b", [1234.4], env="Big-v0")
    table = Comparison(select(renamed(gather(records), ["a=A|1", "Toy-v0=Toy"])))
    assert table.as_markdown().splitlines()[:5] == [
        "| agent | Big-v0 | Toy |",
        "| :-- | --: | --: |",
        r"| A\|1 |  | **10.0** ± 2.5 |",
        "| b | 1,234 | 21.3 ± 3.8 |",
        "| seeds | 1 | 3 |",
    ]
    assert r"A\textbar{}1 &  & \textbf{10.0} $\pm$ 2.5 \\" in table.as_latex()
    assert "chosen on other seeds" in table.note


def drawn_and_printed(records):
    """The regret figure's legend with each curve's last value, and the table."""
    selections = select(results := gather(records))
    figure = figures.regret_curves(selections, Looks(results))
    ends = {line.get_label(): line.get_ydata()[-1] for line in figure.axes[0].lines}
    legend = [(text.get_text(), ends[text.get_text()]) for text in figure.legends[0].texts]
    return figure, legend, Comparison(selections)


def test_the_figure_and_the_table_show_the_same_numbers_lowest_first():
    records = made_up("a", [1, 1, 9, 11], nu=1) + made_up("a", [2] * 4, nu=2)
    _, legend, table = drawn_and_printed(records + made_up("b", [50, 50, 4, 6]))
    assert legend == [("b", 5), ("a", 10)]
    assert table.as_markdown().splitlines()[2:4] == [
        "| b | 5.00 ± 12.71 |",
        "| a | 10.00 ± 12.71 |",
    ]


def test_a_column_has_one_split_and_an_agent_without_held_out_seeds_is_marked():
    records = made_up("a", [0, 0, 0, 1, 1, 1], nu=1) + made_up("a", [9] * 6, nu=2)
    records += made_up("few", [5, 5, 5]) + made_up("more", [0, 0, 0, 7, 7, 7, 7, 7])
    seeds = [selection.reported.seeds.tolist() for selection in select(gather(records))]
    assert seeds == [[3, 4, 5], [0, 1, 2], [3, 4, 5, 6, 7]]
    figure, _, table = drawn_and_printed(records)
    assert "| few | 5.00 ± 0.00† |" in table.as_markdown()
    assert "**" not in table.as_markdown()
    assert r"\dag\ no seed held out" in table.as_latex()
    assert [text.get_text() for text in figure.axes[0].texts] == ["no seed held out: few"]


@pytest.mark.parametrize(("count", "bands"), [(3, 3), (13, 0)])
def test_many_curves_have_no_bands_and_intervals_never_set_the_scale(count, bands):
    records = [r for n in range(count) for r in made_up(f"agent {n}", [0, 2 * n + 2])]
    [axes] = drawn_and_printed(records)[0].axes
    assert sum(isinstance(drawn, PolyCollection) for drawn in axes.collections) == bands
    assert count < axes.get_ylim()[1] < 1.2 * count


def test_only_some_agents_are_shown_with_the_numbers_that_they_had(evaluate):
    save(made_up("a", [1] * 4, nu=1) + made_up("a", [2] * 4, nu=2) + made_up("b", [0, 0, 7, 7]))
    save(made_up("b", [1] * 4, told=True) + made_up("c", [8] * 4))
    printed = json.loads(evaluate("out --only b Sea --rename c=Sea --json"))
    assert [(row["agent"], row["told"]) for row in printed] == [("b", False), ("c", False)]
    assert (
        "| b | 7.00 ± 0.00 |\n| Sea | 8.00 ± 0.00 |\n| seeds"
        in Path("out/comparison.md").read_text()
    )
    assert "a" not in set(ElementTree.parse("out/regret.svg").getroot().itertext())
    with pytest.raises(SystemExit, match="there is no agent 'd'"):
        evaluate("out --only d")


def test_tasks_and_settings_are_renamed_wherever_they_are_printed(evaluate):
    grid = made_up("a", [1, 1], nu=3.0) + made_up("a", [2, 2], nu=1.0)
    for reward in ("cosine", "square"):
        save(replace(r, run=replace(r.run, env_settings={"reward": reward})) for r in grid)
    printed = evaluate("out --rename 'Toy-v0 reward=cosine=Cosine' 'a nu=3.0=A, ν=3' a=A nu=ν")
    assert printed.count("Cosine, 1 rounds") == 2
    table = Path("out/comparison.md").read_text()
    assert table.startswith("| agent | Cosine | Toy-v0 reward=square |")
    assert "| A, ν=3 |" in table
    for name, texts in {
        "regret": ["A, ν=3"],
        "settings": ["A ν=1.0"],
        "sensitivity-nu": ["ν"],
    }.items():
        assert {"Cosine", *texts} <= set(ElementTree.parse(f"out/{name}.svg").getroot().itertext())


def test_no_two_players_share_a_look_in_colour_or_in_grey():
    agents = ["cnn-ucb", "random", *(f"mine:Agent{number}" for number in range(30))]
    records = [made_up(agent, [1])[0] for agent in agents] + made_up("cnn-ucb", [1], told=True)
    looks = Looks(gather(records))
    drawn = [looks.of(player) for player in looks.players]
    assert len({look["color"] for look in drawn}) == 33
    grey = [(x["marker"], x["markerfacecolor"] == "white", x["linestyle"]) for x in drawn]
    assert (len(set(grey)), len({look[:2] for look in grey[:17]})) == (33, 17)
    assert max(np.dot(to_rgb(look["color"]), [0.3, 0.59, 0.11]) for look in drawn) < 0.55
    assert looks.of("cnn-ucb")["color"] == "#d62728"
    assert len({looks.of("random", f"nu={nu}")["linestyle"] for nu in range(12)}) == 12


def test_figures_for_print_have_a_columns_width_and_the_users_names(evaluate):
    save(made_up("mine:A", [1, 2]) + made_up("_b", [3, 4]))
    evaluate(f"out --rename 'mine:A={AWKWARD}' Toy-v0=Toy")
    drawing = ElementTree.parse("out/regret.svg").getroot()
    assert drawing.get("width") == "237.6pt"
    assert {AWKWARD, "_b", "Toy"} <= set(drawing.itertext())
    pdf = Path("out/regret.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def typeset(body):
    """The text that pdfLaTeX prints."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs LaTeX and Poppler")
    source = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    Path("paper.tex").write_text(source, encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True)
    assert done.returncode == 0, done.stdout[-500:]
    return subprocess.check_output(["pdftotext", "paper.pdf", "-"], encoding="utf-8")


def test_the_latex_table_compiles_whatever_the_names(workplace):
    records = made_up(AWKWARD, [1, 2]) + made_up('*"b" ϵϕςΑ ℓ₂≤√2', [3, 4], env="é_%")
    records += made_up(AWKWARD, [1, 2, 3, 4], nu=1) + made_up("few", [1])
    assert '"b"' in typeset(Comparison(select(gather(records))).as_latex())


def test_every_character_compiles_or_is_said_to_be_lacking(workplace):
    sources = [latex(chr(code)) for code in [*range(0x2C00), *range(0x1D400, 0x1D800)]]
    typeset("\n".join(source for source in sources if not lacking_in_pdflatex(source)))


def test_a_message_names_what_pdflatex_lacks(workplace, capsys):
    save(made_up("ϵ-ж", [1]))
    bandit_lab.evaluate.main(["out"])
    assert "comparison.tex has 'ж', which plain pdfLaTeX lacks" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["lin_ucb=A"], "did you mean 'lin-ucb'"),
        (["lin-ucb nu=3=A"], "no 'lin-ucb nu=3' in these results"),
        (["lin-ucb=b"], "gives 2 agents the name"),
        (["b=A", "b=B"], "gives 'b' two names"),
        (["b="], "expected OLD=NEW"),
    ],
)
def test_a_wrong_name_is_refused(names, message):
    with pytest.raises(ValueError, match=message):
        renamed(gather(made_up("lin-ucb", [1]) + made_up("b", [2])), names)


def test_each_run_is_a_row_in_arrow_and_in_csv(evaluate):
    save(made_up("a", [1, 2], nu=0.5) + made_up("b", [3]))
    Path("out/other").mkdir()
    Path("out/other/run.json").write_text("{}")
    with pytest.warns(UserWarning, match="left out: .*other"):
        table = bandit_lab.load_results("out")
    assert table.select(["agent", "seed", "regret", "settings.nu", "curve"]).to_pydict() == {
        "agent": ["a", "a", "b"],
        "seed": [0, 1, 0],
        "regret": [1, 2, 3],
        "settings.nu": [0.5, 0.5, None],
        "curve": [[0, 1], [0, 2], [0, 3]],
    }
    evaluate("out")
    with Path("out/runs.csv").open() as file:
        rows = [(row["agent"], row["seed"], row["regret"]) for row in csv.DictReader(file)]
    assert rows == [("a", "0", "1.0"), ("a", "1", "2.0"), ("b", "0", "3.0")]


def test_an_agent_told_the_arm_loses_less_and_is_skipped_where_none_is_right(train, capsys):
    train(
        "--env checkup/plain-digits-v0 SyntheticBandit-v0 --agent lin-ucb --told lin-ucb "
        "--rounds 150 --out out"
    )
    assert "unlike in SyntheticBandit-v0: skipped there" in capsys.readouterr().err
    rows = bandit_lab.load_results("out").to_pylist()
    regrets = {row["told"]: row["regret"] for row in rows if "digits" in row["env"]}
    assert len(rows) == 3
    assert regrets[True] < 0.75 * regrets[False]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--agent random --told lin-ucb", "not among the agents"),
        ("--agent outsiders:Stubborn --told outsiders:Stubborn", "only a BanditAgent"),
        ("--env SyntheticBandit-v0 --agent random --told random", "needs one arm that pays 1"),
    ],
)
def test_a_reference_that_cannot_be_played_is_refused(train, flags, message):
    with pytest.raises(SystemExit, match=message):
        train(flags)


def test_tensorboard_has_the_regret_of_a_run_that_never_finished_and_no_round_twice(train):
    def points():
        [folder] = Path("out").glob("*/stamina=3 rounds=9")
        return [(e.step, e.value) for e in EventAccumulator(str(folder)).Reload().Scalars("regret")]

    for _ in range(2):
        with pytest.raises(SystemExit, match="1 of 1 runs failed"):
            train(
                "--env outsiders:Ladder-v0 --agent outsiders:Driver --set stamina=3 --rounds 9 "
                "--track tensorboard --out out"
            )
        assert points() == [(1, 1), (2, 2), (3, 3)]


def test_a_told_agent_plays_a_grid_of_exploration_once_and_tensorboard_names_each(train, capsys):
    command = "--agent lin-ucb --told lin-ucb --set lam=2 --rounds 3 --track tensorboard --out out"
    train(f"{command} --grid nu=1,3")
    assert (
        "nu has no effect on lin-ucb on MnistBandit-v0 when it is told" in capsys.readouterr().err
    )
    assert sorted(file.parent.name for file in Path("out").rglob("events.*")) == [
        f"{player} rounds=3 split=sample" for player in ("lam=2 nu=1", "lam=2 nu=3", "told lam=2")
    ]
    train(command)
    assert "told lam=2 seed 0: regret" in (said := capsys.readouterr().err)
    assert said.count("already finished") == 1


def test_a_told_agent_takes_the_grids_first_value_where_its_rule_has_no_default(train, capsys):
    Path("daring.py").write_text(
        "import agents\nclass Agent(agents.LinUCB):\n"
        "    class rule_type(agents.UpperBound):\n        daring: float\n"
    )
    train("--agent daring:Agent --told daring:Agent --grid daring=1,2 --dry-run")
    assert capsys.readouterr().out.endswith("told daring=1 seed 0\n3 runs\n")


def test_a_told_agent_plays_on_through_a_rare_round_with_two_winners(train, capsys):
    Path("ties.csv").write_text("x,a,b\n" + "0,0,1\n" * 500 + "1,1,0\n" * 497 + "0,1,1\n" * 3)
    table = "--env RewardTableBandit-v0 --env-set path=ties.csv rewards=[ab]"
    train(f"{table} --agent lin-ucb --told lin-ucb --out out")
    assert "learns only its own reward" in capsys.readouterr().err
    assert bandit_lab.load_results("out").num_rows == 2


def test_a_told_agent_plays_a_table_with_gaps(train):
    Path("gaps.csv").write_text("x,a,b,c\n" + "0,,1,0\n1,1,0,0\n" * 5)
    table = "--env RewardTableBandit-v0 --env-set path=gaps.csv rewards=[abc]"
    train(f"{table} --agent lin-ucb --told lin-ucb --out out")
    assert sorted(bandit_lab.load_results("out")["told"].to_pylist()) == [False, True]


def test_a_report_written_again_stays_as_private_as_it_was(evaluate):
    save(made_up("a", [1]))
    Path("out/runs.csv").touch(0o600)
    evaluate("out")
    assert (
        Path("out/runs.csv").stat().st_mode & 0o777,
        "a" in Path("out/runs.csv").read_text(),
    ) == (0o600, True)


def test_an_earlier_reports_files_go_and_the_users_own_stay(evaluate, capsys):
    save(made_up("a", [1], env="A") + made_up("a", [1], env="B") + made_up("a", [2], "B", nu=1))
    evaluate("out")
    for folder in Path("out").glob("B_*"):
        shutil.rmtree(folder)
    Path("out/regret-2.svg").write_text("edited by hand")
    shutil.copy("out/regret-1.pdf", "out/regret-7.pdf")
    bandit_lab.evaluate.main(["out"])
    bandit_lab.evaluate.main(["out", "--out", "clean"])
    extra = {file.name for file in Path("out").glob("*.*")} - {
        f.name for f in Path("clean").iterdir()
    }
    assert extra == {"regret-2.svg", "regret-7.pdf"}
    assert "regret-2.svg is no part of this report" in capsys.readouterr().err
