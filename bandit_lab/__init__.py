"""Experiments. `train` and `evaluate` hold the flags of the two commands."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow


def load_results(folder: str | os.PathLike[str]) -> "pyarrow.Table":
    """An Arrow table with a row for each finished run under `folder`. A warning names any other."""
    from bandit_lab.reports.rows import load  # Only now, so that --help is quick.

    return load(folder)
