import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

import agents

SMALL = "--env SyntheticBandit-v0 --rounds 20 --out out"
LADDER = "--env outsiders:Ladder-v0 --out out"


def test_a_record_holds_what_the_library_plays(train, records):
    train(f"{SMALL} --agent lin-ucb --set nu=0.5 --seeds 3")
    env = gym.make("SyntheticBandit-v0", rounds=20, world_seed=3)
    agent = agents.make("lin-ucb", env.observation_space, env.action_space, seed=3, nu=0.5)
    episode = agents.run_episode(env, agent, seed=3)

    [record] = records("out")
    assert record["actions"] == list(episode.actions)
    assert record["rewards"] == pytest.approx(list(episode.rewards))
    assert sum(record["regrets"]) == pytest.approx(episode.regret[-1])
    assert (record["format"], record["run"]["seed"], record["run"]["settings"]["nu"]) == (1, 3, 0.5)
    assert record["versions"]["gymnasium"] == gym.__version__
    assert agents.load(next(Path("out").glob("*/agent.safetensors"))).rounds == 20


def test_without_arguments_it_plays_cnn_ucb_on_the_sample_and_says_so(train, capsys, records):
    train("--rounds 3")
    assert "cnn-ucb on the packaged MNIST sample" in capsys.readouterr().err
    [record] = records("runs/latest")
    assert (record["run"]["agent"], record["run"]["env_settings"]) == (
        "cnn-ucb",
        {"split": "sample"},
    )


def test_rounds_default_to_the_environments(train, records):
    train("--env outsiders:Gated-v0 --agent random --out out")
    assert len(records("out")[0]["actions"]) == 60


def test_the_same_run_is_skipped_and_another_is_kept_beside_it(train, records):
    train(f"{SMALL} --agent lin-ucb --set nu=2")
    [first] = records("out")
    train(f"{SMALL} --agent lin-ucb --set nu=2.0")
    assert records("out") == [first]
    for change in ["--set nu=3", "--rounds 21", "--delay 1", "--env-set noise=0", "--seeds 1"]:
        train(f"{SMALL} --agent lin-ucb {'' if 'nu' in change else '--set nu=2'} {change}")
    assert len(records("out")) == 6
    assert first in records("out")


def test_keys_go_where_they_are_accepted_and_the_narrower_scope_wins(train, records):
    train(
        f"{LADDER} --env SyntheticBandit-v0 --agent random lin-ucb --rounds 2 --env-set noise=0 "
        "--set SyntheticBandit-v0.lin-ucb.nu=3 lin-ucb.lam=5 nu=2"
    )
    runs = [record["run"] for record in records("out")]
    assert {
        (run["env"], run["agent"]): (run["env_settings"], run["overrides"]) for run in runs
    } == {
        ("SyntheticBandit-v0", "lin-ucb"): ({"noise": 0}, {"nu": 3, "lam": 5}),
        ("SyntheticBandit-v0", "random"): ({"noise": 0}, {}),
        ("outsiders:Ladder-v0", "lin-ucb"): ({}, {"nu": 2, "lam": 5}),
        ("outsiders:Ladder-v0", "random"): ({}, {}),
    }


@pytest.mark.parametrize(("flag", "rewards"), [("", [5, 6]), ("--env-set world_seed=1", [2, 2])])
def test_each_seed_is_its_own_world_unless_one_is_given(train, records, flag, rewards):
    train(f"{LADDER} --agent outsiders:Stubborn --set arm=1 --rounds 3 --seeds 4 5 {flag}")
    assert [record["rewards"] for record in records("out")] == [[r] * 3 for r in rewards]


def test_delay_holds_rewards_back(train, records):
    train(f"{LADDER} --agent outsiders:Counting --rounds 6 --delay 2")
    assert records("out")[0]["actions"] == [0, 0, 0, 1, 2, 0]


def test_a_subclass_of_ours_has_propensities_and_is_saved(train, records):
    train(f"{SMALL} --agent outsiders:Heir")
    assert len(records("out")[0]["propensities"]) == 20
    assert len(list(Path("out").glob("*/agent.safetensors"))) == 1


def test_an_agent_that_has_play_drives_the_environment(train, records, capsys):
    with pytest.raises(SystemExit, match="1 of 2 runs failed"):
        train(f"{LADDER} --agent outsiders:Driver --grid stamina=2,9 --rounds 3")
    assert "its play stopped after 2 of 3 rounds" in capsys.readouterr().err
    assert [record["regrets"] for record in records("out")] == [[1, 1, 1]]


def test_an_agent_that_has_act_and_observe_is_not_asked_to_play(train, records):
    train(f"{LADDER} --agent outsiders:Playful --rounds 4 --delay 1")
    assert records("out")[0]["actions"] == [0, 0, 1, 2]


def test_a_key_is_skipped_where_it_has_no_effect(train, capsys):
    train(f"{SMALL} --agent random neural-ucb --grid smoothing=0,0.1 loss=squared,auto --dry-run")
    out, err = capsys.readouterr()
    assert [line.split(" ", 1)[1] for line in out.splitlines()] == [
        "random seed 0",
        "neural-ucb loss=squared seed 0",
        "neural-ucb loss=auto smoothing=0 seed 0",
        "neural-ucb loss=auto smoothing=0.1 seed 0",
        "runs",
    ]
    assert "smoothing has no effect on random, some runs of neural-ucb on Synthetic" in err


def test_planning_for_a_cluster_keeps_what_needs_its_gpus(train, capsys):
    flags = "--agent lin-ucb cnn-ucb --device cuda --set cuda_graphs=true --scheduler unused"
    train(f"{SMALL} {flags} --dry-run")
    out = capsys.readouterr().out
    assert "lin-ucb device=cuda seed" in out
    assert "cnn-ucb cuda_graphs=True device=cuda seed" in out


def test_agents_need_not_be_kept(train):
    train(f"{SMALL} --agent lin-ucb --no-keep-agents --checkpoint-every 0")
    assert list(Path("out").rglob("*.safetensors")) == []
    assert len(list(Path("out").rglob("run.json"))) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--agent lin_ucb", "did you mean 'lin-ucb'"),
        ("--env MnistBandit", "did you mean 'MnistBandit-v0'"),
        ("--agent lin-ucb --set nuu=1", "'nuu' is no setting of lin-ucb; did you mean 'nu'"),
        ("--agent lin-ucb random --set random.nu=1", "'nu' has no effect on this random"),
        ("--set momentum=0.5", "'momentum' has no effect on this cnn-ucb"),
        ("--agent lin-ucb --set xyzzy=1", "no setting 'xyzzy'; it has"),
        ("--set network=outsiders:nothing", "outsiders has no function nothing"),
        ("--set network=builtins:dict", "must return an nn.Module, not dict"),
        ("--agent lin-ucb --set cnn-ucb.nu=1", "'cnn-ucb' is not among"),
        ("--agent lin-ucb --grid lam=1,-1", "lam"),
        ("--agent lin-ucb --set nu=high", "nu"),
        ("--agent lin-ucb --set nu=1 --grid nu=1,2", "nu is given more than once"),
        ("--agent lin-ucb outsiders:Stubborn --preset paper", "Stubborn has no preset 'paper'"),
        ("--agent outsiders:Nobody", "has no class Nobody"),
        ("--agent nowhere:Agent", "No module named 'nowhere'"),
        ("--agent ./mine.py:Agent", "a module's name, as for import, not './mine.py'"),
        ("--env ../mine:My-v0", "a module's name"),
        ("--agent sb3-ppo --delay 3", "cannot take late rewards"),
        ("--agent outsiders:Driver --delay 3", "cannot take late rewards"),
        ("--env outsiders:Lader-v0", "did you mean 'Ladder-v0'"),
        ("--env digits", "the choices are: ArrayBandit-v0"),
        ("--agent random --env-set split=test", "'split' is no setting"),
        ("--agent random --env-set noise=-1", "noise"),
        ("--agent random --env ImageFolderBandit-v0", "root"),
        ("--agent random --env Pendulum-v1", "not Discrete"),
        ("--seeds -1", "seeds must be at least 0"),
        ("--rounds 0", "rounds must be at least 1"),
        ("--jobs 0", "--jobs must be at least 1"),
        ("missing.toml", "missing.toml"),
    ],
)
def test_a_mistake_gets_one_line_before_any_run_starts(train, flags, message):
    with pytest.raises(SystemExit, match=message) as stop:
        train(f"{SMALL} {flags}")
    assert "\n" not in stop.value.code
    assert not Path("out").exists()


def test_a_malformed_flag_gets_one_line(train, capsys):
    with pytest.raises(SystemExit, match="2"):
        train("--set nu")
    assert capsys.readouterr().err == (
        "error: argument --set: expected KEY=VALUE, not 'nu' (see --help)\n"
    )


@pytest.mark.parametrize("script", ["train.py", "evaluate.py"])
def test_help_imports_nothing_heavy(project, script):
    command = [sys.executable, "-X", "importtime", project / script, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--env-set" in result.stdout
    assert "numpy" not in result.stderr
