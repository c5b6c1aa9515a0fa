"""A user's own network or backbone, which a command names as `package.module:function`."""

import re
from typing import Any

import torch

from agents.torch_modes import seeded
from bandit_lab.runs.environments import import_by_name

# timm's names hold a colon too: hf-hub:timm/resnet18.a1_in1k, local-dir:weights.
PATTERNS = {"network": r".*:.*", "backbone": r"(?!hf[-_]hub:|local-dir:|timm:).*:.*"}


def module_names(settings: dict[str, Any]) -> dict[str, str]:
    """The settings that name a function.

    >>> module_names({"network": "mine:net", "backbone": "hf-hub:timm/x", "nu": 1})
    {'network': 'mine:net'}
    """
    return {
        key: text
        for key, pattern in PATTERNS.items()
        if isinstance(text := settings.get(key), str) and re.fullmatch(pattern, text)
    }


def build_modules(settings: dict[str, Any], seed: int) -> dict[str, Any]:
    """The modules that these settings name. This imports, so they must not come from a record."""
    built = {}
    for key, text in module_names(settings).items():
        module, _, name = text.partition(":")
        function = getattr(import_by_name(module), name, None)
        if not callable(function) or isinstance(function, torch.nn.Module):
            raise ValueError(f"{key}={text}: {module} has no function {name}")
        try:
            with seeded(seed):
                built[key] = function()
        except TypeError as error:
            raise ValueError(f"{key}={text}: {error}") from error
        if not isinstance(built[key], torch.nn.Module):
            raise ValueError(f"{text} must return an nn.Module, not {type(built[key]).__name__}")
    return built
