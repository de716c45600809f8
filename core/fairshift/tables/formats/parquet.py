"""Parquet, which is parsed in a child process."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fairshift.tables.context import ReadContext
from fairshift.tables.formats.child import read_in_child
from fairshift.tables.formats.streams import unpacked


def parquet_batches(context: ReadContext) -> Iterator[pl.DataFrame]:
    with unpacked(context.path) as path:
        yield from read_in_child(_parse, context, path, kind="Parquet", size=path.stat().st_size)


def _parse(context: ReadContext, path: Path) -> Iterator[pl.DataFrame]:
    from fairshift.tables.formats.parquet_parser import parse  # only the child needs Arrow's library in its memory

    return parse(context, path)
