"""The settings of each preset, by agent and by kind of input. No data set has its own."""

from itertools import chain
from typing import Any

from agents.layout import Layout

Values = dict[str, Any]

# A preset is read from the top: each entry whose key's words all apply adds its values. The words
# are the two halves of the agent's name, "network" for the six neural agents, and the kind of
# input: "image" (and "colour"), "vector", or "backbone" for a pretrained model's features.
DEFAULT: dict[str, Values] = {
    "lin": {"nu": 0.5, "lam": 0.25},
    "lin image": {"nu": 0.1, "lam": 0.01, "max_values": 200, "normalise": True},
    "kernel": {"nu": 0.1, "lam": 0.1, "max_points": 2500},
    "kernel image": {"max_values": 200, "max_points": 6000},
    "cntk": {"nu": 0.2, "lam": 0.1, "max_points": 2500},
    "cntk image": {"nu": 0.08, "lam": 0.03, "max_values": 3072, "max_points": 10_000},
    "network": {"nu": 0.5, "lam": 0.03, "epsilon": 0.015, "max_values": 3072},
    "network ts": {"nu": 0.2},
    "network image": {"balance": 20.0},
    "network vector": {
        "epsilon": 0.03,
        "batch_size": 64,
        "late_steps": 0.5,
        "dropout": 0.0,
        "hidden_rate": 0.3,
    },
    "network backbone": {"batch_size": 32, "dropout": 0.3, "early_steps": 1.0},
    "cnn colour": {"learning_rate": 0.0015},
    "neural image": {"batch_size": 32, "max_values": 800},
    "neural vector": {"hidden": 256, "hidden_rate": 3.0, "late_steps": 0.7},
}

# Laid over the default.
BEST: dict[str, Values] = {
    "kernel": {"max_points": 10_000},
    "kernel image": {"max_values": 800},
    "cntk image": {"width": 128},
    "network image": {
        "ensemble": 4,
        "early_rounds": 800,
        "late_steps": 1.0,
        "dropout": 0.2,
        "averaging": 0.998,
    },
    "network ucb image": {"nu": 0.3},
    "cnn image": {"channels": (16, 48, 80), "convolutions": 2},
    "cnn colour": {
        "channels": (32, 64, 96),
        "convolutions": 1,
        "ensemble": 2,
        "batch_size": 32,
        "early_steps": 2.0,
        "early_rounds": 400,
        "dropout": 0.3,
    },
}

_AS_PUBLISHED: Values = {"scale_rewards": False, "loss": "squared", "adaptive": False}

PAPER: dict[str, Values] = {
    "": _AS_PUBLISHED,
    "image": {"input_mean": 0.1307, "input_std": 0.3081},
    "lin": {"nu": 0.01, "intercept": False},
    "kernel": {"nu": 0.1, "lam": 0.1, "max_points": 2000, "normalise": False},
    "kernel image": {"gamma": 0.001},
    "network": {"network": "paper", "training": "paper", "uncertainty": "diagonal", "nu": 0.01},
    "neural": {
        "hidden": 100,
        "lam": 0.1,
        "learning_rate": 0.01,
        "max_steps": 1000,
        "early_rounds": 2000,
    },
    "cnn": {
        "channels": (32, 64),
        "hidden": 64,
        "learning_rate": 0.01,
        "max_steps": 3000,
        "early_rounds": 1000,
    },
    "cnn image": {"hidden": 512, "learning_rate": 0.001, "momentum": 0.9, "max_steps": 5000},
    "cnn ucb": {"nu": 1.0, "lam": 1e-3},
    "cnn ucb image": {"nu": 0.01, "lam": 1e-5},
    "cnn ts": {"lam": 1e-4},
}

THEORY: dict[str, Values] = {
    "": _AS_PUBLISHED | {"network": "theory", "training": "descent", "uncertainty": "full"},
    "cnn": {"lam": 0.01, "learning_rate": 1.0, "max_steps": 20},
}

PRESETS = {"default": [DEFAULT], "best": [DEFAULT, BEST], "paper": [PAPER], "theory": [THEORY]}


def lookup(name: str, preset: str, layout: Layout, backbone: bool) -> Values:
    """The preset's values, from which an agent takes those that it has settings for."""
    kind = "backbone" if backbone else "image" if len(layout.shape) > 1 else "vector"
    words = {kind, *name.split("-")}
    if words & {"cnn", "neural"}:
        words.add("network")
    if kind == "image" and layout.in_colour:
        words.add("colour")
    values: Values = {}
    for key, entry in chain(*(layer.items() for layer in PRESETS[preset])):
        if words.issuperset(key.split()):
            values |= entry
    return values
