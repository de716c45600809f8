"""The child process that runs jobs. It keeps its imports between jobs, and can be killed at any moment without harm."""

import logging
import tempfile
import time
from contextlib import suppress
from functools import partial
from typing import Any

from joblib import cpu_count

from fairshift.errors import InputError
from fairshift.processes import Parent
from fairshift.training.resources import using_cores
from fairshift_service.errors import NotFound, say
from fairshift_service.jobs import states
from fairshift_service.jobs.kind import JobKind, JobKinds
from fairshift_service.jobs.schemas import JobError
from fairshift_service.jobs.states import Attempt
from fairshift_service.logs import configure_logging
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database, StorageUnavailableError, retry_storage

logger = logging.getLogger(__name__)

# The child's messages to its supervisor. WORKING restarts the time limit, so that waiting for the database is free.
WORKING = "working"
DONE = "done"

_PROGRESS_SECONDS = 0.2  # within a stage; each report is a write, and a solver can send one at every iteration


def serve_attempts(parent: Parent, settings: Settings, kinds: JobKinds) -> None:
    """Run each attempt that the supervisor sends, until it ends this process."""
    configure_logging(settings.log_level)
    if settings.temp_dir:
        tempfile.tempdir = str(settings.temp_dir)
    for kind in kinds.values():
        if not parent.has_request():
            kind.warm_up()
    database = Database(settings.url)
    cores = settings.job_cores or max(cpu_count() // max(settings.workers, 1), 1)
    with using_cores(cores, settings.job_memory_limit):
        while True:
            _AttemptRunner(database, parent, parent.receive()).run(kinds)
            parent.send(DONE)


class _AttemptRunner:
    def __init__(self, database: Database, parent: Parent, attempt: Attempt) -> None:
        self.database = database
        self.attempt = attempt
        self.restart_clock = partial(parent.send, WORKING)
        self.stage, self.reported_at = "", 0.0

    def run(self, kinds: JobKinds) -> None:
        self.restart_clock()
        if (kind := kinds.get(self.attempt.kind)) is None:
            self._fail(JobError(code="unknown_kind", message=say("unknown_kind", kind=self.attempt.kind)))
            return
        try:
            inputs = retry_storage(lambda: kind.load(self.database, self.attempt.spec), self.restart_clock)
            result = kind.compute(inputs, self._report_progress)
            retry_storage(lambda: self._publish(kind, result), self.restart_clock)
        except Exception as error:
            self._fail(self._as_job_error(error))

    def _report_progress(self, stage: str, fraction: float) -> None:
        if stage != self.stage or time.monotonic() - self.reported_at >= _PROGRESS_SECONDS:
            with suppress(StorageUnavailableError):
                states.advance(self.database, self.attempt, stage, fraction)
            self.stage, self.reported_at = stage, time.monotonic()

    def _publish(self, kind: JobKind[Any, Any], result: object) -> None:
        """The result and the job's success are committed together, and only by the latest attempt."""
        with states.owned(self.database, self.attempt) as (session, job):
            if job is None:
                return
            kind.publish(session, job, result)
            states.end(session, job, "succeeded")
        logger.info("job succeeded", extra={"job_id": job.id, "model_id": job.model_id})

    def _fail(self, error: JobError) -> None:
        retry_storage(lambda: states.fail(self.database, self.attempt, error), self.restart_clock)

    def _as_job_error(self, error: Exception) -> JobError:
        if isinstance(error, InputError | NotFound):  # the latter if an audit's model was deleted meanwhile
            return JobError(code=error.code, message=error.message, field=error.field, row=error.row)
        if isinstance(error, MemoryError):
            return JobError(code="memory_limit", message=say("memory_limit.machine"))
        logger.error("job raised an error", exc_info=error, extra={"job_id": self.attempt.job_id})
        # The error's own text may quote a cell.
        return JobError(code="internal_error", message=say("internal_error.job", type=type(error).__name__))
