"""A log's rows as batches of observations."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space, flatdim

from bandit_envs import ArmSpace, BlockSpace, ContextSpace, ItemSpace
from bandit_envs.labelled import to_blocks
from bandit_lab.logs.arms import NO_ARM
from bandit_lab.logs.encoding import Encoding
from bandit_lab.logs.ids import log_ids
from bandit_lab.logs.log import Log

BATCH_VALUES = 2**21
BATCH_ROWS = 2**14

Batch = np.ndarray | dict[str, np.ndarray]


class Rounds:
    """Arms with features or pictures are numbered within each row's offer, and others by id.

    `blocks` gives a shared context in the paper's encoding. With `items`, the ids in an agent's
    catalogue, an arm is its row number there. Without them, an encoding for a catalogue makes one.
    `actions` (N,) is NO_ARM where the log showed an id that the encoding has never met.
    """

    def __init__(
        self, log: Log, encoding: Encoding, blocks: bool = False, items: Sequence[str] = ()
    ) -> None:
        self.offers, self.blocks = log.offers, blocks
        self.context = encoding.encode_context(log.context)
        self.catalogue = None if items else encoding.catalogue(log.arms)
        items = self.catalogue.ids if self.catalogue else items
        self.arms = _rows_among(items, log) if items else encoding.encode_arms(log.arms)
        if self.arms is not None:
            self.actions = log.offers.places
            self.action_space = Discrete(log.offers.menus.shape[1])
            return
        ids = encoding.arm_ids or log.offers.ids
        index = {id: i for i, id in enumerate(ids)}
        # The last entry is for padding.
        self._action_of = np.array([index.get(id, NO_ARM) for id in log.offers.ids] + [NO_ARM])
        self.actions = self._action_of[log.offers.shown]
        self.action_space = Discrete(len(ids))
        if self.context is None:
            self.context = np.ones((len(log), 1), np.float32)

    @cached_property
    def observation_space(self) -> Space:
        if self.arms is None:
            assert self.context is not None
            shape = (int(self.action_space.n),) * 2 * self.blocks + self.context.shape[1:]
            return (BlockSpace if self.blocks else ContextSpace)(*_bounds(self.context), shape)
        count = int(self.action_space.n)
        arms: Space = ArmSpace(*_bounds(self.arms), (count, *self.arms.shape[1:]))
        if self.catalogue:
            arms = ItemSpace(self.catalogue, count)
        if self.context is None:
            return arms
        return Dict(context=Box(*_bounds(self.context), self.context.shape[1:]), arms=arms)

    def batches(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Batch]]:
        """These rows in order, a bounded number at a time, with their observations."""
        size = min(max(1, BATCH_VALUES // flatdim(self.observation_space)), BATCH_ROWS)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            yield batch, self._observations(batch)

    def shown(self) -> Iterator[tuple[np.ndarray, Batch, np.ndarray]]:
        """Every row in order, with its action, among no more arms than learning needs."""
        if self.arms is None:
            for rows, batch in self.batches(np.arange(len(self.actions))):
                yield rows, batch, self.actions[rows]
            return
        alone, shown = copy.copy(self), self.offers.shown
        each = np.arange(len(self.offers.ids))[:, None]
        alone.offers = replace(self.offers, menus=each, menu=shown, places=0 * shown)
        alone.action_space = Discrete(1)
        vars(alone).pop("observation_space", None)
        for rows, batch in alone.batches(np.arange(len(shown))):
            yield rows, batch, np.zeros(len(rows), int)

    def masks(self, rows: np.ndarray) -> np.ndarray:
        """Which actions were on offer, (N, K)."""
        menus = self.offers.menus[self.offers.menu[rows]]
        if self.arms is not None:
            return menus != NO_ARM
        masks = np.zeros((len(rows), self.action_space.n + 1), bool)
        np.put_along_axis(masks, self._action_of[menus], True, axis=1)
        return masks[:, :-1]

    def distinct(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row for each different observation among these, and each row's index into those."""
        parts = [self.offers.menu[rows, None]]
        if self.context is not None:
            parts.append(self.context[rows].reshape(len(rows), -1))
        keys = np.hstack([part.view(np.uint8) for part in parts])
        _, first, inverse = np.unique(
            keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        return rows[first], inverse

    def _observations(self, rows: np.ndarray) -> Batch:
        if self.arms is None:
            assert self.context is not None
            if self.blocks:
                return np.stack(
                    [to_blocks(self.context[i], int(self.action_space.n)) for i in rows]
                )
            return self.context[rows]
        arms = self.arms[self.offers.menus[self.offers.menu[rows]]]  # Padding is masked.
        return arms if self.context is None else {"context": self.context[rows], "arms": arms}


def _rows_among(items: Sequence[str], log: Log) -> np.ndarray:
    rows = {id: row for row, id in enumerate(log_ids(items))}
    if unknown := [id for id in log.offers.ids if id not in rows]:
        raise ValueError(f"{log.path} has arms that the agent's catalogue lacks: {unknown[:12]}")
    return np.array([rows[id] for id in log.offers.ids])


def _bounds(values: np.ndarray) -> tuple[float, float]:
    if values.dtype == np.uint8:
        return 0.0, 1.0
    return min(0.0, float(values.min())), max(1.0, float(values.max()))
