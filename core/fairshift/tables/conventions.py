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
from typing import Literal

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.cells import OTHER_ORDER, REFUSED, cell_error, first_true, is_missing
from fairshift.tables.context import ReadContext
from fairshift.tables.dates import parse_dates
from fairshift.tables.numbers import PERCENT, parse_numbers, plain_mark
from fairshift.tables.rules import CANDIDATES, OPTIONS, ColumnRule, Convention

ValueType = Literal["number", "date"]
Conventions = tuple[Convention, ...]
"""One convention; or two, for a column that mixes them and has no ambiguous cell."""
Finding = Convention | Literal["ambiguous", "unparsed", "percent", "no_percent"]

# The punctuation that can make a cell ambiguous, and a pattern for the cells that use each mark.
PUNCTUATION: dict[ValueType, dict[str, str]] = {
    "number": {".": "[0-9０-９][.．][0-9０-９]", ",": "[0-9０-９][,，][0-9０-９]"},
    "date": {".": r"^[0-9]{1,2}\.[0-9]", "/": "^[0-9]{1,2}/[0-9]", "-": "^[0-9]{1,2}-[0-9]"},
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
    return cell_error(key, column, row, convention=stated)


def marks_in(text: pl.Series, value_type: ValueType) -> str:
    return "".join(mark for mark, pattern in PUNCTUATION[value_type].items() if text.str.contains(pattern).any())


class ConventionEvidence:
    """What the cells of one column, as trimmed text, show about its convention."""

    def __init__(self, context: ReadContext, text: pl.Series, value_type: ValueType) -> None:
        self.context, self.column, self.type = context, text.name, value_type
        self._stated = stated = stated_convention(context, value_type)
        usual = CANDIDATES[value_type]
        self._candidates = (stated, next(each for each in usual if each != stated)) if stated else usual
        rule = context.training_rules.rule_for(self.column)
        trained = rule if rule and rule.type == value_type and not stated else ColumnRule(type=value_type)

        findings = self._findings(text)
        # The first row with each finding.
        self._rows = {finding: row + 1 for finding, cells in findings.items() if (row := first_true(cells)) is not None}
        self.ambiguous_marks = set(marks_in(text.filter(findings["ambiguous"]), value_type))
        self.has_percent_signs = "percent" in self._rows
        # The conventions that some cell needs.
        self.required = {each for each in self._candidates if each in self._rows}

        # Training's convention counts if it settles all the ambiguous cells here. 24/01/02 also parses with the day
        # first, so only a cell that cannot have the year first is evidence against that order.
        if trained.convention == "ymd":
            settles = not (parse(text, ("ymd",)).is_null() & ~is_missing(text)).any()
        else:
            settles = bool(self.ambiguous_marks) and self.ambiguous_marks <= set(trained.marks)
        self._trained = trained.convention if settles else None
        has_custom = self.ambiguous_marks == {"."} and (value_type == "date" or context.decimal_point_is_customary)
        self._customary = usual[0] if has_custom else None
        self.guessed_marks = "" if stated or self._trained else "".join(sorted(self.ambiguous_marks))

    def unparsed_error(self) -> InputError | None:
        """The error for the first cell that is no value under either convention, if there is one."""
        if "unparsed" not in self._rows or self._trained == "ymd":
            return None
        return self._error(f"invalid_{self.type}.cell", "unparsed", advise_missing=self.context.options.missing is None)

    def choose(self, others: Iterable["ConventionEvidence"], *, declared: bool) -> Conventions:
        """How to read the column, given the evidence of the file's other columns. The choice is added to the notes."""
        if self.has_percent_signs and "no_percent" in self._rows and not declared:
            raise self._error("ambiguous_number.mixed_percent", "no_percent")
        conventions = self._from_training(self._trained) if self._trained else self._from_file(others)
        context, column, option = self.context, self.column, OPTIONS[self.type]
        if self.required or self.ambiguous_marks or "unparsed" in self._rows:
            routine = len(conventions) == 1 and self._trained in (None, self._customary)
            trained = bool(self._trained)
            context.note(option, column=column, option=option, routine=routine, found=conventions, trained=trained)
        if self._customary and not (self.required or self._stated or self._trained):
            context.note("customary", column=column, option=option, routine=True)
        if self.has_percent_signs:
            context.note("percent", column=column, option="types")
        return conventions

    def _findings(self, text: pl.Series) -> dict[Finding, pl.Series]:
        """For each finding, which cells have it."""
        if self.type == "number" and (plain := plain_mark(text)):
            # Digits and one mark need no second parse to give the same findings.
            ambiguous = text.str.contains(_AMBIGUOUS_PLAIN_NUMBER)
            return {"ambiguous": ambiguous, plain: text.str.contains(plain, literal=True) & ~ambiguous}
        one, other = (parse(text, (convention,)) for convention in self._candidates)
        values = one.fill_null(other)
        findings: dict[Finding, pl.Series] = {
            "ambiguous": one != other,
            self._candidates[0]: one.is_not_null() & other.is_null(),
            self._candidates[1]: other.is_not_null() & one.is_null(),
        }
        if values.count() < text.count():
            findings["unparsed"] = values.is_null() & ~is_missing(text)
        if self.type == "number":
            findings["percent"] = text.str.contains(PERCENT.pattern)
            findings["no_percent"] = ~findings["percent"] & (values.abs() > 1)
        return findings

    def _from_training(self, convention: Convention) -> Conventions:
        rivals = () if convention == "ymd" else tuple(self.required - {convention})
        if rivals and self.type == "date":
            raise self._error(REFUSED[OTHER_ORDER], rivals[0])
        return (convention, *rivals)

    def _from_file(self, others: Iterable["ConventionEvidence"]) -> Conventions:
        if self._stated:
            if row := self._rows.get(self._candidates[1]):
                raise against_option(self.type, self._stated, self.column, row)
            return (self._stated,)
        if "ambiguous" not in self._rows:
            return tuple(each for each in self._candidates if each in self.required) or self._candidates[:1]
        found = self.required or {each for other in others if other.type == self.type for each in other.required}
        if self._customary and not self.required:
            # Slashes in another column say nothing against the custom for dates with points; a decimal comma does
            # cast doubt on a decimal point.
            found = {self._customary} | (found if self.type == "number" else set())
        if len(found) != 1:
            key = "ambiguous_number.in_file" if self.type == "number" else "ambiguous_date.in_file"
            raise self._error(key, "ambiguous")
        return tuple(found)

    def _error(self, key: str, finding: Finding, **values: object) -> InputError:
        return cell_error(key, self.column, self._rows[finding], **values)
