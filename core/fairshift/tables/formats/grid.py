"""From the cells of a CSV file or a sheet to data rows.

Empty and ragged rows are dealt with here, and footers: the lines below a table that hold totals, counts and remarks.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.cells import BLANKS, first_true, means_missing, trimmed
from fairshift.tables.context import ReadContext
from fairshift.tables.dates import is_date
from fairshift.tables.formats.layout import Layout, is_value
from fairshift.tables.names import column_key
from fairshift.tables.numbers import MARKS, exact_text, is_number, parse_numbers

LINE, LENGTH = "line", "length"
_FOOTER_ROWS = 10  # the most that are taken for a footer unasked: a few totals, a row count and a source
_SHEET_ROWS = 2**20  # a spreadsheet may export this many empty rows below a small table

_TOTALS = "(?:grand |net |overall |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis)"
_TOTAL = re.compile(rf"{_TOTALS} ?:?", re.IGNORECASE)
# A company's name may begin so too, so these need more evidence.
_SUMMARY = re.compile(
    rf"(?:{_TOTALS}|average|mean|median|count|number of|no\. of|rows?|records?|trailer|end of|eof|sources?|notes?"
    r"|(?:report )?(?:exported|generated|printed|created)|confidential|copyright|[0-9,.]+ (?:rows|records))\b"
    r"|[©*#]|[^:]+: +[^0-9 ]{0,4} ?[0-9][0-9,. ]*%?$",  # the last is a caption with its figure
    re.IGNORECASE,
)
_END_OF_EXPORT = re.compile(r"```|\x1a|\(\d+ rows?(?: affected)?\)|\d+ rows? selected\.?")
_RULED = re.compile(r"[-=_ ]{3,}")
_COMPARED_ROWS = 50  # above a line, that tell what its columns hold; far more than a footer has
_SENTENCE_WORDS = 3
_LEAST_SUMMED = 5  # amounts: with fewer, a last row may equal their sum by chance
_SUM_PRECISION = 1e-6  # relative; allows for a sum that was taken before its terms were rounded to cents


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
            line, length, row = rows[LINE][index], rows[LENGTH][index], released + index + 1
            raise InputError("ragged_row", row=row, line=line, length=length, width=len(cells), options=context.options)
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
        context.note("empty_rows", option="keep_empty", count=empty)
    if held is not None:
        yield release(held.head(held.height - _footer_length(context, held, names, released)))


def _with_numbered_gaps(context: ReadContext, names: list[str]) -> list[str]:
    taken = {name.casefold() for name in names}
    numbered = list(names)
    for index in (index for index, name in enumerate(names) if not name):
        stand_in = f"column_{index + 1}"
        numbered[index] = f"{stand_in}_" if stand_in in taken else stand_in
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
            if not _ends_in_footer(rest) or (
                is_whole and _ends_in_applicant(context, rest, names, above + rest.height)
            ):
                break
            length += 1
    if length := min(length, rows.height):
        context.note("footer", option="skip_footer", count=length, line=rows[LINE][-length])
    return length


def _ends_in_footer(rows: pl.DataFrame) -> bool:
    """Whether the last of these rows of text is a closing line."""
    *above, last = _last_rows(rows)
    filled = [place for place, cell in enumerate(last) if cell]
    if not filled:
        return False
    first, *others = filled
    text = last[first]
    if not others and _END_OF_EXPORT.fullmatch(text):
        return True
    # Lines that are themselves part of the footer say nothing of the table.
    above = [row for row in above if not _is_closing(row)]
    among_values = bool(above) and all(_is_value_or_blank(row[first]) for row in above)
    recurs = (rows.to_series(first).str.strip_chars(BLANKS) == text).sum() > 1
    if recurs and not (among_values and _TOTAL.fullmatch(text)):
        return False
    are_figures = all(is_number(last[place]) or means_missing(last[place]) for place in others)
    if _TOTAL.fullmatch(text) and others:
        return are_figures
    if not above or means_missing(text):
        return False
    if all(_RULED.fullmatch(last[place]) for place in filled):
        return True
    always_filled = [place for place in range(len(last)) if all(row[place] for row in above)]
    lacks_cells = not set(always_filled) <= set(filled)
    if _SUMMARY.match(text):
        return are_figures and (lacks_cells or among_values)
    among_words = all(len(row[first].split()) < _SENTENCE_WORDS for row in above) and text.endswith(".")
    is_sentence = len(text.split()) >= _SENTENCE_WORDS and not is_date(text)
    return not others and lacks_cells and is_sentence and (among_values or among_words)


def _ends_in_applicant(context: ReadContext, rows: pl.DataFrame, names: list[str], row: int) -> bool:
    """Whether a line that looks like a footer is a row for the model to score, as an employee of Total is. Where it
    could be either, the file is refused: an applicant must not go without a decision for being the last."""
    *above, last = _last_rows(rows)
    first = next(place for place, cell in enumerate(last) if cell)
    caption, column = last[first], context.inputs.get(column_key(names[first]))
    if context.knows(names[first], caption):
        return True
    inputs = [cell for name, cell in zip(names, last, strict=True) if column_key(name) in context.inputs]
    has_figures = any(cell != caption and is_number(cell) for cell in inputs)
    among_values = all(_is_value_or_blank(each[first]) for each in above if not _is_closing(each))
    if not has_figures or among_values or (column and column.type != "category"):
        return False
    if _TOTAL.fullmatch(caption) and not all(inputs):
        return False
    raise InputError("ambiguous_footer", field="skip_footer", row=row)


def without_sums(context: ReadContext, columns: list[pl.Series]) -> list[pl.Series]:
    """A whole table's columns, less a last row of totals that has no caption: it lacks a cell that every other row has,
    and each cell that it does have is the sum of those above it."""
    if not context.may_end_in_sums:
        return columns
    filled = [column for column in columns if trimmed(column.tail(1)).count()]
    blank = [column for column in columns if not trimmed(column.tail(1)).count()]
    if not (filled and blank and all(map(_ends_in_sum, filled))):
        return columns
    if not any(trimmed(column).null_count() == 1 for column in blank):
        return columns
    context.note("sums", option="skip_footer", row=len(columns[0]))
    return [column.head(-1) for column in columns]


def _ends_in_sum(column: pl.Series) -> bool:
    text = trimmed(exact_text(column))
    for numbers in (parse_numbers(text, mark) for mark in MARKS if parse_numbers(text.tail(1), mark).count()):
        terms, total = numbers.head(-1), numbers[-1]
        if (terms != 0).sum() >= _LEAST_SUMMED and abs(terms.sum() - total) < _SUM_PRECISION * abs(total):
            return True
    return False


def _last_rows(rows: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip(BLANKS) for cell in row] for row in rows.tail(_COMPARED_ROWS).rows()]


def _is_closing(row: list[str]) -> bool:
    cells = list(filter(None, row))
    return len(cells) < 2 or bool(_SUMMARY.match(cells[0])) or all(map(_RULED.fullmatch, cells))


def _is_value_or_blank(cell: str) -> bool:
    return is_value(cell) or means_missing(cell)
