"""DBOS does not notice that a worker has died. So the other workers put its job back on the queue."""

import logging

from dbos import DBOS, DBOSClient
from sqlalchemy import select

from fairshift_service.jobs.queue import enqueue, job_of, next_entry
from fairshift_service.jobs.schemas import ACTIVE
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import JobRow, WorkerRow

logger = logging.getLogger(__name__)

_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_CLEAR_BATCH = 500  # entries at a time, which keeps the statements and their locks short


def recover_orphans(database: Database, queue: DBOSClient, worker_id: str) -> None:
    """Put back on the queue, in their old places, the entries held by workers that have no row."""
    # Entries first: a worker writes its row before it takes an entry, so a new one is never taken for dead.
    held = queue.list_workflows(status="PENDING", load_input=False, load_output=False)
    with database.read() as session:
        living = {worker_id, *session.scalars(select(WorkerRow.id))}
    if dead := {entry.executor_id for entry in held if entry.executor_id} - living:
        DBOS.recover_workflows(sorted(dead))


def clear_ended(database: Database, queue: DBOSClient) -> None:
    """Delete the entries that have ended. If one has left its job unfinished, whatever the cause, queue it again."""
    ended = queue.list_workflows(status=_ENDED, limit=_CLEAR_BATCH, load_input=False, load_output=False)
    if not (entries := [entry.workflow_id for entry in ended]):
        return
    unfinished = select(JobRow.id).where(JobRow.id.in_(map(job_of, entries)), JobRow.status.in_(ACTIVE))
    with database.write() as session:
        stranded = set(session.scalars(unfinished))
        for entry in entries:
            if job_of(entry) in stranded:
                logger.warning("job queued again", extra={"job_id": job_of(entry)})
                enqueue(queue, session, next_entry(entry))
    queue.delete_workflows(entries)
