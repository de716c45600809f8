"""A job's row, whatever its kind."""

from collections.abc import Iterable, Sequence

from dbos import DBOSClient
from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift_service.errors import NotFound
from fairshift_service.jobs.queue import enqueue
from fairshift_service.jobs.schemas import CANDIDATE, Job, Progress
from fairshift_service.storage.tables import AliasRow, JobInputRow, JobRow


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


def describe(session: Session, row: JobRow) -> Job:
    return describe_all(session, [row])[0]


def describe_all(session: Session, rows: Sequence[JobRow]) -> list[Job]:
    ids = [row.model_id for row in rows if row.model_id]
    query = select(AliasRow).where(AliasRow.model_id.in_(ids)).order_by(AliasRow.name)
    aliases = session.scalars(query).all() if ids else []
    return [_describe(row, [alias.name for alias in aliases if alias.model_id == row.model_id]) for row in rows]


def _describe(row: JobRow, aliases: list[str]) -> Job:
    fields = {name: getattr(row, name) for name in Job.model_fields if hasattr(row, name)} | {
        "progress": Progress(stage=row.stage, fraction=row.fraction),
        "spec": {name: value for name, value in row.spec.items() if name != CANDIDATE},
        "files": row.files or {},
        "fingerprints": row.fingerprints or {},
        "aliases": aliases,
    }
    return Job.model_validate(fields | (row.summary or {}))
