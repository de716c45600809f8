"""Tells a worker's threads when there is work, so that an idle worker costs next to nothing.

DBOS polls its queue with statements that take milliseconds to build. So it is told to poll rarely, and one cheap query
on our own table wakes it.
"""

import threading
import time

from dbos import DBOS
from sqlalchemy import text

from fairshift_service.jobs.queue import QUEUE
from fairshift_service.storage.database import Database

IDLE_SECONDS = 30  # between looks at the queue itself while no job is active; they find only entries to clear away
_BUSY_SECONDS = 3  # after the last active job, since one job often follows another and its entry is still to be cleared
_BUSY_PAUSE_SECONDS = 0.1
_IDLE_PAUSE_SECONDS = 0.5  # the longest that a job waits for an idle worker
_ANY_ACTIVE = text("SELECT 1 FROM jobs WHERE status IN ('queued', 'running') LIMIT 1")


class Lookout:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._busy = threading.Event()
        self._last_active = time.monotonic()

    def look(self) -> None:
        """Wake the queue if any job is active. A running one counts, since its worker may have been lost."""
        with self._database.read() as session:
            active = session.connection().scalar(_ANY_ACTIVE)
        if active:
            self._last_active = time.monotonic()
        if time.monotonic() - self._last_active < _BUSY_SECONDS:
            self._busy.set()
            DBOS.wake_queue(QUEUE)
        else:
            self._busy.clear()

    def pause(self) -> None:
        """Sleep until the next look."""
        time.sleep(_BUSY_PAUSE_SECONDS if self._busy.is_set() else _IDLE_PAUSE_SECONDS)

    def wait_for_work(self) -> None:
        """Return at once while jobs are active, and otherwise after `IDLE_SECONDS` at the latest."""
        self._busy.wait(IDLE_SECONDS)
