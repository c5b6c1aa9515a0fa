"""A click log's rows as steps of the ledger."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agents.inputs import checks
from bandit_envs import Catalogue
from bandit_lab.logs import Log
from bandit_lab.logs.cells import tensor_shape
from bandit_lab.logs.encoding import CONTEXT_PREFIX
from bandit_lab.logs.fields import plain_fields, rows_of
from bandit_lab.logs.identity import first_new
from bandit_lab.logs.ids import log_id
from bandit_serve.errors import NotFound
from bandit_serve.learner import Learner
from bandit_serve.stock import Stock

ROWS_A_STEP = 1000


def stock_of(log: Log) -> Stock:
    """The log's arms as a catalogue."""
    return Stock(log.arms or Catalogue(log.offers.ids))


def new_rows(log: Log, learner: Learner, shop_name: str) -> Log:
    """Those that came from no log before, nor from this shop's own pages."""
    rows = first_new(log.keys, learner.log_keys)
    if log.events is not None:
        own = pc.starts_with(log.events.cast(pa.large_string()), f"{shop_name}-")
        rows = rows[~own.to_numpy(zero_copy_only=False)[rows]]
    return log[rows]


def steps_for(log: Log, learner: Learner) -> Iterator[dict[str, Any]]:
    """The whole log is checked before the first step."""
    if not len(log):
        return
    ids = _catalogue_ids(log.path, np.array(log.offers.ids, object)[log.offers.shown], learner)
    learner.agent.model.check(checks.rewards(log.rewards, len(log)))
    checks.places(log.slots + 1, len(log))
    for name in filter(tensor_shape, log.context.columns):
        raise ValueError(f"{log.path}: a recommender takes plain fields, not the tensor {name!r}")
    columns = {name.removeprefix(CONTEXT_PREFIX): c for name, c in log.context.columns.items()}
    codes = {name.removeprefix(CONTEXT_PREFIX) for name in log.categorical}
    visitors = rows_of(replace(log.context, columns=columns), codes)
    texts = [json.dumps(plain_fields(fields)) for fields in visitors]
    rows = list(zip(texts, ids, log.slots.tolist(), log.rewards.tolist(), strict=True))
    for start in range(0, len(log), ROWS_A_STEP):
        part = slice(start, start + ROWS_A_STEP)
        yield {"log": rows[part], "keys": log.keys[part].tolist()}


def _catalogue_ids(path: Path, shown: np.ndarray, learner: Learner) -> list[str]:
    known = {log_id(name): name for name in learner.rows}
    if unknown := sorted(set(shown) - known.keys()):
        raise NotFound(
            f"{path} shows items that the catalogue lacks: {unknown[:12]}. "
            "Open the recommender without the log, add them, retire any that are no longer to be "
            "shown, and then give the log again"
        )
    return [known[name] for name in shown]
