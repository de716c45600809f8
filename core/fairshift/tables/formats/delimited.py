"""CSV in any dialect.

Polars parses each block of lines that is plainly well formed. It pads short rows in silence and gives no line
numbers, so any other block, and the head of the file, goes through the slower `csv` module.
"""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.cells import BLANKS
from fairshift.tables.context import ReadContext
from fairshift.tables.formats.grid import LENGTH, LINE, RowBlock, data_rows
from fairshift.tables.formats.layout import HEAD_ROWS, Row, find_layout
from fairshift.tables.formats.separators import Separator, find_separator
from fairshift.tables.formats.streams import open_text

BLOCK_CHARS = 4 * 2**20  # parsed at a time: enough for Polars to be quick, and small beside the machine's memory
_SLOW_CELLS = 500_000  # that the `csv` module turns into Python strings at a time, some tens of megabytes
_SEPARATOR_SAMPLE_CHARS = 2**20  # holds the rows that the separator is told from, even at 2,000 columns
# The search for the first rows gives up at these, so that huge rows or endless blank lines cannot hold it up.
_MAX_HEAD_CHARS = 16 * 2**20
_MAX_HEAD_LINES = 2**20
_LEAST_HEAD_ROWS = 3  # a title, a header and a row of data
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\n\x80-\U0010ffff])"?\n', re.IGNORECASE)


class _LineReader:
    """The lines of a text, counted, and none of them longer than the limit."""

    def __init__(self, context: ReadContext, text: IO[str]) -> None:
        self.count = 0
        self.pending: list[str] = []  # read from the text but not yet handed out, last first
        self._limits = context.limits
        self._text = text

    def next(self) -> str:
        line = self.pending.pop() if self.pending else self._text.readline(self._limits.max_row_bytes + 1)
        self.count += bool(line)
        self._limits.check_row(len(line), f"Line {self.count}")
        return line

    def skip_to(self, line: int) -> None:
        while self.count < line - 1 and self.next():
            pass

    def block(self) -> str:
        """Many whole lines at once. The caller counts them, or puts them back."""
        block = self._text.read(BLOCK_CHARS)
        rest = self._text.readline(self._limits.max_row_bytes + 1) if block and block[-1] != "\n" else ""
        return block + rest

    def put_back(self, block: str) -> None:
        self.pending = re.findall(r"[^\n]*\n|[^\n]+", block)[::-1]


def csv_batches(context: ReadContext, encoding: str) -> Iterator[pl.DataFrame]:
    with open_text(context, encoding) as text:
        start = text.read(_SEPARATOR_SAMPLE_CHARS)
    first_line = 1 + (context.options.skip_rows or 0)
    declared = _SEPARATOR_LINE.match(start)
    if declared and context.options.skip_rows is None:
        first_line = 2
    sample = start.split("\n", first_line + HEAD_ROWS)[first_line - 1 : first_line + HEAD_ROWS]
    separator = find_separator(sample, context.options.separator or (declared[1] if declared else None))
    context.decimal_point_is_customary = separator.mark in ", "
    context.is_all_text = True
    context.note("separator", f"The separator is {separator.name}.", option="separator", routine=True)

    with open_text(context, encoding) as text:
        lines = _LineReader(context, text)
        lines.skip_to(first_line)
        layout = find_layout(context, list(_head(context, lines, separator)))
    with open_text(context, encoding) as text:
        lines = _LineReader(context, text)
        lines.skip_to(layout.first_line)
        yield from data_rows(context, layout, _blocks(context, lines, separator, len(layout.names)))


def _head(context: ReadContext, lines: _LineReader, separator: Separator) -> Iterator[Row]:
    found = size = 0
    for row in _rows(context, lines, separator):
        context.limits.check_shape(0, len(row.cells) - 1)
        if "".join(row.cells).strip(BLANKS):
            yield row
            found, size = found + 1, size + sum(map(len, row.cells))
        if (
            found == HEAD_ROWS
            or (found >= _LEAST_HEAD_ROWS and size > _MAX_HEAD_CHARS)
            or lines.count > _MAX_HEAD_LINES
        ):
            return


def _rows(context: ReadContext, lines: _LineReader, separator: Separator) -> Iterator[Row]:
    """Rows by the `csv` module, which forgives a stray quote unless it would swallow the lines after it."""
    mark = re.escape(separator.mark)
    cell = rf'(?: *+"(?:[^"]++|"")*+" *|(?! *")[^{mark}\n]*+)'
    well_quoted = re.compile(rf"{cell}(?:{mark}{cell})*+\n?")
    taken: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        while line := lines.next():
            size = len(line) + (size if taken else 0)
            context.limits.check_row(size, f"The row that reaches line {lines.count}")
            taken.append(line)
            yield line
        if taken:
            raise csv.Error

    first = lines.count + 1
    try:
        for cells in separator.split(feed()):
            if len(taken) > 1 and not well_quoted.fullmatch("".join(taken)):
                raise csv.Error
            named = separator.in_runs or taken[0].startswith('"')
            taken.clear()
            yield Row(line=first, cells=cells, height=lines.count + 1 - first, may_have_name=named)
            first = lines.count + 1
    except csv.Error:
        message = (
            f"Line {first} opens a quote that is not closed, or has a cell of over {csv.field_size_limit():,} "
            'characters. Close the quote, and write a quote inside a cell as "".'
        )
        raise InputError("unclosed_quote", message) from None


def _blocks(context: ReadContext, lines: _LineReader, separator: Separator, width: int) -> Iterator[RowBlock]:
    while text := lines.block():
        if not separator.in_runs and (block := _quick_block(context, text, lines.count + 1, separator.mark, width)):
            lines.count += block.rows.height + block.blank_lines
            yield block
            continue
        lines.put_back(text)
        rows = _rows(context, lines, separator)
        while lines.pending:
            some = []
            for row in islice(rows, _SLOW_CELLS // width + 1):
                some.append(row)
                if not lines.pending:
                    break
            yield _block_of(some, width, keep_blank=bool(context.options.keep_empty) and width == 1)


def _quick_block(context: ReadContext, text: str, first_line: int, separator: str, width: int) -> RowBlock | None:
    """The block by Polars, if each line is empty or a whole row of the right length with tidy quotes."""
    if context.options.keep_empty and width == 1:
        return None
    every = pl.Series("text", [text.removesuffix("\n")]).str.split("\n").explode().fill_null("").to_frame()
    lines = every.with_columns(pl.int_range(first_line, first_line + pl.len()).alias(LINE)).filter(pl.col("text") != "")
    bare = lines["text"]
    if (bare.str.len_bytes() > context.limits.max_row_bytes).any():
        return None
    if '"' in text:
        mark = rf"\x{ord(separator):02x}"
        cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
        if not bare.str.contains(f"^{cell}(?:{mark}{cell})*$").all():
            return None
        bare = bare.str.replace_all('"[^"]*"', "")
    if (bare.str.count_matches(separator, literal=True) != width - 1).any():
        return None
    schema = {str(index): pl.String for index in range(width)}
    content = text if lines.height == every.height else lines["text"].str.join("\n")[0]
    rows = pl.DataFrame(schema=schema)
    if content:
        # The empty first line keeps Polars from taking the first bytes for a compressed file or a byte-order mark.
        rows = pl.read_csv(f"\n{content}".encode(), has_header=False, skip_lines=1, separator=separator, schema=schema)
    if rows.height != lines.height:
        return None
    lengths = pl.repeat(width, rows.height, dtype=pl.Int64, eager=True).alias(LENGTH)
    return RowBlock(rows=rows.hstack([lines[LINE], lengths]), blank_lines=every.height - lines.height)


def _block_of(rows: list[Row], width: int, *, keep_blank: bool) -> RowBlock:
    kept = [
        row for row in rows if keep_blank or (row.cells and len(row.cells) == width) or "".join(row.cells).strip(BLANKS)
    ]
    padded = [row.cells if len(row.cells) == width else (row.cells + [""] * width)[:width] for row in kept]
    columns = list(zip(*padded, strict=True)) or [()] * width
    frame = pl.DataFrame(
        [pl.Series(str(index), cells, dtype=pl.String) for index, cells in enumerate(columns)]
        + [pl.Series(LINE, [row.line for row in kept], dtype=pl.Int64)]
        + [pl.Series(LENGTH, [len(row.cells) or 1 for row in kept], dtype=pl.Int64)]
    )
    return RowBlock(rows=frame, blank_lines=len(rows) - len(kept))
