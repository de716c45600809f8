"""A job's row, whatever its kind."""

from collections.abc import Iterable

from dbos import DBOSClient
from sqlalchemy.orm import Session

from fairshift_service.errors import NotFound
from fairshift_service.jobs.queue import enqueue
from fairshift_service.jobs.schemas import Job, Progress
from fairshift_service.storage.tables import JobInputRow, JobRow


def add_job(session: Session, queue: DBOSClient, job: JobRow, dataset_ids: Iterable[str]) -> None:
    """Store and queue a job in the caller's transaction. Its data sets cannot be deleted until it has ended."""
    session.add(job)
    session.flush()
    session.add_all(JobInputRow(job_id=job.id, dataset_id=dataset_id) for dataset_id in set(dataset_ids))
    enqueue(queue, session, job.id)


def find_job(session: Session, job_id: str, *, lock: bool = False) -> JobRow:
    job = session.get(JobRow, job_id, with_for_update=lock or None)
    if job is None:
        raise NotFound("job", job_id)
    return job


def describe(row: JobRow) -> Job:
    stored = {name: getattr(row, name) for name in Job.model_fields if name != "progress"}
    return Job(progress=Progress(stage=row.stage, fraction=row.fraction), **stored)
