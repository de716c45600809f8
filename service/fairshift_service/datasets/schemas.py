from datetime import datetime

from fairshift.report import Record
from fairshift.tables import Note


class Column(Record):
    name: str
    type: str
    """`number`, `category` or `date`."""
    missing: int
    distinct: int


class Dataset(Record):
    id: str
    name: str | None
    created_at: datetime
    rows: int
    size_bytes: int
    """As stored."""
    columns: list[Column]
    notes: list[Note]


class ValueCount(Record):
    value: str
    rows: int


class Preview(Record):
    """A look at a data set as it was read. Cells are given as text, and a missing one as null."""

    columns: list[str]
    rows: list[list[str | None]]
    """The first rows, with long cells cut short."""
    values: dict[str, list[ValueCount]]
    """For each column with few distinct values: all of them, the most frequent first."""
