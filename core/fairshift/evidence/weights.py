"""Sampling weights: how many applicants each row stands for. A row of weight 0 stands for none, and is taken out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshift.errors import InputError, numbering_rows
from fairshift.evidence.attributes import has_column
from fairshift.evidence.roles import POPULATION, TEST, TRAINING
from fairshift.numerics.arrays import Floats, Ints
from fairshift.tables import as_numbers, find_column

# A number that cannot be a code with a leading zero, nor have a point between its thousands.
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.([0-9]{1,2}|[0-9]{4,}))?$"


@dataclass(frozen=True, kw_only=True)
class CountedTables:
    """A job's tables without their rows of weight 0."""

    train: pl.DataFrame
    population: pl.DataFrame | None
    test: pl.DataFrame | None
    weightless_rows: dict[str, int]
    """For each table that had any."""


def read_weights(frame: pl.DataFrame, name: str | None, *, table: str, required: bool = True) -> Floats | None:
    """None where no column is named, or where a table that need not have it does not."""
    if name is None or not (required or has_column(frame, name)):
        return None
    weights = _numbers(frame, name, table)
    if (wrong := ~(weights >= 0)).any():
        row = int(wrong.argmax())
        fault = "no weight" if np.isnan(weights[row]) else "a negative weight"
        message = f"Row {row + 1} of {table} has {fault} in {name!r}. Give 1 to a row that stands for itself."
        raise InputError("invalid_weight", message, field="weight", row=row + 1)
    return weights


def counted_rows(frame: pl.DataFrame, name: str | None, *, table: str) -> tuple[pl.DataFrame, Ints]:
    """The table as it would be had it never held its rows of weight 0, and the places that its rows had."""
    if name is None or not has_column(frame, name) or not (weightless := _numbers(frame, name, table) == 0).any():
        return frame, np.arange(len(frame))
    if weightless.all():
        raise InputError("invalid_weight", f"Every weight in {table} is zero. Check column {name!r}.", field="weight")
    kept = frame.filter(~weightless)

    def is_plain(cells: pl.Series) -> bool:
        return bool(cells.str.contains(_PLAIN_NUMBER).all())

    # Text in those rows alone must not make a column of counts one of categories.
    numbers = [
        cells.cast(pl.Float64)
        for cells in kept
        if cells.dtype == pl.String and is_plain(cells) and not is_plain(frame[cells.name].filter(weightless))
    ]
    return kept.with_columns(numbers), np.flatnonzero(~weightless)


@contextmanager
def counted_tables(
    name: str | None, train: pl.DataFrame, population: pl.DataFrame | None, test: pl.DataFrame | None
) -> Iterator[CountedTables]:
    """An error that is raised inside gives its row's number in the table as it was given."""
    frames, places, weightless = {}, {}, {}
    for role, table, given in ("train", TRAINING, train), ("population", POPULATION, population), ("test", TEST, test):
        if given is not None:
            frames[role], places[table] = counted_rows(given, name, table=table)
            if len(frames[role]) < len(given):
                weightless[role] = len(given) - len(frames[role])
    try:
        yield CountedTables(
            train=frames["train"],
            population=frames.get("population"),
            test=frames.get("test"),
            weightless_rows=weightless,
        )
    except InputError as error:
        if not weightless:
            raise
        # An error about a row of the other two tables always names its table.
        table = next((each for each in (POPULATION, TEST) if each in places and each in error.message), TRAINING)
        with numbering_rows(places[table]):
            raise


def _numbers(frame: pl.DataFrame, name: str, table: str) -> Floats:
    series = frame[find_column(frame.columns, name, field="weight", table=table)]
    try:
        return as_numbers(series)
    except InputError as error:
        raise InputError("invalid_weight", f"In {table}: {error.message}", field="weight", row=error.row) from None
