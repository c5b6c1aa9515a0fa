"""Learning while the server ranks."""

import logging
import threading
import time

from bandit_serve.recommender import Recommender

PAUSE = 1.0  # Seconds between lessons, at the least.

logger = logging.getLogger("uvicorn.error")


class Learning(threading.Thread):
    """Calls `learn` until it is stopped. `failure` says why the latest call failed, if it did."""

    def __init__(self, shop: Recommender) -> None:
        super().__init__(name="learning", daemon=True)
        self._shop, self._stopped = shop, threading.Event()
        self.failure: str | None = None

    def run(self) -> None:
        took = 0.0
        while not self._stopped.wait(max(PAUSE, min(took, 10))):  # Leave the core to rankings too.
            began = time.perf_counter()
            try:
                self._shop.learn()
                self.failure = None
            except Exception as error:  # A disk that is full now may have room soon.
                if self.failure != str(error) and not self._stopped.is_set():
                    logger.exception("Learning failed, and will be tried again")
                self.failure = str(error)
            took = time.perf_counter() - began

    def stop(self) -> None:
        self._stopped.set()
