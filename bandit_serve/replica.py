"""This process's copy of the agent: keeping it up with the ledger, and saving it there."""

import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from bandit_serve.learner import Learner
from bandit_serve.ledger import Ledger
from bandit_serve.shelf import Knowledge, Shelf

RESTART_SECONDS = 1.5  # Of steps since the snapshot, past which another is saved.
SAVING_SHARE = 0.25  # But saving takes no more than this share of the time that steps do.
GRACE_SECONDS = 60  # Other processes have this long to take a step that a snapshot holds.


class Replica:
    """Hold `lock` for all but `shelf` and `refresh_items`, which never wait for learning."""

    def __init__(self, ledger: Ledger, load_options: dict[str, Any]) -> None:
        self._ledger, self._load_options = ledger, load_options
        self.lock, self._swapping = threading.RLock(), threading.Lock()
        self.learner = Learner.load(ledger, **load_options)
        self._whole, self._saving_took, self._publish_at = True, 0.05, 0.0
        self.catch_up()
        self.shelf = Shelf(Knowledge(self.learner), {}, revision=0)
        self.refresh_items()

    def catch_up(self) -> None:
        """Take the steps that this agent lacks."""
        latest, _ = self._ledger.steps.latest()
        while not self._whole or self.learner.step < latest:
            step = self._ledger.steps.read(self.learner.step + 1) if self._whole else None
            self._whole = False  # If it is interrupted, half a step must not be taken again.
            if step is None:
                self.learner = Learner.load(self._ledger, **self._load_options)
            else:
                self.learner.take(step)
            self._whole = True

    def keep_pace(self) -> None:
        """Between the steps of a long lesson: take them, and now and then publish and save."""
        self.catch_up()
        if time.perf_counter() > self._publish_at:
            self.publish()
        self.save_if_due()

    def publish(self) -> None:
        """Let rankings use all that the ledger holds."""
        self.catch_up()
        if self.shelf.known.step != self.learner.step:
            began, known = time.perf_counter(), Knowledge(self.learner)
            self._publish_at = began + 2 + 10 * (time.perf_counter() - began)
            with self._swapping:
                self.shelf = self.shelf.knowing(known)
        self.refresh_items()

    def refresh_items(self) -> bool:
        """Read which items are live. True if that has changed."""
        revision, changes = self._ledger.items.changes(since := self.shelf.revision)
        with self._swapping:
            self.shelf = self.shelf.changed(revision, changes)
        return revision > since

    def save_if_due(self, closing: bool = False) -> None:
        enough = max(RESTART_SECONDS, self._saving_took / SAVING_SHARE)
        if self.learner.unsaved > (4 * self._saving_took if closing else enough):
            self.save(keep_steps=GRACE_SECONDS)

    def save(self, keep_steps: float) -> None:
        """Write a snapshot, and drop the steps in it that are older than so many seconds."""
        began = time.perf_counter()
        if self._whole and self.learner.step > self._ledger.steps.latest()[1]:
            with tempfile.TemporaryDirectory() as folder:
                self.learner.save(path := Path(folder, "agent"))
                self._ledger.steps.write_snapshot(path, self.learner.step)
            self._saving_took = time.perf_counter() - began
        self.learner.unsaved = 0.0
        self._ledger.steps.drop(before=time.time() - keep_steps)
