"""Accepting a training job or a search: check what can be checked without training, then store it at once."""

import hashlib
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import polars as pl
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fairshift.errors import InputError
from fairshift.evidence.reading import frame_like_training
from fairshift.evidence.roles import match_columns
from fairshift.tables import CellRules, ReadOptions, Table
from fairshift_service.datasets.store import Datasets, Prepared
from fairshift_service.errors import NotFound, TooBusy
from fairshift_service.jobs.queue import queue_client
from fairshift_service.jobs.schemas import Job, JobSpec
from fairshift_service.jobs.store import add_job, describe
from fairshift_service.jobs.training import TRAINING
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import DatasetRow, JobRow, Json, SearchRow, new_id

logger = logging.getLogger(__name__)

Asked = TypeVar("Asked", bound=JobSpec)
Row = TypeVar("Row", JobRow, SearchRow)
Reply = TypeVar("Reply")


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

    def parse(self, schema: type[Asked]) -> Asked:
        if not isinstance(self.spec, dict):
            raise InputError("invalid_spec", "The spec must be a JSON object.", field="spec")
        for table in self.files:
            if self.spec.get(table) is not None:
                message = f"{table} is given both as a file and as an id in the spec. Give one of them."
                raise InputError("invalid_spec", message, field=table)
        if not self.files and (unused := sorted(self.read_options.model_dump(exclude_none=True))):
            message = f"{unused[0]} tells how to read a file, and this request has none. Give it to POST /datasets."
            raise InputError("invalid_option", message, field=unused[0])
        return schema.parse(self.spec | dict.fromkeys(self.files, "to be stored"))

    def fingerprint(self) -> str:
        """Equal for two requests that ask for the same thing."""
        digests = {}
        for table, path in self.files.items():
            with path.open("rb") as file:
                digests[table] = hashlib.file_digest(file, "sha256").hexdigest()
        parts = [self.spec, digests, self.read_options.model_dump(exclude_none=True)]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Intake(ABC, Generic[Asked, Row, Reply]):
    """What jobs and searches share: their tables, their idempotency keys, and the limit on the queue."""

    noun: str
    """What is submitted, and the prefix of its ids."""
    schema: type[Asked]
    table: type[Row]

    def __init__(self, settings: Settings, database: Database) -> None:
        self.max_queued = settings.max_queued_jobs
        self._settings = settings
        self._database = database
        self._datasets = Datasets(database, settings.table_limits)
        self.queue = queue_client(database)

    def __reduce__(self) -> tuple[Any, ...]:
        """Large tables are checked in a process of their own, which makes its own connections."""
        return type(self), (self._settings, self._database)

    @abstractmethod
    def check(self, spec: Asked, train: Table, population: pl.DataFrame | None, test: pl.DataFrame | None) -> Json:
        """Refuse what would stop the work, or give the options as they will be applied."""

    @abstractmethod
    def add(self, session: Session, row: Row, dataset_ids: Iterable[str]) -> None:
        """Store the row, and queue its work."""

    @abstractmethod
    def describe(self, session: Session, row: Row) -> Reply: ...

    def submit(self, submission: Submission) -> Reply:
        """Queue the work, or return that which has this idempotency key. Holds its tables in memory."""
        spec = submission.parse(self.schema)
        key = submission.idempotency_key
        fingerprint = None if key is None else submission.fingerprint()
        if earlier := self._with_key(key, fingerprint):
            return earlier
        try:
            with self._database.read() as session:
                self.require_queue_space(session)  # fail before the files are read
            row = self.table(id=new_id(self.noun), name=spec.name, idempotency_key=key, request_hash=fingerprint)
            uploads = self._prepare(row, spec, submission)
            reply = self._store(row, spec.dataset_ids, uploads)
        except (IntegrityError, TooBusy):
            # Meanwhile a request with the same key may have been accepted, or a data set may have been deleted.
            if earlier := self._with_key(key, fingerprint):
                return earlier
            self._require_datasets({t: i for t, i in spec.dataset_ids.items() if t not in submission.files})
            raise
        logger.info("%s accepted", self.noun, extra={f"{self.noun}_id": row.id})
        return reply

    def _with_key(self, key: str | None, fingerprint: str | None) -> Reply | None:
        if key is None:
            return None
        with self._database.read() as session:
            row = session.scalar(select(self.table).filter_by(idempotency_key=key))
            if row is not None and row.request_hash != fingerprint:
                message = (
                    f"This Idempotency-Key belongs to the {self.noun} {row.id}, whose request was different. "
                    "Use a new key."
                )
                raise InputError("idempotency_key_reused", message, field="Idempotency-Key")
            return None if row is None else self.describe(session, row)

    def _prepare(self, row: Row, spec: Asked, submission: Submission) -> dict[str, Prepared]:
        """Read and check the tables, fill in the row, and give the files as they will be stored."""
        options = spec.options
        options.resolve(has_population=spec.population is not None, has_test=spec.test is not None)  # needs no rows
        train = self._table("train", spec.dataset_ids["train"], submission, None)
        others = {
            name: self._table(name, dataset_id, submission, train.rules)
            for name, dataset_id in spec.dataset_ids.items()
            if name != "train"
        }
        match_columns(options, train.frame.columns)  # so that a fault of the spec is not laid to another table
        for name, table in others.items():
            with _naming(name, "data set"):
                frame_like_training(options, train, table)
        frames = {name: table.frame for name, table in others.items()}
        row.spec = self.check(spec, train, frames.get("population"), frames.get("test"))
        tables = {"train": train, **others}
        row.fingerprints = {name: _hash_of_cells(table.frame) for name, table in tables.items()}
        return {name: self._datasets.prepare(tables[name], submission.names.get(name)) for name in submission.files}

    def _table(self, name: str, dataset_id: str, submission: Submission, rules: CellRules | None) -> Table:
        """The file that came with the job, read under the training table's `rules`; or else the stored data set."""
        if name in submission.files:
            with _naming(name, "file"):
                return self._datasets.read(submission.files[name], submission.read_options, rules)
        try:
            return self._datasets.table(dataset_id)
        except NotFound:
            raise _no_dataset(name, dataset_id) from None

    def _store(self, row: Row, ids: dict[str, str], uploads: Mapping[str, Prepared]) -> Reply:
        with self._database.write() as session:
            ids = ids | {table: self._datasets.add(session, prepared).id for table, prepared in uploads.items()}
            self._database.lock(session, "intake")
            self.require_queue_space(session)
            row.spec = ids | row.spec
            row.files = {name: session.scalar(select(DatasetRow.name).filter_by(id=ids[name])) for name in ids}
            self.add(session, row, ids.values())
            return self.describe(session, row)

    def require_queue_space(self, session: Session, jobs: int = 1) -> None:
        queued = session.scalar(select(func.count()).where(JobRow.status == "queued")) or 0
        if queued + jobs > self.max_queued:
            raise TooBusy("queue_full", f"The queue is at its limit of {self.max_queued:,} waiting jobs.")

    def _require_datasets(self, ids: Mapping[str, str]) -> None:
        with self._database.read() as session:
            for table, dataset_id in ids.items():
                if session.get(DatasetRow, dataset_id) is None:
                    raise _no_dataset(table, dataset_id)


class JobIntake(Intake[JobSpec, JobRow, Job]):
    noun, schema, table = "job", JobSpec, JobRow

    def check(self, spec: JobSpec, train: Table, population: pl.DataFrame | None, test: pl.DataFrame | None) -> Json:
        from fairshift.training.job import check  # a process that only scores can spare the solver

        return check(spec.options, train, population, test, memory_limit=self._settings.job_memory_limit).as_applied()

    def add(self, session: Session, row: JobRow, dataset_ids: Iterable[str]) -> None:
        row.kind = TRAINING
        add_job(session, self.queue, row, dataset_ids)

    def describe(self, session: Session, row: JobRow) -> Job:
        return describe(session, row)


def _hash_of_cells(frame: pl.DataFrame) -> str:
    """Of the cells as text, since Parquet's bytes and Polars' own hashes change from one release to the next."""
    total = hashlib.sha256(frame.clear().write_csv().encode())
    for rows in frame.iter_slices():
        total.update(rows.write_csv(include_header=False).encode())
    return f"sha256:{total.hexdigest()}"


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
