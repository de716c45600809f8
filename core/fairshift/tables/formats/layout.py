"""Where the table lies among the first lines of a CSV file or a sheet: title, header, units, data."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from fairshift.errors import InputError
from fairshift.tables.cells import BLANKS, means_missing
from fairshift.tables.context import ReadContext
from fairshift.tables.dates import is_date
from fairshift.tables.names import column_key
from fairshift.tables.numbers import is_number
from fairshift.tables.words import is_word

_TITLE_ROWS = 60  # the longest title that is skipped unasked: about a printed page
HEAD_ROWS = 2 * _TITLE_ROWS  # looked at to find the layout, so that the table's rows outnumber any title's
_COMPARED_ROWS = 20  # below a row, that tell what its columns hold
_VALUE_SHARE = 0.8  # of numbers or dates in those rows that make a column one of values, allowing a few stray words
_LEAST_UNITS = 2  # one word above numbers may be a stray cell; two in the same row are a row of units
# X1, VAR_007, Q12b, Q1_2, B01001_001E, 2.1, AB
_CODE_NAME = re.compile(r"[A-Za-z_]{0,9}[-_. ]?[0-9]+[A-Za-z]?(?:[-_.][0-9]+[A-Za-z]?)*|[A-Z]{1,2}")
_ROWS_PER_CATEGORY = 4  # where values recur this often, a word above them that never does is more likely their name
_CODE_SHARE = 0.75  # of a row's names: the identifier and the outcome often have plain ones
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")


class Row(NamedTuple):
    line: int
    """The line on which the row starts, from 1."""
    cells: list[str]
    height: int = 1
    """The lines that it takes."""
    may_have_name: bool = False
    """It begins as R and pandas write a row's name, for which they leave no room in the header."""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True, kw_only=True)
class Layout:
    names: list[str]
    """One for each cell of a row; empty for a column that has no name."""
    first_line: int
    """Everything above this line is title, header or units."""


def usual_width(rows: list[list[str]]) -> int:
    """The length of row that holds most of the cells, so that a long title cannot outvote a short table."""
    counts = Counter(len(cells) for cells in rows if any(cells))
    return max(counts, key=lambda width: (width * counts[width], width), default=0)


def find_layout(context: ReadContext, head: list[Row]) -> Layout:
    """`head` is the first rows that are not empty, after `skip_rows`."""
    options = context.options
    rows = [row._replace(cells=[cell.strip(BLANKS) for cell in row.cells]) for row in head]
    if not rows:
        raise InputError("no_rows.in_file")
    if options.skip_rows is None:
        rows = rows[_title_length(context, rows) :]
        if _has_codes_above_header(context, rows):
            rows = rows[1:]
    if title := rows[0].line - 1:
        context.note("title", option="skip_rows", count=title)

    has_header = _has_header(context, rows)
    data = rows[1:] if has_header else rows
    if options.skip_after_header:
        data = data[options.skip_after_header :]
        context.note("units", option="skip_after_header", count=options.skip_after_header)
    if not data:
        raise InputError("no_rows.in_file")
    unsettled = has_header and options.skip_after_header is None and not _is_applicant(context, rows[0], data[0])
    if unsettled and (_is_units(context, data) or _is_second_header(context, rows[0], data)):
        raise InputError("units_row", field="skip_after_header", row=1, line=data[0].line, skip_rows=options.skip_rows)

    names = _aligned_header(rows[0].cells, data) if has_header else [""] * len(data[0].cells)
    context.limits.check_shape(0, len(names) - (not names[-1]))
    if options.columns is not None:
        names = _given_names(options.columns, names, data)
    line = rows[0].line if has_header else None
    context.note("header", option="header", routine=True, line=line, from_option=bool(options.columns))
    above = rows[: len(rows) - len(data)]
    first_line = above[-1].line + above[-1].height if above else data[0].line
    return Layout(names=[" ".join(name.split()) for name in names], first_line=first_line)


def _title_length(context: ReadContext, rows: list[Row]) -> int:
    width = usual_width([row.cells for row in rows])
    fullest = max(row.filled for row in rows if len(row.cells) == width)

    def is_title(row: Row, below: Row) -> bool:
        set_apart = below.line > row.line + row.height
        misfit = len(row.cells) < fullest or any(row.cells[width:])
        if row.cells[0].startswith(("#", "```")) and (misfit or row.filled == 1 < fullest):
            return True
        if context.options.header is False:  # a sparse first row is then most likely data
            return row.filled == 1 < fullest and (misfit or set_apart)
        return misfit or row.filled <= fullest / 2 or (set_apart and row.filled < fullest)

    start = 0
    while start < min(_TITLE_ROWS, len(rows) - 1) and not _names_all_wanted(context, rows[start]):
        if not is_title(rows[start], rows[start + 1]):
            break
        start += 1
    if start == 0 or context.options.header is False or _names_all_wanted(context, rows[start]):
        return start
    # What was skipped last may be the header itself: one with few names, or one that does not match its rows.
    last, evidence = rows[start - 1], _header_evidence(rows[start:])
    could_be_header = last.filled > 1 or (len(last.cells) == width and last.line + 1 == rows[start].line)
    if could_be_header and (evidence < 0 or start == len(rows) - 1 or (evidence == 0 and last.filled > fullest / 2)):
        return start - 1
    return start


def _has_codes_above_header(context: ReadContext, rows: list[Row]) -> bool:
    """Whether the first row is X1, X2 and so on, or anything else that a model does not ask for, over the names."""
    options = context.options
    if len(rows) < 3 or options.header is False or options.skip_after_header is not None:
        return False
    if context.wanted and (_names_all_wanted(context, rows[0]) or _names_all_wanted(context, rows[1])):
        return not _names_all_wanted(context, rows[0])
    are_codes = sum(bool(_CODE_NAME.fullmatch(cell)) for cell in rows[0].cells) >= _CODE_SHARE * rows[0].filled
    return are_codes and _is_second_header(context, rows[0], rows[1:])


def _is_second_header(context: ReadContext, header: Row, data: list[Row]) -> bool:
    """Whether the first of the data rows has a different word for each column, unlike the cells below it."""
    names = [(cell, below) for cell, below in _columns(data) if cell]
    if not len({cell for cell, _ in names}) == len(names) >= header.filled or any(
        is_value(cell) or cell in below or _BRACKETED.fullmatch(cell) or _is_known_word(context, cell)
        for cell, below in names
    ):
        return False
    under_words = [below for cell, below in names if not means_missing(cell)]
    numbers = sum(map(_holds_values, under_words))
    categories = sum(0 < _ROWS_PER_CATEGORY * len(set(below)) <= len(below) for below in under_words)
    return numbers >= _LEAST_UNITS or (numbers > 0 and categories >= _LEAST_UNITS)


def _is_known_word(context: ReadContext, cell: str) -> bool:
    return cell.casefold() in map(str.casefold, context.options.words or ())


def _is_applicant(context: ReadContext, header: Row, row: Row) -> bool:
    """Whether the model would score the row if it stood further down. Units and names are words that it cannot read."""
    cells = [
        (name, cell) for name, cell in zip(header.cells, row.cells, strict=False) if column_key(name) in context.inputs
    ]
    amounts = [(name, cell) for name, cell in cells if context.inputs[column_key(name)].type != "category"]
    if not any(cell for _, cell in amounts):
        return any(cell and context.knows(name, cell) for name, cell in cells)
    unknown = [(name, cell) for name, cell in amounts if not (is_value(cell) or context.knows(name, cell))]
    return all(context.inputs[column_key(name)].other_words and is_word(cell) for name, cell in unknown)


def _names_all_wanted(context: ReadContext, row: Row) -> bool:
    return bool(context.wanted and context.wanted <= set(map(column_key, row.cells)))


def _has_header(context: ReadContext, rows: list[Row]) -> bool:
    options = context.options
    if options.header is not None:
        return options.header
    if _names_all_wanted(context, rows[0]):
        return True
    evidence = _header_evidence(rows)
    if options.columns is not None:
        repeats = list(map(column_key, options.columns)) == list(map(column_key, rows[0].cells))
        if repeats or evidence:
            return repeats or evidence > 0
        raise InputError("missing_header.unclear", field="header")
    if evidence < 0:
        raise InputError("missing_header.looks_like_data", field="header", line=rows[0].line)
    return True


def _header_evidence(rows: list[Row]) -> int:
    """Positive if the first row looks like names for the rows below it, negative if it looks like one of them."""
    names = values = repeats = 0
    for cell, below in _columns(rows):
        if not means_missing(cell) and _holds_values(below):
            values += is_value(cell)
            names += not is_value(cell)
        repeats += bool(cell) and cell in below
    if names:  # years and the like may stand among the names
        return 1 if names >= values or repeats <= values else -1
    return -1 if values or repeats > rows[0].filled / 2 else 0


def _is_units(context: ReadContext, data: list[Row]) -> bool:
    """A word that recurs below, or that a number column is known to take, is no unit."""
    units = 0
    for cell, below in _columns(data):
        if not cell:
            continue
        if cell != "-" and (cell in below or _is_known_word(context, cell)):
            return False
        if _holds_values(below) and not is_value(cell) and (cell == "-" or not means_missing(cell)):
            units += 1
        elif not _BRACKETED.fullmatch(cell):
            return False
    return units >= _LEAST_UNITS


def _columns(rows: list[Row]) -> list[tuple[str, list[str]]]:
    """Each cell of the first row, with the cells below it."""
    below = [row.cells for row in rows[1 : _COMPARED_ROWS + 1]]
    return [(cell, [cells[i] for cells in below if i < len(cells)]) for i, cell in enumerate(rows[0].cells)]


def _holds_values(cells: list[str]) -> bool:
    present = [cell for cell in cells if not means_missing(cell)]
    return sum(map(is_value, present)) > _VALUE_SHARE * len(present)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _aligned_header(names: list[str], data: list[Row]) -> list[str]:
    """The header, allowing for a separator at the end of it alone, or at the end of every data row alone, and
    for row names that have no cell in it."""
    width = usual_width([row.cells for row in data])
    if width < len(names) and not any(names[width:]):
        return names[:width]
    if width == len(names) + 1 and _have_row_names(data):
        return ["", *names]
    spare = len(data) > 1 and not any(cell for row in data for cell in row.cells[len(names) :])
    return [*names, ""] if spare and width == len(names) + 1 else names


def _have_row_names(data: list[Row]) -> bool:
    """Whether the rows begin with their numbers, and do not merely end in a separator."""
    rows = data[:_COMPARED_ROWS]
    if len(rows) < 2 or not all(row.may_have_name and re.fullmatch("[0-9]{1,15}", row.cells[0]) for row in rows):
        return False
    return any(row.cells[-1] for row in data) and all(int(a.cells[0]) < int(b.cells[0]) for a, b in pairwise(rows))


def _given_names(given: list[str], names: list[str], data: list[Row]) -> list[str]:
    given = [name.strip(BLANKS) for name in given]
    # Columns that are empty and unnamed, such as a sheet's margin, need no name.
    used = [i for i, name in enumerate(names) if name or any(i < len(row.cells) and row.cells[i] for row in data)]
    if len(given) == len(names):
        return given
    if len(given) == len(used):
        by_position = dict(zip(used, given, strict=True))
        return [by_position.get(index, "") for index in range(len(names))]
    raise InputError("invalid_option.count_of_names", field="columns", count=len(given), width=len(names))
