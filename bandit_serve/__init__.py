"""A durable recommender of a catalogue's items, and its HTTP server."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bandit_serve.errors import NotFound

if TYPE_CHECKING:
    from bandit_serve.recommender import Page, Recommender

__all__ = ["NotFound", "Page", "Recommender"]


def __getattr__(name: str) -> Any:
    """These import torch, which `bandit-serve --help` should not wait for."""
    if name not in __all__:
        raise AttributeError(f"bandit_serve has no attribute {name!r}")
    return getattr(import_module("bandit_serve.recommender"), name)
