"""Contextual bandit agents behind one act/observe interface, and the loop that runs them."""

from agents.agent import BanditAgent, Scores
from agents.belief import Belief
from agents.catalog import (
    AGENTS,
    CNNTS,
    CNNUCB,
    CNTKUCB,
    BetaTS,
    CNNEpsilon,
    EENet,
    KernelUCB,
    LinUCB,
    NeuralEpsilon,
    NeuralTS,
    NeuralUCB,
    RandomAgent,
    load,
    make,
)
from agents.exploration import EpsilonGreedy, Greedy, Rule, SquareCB, Thompson, UpperBound
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import Model, Task
from agents.models.counts import BetaModel
from agents.models.kernel import RBFModel, TangentModel
from agents.models.linear import LinearModel
from agents.neural.model import CNNModel, MLPModel
from agents.runner import Agent, Episode, Round, play, run_episode
from agents.settings import Settings, UnusedSettings

__all__ = [
    "AGENTS",
    "CNNTS",
    "CNNUCB",
    "CNTKUCB",
    "Agent",
    "BanditAgent",
    "Belief",
    "BetaModel",
    "BetaTS",
    "CNNEpsilon",
    "CNNModel",
    "EENet",
    "Episode",
    "EpsilonGreedy",
    "Greedy",
    "Inputs",
    "KernelUCB",
    "LinUCB",
    "LinearModel",
    "MLPModel",
    "Model",
    "NeuralEpsilon",
    "NeuralTS",
    "NeuralUCB",
    "RBFModel",
    "RandomAgent",
    "Round",
    "Rounds",
    "Rule",
    "Scores",
    "Settings",
    "SquareCB",
    "TangentModel",
    "Task",
    "Thompson",
    "UnusedSettings",
    "UpperBound",
    "load",
    "make",
    "play",
    "run_episode",
]
