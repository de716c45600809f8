"""The `time` column: each row's application date, and the calendar periods that the dates fall in."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import polars as pl

from fairshift.errors import InputError, naming_table
from fairshift.features.values import column_in
from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report.periods import PeriodUnit
from fairshift.tables import as_categories, as_days
from fairshift.tables.dates import day_number, serials_as_dates

# From the finest unit up: its length as Polars writes it, and the most periods for which it is still the usual one.
_UNITS: dict[PeriodUnit, tuple[str, int]] = {
    "day": ("1d", 14),
    "week": ("1w", 13),
    "month": ("1mo", 36),
    "quarter": ("1q", 40),
    "year": ("1y", 100),
}
# A period with fewer rows shows little but noise. Such periods are joined, as long as this many remain to compare.
_LEAST_ROWS, _LEAST_PERIODS = 50, 3
# Python's calendar, less the years in which a week or a year could run off its ends.
_FIRST_DAY, _LAST_DAY = (day_number(date(year, 1, 1)) for year in (2, 9999))
DAYS_IN_MONTH = 365.25 / 12


def read_days(frame: pl.DataFrame, name: str, *, field: str, table: str) -> Floats:
    """Days since 1970, with NaN for a row that has no date. A month or a year stands for its first day."""
    series = column_in(frame, name, field=field, table=table)
    with naming_table(table, field):
        return as_days(series if series.dtype.is_temporal() else serials_as_dates(as_categories(series)))


def read_times(frame: pl.DataFrame, name: str, *, table: str) -> Floats:
    """The dates of application, which must be real ones."""
    name = column_in(frame, name, field="time", table=table).name
    days = read_days(frame, name, field="time", table=table)
    if (outside := (days < _FIRST_DAY) | (days >= _LAST_DAY)).any():
        row = int(outside.argmax()) + 1
        raise InputError("invalid_date.unreal_time", field="time", row=row, table=table, name=name)
    years, most = _starts(np.unique(days[~np.isnan(days)]), "year").n_unique(), _UNITS["year"][1]
    if not 0 < years <= most:
        raise InputError("invalid_date.years", field="time", table=table, name=name, years=years, most=most)
    return days


@dataclass(frozen=True, kw_only=True)
class Calendar:
    """The periods of one unit that hold some dates, in order."""

    unit: PeriodUnit
    starts: pl.Series

    @classmethod
    def of(cls, days: Floats) -> Self:
        """In the finest unit that gives periods few enough to read, and full enough to measure."""
        distinct, rows = np.unique(days[~np.isnan(days)], return_counts=True)
        finest, *coarser = (cls(unit=unit, starts=_starts(distinct, unit).unique().sort()) for unit in _UNITS)
        chosen = finest
        for other in coarser:
            too_many = len(chosen) > _UNITS[chosen.unit][1]
            too_thin = np.median(np.bincount(chosen.places(distinct), rows)) < _LEAST_ROWS
            # One date for each month, such as its first or last, stands for that month.
            one_each = len(other) == len(distinct) >= _LEAST_PERIODS
            stand_for_it = one_each or (np.array_equal(other.starts.to_physical(), distinct) and other.unit != "week")
            gives_a_date_away = chosen.unit == "day" and rows.min(initial=LEAST_ROWS) < LEAST_ROWS
            if too_many or gives_a_date_away or stand_for_it or (too_thin and len(other) >= _LEAST_PERIODS):
                chosen = other
        return chosen

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def months(self) -> Floats:
        """About when each period starts, in months since 1970."""
        return np.asarray(self.starts.to_physical().to_numpy() / DAYS_IN_MONTH)

    def places(self, days: Floats) -> Ints:
        """The period of each date; −1 where there is none."""
        found = np.searchsorted(self.starts.to_physical().to_numpy(), days, side="right") - 1
        return np.where(np.isnan(days), -1, found)

    def describe(self) -> list[dict[str, str]]:
        """Each period's name, first day and last day."""
        ends = self.starts.dt.offset_by(_UNITS[self.unit][0]).dt.offset_by("-1d")
        return [
            {"name": _name(start, self.unit), "start": start.isoformat(), "end": end.isoformat()}
            for start, end in zip(self.starts, ends, strict=True)
        ]


def _starts(days: Floats, unit: PeriodUnit) -> pl.Series:
    return pl.Series(days.astype(np.int32)).cast(pl.Date).dt.truncate(_UNITS[unit][0])


def _name(start: date, unit: PeriodUnit) -> str:
    text, week = start.isoformat(), start.isocalendar()
    quarter = f"{text[:4]}-Q{(start.month + 2) // 3}"
    names = {"day": text, "week": f"{week.year}-W{week.week:02}", "month": text[:7], "quarter": quarter}
    return names.get(unit, text[:4])
