"""A table as it was read, with what the reader decided on the way."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Literal

import polars as pl

from fairshift.errors import InputError
from fairshift.report import Record
from fairshift.tables.categories import category_key
from fairshift.tables.cells import BLANKS, is_missing, means_missing, trimmed
from fairshift.tables.dates import is_date
from fairshift.tables.names import column_key
from fairshift.tables.numbers import is_number
from fairshift.tables.options import ColumnType
from fairshift.tables.rules import CellRules
from fairshift.tables.words import MAX_WORDS, find_words, split_words

# Digits that are an identifier and not an amount: a postcode's leading zero, or more digits than a float can hold.
CODE = r"^0[0-9]+$|^\+?[0-9]{16,}$"
_SAMPLE_ROWS = 1_000  # estimates the share of stray words to within about two points, at a cost of milliseconds
_LEAST_SAMPLE_ROWS = 250  # with fewer left once missing values are out, the sample is drawn again from the others
_MAX_STRAY_SHARE = 0.1  # more words than this among numbers are the column's real values, and not slips
_FEW_VALUES = 20  # so few numbers beside a word are a scale such as 1, 2, 3, "4+", which works as a category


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
        """Refuse a table that was read without the training table's rules, if a default then changed its cells in a
        way that the rules would not have, and that `CellRules.apply` cannot undo."""
        ignored = set(map(column_key, ignore))
        for note in self.notes:
            if note.column is None or column_key(note.column) in ignored:
                continue
            rule, setting = training.rule_for(note.column), ""
            if note.code == "customary" and rule and "." in rule.marks and rule.convention not in (".", "dmy"):
                setting = "comma" if rule.convention == "," else str(rule.convention)
            if note.code == "merged_spellings" and training.merge_spellings is False and not self.rules.merge_spellings:
                setting = "false"
            if note.code == "missing" and rule:
                lost = [word for word in rule.words if repr(word).lower() in note.message.lower()]
                setting = ",".join(lost)
            if setting:
                option = "words" if note.code == "missing" else note.option
                message = (
                    f"Column {note.column!r} was read otherwise than in the training data. Read the file again with "
                    f"{option}={setting}"
                    + ("." if option == "words" else f", or with another value of {option} if it really differs.")
                )
                raise InputError("read_differently", message, field=option)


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
