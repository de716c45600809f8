"""From a file to a typed table: bytes, then rows under their names, then types."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from fairshift.report import InputColumn
from fairshift.tables.columns import typed_frame
from fairshift.tables.expected import expected_batches
from fairshift.tables.formats import Source, open_source
from fairshift.tables.names import column_key
from fairshift.tables.numbers import exact_text
from fairshift.tables.options import Limits, ReadOptions
from fairshift.tables.reading import Reading, no_rows
from fairshift.tables.spool import spooled
from fairshift.tables.table import Note, Table

_BATCH_ROWS = 50_000
_EXACT_FLOATS = 2**53


def read_table(
    path: str | Path,
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    *,
    expect: Sequence[InputColumn] | None = None,
) -> Table:
    """Read CSV, xlsx, Parquet, JSON or JSON Lines, in gzip or not, or raise InputError with the cause and the remedy.

    With `expect`, a model's inputs, the frame has those columns alone, under the model's names and in its types.
    """
    if expect is not None:
        notes: list[Note] = []
        return Table(pl.concat(iter_batches(path, options, limits, expect=expect, notes=notes)), notes)
    reading = Reading(Path(path), options or ReadOptions(), limits or Limits())
    with spooled(_bounded(reading)()) as batches:  # a file that passes a limit late has then taken little memory
        frame = typed_frame(reading, _whole_columns(batches))
    return Table(frame, list(reading.notes.values()))


def iter_batches(
    path: str | Path,
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    *,
    expect: Sequence[InputColumn],
    notes: list[Note] | None = None,
) -> Iterator[pl.DataFrame]:
    """The rows of `read_table` some thousands at a time, in bounded memory.

    A file that is refused is refused before the first batch. `notes` receives the reader's notes after the last.
    """
    wanted = frozenset(column_key(column.name) for column in expect)
    reading = Reading(Path(path), options or ReadOptions(), limits or Limits(), wanted)
    for batch in expected_batches(reading, _bounded(reading), expect):
        yield from batch.iter_slices(_BATCH_ROWS)
    if notes is not None:
        notes.extend(reading.notes.values())


def _bounded(reading: Reading) -> Source:
    source = open_source(reading)

    def batches() -> Iterator[pl.DataFrame]:
        rows, names = 0, set()
        for batch in source():
            rows += batch.height
            names.update(batch.columns)
            reading.limits.check_shape(rows, len(names - reading.unnamed))
            if batch.height:
                yield batch
        if not rows or not names:
            raise no_rows()

    return batches


def _whole_columns(batches: Iterator[pl.DataFrame]) -> list[pl.Series]:
    """Batches of JSON records may differ in their columns, and in the type of each."""
    kept = list(batches)
    columns = []
    for name in dict.fromkeys(name for batch in kept for name in batch.columns):
        parts = [batch.get_column(name, default=None) for batch in kept]
        filled = [part for part in parts if part is not None and part.count()]
        dtypes = {part.dtype for part in filled}
        if dtypes == {pl.Int64, pl.Float64} and all(
            (part.cast(pl.Float64).abs() < _EXACT_FLOATS).all() for part in filled
        ):
            dtypes = {pl.Float64()}
        dtype = dtypes.pop() if len(dtypes) == 1 else pl.String()
        whole = pl.concat(
            pl.repeat(None, batch.height, dtype=dtype, eager=True)
            if part is None or not part.count()
            else (exact_text(part) if dtype == pl.String else part).cast(dtype)
            for part, batch in zip(parts, kept, strict=True)
        )
        columns.append(whole.alias(name))
    return columns
