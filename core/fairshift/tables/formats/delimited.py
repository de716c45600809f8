"""CSV in any dialect.

Polars parses each block of lines that is plainly well formed. It pads short rows in silence and gives no line
numbers, so any other block, and the head of the file, goes through the slower `csv` module.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import IO

import polars as pl

from fairshift.errors import InputError, LimitError
from fairshift.tables.cells import BLANKS
from fairshift.tables.context import ReadContext
from fairshift.tables.formats.grid import LENGTH, LINE, RowBlock, data_rows
from fairshift.tables.formats.layout import HEAD_ROWS, Row, find_layout, usual_width
from fairshift.tables.formats.text import open_text
from fairshift.tables.numbers import is_number

BLOCK_CHARS = 4 * 2**20  # parsed at a time: enough for Polars to be quick, and small beside the machine's memory
_SLOW_CELLS = 500_000  # that the `csv` module turns into Python strings at a time, some tens of megabytes
_SEPARATOR_SAMPLE_CHARS = 2**20  # holds the rows that the separator is told from, even at 2,000 columns
# The search for the first rows gives up at these, so that huge rows or endless blank lines cannot hold it up.
_MAX_HEAD_CHARS = 16 * 2**20
_MAX_HEAD_LINES = 2**20
_LEAST_HEAD_ROWS = 3  # a title, a header and a row of data
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\n\x80-\U0010ffff])"?\n', re.IGNORECASE)

_SEPARATORS = ("\t", ";", "|", ",")  # the first wins a tie
# Text has spaces of its own, so they are taken for separators only if they cut nearly every line alike.
_SPACED_SHARE = 0.8
_LEAST_WORD_COLUMNS = 3  # of a table without numbers: two words on every line may be a column of full names


@dataclass(frozen=True, kw_only=True)
class _Separator:
    mark: str
    in_runs: bool = False
    """Any run of spaces and tabs is one separator, as in columns that are lined up."""

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.in_runs:
            lines = (line.replace("\t", " ").rstrip(" \n") + "\n" for line in lines)
        return csv.reader(lines, delimiter=self.mark, skipinitialspace=self.in_runs or self.mark != " ")


class _LineReader:
    """The lines of a text, counted, and none of them longer than the limit."""

    def __init__(self, context: ReadContext, text: IO[str], first_line: int) -> None:
        self.count = 0
        self.pending: list[str] = []  # read from the text but not yet handed out, last first
        self._longest = context.limits.max_row_bytes
        self._text = text
        while self.count < first_line - 1 and self.next():
            pass

    def next(self) -> str:
        line = self.pending.pop() if self.pending else self._text.readline(self._longest + 1)
        self.count += bool(line)
        if len(line) > self._longest:
            raise LimitError("row_too_long.csv", line=self.count, limit=self._longest, one_line=True)
        return line

    def block(self) -> str:
        """Many whole lines at once. The caller counts them, or puts them back."""
        block = self._text.read(BLOCK_CHARS)
        rest = self._text.readline(self._longest + 1) if block and block[-1] != "\n" else ""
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
    separator = _find_separator(sample, context.options.separator or (declared[1] if declared else None))
    context.decimal_point_is_customary = separator.mark in ", "
    context.is_all_text = True
    context.note("separator", option="separator", routine=True, mark=separator.mark, in_runs=separator.in_runs)

    with open_text(context, encoding) as text:
        layout = find_layout(context, list(_head(context, _LineReader(context, text, first_line), separator)))
    with open_text(context, encoding) as text:
        lines = _LineReader(context, text, layout.first_line)
        yield from data_rows(context, layout, _blocks(context, lines, separator, len(layout.names)))


def _head(context: ReadContext, lines: _LineReader, separator: _Separator) -> Iterator[Row]:
    found = size = 0
    for row in _rows(context, lines, separator):
        context.limits.check_shape(0, len(row.cells) - 1)
        if "".join(row.cells).strip(BLANKS):
            yield row
            found, size = found + 1, size + sum(map(len, row.cells))
        is_huge = found >= _LEAST_HEAD_ROWS and size > _MAX_HEAD_CHARS
        if found == HEAD_ROWS or is_huge or lines.count > _MAX_HEAD_LINES:
            return


def _rows(context: ReadContext, lines: _LineReader, separator: _Separator) -> Iterator[Row]:
    """Rows by the `csv` module, which forgives a stray quote unless it would swallow the lines after it."""
    mark = re.escape(separator.mark)
    cell = rf'(?: *+"(?:[^"]++|"")*+" *|(?! *")[^{mark}\n]*+)'
    well_quoted = re.compile(rf"{cell}(?:{mark}{cell})*+\n?")
    taken: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        while line := lines.next():
            size = len(line) + (size if taken else 0)
            if size > (limit := context.limits.max_row_bytes):
                raise LimitError("row_too_long.csv", line=lines.count, limit=limit, one_line=False)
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
        raise InputError("unclosed_quote", line=first, longest=csv.field_size_limit()) from None


def _blocks(context: ReadContext, lines: _LineReader, separator: _Separator, width: int) -> Iterator[RowBlock]:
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


def _find_separator(lines: list[str], stated: str | None) -> _Separator:
    """The one that cuts the most of a file's first lines into equally many cells."""
    if stated:
        return _spaces(lines) if stated == " " else _Separator(mark=stated)
    counts = {each: len(_even_rows(lines, each)) for each in (_Separator(mark=mark) for mark in _SEPARATORS)}
    best = max(counts, key=counts.__getitem__) if any(counts.values()) else _Separator(mark=",")
    rows = _even_rows(lines, spaces := _spaces(lines))
    return spaces if len(rows) > counts[best] and _is_spaced_table(rows, lines) else best


def _spaces(lines: list[str]) -> _Separator:
    """Where one space is the separator, two of them have an empty cell between them."""
    single, runs = _Separator(mark=" "), _Separator(mark=" ", in_runs=True)
    rows = _even_rows(lines, single)
    return single if rows and all(rows[0][1:]) and len(rows) > len(_even_rows(lines, runs)) else runs


def _even_rows(lines: list[str], separator: _Separator) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # the rows before a fault are evidence enough
        rows.extend(separator.split(lines))
    width = usual_width(rows)
    return [cells for cells in rows if len(cells) == width > 1]


def _is_spaced_table(rows: list[list[str]], lines: list[str]) -> bool:
    """A column of full names, or of amounts such as 1 200, is no table: its header is not cut as its cells are."""
    filled = [line for line in lines if line.strip()]
    if len(rows) < max(2, _SPACED_SHARE * (len(filled) - 1)) or len(filled[0].split()) == 1:
        return False
    if any(cell.endswith(_SEPARATORS) for cell in rows[-1]):
        return False
    if len(rows) == len(filled) and len(rows[0]) >= _LEAST_WORD_COLUMNS:
        return True
    return any(sum(map(is_number, column)) > len(column) / 2 for column in zip(*rows[1:], strict=True))
