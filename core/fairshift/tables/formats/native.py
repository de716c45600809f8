"""Columns that a file has typed itself."""

import polars as pl

DAY_MILLISECONDS = 86_400_000
_TICKS_PER_MILLISECOND = {"ms": 1, "us": 10**3, "ns": 10**6}
CALENDAR = (-719_162, 2_932_897)  # the years 1 to 9999, in days since 1970


def plain(column: pl.Series) -> pl.Series:
    """The column in one of the types that every format has."""
    dtype = column.dtype
    if dtype.is_decimal() or (dtype.is_float() and dtype != pl.Float64):
        text = column.cast(pl.String)  # so that a 32-bit 0.1 becomes the number that a CSV file would give
        return text if getattr(dtype, "scale", None) == 0 else text.cast(pl.Float64)
    if isinstance(dtype, pl.Duration):
        return column.dt.total_milliseconds() / DAY_MILLISECONDS
    if isinstance(dtype, pl.Time):
        return column.cast(pl.String)
    if isinstance(dtype, pl.Date | pl.Datetime):
        per_day = DAY_MILLISECONDS * _TICKS_PER_MILLISECOND[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
        off_calendar = ~(column.to_physical() / per_day).is_between(*CALENDAR, closed="left").fill_null(True)
        if off_calendar.any():  # a database's "infinity", say: as text, it is reported like any stray word
            return column.set(off_calendar, None).dt.date().cast(pl.String).set(off_calendar, "out of range")
    return column
