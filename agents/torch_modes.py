"""Where and how torch computes for an agent, whatever the caller has set for their own code."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import torch

# Torch's generators, default dtype and cuDNN flags belong to the whole process.
_GLOBALS = threading.RLock()

# Older releases of torch cannot tell, and stay in float32.
CPU_HAS_BFLOAT16 = getattr(torch.cpu, "get_capabilities", dict[str, bool])().get(
    "avx512_bf16", False
)


def find_device(name: str) -> torch.device:
    """The device, once it has run a kernel: torch also lists GPUs that it has none for."""
    if name == "auto" and not torch.cuda.is_available():
        return torch.device("cpu")
    try:
        probe = torch.ones(1, dtype=torch.float64, device="cuda" if name == "auto" else name)
        return (probe + 1).device
    except (RuntimeError, AssertionError, TypeError) as error:
        if name == "auto":
            return torch.device("cpu")
        reason = str(error).partition("\n")[0]
        raise ValueError(f"the device {name!r} cannot be used: {reason}") from error


def own_modes(device: torch.device) -> AbstractContextManager[None]:
    """No gradients, autocast or default device. These modes belong to the calling thread."""
    unusual = torch.is_inference_mode_enabled() or not torch.empty(0).is_cpu
    if unusual or device.type == "cuda" or torch.is_autocast_enabled("cpu"):
        return _all_modes(device)
    return torch.no_grad()


@contextmanager
def _all_modes(device: torch.device) -> Iterator[None]:
    with ExitStack() as modes:
        modes.enter_context(torch.inference_mode(False))
        modes.enter_context(torch.no_grad())
        if not torch.empty(0).is_cpu:  # This one slows every call.
            modes.enter_context(torch.device("cpu"))
        modes.enter_context(torch.autocast("cpu", enabled=False))
        if device.type == "cuda":
            modes.enter_context(torch.autocast("cuda", enabled=False))
            modes.enter_context(_GLOBALS)  # For the same numbers from run to run.
            modes.enter_context(torch.backends.cudnn.flags(enabled=True, deterministic=True))
        yield


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """For code that draws from torch's own generator, as new layers and `nn.Dropout` do."""
    gpus = [device] if device and device.type == "cuda" else []
    with _GLOBALS, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        dtype = torch.get_default_dtype()
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_default_dtype(dtype)
