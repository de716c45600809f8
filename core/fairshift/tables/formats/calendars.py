"""Dates in SAS, Stata and SPSS. Each is a number, and only the column's display format says that it is a date."""

import re
from collections.abc import Callable
from datetime import date

import polars as pl

from fairshift.tables.formats.native import CALENDAR, DAY_MILLISECONDS

Clock = Callable[[pl.Expr], pl.Expr]
"""From the stored numbers to days since 1970."""

_DAY_SECONDS = 86_400
_FIRST_YEAR = 1960  # from which SAS and Stata count
_1960, _GREGORIAN = ((day - date(1970, 1, 1)).days for day in (date(_FIRST_YEAR, 1, 1), date(1582, 10, 14)))


def _since(origin: int, per_day: int) -> Clock:
    return lambda ticks: ticks // per_day + origin


def _periods(per_year: int, first_year: int = _FIRST_YEAR) -> Clock:
    """The first day of each week, month, quarter, half or year. Stata's year has 52 weeks, the last a long one."""

    def days(count: pl.Expr) -> pl.Expr:
        year, period = (count // per_year + first_year).clip(0, 10_000), count % per_year
        if per_year > 12:
            return pl.date(year, 1, 1).to_physical() + 7 * period
        return pl.date(year, period * (12 // per_year) + 1, 1).to_physical()

    return days


SAS: dict[str, Clock] = {
    r"DATETIME|DATEAMPM|DT[A-Z]|MDYAMPM|NLDATM(?!T[MZ])|(?:[EB]|IS)8601(?:D[NTXZ]|LX)|EURDFDT": _since(
        _1960, _DAY_SECONDS
    ),
    r"(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN|WEEKDAT[EX]|WORDDAT[EX]|YEAR"
    r"|NLDATE[A-Z]*|(?:[EB]|IS)8601DA|EURDF(?:DD|DE|MY|WDX|WKX))[0-9.]*$": _since(_1960, 1),
}
STATA: dict[str, Clock] = {
    r"%-?t[cC](?![Hh])": _since(_1960, DAY_MILLISECONDS),
    r"%-?t?d": _since(_1960, 1),
    "%-?tw": _periods(52),
    "%-?tm": _periods(12),
    "%-?tq": _periods(4),
    "%-?th": _periods(2),
    "%-?ty": _periods(1, first_year=0),
}
SPSS: dict[str, Clock] = {"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": _since(_GREGORIAN, _DAY_SECONDS)}


def as_dates(numbers: pl.Series, display: str | None, clocks: dict[str, Clock]) -> pl.Series:
    """The column as dates if its display format is one of `clocks`, and else as it is."""
    for pattern, clock in clocks.items():
        if display and re.match(pattern, display if display.startswith("%") else display.upper()):
            days = clock(pl.lit(numbers.floor().cast(pl.Int64, strict=False))).clip(CALENDAR[0] - 1, CALENDAR[1])
            return pl.select(days.cast(pl.Int32).cast(pl.Date).alias(numbers.name)).to_series()
    return numbers
