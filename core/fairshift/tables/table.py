"""A table as it was read, with what the reader decided on the way."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Literal

import polars as pl

from fairshift.errors import InputError
from fairshift.report import Record
from fairshift.tables.cells import BLANKS, MISSING_WORDS, category_key, is_missing, means_missing, trimmed
from fairshift.tables.dates import DATE_MARKS, is_date
from fairshift.tables.names import column_key
from fairshift.tables.numbers import is_number
from fairshift.tables.options import ColumnType
from fairshift.tables.rules import CANDIDATES, OPTIONS, CellRules, ColumnRule
from fairshift.tables.words import MAX_WORDS, find_words, split_words

# Digits that are an identifier and not an amount: a postcode's leading zero, or more digits than a float can hold.
CODE = r"^0[0-9]+$|^\+?[0-9]{16,}$"
_SAMPLE_ROWS = 1_000  # estimates the share of stray words to within about two points, at a cost of milliseconds
_LEAST_SAMPLE_ROWS = 250  # with fewer left once missing values are out, the sample is drawn again from the others
_MAX_STRAY_SHARE = 0.1  # more words than this among numbers are the column's real values, and not slips
_FEW_VALUES = 20  # so few numbers beside a word are a scale such as 1, 2, 3, "4+", which works as a category
_SETTINGS = {".": "point", ",": "comma", "dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}  # of the option for each convention


class Note(Record):
    """One decision of the reader."""

    code: str
    message: str
    column: str | None = None
    option: str | None = None
    """The read option that overrides it."""
    routine: bool = False
    """Every file has such notes. The others tell of something skipped, changed or guessed, and deserve a look."""


@dataclass(frozen=True)
class Table:
    """A file as `read_table` read it. Train on the table, not on its frame alone, and the model keeps its `rules`."""

    frame: pl.DataFrame
    notes: list[Note]
    rules: CellRules = field(default_factory=CellRules)

    def columns(self) -> list[dict[str, Any]]:
        """Each column's name, type, and counts of missing and of distinct values."""
        return [
            {
                "name": column.name,
                "type": column_type(column, self.rules),
                "missing": column.null_count(),
                "distinct": column.drop_nulls().n_unique(),
            }
            for column in self.frame
        ]

    def typed_as(self, types: Mapping[str, str]) -> "Table":
        """This table with the types that it was stored with. Text that an earlier release took for categories, such as
        `Dec-2015`, then stays so."""
        kept = [
            column.cast(pl.Categorical)
            for column in self.frame
            if types.get(column.name) == "category" and column_type(column) != "category"
        ]
        return replace(self, frame=self.frame.with_columns(kept))

    def check_read_like(self, training: CellRules, *, ignore: Collection[str] = ()) -> None:
        """Refuse a table in which other rows, or a default, decided a cell otherwise than the training table's rules
        would have. The text is gone by then, so `CellRules.apply` cannot undo it."""
        ignored = set(map(column_key, ignore))
        for name in self.frame.columns:
            if column_key(name) not in ignored and (found := self._difference(name, training)):
                option, *settings = found
                raise InputError("read_differently", field=option, column=name, option=option, settings=settings)

    def _difference(self, name: str, training: CellRules) -> tuple[str, ...] | None:
        """The option that would settle the column, and what to give it: one setting, or two to choose from."""
        if (rule := training.rule_for(name)) and rule.has_twin_codes and self.frame[name].dtype.is_float():
            return "types", f"{name}:category"
        notes = {note.code for note in self.notes if note.column == name}
        if not notes - {"type"}:
            return None
        own = self.rules.columns.get(name) or ColumnRule(type=column_type(self.frame[name]))
        trained = training.rule_for(name) or ColumnRule(type=own.type)
        if "merged_spellings" in notes and training.merge_spellings is False and not self.rules.merge_spellings:
            return "merge_spellings", "false"
        # A data set that an earlier release stored has notes, but neither `blanked` nor `guessed`.
        lost = [word for word in trained.words if word.lower() in (own.blanked or MISSING_WORDS)]
        if "missing" in notes and lost:
            return "words", ",".join(lost)
        if "percent" in notes and trained.refuses_percent and not own.declared:
            return "types", f"{name}:number"
        if trained.type != own.type:
            trained = ColumnRule(type=own.type)
        marks = own.guessed or ("." if "customary" in notes else "")
        if own.type == "date" and own.marks != DATE_MARKS:  # no option gave the order, so it must not be another
            marks += "".join(mark for mark in own.marks if mark in trained.marks)
        if trained.doubts_below and own.convention_for(".") == ".":
            sizes = self.frame[name].cast(pl.Float64, strict=False).abs()
            if not sizes.is_between(1, trained.doubts_below, closed="left").any():
                marks = marks.replace(".", "")
        for mark in marks:
            if (convention := trained.convention_for(mark)) != own.convention_for(mark):
                choices = (convention,) if convention else CANDIDATES[own.type]
                return OPTIONS[own.type], *(_SETTINGS[each] for each in choices)
        return None


def column_type(series: pl.Series, rules: CellRules | None = None) -> ColumnType:
    """How a model should read this column. `rules` are those of its table, if it was read from a file.

    Many different numbers are a number column however often a few words stand among them. Text that is nearly all
    dates, or nearly all numbers and many different ones, has that type whatever the rest is: a slip in it is then an
    error that names the row, and not the cause of thousands of categories. Categorical is always a category.
    """
    if series.dtype.is_numeric():
        return "number"
    if isinstance(series.dtype, pl.Date | pl.Datetime):
        return "date"
    if series.dtype != pl.String:
        return "category"
    if rules and (rule := rules.rule_for(series.name)) and rule.words:
        return "number"
    sample = sample_of(series)
    kind = likely_type(sample)
    if kind == "date":
        return kind
    has_many = (kind == "number" and sum(map(is_number, sample)) > _FEW_VALUES) or words_among_numbers(series, sample)
    return "number" if has_many and not trimmed(series).str.contains(CODE).any() else "category"


def holds_numbers(series: pl.Series) -> bool:
    """Whether a column could be read as numbers, if few, with or without words among them."""
    if series.dtype != pl.String:
        return series.dtype.is_numeric()
    return likely_type(sample_of(split_words(series, find_words(series))[0])) == "number"


def words_among_numbers(text: pl.Series, sample: Counter[str]) -> list[str]:
    """The words of a column that has many different numbers and only a few different words; else none."""
    if len({category_key(value) for value in sample if not is_number(value)}) > MAX_WORDS:
        return []
    if text.n_unique() <= _FEW_VALUES or not (words := find_words(text)):
        return []
    rest = trimmed(split_words(text, words)[0]).unique()
    rest = rest.filter(~is_missing(rest))
    return words if len(rest) > _FEW_VALUES and likely_type(sample_of(rest)) == "number" else []


def sample_of(text: pl.Series) -> Counter[str]:
    """Values from all over a column, trimmed and none of them missing, by which a type can be ruled out cheaply."""

    def spread(cells: pl.Series) -> Counter[str]:
        sample: Counter[str] = Counter()
        for value, count in Counter(cells.gather_every(len(cells) // _SAMPLE_ROWS + 1).to_list()).items():
            if not means_missing(value):
                sample[value.strip(BLANKS)] += count
        return sample

    present = text.drop_nulls()
    sample = spread(present)
    if len(present) >= _SAMPLE_ROWS and sample.total() < _LEAST_SAMPLE_ROWS:
        return spread(present.filter(~is_missing(trimmed(present))))
    return sample


def likely_type(sample: Counter[str]) -> Literal["number", "date"] | None:
    """The type of nearly all the sample's values; None if they are text."""

    def nearly_all(test: Callable[[str], bool]) -> bool:
        misses = accumulate(count for value, count in sample.items() if not test(value))
        allowed = sample.total() * _MAX_STRAY_SHARE
        return bool(sample) and all(missed <= allowed for missed in misses)

    return "number" if nearly_all(is_number) else "date" if nearly_all(is_date) else None
