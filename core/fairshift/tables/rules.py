"""What decided the meaning of a training table's cells. A model stores it, so that later rows are read alike."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import polars as pl
from pydantic import Field

from fairshift.report import Record
from fairshift.tables.categories import as_categories, category_of
from fairshift.tables.cells import BLANKS, is_text, map_distinct
from fairshift.tables.dates import date_of_serial, date_text, days_of
from fairshift.tables.names import column_key
from fairshift.tables.numbers import exact_text, number_of, number_text
from fairshift.tables.options import ColumnType

Convention = Literal[".", ",", "dmy", "mdy", "ymd"]
"""A decimal mark, or an order of day, month and year."""

_RIVALS: dict[Convention, tuple[Convention, ...]] = {
    ".": (",",),
    ",": (".",),
    "dmy": ("mdy",),
    "mdy": ("dmy",),
    "ymd": ("dmy", "mdy"),
}


class ColumnRule(Record):
    """How one column of the training table was read."""

    type: ColumnType
    declared: bool = False
    """The option `types` named it. A date column then takes day numbers, and a number column `5%` beside `7`."""
    convention: Convention | None = None
    marks: str = ""
    """The punctuation whose meaning training settled. A column of `0.5` says nothing about the comma in `1,234`."""
    missing_words: list[str] = Field(default_factory=list)
    """The option `missing`, in lower case."""
    missing_values: list[float] = Field(default_factory=list)
    """Those of the words that are numbers, or dates as days since 1970. They are missing however they are written."""
    words: list[str] = Field(default_factory=list)
    """Text that the number column keeps apart from a blank, such as `Exempt`."""
    labels: dict[str, str] = Field(default_factory=dict)
    """The category that each code stands for, as a SAS, Stata or SPSS file labelled it."""
    codes: list[float] = Field(default_factory=list)
    """The numbers that such a file labelled among many that it did not, so that they are no amounts."""
    of_integers: bool = False
    """The file held the categories as integers."""
    is_index: bool = False
    """The column is a saved row index, and so never an input."""

    @cached_property
    def takes_day_numbers(self) -> bool:
        return self.declared and self.type == "date"

    @cached_property
    def changes_cells(self) -> bool:
        """False for plain decimal points, which are read so without any rule."""
        rewrites = self.convention is not None and (self.convention, self.marks) != (".", ".")
        return rewrites or self.takes_day_numbers or bool(self.missing_words or self.labels)

    def read(self, value: Any) -> Any:
        """None for a missing value, text that reads one way only for an ambiguous one, and else the value itself."""
        if self.type == "number" and type(value) in (int, float):
            return None if value in self.missing_values else value
        try:
            text = category_of(value)
        except ValueError:  # a list or an object, which scoring refuses with its row and column
            return value
        if text is None:
            return value
        if text.lower() in self.missing_words:
            return None
        if text in self.labels and text not in self.labels.values():
            return self.labels[text]
        if self.takes_day_numbers:
            value = date_of_serial(text) or value
        if self.convention and isinstance(value, str) and any(mark in value for mark in self.marks):
            value = _unambiguous(value, self.convention) or value
        if self.missing_values:
            with suppress(ValueError):
                if (days_of if self.type == "date" else number_of)(value) in self.missing_values:
                    return None
        return value

    def read_column(self, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_nested() or cells.dtype in (pl.Null, pl.Binary, pl.Object):
            return cells
        if self.type != "category" and (is_text(cells) or (self.takes_day_numbers and cells.dtype.is_numeric())):
            text = exact_text(cells).cast(pl.String)
            return map_distinct(text, self.unless_contradicted(text.drop_nulls().unique()).read, pl.String)
        if self.labels:
            return map_distinct(as_categories(cells), self.read, pl.String)
        if not self.missing_words:
            return cells
        if self.type == "date" and isinstance(cells.dtype, pl.Date | pl.Datetime):
            missing = cells.dt.date().to_physical().cast(pl.Float64).is_in(self.missing_values)
        elif self.type == "number" and cells.dtype.is_numeric():
            # Through text, a 32-bit -999.9 becomes the 64-bit -999.9 that the rule holds.
            exact = cells if cells.dtype.is_integer() or cells.dtype == pl.Float64 else cells.cast(pl.String)
            missing = exact.cast(pl.Float64).is_in(self.missing_values)
        else:
            missing = as_categories(cells).str.to_lowercase().is_in(self.missing_words)
        return pl.select(pl.when(~missing).then(cells).alias(cells.name)).to_series() if missing.any() else cells

    def unless_contradicted(self, values: Iterable[Any]) -> "ColumnRule":
        """This rule, but without its convention if one of the values can only be read under another."""
        if self.convention is None:
            return self
        for value in values:
            if not isinstance(value, str) or _unambiguous(value, self.convention) or self.read(value) != value:
                continue
            if any(_unambiguous(value, rival) for rival in _RIVALS[self.convention]):
                return ColumnRule(**self.model_dump(exclude={"convention", "marks"}))
        return self


def _unambiguous(text: str, convention: Convention) -> str | None:
    text = text.strip(BLANKS)
    return number_text(text, convention) if convention in (".", ",") else date_text(text, convention)


class CellRules(Record):
    """The read options and conventions of a training table, by column. `CellRules()` changes nothing.

    Applying the rules never raises, and applying them twice gives the same as once. A cell that they do not settle is
    left for scoring to read or refuse.

    >>> rules = CellRules(columns={"debt": ColumnRule(type="number", convention=",", marks=".,")})
    >>> rules.apply_to_record({"debt": "1.250"})
    {'debt': '1250'}
    """

    columns: dict[str, ColumnRule] = Field(default_factory=dict)
    merge_spellings: bool | None = None
    """The read option, if it was given. False kept `A` and `a` apart."""

    def rule_for(self, name: str) -> ColumnRule | None:
        """The rule of a column, whose name is matched as a model matches its inputs."""
        return self.columns.get(name) or self._by_key.get(column_key(str(name)))

    def as_given(self, cells: pl.Series) -> pl.Series:
        """A label whose categories were integers in its file, as those, so that predictions are integers too."""
        rule = self.rule_for(cells.name)
        return cells.cast(pl.String).cast(pl.Int64, strict=False) if rule and rule.of_integers else cells

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with missing-value codes as nulls, and with ambiguous text rewritten to mean what it did in
        training. A column that shows another decimal mark or date order is not rewritten."""
        if not self._changes_cells:
            return frame
        rules = ((cells, self.rule_for(cells.name)) for cells in frame)
        return frame.with_columns(rule.read_column(cells) for cells, rule in rules if rule and rule.changes_cells)

    def apply_to_record(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """`apply` for one row."""
        if not self._changes_cells:
            return record
        return {
            name: rule.read(value) if (rule := self.rule_for(name)) and rule.changes_cells else value
            for name, value in record.items()
        }

    def apply_to_records(self, records: Sequence[Mapping[str, Any]]) -> Sequence[Mapping[str, Any]]:
        """`apply` for the rows of one call. Prefer it to `apply_to_record` for each: it also sees when one row
        contradicts the convention that another would be read under."""
        if not self._changes_cells:
            return records
        rules = self
        if len(records) > 1:
            columns = dict(self.columns)
            for name in {name for record in records for name in record}:
                if (rule := self.rule_for(name)) and rule.changes_cells:
                    columns[name] = rule.unless_contradicted(record.get(name) for record in records)
            rules = CellRules(columns=columns)
        return [rules.apply_to_record(record) for record in records]

    @cached_property
    def _by_key(self) -> dict[str, ColumnRule]:
        return {column_key(name): rule for name, rule in self.columns.items()}

    @cached_property
    def _changes_cells(self) -> bool:
        return any(rule.changes_cells for rule in self.columns.values())
