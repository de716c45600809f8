"""Accepting a training job or a search: check what can be checked without training, then store it at once."""

import hashlib
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import polars as pl
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fairshift.errors import InputError
from fairshift.evidence.reading import frame_like_training
from fairshift.evidence.roles import match_columns
from fairshift.evidence.tables import Tables
from fairshift.tables import CellRules, ReadOptions, Table, read_table
from fairshift_service.datasets.store import Prepared, load_table
from fairshift_service.errors import Invalid, NotFound, TooBusy
from fairshift_service.jobs.schemas import JobSpec
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import AuditRow, DatasetRow, JobRow, Json, SearchRow, new_id

if TYPE_CHECKING:  # a worker imports this module, and needs no FastAPI
    from fairshift_service.web.uploads import Upload

logger = logging.getLogger(__name__)

Asked = TypeVar("Asked", bound=JobSpec)
Row = TypeVar("Row", JobRow, SearchRow)
Keyed = TypeVar("Keyed", JobRow, SearchRow, AuditRow)
Reply = TypeVar("Reply")


@dataclass(frozen=True, kw_only=True)
class Submission:
    """A request to train, before any check."""

    spec: Any
    """As the client sent it. It names by id the tables that are not among `files`."""
    files: Mapping[str, "Upload"] = field(default_factory=dict)
    """Each becomes a data set, under its file's name."""
    read_options: ReadOptions = field(default_factory=ReadOptions)
    idempotency_key: str | None = None
    actor: str | None = None

    def parse(self, schema: type[Asked]) -> Asked:
        if not isinstance(self.spec, dict):
            raise Invalid("invalid_spec.body_is_no_object", field="spec")
        for table in self.files:
            if self.spec.get(table) is not None:
                raise Invalid("invalid_spec.file_and_id", field=table)
        if not self.files and (unused := sorted(self.read_options.model_dump(exclude_none=True))):
            raise Invalid("invalid_option.no_file", field=unused[0])
        return schema.parse(self.spec | dict.fromkeys(self.files, "to be stored"))

    def fingerprint(self) -> str:
        """Equal for two requests that ask for the same thing."""
        digests = {}
        for table, upload in self.files.items():
            with upload.path.open("rb") as file:
                digests[table] = hashlib.file_digest(file, "sha256").hexdigest()
        return request_hash(self.spec, digests, self.read_options.model_dump(exclude_none=True))


def request_hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def find_by_key(session: Session, table: type[Keyed], key: str | None, fingerprint: str | None) -> Keyed | None:
    """What was accepted under this idempotency key, which must have been the same request."""
    row = None if key is None else session.scalar(select(table).filter_by(idempotency_key=key))
    if row is not None and row.request_hash != fingerprint:
        raise Invalid("idempotency_key_reused", field="Idempotency-Key", kind=table.noun(), id=row.id)
    return row


def require_queue_space(session: Session, settings: Settings, jobs: int = 1) -> None:
    queued = session.scalar(select(func.count()).where(JobRow.status == "queued")) or 0
    if queued + jobs > settings.max_queued_jobs:
        raise TooBusy("queue_full", limit=settings.max_queued_jobs)


class Intake(ABC, Generic[Asked, Row, Reply]):
    """What jobs and searches share. It pickles, since large tables are checked in a process of their own."""

    schema: type[Asked]
    table: type[Row]

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings = settings
        self.database = database

    @abstractmethod
    def check(self, spec: Asked, tables: Tables) -> Json:
        """Refuse what would stop the work, or give the options as they will be applied."""

    @abstractmethod
    def add(self, session: Session, row: Row, dataset_ids: Iterable[str]) -> None:
        """Store the row, and queue its work."""

    @abstractmethod
    def describe(self, session: Session, row: Row) -> Reply: ...

    def get(self, id: str) -> Reply:
        with self.database.read() as session:
            return self.describe(session, self.table.find(session, id))

    def submit(self, submission: Submission) -> Reply:
        """Queue the work, or return that which has this idempotency key. Holds its tables in memory."""
        spec = submission.parse(self.schema)
        key = submission.idempotency_key
        fingerprint = None if key is None else submission.fingerprint()
        if earlier := self._with_key(key, fingerprint):
            return earlier
        try:
            with self.database.read() as session:
                require_queue_space(session, self.settings)  # fail before the files are read
            row = self.table(
                id=new_id(self.table.noun()),
                name=spec.name,
                actor=submission.actor,
                idempotency_key=key,
                request_hash=fingerprint,
            )
            uploads = self._prepare(row, spec, submission)
            reply = self._store(row, spec.dataset_ids, uploads)
        except (IntegrityError, TooBusy):
            # Meanwhile a request with the same key may have been accepted, or a data set may have been deleted.
            if earlier := self._with_key(key, fingerprint):
                return earlier
            with self.database.read() as session:
                for name, dataset_id in spec.dataset_ids.items():
                    if name not in submission.files and session.get(DatasetRow, dataset_id) is None:
                        raise Invalid("dataset_not_found", field=name, name=dataset_id) from None
            raise
        logger.info("%s accepted", row.noun(), extra={f"{row.noun()}_id": row.id})
        return reply

    def _with_key(self, key: str | None, fingerprint: str | None) -> Reply | None:
        with self.database.read() as session:
            row = find_by_key(session, self.table, key, fingerprint)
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
        row.spec = self.check(spec, Tables(train=train, population=frames.get("population"), test=frames.get("test")))
        tables = {"train": train, **others}
        row.fingerprints = {name: _hash_of_cells(table.frame) for name, table in tables.items()}
        return {name: Prepared.of(tables[name], upload.filename) for name, upload in submission.files.items()}

    def _table(self, name: str, dataset_id: str, submission: Submission, rules: CellRules | None) -> Table:
        """The file that came with the job, read under the training table's `rules`; or else the stored data set."""
        if upload := submission.files.get(name):
            with _naming(name, "file"):
                return read_table(upload.path, submission.read_options, self.settings.table_limits, rules=rules)
        try:
            return load_table(self.database, dataset_id)
        except NotFound:
            raise Invalid("dataset_not_found", field=name, name=dataset_id) from None

    def _store(self, row: Row, ids: dict[str, str], uploads: Mapping[str, Prepared]) -> Reply:
        with self.database.write() as session:
            ids = ids | {table: prepared.add(self.database, session).id for table, prepared in uploads.items()}
            self.database.lock(session, "intake")
            require_queue_space(session, self.settings)
            row.spec = ids | row.spec
            row.files = {name: session.scalar(select(DatasetRow.name).filter_by(id=ids[name])) for name in ids}
            self.add(session, row, ids.values())
            return self.describe(session, row)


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
        raise error.changed(field=error.field or table, table=f"the {table} {source}") from None
