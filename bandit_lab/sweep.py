"""Handing runs to workers and writing down the checkpoints that come back."""

import time
import uuid
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from bandit_lab import runner
from bandit_lab.cli import say
from bandit_lab.folder import RunFolder
from bandit_lab.progress import Progress
from bandit_lab.records import Run
from bandit_lab.runner import Checkpoint, Failure
from bandit_lab.workers import ThisProcess, Workers

POLL_SECONDS = 0.5


@dataclass
class Job:
    folders: dict[int, RunFolder]  # Of the runs still going, by their place in the stack.
    worker: str
    ticket: str = field(default_factory=lambda: uuid.uuid4().hex)


class Sweep:
    def __init__(self, stacks: list[list[Run]], out: Path, every: float, keep_agents: bool) -> None:
        self.failed: list[Run] = []
        self._every, self._keep_agents = every, keep_agents
        self._waiting = deque([RunFolder(out, run) for run in stack] for stack in stacks)
        self._running: dict[Future, Job] = {}
        self._progress = Progress([*chain(*stacks)])

    def play(self, workers: Workers) -> None:
        """Return when every run has finished, here or in another command, or has failed."""
        with self._progress, ExitStack() as locks:
            for folder in chain(*self._waiting):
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
            if starts := self._claim(self._waiting.popleft()):
                job = Job(dict(enumerate(starts)), worker)
                watch = self._progress.show if isinstance(workers, ThisProcess) else None
                arguments = (job.ticket, [*starts.values()], self._every, self._keep_agents, watch)
                self._running[workers.submit(worker, runner.begin, *arguments)] = job
                return

    def _claim(self, folders: list[RunFolder]) -> dict[RunFolder, Checkpoint]:
        """Where each unfinished run stands. Those that another command holds wait their turn."""
        starts, held = {}, []
        for folder in folders:
            if not folder.claim():
                held.append(folder)
                continue
            try:
                start = folder.read()
            except ValueError as error:
                self._fail(folder, Failure.of(error))
                continue
            self._progress.begin(start.record)
            if start.record.finished:
                folder.release()
            else:
                starts[folder] = start
        if held:
            self._waiting.append(held)
        return starts

    def _collect(self, workers: Workers, future: Future) -> None:
        job = self._running.pop(future)
        if not future.cancelled() and (error := future.exception()):
            self._blame([*job.folders.values()], Failure.of(error))
        elif future.cancelled() or (news := future.result()) is None:  # Its worker is gone.
            for folder in job.folders.values():
                folder.release()
            self._waiting.appendleft([*job.folders.values()])
        else:
            for lane, latest in news.items():
                if not self._write(job.folders[lane], latest):
                    del job.folders[lane]
            if job.folders:
                self._running[workers.submit(job.worker, runner.carry_on, job.ticket)] = job

    def _blame(self, folders: list[RunFolder], failure: Failure) -> None:
        """Any run may have broken a stack, or its size, so each gets a try alone."""
        if len(folders) == 1:
            self._fail(folders[0], failure)
            return
        say(f"A stack of {len(folders)} runs failed, and they go on singly: {failure.summary}")
        for folder in folders:
            folder.release()
            self._waiting.append([folder])

    def _write(self, folder: RunFolder, latest: Checkpoint | Failure) -> bool:
        """True if the run goes on."""
        if isinstance(latest, Failure):
            self._fail(folder, latest)
            return False
        folder.write(latest)
        self._progress.show(latest.record)
        if latest.record.finished:
            folder.release()
            self._progress.finish(latest.record)
        return not latest.record.finished

    def _fail(self, folder: RunFolder, failure: Failure) -> None:
        say(f"{folder.run} failed: {failure.summary}")
        folder.write_error(failure.traceback)
        folder.release()
        self.failed.append(folder.run)
