"""Handing an audit to a worker, for a client that will come back for it or for one that waits."""

import hashlib
import json
from contextlib import suppress

from anyio import CancelScope
from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from fairshift.errors import InputError, LimitError
from fairshift_service.audits.job import AUDIT
from fairshift_service.audits.running import AuditOrder
from fairshift_service.errors import Conflict, NotFound, TooBusy, Unavailable
from fairshift_service.jobs.intake import JobIntake
from fairshift_service.jobs.requests import wait_for
from fairshift_service.jobs.schemas import ACTIVE, Job, JobError
from fairshift_service.jobs.service import Jobs
from fairshift_service.jobs.store import add_job, describe
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import DatasetRow, JobRow, new_id

_PICK_UP_SECONDS = 5  # an idle worker takes a job within one; a busy one may take hours


class AuditQueue:
    def __init__(self, settings: Settings, database: Database, jobs: Jobs) -> None:
        self._database = database
        self._jobs = jobs
        self._intake = JobIntake(settings, database)

    def submit(self, order: AuditOrder, key: str | None = None) -> Job:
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

    async def run_by_worker(self, request: Request, order: AuditOrder) -> str | None:
        """The id of the audit, or None if no worker is free for it. The job lasts only while the client waits."""
        try:
            job = await run_in_threadpool(self.submit, order)
        except TooBusy:
            return None
        try:
            while True:
                seen = await wait_for(request, lambda: self._jobs.get(job.id), _PICK_UP_SECONDS)
                given_up = self._jobs.draining or await request.is_disconnected()
                if given_up or seen.status != "running":
                    break
        finally:
            with CancelScope(shield=True):
                job = await run_in_threadpool(self._withdraw, job.id)
        if job.error:
            raise _as_raised(job.error, order)
        if job.audit_id is None and given_up:
            raise Unavailable("shutting_down", "The service is stopping. Send the request again.")
        if job.audit_id is None and seen.status not in ACTIVE:
            raise Conflict("audit_cancelled", f"The audit's job {job.id} was cancelled.")
        return job.audit_id

    def _withdraw(self, job_id: str) -> Job:
        """The job as it ended. It may have done so since the last look."""
        with suppress(Conflict):
            self._jobs.cancel(job_id)
        job = self._jobs.get(job_id)
        self._jobs.delete(job_id)
        return job


def _as_raised(error: JobError, order: AuditOrder) -> Exception:
    """What the audit would have raised in this process."""
    if error.code == "model_not_found":
        return NotFound("model", order.model_id or "")
    if error.code in ("time_limit", "memory_limit"):
        return LimitError(error.code, error.message)
    if error.code in ("crashed", "worker_lost", "unknown_kind"):
        return Unavailable(error.code, error.message)
    if error.code == "internal_error":
        return RuntimeError("The audit's job failed.")
    return InputError(error.code, error.message, field=error.field, row=error.row)
