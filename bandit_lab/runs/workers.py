"""Where runs are played: in this process, in other processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, Protocol

import threadpoolctl
import torch

from bandit_lab.messages import say, show_warning


class Workers(Protocol):
    """Named processes, each of which plays one run at a time."""

    def names(self) -> list[str]: ...
    def submit(self, name: str, function: Callable[..., Any], *arguments: Any) -> Future: ...
    def close(self) -> None: ...


@contextmanager
def open_workers(jobs: int, scheduler: str | None) -> Iterator[Workers]:
    workers = Cluster(scheduler) if scheduler else Processes(jobs) if jobs > 1 else ThisProcess()
    with closing(workers):
        yield workers


class ThisProcess:
    def names(self) -> list[str]:
        return ["this process"]

    def submit(self, name: str, function: Callable[..., Any], *arguments: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        pass


class Processes:
    """A pool of one for each job, so that a process that dies takes only its own run with it."""

    def __init__(self, jobs: int) -> None:
        self._threads = max(1, torch.get_num_threads() // jobs)
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._held = self._context.Pipe(duplex=False)
        self._pools = {str(job): self._new_pool() for job in range(jobs)}

    def names(self) -> list[str]:
        return list(self._pools)

    def submit(self, name: str, function: Callable[..., Any], *arguments: Any) -> Future:
        try:
            return self._pools[name].submit(_with_threads, self._threads, function, *arguments)
        except BrokenExecutor:
            self._pools[name] = self._new_pool()
            return self.submit(name, function, *arguments)

    def close(self) -> None:
        self._held.close()
        for pool in self._pools.values():
            pool.shutdown()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _serve, (self._lifeline,))


def _serve(lifeline: Any) -> None:
    """Make this process end when the command lets go of the lifeline, even by `kill -9`."""

    def end_with_the_command() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.showwarning = show_warning
    threading.Thread(target=end_with_the_command, daemon=True).start()


class Cluster:
    """A Dask cluster. Workers may come and go; a run gets all the threads of its worker."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise ImportError('--scheduler needs the dask extra: pip install ".[dask]"') from error
        self._client = Client(address, timeout=10, set_as_default=False)
        self._threads: dict[str, int] = {}
        if not self.names():
            say(f"Waiting for workers to join {address}.")

    def names(self) -> list[str]:
        if self._client.status != "running":
            raise ConnectionError("lost the Dask scheduler; the same command continues the sweep")
        self._threads |= (alive := self._client.nthreads())
        return list(alive)

    def submit(self, name: str, function: Callable[..., Any], *arguments: Any) -> Future:
        # If that worker dies, Dask hands the call to another.
        executor = self._client.get_executor(workers=[name], allow_other_workers=True, pure=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # A checkpoint, on resuming.
            return executor.submit(_with_threads, self._threads[name], function, *arguments)

    def close(self) -> None:
        self._client.close()


def _with_threads(threads: int, function: Callable[..., Any], *arguments: Any) -> Any:
    torch.set_num_threads(threads)
    with threadpoolctl.threadpool_limits(threads):
        return function(*arguments)
