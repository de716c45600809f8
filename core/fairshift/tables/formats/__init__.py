"""The kinds of file. Each gives batches of rows under their column names, in whatever types the file itself has."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.context import ReadContext
from fairshift.tables.formats.archive import out_of_zip
from fairshift.tables.formats.delimited import csv_batches
from fairshift.tables.formats.parquet import parquet_batches
from fairshift.tables.formats.records import json_batches
from fairshift.tables.formats.signatures import binary_format, text_format
from fairshift.tables.formats.statistical import PACKAGES, statistical_batches
from fairshift.tables.formats.streams import check_size, encoding_of, head_of, note_encoding
from fairshift.tables.formats.workbook import workbook_batches
from fairshift.tables.options import FORMAT_NAMES, Format

Source = Callable[[], Iterator[pl.DataFrame]]

_TEXTS, _WORKBOOKS = {"csv", "json", "jsonl"}, {"xlsx", "xls"}
_LAYOUT_OPTIONS = ("header", "columns", "skip_rows", "skip_after_header", "skip_footer", "keep_empty")
_OWN_OPTIONS = {"separator": {"csv"}, "sheet": _WORKBOOKS, "encoding": _TEXTS | PACKAGES.keys() - {"por"}} | {
    option: {"csv", *_WORKBOOKS} for option in _LAYOUT_OPTIONS
}


@contextmanager
def open_source(context: ReadContext) -> Iterator[Source]:
    """A function that goes through the file's rows, from the start each time that it is called."""
    check_size(context)
    with out_of_zip(context):
        yield _source(context)


def _source(context: ReadContext) -> Source:
    if not (head := head_of(context.path)):
        raise InputError("empty_file", "The file is empty. Give a table with a header and at least one row.")
    kind, encoding = _stated_format(context, binary_format(head)), ""
    if kind is None or kind in _TEXTS:
        encoding = context.options.encoding or encoding_of(context.path)
        kind = kind or text_format(head, encoding)
    context.note("format", f"The format is {FORMAT_NAMES[kind]}.", option="format", routine=True)
    for option, kinds in _OWN_OPTIONS.items():
        if kind not in kinds and getattr(context.options, option) is not None:
            message = f"The option {option} does not apply to {FORMAT_NAMES[kind]}. Leave it out."
            raise InputError("invalid_option", message, field=option)
    if kind == "parquet":
        return partial(parquet_batches, context)
    if kind in _WORKBOOKS:
        return workbook_batches(context, kind)
    if kind in PACKAGES:
        return partial(statistical_batches, context, kind)
    note_encoding(context, encoding)
    return partial(csv_batches if kind == "csv" else json_batches, context, encoding)


def _stated_format(context: ReadContext, found: Format | None) -> Format | None:
    """Workbooks often have each other's extension, so either name will do for both."""
    stated = context.options.format
    if stated is None or stated == found or {stated, found} == _WORKBOOKS:
        return found
    if found is None and stated in _TEXTS:
        return stated
    what = f"is {FORMAT_NAMES[found]}, not" if found else "does not begin as"
    message = f"The file {what} {FORMAT_NAMES[stated]}{'' if found else ' does'}. Leave the option format out."
    raise InputError("unreadable_file", message, field="format")
