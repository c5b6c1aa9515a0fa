"""A row for each run, for an analysis of one's own."""

import json
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_lab.reports.results import Result, curve_rounds, gather
from bandit_lab.reports.tables import Row
from bandit_lab.runs.records import finished_records

if TYPE_CHECKING:
    import pyarrow


def run_rows(results: list[Result]) -> list[Row]:
    """Each setting that was given or varied has a column of its own, such as `settings.nu`."""
    keys = sorted({key for result in results for key in result.shown})
    return [
        result.configuration()
        | {
            "seed": int(result.seeds[i]),
            "regret": None if np.isnan(result.regrets[i]) else float(result.regrets[i]),
            "reward": float(result.rewards[i]),
            "seconds": float(result.seconds[i]),
            "threads": int(result.threads[i]),
            "folder": str(result.folders[i]),
        }
        | {f"settings.{key}": result.run.settings.get(key) for key in keys}
        for result in results
        for i in range(len(result.seeds))
    ]


def load(folder: str | os.PathLike[str]) -> "pyarrow.Table":
    import pyarrow as pa

    missing: list[str] = []
    results = gather(finished_records(Path(folder).expanduser(), missing))
    for line in missing:
        warnings.warn(f"left out: {line}", stacklevel=3)
    if not results:
        raise ValueError(f"{folder} holds no finished run")
    rows = run_rows(results)
    columns = {key: _of_one_type([row[key] for row in rows]) for key in rows[0]}
    columns["regret"] = pa.array(columns["regret"], pa.float64())
    columns["curve_rounds"] = [curve_rounds(r.run.rounds) for r in results for _ in r.seeds]
    columns["curve"] = [curve for result in results for curve in result.curves]
    return pa.table(columns)


def _of_one_type(values: list[Any]) -> list[Any]:
    """A column as it is if Arrow has a type for it, and otherwise as JSON.

    >>> _of_one_type([1, 0.5, None]), _of_one_type([[8, 8], "own", None])
    ([1, 0.5, None], ['[8, 8]', '"own"', None])
    """
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float} or kinds in ({str}, {bool}):
        return values
    return [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
