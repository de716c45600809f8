"""What a client can do with a job."""

from sqlalchemy import select

from fairshift.report import Report
from fairshift_service.errors import Conflict
from fairshift_service.jobs import states
from fairshift_service.jobs.intake import JobIntake
from fairshift_service.jobs.schemas import ACTIVE, Job
from fairshift_service.jobs.store import describe, find_job
from fairshift_service.jobs.training import TRAINING
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import AliasRow, JobRow, ReportRow


class Jobs:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        self.submit = JobIntake(settings, database).submit
        self.draining = False
        """Set when the process is stopping, so that clients who wait for a job are answered now."""

    def get(self, job_id: str) -> Job:
        with self._database.read() as session:
            return describe(session, find_job(session, job_id))

    def with_key(self, idempotency_key: str) -> Job | None:
        with self._database.read() as session:
            job = session.scalar(select(JobRow).filter_by(idempotency_key=idempotency_key))
            return None if job is None else describe(session, job)

    def report(self, job_id: str) -> Report:
        with self._database.read() as session:
            job = find_job(session, job_id)
            stored = session.get(ReportRow, job_id)
        if stored is not None:
            origin = {"name": job.name, "files": job.files or {}, "search_id": job.search_id}
            return Report.model_validate(stored.report | origin | {"created_at": job.finished_at})
        if job.kind != TRAINING and job.search_id is None:
            raise Conflict("no_report", f"Only a training job has a report, and this job's kind is {job.kind}.")
        if job.status in ACTIVE:
            raise Conflict("job_not_finished", f"The job is {job.status}. Wait for it with GET /jobs/{job.id}?wait=60.")
        reason = f" {job.error['message']}" if job.error else ""
        raise Conflict("no_report", f"The job has no report, because its status is {job.status}.{reason}")

    def cancel(self, job_id: str) -> Job:
        """Only the row changes. A worker that runs the job sees that and stops; one that dequeues it later skips it."""
        with self._database.write() as session:
            job = find_job(session, job_id, lock=True)
            if job.status in ACTIVE:
                states.end(session, job, "cancelled")
            elif job.status != "cancelled":
                raise Conflict("job_finished", f"The job has already {job.status}.")
            return describe(session, job)

    def delete(self, job_id: str) -> None:
        with self._database.write() as session:
            job = find_job(session, job_id, lock=True)
            if job.status in ACTIVE:
                raise Conflict("job_in_use", f"The job is {job.status}. Cancel it first.")
            if alias := session.scalar(select(AliasRow.name).filter_by(model_id=job.model_id)):
                message = f"The job's report is the record of the model behind the alias {alias!r}. Move that first."
                raise Conflict("job_in_use", message)
            session.delete(job)
