"""What decided the meaning of a training table's cells. A model stores it, so that later rows are read alike."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field

from fairshift.report import Record
from fairshift.tables.cells import (
    BLANKS,
    HAS_PERCENT,
    LACKS_PERCENT,
    OTHER_ORDER,
    TWO_WAYS,
    as_categories,
    category_key,
    category_of,
    is_text,
    map_distinct,
    rewritten,
    trimmed,
)
from fairshift.tables.dates import date_of_serial, date_text, days_of, is_date, order_mark
from fairshift.tables.names import column_key
from fairshift.tables.numbers import (
    MARKS,
    PERCENT,
    TWO_WAY_NUMBER,
    exact_text,
    is_number,
    number_of,
    one_way,
    one_way_column,
    parse_numbers,
    two_way_mark,
)
from fairshift.tables.options import ColumnType

Convention = Literal[".", ",", "dmy", "mdy", "ymd"]
"""A decimal mark, or an order of day, month and year."""
# For numbers and for dates: the conventions to choose between, the customary one first; and the option that states one.
CANDIDATES: dict[ColumnType, tuple[Convention, Convention]] = {"number": (".", ","), "date": ("dmy", "mdy")}
OPTIONS = {"number": "decimal", "date": "date_order"}
# A column that came this near to a thousand may pass it later, so its 1.250 may be 1,250.
NEAR_THOUSAND = 500
# Ratios such as a loan to its security pass 1, but seldom 2. Larger numbers are no fractions.
LARGEST_FRACTION = 2
_KEY_OF = lru_cache(4096)(column_key)  # a record's names recur in every call, and a table has at most some thousands
# Where a missing range has to be a list, the list reaches this far: enough for all of 900 to 999.
_LISTED_OF_RANGE = 100
OPEN_END = 1e300  # for SPSS's LO and HI: beyond any amount, and a number that JSON and SQL can hold


def numbered_label(label: str, code: str) -> str:
    return f"{label} (code {code})"


def numbered_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """A codebook in which the codes that share a label are told apart."""
    keys = {code: category_key(label) for code, label in labels.items()}
    uses, spelt = Counter(keys.values()), {key: labels[code] for code, key in reversed(keys.items())}
    return {code: numbered_label(spelt[key], code) if uses[key] > 1 else labels[code] for code, key in keys.items()}


class ColumnRule(Record):
    """How one column of the training table was read."""

    type: ColumnType
    declared: bool = False
    """The option `types` named it. A date column then takes day numbers, and a number column `5%` beside `7`."""
    convention: Convention | None = None
    marks: str = ""
    """The punctuation whose meaning training settled. A column of `0.5` says nothing about the comma in `1,234`."""
    guessed: str = ""
    """Those of `marks` that stood in a cell with two readings, which other cells or custom decided, and no option."""
    doubts_points: bool = False
    """`1.250` is refused, as it could be either in this column. Otherwise custom makes its point a decimal one."""
    doubts_below: float | None = None
    """With `doubts_points`: from this size on, a number with three decimals is too large to mean thousands."""
    percent_limit: float | None = None
    """The cells had percent signs. A number above this that has none is no fraction, and is refused."""
    refuses_percent: bool = False
    """The cells had no signs and were no fractions, so `18%` could be 18 or 0.18."""
    missing_words: list[str] = Field(default_factory=list)
    """The option `missing`, in lower case."""
    missing_values: list[float] = Field(default_factory=list)
    """Those of the words that are numbers, or dates as days since 1970. They are missing however they are written."""
    missing_range: tuple[float, float] | None = None
    """The numbers or days that an SPSS file declared missing, both ends included."""
    words: list[str] = Field(default_factory=list)
    """Text that the number column keeps apart from a blank, such as `Exempt`."""
    blanked: list[str] = Field(default_factory=list)
    """The usual words for a missing value, such as `na`, that stood among its numbers or dates."""
    labels: dict[str, str] = Field(default_factory=dict)
    """The category that each code stands for, as a SAS, Stata or SPSS file labelled it."""
    codes: list[float] = Field(default_factory=list)
    """The numbers that such a file labelled among many that it did not, so that they are no amounts."""
    of_integers: bool = False
    """The file held the categories as integers."""
    has_twin_codes: bool = False
    """It has categories such as 1.1 and 1.10, which would be one if they were read as numbers."""
    is_index: bool = False
    """The column is a saved row index, and so never an input."""

    @cached_property
    def takes_day_numbers(self) -> bool:
        return self.declared and self.type == "date"

    @cached_property
    def changes_cells(self) -> bool:
        """False for plain decimal points, which are read so without any rule."""
        rewrites = self.convention is not None and (self.convention, self.marks) != (".", ".")
        refuses = self.doubts_points or self.refuses_percent or self.percent_limit is not None
        return (
            rewrites
            or refuses
            or self.takes_day_numbers
            or bool(self.missing_words or self.missing_range or self.labels)
        )

    @cached_property
    def keeps_numbers(self) -> bool:
        """Whether it changes text alone."""
        return self.type == "number" and not (self.blanks_numbers or self.percent_limit)

    @cached_property
    def blanks_numbers(self) -> bool:
        return bool(self.missing_values or self.missing_range)

    @cached_property
    def listed_range(self) -> list[int]:
        """The whole numbers of `missing_range`; of a wide or open one, those nearest to 0."""
        if self.missing_range is None:
            return []
        low, high = math.ceil(self.missing_range[0]), math.floor(self.missing_range[1])
        nearest = min(max(low, 0), high)
        return list(range(max(low, nearest - _LISTED_OF_RANGE), min(high, nearest + _LISTED_OF_RANGE) + 1))

    def for_categories(self) -> Self:
        """Categories are looked up, in exports too, so for them a missing range becomes a list."""
        codes = [] if self.type == "date" else self.listed_range
        words = list(dict.fromkeys([*self.missing_words, *map(str, codes)]))
        values = list(dict.fromkeys([*self.missing_values, *codes])) if self.type == "number" else self.missing_values
        return self.changed(missing_words=words, missing_values=values, missing_range=None, percent_limit=None)

    @cached_property
    def bare_labels(self) -> dict[str, str]:
        """`labels` as the file had them, some of which codes may share."""
        return {code: label.removesuffix(numbered_label("", code)) for code, label in self.labels.items()}

    def changed(self, **fields: Any) -> Self:
        """A copy. `model_copy` would keep the cached properties."""
        return self.model_validate(self.model_dump() | fields)

    def convention_for(self, mark: str) -> Convention | None:
        """How a cell with two readings and this punctuation is read; None if it is refused."""
        if self.convention and mark in self.marks:
            return self.convention
        if mark != "." or self.doubts_points:
            return None
        return "dmy" if self.type == "date" else "."

    def read(self, value: Any) -> Any:
        """None for a missing value, text that reads one way only for an ambiguous one, a stand-in for one that is
        refused, and else the value itself."""
        if self.type == "number" and type(value) in (int, float):
            if self._is_missing(value):
                return None
            return LACKS_PERCENT if self.percent_limit and value > self.percent_limit else value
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
        if self.labels and (label := self._by_numbered_label.get(text.lower())):
            return label
        if self.takes_day_numbers:
            value = date_of_serial(text) or value
        if isinstance(value, str) and self.type != "category":
            value = (self._date if self.type == "date" else self._number)(value.strip(BLANKS))
        if self.blanks_numbers or self.percent_limit:
            with suppress(ValueError):
                number = (days_of if self.type == "date" else number_of)(value)
                if self._is_missing(number):
                    return None
                if self.percent_limit and number > self.percent_limit and not PERCENT.search(text):
                    return LACKS_PERCENT
        return value

    def read_column(self, cells: pl.Series) -> pl.Series:
        """`read` for each cell. A column that is not text stays as it is typed, unless a cell is refused."""
        if cells.dtype.is_nested() or cells.dtype in (pl.Null, pl.Binary, pl.Object):
            return cells
        if self.type == "number" and (is_text(cells) or self._passes_percent_limit(cells)):
            return self._numbers(trimmed(exact_text(cells)))
        if self.type == "date" and (is_text(cells) or (self.takes_day_numbers and cells.dtype.is_numeric())):
            return map_distinct(exact_text(cells).cast(pl.String), self.read, pl.String)
        if self.labels:
            return map_distinct(as_categories(cells), self.read, pl.String)
        if not (self.missing_words or self.missing_range):
            return cells
        if self.type == "date" and isinstance(cells.dtype, pl.Date | pl.Datetime):
            missing = self._are_missing(cells.dt.date().to_physical().cast(pl.Float64))
        elif self.type == "number" and cells.dtype.is_numeric():
            # Through text, a 32-bit -999.9 becomes the 64-bit -999.9 that the rule holds.
            exact = cells if cells.dtype.is_integer() or cells.dtype == pl.Float64 else cells.cast(pl.String)
            missing = self._are_missing(exact.cast(pl.Float64))
        else:
            missing = as_categories(cells).str.to_lowercase().is_in(self.missing_words)
        return pl.select(pl.when(~missing).then(cells).alias(cells.name)).to_series() if missing.any() else cells

    @cached_property
    def _by_numbered_label(self) -> dict[str, str]:
        """A file that is read without the model tells codes apart that the model takes for one category."""
        return {numbered_label(label, code).lower(): label for code, label in self.labels.items()}

    def _is_missing(self, number: float) -> bool:
        span = self.missing_range
        return number in self.missing_values or (span is not None and span[0] <= number <= span[1])

    def _are_missing(self, numbers: pl.Series) -> pl.Series:
        listed = numbers.is_in(self.missing_values)
        return listed | numbers.is_between(*self.missing_range) if self.missing_range else listed

    def _number(self, text: str) -> str:
        if self.refuses_percent and PERCENT.search(text) and is_number(text):
            return HAS_PERCENT
        if (mark := two_way_mark(text)) is None or (mark == "." and self.convention_for(".") == "."):
            return text
        convention = self.convention_for(mark)
        if convention is None and mark == "." and self.doubts_below and is_number(text):
            convention = "." if abs(number_of(one_way(text, decimal=True))) >= self.doubts_below else None
        return TWO_WAYS if convention is None else one_way(text, decimal=mark == convention)

    def _date(self, text: str) -> str:
        if self.convention not in ("dmy", "mdy", "ymd") or (mark := order_mark(text)) is None or mark not in self.marks:
            return text
        # Where some rows have another order than training, the rows that fit both would be misread in silence.
        return date_text(text, self.convention) or (OTHER_ORDER if is_date(text) else text)

    def _passes_percent_limit(self, cells: pl.Series) -> bool:
        limit = self.percent_limit
        return limit is not None and cells.dtype.is_numeric() and (cells.cast(pl.Float64) > limit).any()

    def _numbers(self, text: pl.Series) -> pl.Series:
        """A million different amounts are spared the trip through Python: only the cells that may be missing or
        refused take it."""
        if self.missing_words:
            text = text.set(as_categories(text).str.to_lowercase().is_in(self.missing_words).fill_null(False), None)
        signed = text.str.contains(PERCENT.pattern)
        if self.refuses_percent:
            text = rewritten(text, signed, self.read)
        if self.doubts_below:
            text = rewritten(text, text.str.contains(TWO_WAY_NUMBER), self._number)
        for mark in MARKS:
            if (convention := self.convention_for(mark)) != "." or mark != ".":
                text = one_way_column(text, mark, decimal=None if convention is None else mark == convention)
        for mark in MARKS if self.blanks_numbers or self.percent_limit else ():
            numbers = parse_numbers(text, mark)
            doubtful = self._are_missing(numbers)
            if self.percent_limit:
                doubtful |= (numbers > self.percent_limit) & ~signed
            text = rewritten(text, doubtful, self.read)
        return text


class CellRules(Record):
    """The read options and conventions of a training table, by column. `CellRules()` changes nothing.

    Applying the rules never raises, and applying them twice gives the same as once. A cell that they do not settle is
    left for scoring to read or refuse. What becomes of a cell never depends on another cell.

    >>> rules = CellRules(columns={"debt": ColumnRule(type="number", convention=",", marks=".,")})
    >>> rules.apply_to_record({"debt": "1.250"})
    {'debt': '1250'}
    """

    columns: dict[str, ColumnRule] = Field(default_factory=dict)
    merge_spellings: bool | None = None
    """The read option, if it was given. False kept `A` and `a` apart."""
    settled: bool = False
    """Training completed them from its values. Those of an older model file it did not."""

    def rule_for(self, name: str) -> ColumnRule | None:
        """The rule of a column, whose name is matched as a model matches its inputs."""
        return self.columns.get(name) or self._by_key.get(_KEY_OF(str(name)))

    def as_given(self, cells: pl.Series) -> pl.Series:
        """A label whose categories were integers in its file, as those, so that predictions are integers too."""
        rule = self.rule_for(cells.name)
        return cells.cast(pl.String).cast(pl.Int64, strict=False) if rule and rule.of_integers else cells

    def sharing_labels(self, frame: pl.DataFrame, names: Iterable[str]) -> tuple[pl.DataFrame, Self]:
        """Their table and these rules, with the codes that share a label as one value in these columns. A codebook
        that calls two statuses "Repaid" means one outcome."""
        own = {name: rule for name in names if (rule := self.columns.get(name)) and rule.bare_labels != rule.labels}
        bare = {name: rule.changed(labels=rule.bare_labels) for name, rule in own.items()}
        shared = frame.with_columns(rule.read_column(frame[name]).cast(pl.Categorical) for name, rule in bare.items())
        return shared, self.model_validate(dict(self.model_dump(), columns=self.columns | bare))

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with missing-value codes as nulls, and with ambiguous text rewritten to mean what it did in
        training."""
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
        return list(map(self.apply_to_record, records)) if self._changes_cells else records

    @cached_property
    def _by_key(self) -> dict[str, ColumnRule]:
        return {column_key(name): rule for name, rule in self.columns.items()}

    @cached_property
    def _changes_cells(self) -> bool:
        return any(rule.changes_cells for rule in self.columns.values())
