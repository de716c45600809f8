"""Every table of ours. A change here needs a migration; a test compares the two.

Avoid Alembic's batch mode: on SQLite it drops and rebuilds the table, which deletes the rows that refer to it.
"""

import re
import secrets
import time
from datetime import UTC, datetime
from typing import Any, ClassVar, Self

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    LargeBinary,
    MetaData,
    Text,
    TypeDecorator,
    false,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from fairshift_service.errors import NotFound

Json = dict[str, Any]
SHARED = {"read": True}  # SQLAlchemy's spelling of FOR SHARE
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def new_id(prefix: str) -> str:
    """An id that sorts by creation time, so that lists can be ordered and paged by id alone."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def now() -> datetime:
    return datetime.now(UTC)


class _StorableText(TypeDecorator[str]):
    """Replaces NUL and lone surrogates, which drivers refuse, so that an id with one is simply not found."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _UNSTORABLE.sub("\ufffd", value)


class _UtcTime(TypeDecorator[datetime]):
    """Always read back in UTC: SQLite stores no time zone, and PostgreSQL answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Base(DeclarativeBase):
    # Constraints need names for a later migration to alter them.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: _StorableText,
        int: BigInteger,
        float: Double,  # SQLAlchemy 2.0 would take Float
        bytes: LargeBinary,
        datetime: _UtcTime,
        Json: JSON(none_as_null=True),
    }

    @classmethod
    def noun(cls) -> str:
        """What the API calls such a row, as in the code `job_not_found`."""
        return cls.__name__.removesuffix("Row").lower()

    @classmethod
    def find(cls, session: Session, key: str, *, lock: bool | dict[str, bool] = False) -> Self:
        """The row, or else NotFound. `lock` is True to change it, and `SHARED` only to keep it from being deleted."""
        if (row := session.get(cls, key, with_for_update=lock or None)) is None:
            raise NotFound(cls.noun(), key)
        return row


class Resource(Base):
    """What clients list, newest first. Its id comes from `new_id`."""

    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)


class DatasetRow(Resource):
    __tablename__ = "datasets"

    name: Mapped[str | None]
    rows: Mapped[int]
    size_bytes: Mapped[int]
    """Of the Parquet file, over all chunks."""
    details: Mapped[Json]
    """The columns, and what the reader decided."""


class ChunkRow(Base):
    """A piece of a data set's Parquet file. Neither database takes a value above 1 GB."""

    __tablename__ = "dataset_chunks"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class JobRow(Resource):
    __tablename__ = "jobs"

    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    kind: Mapped[str] = mapped_column(server_default="training")
    """The name of the `JobKind` that runs it."""
    status: Mapped[str] = mapped_column(default="queued", index=True)
    stage: Mapped[str] = mapped_column(default="queued")
    fraction: Mapped[float] = mapped_column(default=0.0)
    attempts: Mapped[int] = mapped_column(default=0)
    """The number of the latest attempt, and its fencing token: only that attempt may write to this row."""
    failures: Mapped[int] = mapped_column(default=0)
    """Attempts that ended in a crash or the loss of their worker; an orderly shutdown is not one."""
    spec: Mapped[Json]
    """What its kind needs to run it. For training: the resolved options, and the ids of the data sets."""
    error: Mapped[Json | None]
    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id", ondelete="SET NULL"), index=True)
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    request_hash: Mapped[str | None]
    name: Mapped[str | None]
    files: Mapped[Json | None]
    """The name of each table, which outlives its data set."""
    fingerprints: Mapped[Json | None]
    summary: Mapped[Json | None]
    """What lists show of its report."""
    search_id: Mapped[str | None]
    """The search that it is a candidate of, which may have been deleted since."""
    actor: Mapped[str | None]


class JobInputRow(Base):
    """A data set that an unfinished job needs. The foreign key makes the database refuse to delete it."""

    __tablename__ = "job_inputs"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), primary_key=True, index=True)


class ReportRow(Base):
    __tablename__ = "reports"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    report: Mapped[Json]


class ModelRow(Resource):
    __tablename__ = "models"

    job_id: Mapped[str | None] = mapped_column(unique=True)
    """Unique, so that no job can publish twice. The job itself may have been deleted since."""
    summary: Mapped[Json]
    """What lists show, so that they need not open the file."""
    file: Mapped[bytes] = mapped_column(deferred=True)


class AliasRow(Base):
    __tablename__ = "aliases"

    name: Mapped[str] = mapped_column(primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    previous_model_id: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    updated_at: Mapped[datetime] = mapped_column(default=now, onupdate=now)


class AliasMoveRow(Resource):
    """One entry of an alias's history. It outlives the alias and the models."""

    __tablename__ = "alias_moves"

    alias: Mapped[str] = mapped_column(index=True)
    action: Mapped[str]
    model_id: Mapped[str | None]
    model_name: Mapped[str | None]
    previous_model_id: Mapped[str | None]
    actor: Mapped[str | None]
    override: Mapped[str | None]
    overridden: Mapped[list[str]] = mapped_column(JSON, server_default="[]")
    requires_review: Mapped[bool] = mapped_column(server_default=false())


class ReviewedNameRow(Base):
    """A name whose models need an approval. It outlives the alias, or removing that would lift it."""

    __tablename__ = "reviewed_names"

    name: Mapped[str] = mapped_column(primary_key=True)


class ReviewRow(Resource):
    """It outlives the model, as an override does."""

    __tablename__ = "reviews"

    model_id: Mapped[str] = mapped_column(index=True)
    actor: Mapped[str | None]
    decision: Mapped[str]
    comment: Mapped[str]


class OverrideRow(Resource):
    __tablename__ = "overrides"

    model_id: Mapped[str] = mapped_column(index=True)
    actor: Mapped[str | None]
    place: Mapped[str]
    reason: Mapped[str]
    causes: Mapped[list[Json]] = mapped_column(JSON)


class SearchRow(Resource):
    """A search has no state of its own but a cancel: it stands where its candidates' jobs do."""

    __tablename__ = "searches"

    cancelled_at: Mapped[datetime | None]
    name: Mapped[str | None]
    files: Mapped[Json]
    fingerprints: Mapped[Json]
    spec: Mapped[Json]
    """As a training job's, with `search`."""
    setting: Mapped[Json | None]
    """What the plain model's job found: the rows of the comparison, and the incumbent."""
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    request_hash: Mapped[str | None]
    actor: Mapped[str | None]


class CandidateRow(Base):
    """One model of a search. It keeps how its job ended, since the job may be deleted."""

    __tablename__ = "candidates"

    search_id: Mapped[str] = mapped_column(ForeignKey("searches.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="SET NULL"), index=True)
    record: Mapped[Json]
    """What is tried and, once the job has succeeded, its figures."""
    ending: Mapped[str | None]
    """The job's last status; null while it is queued or running."""
    error: Mapped[Json | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id", ondelete="SET NULL"), index=True)


class AuditRow(Resource):
    __tablename__ = "audits"

    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), index=True)
    """Null for an audit of decisions made elsewhere."""
    dataset_id: Mapped[str]
    """The data set may have been deleted since."""
    spec: Mapped[Json | None]
    result: Mapped[Json]
    fails_limit: Mapped[bool | None]
    has_drifted: Mapped[bool | None]
    has_more_bad_loans: Mapped[bool | None]
    """These three are what it found against its model; see `audits/findings.py`."""
    idempotency_key: Mapped[str | None] = mapped_column(index=True, unique=True)
    request_hash: Mapped[str | None]
    actor: Mapped[str | None]


class KeyRow(Resource):
    """An API key. It is never deleted, and other rows name it in their `actor` by its `name`."""

    __tablename__ = "keys"

    name: Mapped[str]
    role: Mapped[str]
    digest: Mapped[bytes]
    actor: Mapped[str | None]
    revoked_at: Mapped[datetime | None]
    revoked_by: Mapped[str | None]


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
    """The last heartbeat, by the worker's own clock."""
