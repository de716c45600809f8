"""The durable queue, kept by DBOS in our own database. Each entry is a workflow that carries one job's id."""

from dbos import DBOSClient, EnqueueOptions, WorkflowSerializationFormat
from sqlalchemy.orm import Session

from fairshift_service.storage.database import Database

# These names stand in stored entries, so changing one would strand the jobs that are queued during an upgrade.
# Jobs of every kind use this one queue and workflow, whatever their names suggest.
APPLICATION = "fairshift"
VERSION = "1"
QUEUE = "training"
WORKFLOW = "train"

# DBOS runs a workflow id only once, so each further entry for a job has one more of these after its id.
_REQUEUE_SUFFIX = "+"


def queue_client(database: Database) -> DBOSClient:
    return DBOSClient(
        system_database_engine=database.engine, application_name=APPLICATION, lazy=True, retry_connection_errors=False
    )


def enqueue(client: DBOSClient, session: Session, entry: str) -> None:
    """Add an entry when `session` commits. A job's first entry is its id. Adding one twice has no further effect."""
    options: EnqueueOptions = {
        "workflow_name": WORKFLOW,
        "queue_name": QUEUE,
        "workflow_id": entry,
        "app_version": VERSION,
        "serialization_type": WorkflowSerializationFormat.PORTABLE,  # JSON; the default is a pickle
    }
    client.enqueue_in_transaction(session, options, job_of(entry))


def next_entry(entry: str) -> str:
    return entry + _REQUEUE_SUFFIX


def job_of(entry: str) -> str:
    return entry.rstrip(_REQUEUE_SUFFIX)
