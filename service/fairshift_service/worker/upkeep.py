"""What a worker does for DBOS's queue: it wakes it when there is work, and puts back the jobs of dead workers."""

import logging
import threading
import time

from dbos import DBOS
from sqlalchemy import select, text

from fairshift_service.jobs.queue import QUEUE, enqueue, job_of, next_entry, queue_client
from fairshift_service.jobs.schemas import ACTIVE
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import JobRow, WorkerRow

logger = logging.getLogger(__name__)

_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_CLEAR_BATCH = 500  # entries at a time, which keeps the statements and their locks short
IDLE_SECONDS = 30  # between looks at the queue itself while no job is active; they find only entries to clear away
_BUSY_SECONDS = 3  # after the last active job, since one job often follows another and its entry is still to be cleared
_BUSY_PAUSE_SECONDS = 0.1
_IDLE_PAUSE_SECONDS = 0.5  # the longest that a job waits for an idle worker
_ANY_ACTIVE = text("SELECT 1 FROM jobs WHERE status IN ('queued', 'running') LIMIT 1")


class Lookout:
    """Tells a worker's threads when there is work, so that an idle worker costs next to nothing.

    DBOS polls its queue with statements that take milliseconds to build. So it is told to poll rarely, and one cheap
    query on our own table wakes it.
    """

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


def recover_orphans(database: Database, worker_id: str) -> None:
    """DBOS does not notice a death. So put back, in their old places, the entries of workers that have no row."""
    # Entries first: a worker writes its row before it takes an entry, so a new one is never taken for dead.
    held = queue_client(database.engine).list_workflows(status="PENDING", load_input=False, load_output=False)
    with database.read() as session:
        living = {worker_id, *session.scalars(select(WorkerRow.id))}
    if dead := {entry.executor_id for entry in held if entry.executor_id} - living:
        DBOS.recover_workflows(sorted(dead))


def clear_ended(database: Database) -> None:
    """Delete the entries that have ended. If one has left its job unfinished, whatever the cause, queue it again."""
    queue = queue_client(database.engine)
    ended = queue.list_workflows(status=_ENDED, limit=_CLEAR_BATCH, load_input=False, load_output=False)
    if not (entries := [entry.workflow_id for entry in ended]):
        return
    unfinished = select(JobRow.id).where(JobRow.id.in_(map(job_of, entries)), JobRow.status.in_(ACTIVE))
    with database.write() as session:
        stranded = set(session.scalars(unfinished))
        for entry in entries:
            if job_of(entry) in stranded:
                logger.warning("job queued again", extra={"job_id": job_of(entry)})
                enqueue(session, next_entry(entry))
    queue.delete_workflows(entries)
