"""Parquet."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fairshift.tables.cells import text_bytes, unsupported_column
from fairshift.tables.context import ReadContext, damaged
from fairshift.tables.formats.child import read_in_child
from fairshift.tables.formats.streams import unpacked
from fairshift.tables.names import column_key

_BATCH_CELLS = 1_000_000  # some tens of megabytes: large enough for Polars to be quick
_DAY_MILLISECONDS = 86_400_000
_TICKS_PER_MILLISECOND = {"ms": 1, "us": 10**3, "ns": 10**6}
_CALENDAR = (-719_162, 2_932_897)  # the years 1 to 9999, in days since 1970
_PANDAS_INDEX = "__index_level_"


def parquet_batches(context: ReadContext) -> Iterator[pl.DataFrame]:
    with unpacked(context.path) as path:
        yield from read_in_child(_parse, context, path, kind="Parquet", size=path.stat().st_size)


def _parse(context: ReadContext, path: Path) -> Iterator[pl.DataFrame]:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    schema = scan.collect_schema()
    rows = scan.select(pl.len()).collect().item()  # from the footer alone
    context.limits.check_shape(rows, len(schema))
    usable = [name for name, dtype in schema.items() if _is_usable(context, name, dtype)]
    names = context.distinct_names([" ".join(name.split()) for name in usable])
    scan = scan.select(pl.nth(schema.names().index(old)).alias(new) for old, new in zip(usable, names, strict=True))
    expanded = 0
    for batch in scan.collect_batches(chunk_size=_BATCH_CELLS // max(len(names), 1) + 1):
        # Cells share one copy of a repeated text until they are worked on, so count before that.
        expanded += text_bytes(batch)
        context.limits.check_bytes(expanded)
        rows -= batch.height
        yield pl.DataFrame({column.name: _plain(column) for column in batch})
    if rows and names:
        raise damaged("Parquet")


def _is_usable(context: ReadContext, name: str, dtype: pl.DataType) -> bool:
    if name.startswith(_PANDAS_INDEX):
        context.note("left_out", f"Left out {name!r}, the row index that pandas wrote.", column=name)
        return False
    if dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null):
        return True
    if context.wanted and column_key(name) in context.wanted:
        raise unsupported_column(name)
    context.note("left_out", f"Left out {name!r}, which holds lists, objects or bytes.", column=name)
    return False


def _plain(column: pl.Series) -> pl.Series:
    """The column in one of the types that the other formats have too."""
    dtype = column.dtype
    if dtype.is_decimal() or (dtype.is_float() and dtype != pl.Float64):
        text = column.cast(pl.String)  # so that a 32-bit 0.1 becomes the number that a CSV file would give
        return text if getattr(dtype, "scale", None) == 0 else text.cast(pl.Float64)
    if isinstance(dtype, pl.Duration):
        return column.dt.total_milliseconds() / _DAY_MILLISECONDS
    if isinstance(dtype, pl.Time):
        return column.cast(pl.String)
    if isinstance(dtype, pl.Date | pl.Datetime):
        per_day = _DAY_MILLISECONDS * _TICKS_PER_MILLISECOND[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
        off_calendar = ~(column.to_physical() / per_day).is_between(*_CALENDAR, closed="left").fill_null(True)
        if off_calendar.any():  # a database's "infinity", say: as text, it is reported like any stray word
            return column.set(off_calendar, None).dt.date().cast(pl.String).set(off_calendar, "out of range")
    return column
