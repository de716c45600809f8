"""The kinds of file. Each gives batches of rows under their column names, in whatever types the file itself has."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.context import ReadContext, not_a_table
from fairshift.tables.formats.delimited import csv_batches
from fairshift.tables.formats.parquet import parquet_batches
from fairshift.tables.formats.records import json_batches
from fairshift.tables.formats.streams import check_size, encoding_of, head_of, note_encoding
from fairshift.tables.formats.workbook import xlsx_batches
from fairshift.tables.options import Format

Source = Callable[[], Iterator[pl.DataFrame]]

_NAMES = {"csv": "CSV", "xlsx": "xlsx", "parquet": "Parquet", "json": "JSON", "jsonl": "JSON Lines"}
_LAYOUT_OPTIONS = ("header", "columns", "skip_rows", "skip_after_header", "skip_footer", "keep_empty")
_OWN_OPTIONS = {"separator": {"csv"}, "sheet": {"xlsx"}, "encoding": {"csv", "json", "jsonl"}} | {
    option: {"csv", "xlsx"} for option in _LAYOUT_OPTIONS
}
_NOT_TABLES: dict[bytes | tuple[bytes, ...], str] = {
    b"%PDF-": "a PDF document",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook (xls), or one with a password",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF89a"): "a picture",
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a"): "an archive other than gzip",
    b"SQLite format 3": "an SQLite database",
    b"ARROW1": "an Arrow file",
    b"{\\rtf": "an RTF document",
}
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_BINARY_SHARE = 0.01  # of control characters: text has next to none, and random bytes have 8%
_NAME_CHARS = 8  # zero bytes pad the cells of some exports, but never the start of the first column's name
_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html|table)", re.IGNORECASE)
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\[\]{"]|[-0-9.]+\s*[,\]]|$))')
_JSON_BELOW_REMARKS = re.compile(r'(?:(?:```|//|#)[^\n]*+\s*+)+\[?\s*\{\s*"')  # to be refused as JSON, not read as CSV
_JSON_LINES = re.compile(r"\s*\{.*\}\s*[\r\n]\s*\{")


def open_source(context: ReadContext) -> Source:
    """A function that goes through the file's rows, from the start each time that it is called."""
    if not (head := head_of(context.path)):
        raise InputError("empty_file", "The file is empty. Give a table with a header and at least one row.")
    check_size(context)
    kind = context.options.format or _binary_format(head)
    encoding = ""
    if kind not in ("parquet", "xlsx"):
        encoding = context.options.encoding or encoding_of(context.path)
        kind = kind or _text_format(head, encoding)
    context.note("format", f"The format is {_NAMES[kind]}.", option="format", routine=True)
    for option, kinds in _OWN_OPTIONS.items():
        if kind not in kinds and getattr(context.options, option) is not None:
            message = f"The option {option} does not apply to {_NAMES[kind]}. Leave it out."
            raise InputError("invalid_option", message, field=option)
    if kind == "parquet":
        return partial(parquet_batches, context)
    if kind == "xlsx":
        return xlsx_batches(context)
    note_encoding(context, encoding)
    return partial(csv_batches if kind == "csv" else json_batches, context, encoding)


def _binary_format(head: bytes) -> Format | None:
    """The format that the first bytes announce; None for text."""
    if head.startswith(b"PAR1") and not head[4:5].isalnum() and head[4:5] not in b",;|\t\r\n_ ":
        return "parquet"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "xlsx"
    for start, what in _NOT_TABLES.items():
        if head.startswith(start):
            raise not_a_table(what)
    return None


def _text_format(head: bytes, encoding: str) -> Format:
    try:
        text = head.decode(encoding, "replace").lstrip("\ufeff")
    except UnicodeError:
        return "csv"  # reading it will say what is wrong
    if len(_CONTROL.findall(text)) > _BINARY_SHARE * len(text) or "\0" in text[:_NAME_CHARS]:
        raise not_a_table("binary data")
    if _MARKUP.match(text):
        raise not_a_table("an HTML or XML document")
    if _JSON_LINES.match(text):
        return "jsonl"
    return "json" if _JSON.match(text) or _JSON_BELOW_REMARKS.match(text) else "csv"
