"""Handing runs to workers and writing down the checkpoints that come back."""

import errno
import time
import uuid
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bandit_lab.messages import one_line, say
from bandit_lab.runs import runner
from bandit_lab.runs.folder import RunFolder
from bandit_lab.runs.progress import Progress
from bandit_lab.runs.records import Record, Run
from bandit_lab.runs.workers import ThisProcess, Workers

POLL_SECONDS = 0.5


@dataclass
class Job:
    folder: RunFolder
    worker: str
    ticket: str = field(default_factory=lambda: uuid.uuid4().hex)


class Sweep:
    def __init__(
        self, runs: list[Run], out: Path, every: float, keep_agents: bool, track: bool = False
    ) -> None:
        self.failed: list[Run] = []
        self._every, self._keep_agents = every, keep_agents
        self._waiting = deque(RunFolder(out, run, track) for run in runs)
        self._running: dict[Future, Job] = {}
        self._progress = Progress(runs)

    def play(self, workers: Workers) -> None:
        """Return when every run has finished, here or in another command, or has failed."""
        with self._progress, ExitStack() as locks:
            for folder in self._waiting:
                locks.callback(folder.release)
            while self._waiting or self._running:
                busy = {job.worker for job in self._running.values()}
                for worker in workers.names():
                    if worker not in busy:
                        self._begin_next(workers, worker)
                if self._waiting and not self._running:
                    time.sleep(POLL_SECONDS)  # For workers to join, or for another command.
                for future in wait(self._running, POLL_SECONDS, FIRST_COMPLETED).done:
                    self._collect(workers, future)

    def _begin_next(self, workers: Workers, worker: str) -> None:
        for _ in range(len(self._waiting)):
            folder = self._waiting.popleft()
            if not folder.claim():
                self._waiting.append(folder)
                continue
            try:
                start = folder.read()
            except ValueError as error:
                self._fail(folder, error)
                continue
            self._progress.begin(start.record)
            folder.show(start.record)
            if start.record.finished:
                folder.release()
                continue
            job = Job(folder, worker)
            watch = partial(self._show, folder) if isinstance(workers, ThisProcess) else None
            arguments = (job.ticket, start, self._every, self._keep_agents, watch)
            self._running[workers.submit(worker, runner.begin, *arguments)] = job
            return

    def _collect(self, workers: Workers, future: Future) -> None:
        job = self._running.pop(future)
        if not future.cancelled() and (error := future.exception()):
            self._fail(job.folder, error)
        elif future.cancelled() or (checkpoint := future.result()) is None:  # Its worker is gone.
            job.folder.release()
            self._waiting.appendleft(job.folder)
        else:
            job.folder.write(checkpoint)
            self._show(job.folder, checkpoint.record)
            if checkpoint.record.finished:
                job.folder.release()
                self._progress.finish(checkpoint.record)
            else:
                self._running[workers.submit(job.worker, runner.carry_on, job.ticket)] = job

    def _show(self, folder: RunFolder, record: Record) -> None:
        self._progress.show(record)
        folder.show(record)

    def _fail(self, folder: RunFolder, error: BaseException) -> None:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise error  # Every other run would fail too.
        say(f"{folder.run} failed: {type(error).__name__}: {one_line(error)}")
        folder.write_error(error)
        folder.release()
        self.failed.append(folder.run)
