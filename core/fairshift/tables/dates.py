"""Dates as people write them. A date is a calendar day: a time of day is dropped, and no time zone is applied."""

import math
import re
from datetime import date
from functools import partial
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairshift.tables.cells import (
    REFUSED,
    CellError,
    as_categories,
    category_of,
    is_missing,
    map_distinct,
    means_missing,
    refuse_first,
)

DateOrder = Literal["dmy", "mdy", "ymd"]

TIME_OF_DAY = (
    r"(?:T|:|,? )[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[AaPp][Mm])?"
    r"(?: ?(?:Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?))?$"
)
DATE_MARKS = "./-"
_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, len(name))}
_YEAR = "(?P<y>[0-9]{4}|[0-9]{2})"
_DAY = "(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_UNAMBIGUOUS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<y>[0-9]{4})([-/.])(?P<m>[0-9]{1,2}|[a-z]{3})\2(?P<d>[0-9]{1,2})",
        r"(?P<y>(?:19|20)[0-9]{2})(?P<m>[0-9]{2})(?P<d>[0-9]{2})",
        r"(?P<y>[0-9]{4})年(?P<m>[0-9]{1,2})月(?P<d>[0-9]{1,2})日",
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?(?P<m>[a-z]{{3,9}})\.?,?[-/ ]?{_YEAR}",
        rf"{_WEEKDAY}(?P<m>[a-z]{{3,9}})\.?[-/ ]{_DAY},?[-/ ]{_YEAR}",
    )
]
# A month stands for its first day. 12.2015 is a number, and Dec 15 is more likely a day than Dec-15 is.
_CENTURY_YEAR = "(?P<y>(?:19|20)[0-9]{2})"
_MONTHS_ALONE = [
    re.compile(pattern)
    for pattern in (
        rf"{_CENTURY_YEAR}(?:[-/](?=..)|m)(?P<m>[0-9]{{1,2}})",
        rf"{_CENTURY_YEAR}[-/ ](?P<m>[a-z]{{3,9}})",
        rf"(?P<m>[0-9]{{1,2}})[-/]{_CENTURY_YEAR}",
        rf"(?P<m>[a-z]{{3,9}})\.?,?[-/ ]?{_CENTURY_YEAR}",
        r"(?P<m>[a-z]{3})-(?P<y>[0-9]{2})",
    )
]
# With points, a two-digit year needs a two-digit day and month: 1.2.10 is more likely a version number.
_ALL_DIGITS = re.compile(r"(?![0-9]\.[0-9]+\...$|..\..\...$)([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})")
_SERIAL = re.compile(r"([0-9]{3,5})(?:[.,][0-9]+)?")  # days since 1900, with the time of day as a fraction
# 2015 and 201512. As day numbers, these years would all lie in 1905.
_YEAR_OR_MONTH = re.compile(r"((?:19|20)[0-9]{2})(0[1-9]|1[0-2])?")
_SERIAL_OF_1970 = 25_569  # the day number that spreadsheets give 1970-01-01
_SERIAL_OF_1904 = 1_462  # and 1904-01-01, from which some workbooks count
FIRST_SHORT_YEAR = 1950  # two-digit years then cover most applicants' births and most loans' maturities


def day_number(day: date) -> int:
    """Days since 1970, as which every date is kept."""
    return day.toordinal() - _EPOCH


def date_of(days: int) -> date:
    return date.fromordinal(days + _EPOCH)


def parse_date(text: str, order: DateOrder) -> int | None:
    """Days since 1970 for a date without a time, or None. `order` settles only dates such as 01/02/2024."""
    if match := _ALL_DIGITS.fullmatch(text):
        parts = dict(zip(order, match.group(1, 3, 4), strict=True))
    elif match := next(filter(None, (pattern.fullmatch(text.lower()) for pattern in _UNAMBIGUOUS)), None):
        parts = match.groupdict()
    elif match := _month_alone(text):
        parts = match.groupdict() | {"d": "1"}
    else:
        return None
    year = int(parts["y"])
    if len(parts["y"]) <= 2:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    month = int(parts["m"]) if parts["m"].isdigit() else _MONTHS.get(parts["m"], 0)
    try:
        return day_number(date(year, month, int(parts["d"])))
    except ValueError:
        return None


def _month_alone(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text.lower()) for pattern in _MONTHS_ALONE)), None)


def month_as_date(text: str) -> str | None:
    """A month with no day, such as Dec-2015, as its first day in YYYY-MM-DD; None for other text."""
    return date_text(text, "ymd") if _month_alone(text) else None


def is_date(text: str) -> bool:
    """Whether trimmed text is a date with either the day or the month first."""
    text = re.sub(TIME_OF_DAY, "", text)
    return parse_date(text, "dmy") is not None or parse_date(text, "mdy") is not None


def parse_dates(text: pl.Series, order: DateOrder) -> pl.Series:
    """Trimmed text as days since 1970; null where it is no date."""
    return map_distinct(text.str.replace(TIME_OF_DAY, ""), lambda value: parse_date(value, order), pl.Int32)


def date_text(text: str, order: DateOrder) -> str | None:
    """A date under one order as YYYY-MM-DD; None if it is none."""
    days = parse_date(re.sub(TIME_OF_DAY, "", text), order)
    return None if days is None else date_of(days).isoformat()


def order_mark(text: str) -> str | None:
    """The punctuation of a date such as 01/02/2024, whose parts need an order; None for other trimmed text."""
    match = _ALL_DIGITS.fullmatch(re.sub(TIME_OF_DAY, "", text))
    return match[2] if match else None


def date_of_serial(text: str, *, from_1904: bool = False) -> str | None:
    """A number in a column that is declared a date, as YYYY-MM-DD: a spreadsheet's day number such as 45958, a year, or
    a month such as 201512. None for other text."""
    if match := _YEAR_OR_MONTH.fullmatch(text):
        return f"{match[1]}-{match[2] or '01'}-01"
    if match := _SERIAL.fullmatch(text):
        serial = int(match[1]) + (_SERIAL_OF_1904 if from_1904 else 0)
        return date_of(serial - _SERIAL_OF_1970).isoformat()
    return None


def serials_as_dates(text: pl.Series, *, from_1904: bool = False) -> pl.Series:
    """`date_of_serial` for a column, whose other text stays as it is."""
    digits = text.set(~text.str.contains("^[0-9.,]+$").fill_null(False), None)
    return map_distinct(digits, partial(date_of_serial, from_1904=from_1904), pl.String).fill_null(text)


def _days_by_itself(text: str) -> int | None:
    """`parse_date` where nothing gives the order; None also for a date that could be read two ways."""
    day_first, month_first = parse_date(text, "dmy"), parse_date(text, "mdy")
    if day_first is None:
        return month_first
    # Where dates are written with points, the day comes first.
    return day_first if month_first in (None, day_first) or "." in text else None


def days_of(value: object) -> float:
    """One value as `as_days` would read it."""
    text = category_of(value)
    if text is None or means_missing(text):
        return math.nan
    if (days := _days_by_itself(re.sub(TIME_OF_DAY, "", text))) is None:
        if _SERIAL.fullmatch(text):
            raise CellError("invalid_date.day_number")
        raise CellError("ambiguous_date.cell" if is_date(text) else REFUSED.get(text, "invalid_date.cell"))
    return float(days)


def as_days(series: pl.Series, *, first_row: int = 1) -> NDArray[np.float64]:
    """A column of dates, in any type, as days since 1970 with NaN where one is missing."""
    if isinstance(series.dtype, pl.Date | pl.Datetime):
        return series.dt.date().to_physical().cast(pl.Float64).to_numpy(writable=True)
    text = as_categories(series)
    days = map_distinct(text.str.replace(TIME_OF_DAY, ""), _days_by_itself, pl.Int32)
    refuse_first(text, days.is_null() & ~is_missing(text), days_of, first_row)
    return days.cast(pl.Float64).to_numpy(writable=True)
