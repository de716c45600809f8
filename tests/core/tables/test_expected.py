"""Reading for a model: its stored schema decides."""

from datetime import date

import polars as pl
import pytest

from fairshift.errors import InputError
from fairshift.report import InputColumn
from fairshift.tables import ReadOptions, iter_batches
from fairshift.tables.formats import delimited
from tests.core.tables.forms import written

INCOME = InputColumn(name="income", type="number")
CODE = InputColumn(name="area_code", type="category", categories=["02138", "3", "1.5", "NA"])
DAY = InputColumn(name="day", type="date")


def test_the_schema_decides_names_order_and_types(read):
    frame = read("Area Code;INCOME \n3.0;007\n02138;NA\nNA;1\n1,5;2\n03;3\n", expect=[INCOME, CODE]).frame
    assert frame.to_dict(as_series=False) == {
        "income": [7.0, None, 1.0, 2.0, 3.0],
        "area_code": ["3.0", "02138", "NA", "1,5", "03"],
    }


def test_a_column_with_no_known_categories_passes_through(read):
    ids = ["1e5", "3.0", "00012", "123456789012345678901234", "Ab", "aB"]
    assert read("\n".join(["id", *ids]), expect=[InputColumn(name="id", type="category")]).frame["id"].to_list() == ids


@pytest.mark.parametrize(
    "content",
    [
        'income,day,n,n,2024\n5,01/02/2024,"1,234",x,1\n',
        '[{"income": 5, "tags": [{"a": 1}], "n": 1, "n": 2}]',
        '{"income": 5, "history": [{"a": 1}]}',
        written(pl.DataFrame({"income": [5], "tags": [["a"]], "raw": [b"\xff"]}).write_parquet),
    ],
    ids=["csv", "json", "one record", "parquet"],
)
def test_unused_columns_cause_no_refusal(read, content):
    assert read(content, expect=[INCOME]).frame.rows() == [(5.0,)]


def test_an_unused_column_changes_no_reading(read, refusal):
    assert read('income,other\n1.234,"0,5"\n', expect=[INCOME]).frame.rows() == [(1.234,)]
    assert refusal("income;other\n1,234;0,5\n", expect=[INCOME]).code == "ambiguous_number"


@pytest.mark.parametrize(
    ("content", "column", "code", "value"),
    [
        ("income\n1\nJane Roe\n", INCOME, "invalid_number", "Roe"),
        ("income\n1\n-Infinity\n", INCOME, "invalid_number", "Infinity"),
        ('[{"income": 1}, {"income": -Infinity}]', INCOME, "invalid_number", "Infinity"),
        ("income;x\n1;1\n4,321;1\n", INCOME, "ambiguous_number", "321"),
        ("day\n2024-01-01\n03/04/1987\n", DAY, "ambiguous_date", "1987"),
        ("day\n2024-01-01\n45322\n", DAY, "invalid_date", "45322"),
        (written(pl.DataFrame({"day": [0, 2**31 - 1]}).cast(pl.Date).write_parquet), DAY, "invalid_date", "214"),
        (written(pl.DataFrame({"day": [0, 2**63 - 1]}).cast(pl.Datetime).write_parquet), DAY, "invalid_date", "922"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_give_row_and_column_and_never_the_value(refusal, content, column, code, value):
    error = refusal(content, expect=[column])
    assert (error.code, error.row, error.field) == (code, 2, column.name)
    assert value not in error.message


def test_a_missing_column_is_named_and_no_cell_is_offered_for_it(refusal):
    error = refusal("incme,day\n1,2024-01-01\n", expect=[INCOME, DAY])
    assert (error.code, error.field) == ("unknown_column", "income")
    assert "Did you mean 'incme'" in error.message
    assert "Incomb" not in refusal("Incomb,Daly\nRoe,Jane\n", expect=[INCOME, DAY]).message
    assert refusal('{"day": null}\n' * 3, expect=[INCOME, DAY]).code == "unknown_column"


def test_types_can_explain_day_numbers_but_not_overrule_the_model(read, refusal):
    assert read("day\n45322\n", expect=[DAY], types="day:date").frame.rows() == [(date(2024, 1, 31),)]
    assert refusal("day\n45322\n", expect=[DAY], types="day:number").field == "types"


def test_the_options_settle_every_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 200)
    path = tmp_path / "rows"
    path.write_text("income;day\n" + "1.234;01/02/2024\n" * 60 + ";\n0,5;02/29/2024\n")
    notes = []
    batches = list(iter_batches(path, ReadOptions(decimal=",", date_order="mdy"), expect=[INCOME, DAY], notes=notes))
    assert len(batches) > 3
    assert pl.concat(batches).rows() == [(1234, date(2024, 1, 2))] * 60 + [(0.5, date(2024, 2, 29))]
    assert [note.message for note in notes if not note.routine] == ["Skipped 1 empty row."]


def test_a_late_fault_is_refused_before_the_first_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 50)
    path = tmp_path / "rows"
    path.write_text("income\n" + "1\n" * 200 + "x\n")
    with pytest.raises(InputError, match="Row 201"):
        next(iter_batches(path, expect=[INCOME]))
