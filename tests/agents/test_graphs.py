"""What can be checked of the GPU path without a GPU."""

import copy

import pytest
import torch

import agents
from agents.neural.graphs import Graphed


@pytest.fixture
def captures(monkeypatch):
    """A stand-in for `make_graphed_callables` with its demands. It lists what it has captured."""
    modules = []

    def capture(module, samples, allow_unused_input):
        # Not asserts, which the wrapper would take for a failed capture.
        if not (torch.is_grad_enabled() and allow_unused_input and isinstance(samples, tuple)):
            pytest.fail("torch could not capture the backward pass")
        forward = module.forward

        def replay(*inputs):
            for sample, given in zip(samples, inputs, strict=True):
                assert (given.shape, given.dtype) == (sample.shape, sample.dtype)
                sample.copy_(given)
            return forward(*samples)

        module.forward = replay
        modules.append(module)
        return module

    monkeypatch.setattr(torch.cuda, "make_graphed_callables", capture)
    return modules


def pair(game, **settings):
    """An agent with graphs, which a CPU refuses as a setting, and the same one without."""
    graphed, plain = (game.agent("cnn-ucb", device="cpu", adaptive=False, **settings) for _ in "ab")
    graphed.model.inner.trainer.forward = Graphed(graphed.model.inner.trainer.learner)
    return graphed, plain


@pytest.mark.parametrize(
    ("layout", "shape", "settings"),
    [
        ("dict", (3, 16, 16), {"window": 2}),
        ("blocks", (1, 8, 8), {"ensemble": 2}),
        ("arms", (6,), {}),
    ],
)
def test_one_capture_serves_a_run_and_a_copy_captures_anew(
    toy, state, captures, layout, shape, settings
):
    graphed, plain = pair(toy(layout, shape), early_steps=1, hidden=4, **settings)
    for agent in (graphed, plain):
        toy(layout, shape).play(agent, 4)
    assert len(captures) == 1
    twin = copy.deepcopy(graphed)
    for agent in (twin, graphed, plain):
        toy(layout, shape, seed=1).play(agent, 2)
    assert len(captures) == 2
    assert state(twin) == state(graphed) == state(plain)


def test_another_size_of_batch_is_captured_anew(captures):
    graphed = Graphed(torch.nn.Identity())
    assert [len(graphed(torch.ones(size))) for size in (2, 2, 4, 4)] == [2, 2, 4, 4]
    assert len(captures) == 2


def test_training_goes_on_after_a_failed_capture(toy, state, monkeypatch):
    def fail(*args, **options):
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(torch.cuda, "make_graphed_callables", fail)
    graphed, plain = pair(toy())
    with pytest.warns(UserWarning, match="without CUDA graphs: operation not") as warnings:
        toy().play(graphed, 3)
    toy().play(plain, 3)
    assert len(warnings) == 1
    assert state(graphed) == state(plain)


def test_a_file_saved_with_graphs_captures_nothing_on_a_cpu(toy, captures, tmp_path):
    agent = toy().agent("cnn-ucb", device="cpu")
    agent.settings = dict(agent.settings, cuda_graphs=True)
    agent.save(tmp_path / "agent")
    toy().play(agents.load(tmp_path / "agent"), 2)
    assert not captures


def test_auto_passes_over_a_gpu_that_torch_has_no_kernels_for(toy, monkeypatch):
    def ones(*size, device=None, real=torch.ones, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")
        return real(*size, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert toy().agent("lin-ucb").device == torch.device("cpu")
    with pytest.raises(ValueError, match=r"'cuda' cannot be used: .*no kernel image is available$"):
        toy().agent("lin-ucb", device="cuda")


@pytest.mark.parametrize(
    ("name", "layout", "shape", "settings"),
    [
        ("cnn-ucb", "blocks", (3, 16, 16), {"ensemble": 2}),
        ("cnn-ts", "dict", (1, 16, 16), {"window": 2}),
        ("neural-epsilon", "arms", (6,), {}),
    ],
)
def test_no_computation_mixes_the_host_with_the_device(
    toy, monkeypatch, tmp_path, name, layout, shape, settings
):
    """The meta device holds no numbers, but like a GPU it refuses tensors from elsewhere."""
    monkeypatch.setattr(
        torch.Tensor, "cpu", lambda x: torch.ones_like(x, device="cpu") if x.is_meta else x
    )
    monkeypatch.setattr(torch, "equal", lambda a, b: False)
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: None)  # It has no meta kernel.
    monkeypatch.setattr("agents.models.ridge.by_head", lambda heads: [(0, slice(None))])
    game = toy(layout, shape)
    agent = game.agent(name, device="meta", early_steps=0.5, **settings)
    game.play(agent, 2)
    agent.save(tmp_path / "agent")
    agent = agents.load(tmp_path / "agent", device="cpu")
    game.play(agent, 1)
    agent.save(tmp_path / "agent")
    with pytest.warns(UserWarning, match="meta parameter"):
        agent = agents.load(tmp_path / "agent", device="meta")
    game.play(agent, 2, pay=lambda winner, action: 5.0)
    assert (agent.rounds, agent.device.type) == (5, "meta")
