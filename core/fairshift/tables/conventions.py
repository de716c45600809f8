"""Which decimal mark, and which order of day and month, a column of text is written in.

Every cell is read both ways. A cell that reads one way only is evidence, and one that gives two different values
needs evidence: from its own column, else from the file's other columns. Without any, the file is refused.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.cells import cell_error, first_true, is_missing
from fairshift.tables.dates import NOT_A_DATE, parse_dates
from fairshift.tables.numbers import NOT_A_NUMBER, parse_numbers, read_plain
from fairshift.tables.reading import Reading

Kind = Literal["number", "date"]

OPTION = {"number": "decimal", "date": "date_order"}
WAY_NAMES = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
    "ymd": "the year first",
}
_WAYS = {"number": (".", ","), "date": ("dmy", "mdy")}
_TWO_WAYS = {
    "number": "the number can be read two ways, as its mark could set off decimals or thousands. "
    "Give the option decimal=. or decimal=, to say which mark is the decimal one.",
    "date": "the date can be read two ways, as the day or the month could come first. "
    "Give the option date_order=dmy or date_order=mdy.",
}
_MIXED_PERCENT = (
    "the number has no percent sign, though others in its column do, so it can be read two ways. "
    "Add the sign, or give the option types={column}:number to take it as it stands."
)


def parse(text: pl.Series, way: str) -> pl.Series:
    if way in _WAYS["number"]:
        return parse_numbers(text, way)  # type: ignore[arg-type]
    return parse_dates(text, way).cast(pl.Date)  # type: ignore[arg-type]


@dataclass
class Survey:
    """What the cells of one column have shown so far, as the first row of each sort."""

    column: str
    kind: Kind
    stated: str | None
    """The way that an option names."""
    first: dict[str, int] = field(default_factory=dict)

    @property
    def ways(self) -> tuple[str, str]:
        usual = _WAYS[self.kind]
        return usual if self.stated is None else (self.stated, next(way for way in usual if way != self.stated))

    @property
    def shown(self) -> set[str]:
        """The ways that some cell must be read in."""
        return self.first.keys() & set(self.ways)

    def add(self, text: pl.Series, first_row: int = 1) -> None:
        """Look at more cells, as trimmed text."""
        if self.kind == "number" and (plain := read_plain(text)):
            self._add_plain(text, *plain, first_row)
            return
        one, other = (parse(text, way) for way in self.ways)
        self._mark(self.ways[0], one.is_not_null() & other.is_null(), first_row)
        self._mark(self.ways[1], other.is_not_null() & one.is_null(), first_row)
        if (two_ways := (one != other).fill_null(False)).any():
            self._mark("two ways", two_ways, first_row)
            pointed = r"^[^,]*$" if self.kind == "number" else r"^[0-9]+\."
            self._mark("two ways without point", two_ways & ~text.str.contains(pointed), first_row)
        unread = one.is_null() & other.is_null() & text.is_not_null()
        if unread.any():
            self._mark("stray", unread & ~is_missing(text), first_row)
        if self.kind == "number":
            percent = text.str.contains("[%％]")
            self._mark("percent", percent, first_row)
            self._mark("bare", ~percent & (one.fill_null(other).abs() > 1), first_row)

    def _add_plain(self, text: pl.Series, mark: str, numbers: pl.Series, first_row: int) -> None:
        """The same findings as `add`, without reading every cell a second time."""
        two_ways = text.str.contains(r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$")
        self._mark(mark, text.str.contains(mark, literal=True) & ~two_ways, first_row)
        self._mark("two ways", two_ways, first_row)
        if mark == ",":
            self._mark("two ways without point", two_ways, first_row)
        self._mark("bare", numbers.abs() > 1, first_row)

    def stray_error(self) -> InputError | None:
        if "stray" not in self.first:
            return None
        problem = NOT_A_NUMBER if self.kind == "number" else NOT_A_DATE
        problem += " The option missing names more words for an unknown value."
        if self.kind == "date":
            problem += f" For a spreadsheet's day numbers, give types={self.column}:date."
        return cell_error(f"invalid_{self.kind}", self.column, self.first["stray"], problem)

    def settle(self, reading: Reading, others: Iterable["Survey"], *, declared: bool) -> tuple[str, ...]:
        """The ways to read the column in: one, or two where it mixes them and no cell is in doubt."""
        if {"percent", "bare"} <= self.first.keys() and not declared:
            raise self._error("bare", _MIXED_PERCENT.format(column=self.column))
        if self.stated is not None:
            if self.ways[1] in self.first:
                problem = (
                    f"the value is not written with {WAY_NAMES[self.stated]}, as the option {OPTION[self.kind]} says."
                )
                raise cell_error(
                    f"invalid_{self.kind}", self.column, self.first[self.ways[1]], f"{problem} Correct either."
                )
            return (self.stated,)
        if "two ways" not in self.first:
            return tuple(way for way in self.ways if way in self.shown) or self.ways[:1]
        shown = self.shown or {way for other in others if other.kind == self.kind for way in other.shown}
        # 1.234 in a comma-separated file has a decimal point, and 01.02.2024 has the day first.
        is_usual = "two ways without point" not in self.first and (self.kind == "date" or reading.point_is_usual)
        if is_usual and not self.shown:
            shown = {self.ways[0]} if self.kind == "date" else shown | {self.ways[0]}
        if len(shown) != 1:
            raise self._error("two ways", _TWO_WAYS[self.kind])
        return tuple(shown)

    def _mark(self, sort: str, cells: pl.Series, first_row: int) -> None:
        if sort not in self.first and (index := first_true(cells)) is not None:
            self.first[sort] = first_row + index

    def _error(self, sort: str, problem: str) -> InputError:
        return cell_error(f"ambiguous_{self.kind}", self.column, self.first[sort], problem)


def new_survey(reading: Reading, column: str, kind: Kind) -> Survey:
    return Survey(column, kind, reading.options.decimal if kind == "number" else reading.options.date_order)


def convert(text: pl.Series, ways: tuple[str, ...]) -> pl.Series:
    values = parse(text, ways[0])
    return values if len(ways) == 1 else values.fill_null(parse(text, ways[1]))


def note_ways(reading: Reading, survey: Survey, ways: tuple[str, ...]) -> None:
    """Say how the column was read, if it could have been read in another way."""
    column, option = survey.column, OPTION[survey.kind]
    if survey.shown or "two ways" in survey.first:
        how = " in some cells and ".join(WAY_NAMES[way] for way in ways) + (" in others" if len(ways) > 1 else "")
        reading.note(option, f"{column!r} was read with {how}.", column=column, option=option, routine=len(ways) == 1)
    if "percent" in survey.first:
        reading.note("percent", f"Percentages in {column!r} were divided by 100.", column=column, option="types")
