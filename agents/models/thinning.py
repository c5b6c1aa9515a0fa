"""Choosing which of a kernel model's points are to stand for the others."""

import numpy as np
import torch

from agents.inputs.rounds import Inputs


def thin(
    points: torch.Tensor, rewards: torch.Tensor, counts: torch.Tensor, size: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The `size` of these (n, D) points to keep, and for each point the one that it joins, (n,).

    Repeats go first. Then go those that stand for few rounds, and are near a later point that
    paid the same. Each joins the nearest that is kept, whatever that paid.

    >>> points, ones = torch.tensor([[0.0], [0.1], [5], [5], [9]]), torch.ones(5)
    >>> thin(points, ones, ones, size=3)
    (tensor([1, 2, 4]), tensor([0, 0, 1, 1, 2]))
    """
    _, first, copy_of = np.unique(Inputs.of(points.cpu().numpy()).keys, True, True)
    order = first.argsort()
    distinct, group = (
        torch.from_numpy(x).to(points.device) for x in (first[order], order.argsort()[copy_of])
    )
    if len(distinct) <= size:
        return distinct, group
    weights = counts.new_zeros(len(distinct)).index_add_(0, group, counts)
    paid = counts.new_zeros(len(distinct)).index_add_(0, group, counts * rewards) / weights
    distances = torch.cdist(points[distinct], points[distinct])
    unlike = (paid[:, None] - paid).float().abs_().add_(1).mul_(distances)
    to_later = unlike.masked_fill_(torch.ones_like(unlike, dtype=torch.bool).tril_(), torch.inf)
    kept = (weights * to_later.amin(1) ** 2).topk(size).indices.sort().values
    nearest = distances[:, kept].argmin(1)
    nearest[kept] = torch.arange(size, device=points.device)
    return distinct[kept], nearest[group]
