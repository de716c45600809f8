"""From the cells of a CSV file or a sheet to data rows: empty rows, footers and ragged rows are dealt with here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.cells import BLANKS, first_true
from fairshift.tables.context import ReadContext, counted
from fairshift.tables.formats.footers import ends_in_applicant, ends_in_footer
from fairshift.tables.formats.layout import Layout

LINE, LENGTH = "line", "length"
_FOOTER_ROWS = 10  # the most that are taken for a footer unasked: a few totals, a row count and a source
_SHEET_ROWS = 2**20  # a spreadsheet may export this many empty rows below a small table


@dataclass(frozen=True, kw_only=True)
class RowBlock:
    rows: pl.DataFrame
    """Text columns "0", "1" and so on, each row's LINE in the file, and its LENGTH in cells before any padding."""
    blank_lines: int = 0


def data_rows(context: ReadContext, layout: Layout, blocks: Iterable[RowBlock]) -> Iterator[pl.DataFrame]:
    """The rows under their names. The last few are held back until it is known whether they are a footer."""
    cells = [str(index) for index in range(len(layout.names))]
    names = context.distinct_names(_with_numbered_gaps(context, layout.names))
    holds_any = pl.any_horizontal(pl.col(cells).str.strip_chars(BLANKS) != "").fill_null(False)
    footer_rows = _FOOTER_ROWS if context.options.skip_footer is None else context.options.skip_footer
    held, released, empty = None, 0, 0

    def release(rows: pl.DataFrame) -> pl.DataFrame:
        if (index := first_true(rows[LENGTH] != len(cells))) is not None:
            raise _ragged(context, rows[LINE][index], rows[LENGTH][index], len(cells), released + index + 1)
        return rows.select(cells).rename(dict(zip(cells, names, strict=True)))

    for block in blocks:
        rows = block.rows
        if not context.options.keep_empty and rows["0"].str.strip_chars(BLANKS).fill_null("").eq("").any():
            rows = rows.filter(holds_any | (pl.col(LENGTH) > len(cells)))
        empty += block.blank_lines + block.rows.height - rows.height
        context.limits.check_shape(max(empty - _SHEET_ROWS, 0), len(cells) - 1)
        if held is not None and held.height > footer_rows and rows.height:
            ready, held = held.head(held.height - footer_rows), held.tail(footer_rows)
            yield release(ready)
            released += ready.height
        held = rows if held is None else pl.concat([held, rows])
    if empty:
        context.note("empty_rows", f"Skipped {counted(empty, 'empty row')}.", option="keep_empty")
    if held is not None:
        yield release(held.head(held.height - _footer_length(context, held, names, released)))


def _with_numbered_gaps(context: ReadContext, names: list[str]) -> list[str]:
    taken = {name.casefold() for name in names}
    numbered = list(names)
    for index in (index for index, name in enumerate(names) if not name):
        stand_in = f"column_{index + 1}"
        numbered[index] = stand_in + "_" * (stand_in in taken)
        context.unnamed.add(numbered[index])
    context.index_names = set(numbered[: next((index for index, name in enumerate(names) if name), 0)])
    return numbered


def _footer_length(context: ReadContext, rows: pl.DataFrame, names: list[str], above: int) -> int:
    """`above` counts the data rows before these."""
    length = context.options.skip_footer
    if length is None:
        length, context.may_end_in_sums = 0, True
        while length < min(_FOOTER_ROWS, rows.height - 1):
            rest = rows[: rows.height - length, : len(names)]
            is_whole = rows[LENGTH][rest.height - 1] == len(names)
            if not ends_in_footer(rest) or (is_whole and ends_in_applicant(context, rest, names, above + rest.height)):
                break
            length += 1
    if length := min(length, rows.height):
        message = f"Skipped {counted(length, 'row')} from line {rows[LINE][-length]} on, as totals or a footer."
        context.note("footer", message, option="skip_footer")
    return length


def _ragged(context: ReadContext, line: int, length: int, width: int, row: int) -> InputError:
    remedy = "Put quotes around cells that hold the separator" if length > width else "Fill in the missing separators"
    if options := context.not_given("separator", "skip_rows", "skip_footer"):
        remedy += f", or set the option {' or '.join(options)}"
    message = f"The rows are ragged: line {line} has {counted(length, 'cell')}, but the table has {width}. {remedy}."
    return InputError("ragged_row", message, row=row)
