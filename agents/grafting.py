"""Carrying what a model has learnt over to one with more heads."""

from typing import Any

import numpy as np
import torch


def graft(learnt: Any, blank: Any, wider: Any, added: int) -> Any:
    """A state for the wider model: `learnt`, and for the new heads what `wider` starts with.

    `blank` and `wider` are the states of untrained models, without and with the `added` heads. So
    where their shapes differ is where the model keeps something for each head.

    >>> blank, wider = {"wins": np.ones(2, int)}, {"wins": np.ones(3, int)}
    >>> graft({"wins": np.array([5, 7]), "seen": 12}, blank, wider, added=1)
    {'wins': array([5, 7, 1]), 'seen': 12}
    """
    if isinstance(learnt, dict) and isinstance(blank, dict):
        if not blank:  # An optimiser's moments have no shapes to go by, so they start again.
            return {}
        return {
            key: graft(part, blank.get(key), wider.get(key), added) for key, part in learnt.items()
        }
    if isinstance(learnt, list) and isinstance(blank, list):
        if len(blank) != len(wider):
            return learnt + wider[len(learnt) :]
        if len(blank) == len(learnt):
            return [graft(*parts, added) for parts in zip(learnt, blank, wider, strict=True)]
    if isinstance(blank, np.ndarray | torch.Tensor) and blank.shape != wider.shape:
        return _extended(learnt, blank, wider, added)
    return learnt


def _extended(learnt: Any, blank: Any, wider: Any, added: int) -> Any:
    growth = np.subtract(wider.shape, blank.shape)
    if not growth.sum() == growth.max() == added:
        raise ValueError("its model doesn't keep its arms apart")
    old, new = torch.as_tensor(learnt).cpu(), torch.as_tensor(wider)
    whole = old.new_zeros(*(old.shape + growth))
    whole[tuple(map(slice, new.shape))] = new
    whole[tuple(map(slice, old.shape))] = old
    return whole.numpy() if isinstance(learnt, np.ndarray) else whole
