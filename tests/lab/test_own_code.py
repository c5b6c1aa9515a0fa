"""A user's networks, classes and environments are imported only when a command names them."""

import json
import shlex
import sys
from pathlib import Path

import pytest

NETWORK = "--set network=outsiders:small"
GATED = "--env outsiders:Gated-v0 --rounds 30"


def test_a_network_runs_in_other_processes_and_is_recorded_by_name(
    train, evaluate, records, capsys
):
    flags = f"{GATED} --agent cnn-ucb lin-ucb {NETWORK}"
    train(f"{flags} --jobs 2 --write-log csv --out out")
    assert records("out")[0]["run"]["settings"]["network"] == "outsiders:small"
    [log] = Path("out").glob("*lin-ucb*/log.csv")
    train(f"{flags} --warm-start {log} --out warm")

    assert len(json.loads(evaluate(f"out {GATED} {NETWORK} --json"))) == 2
    with pytest.raises(SystemExit, match=f"add {NETWORK}$"):
        evaluate(f"{next(Path('out').glob('*cnn-ucb*'))} {GATED}")
    for scoring in (GATED, f"--log {log} --unseen"):
        assert [r["agent"] for r in json.loads(evaluate(f"out {scoring} --json"))] == ["lin-ucb"]


def test_a_warm_start_says_how_to_score_its_agents(train, evaluate, capsys):
    train(f"{GATED} --agent random --write-log csv --out out")
    [log] = Path("out").glob("*/log.csv")
    train(f"--warm-start {log} --agent cnn-ucb outsiders:Dice {NETWORK} --seeds 3 --out warm")
    said = capsys.readouterr().err
    assert "network has no effect on outsiders:Dice" in said
    scored = json.loads(evaluate(f"{said.rpartition('evaluate.py')[2]} --json"))
    assert [agent["agent"] for agent in scored] == ["cnn-ucb", "Dice"]
    with pytest.raises(SystemExit, match="'momentum' has no effect"):
        train(f"--warm-start {log} --set momentum=0.5")


def test_a_record_causes_no_import(spawn, project, evaluate):
    Path("private.py").write_text(
        "import agents, outsiders\nfrom outsiders import small\nclass Mine(agents.CNNUCB): pass\n"
    )
    needs = ["--env private:Gated-v0", "--agent private:Mine --set network=private:small"]
    command = spawn(f"{shlex.quote(str(project / 'train.py'))} {' '.join(needs)} --rounds 3")
    assert "Done" in command.communicate()[1]

    for flags, lacking in zip(["--env-set gate=other", GATED], needs, strict=True):
        with pytest.raises(SystemExit, match=f"add {lacking}$"):
            evaluate(f"runs/latest {flags}")
    evaluate("runs/latest")
    assert "private" not in sys.modules
    assert "private:Mine" in evaluate(f"runs/latest {' '.join(needs)}")
