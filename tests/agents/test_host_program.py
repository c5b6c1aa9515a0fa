"""Agents in other people's programs: threads, torch's modes, copies and forks."""

import copy
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch import nn

import agents

IMAGE = (3, 4, 4)


def flags():
    cudnn = torch.backends.cudnn
    return (
        (torch.get_default_dtype(), torch.get_default_device(), torch.get_num_threads()),
        (torch.is_grad_enabled(), torch.is_inference_mode_enabled()),
        (torch.is_autocast_enabled("cpu"), torch.are_deterministic_algorithms_enabled()),
        (cudnn.enabled, cudnn.deterministic, cudnn.benchmark, torch.backends.mkldnn.enabled),
    )


@pytest.fixture
def pool():
    """Four threads that interrupt each other often."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as threads:
        yield threads
    sys.setswitchinterval(interval)


def test_lin_ucb_taught_from_several_threads_is_the_direct_solve(toy, pool):
    game = toy("arms", (40,))
    agent, (arms, _) = game.agent("lin-ucb", preset="paper", nu=1.0), game.batch(400)
    rewards = game.rng.random(400)

    def serve(round):
        action = agent.act(arms[round])
        agent.observe(arms[round], action, rewards[round])
        return arms[round, action]

    x = np.array(list(pool.map(serve, range(400))), np.float64)
    inverse, (mean, bonus) = np.linalg.inv(x.T @ x + np.eye(40)), agent.scores(arms[0])
    assert agent.rounds == 400
    assert mean == pytest.approx(arms[0] @ inverse @ x.T @ rewards, rel=1e-7)
    assert bonus == pytest.approx(np.diag(arms[0] @ inverse @ arms[0].T) ** 0.5, rel=1e-7)


@pytest.mark.parametrize("name", ["cnn-ts", "kernel-ucb"])
def test_other_threads_may_look_save_and_copy_while_one_teaches(toy, state, pool, name, tmp_path):
    game, before = toy(), flags()
    agent, alone, (arms, _) = game.agent(name), game.agent(name), game.batch(12)

    def teach(agent):
        scores = [np.array(agent.scores(arms[0])).tolist()]
        for round, each in enumerate(arms):
            agent.observe(each, round % 3, round % 2)
            scores.append(np.array(agent.scores(arms[0])).tolist())
        return scores

    def saved():
        agent.save(tmp_path / "agent")
        return agents.load(tmp_path / "agent")

    def look(get):
        seen = [get().scores(arms[0])]
        while not teacher.done():
            seen.append(get().scores(arms[0]))
        return np.array(seen).tolist()

    expected, teacher = teach(alone), pool.submit(teach, agent)
    for seen in pool.map(look, [lambda: agent, saved, lambda: copy.deepcopy(agent)]):
        assert all(scores in expected for scores in seen)
    assert teacher.result() == expected
    assert state(agent) == state(alone)
    assert flags() == before


def test_agents_in_several_threads_play_as_they_do_alone(toy, state, pool):
    module, generator = nn.Sequential(nn.Dropout(), nn.LazyLinear(4)), torch.get_rng_state()

    def run(seed):
        agent = toy().agent("cnn-ucb", seed, network=module, hidden=8)
        toy().play(agent, 4)
        return state(agent)

    assert list(pool.map(run, range(4))) == list(map(run, range(4)))
    assert torch.equal(torch.get_rng_state(), generator)


def test_another_thread_sees_no_flag_change_during_a_call(toy, pool):
    module, seen = nn.Conv2d(3, 2, 3), []
    module.register_forward_hook(lambda *_: seen.append(pool.submit(flags).result()))
    before, game = pool.submit(flags).result(), toy("context", IMAGE)
    game.play(game.agent("cnn-ucb", network=module, device="cpu"), 2)
    assert set(seen) == {before}


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


MODES = {
    "autocast": lambda: torch.autocast("cpu"),
    "meta": lambda: torch.device("meta"),
    "float64": lambda: default_dtype(torch.float64),
    "float16": lambda: default_dtype(torch.float16),
    "inference": torch.inference_mode,
    "no_grad": torch.no_grad,
}
QUICK = {"max_steps": 2, "early_steps": 0.2, "late_steps": 0.2, "hidden": 8, "channels": (2, 2)}
QUICK |= {"width": 2, "batch_size": 4}


@pytest.mark.parametrize(
    ("name", "shape", "given"),
    [
        *[
            (name, IMAGE, {"preset": preset})
            for name in ("cnn-ucb", "neural-ts", "lin-ucb", "kernel-ucb", "cntk-ucb")
            for preset in agents.AGENTS[name].presets
        ],
        ("cnn-epsilon", (1, 16, 16), {}),
        ("cnn-ucb", (6,), {"uncertainty": "full"}),
        ("cnn-ucb", IMAGE, {"network": nn.Conv2d(3, 2, 3)}),
        ("cnn-ucb", IMAGE, {"backbone": nn.Conv2d(3, 2, 3)}),
    ],
)
def test_the_callers_torch_modes_make_no_difference(toy, state, name, shape, given, tmp_path):
    game = toy("context", shape)
    modules = {key: value for key, value in given.items() if key in ("network", "backbone")}
    given = given | {k: QUICK[k] for k in game.agent(name, **given).settings if k in QUICK}
    arms, winners = game.batch(10)

    def run():
        agent = game.agent(name, **given)
        agent.observe_batch(arms[:5], [0, 1, 2, 0, 1], winners[:5] == 0)
        agent.save(tmp_path / "agent")
        agent = copy.deepcopy(agents.load(tmp_path / "agent", **modules))
        agent.observe_batch(arms[5:], [2, 0, 1, 2, 0], winners[5:] == 0)
        return np.array(agent.scores(arms[0])).tolist(), state(agent)

    expected = run()
    for label, mode in MODES.items():
        with mode():
            before = flags()
            assert run() == expected, label
            assert flags() == before, label


def draws(agent):
    """Before any reward all arms tie, so these depend only on the generator."""
    return agent.act_batch(np.zeros((40, 6))).tolist()


def draws_after_fork(agent, path):
    if not (child := os.fork()):
        try:
            path.write_bytes(bytes(draws(agent)))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    return list(path.read_bytes())


def draws_after_load(agent, path, **options):
    agent.save(path)
    return draws(agents.load(path, **options))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["random", "lin-ucb", "cnn-ts"])
@pytest.mark.parametrize(
    "twin_draws",
    [
        draws_after_load,
        pytest.param(
            draws_after_fork, marks=pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
        ),
        lambda agent, _: draws(pickle.loads(pickle.dumps(agent))),
        lambda agent, _: draws(copy.deepcopy(agent)),
    ],
    ids=["load", "fork", "pickle", "deepcopy"],
)
def test_a_twin_draws_afresh_unless_there_was_a_seed(toy, name, twin_draws, tmp_path):
    for seed, different in ((None, 3), (0, 1)):
        agent = toy().agent(name, seed, device="cpu")
        draws(agent)
        runs = [twin_draws(agent, tmp_path / "file") for _ in range(2)] + [draws(agent)]
        assert len(set(map(tuple, runs))) == different


@pytest.mark.parametrize("seed", [None, 7])
def test_load_takes_a_seed(toy, seed, tmp_path):
    agent = toy().agent("lin-ucb", seed)
    first, again, other = (draws_after_load(agent, tmp_path / "agent", seed=s) for s in (0, 0, 1))
    assert first == again != other
    assert first != draws(agent)


def test_an_agent_loaded_for_each_request_plays_by_its_propensities(toy, tmp_path):
    agent, (arms, _) = toy().agent("lin-ucb", None, floor=0.6), toy().draw()
    agent.observe(arms, 1, 1.0)
    agent.save(tmp_path / "agent")
    played = [agents.load(tmp_path / "agent").act(arms) for _ in range(200)]
    assert np.bincount(played) / 200 == pytest.approx(agent.probabilities(arms), abs=0.2)
