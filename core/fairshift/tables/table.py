"""A table as it was read, with what the reader decided on the way."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from fairshift.report import Record
from fairshift.tables.cells import is_missing, trimmed
from fairshift.tables.dates import parse_dates
from fairshift.tables.numbers import lone_numbers
from fairshift.tables.options import ColumnType

# Digits that are a name and not an amount: a postcode's leading zero, or more digits than a float can hold.
CODE = r"^0[0-9]+$|^\+?[0-9]{16,}$"
_SAMPLE_ROWS = 1_000
_MOSTLY = 0.9
_FEW_VALUES = 20


class Note(Record):
    """One decision of the reader."""

    code: str
    message: str
    column: str | None = None
    option: str | None = None
    """The read option that overrides it."""
    routine: bool = False
    """Every file has such notes. The others tell of something skipped, changed or guessed, and deserve a look."""


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    notes: list[Note]

    def columns(self) -> list[dict[str, Any]]:
        """Each column's name, type, and counts of missing and of distinct values."""
        return [
            {
                "name": column.name,
                "type": column_type(column),
                "missing": column.null_count(),
                "distinct": column.drop_nulls().n_unique(),
            }
            for column in self.frame
        ]


def column_type(series: pl.Series) -> ColumnType:
    """How a model should read this column.

    Text that is nearly all dates, or nearly all numbers and many different ones, has that type: a stray word in it is
    then an error that names the row, and not the cause of thousands of categories. Categorical is always a category.
    """
    if series.dtype.is_numeric():
        return "number"
    if isinstance(series.dtype, pl.Date | pl.Datetime):
        return "date"
    if series.dtype != pl.String:
        return "category"
    sample = sample_of(series)
    if mostly_numbers(sample):
        many = lone_numbers(sample)[0].drop_nulls().n_unique() > _FEW_VALUES
        return "number" if many and not trimmed(series).str.contains(CODE).any() else "category"
    return "date" if mostly_dates(sample) else "category"


def sample_of(text: pl.Series) -> pl.Series:
    """Values from all over a column, none of them missing, by which a type can be ruled out cheaply."""
    present = text.drop_nulls()
    sample = trimmed(present.gather_every(len(present) // _SAMPLE_ROWS + 1))
    if is_missing(sample).sum() > len(sample) / 2:
        present = present.filter(~is_missing(trimmed(present)))
        sample = trimmed(present.gather_every(len(present) // _SAMPLE_ROWS + 1))
    return sample.filter(~is_missing(sample))


def mostly_numbers(sample: pl.Series) -> bool:
    return _mostly(lone_numbers(sample)[0])


def mostly_dates(sample: pl.Series) -> bool:
    sample = sample.set(~sample.str.contains("[0-9].*[^0-9]|[^0-9].*[0-9]"), None)  # digits alone are a number
    return _mostly(parse_dates(sample, "dmy").fill_null(parse_dates(sample, "mdy")))


def _mostly(parsed: pl.Series) -> bool:
    return len(parsed) > 0 and parsed.count() >= _MOSTLY * len(parsed)
