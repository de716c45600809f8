"""Which decimal mark, or which order of day and month, a column of text is written in: its convention.

Every cell is parsed under both conventions. A cell that parses under one alone is evidence for it. A cell that gives
two different values is ambiguous, and takes its meaning from the first of these that has an answer:

1. the option `decimal` or `date_order`;
2. how the training table was read, if the file goes with one;
3. evidence in its own column;
4. evidence in the file's other columns;
5. custom: 1.234 in a comma-separated file has a decimal point, and 01.02.2024 has the day first.

Without an answer, or where the evidence conflicts, the file is refused. The last three look at other rows, so the
table remembers them as guesses, and a model refuses a guess that its own rules would not have made. A file that is read
for scoring never comes here.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.cells import OTHER_ORDER, REFUSED, cell_error, first_true, is_missing
from fairshift.tables.context import ReadContext
from fairshift.tables.dates import parse_dates
from fairshift.tables.numbers import PERCENT, parse_numbers, read_plain
from fairshift.tables.rules import ColumnRule, Convention

ValueType = Literal["number", "date"]
Conventions = tuple[Convention, ...]
"""One convention; or two, for a column that mixes them and has no ambiguous cell."""
Finding = Convention | Literal["ambiguous", "unparsed", "not_ymd", "percent", "no_percent"]

# The customary convention comes first.
CANDIDATES: dict[ValueType, tuple[Convention, Convention]] = {"number": (".", ","), "date": ("dmy", "mdy")}
# The punctuation that can make a cell ambiguous, and a pattern for the cells that use each mark.
MARKS: dict[ValueType, dict[str, str]] = {
    "number": {".": "[0-9０-９][.．][0-9０-９]", ",": "[0-9０-９][,，][0-9０-９]"},
    "date": {".": r"^[0-9]{1,2}\.[0-9]", "/": "^[0-9]{1,2}/[0-9]", "-": "^[0-9]{1,2}-[0-9]"},
}
OPTIONS = {"number": "decimal", "date": "date_order"}
DESCRIPTIONS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
    "ymd": "the year first",
}
_AMBIGUOUS_PLAIN_NUMBER = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def parse(text: pl.Series, conventions: Conventions) -> pl.Series:
    """Trimmed text as numbers or dates, each cell under the first convention that fits it; null where none does."""
    first, *rest = conventions
    values = parse_numbers(text, first) if first in (".", ",") else parse_dates(text, first).cast(pl.Date)
    return values.fill_null(parse(text, tuple(rest))) if rest else values


def stated_convention(context: ReadContext, value_type: ValueType) -> Convention | None:
    return context.options.decimal if value_type == "number" else context.options.date_order


def against_option(value_type: ValueType, stated: Convention, column: str, row: int) -> InputError:
    key = "invalid_number.against_option" if value_type == "number" else "invalid_date.against_option"
    return cell_error(key, column, row, convention=DESCRIPTIONS[stated])


def marks_in(text: pl.Series, value_type: ValueType) -> str:
    return "".join(mark for mark, pattern in MARKS[value_type].items() if text.str.contains(pattern).any())


@dataclass(kw_only=True)
class ConventionEvidence:
    """What the cells of one column show about its convention. Cells can be added a batch at a time."""

    context: ReadContext
    column: str
    type: ValueType
    first_rows: dict[Finding, int] = field(default_factory=dict)
    """The first row with each finding."""
    ambiguous_marks: set[str] = field(default_factory=set)

    @property
    def stated(self) -> Convention | None:
        return stated_convention(self.context, self.type)

    @property
    def candidates(self) -> tuple[Convention, Convention]:
        usual = CANDIDATES[self.type]
        return usual if self.stated is None else (self.stated, next(each for each in usual if each != self.stated))

    @property
    def required(self) -> set[Convention]:
        """The conventions that some cell needs."""
        return {convention for convention in self.candidates if convention in self.first_rows}

    @property
    def training_rule(self) -> ColumnRule | None:
        rule = self.context.training_rules.rule_for(self.column)
        return rule if rule and rule.type == self.type and self.stated is None else None

    @property
    def training_convention(self) -> Convention | None:
        """The training table's convention for this column, if it settles all the ambiguous cells here."""
        rule = self.training_rule
        if rule is None or rule.convention == "ymd" or not self.ambiguous_marks <= set(rule.marks):
            return None
        return rule.convention if self.ambiguous_marks else None

    @property
    def guessed_marks(self) -> str:
        """The punctuation of the ambiguous cells, unless an option or training settles them."""
        is_settled = self.stated or self.training_convention or self._is_year_first
        return "" if is_settled else "".join(sorted(self.ambiguous_marks))

    @property
    def has_percent_signs(self) -> bool:
        return "percent" in self.first_rows

    def add(self, text: pl.Series, first_row: int = 1) -> None:
        """Look at more cells, as trimmed text."""

        def record(finding: Finding, cells: pl.Series) -> None:
            if finding not in self.first_rows and (index := first_true(cells)) is not None:
                self.first_rows[finding] = first_row + index

        if self.type == "number" and (plain := read_plain(text)):
            # Digits and one mark need no second parse to give the same findings.
            mark, values = plain
            ambiguous = text.str.contains(_AMBIGUOUS_PLAIN_NUMBER)
            record(mark, text.str.contains(mark, literal=True) & ~ambiguous)
            record("no_percent", values.abs() > 1)
        else:
            one, other = (parse(text, (convention,)) for convention in self.candidates)
            ambiguous, values = (one != other).fill_null(False), one.fill_null(other)
            record(self.candidates[0], one.is_not_null() & other.is_null())
            record(self.candidates[1], other.is_not_null() & one.is_null())
            if values.count() < text.count():
                record("unparsed", values.is_null() & ~is_missing(text))
            if self.type == "number":
                percent = text.str.contains(PERCENT.pattern)
                record("percent", percent)
                record("no_percent", ~percent & (values.abs() > 1))
            elif self._is_year_first:
                record("not_ymd", parse(text, ("ymd",)).is_null() & ~is_missing(text))
        if ambiguous.any():
            record("ambiguous", ambiguous)
            self.ambiguous_marks.update(marks_in(text.filter(ambiguous), self.type))

    def unparsed_error(self) -> InputError | None:
        """The error for the first cell that is no value under either convention, if there is one."""
        if "unparsed" not in self.first_rows or self._is_year_first:
            return None
        return self._error(f"invalid_{self.type}.cell", "unparsed", advise_missing=self.context.options.missing is None)

    def choose(self, others: Iterable["ConventionEvidence"], *, declared: bool) -> Conventions:
        """How to read the column, given the evidence of the file's other columns. The choice is added to the notes."""
        if {"percent", "no_percent"} <= self.first_rows.keys() and not declared:
            raise self._error("ambiguous_number.mixed_percent", "no_percent")
        from_training = self._from_training()
        conventions = from_training or self._from_file(others)
        option = OPTIONS[self.type]
        if self.required or self.ambiguous_marks or "unparsed" in self.first_rows:
            how = " in some cells and ".join(DESCRIPTIONS[convention] for convention in conventions)
            how += " in others" if len(conventions) > 1 else ", as in training" if from_training else ""
            routine = len(conventions) == 1 and (not from_training or conventions[0] == self._customary)
            message = f"{self.column!r} was read with {how}."
            self.context.note(option, message, column=self.column, option=option, routine=routine)
        if self._customary and not (self.required or self.stated or from_training):
            message = f"Nothing in {self.column!r} shows what its points mean, so custom decided."
            self.context.note("customary", message, column=self.column, option=option, routine=True)
        if "percent" in self.first_rows:
            message = f"Percentages in {self.column!r} were divided by 100."
            self.context.note("percent", message, column=self.column, option="types")
        return conventions

    @property
    def _customary(self) -> Convention | None:
        applies = self.ambiguous_marks == {"."} and (self.type == "date" or self.context.decimal_point_is_customary)
        return CANDIDATES[self.type][0] if applies else None

    @property
    def _is_year_first(self) -> bool:
        """24/01/02 also parses with the day first, so only a cell that cannot have the year first is evidence."""
        rule = self.training_rule
        return rule is not None and rule.convention == "ymd" and "not_ymd" not in self.first_rows

    def _from_training(self) -> Conventions:
        if self._is_year_first:
            return ("ymd",)
        if (convention := self.training_convention) is None:
            return ()
        rivals = tuple(self.required - {convention})
        if rivals and self.type == "date":
            raise self._error(REFUSED[OTHER_ORDER], rivals[0])
        return (convention, *rivals)

    def _from_file(self, others: Iterable["ConventionEvidence"]) -> Conventions:
        if self.stated is not None:
            if self.candidates[1] in self.first_rows:
                raise against_option(self.type, self.stated, self.column, self.first_rows[self.candidates[1]])
            return (self.stated,)
        if "ambiguous" not in self.first_rows:
            return tuple(each for each in self.candidates if each in self.required) or self.candidates[:1]
        found = self.required or {each for other in others if other.type == self.type for each in other.required}
        if self._customary and not self.required:
            # Slashes in another column say nothing against the custom for dates with points; a decimal comma does
            # cast doubt on a decimal point.
            found = {self._customary} | (found if self.type == "number" else set())
        if len(found) != 1:
            raise self._error(
                "ambiguous_number.in_file" if self.type == "number" else "ambiguous_date.in_file", "ambiguous"
            )
        return tuple(found)

    def _error(self, key: str, finding: Finding, **values: object) -> InputError:
        return cell_error(key, self.column, self.first_rows[finding], **values)
