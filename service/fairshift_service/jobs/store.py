"""What a client can do with a job."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift.evidence.tables import Tables
from fairshift_service.errors import Conflict
from fairshift_service.jobs import states
from fairshift_service.jobs.intake import Intake
from fairshift_service.jobs.queue import add_job
from fairshift_service.jobs.schemas import ACTIVE, CANDIDATE, Job, JobSpec, Progress
from fairshift_service.jobs.training import TRAINING
from fairshift_service.models.reviews import sign_off
from fairshift_service.models.schemas import SignedReport
from fairshift_service.models.store import open_findings, portfolio_using
from fairshift_service.storage.tables import AliasRow, AuditRow, JobRow, Json, ReportRow


class Jobs(Intake[JobSpec, JobRow, Job]):
    schema, table = JobSpec, JobRow

    def check(self, spec: JobSpec, tables: Tables) -> Json:
        from fairshift.training.job import check  # a process that only scores can spare the solver

        limit = self.settings.job_memory_limit
        return check(spec.options, tables.train, tables.population, tables.test, memory_limit=limit).as_applied()

    def add(self, session: Session, row: JobRow, dataset_ids: Iterable[str]) -> None:
        row.kind = TRAINING
        add_job(session, row, dataset_ids)

    def describe(self, session: Session, row: JobRow) -> Job:
        return describe_all(session, [row])[0]

    def with_key(self, idempotency_key: str) -> Job | None:
        with self.database.read() as session:
            job = session.scalar(select(JobRow).filter_by(idempotency_key=idempotency_key))
            return None if job is None else self.describe(session, job)

    def report(self, job_id: str) -> SignedReport:
        with self.database.read() as session:
            job = JobRow.find(session, job_id)
            stored = session.get(ReportRow, job_id)
            if stored is not None:
                origin = {"name": job.name, "files": job.files or {}, "search_id": job.search_id}
                signed = dict(sign_off(session, stored.report["model_id"], job.actor))
                for audit in open_findings(session, [stored.report["model_id"]], AuditRow.fails_limit).values():
                    signed["failing_audit"] = audit.id
                return SignedReport.model_validate(stored.report | origin | signed | {"created_at": job.finished_at})
        if job.kind != TRAINING and job.search_id is None:
            raise Conflict("no_report.kind", kind=job.kind)
        if job.status in ACTIVE:
            raise Conflict("job_not_finished", status=job.status, id=job.id)
        raise Conflict("no_report.status", status=job.status, error=job.error)

    def cancel(self, job_id: str) -> Job:
        """Only the row changes. A worker that runs the job sees that and stops; one that dequeues it later skips it."""
        with self.database.write() as session:
            job = JobRow.find(session, job_id, lock=True)
            if job.status in ACTIVE:
                states.end(session, job, "cancelled")
            elif job.status != "cancelled":
                raise Conflict("job_finished", status=job.status)
            return self.describe(session, job)

    def delete(self, job_id: str) -> None:
        with self.database.write() as session:
            job = JobRow.find(session, job_id, lock=True)
            if job.status in ACTIVE:
                raise Conflict("job_in_use.active", status=job.status)
            if alias := session.scalar(select(AliasRow.name).filter_by(model_id=job.model_id)):
                raise Conflict("job_in_use.live", alias=alias)
            if portfolio := portfolio_using(session, [job.model_id]):
                raise Conflict("job_in_use.portfolio", portfolio=portfolio)
            session.delete(job)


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
