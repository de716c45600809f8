"""The state that the steps of reading one file share: what was asked for, and what has been decided so far.

Columns that share a name, as a join leaves them, are numbered here while they are read, and compared afterwards.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from fairshift.errors import InputError
from fairshift.report import InputColumn
from fairshift.tables.cells import as_categories, category_key, means_missing
from fairshift.tables.names import column_key, literal_name
from fairshift.tables.options import Limits, ReadOptions
from fairshift.tables.rules import CellRules
from fairshift.tables.table import Note
from fairshift.tables.words import FLAG_NUMBERS
from fairshift.wording import say

_REPEAT_MARK = "\0"  # between a repeated name and its number; no real name has it


@dataclass(kw_only=True)
class ReadContext:
    path: Path = field(default_factory=Path)
    options: ReadOptions = field(default_factory=ReadOptions)
    limits: Limits = field(default_factory=Limits)
    training_rules: CellRules = field(default_factory=CellRules)
    """Of the model that the file is read for. They settle what the options and the file leave open."""
    wanted: frozenset[str] | None = None
    """When reading for a model: the `column_key` of each column that it needs. The others cause no refusal."""
    inputs: dict[str, InputColumn] = field(default_factory=dict)
    """When reading for a model: its inputs by `column_key`, without the columns that are only copied."""
    decimal_point_is_customary: bool = True
    """Whether files of this kind are written with a decimal point, so that 1.234 needs no second look."""
    is_all_text: bool = False
    """Whether the format has no cells that are numbers, so that all were written with the file's decimal mark."""
    unnamed: set[str] = field(default_factory=set)
    """The stand-in names of columns that have none in the file."""
    names_vary: bool = False
    """Whether a later batch may bring a column that the first lacks, as JSON records may."""
    index_names: set[str] = field(default_factory=set)
    """The stand-in names of the columns before the first that has a name, which is where a saved row index stands."""
    may_end_in_sums: bool = False
    """Whether the rows are those of a sheet or a CSV file whose footer the reader was left to find."""
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a column of a SAS, Stata or SPSS file, the label of each code."""
    missing_codes: dict[str, set[str]] = field(default_factory=dict)
    """For a column of an SPSS file, the values that it declares missing."""
    missing_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The same for a range of numbers, or of days since 1970."""
    counts_from_1904: bool = False
    """Whether this is a workbook whose day 0 is 1904-01-01."""
    sas_catalog: Path | None = None
    """The file of value labels that came in one archive with a SAS table."""
    notes: dict[tuple[str, str | None], Note] = field(default_factory=dict)

    def note(
        self, key: str, /, *, option: str | None = None, column: str | None = None, routine: bool = False, **values: Any
    ) -> None:
        """Record a decision, once however many batches lead to it. `key` names a template under `note`."""
        code, message = key.partition(".")[0], say(f"note.{key}", column=column, **values)
        self.notes[code, column] = Note(code=code, message=message, column=column, option=option, routine=routine)

    def wants(self, name: str) -> bool:
        return self.wanted is None or column_key(name) in self.wanted

    def words_for(self, name: str) -> list[str]:
        """The text that the option `words`, or training, keeps apart from a blank in a number column."""
        rule = self.training_rules.rule_for(name)
        return [*(rule.words if rule else ()), *(self.options.words or ())]

    def knows(self, name: str, text: str) -> bool:
        """Whether the model has a meaning for this text in this column, other than as an amount."""
        if (column := self.inputs.get(column_key(name))) is None:
            return False
        rule = self.training_rules.rule_for(name)
        known = [*(column.categories or ()), *(column.words or ()), *(FLAG_NUMBERS if column.flag else ())]
        known += [*(self.options.missing or ()), *(rule.missing_words if rule else ())]
        return means_missing(text) or category_key(text) in map(category_key, known)

    def distinct_names(self, names: list[str]) -> list[str]:
        """Each repeat of a name, in any case, is numbered until its cells have been compared with the first's."""
        seen: Counter[str] = Counter()
        distinct = []
        for name in names:
            seen[name.casefold()] += 1
            count = seen[name.casefold()]
            distinct.append(literal_name(name) if count == 1 else f"{name}{_REPEAT_MARK}{count}")
        return distinct


def duplicate_column(name: str) -> InputError:
    return InputError("duplicate_column.in_file", field=name, column=name)


def settle_repeats(context: ReadContext, columns: list[pl.Series]) -> list[pl.Series]:
    """A whole table's columns, with one of each set of copies. Namesakes that differ are all kept, each with more
    spaces after its name: looking that name up is then an error, so only a job that uses it is refused."""
    settled: list[pl.Series] = []
    for name, first, repeats in _by_name(columns):
        if _are_copies(context, name, first, repeats):
            settled.append(first)
            continue
        context.note("duplicate_column", column=name, option="columns", count=len(repeats) + 1)
        settled += [each.alias(name + " " * count) for count, each in enumerate([first, *repeats], 1)]
    return settled


def without_copies(context: ReadContext, batch: pl.DataFrame) -> list[pl.Series]:
    """The columns of a batch that a model needs, after checking that their namesakes are copies."""
    wanted = [each for each in _by_name(batch) if context.wants(each[0])]
    for name, first, repeats in wanted:
        if not _are_copies(context, name, first, repeats):
            raise duplicate_column(name)
    return [first for _, first, _ in wanted]


def _by_name(columns: Iterable[pl.Series]) -> list[tuple[str, pl.Series, list[pl.Series]]]:
    groups: dict[str, list[pl.Series]] = {}
    for column in columns:
        name, mark, number = column.name.rpartition(_REPEAT_MARK)
        groups.setdefault((name if mark and number.isdigit() else column.name).strip().casefold(), []).append(column)
    return [(first.name, first, repeats) for first, *repeats in groups.values()]


def _are_copies(context: ReadContext, name: str, first: pl.Series, repeats: list[pl.Series]) -> bool:
    if not all(as_categories(first).equals(as_categories(each)) for each in repeats):
        return False
    if repeats:
        context.note("repeated_column", column=name, option="columns", count=len(repeats) + 1)
    return True
