"""The neural models' presets, as changes to the defaults of their parts."""

from agents.exploration import Thompson
from agents.models.base import Situation
from agents.settings import Values


def default(situation: Situation, convolutional: bool) -> Values:
    values: Values = {"nu": 0.2 if _samples(situation) else 0.5, "epsilon": 0.015}
    if situation.content == "backbone":
        return values | {"batch_size": 32, "dropout": 0.3, "early_steps": 1.0}
    if situation.content == "vector":
        values |= {"epsilon": 0.03, "batch_size": 64, "dropout": 0.0}
        if convolutional:
            return values | {"hidden_rate": 0.3, "late_steps": 0.5}
        return values | {"hidden": 256, "hidden_rate": 3.0, "late_steps": 0.7}
    values |= {"balance": 20.0, "max_values": 3072}
    if not convolutional:
        return values | {"batch_size": 32, "max_values": 800}
    return values | {"learning_rate": 0.0015} if situation.content == "colour" else values


def best(situation: Situation, convolutional: bool) -> Values:
    values = default(situation, convolutional)
    if not situation.has_images:
        return values
    values |= {"ensemble": 4, "dropout": 0.2, "averaging": 0.998}
    values |= {"early_rounds": 800, "late_steps": 1.0, "nu": 0.2 if _samples(situation) else 0.3}
    if not convolutional:
        return values
    if situation.content == "grey":
        return values | {"channels": (16, 48, 80), "convolutions": 2}
    values |= {"channels": (32, 64, 96), "ensemble": 2, "dropout": 0.3, "batch_size": 32}
    return values | {"early_steps": 2.0, "early_rounds": 400}


def paper(situation: Situation, convolutional: bool) -> Values:
    values: Values = {"network": "paper", "training": "paper", "loss": "squared"}
    values |= {"uncertainty": "diagonal", "nu": 0.01, "learning_rate": 0.01}
    if not convolutional:
        return values | {"hidden": 100, "lam": 0.1, "max_steps": 1000, "early_rounds": 2000}
    values |= {"channels": (32, 64), "early_rounds": 1000}
    if situation.has_images:
        values |= {"hidden": 512, "learning_rate": 0.001, "momentum": 0.9, "lam": 1e-5}
    else:
        values |= {"hidden": 64, "max_steps": 3000, "nu": 1.0, "lam": 1e-3}
    return values | {"nu": 0.01, "lam": 1e-4} if _samples(situation) else values


def theory(situation: Situation, convolutional: bool) -> Values:
    values: Values = {"network": "theory", "training": "descent", "loss": "squared"}
    return values | {"uncertainty": "full", "lam": 0.08, "learning_rate": 1.0, "max_steps": 100}


PRESETS = {preset.__name__: preset for preset in (default, best, paper, theory)}


def _samples(situation: Situation) -> bool:
    return issubclass(situation.rule, Thompson)
