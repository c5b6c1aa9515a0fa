import numpy as np
import pytest
import torch

from agents.files import atomic_write
from agents.inputs import checks


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("chosen", [0o400, 0o600, 0o640])
def test_a_saved_agent_is_private_and_then_keeps_its_mode(toy, tmp_path, chosen):
    agent, path = toy().agent("lin-ucb"), tmp_path / "agent"
    agent.save(path)
    assert mode(path) == 0o600
    path.chmod(chosen)
    agent.save(path)
    assert mode(path) == chosen


def test_a_file_that_is_not_private_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    with atomic_write(tmp_path / "report", private=False) as temporary:
        temporary.write_text("text")
    assert mode(tmp_path / "report") == mode(tmp_path / "usual")


def test_half_precision_and_mixed_columns_are_numbers():
    assert checks.numbers(torch.tensor([0.5, 2], dtype=torch.bfloat16), "x").tolist() == [0.5, 2]
    assert checks.numbers(np.array([[True, 2, 0.5]], object), "x").tolist() == [[1, 2, 0.5]]
    with pytest.raises(ValueError, match="real numbers"):
        checks.numbers(np.array([1, None], object), "x")
