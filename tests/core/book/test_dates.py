from datetime import date

import polars as pl
import pytest

from fairshift.tables import read_table
from fairshift.training.job import check
from tests.core.book.books import ROWS, SPEC, TRUE_RATE, bad_rate, changed, first, loaded, without
from tests.core.support import refusal

OPEN, BAD, DECLINED = (first(pl.col("status").eq_missing(status)) for status in ("Current", "Charged off", None))
DATES = pl.col("applied_on", "ended_on")


@pytest.mark.parametrize(
    ("row", "column", "value", "said"),
    [
        (BAD, "ended_on", date(2019, 1, 1), "before its application"),
        (BAD, "ended_on", None, "has ended, with no date"),
        (BAD, "ended_on", date(9999, 12, 31), "has ended, with no date"),
        (BAD, "ended_on", date(2035, 3, 1), "months after nearly all"),
        (OPEN, "ended_on", date(2025, 6, 1), "still open"),
        (DECLINED, "ended_on", date(2025, 6, 1), "no outcome"),
        (OPEN, "applied_on", None, "age is not known"),
        (OPEN, "applied_on", date(2027, 1, 1), "months after nearly all"),
    ],
)
def test_a_date_that_cannot_be_right_is_refused_by_column_and_row(row, column, value, said):
    error = refusal(loaded, SPEC, changed(row, column, value))
    assert (error.row, error.field) == (row, "ended" if column == "ended_on" else "time")
    assert all(part in error.message for part in (said, repr(column), f"Row {row} "))


def test_an_end_after_the_extract_is_refused():
    rows = changed(BAD, "ended_on", date(2026, 1, 2))
    error = refusal(loaded, SPEC | {"as_of": "2025-12-31"}, rows)
    assert (error.row, error.field, "after `as_of`" in error.message) == (BAD, "ended", True)


def test_a_loan_may_end_on_its_first_day():
    rows = changed(BAD, "ended_on", ROWS["applied_on"][BAD - 1])
    assert bad_rate(loaded(rows=rows)) == pytest.approx(bad_rate(loaded()), abs=0.001)


def test_the_end_of_time_means_still_open():
    rows = ROWS.with_columns(pl.col("ended_on").fill_null(date(9999, 12, 31)))
    assert loaded(rows=rows).book == loaded().book


@pytest.mark.parametrize(
    "by_month",
    [
        DATES.dt.month_start(),
        DATES.dt.month_end(),
        DATES.dt.strftime("%Y-%m"),
        pl.col("ended_on").dt.month_start(),
        pl.col("applied_on").dt.month_end(),
    ],
    ids=["first days", "last days", "text", "ends alone", "applications alone"],
)
def test_dates_may_give_only_the_month(by_month):
    data = loaded(rows=ROWS.with_columns(by_month))
    assert (data.book.as_of, bad_rate(data)) == ("2025-12-31", pytest.approx(bad_rate(loaded()), abs=0.005))


def test_a_file_with_days_first_reads_as_the_frame_does(tmp_path):
    ROWS.write_csv(tmp_path / "book.csv", date_format="%d/%m/%Y")
    table = read_table(tmp_path / "book.csv")
    assert loaded(rows=table.frame).book == loaded().book
    assert loaded(rows=ROWS.with_columns(DATES.dt.strftime("%d/%m/%Y"))).book == loaded().book


@pytest.mark.parametrize("unit", ["1q", "1y"])
def test_dates_by_quarter_or_year_are_refused(unit):
    error = refusal(loaded, SPEC, ROWS.with_columns(DATES.dt.truncate(unit)))
    assert (error.field, "only a quarter" in error.message) == ("time", True)


def test_statuses_of_a_later_day_than_the_last_application_need_that_day():
    rows, spec = ROWS.filter(pl.col("applied_on") < date(2025, 1, 1)).drop("ended_on"), without("ended")
    assert refusal(loaded, spec, rows).field == "as_of"
    assert bad_rate(loaded(spec | {"as_of": "2025-12-31"}, rows)) == pytest.approx(TRUE_RATE, abs=0.03)


def test_a_closed_book_needs_its_end_dates_for_a_horizon_and_may_not_have_a_wild_one():
    closed, spec = ROWS.filter(pl.col("applied_on") < date(2022, 12, 1)), without("pending_label")
    assert refusal(loaded, without("pending_label", "ended"), closed.drop("ended_on")).field == "ended"
    row = first(pl.col("ended_on").is_not_null(), closed)
    assert refusal(loaded, spec, changed(row, "ended_on", date(2123, 1, 1), closed)).row == row


def test_open_loans_count_by_their_weights():
    is_open = pl.col("status").eq_missing("Current")
    thinned = ROWS.filter(~is_open | (pl.int_range(pl.len()) % 15 == 0)).with_columns(w=1 + 14 * is_open)
    assert loaded(without("ended", "horizon") | {"weight": "w"}, thinned.drop("ended_on")).book is not None


def test_a_book_of_one_month_is_refused():
    rows = ROWS.with_columns(
        applied_on=pl.date(2025, 12, 1 + pl.int_range(pl.len()) % 20),
        ended_on=pl.when(pl.col("ended_on").is_not_null()).then(date(2025, 12, 30)),
    )
    error = refusal(loaded, without("horizon"), rows)
    assert (error.code, "'applied_on'" in error.message) == ("invalid_horizon", True)


def test_the_options_of_a_book_need_its_dates():
    assert refusal(check, without("time", "horizon"), ROWS).field == "ended"
    assert refusal(check, SPEC | {"open_loans": "like_ended"}, ROWS).field == "ended"
    assert refusal(check, SPEC | {"features": ["income", "ended_on"]}, ROWS).field == "features"
