"""Choosing the neural model that a set of settings describes."""

import warnings

import numpy as np
import torch

from agents.models.base import Model, Task
from agents.neural.compact_model import CompactModel
from agents.neural.fallback import FallbackModel
from agents.neural.model import BlockModel, NeuralModel
from agents.settings import NetworkSettings

BIG_NETWORK = 2_000_000


def neural_model(
    task: Task, settings: NetworkSettings, rng: np.random.Generator, convolutional: bool
) -> Model:
    if settings.one_winner and (task.heads == 1 or settings.network != "compact"):
        raise ValueError("one_winner needs the compact network, and arms that share one input")
    if (settings.network == "compact") != (settings.training == "replay"):
        raise ValueError("network='compact' and training='replay' only go with each other")
    if settings.network == "compact":
        return (FallbackModel if settings.adaptive else CompactModel)(
            task, settings, rng, convolutional
        )
    if task.visitor_size:
        raise ValueError(f"the {settings.network} network takes no visitor features")
    model = (NeuralModel if task.heads == 1 else BlockModel)(task, settings, rng, convolutional)
    size = sum(parameter.numel() for parameter in model.network.parameters())
    if settings.training == "paper" and task.device.type == "cpu" and size > BIG_NETWORK:
        hours = model.trainer.hours(torch.zeros(1, model.task.row_size), 10_000)
        warnings.warn(
            f"the paper's network has {size:,} parameters: on this CPU, 10,000 rounds will take "
            f"up to {hours:.1f} hours. Use a GPU, or the default preset",
            stacklevel=6,
        )
    return model
