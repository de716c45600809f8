"""The child process: it stays warm between jobs, and can be killed at any moment without harm."""

import logging
import signal
import time
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from fairshift.errors import InputError
from fairshift.spec import Spec
from fairshift_service.errors import NotFound
from fairshift_service.jobs import states
from fairshift_service.jobs.schemas import JobError, JobSpec
from fairshift_service.jobs.states import Attempt
from fairshift_service.logs import configure_logging
from fairshift_service.processes import STOP_SIGNALS, end_with_parent
from fairshift_service.settings import Settings
from fairshift_service.storage.blobs import read_frame
from fairshift_service.storage.database import Database, StorageUnavailableError
from fairshift_service.storage.tables import JobRow, ReportRow
from fairshift_service.worker.patience import patiently

if TYPE_CHECKING:
    import polars as pl

    from fairshift.training.job import Trained

logger = logging.getLogger(__name__)

# What the child tells its supervisor. WORKING restarts the time limit's clock, so waiting for the database is free.
WORKING = "working"
DONE = "done"

_PROGRESS_SECONDS = 0.2
_OUT_OF_MEMORY = JobError(code="memory_limit", message="Training asked for more memory than the machine has.")


def serve_attempts(settings: Settings, pipe: Connection) -> None:
    for number in STOP_SIGNALS:
        # A terminal or systemd signals every process at once, and the supervisor would take that for a crash.
        signal.signal(number, signal.SIG_IGN)
    end_with_parent(gracefully=False)
    configure_logging(settings.log_level)
    if not pipe.poll():
        _warm_up()
    database = Database(settings.url)
    with suppress(EOFError, ConnectionError):
        while True:
            _Run(database, pipe, pipe.recv()).run()
            pipe.send(DONE)


def _warm_up() -> None:
    """A tiny job pays for seconds of imports before a real one arrives. The supervisor never needs them."""
    from fairshift.synthetic import loan_applicants
    from fairshift.training.job import train

    data = loan_applicants(rows=400)
    train(Spec.parse(data.spec), data.train, data.population)


class _Run:
    def __init__(self, database: Database, pipe: Connection, attempt: Attempt) -> None:
        self.database = database
        self.attempt = attempt
        self.restart_clock = partial(pipe.send, WORKING)
        self.stage, self.reported_at = "", 0.0

    def run(self) -> None:
        self.restart_clock()
        try:
            self._train_and_publish()
        except Exception as error:
            failure = self._explain(error)
            patiently(lambda: states.fail(self.database, self.attempt, failure), self.restart_clock)

    def _train_and_publish(self) -> None:
        from fairshift.training.job import train

        spec, frames = patiently(self._load, self.restart_clock)
        trained = train(
            spec.options, frames["train"], frames.get("population"), frames.get("test"), progress=self._progress
        )
        patiently(lambda: self._publish(trained), self.restart_clock)

    def _load(self) -> tuple[JobSpec, dict[str, "pl.DataFrame"]]:
        with self.database.read() as session:
            spec = JobSpec.parse(session.get_one(JobRow, self.attempt.job_id).spec)
        frames = {}
        for table, dataset_id in spec.dataset_ids.items():
            if (frame := read_frame(self.database, dataset_id)) is None:
                raise NotFound("dataset", dataset_id)
            frames[table] = frame
        return spec, frames

    def _progress(self, stage: str, fraction: float) -> None:
        if stage != self.stage or time.monotonic() - self.reported_at >= _PROGRESS_SECONDS:
            with suppress(StorageUnavailableError):
                states.advance(self.database, self.attempt, stage, fraction)
            self.stage, self.reported_at = stage, time.monotonic()

    def _publish(self, trained: "Trained") -> None:
        """The model, the report and the job's success appear together or not at all."""
        from fairshift_service.models.store import Models

        with states.owned(self.database, self.attempt) as (session, job):
            if job is None:
                return
            model_id = Models(self.database).add(session, trained.model, job.id)
            report = trained.report.model_copy(update={"model_id": model_id})
            session.add(ReportRow(job_id=job.id, report=report.model_dump(mode="json")))
            job.model_id = model_id
            states.end(session, job, "succeeded")
        logger.info("job succeeded", extra={"job_id": job.id, "model_id": model_id})

    def _explain(self, error: Exception) -> JobError:
        if isinstance(error, InputError):
            return JobError(code=error.code, message=error.message, field=error.field, row=error.row)
        if isinstance(error, MemoryError):
            return _OUT_OF_MEMORY
        logger.error("training raised an error", exc_info=error, extra={"job_id": self.attempt.job_id})
        # The error's own text may quote a cell.
        message = f"Training raised {type(error).__name__}. The worker's log has the place under this job's id."
        return JobError(code="internal_error", message=message)
