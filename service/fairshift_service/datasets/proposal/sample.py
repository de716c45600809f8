"""Some rows of a table, with its columns by what they could be."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence.book import NEVER_ENDED
from fairshift.evidence.eligibility import names_rows, numbers_rows
from fairshift.features.levels import Factor
from fairshift.features.values import amounts_in
from fairshift.numerics.arrays import Bools, Floats, Ints, at_most, divide, sums
from fairshift.tables import Table, as_days, as_numbers, column_type, is_index_name, means_missing

# Enough to measure a share to within a point. A status that is too rare to be among them is asked about.
_ROWS = 30_000
# A rating scale of 7 letters with 5 steps each is the longest list of values that means anything here.
_MOST_VALUES = 40


@dataclass(frozen=True)
class Categories:
    """A column with few values."""

    name: str
    values: list[str]
    codes: Ints
    """Each row's place among the values, or −1 for a blank."""

    @classmethod
    def of(cls, series: pl.Series) -> "Categories":
        factor = Factor.of(series)
        return cls(series.name, list(factor.counts), factor.codes())

    @property
    def stated(self) -> list[str]:
        """Its values but for NA and the like."""
        return [value for value in self.values if not means_missing(value)]

    def holds(self, values: Collection[str]) -> Bools:
        return np.isin(self.codes, [code for code, value in enumerate(self.values) if value in values])

    def counts(self, rows: Bools | None = None) -> dict[str, int]:
        """How many of these rows have each value."""
        counts = sums(self.codes + 1, rows, len(self.values) + 1)[1:]
        return dict(zip(self.values, counts.astype(int).tolist(), strict=True))

    def shares(self, rows: Bools) -> dict[str, float]:
        """For each value, the share of its rows that are among these."""
        own, every = (np.array(list(self.counts(each).values()), float) for each in (rows, None))
        return dict(zip(self.values, divide(own, every).tolist(), strict=True))


class Sample:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.frame = table.frame[at_most(np.arange(len(table.frame)), _ROWS, np.random.default_rng(0))]
        self.categories: dict[str, Categories] = {}
        self.numbers: dict[str, Floats] = {}
        self.dates: dict[str, Floats] = {}
        for series in self.frame:
            # A column with words or slips among its amounts or dates gets no role that needs them.
            with suppress(InputError):
                kind = column_type(series, table.rules)
                if kind == "date":
                    days = as_days(series)
                    self.dates[series.name] = np.where(days >= NEVER_ENDED, np.nan, days)
                elif series.n_unique() <= _MOST_VALUES:
                    self.categories[series.name] = Categories.of(series)
                if kind == "number":
                    self.numbers[series.name] = as_numbers(series)

    def is_identifier(self, name: str) -> bool:
        """As a job would judge it. Free text counts too."""
        if name in self.categories or name in self.dates:
            return is_index_name(name)
        if name in self.numbers:
            return is_index_name(name) or numbers_rows(name, amounts_in(self.numbers[name], []))
        series = self.frame[name]
        return column_type(series, self.table.rules) == "category" and names_rows(Factor.of(series))

    def whole(self, name: str) -> Categories:
        """A column with all the table's rows."""
        return Categories.of(self.table.frame[name])


def share(rows: Bools, among: Bools | None = None) -> float:
    """Of those among which it is taken; 0 if there are none."""
    taken = rows if among is None else rows[among]
    return float(taken.mean()) if len(taken) else 0.0


def auc(numbers: Floats, high: Bools, low: Bools) -> float:
    """The chance that a row of the first kind has a higher number than one of the second. Blanks do not count."""
    first, second = (np.sort(numbers[rows & ~np.isnan(numbers)]) for rows in (high, low))
    if not (len(first) and len(second)):
        return 0.5
    return float((second.searchsorted(first) + second.searchsorted(first, "right")).mean() / (2 * len(second)))


def only(names: list[str], preferred: list[bool]) -> str | None:
    """The one that is preferred, or else the one that there is."""
    names = list(compress(names, preferred)) or names
    return names[0] if len(names) == 1 else None
