"""Putting a report's files in place of the last report's."""

import hashlib
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bandit_lab.messages import say

WRITTEN = ".report-files"  # The hash and name of each file of the last report.
OUR_NAMES = re.compile(
    r"(regret(-\d+)?|settings|time|sensitivity-.+|scorecard|comparison|selection)"
    r"\.(pdf|svg|png|tex|md|csv)"
)


@contextmanager
def replacing_report(out: Path) -> Iterator[Path]:
    """Yield an empty folder. What is written there then takes the last report's place in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as name:
        yield (draft := Path(name))
        _remove_stale(out, {file.name for file in draft.iterdir()})
        (draft / WRITTEN).write_bytes(b"".join(map(_entry, sorted(draft.iterdir()))))
        for file in list(draft.iterdir()):
            if (out / file.name).exists():  # The user may have made it private.
                shutil.copymode(out / file.name, file)
            file.replace(out / file.name)


def _remove_stale(out: Path, fresh: set[str]) -> None:
    """A file goes only if it is, byte for byte, what the last report wrote under that name."""
    written = (out / WRITTEN).read_bytes() if (out / WRITTEN).exists() else b""
    for file in sorted(out.iterdir()):
        if file.name in fresh or not OUR_NAMES.fullmatch(file.name) or not file.is_file():
            continue
        if _entry(file) in written:
            file.unlink()
            say(f"Removed {file}, which showed earlier results.")
        else:
            warnings.warn(f"{file} is no part of this report, and may be out of date", stacklevel=1)


def _entry(file: Path) -> bytes:
    return f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n".encode()
