"""What stands between the cells of a line of text."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from fairshift.tables.formats.layout import usual_width
from fairshift.tables.numbers import is_number

_NAMES = {"\t": "a tab", ";": "a semicolon", "|": "a vertical bar", ",": "a comma"}  # the first wins a tie
# Text has spaces of its own, so they are taken for separators only if they cut nearly every line alike.
_SPACED_SHARE = 0.8
_LEAST_WORD_COLUMNS = 3  # of a table without numbers: two words on every line may be a column of full names


@dataclass(frozen=True, kw_only=True)
class Separator:
    mark: str
    in_runs: bool = False
    """Any run of spaces and tabs is one separator, as in columns that are lined up."""

    @property
    def name(self) -> str:
        return "one or more spaces" if self.in_runs else (_NAMES | {" ": "a space"}).get(self.mark, repr(self.mark))

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.in_runs:
            lines = (line.replace("\t", " ").rstrip(" \n") + "\n" for line in lines)
        return csv.reader(lines, delimiter=self.mark, skipinitialspace=self.in_runs or self.mark != " ")


def find_separator(lines: list[str], stated: str | None) -> Separator:
    """The one that cuts the most of a file's first lines into equally many cells."""
    if stated:
        return _spaces(lines) if stated == " " else Separator(mark=stated)
    counts = {each: len(_even_rows(lines, each)) for each in (Separator(mark=mark) for mark in _NAMES)}
    best = max(counts, key=counts.__getitem__) if any(counts.values()) else Separator(mark=",")
    rows = _even_rows(lines, spaces := _spaces(lines))
    return spaces if len(rows) > counts[best] and _is_spaced_table(rows, lines) else best


def _spaces(lines: list[str]) -> Separator:
    """Where one space is the separator, two of them have an empty cell between them."""
    single, runs = Separator(mark=" "), Separator(mark=" ", in_runs=True)
    rows = _even_rows(lines, single)
    return single if rows and all(rows[0][1:]) and len(rows) > len(_even_rows(lines, runs)) else runs


def _even_rows(lines: list[str], separator: Separator) -> list[list[str]]:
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
    if any(cell.endswith(tuple(_NAMES)) for cell in rows[-1]):
        return False
    if len(rows) == len(filled) and len(rows[0]) >= _LEAST_WORD_COLUMNS:
        return True
    return any(sum(map(is_number, column)) > len(column) / 2 for column in zip(*rows[1:], strict=True))
