"""Parsing Parquet: by Polars, or by Arrow's own library for a file with a type that Polars cannot hold."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
from arro3.core import Array, DataType
from arro3.io import read_parquet

from fairshift.tables.cells import as_categories, text_bytes, unsupported_column
from fairshift.tables.context import ReadContext
from fairshift.tables.formats.native import plain
from fairshift.tables.formats.signatures import damaged
from fairshift.tables.names import column_key

_BATCH_CELLS = 1_000_000  # some tens of megabytes: large enough for Polars to be quick
_PANDAS_INDEX = "__index_level_"
_LOCAL_TIME_CHARS = len("2024-01-31T09:30:00")
# Spark's INT96 timestamps pass for nanoseconds, which in 64 bits reach only from 1677 to 2262.
_NANOSECONDS, _MICROSECONDS = pl.Datetime("ns", None), pl.Datetime("us")


def parse_parquet(context: ReadContext) -> Iterator[pl.DataFrame]:
    path = context.path
    stored = _arrow_types(path)
    coded = {name for name, kind in stored.items() if DataType.is_dictionary(kind)}
    needs_arrow = any(map(_is_beyond_polars, stored.values()))
    expanded = 0
    for batch in _by_arrow(context, path) if needs_arrow else _by_polars(context, path):
        # Cells share one copy of a repeated text until they are worked on, so count before that.
        expanded += text_bytes(batch)
        context.limits.check_bytes(expanded)
        names = context.distinct_names([" ".join(name.split()) for name in batch.columns])
        columns = zip(names, batch, strict=True)
        yield pl.DataFrame({name: _typed(context, each.alias(name), each.name in coded) for name, each in columns})


def _arrow_types(path: Path) -> dict[str, DataType]:
    """None for a file with 128-bit integers, which only Polars writes and reads."""
    try:
        schema = read_parquet(path).schema
    except BaseException:  # a Rust panic is no Exception; if the file is damaged, Polars will find that too
        return {}
    return dict(zip(schema.names, schema.types, strict=True))


def _scan(path: Path, schema: dict[str, pl.DataType] | None = None) -> pl.LazyFrame:
    """Given a schema, those columns alone."""
    casts = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
    return pl.scan_parquet(
        path, glob=False, hive_partitioning=False, schema=schema, extra_columns="ignore", cast_options=casts
    )


def _by_polars(context: ReadContext, path: Path) -> Iterator[pl.DataFrame]:
    schema = _scan(path).collect_schema()
    scan = _scan(path, {name: _MICROSECONDS if dtype == _NANOSECONDS else dtype for name, dtype in schema.items()})
    rows = scan.select(pl.len()).collect().item()  # from the footer alone
    context.limits.check_shape(rows, len(schema))
    usable = [place for place, (name, dtype) in enumerate(schema.items()) if _is_usable(context, name, dtype)]
    for batch in scan.select(pl.nth(usable)).collect_batches(chunk_size=_BATCH_CELLS // max(len(usable), 1) + 1):
        rows -= batch.height
        yield batch
    if rows and usable:
        raise damaged("Parquet")


def _by_arrow(context: ReadContext, path: Path) -> Iterator[pl.DataFrame]:
    schema = read_parquet(path).schema
    names, start = schema.names, 0
    context.limits.check_shape(0, len(names))
    # Arrow's library cannot be asked for another unit, and wraps a far date round, so Polars reads those columns.
    naive = [name for name, kind in zip(names, schema.types, strict=True) if kind == DataType.timestamp("ns")]
    for batch in read_parquet(path, batch_size=_BATCH_CELLS // len(names) + 1):
        columns = {name: _series(array).alias(name) for name, array in zip(names, batch.columns, strict=True)}
        if naive:
            columns |= _scan(path, dict.fromkeys(naive, _MICROSECONDS)).slice(start, batch.num_rows).collect().to_dict()
        start += batch.num_rows
        yield pl.DataFrame([each for each in columns.values() if _is_usable(context, each.name, each.dtype)])


def _is_usable(context: ReadContext, name: str, dtype: pl.DataType) -> bool:
    if name.startswith(_PANDAS_INDEX):
        context.note("left_out.index", column=name)
        return False
    if dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null):
        return True
    if context.wanted and column_key(name) in context.wanted:
        raise unsupported_column(name)
    context.note("left_out.nested", column=name)
    return False


def _is_beyond_polars(stored: DataType) -> bool:
    """Decimals of over 38 digits, and times in a zone that is an offset, such as +05:30, and has no name."""
    return DataType.is_decimal256(stored) or (DataType.is_timestamp(stored) and (stored.tz or "")[:1] in ("+", "-"))


def _series(array: Array) -> pl.Series:
    if not _is_beyond_polars(array.type):
        return pl.Series(array)
    text = pl.Series(array.cast(DataType.string()))
    if DataType.is_timestamp(array.type):  # the text has the zone's own time, whose day is the one that counts
        return text.str.head(_LOCAL_TIME_CHARS).str.to_datetime("%Y-%m-%dT%H:%M:%S")
    return text.cast(pl.Float64) if text.str.contains(".", literal=True).any() else text


def _typed(context: ReadContext, column: pl.Series, is_coded: bool) -> pl.Series:
    """Polars gives categories that are numbers as plain numbers."""
    if not (is_coded and column.dtype.is_numeric()):
        return plain(column)
    if column.dtype.is_integer():
        context.note("integer_categories", column=column.name, option="types", routine=True)
    return as_categories(column).cast(pl.Categorical)
