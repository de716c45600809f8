"""The kinds of file. Each gives batches of rows under their column names, in whatever types the file itself has."""

from collections.abc import Generator, Iterator
from functools import partial

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.context import ReadContext
from fairshift.tables.formats.archive import head_of, unpacked
from fairshift.tables.formats.delimited import csv_batches
from fairshift.tables.formats.native import read_in_child
from fairshift.tables.formats.records import json_batches
from fairshift.tables.formats.signatures import binary_format, text_format
from fairshift.tables.formats.statistical import PACKAGES, parse_statistical
from fairshift.tables.formats.text import encoding_of
from fairshift.tables.formats.workbook import workbook_batches
from fairshift.tables.options import FORMAT_NAMES, Format

_TEXTS, _WORKBOOKS = {"csv", "json", "jsonl"}, {"xlsx", "xls"}
_LAYOUT_OPTIONS = ("header", "columns", "skip_rows", "skip_after_header", "skip_footer", "keep_empty")
_OWN_OPTIONS = {"separator": {"csv"}, "sheet": _WORKBOOKS, "encoding": _TEXTS | PACKAGES.keys() - {"por"}} | {
    option: {"csv", *_WORKBOOKS} for option in _LAYOUT_OPTIONS
}


def file_batches(context: ReadContext) -> Generator[pl.DataFrame, None, None]:
    """The file's rows, at least one, for as long as they are within the limits."""
    rows, names = 0, set()
    with unpacked(context):
        for batch in _batches(context):
            rows += batch.height
            names.update(batch.columns)
            context.limits.check_shape(rows, len(names - context.unnamed))
            if batch.height:
                yield batch
    if not rows or not names:
        raise InputError("no_rows.in_file")


def _batches(context: ReadContext) -> Iterator[pl.DataFrame]:
    if not (head := head_of(context.path)):
        raise InputError("empty_file.no_bytes")
    kind, encoding = _stated_format(context, binary_format(head)), ""
    if kind is None or kind in _TEXTS:
        encoding = context.options.encoding or encoding_of(context.path)
        kind = kind or text_format(head, encoding)
    context.note("format", option="format", routine=True, name=FORMAT_NAMES[kind])
    for option, kinds in _OWN_OPTIONS.items():
        if kind not in kinds and getattr(context.options, option) is not None:
            raise InputError("invalid_option.not_for_format", field=option, option=option, name=FORMAT_NAMES[kind])
    if kind == "parquet":
        return read_in_child(_parse_parquet, context, kind)
    if kind in _WORKBOOKS:
        return workbook_batches(context, kind)
    if kind in PACKAGES:
        return read_in_child(partial(parse_statistical, kind), context, kind)
    guessed = context.options.encoding is None and not encoding.startswith("utf")
    context.note("encoding", option="encoding", routine=not guessed, name=encoding, guessed=guessed)
    return csv_batches(context, encoding) if kind == "csv" else json_batches(context, encoding)


def _parse_parquet(context: ReadContext) -> Iterator[pl.DataFrame]:
    from fairshift.tables.formats.parquet import parse_parquet  # only the child needs Arrow's library in its memory

    return parse_parquet(context)


def _stated_format(context: ReadContext, found: Format | None) -> Format | None:
    """Workbooks often have each other's extension, so either name will do for both."""
    stated = context.options.format
    if stated is None or stated == found or {stated, found} == _WORKBOOKS:
        return found
    if found is None and stated in _TEXTS:
        return stated
    name = found and FORMAT_NAMES[found]
    raise InputError("unreadable_file.other_format", field="format", found=name, stated=FORMAT_NAMES[stated])
