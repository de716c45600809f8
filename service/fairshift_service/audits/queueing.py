"""Handing an audit to a worker, for a client that will come back for it."""

import hashlib
import json

from sqlalchemy import select

from fairshift.errors import InputError
from fairshift_service.audits.job import AUDIT
from fairshift_service.audits.running import AuditOrder
from fairshift_service.errors import NotFound
from fairshift_service.jobs.intake import JobIntake
from fairshift_service.jobs.schemas import Job
from fairshift_service.jobs.store import add_job, describe
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import DatasetRow, JobRow, new_id


class AuditQueue:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        self._intake = JobIntake(settings, database)

    def submit(self, order: AuditOrder, key: str | None) -> Job:
        """Queue the audit, or return the job that has this idempotency key."""
        spec = order.as_spec()
        fingerprint = hashlib.sha256(json.dumps([AUDIT, spec], sort_keys=True).encode()).hexdigest()
        with self._database.write() as session:
            self._database.lock(session, "intake")
            if key and (job := session.scalar(select(JobRow).filter_by(idempotency_key=key))):
                if job.request_hash != fingerprint:
                    message = f"This Idempotency-Key belongs to the job {job.id}, which is another. Use a new key."
                    raise InputError("idempotency_key_reused", message, field="Idempotency-Key")
                return describe(session, job)
            self._intake.require_queue_space(session)
            if (dataset := session.get(DatasetRow, order.dataset, with_for_update={"read": True})) is None:
                raise NotFound("dataset", order.dataset)
            job = JobRow(id=new_id("job"), kind=AUDIT, spec=spec, idempotency_key=key, request_hash=fingerprint)
            job.files = {"dataset": dataset.name}
            add_job(session, self._intake.queue, job, [order.dataset])
            return describe(session, job)
