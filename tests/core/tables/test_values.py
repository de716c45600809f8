"""One reading of each kind of value, for a column and for a single cell."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from fairshift import tables
from fairshift.errors import InputError
from fairshift.tables import as_categories, as_days, as_frame, as_numbers, category_key, column_type, csv_text

NUMBERS = {
    " 3 ": 3,
    "1.234": 1.234,
    "1,234.5": 1234.5,
    "1.234,5": 1234.5,
    "12,5": 12.5,
    "1 234 567": 1234567,
    "1'234.50": 1234.5,
    "12,34,567": 1234567,
    "-$1,200.00": -1200,
    "$(1,200.00)": -1200,
    "1.200,50 €": 1200.5,
    "$1,234": 1234,
    "CHF 12": 12,
    "18.5%": 0.185,
    "5,7 %": 0.057,
    "−4.2E+03": -4200,
    "１２．５": 12.5,
}


@pytest.mark.parametrize(("text", "number"), NUMBERS.items())
def test_numbers_as_people_write_them(text, number):
    assert as_numbers(pl.Series([text])).tolist() == [tables.number_of(text)] == [number]


@pytest.mark.parametrize("value", ["secret", "inf", "1e999", "1,234", "1.2.3", "1_000", "0x10", math.inf, True])
def test_a_bad_number_is_refused_by_row_and_column_but_not_by_value(value):
    with pytest.raises(InputError, match="Row 12, column 'income'") as caught:
        as_numbers(pl.Series("income", [None, value]), first_row=11)
    assert (caught.value.row, caught.value.field) == (12, "income")
    assert f" {value}" not in caught.value.message
    with pytest.raises(ValueError, match="number"):
        tables.number_of(value)


@pytest.mark.parametrize("word", ["?", "NA", "null", "", " n/a ", "NaN", "#DIV/0!"])
def test_missing_words_are_missing_among_numbers_and_values_among_categories(word):
    assert np.isnan([*as_numbers(pl.Series([word])), *as_days(pl.Series([word])), tables.number_of(word)]).all()
    assert as_categories(pl.Series([word])).to_list() == [word.strip() or None]


@pytest.mark.parametrize(
    "value",
    [
        *["2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24", "January 31st, 2024"],
        *["2024-01-31T23:30:00-05:00", "1/31/2024 1:05 PM", "20240131", 20240131, "2024年1月31日"],
        *[date(2024, 1, 31), datetime(2024, 1, 31, 23, 59, tzinfo=UTC)],
    ],
)
def test_dates_as_people_write_them(value):
    days = (date(2024, 1, 31) - date(1970, 1, 1)).days
    assert as_days(pl.Series([value])).tolist() == [tables.days_of(value)] == [days]


@pytest.mark.parametrize(
    ("value", "code"), [("01/02/2024", "ambiguous_date"), ("2023-02-29", "invalid_date"), (45000, "invalid_date")]
)
def test_a_doubtful_date_is_refused(value, code):
    with pytest.raises(InputError) as caught:
        as_days(pl.Series("on", [value]))
    assert (caught.value.code, caught.value.row) == (code, 1)


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([3, 3.0, "3", " 3.0", Decimal("3.00"), np.float32(3)], "3"),
        ([0.1, "0.10", np.float32(0.1)], "0.1"),
        ([1e-7, "0.0000001"], "0.0000001"),
        ([100, 100.0, "100"], "100"),
        (["02138"], "02138"),
        ([True, "true"], "true"),
        (["Zu\u0308rich\xa0", "\ufeffZürich"], "Zürich"),
        ([None, math.nan, " "], None),
    ],
)
def test_one_category_however_it_is_typed(values, text):
    for value in values:
        column = pl.Series(np.array([value])) if isinstance(value, np.generic) else pl.Series([value])
        assert as_categories(column).to_list() == [tables.category_of(value)] == [text]


def test_spellings_share_a_key_and_different_values_do_not():
    assert len(set(map(category_key, ["Male", "male ", "MALE.", "Ｍａｌｅ"]))) == 1
    assert len(set(map(category_key, ["Male", "Female", "02138", "2138", ">50K", "<=50K", ".", ".."]))) == 8


def outcome(convert, value):
    try:
        return repr(convert(value))
    except ValueError:
        return "refused"


PIECES = [*"0123456789.,-+ /%$()eE'\xa0\n", "000", "12", "2024", "Jan", "NA", "inf", "１", "．", "kr.", " 10:30", "\0"]
JSON_VALUES = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=4) | st.floats()


@settings(derandomize=True, deadline=None, database=None, max_examples=250)
@given(JSON_VALUES | st.integers(-(2**63), 2**63 - 1) | st.booleans())
def test_a_single_value_reads_as_it_would_in_a_column(value):
    column = pl.Series([value])
    assert outcome(tables.number_of, value) == outcome(lambda cells: float(as_numbers(cells)[0]), column)
    assert outcome(tables.days_of, value) == outcome(lambda cells: float(as_days(cells)[0]), column)
    assert tables.category_of(value) == as_categories(column)[0]


def test_column_types():
    amounts = [str(100 + n) for n in range(50)]
    assert column_type(pl.Series([*amounts, "unknown"])) == "number"
    assert column_type(pl.Series([*amounts, "02138"])) == "category"
    assert column_type(pl.Series(amounts, dtype=pl.Categorical)) == "category"
    assert column_type(pl.Series(["0", "1", "2"] * 20 + ["3+"])) == "category"
    assert column_type(pl.Series(["2024-01-31", None])) == "date"
    assert column_type(pl.Series([True])) == "category"


def test_frames_from_every_library():
    rows = [(1.5, "a"), (None, None)]
    for X in (
        rows,
        np.array(rows, dtype=object),
        pd.DataFrame(rows),
        pd.DataFrame([rows[0], (pd.NaT, pd.NA)], dtype=object),
        pd.DataFrame(rows).convert_dtypes(),
        pl.LazyFrame(rows, ["x0", "x1"], orient="row"),
        [{"x0": 1.5, "x1": "a"}, {}],
        {"x0": [np.float64(1.5), None], "x1": ["a", math.nan]},
    ):
        assert as_frame(X).fill_nan(None).to_dict(as_series=False) == {"x0": [1.5, None], "x1": ["a", None]}
    assert as_frame(scipy.sparse.eye_array(2)).rows() == [(1, 0), (0, 1)]
    assert as_frame(pd.Series([1, 2], name="y")).to_dict(as_series=False) == {"y": [1, 2]}
    late = pd.DataFrame({"on": pd.to_datetime(["2024-01-31 23:30", None]).tz_localize("America/New_York")})
    assert as_frame(late)["on"].to_list() == [date(2024, 1, 31), None]


def test_values_of_several_kinds_lose_nothing():
    column = as_frame([{"x": value} for value in (3, "3", 1.234, None, 2**70)])["x"]
    assert as_categories(column).to_list() == ["3", "3", "1.234", None, str(2**70)]
    np.testing.assert_array_equal(as_numbers(column), [3, 3, 1.234, np.nan, 2.0**70])


@pytest.mark.parametrize(
    "X", [[[1, 2], [3]], np.zeros((2, 2, 2)), np.array([1j]), pd.DataFrame([[1, 2]], columns=["a", "a"]), 3]
)
def test_what_is_no_table_is_refused(X):
    with pytest.raises(InputError):
        as_frame(X)


def test_columns_are_found_by_a_near_name_and_offered_by_a_far_one():
    names = ["Debt Ratio", "Sex", "sex"]
    assert tables.find_column(names, " debt_ratio", field="features", table="the file") == "Debt Ratio"
    assert tables.find_column(names, "sex", field="protected", table="the file") == "sex"
    with pytest.raises(InputError, match="could be 'Sex' or 'sex'"):
        tables.find_column(names, "SEX", field="protected", table="the file")
    with pytest.raises(InputError, match="Did you mean 'Debt Ratio'") as caught:
        tables.find_column(names, "dept_rate", field="label", table="the file")
    assert (caught.value.code, caught.value.field) == ("unknown_column", "label")


def test_a_download_holds_no_formula():
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", "-1", "<=50K", None]
    lines = csv_text(pl.DataFrame({"=name": texts, "n": -1.5})).splitlines()
    safe = ["'=name", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "'\t'=1", "' =1", "a;'=1", "-1", "<=50K", ""]
    assert [line.rpartition(",")[0] for line in lines] == safe
    assert lines[1].endswith(",-1.5")
