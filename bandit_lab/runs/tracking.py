"""Writing regret and reward for TensorBoard while runs go on."""

import math
import re
import time
from pathlib import Path

from bandit_lab.runs.records import Record, Run, spell

try:
    from torch.utils.tensorboard import SummaryWriter
except ImportError as error:
    raise ImportError(
        '--track needs the tensorboard extra: pip install ".[tensorboard]"'
    ) from error

POINTS = 500  # Of a run's curve, about.
FLUSH_SECONDS = 1
NAME_BYTES = 120


class Tracker:
    """One run's cumulative curves, in its own folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: SummaryWriter | None = None
        self._flushed = -math.inf

    def show(self, record: Record) -> None:
        """Write the rounds that are new."""
        writer, stride = self._writer or self._open(record.run), max(1, record.run.rounds // POINTS)
        for index in range(self._played, record.played):
            self._played += 1
            self._regret += record.regrets[index]
            self._reward += record.rewards[index]
            if self._played % stride == 0 or self._played == record.run.rounds:
                writer.add_scalar("reward", self._reward, self._played)
                if not math.isnan(self._regret):
                    writer.add_scalar("regret", self._regret, self._played)
        if time.monotonic() > self._flushed + FLUSH_SECONDS:
            writer.flush()
            self._flushed = time.monotonic()

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None

    def _open(self, run: Run) -> SummaryWriter:
        # A stopped run may have got further than its checkpoint, so the curves begin anew.
        for earlier in self._folder.rglob("events.out.tfevents.*"):
            earlier.unlink()
        self._played, self._regret, self._reward = 0, 0.0, 0.0
        self._writer = SummaryWriter(self._folder / _description(run))
        return self._writer


def _description(run: Run) -> str:
    """TensorBoard calls a run by its folder, so a subfolder spells out what the hash hides."""
    played = {"preset": run.preset * (run.preset != "default"), "delay": run.delay}
    played |= {"warm_start": bool(run.warm_start), "rounds": run.rounds}
    facts = run.env_settings | {key: value for key, value in played.items() if value}
    text = " ".join(filter(None, ["told" * run.told, spell(run.overrides), spell(facts)]))
    safe = re.sub(r"[^\w.,= -]", "-", text).encode()[:NAME_BYTES].decode(errors="ignore")
    return safe.rstrip(". ")
