"""Storing, loading and deleting data sets. The rows are kept as a Parquet file, cut into chunks."""

import io
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import polars as pl
from sqlalchemy import insert, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fairshift.evidence.tables import with_empty
from fairshift.tables import CellRules, Limits, Note, ReadOptions, Table, as_spellings, read_table
from fairshift_service.datasets.schemas import Column, Dataset, Preview, ValueCount
from fairshift_service.errors import Conflict, NotFound
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import ChunkRow, DatasetRow, JobInputRow, new_id
from fairshift_service.web.abandoning import stop_if_abandoned

CHUNK_BYTES = 4 * 2**20  # drivers copy a value several times, so a small one keeps memory near the file's own size
# The preview is stored with every data set and shown on one screen, so it is kept small.
_PREVIEW_ROWS = 10
_MAX_VALUES = 50  # a column with more is no candidate for the label or the groups, which the values are listed for
_MAX_CHARACTERS = 200
_BYTES_PER_CELL = 8  # of a number in memory, and about that of a cell in a CSV file


@dataclass(frozen=True)
class Prepared:
    """A table with the slow work done, so that the transaction that stores it is short."""

    row: DatasetRow
    parquet: bytes

    @classmethod
    def of(cls, table: Table, name: str | None) -> "Prepared":
        stop_if_abandoned()
        columns = [Column.model_validate(column) for column in table.columns()]
        details = {
            "columns": [column.model_dump() for column in columns],
            "notes": [note.model_dump() for note in table.notes],
            "rules": table.rules.model_dump(),
            "preview": _preview(table.frame, columns).model_dump(),
        }
        table.frame.write_parquet(file := io.BytesIO())
        parquet = file.getvalue()
        return cls(DatasetRow(name=name, rows=table.frame.height, size_bytes=len(parquet), details=details), parquet)

    def add(self, database: Database, session: Session) -> DatasetRow:
        """Store it as part of the caller's transaction."""
        stop_if_abandoned()  # or the rows would be kept under an id that nobody was told
        database.require_room(session, len(self.parquet))
        self.row.id = new_id("ds")
        session.add(self.row)
        session.flush()
        for position, start in enumerate(range(0, len(self.parquet), CHUNK_BYTES)):
            data = self.parquet[start : start + CHUNK_BYTES]
            session.execute(insert(ChunkRow).values(dataset_id=self.row.id, position=position, data=data))
        return self.row


def create(database: Database, path: Path, options: ReadOptions, limits: Limits, name: str | None) -> Dataset:
    prepared = Prepared.of(read_table(path, options, limits), name)
    with database.write() as session:
        return describe(prepared.add(database, session))


def describe(row: DatasetRow) -> Dataset:
    rules = row.details.get("rules", {}).get("columns", {})
    types = {name: rule["type"] for name, rule in rules.items() if rule.get("declared")}
    return Dataset.model_validate(vars(row) | row.details | {"types": types})


def size_in_memory(database: Database, dataset_ids: Iterable[object]) -> int:
    """Roughly, in bytes. The ids may be as a client sent them: what names no data set counts as nothing."""
    ids = [each for each in dataset_ids if isinstance(each, str)]
    with database.read() as session:
        found = session.scalars(select(DatasetRow).where(DatasetRow.id.in_(ids)))
        return sum(_BYTES_PER_CELL * row.rows * len(row.details["columns"]) for row in found)


def stored_columns(database: Database, dataset_id: str) -> tuple[list[Column], CellRules]:
    with database.read() as session:
        row = DatasetRow.find(session, dataset_id)
    return describe(row).columns, CellRules.model_validate(row.details.get("rules", {}))


def load_table(database: Database, dataset_id: str, is_unused: Callable[[str], bool] = lambda name: False) -> Table:
    """The rows, with the notes and rules of their upload. A data set from release 0.1.0 has no rules. The unused
    columns are empty."""
    # The join hides the chunks of a data set that is being deleted in steps.
    chunks = select(ChunkRow.data).join(DatasetRow).where(DatasetRow.id == dataset_id).order_by(ChunkRow.position)
    with ExitStack() as stack:
        with database.read() as session:
            row = DatasetRow.find(session, dataset_id)
            details, names = row.details, [column["name"] for column in row.details["columns"]]
            used = [place for place, name in enumerate(names) if not is_unused(name)] or [0]
            # From a file, the other columns never enter memory, even as packed bytes.
            on_disk = len(used) < len(names) and row.size_bytes > CHUNK_BYTES
            file: IO[bytes] = stack.enter_context(TemporaryFile()) if on_disk else io.BytesIO()
            # One statement, so that a deletion at the same time cannot leave us with half a file.
            file.writelines(session.scalars(chunks.execution_options(yield_per=1)))
        if not file.tell():
            raise NotFound("dataset", dataset_id)
        file.seek(0)
        frame = pl.read_parquet(file, columns=used)
    return Table(
        frame=with_empty(frame, set(names) - set(frame.columns)).select(pl.selectors.by_name(names)),
        notes=[Note.model_validate(note) for note in details["notes"]],
        rules=CellRules.model_validate(details.get("rules", {})),
    ).typed_as({column["name"]: column["type"] for column in details["columns"]})


def delete(database: Database, dataset_id: str) -> None:
    with database.read() as session:
        size = DatasetRow.find(session, dataset_id).size_bytes
        job_id = session.scalar(select(JobInputRow.job_id).where(JobInputRow.dataset_id == dataset_id))
    if job_id or not _delete_unless_needed(database, dataset_id, size):
        raise Conflict("dataset_in_use", job=job_id)
    database.purge()


def _delete_unless_needed(database: Database, dataset_id: str, size: int) -> bool:
    file = database.file
    if file and not file.has_room(2 * size):  # its pages pass through the log, with those that point to them
        with database.autocommit() as link:
            return file.delete_in_steps(link, dataset_id)
    try:
        with database.write() as session:
            session.delete(DatasetRow.find(session, dataset_id))
    except IntegrityError:
        return False
    return True


def _preview(frame: pl.DataFrame, columns: list[Column]) -> Preview:
    cells = [as_spellings(series).str.head(_MAX_CHARACTERS) for series in frame.head(_PREVIEW_ROWS)]
    values = {column.name: _values(frame[column.name]) for column in columns if column.distinct <= _MAX_VALUES}
    return Preview(
        columns=frame.columns,
        rows=[list(row) for row in zip(*cells, strict=True)],
        values={name: found for name, found in values.items() if all(len(v.value) <= _MAX_CHARACTERS for v in found)},
    )


def _values(series: pl.Series) -> list[ValueCount]:
    counts = series.alias("value").drop_nulls().value_counts(name="rows")
    pairs = zip(as_spellings(counts["value"]), counts["rows"], strict=True)
    found = [ValueCount(value=value, rows=rows) for value, rows in pairs if value is not None]
    return sorted(found, key=lambda item: (-item.rows, item.value))
