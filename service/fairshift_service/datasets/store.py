"""Reading, storing and deleting data sets."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fairshift.tables import CellRules, Limits, Note, ReadOptions, Table, as_categories, read_table
from fairshift_service.datasets.schemas import Column, Dataset, Preview, ValueCount
from fairshift_service.errors import Conflict, NotFound
from fairshift_service.storage.blobs import read_frame, to_parquet, write_chunks
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import DatasetRow, JobInputRow, Json, new_id
from fairshift_service.web.abandoning import stop_if_abandoned

# The preview is stored with every data set and shown on one screen, so it is kept small.
_PREVIEW_ROWS = 10
_MAX_VALUES = 50  # a column with more is no candidate for the label or the groups, which the values are listed for
_MAX_CHARACTERS = 200
_BYTES_PER_CELL = 8  # of a number in memory, and about that of a cell in a CSV file


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A table with the slow work done, so that the transaction that stores it is short."""

    name: str | None
    rows: int
    details: Json
    parquet: bytes


class Datasets:
    def __init__(self, database: Database, limits: Limits | None = None) -> None:
        self._database = database
        self._limits = limits

    def read(self, path: Path, options: ReadOptions | None = None, rules: CellRules | None = None) -> Table:
        """`rules` are those of the training table that this one goes with."""
        return read_table(path, options, self._limits, rules=rules)

    def prepare(self, table: Table, name: str | None = None) -> Prepared:
        stop_if_abandoned()
        columns = [Column.model_validate(column) for column in table.columns()]
        details = {
            "columns": [column.model_dump() for column in columns],
            "notes": [note.model_dump() for note in table.notes],
            "rules": table.rules.model_dump(),
            "preview": _preview(table.frame, columns).model_dump(),
        }
        return Prepared(name=name, rows=table.frame.height, details=details, parquet=to_parquet(table.frame))

    def add(self, session: Session, prepared: Prepared) -> Dataset:
        """Store a table as part of the caller's transaction."""
        stop_if_abandoned()  # or the rows would be kept under an id that nobody was told
        size = len(prepared.parquet)
        self._database.require_room(session, size)
        row = DatasetRow(id=new_id("ds"), name=prepared.name, rows=prepared.rows, size_bytes=size)
        row.details = prepared.details
        session.add(row)
        write_chunks(session, row.id, prepared.parquet)
        return describe(row)

    def create(self, path: Path, options: ReadOptions, name: str | None) -> Dataset:
        prepared = self.prepare(self.read(path, options), name)
        with self._database.write() as session:
            return self.add(session, prepared)

    def get(self, dataset_id: str) -> Dataset:
        with self._database.read() as session:
            return describe(_find(session, dataset_id))

    def preview(self, dataset_id: str) -> Preview:
        with self._database.read() as session:
            return Preview.model_validate(_find(session, dataset_id).details["preview"])

    def size_in_memory(self, dataset_ids: Iterable[object]) -> int:
        """Roughly, in bytes. The ids may be as a client sent them: what names no data set counts as nothing."""
        ids = [each for each in dataset_ids if isinstance(each, str)]
        with self._database.read() as session:
            found = session.scalars(select(DatasetRow).where(DatasetRow.id.in_(ids)))
            return sum(_BYTES_PER_CELL * row.rows * len(row.details["columns"]) for row in found)

    def table(self, dataset_id: str) -> Table:
        """The rows, with the notes and rules of their upload. A data set from release 0.1.0 has no rules."""
        with self._database.read() as session:
            details = _find(session, dataset_id).details
        if (frame := read_frame(self._database, dataset_id)) is None:
            raise NotFound("dataset", dataset_id)
        return Table(
            frame=frame,
            notes=[Note.model_validate(note) for note in details["notes"]],
            rules=CellRules.model_validate(details.get("rules", {})),
        ).typed_as({column["name"]: column["type"] for column in details["columns"]})

    def delete(self, dataset_id: str) -> None:
        with self._database.read() as session:
            size = _find(session, dataset_id).size_bytes
            job_id = session.scalar(select(JobInputRow.job_id).where(JobInputRow.dataset_id == dataset_id))
        if job_id or not self._delete_unless_needed(dataset_id, size):
            job = f"The job {job_id}" if job_id else "A job"
            raise Conflict("dataset_in_use", f"{job} needs this data set. Wait for it to end, or cancel it.")
        self._database.purge()

    def _delete_unless_needed(self, dataset_id: str, size: int) -> bool:
        file = self._database.file
        if file and not file.has_room(2 * size):  # its pages pass through the log, with those that point to them
            with self._database.autocommit() as link:
                return file.delete_in_steps(link, dataset_id)
        try:
            with self._database.write() as session:
                session.delete(_find(session, dataset_id))
        except IntegrityError:
            return False
        return True


def describe(row: DatasetRow) -> Dataset:
    return Dataset(
        id=row.id,
        name=row.name,
        created_at=row.created_at,
        rows=row.rows,
        size_bytes=row.size_bytes,
        columns=row.details["columns"],
        notes=row.details["notes"],
    )


def _find(session: Session, dataset_id: str) -> DatasetRow:
    row = session.get(DatasetRow, dataset_id)
    if row is None:
        raise NotFound("dataset", dataset_id)
    return row


def _preview(frame: pl.DataFrame, columns: list[Column]) -> Preview:
    cells = [as_categories(series).str.head(_MAX_CHARACTERS) for series in frame.head(_PREVIEW_ROWS)]
    values = {column.name: _values(frame[column.name]) for column in columns if column.distinct <= _MAX_VALUES}
    return Preview(
        columns=frame.columns,
        rows=[list(row) for row in zip(*cells, strict=True)],
        values={name: found for name, found in values.items() if all(len(v.value) <= _MAX_CHARACTERS for v in found)},
    )


def _values(series: pl.Series) -> list[ValueCount]:
    counts = series.alias("value").drop_nulls().value_counts(name="rows")
    pairs = zip(as_categories(counts["value"]), counts["rows"], strict=True)
    found = [ValueCount(value=value, rows=rows) for value, rows in pairs if value is not None]
    return sorted(found, key=lambda item: (-item.rows, item.value))
