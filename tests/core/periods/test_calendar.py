from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from fairshift.evidence.times import Calendar, read_times
from fairshift.features.values import day_text
from tests.core.support import refusal


def read(values):
    return read_times(pl.DataFrame({"When": values}), "when", table="the rows")


def span(first, last, step="1d", rows=100):
    return read(pl.date_range(date.fromisoformat(first), date.fromisoformat(last), step, eager=True)).repeat(rows)


@pytest.mark.parametrize(
    ("days", "unit", "first"),
    [
        (span("2024-03-01", "2024-03-10"), "day", ("2024-03-01", "2024-03-01", "2024-03-01")),
        (span("2024-12-31", "2025-02-10"), "week", ("2025-W01", "2024-12-30", "2025-01-05")),
        (span("2024-02-10", "2025-12-31"), "month", ("2024-02", "2024-02-01", "2024-02-29")),
        (span("2024-02-01", "2024-04-01", "1mo"), "month", ("2024-02", "2024-02-01", "2024-02-29")),
        (span("2024-01-31", "2024-08-31", "1mo"), "month", ("2024-01", "2024-01-01", "2024-01-31")),
        (span("2024-02-10", "2025-12-31", rows=1), "quarter", ("2024-Q1", "2024-01-01", "2024-03-31")),
        (span("2019-11-10", "2024-12-31"), "quarter", ("2019-Q4", "2019-10-01", "2019-12-31")),
        (span("2019-01-01", "2021-01-01", "1y"), "year", ("2019", "2019-01-01", "2019-12-31")),
        (np.append(span("2024-01-01", "2024-12-31"), -25_567), "month", ("1900-01", "1900-01-01", "1900-01-31")),
    ],
)
def test_the_unit_suits_the_dates_and_every_date_is_in_its_period(days, unit, first):
    calendar = Calendar.of(days)
    periods, distinct = calendar.describe(), np.unique(days)
    assert (calendar.unit, tuple(periods[0].values())) == (unit, first)
    for day, place in zip(distinct, calendar.places(distinct), strict=True):
        assert periods[place]["start"] <= day_text(day) <= periods[place]["end"]


@pytest.mark.parametrize(
    "value", [date(2024, 3, 1), datetime(2024, 3, 1, 23), "2024-03-01", "Mar-2024", "2024-03", 202403, 20240301, 45352]
)
def test_a_date_may_be_written_in_any_usual_way(value):
    days = read([value, None])
    assert (day_text(days[0]), np.isnan(days[1])) == ("2024-03-01", True)


@pytest.mark.parametrize(
    ("values", "row"),
    [
        (["2024-03-01", "soon"], 2),
        ([1, 2, 3], 1),
        (["01/02/2024"], 1),
        ([date(2024, 3, 1), date(9999, 12, 31)], 2),
        ([None, None], None),
        ([date(1000 + year, 1, 1) for year in range(200)], None),
    ],
)
def test_what_is_no_column_of_application_dates_is_refused(values, row):
    error = refusal(read, values)
    assert (error.field, error.row, "'When'" in error.message) == ("time", row, True)
