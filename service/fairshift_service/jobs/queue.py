"""The durable queue, kept by DBOS in our own database. Each entry is a workflow that carries one job's id."""

from collections.abc import Iterable
from functools import cache

from dbos import DBOSClient, EnqueueOptions, WorkflowSerializationFormat
from sqlalchemy import Engine
from sqlalchemy.orm import Session

from fairshift_service.storage.tables import JobInputRow, JobRow

# These names stand in stored entries, so changing one would strand the jobs that are queued during an upgrade.
# Jobs of every kind use this one queue and workflow, whatever their names suggest.
APPLICATION = "fairshift"
VERSION = "1"
QUEUE = "training"
WORKFLOW = "train"

# DBOS runs a workflow id only once, so each further entry for a job has one more of these after its id.
_REQUEUE_SUFFIX = "+"


@cache
def queue_client(engine: Engine) -> DBOSClient:
    return DBOSClient(
        system_database_engine=engine, application_name=APPLICATION, lazy=True, retry_connection_errors=False
    )


def add_job(session: Session, job: JobRow, dataset_ids: Iterable[str]) -> None:
    """Store and queue a job in the caller's transaction. Its data sets cannot be deleted until it has ended."""
    session.add(job)
    session.flush()
    session.add_all(JobInputRow(job_id=job.id, dataset_id=dataset_id) for dataset_id in set(dataset_ids))
    enqueue(session, job.id)


def enqueue(session: Session, entry: str) -> None:
    """Add an entry when `session` commits. A job's first entry is its id. Adding one twice has no further effect."""
    options: EnqueueOptions = {
        "workflow_name": WORKFLOW,
        "queue_name": QUEUE,
        "workflow_id": entry,
        "app_version": VERSION,
        "serialization_type": WorkflowSerializationFormat.PORTABLE,  # JSON; the default is a pickle
    }
    queue_client(session.get_bind().engine).enqueue_in_transaction(session, options, job_of(entry))


def next_entry(entry: str) -> str:
    return entry + _REQUEUE_SUFFIX


def job_of(entry: str) -> str:
    return entry.rstrip(_REQUEUE_SUFFIX)
