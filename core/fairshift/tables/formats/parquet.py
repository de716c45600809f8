"""Parquet."""

from collections.abc import Iterator

import polars as pl

from fairshift.tables.cells import is_text, unsupported_column
from fairshift.tables.context import ReadContext, native_faults
from fairshift.tables.formats.parquet_size import check_parquet
from fairshift.tables.formats.streams import unpacked
from fairshift.tables.names import column_key

_BATCH_CELLS = 1_000_000
_DAY_MILLISECONDS = 86_400_000
_TICKS = {"ms": 1, "us": 10**3, "ns": 10**6}
_CALENDAR = (-719_162, 2_932_897)  # the years 1 to 9999, in days since 1970
_PANDAS_INDEX = "__index_level_"


def parquet_batches(context: ReadContext) -> Iterator[pl.DataFrame]:
    with unpacked(context.path) as path:
        check_parquet(path, context.limits)
        with native_faults("Parquet", OSError, UnicodeError):
            scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
            schema = scan.collect_schema()
            usable = [name for name, dtype in schema.items() if _is_usable(context, name, dtype)]
            names = context.distinct_names([" ".join(name.split()) for name in usable])
            scan = scan.select(
                pl.nth(schema.names().index(old)).alias(new) for old, new in zip(usable, names, strict=True)
            )
            text_bytes = 0
            for batch in scan.collect_batches(chunk_size=_BATCH_CELLS // max(len(names), 1) + 1):
                batch = pl.DataFrame({column.name: _plain(column) for column in batch})
                # Cells share one copy of a repeated text until they are worked on, so this is measured in time.
                text_bytes += sum(_text_bytes(column) for column in batch if is_text(column))
                context.limits.check_bytes(text_bytes)
                yield batch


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
        per_day = _DAY_MILLISECONDS * _TICKS[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
        off_calendar = ~(column.to_physical() / per_day).is_between(*_CALENDAR, closed="left").fill_null(True)
        if off_calendar.any():  # a database's "infinity", say: as text, it is reported like any stray word
            return column.set(off_calendar, None).dt.date().cast(pl.String).set(off_calendar, "out of range")
    return column


def _text_bytes(column: pl.Series) -> int:
    lengths = column.str.len_bytes() if column.dtype == pl.String else column.cat.len_bytes()
    return int(lengths.cast(pl.Int64).sum())
