"""Contextual bandit agents behind one act/observe interface, and the loop that runs them."""

from agents.base import BanditAgent, Scores
from agents.catalog import (
    AGENTS,
    CNNTS,
    CNNUCB,
    CNTKUCB,
    CNNEpsilon,
    KernelUCB,
    LinUCB,
    NeuralEpsilon,
    NeuralTS,
    NeuralUCB,
    RandomAgent,
    load,
    make,
)
from agents.runner import Agent, Episode, Round, play, run_episode, run_stacked

__all__ = [
    "AGENTS",
    "CNNTS",
    "CNNUCB",
    "CNTKUCB",
    "Agent",
    "BanditAgent",
    "CNNEpsilon",
    "Episode",
    "KernelUCB",
    "LinUCB",
    "NeuralEpsilon",
    "NeuralTS",
    "NeuralUCB",
    "RandomAgent",
    "Round",
    "Scores",
    "load",
    "make",
    "play",
    "run_episode",
    "run_stacked",
]
