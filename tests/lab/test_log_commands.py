import json
from pathlib import Path

import numpy as np
import pytest

import agents
from bandit_lab import logs

GAME = "--env SyntheticBandit-v0 --rounds 300"
NAMES = "--log-set time=at action=banner reward=click context=weather"


@pytest.fixture
def clicks(workplace):
    """Uniform play. Banner a is clicked in the sun, and b in the rain."""
    pairs = np.random.default_rng(0).integers(2, size=(400, 2))
    rows = [
        f"{t},{['sun', 'rain'][w]},{'ab'[b]},{int(w == b)},0.5" for t, (w, b) in enumerate(pairs)
    ]
    Path("clicks.csv").write_text("\n".join(["at,weather,banner,click,propensity", *rows]))


def test_from_a_log_to_a_lift(clicks, train, evaluate):
    train(f"--warm-start clicks.csv {NAMES} --agent lin-ucb random --grid lam=1,2 --out shop")
    *linear, uniform = json.loads(evaluate(f"shop --log clicks.csv {NAMES} --json"))
    assert sorted(result["settings"]["lam"] for result in linear) == [1, 2]
    assert (uniform["rows"], uniform["skipped_rows"]) == (200, 200)
    assert uniform["estimates"]["ips"]["lift"] == 0
    assert linear[0]["estimates"]["snips"]["value"] == pytest.approx(1)
    assert "doubly robust" in evaluate(f"{linear[0]['file']} --log clicks.csv {NAMES}")


def test_a_subclass_of_ours_is_taught_and_saved(clicks, train):
    train(f"--warm-start clicks.csv {NAMES} --agent outsiders:Heir --out shop")
    assert len(list(Path("shop").glob("outsiders-Heir_*.safetensors"))) == 1


def test_an_agent_taught_the_whole_log_is_not_scored_on_it(clicks, train, evaluate):
    train(f"--warm-start clicks.csv {NAMES} --agent lin-ucb --split 1 --out shop")
    with pytest.raises(SystemExit, match="no row later than"):
        evaluate(f"shop --log clicks.csv {NAMES}")


def test_another_log_or_split_overwrites_no_agent(clicks, train):
    line = f"--warm-start clicks.csv {NAMES} --agent lin-ucb --out shop"
    train(line)
    train(line + " --split 0.25")
    Path("clicks.csv").write_text(Path("clicks.csv").read_text().replace("sun", "fog"))
    train(line)
    rounds = [agents.load(path).rounds for path in Path("shop").glob("*.safetensors")]
    assert sorted(rounds) == [100, 200, 200]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_finished_run_can_be_logged(train, records, suffix):
    line = f"{GAME} --agent lin-ucb --set floor=0.5 --out run"
    train(line)
    train(f"{line} --write-log {suffix}")
    [record] = records("run")
    log = logs.read_log(*Path("run").glob(f"*/log.{suffix}"))
    assert log.offers.places.tolist() == record["actions"]
    assert log.rewards.tolist() == record["rewards"]
    rare = 0.5 / log.offers.menus.shape[1]
    assert np.unique(log.propensities[1:]) == pytest.approx([rare, 0.5 + rare])


def test_a_runs_agent_is_not_scored_on_its_own_log(train, evaluate):
    train(f"{GAME} --agent random lin-ucb --write-log csv --out run")
    [linear], [uniform] = (Path("run").glob(f"*_{name}_*") for name in ("lin-ucb", "random"))
    with pytest.raises(SystemExit, match="300 rounds that may be in"):
        evaluate(f"{linear} --log {linear}/log.csv")
    [result] = json.loads(evaluate(f"{linear} --log {uniform}/log.csv --after 100 --json"))
    assert result["rows"] == 200


def test_a_warm_start_lowers_the_regret_of_a_run(train, records):
    train(f"{GAME} --agent random --write-log parquet --out old")
    [log] = Path("old").glob("*/log.parquet")
    train(f"{GAME} --agent lin-ucb --out cold")
    train(f"{GAME} --agent lin-ucb --warm-start {log} --write-log parquet --out warm")
    assert sum(records("warm")[0]["regrets"]) < sum(records("cold")[0]["regrets"])
    assert agents.load(*Path("warm").glob("*/agent.safetensors")).rounds == 600
    old, new = (logs.read_log(path) for path in (log, *Path("warm").glob("*/log.parquet")))
    assert old.arms.features.columns != new.arms.features.columns


def test_a_users_own_agent_is_warm_started_on_blocks(train, records):
    Path("copycat.py").write_text(
        "class Copycat:\n"
        "    def __init__(self, observation_space, action_space): self.seen = []\n"
        "    def act(self, arms): return self.seen.count(arms.shape) % 10\n"
        "    def observe(self, arms, action, reward): self.seen.append(arms.shape)\n"
    )
    digits = "--env MnistBandit-v0 --env-set split=sample --rounds 3"
    train(f"{digits} --agent random --write-log csv --out old")
    train(f"{digits} --agent copycat:Copycat --warm-start {next(Path('old').glob('*/log.csv'))}")
    assert records("runs/latest")[0]["actions"] == [3, 4, 5]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--warm-start clicks.csv", "no column 'time'"),
        ("--warm-start nowhere.csv", "nowhere.csv"),
        (f"--warm-start clicks.csv {NAMES} --split 2", "between 0 and 1"),
        (f"--warm-start clicks.csv {NAMES} --rounds 5", "need an --env"),
        (f"--warm-start clicks.csv {NAMES} {GAME} --agent random", "is not a number"),
        (f"--warm-start clicks.csv {NAMES} --agent outsiders:Stubborn", "can't be saved"),
        (f"--warm-start clicks.csv {NAMES} {GAME} --agent outsiders:Driver", "its own play"),
        ("--split 0.5", "go with --warm-start"),
    ],
)
def test_a_mistake_gets_one_line(clicks, train, line, cause):
    with pytest.raises(SystemExit, match=f"^error: .*{cause}"):
        train(line)


def test_a_forgotten_context_is_named(clicks, train, evaluate):
    train(f"--warm-start clicks.csv {NAMES} --agent lin-ucb --out shop")
    with pytest.raises(SystemExit, match=r"needs \['weather'\] in the context"):
        evaluate(f"shop --log clicks.csv {NAMES.removesuffix('context=weather')}")


def test_a_catalogues_log_teaches_and_scores_an_agent_by_ids(train, evaluate, workplace):
    (workplace / "items.csv").write_text("id,rate\nhat,0\ncap,1\nboot,0\n")
    game = "--env CatalogueBandit-v0 --env-set path=items.csv arms=2"
    train(f"{game} --agent random --rounds 200 --write-log csv --out logged")
    [log] = workplace.glob("logged/*/log.csv")
    train(f"{game} --agent lin-ucb --rounds 20 --warm-start {log} --out warm")
    assert json.loads(evaluate("warm --json"))[0]["regret_mean"] <= 2  # Poor arms are retried.
    [scored] = json.loads(evaluate(f"warm --log {log} --unseen --json"))
    assert scored["estimates"]["dr"]["value"] == pytest.approx(2 / 3, abs=0.1)
