"""From a file to a typed table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from fairshift.report import InputColumn
from fairshift.tables.cells import trimmed
from fairshift.tables.options import Limits, ReadOptions
from fairshift.tables.table import CODE, Note, Table


def read_table(
    path: str | Path,
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    *,
    expect: Sequence[InputColumn] | None = None,
) -> Table:
    """Read a comma-separated file."""
    (limits or Limits()).check_bytes(Path(path).stat().st_size)
    columns = [trimmed(column) for column in pl.read_csv(path, infer_schema=False)]
    notes = [Note(code="format", message="Read as CSV.", option="format")]
    return Table(pl.DataFrame(columns if expect else [_typed(column) for column in columns]), notes)


def iter_batches(
    path: str | Path, options: ReadOptions | None = None, limits: Limits | None = None, *, expect: Sequence[InputColumn]
) -> Iterator[pl.DataFrame]:
    yield from read_table(path, options, limits, expect=expect).frame.iter_slices(50_000)


def _typed(text: pl.Series) -> pl.Series:
    if not text.str.contains(CODE).any():
        for typed in (text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False)):
            if typed.null_count() == text.null_count():
                return typed
    dates = text.str.to_date("%Y-%m-%d", strict=False)
    return dates if dates.null_count() == text.null_count() else text
