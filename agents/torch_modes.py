"""Where and how torch computes for an agent, whatever the caller has set for their own code."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def find_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, dtype=torch.float64, device=name).device
    except (RuntimeError, AssertionError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"the device {name!r} cannot be used: {reason}") from error


@contextmanager
def own_torch_modes() -> Iterator[None]:
    """float32, tensors that may be trained later, and the same numbers from run to run.

    The caller's modes come back afterwards.
    """
    cudnn = torch.backends.cudnn
    dtype, choice = torch.get_default_dtype(), (cudnn.deterministic, cudnn.benchmark)
    torch.set_default_dtype(torch.float32)
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        with torch.inference_mode(False), torch.no_grad():
            yield
    finally:
        torch.set_default_dtype(dtype)
        cudnn.deterministic, cudnn.benchmark = choice
