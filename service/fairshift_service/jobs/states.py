"""How a job's row changes.

    queued → running → succeeded | failed;   running → queued (shutdown, crash);   queued | running → cancelled

A frozen worker can wake at any time and carry on beside its replacement. So each attempt has a number, which serves
as a fencing token: an attempt may change the row only under its lock, and while its number is the latest.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from fairshift_service.errors import say
from fairshift_service.jobs.schemas import ACTIVE, JobError, JobStatus
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import CandidateRow, JobInputRow, JobRow, Json, now

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One run of a job."""

    job_id: str
    number: int
    kind: str
    spec: Json


def begin(database: Database, job_id: str, max_attempts: int) -> Attempt | None:
    """Start the job's next attempt, after which no earlier one can write. None if the job has ended or is gone."""
    with database.write() as session:
        job = session.get(JobRow, job_id, with_for_update=True)
        if job is not None and job.status == "running":
            _count_failure(session, job, JobError(code="worker_lost", message=say("worker_lost")), max_attempts)
        if job is None or job.status not in ACTIVE:
            return None
        job.status, job.stage, job.fraction = "running", "starting", 0.0
        job.started_at = job.started_at or now()
        job.attempts += 1
    logger.info("job started", extra={"job_id": job_id, "kind": job.kind, "attempt": job.attempts})
    return Attempt(job_id=job_id, number=job.attempts, kind=job.kind, spec=job.spec)


def is_wanted(database: Database, attempt: Attempt) -> bool:
    """False once the job has been cancelled or taken over."""
    with database.read() as session:
        status = session.scalar(select(JobRow.status).filter_by(id=attempt.job_id, attempts=attempt.number))
    return status not in (None, "cancelled")


@contextmanager
def owned(database: Database, attempt: Attempt) -> Iterator[tuple[Session, JobRow | None]]:
    """A transaction, and the job's locked row if this attempt may still change it."""
    query = select(JobRow).filter_by(id=attempt.job_id, attempts=attempt.number, status="running")
    with database.write() as session:
        yield session, session.scalar(query.with_for_update())


def advance(database: Database, attempt: Attempt, stage: str, fraction: float) -> None:
    with owned(database, attempt) as (_, job):
        if job is not None:
            job.stage, job.fraction = stage, min(max(job.fraction, fraction), 1.0)


def release(database: Database, attempt: Attempt) -> None:
    """Queue the job again without counting a failure, as when its worker shuts down."""
    with owned(database, attempt) as (_, job):
        if job is not None:
            _requeue(job)


def fail(database: Database, attempt: Attempt, error: JobError, max_attempts: int = 1) -> None:
    """Fail the job, or queue it again if it has attempts left."""
    with owned(database, attempt) as (session, job):
        if job is not None:
            _count_failure(session, job, error, max_attempts)


def end(session: Session, job: JobRow, status: JobStatus) -> None:
    """End a job whose row is locked, and allow its data sets to be deleted."""
    job.status, job.stage, job.finished_at = status, status, now()
    if status == "succeeded":
        job.fraction = 1.0
    session.execute(delete(JobInputRow).filter_by(job_id=job.id))
    if job.search_id is not None:
        kept = {name: getattr(job, name) for name in ("error", "started_at", "finished_at", "model_id")}
        session.execute(update(CandidateRow).filter_by(job_id=job.id).values(ending=status, **kept))


def _count_failure(session: Session, job: JobRow, error: JobError, max_attempts: int) -> None:
    job.failures += 1
    logger.warning("attempt failed", extra={"job_id": job.id, "attempt": job.attempts, "code": error.code})
    if job.failures < max_attempts:
        _requeue(job)
        return
    job.error = error.model_dump()
    if max_attempts > 1:
        job.error["message"] = say("given_up", cause=error.message, failures=job.failures)
    end(session, job, "failed")


def _requeue(job: JobRow) -> None:
    job.status, job.stage, job.fraction = "queued", "queued", 0.0
