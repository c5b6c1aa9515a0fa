"""One run's folder. Only the command that holds its lock writes to it; workers never do."""

import traceback
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from agents.files import atomic_write
from bandit_lab.runs.records import AGENT, ERROR, LOCK, RECORD, Record, Run
from bandit_lab.runs.runner import Checkpoint


class RunFolder:
    def __init__(self, out: Path, run: Run, track: bool = False) -> None:
        self.run = run
        self.path = out / run.name
        self._lock = FileLock(self.path / LOCK)
        self._tracker = None
        if track:
            from bandit_lab.runs.tracking import Tracker  # It needs an extra.

            self._tracker = Tracker(self.path)

    def claim(self) -> bool:
        """Take the lock, unless another command has it. It dies with this process."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True

    def release(self) -> None:
        if self._tracker:
            self._tracker.close()
        self._lock.release(force=True)

    def show(self, record: Record) -> None:
        """Pass the rounds that are new on to TensorBoard, if that was asked for."""
        if self._tracker:
            self._tracker.show(record)

    def read(self) -> Checkpoint:
        """The last checkpoint, or the start of the run if there is none."""
        if not (self.path / RECORD).exists():
            return Checkpoint(Record(self.run))
        # The command says what is played, and so what is imported; the record never does.
        record = replace(Record.read(self.path / RECORD), run=self.run)
        if record.finished:
            return Checkpoint(record)
        if not self._agent_path(record).exists():
            return Checkpoint(Record(self.run))
        return Checkpoint(record, self._agent_path(record).read_bytes())

    def write(self, checkpoint: Checkpoint) -> None:
        # The record goes in last and decides which agent file counts, so a crash at any point
        # leaves a record and an agent that belong together.
        agent_path = self._agent_path(checkpoint.record)
        if checkpoint.agent is not None:
            with atomic_write(agent_path) as temporary:
                temporary.write_bytes(checkpoint.agent)
        with atomic_write(self.path / RECORD, private=False) as temporary:
            temporary.write_text(checkpoint.record.to_json())
        # Older checkpoints, what a crash left half written, and an earlier attempt's error.
        for pattern in ("*checkpoint-*", f"?*{AGENT}?*", f"?*{RECORD}?*", ERROR):
            for stale in set(self.path.glob(pattern)) - {agent_path}:
                if stale.is_file():  # TensorBoard's folder may have any name.
                    stale.unlink()

    def write_error(self, error: BaseException) -> None:
        with atomic_write(self.path / ERROR) as temporary:
            temporary.write_text("".join(traceback.format_exception(error)), encoding="utf-8")

    def _agent_path(self, record: Record) -> Path:
        return self.path / (AGENT if record.finished else f"checkpoint-{record.played}.safetensors")
