"""A table as it was read, with what the reader decided on the way."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from fairshift.report import Record
from fairshift.tables.cells import is_missing, trimmed
from fairshift.tables.numbers import lone_numbers
from fairshift.tables.options import ColumnType

# Digits that are a name and not an amount: a postcode's leading zero, or more digits than a float can hold.
CODE = r"^0[0-9]+$|^\+?[0-9]{19,}$"
SAMPLE_ROWS = 1_000
_MOSTLY = 0.9
_FEW_VALUES = 20


class Note(Record):
    """One decision of the reader."""

    code: str
    message: str
    column: str | None = None
    option: str | None = None
    """The read option that overrides it."""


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

    Text that is nearly all numbers, and many different ones, is a number column: a stray word in it is then an error
    that names the row, and not the cause of thousands of categories. A Categorical column is always a category.
    """
    if series.dtype.is_numeric():
        return "number"
    if isinstance(series.dtype, pl.Date | pl.Datetime):
        return "date"
    return "number" if series.dtype == pl.String and _mostly_numbers(series) else "category"


def spread_sample(series: pl.Series) -> pl.Series:
    """Some values from all over a column, to rule a type out cheaply."""
    present = series.drop_nulls()
    return present.gather_every(len(present) // SAMPLE_ROWS + 1)


def _mostly_numbers(series: pl.Series) -> bool:
    text = trimmed(spread_sample(series))
    text = text.filter(~is_missing(text))
    numbers = lone_numbers(text)[0].drop_nulls()
    if len(numbers) < _MOSTLY * len(text) or numbers.n_unique() <= _FEW_VALUES:
        return False
    return not trimmed(series).str.contains(CODE).any()
