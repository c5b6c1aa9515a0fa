"""Building the network and the trainer that a neural model's settings describe."""

from typing import Literal

import numpy as np
from torch import nn

from agents.models.base import Task
from agents.neural.augment import SMALLEST_SIDE, views
from agents.neural.networks import Ensemble, HeadSettings, RewardNetwork, members
from agents.neural.objective import Objective
from agents.neural.replay import Replay, ReplaySettings
from agents.neural.trunks import ImageTrunk, TrunkSettings, VectorTrunk, own_trunk
from agents.paper.networks import PaperCNN, PaperMLP, TheoryCNN
from agents.paper.schedules import GradientDescent, PaperSchedule
from agents.settings import Options, Positive, Settings, check_weights

Trainer = Replay | PaperSchedule | GradientDescent


class NeuralSettings(Settings):
    network: Literal["compact", "paper", "theory"] | nn.Module = "compact"
    """This chooses our network (`"compact"`), the paper's (`"paper"` or `"theory"`), or your own
    `nn.Module`."""
    training: Literal["replay", "paper", "descent"] = "replay"
    """This chooses how a network is trained. `"replay"` takes a few steps each round, on random
    batches of past rounds. The paper's networks need `"paper"`, which retrains now and then as in
    its experiments, or `"descent"`, which follows its Algorithm 1."""
    history_mb: Positive = 512.0
    """A network keeps past inputs to train on, up to this many megabytes. Then the oldest go."""

    @property
    def as_published(self) -> bool:
        return self.network in ("paper", "theory")


def build_network(task: Task, options: Options, convolutional: bool) -> nn.Module:
    """It maps (M, D) rows to every head's value, (M, heads), and its last hidden layer."""
    chosen = options.take(NeuralSettings).network
    if chosen == "theory":
        return TheoryCNN(task, options)
    if chosen == "paper":
        return (PaperCNN if convolutional else PaperMLP)(task, options)

    settings, own = options.take(HeadSettings), isinstance(chosen, nn.Module)
    options.rule_out(task.heads == 1, "inhibition one_winner balance", "its arms share no input")
    options.rule_out(settings.one_winner, "inhibition", "one_winner fixes it")
    takes_images = task.is_image and (convolutional or own)
    distorts = task.is_image and options.take(ReplaySettings).augment > 0
    mirrors = distorts and takes_images and task.shape[0] == 3
    may_shift = distorts and task.heads > 1 and min(task.shape[1:]) >= SMALLEST_SIDE
    options.rule_out(not may_shift, "shifted_views", "its arms share no image that it distorts")
    seen = views(may_shift and settings.shifted_views, mirrors)

    def trunk() -> nn.Module | None:
        if isinstance(chosen, nn.Module):
            return own_trunk(chosen)
        if takes_images:
            stages = options.take(TrunkSettings)
            options.rule_out(len(stages.channels) == 1, "convolutions", "it has only one stage")
            check_weights(stages.weights * settings.ensemble, "channels, convolutions or ensemble")
            options.rule_out(task.shape[0] != 3, "sharpen", "its images have no colour")
            return ImageTrunk(task.shape, stages)
        return VectorTrunk(task.input_size) if convolutional and not task.from_backbone else None

    networks = [
        RewardNetwork(task, settings, trunk(), takes_images, seen) for _ in range(settings.ensemble)
    ]
    return Ensemble(networks) if len(networks) > 1 else networks[0]


def build_trainer(
    network: nn.Module, task: Task, options: Options, objective: Objective, rng: np.random.Generator
) -> Trainer:
    chosen = options.take(NeuralSettings)
    if chosen.as_published == (chosen.training == "replay"):
        raise ValueError(
            "network='paper' or 'theory' goes with training='paper' or 'descent', "
            "and any other network with training='replay'"
        )
    if chosen.training == "paper":
        return PaperSchedule(network, task, options, objective, rng)
    if chosen.training == "descent":
        return GradientDescent(network, task, options, objective)

    options.rule_out(task.device.type != "cuda", "cuda_graphs", "it is not on a GPU")
    may_mirror = task.shape[0] == 3 and members(network)[0].takes_images
    options.rule_out(
        not task.is_image or (min(task.shape[1:]) < SMALLEST_SIDE and not may_mirror),
        "augment",
        f"it distorts only images of at least {SMALLEST_SIDE} × {SMALLEST_SIDE}",
    )
    dropout, own = options.take(HeadSettings).dropout, isinstance(chosen.network, nn.Module)
    settings = options.take(ReplaySettings)
    return Replay(network, task, settings, objective, rng, dropout=dropout, may_draw=own)
