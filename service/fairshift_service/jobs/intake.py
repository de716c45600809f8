"""Accepting a training job: check what can be checked without training, then store it in one transaction."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fairshift.errors import InputError
from fairshift.spec import Spec
from fairshift.tables import CellRules, ReadOptions, Table
from fairshift_service.datasets.store import Datasets, Prepared
from fairshift_service.errors import NotFound, TooBusy
from fairshift_service.jobs.queue import queue_client
from fairshift_service.jobs.schemas import Job, JobSpec
from fairshift_service.jobs.store import add_job, describe
from fairshift_service.jobs.training import TRAINING
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import DatasetRow, JobRow, new_id

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Submission:
    """A request to train, before any check."""

    spec: Any
    """As the client sent it. It names by id the tables that are not among `files`."""
    files: Mapping[str, Path] = field(default_factory=dict)
    names: Mapping[str, str | None] = field(default_factory=dict)
    """What to call the data set made of each file."""
    read_options: ReadOptions = field(default_factory=ReadOptions)
    idempotency_key: str | None = None

    def parse(self) -> JobSpec:
        if not isinstance(self.spec, dict):
            raise InputError("invalid_spec", "The spec must be a JSON object.", field="spec")
        for table in self.files:
            if self.spec.get(table) is not None:
                message = f"{table} is given both as a file and as an id in the spec. Give one of them."
                raise InputError("invalid_spec", message, field=table)
        if not self.files and (unused := sorted(self.read_options.model_dump(exclude_none=True))):
            message = f"{unused[0]} tells how to read a file, and this request has none. Give it to POST /datasets."
            raise InputError("invalid_option", message, field=unused[0])
        return JobSpec.parse(self.spec | dict.fromkeys(self.files, "to be stored"))

    def fingerprint(self) -> str:
        """Equal for two requests that ask for the same thing."""
        digests = {}
        for table, path in self.files.items():
            with path.open("rb") as file:
                digests[table] = hashlib.file_digest(file, "sha256").hexdigest()
        parts = [self.spec, digests, self.read_options.model_dump(exclude_none=True)]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Intake:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._max_queued = settings.max_queued_jobs
        self._database = database
        self._datasets = Datasets(database, settings.table_limits)
        self._queue = queue_client(database)

    def submit(self, submission: Submission) -> Job:
        """Queue a job, or return the one that has this idempotency key. Holds the job's tables in memory."""
        spec = submission.parse()
        key = submission.idempotency_key
        fingerprint = None if key is None else submission.fingerprint()
        if earlier := self._job_with_key(key, fingerprint):
            return earlier
        try:
            with self._database.read() as session:
                self._require_queue_space(session)  # fail before the files are read
            resolved, uploads = self._check(spec, submission)
            job = JobRow(id=new_id("job"), kind=TRAINING, idempotency_key=key, request_hash=fingerprint)
            self._store(job, resolved, spec.dataset_ids, uploads)
        except (IntegrityError, TooBusy):
            # Meanwhile a request with the same key may have been accepted, or a data set may have been deleted.
            if earlier := self._job_with_key(key, fingerprint):
                return earlier
            self._require_datasets({t: i for t, i in spec.dataset_ids.items() if t not in submission.files})
            raise
        logger.info("job accepted", extra={"job_id": job.id})
        return describe(job)

    def _job_with_key(self, key: str | None, fingerprint: str | None) -> Job | None:
        if key is None:
            return None
        with self._database.read() as session:
            job = session.scalar(select(JobRow).filter_by(idempotency_key=key))
        if job is not None and job.request_hash != fingerprint:
            message = f"This Idempotency-Key belongs to the job {job.id}, whose request was different. Use a new key."
            raise InputError("idempotency_key_reused", message, field="Idempotency-Key")
        return None if job is None else describe(job)

    def _check(self, spec: JobSpec, submission: Submission) -> tuple[Spec, dict[str, Prepared]]:
        from fairshift.training.job import check  # a process that only scores can spare the solver

        options = spec.options
        options.resolve(has_population=spec.population is not None, has_test=spec.test is not None)  # needs no rows
        train = self._table("train", spec.dataset_ids["train"], submission, None)
        others = {
            name: self._table(name, dataset_id, submission, train.rules)
            for name, dataset_id in spec.dataset_ids.items()
            if name != "train"
        }
        for name, table in others.items():
            with _naming(name, "data set"):
                table.check_read_like(train.rules, ignore=options.ignore)
        frames = {name: table.frame for name, table in others.items()}
        resolved = check(options, train, frames.get("population"), frames.get("test"))
        tables = {"train": train, **others}
        return resolved, {
            name: self._datasets.prepare(tables[name], submission.names.get(name)) for name in submission.files
        }

    def _table(self, name: str, dataset_id: str, submission: Submission, rules: CellRules | None) -> Table:
        """The file that came with the job, read under the training table's `rules`; or else the stored data set."""
        if name in submission.files:
            with _naming(name, "file"):
                return self._datasets.read(submission.files[name], submission.read_options, rules)
        try:
            return self._datasets.table(dataset_id)
        except NotFound:
            raise _no_dataset(name, dataset_id) from None

    def _store(self, job: JobRow, spec: Spec, ids: dict[str, str], uploads: Mapping[str, Prepared]) -> None:
        with self._database.write() as session:
            ids = ids | {table: self._datasets.add(session, prepared).id for table, prepared in uploads.items()}
            self._database.lock(session, "intake")
            self._require_queue_space(session)
            job.spec = ids | spec.as_applied()
            add_job(session, self._queue, job, ids.values())

    def _require_queue_space(self, session: Session) -> None:
        queued = session.scalar(select(func.count()).where(JobRow.status == "queued")) or 0
        if queued >= self._max_queued:
            raise TooBusy("queue_full", f"The queue is at its limit of {self._max_queued:,} waiting jobs.")

    def _require_datasets(self, ids: Mapping[str, str]) -> None:
        with self._database.read() as session:
            for table, dataset_id in ids.items():
                if session.get(DatasetRow, dataset_id) is None:
                    raise _no_dataset(table, dataset_id)


@contextmanager
def _naming(table: str, source: str) -> Iterator[None]:
    """Say which of the job's tables an error is about."""
    try:
        yield
    except InputError as error:
        message = f"In the {table} {source}: {error.message}"
        raise type(error)(error.code, message, field=error.field or table, row=error.row) from None


def _no_dataset(table: str, dataset_id: str) -> InputError:
    message = f"{table}: there is no data set {dataset_id[:100]!r}. Give the id that POST /datasets returned."
    return InputError("dataset_not_found", message, field=table)
