"""What decided the meaning of a cell in training decides it in later files, frames and records."""

import json
from datetime import date

import polars as pl
import pytest

from fairshift.errors import InputError
from fairshift.report import InputColumn
from fairshift.tables import CellRules, as_days, as_frame, as_frame_like, as_numbers, column_type, days_of, number_of
from tests.core.tables.forms import FORMS, applicants

JANUARY_2, FEBRUARY_1 = date(2024, 1, 2), date(2024, 2, 1)
NUMBER, DATE = [InputColumn(name="x", type="number")], [InputColumn(name="x", type="date")]

# The training file, its options, a later value, and what that must mean.
CASES = {
    "a code": ("x\n5\n-999\n", {"missing": "-999"}, -999, None),
    "a code that training never held": ("x\n5\n6\n", {"missing": "-999"}, -999.0, None),
    "a code as text": ("x\n5\n", {"missing": "-999"}, " -999.00", None),
    "a code with a decimal comma": ("x;y\n5,5;a\n", {"missing": "-999"}, "-999,00", None),
    "a code with a currency": ("x\n5\n", {"missing": "9999"}, "$9,999", None),
    "a code with grouped digits": ("x;y\n1.200,5;a\n", {"missing": "9.999"}, 9999, None),
    "a number that only looks like that code": ("x;y\n1.200,5;a\n", {"missing": "9.999"}, 9.999, 9.999),
    "a number near a code": ("x\n5\n", {"missing": "-999"}, -999.5, -999.5),
    "a word": ("x\n5\nunknown\n", {"missing": "unknown"}, "Unknown", None),
    "a date for none": ("x\n13/01/2024\n", {"missing": "31/12/9999"}, "9999-12-31", None),
    "a stated decimal comma": ("x\n5\n", {"decimal": ","}, "1.250", 1250),
    "a stated decimal point": ("x\n5\n", {"decimal": "."}, "1,250", 1250),
    "a decimal comma that the cells showed": ("x;y\n0,5;a\n", {}, "1,250", 1.25),
    "points that grouped digits": ("x;y\n1.200,5;a\n", {}, "1.250", 1250),
    "points that another column explained": ("x;y\n1.200;0,5\n", {}, "1.250", 1250),
    "commas that grouped digits": ("x;y\n1,200.5;a\n", {}, "1,250", 1250),
    "a true number under a decimal comma": ("x\n5\n", {"decimal": ","}, 1.125, 1.125),
    "a point that training never had": ("x;y\n0,5;a\n", {}, "1.125", 1.125),
    "a stated date order": ("x\n2024-05-05\n", {"date_order": "mdy"}, "01/02/2024", JANUARY_2),
    "a stated date order, with points": ("x\n2024-05-05\n", {"date_order": "mdy"}, "01.02.2024", JANUARY_2),
    "the day first, as the cells showed": ("x\n31/01/2024\n", {}, "01/02/2024 10:30", FEBRUARY_1),
    "the month first, as the cells showed": ("x\n1/31/2024\n", {}, "01/02/2024", JANUARY_2),
    "the year first": ("x\n99/12/31\n", {"date_order": "ymd"}, "24/01/02", JANUARY_2),
    "the year first, and no other way": ("x\n99/12/31\n", {"date_order": "ymd"}, "99/12/31", date(1999, 12, 31)),
    "a day number": ("x\n45000\n", {"types": "x:date"}, 45293, JANUARY_2),
    "a day number with a time": ("x\n45000\n", {"types": "x:date"}, "45293.75", JANUARY_2),
    "a code among day numbers": ("x\n45000\n", {"types": "x:date", "missing": "99999"}, 99999, None),
}


@pytest.mark.parametrize("case", CASES)
def test_a_later_value_means_what_it_did_in_training(read, case):
    content, options, value, meaning = CASES[case]
    table = read(content, **options)
    rules = CellRules.model_validate_json(table.rules.model_dump_json())
    is_date = column_type(table.frame["x"]) == "date"
    of_value, of_column = (days_of, as_days) if is_date else (number_of, as_numbers)
    expected = pytest.approx(of_value(meaning), nan_ok=True, rel=0, abs=0)

    record = rules.apply_to_record({"X ": value})
    assert of_value(record["X "]) == expected
    assert rules.apply_to_record(record) == record
    assert rules.apply_to_records([{"X ": value}] * 2) == [record] * 2

    frame = rules.apply(as_frame([{"X ": value}]))
    assert of_column(frame["X "])[0] == expected
    assert rules.apply(frame).equals(frame)

    file = read(json.dumps([{"X ": value}]), expect=DATE if is_date else NUMBER, rules=rules).frame
    assert file["x"].to_list() == rules.apply(file)["x"].to_list() == [meaning]
    assert rules.apply(table.frame).equals(table.frame)


@pytest.mark.parametrize("form", FORMS)
def test_the_rules_leave_their_own_table_as_it_is_and_read_its_file_alike(read, form):
    content = FORMS[form](applicants(60))
    table = read(content, missing="North,41")
    assert table.rules.apply(table.frame).equals(table.frame)
    assert read(content, rules=table.rules).frame.equals(table.frame)


def test_a_plain_file_needs_no_rules_and_no_rules_change_nothing(read):
    assert read("x,y,z\n1.5,2024-01-31,a\n").rules == CellRules()
    frame, record = pl.DataFrame({"x": [-999]}), {"x": "1,234"}
    assert CellRules().apply(frame) is frame
    assert CellRules().apply_to_record(record) is record


def test_a_code_is_missing_in_training_however_it_is_written(read):
    assert read("x;y\n-999,00;a\n1,5;b\n", missing="-999").frame["x"].to_list() == [None, 1.5]


def test_a_code_is_missing_in_columns_of_every_type(read):
    rules = read("x,y\n1,a\n", missing="-999.9,-9,unknown").rules
    for column in (
        pl.Series("x", [-999.9, 1], pl.Float32),
        pl.Series("x", [-9, 1], pl.Int8),
        pl.Series("x", ["-9", "1"], pl.Categorical),
        pl.Series("y", ["UNKNOWN ", "a"], pl.Categorical),
        pl.Series("y", [-9, 1]),
    ):
        assert rules.apply(column.to_frame()).to_series().is_null().to_list() == [True, False]
    others = pl.DataFrame({"x": [[-9]], "decision": [-9]})
    assert rules.apply(others).equals(others)
    assert rules.apply_to_record({"x": [-9], "decision": -9}) == {"x": [-9], "decision": -9}


def test_an_option_wins_over_training_and_other_rows_do_not(read, refusal):
    german, american = read("x;y\n1.200,5;a\n").rules, read("x\n1/31/2024\n").rules

    def first(content, expect, rules, **options):
        cell = read(content, expect=expect, rules=rules, **options).frame["x"][0]
        assert read(content, rules=rules, **options).frame["x"][0] == cell
        return cell

    assert first("x\n1.250\n", NUMBER, german, decimal=".") == 1.25
    assert first("x\n1.250\n0.5\n", NUMBER, german) == 1250
    assert first("x,unused\n1.250,0.5\n", NUMBER, german) == 1250
    assert first("x\n01/02/2024\n", DATE, american, date_order="dmy") == FEBRUARY_1
    assert first("x,unused\n01/02/2024,31/01/2024\n", DATE, american) == JANUARY_2
    assert first("x\n01.02.2024\n", DATE, american) == FEBRUARY_1
    for expect in (DATE, None):
        error = refusal("x\n01/02/2024\n31/01/2024\n", expect=expect, rules=american)
        assert (error.code, error.row) == ("invalid_date", 2)


def test_a_column_written_as_in_training_is_no_evidence_against_another(read):
    rules = read("x,y\n31/01/2024,1/31/2024\n").rules
    assert read("x,y\n01/02/2024,1/31/2024\n", expect=DATE, rules=rules).frame["x"][0] == FEBRUARY_1


def test_a_file_that_training_settled_gets_a_note(read):
    notes = read("x\n1.250\n", expect=NUMBER, rules=read("x;y\n1.200,5;a\n").rules).notes
    assert [note.message for note in notes if not note.routine] == [
        "'x' was read with a decimal comma, as in training."
    ]


def test_what_training_did_not_settle_is_still_refused(read, refusal):
    assert refusal("x;y\n1,250;a\n", expect=NUMBER, rules=read("x;y\n0.5;a\n").rules).code == "ambiguous_number"
    assert refusal("x\n01/02/2024\n", expect=DATE, rules=read("x\n31.01.2024\n").rules).code == "ambiguous_date"
    year_first = read("x\n99/12/31\n", date_order="ymd").rules
    assert refusal("x\n99/12/31\n31/01/2024\n", expect=DATE, rules=year_first).code == "invalid_date"


def test_a_date_in_another_order_than_trainings_is_refused_and_changes_no_other(read):
    rules, rows = read("x\n1/31/2024\n").rules, [{"x": "01/02/2024"}, {"x": "31/01/2024"}]
    assert rules.apply_to_records(rows)[0] == {"x": "2024-01-02"}
    with pytest.raises(InputError, match=r"Row 2.*order of day, month and year"):
        as_days(rules.apply(as_frame(rows))["x"])


def test_missing_at_scoring_adds_to_trainings_and_neither_blanks_an_identifier_unasked(read):
    rules = read("x,id\n5,a\n", missing="-999").rules
    expect = [*NUMBER, InputColumn(name="id", type="category")]
    frame = read("x,id\n-999,-999\n-1,b\n", expect=expect, rules=rules, missing="-1").frame
    assert frame.rows() == [(None, "-999"), (None, "b")]


def test_declared_types_and_distinct_spellings_carry_over(read):
    rules = read("x,code,grade\n5%,1,A\n7,2,a\n", types="x:number,code:category", merge_spellings=False).rules
    assert read("x\n5%\n7\n", expect=NUMBER, rules=rules).frame["x"].to_list() == [0.05, 7]
    assert read("code,grade\n1,A\n2,a\n2,a\n", rules=rules).frame.rows() == [("1", "A"), ("2", "a"), ("2", "a")]


@pytest.mark.parametrize(
    ("content", "option", "other"),
    [
        ("x\n1.250\n", {"decimal": "comma"}, {"decimal": "point"}),
        ("x\n01.02.2024\n", {"date_order": "mdy"}, {"date_order": "dmy"}),
        ("x\nA\na\n", {"merge_spellings": "false"}, {"merge_spellings": "true"}),
    ],
)
def test_a_table_that_a_default_changed_past_repair_is_refused(read, content, option, other):
    rules, ((name, value),) = read(content, **option).rules, option.items()
    with pytest.raises(InputError, match=f"'x'.*{name}={value}"):
        read(content).check_read_like(rules)
    with pytest.raises(InputError, match=f"{name}={value}"):
        as_frame_like(read(content), rules, used=["X"])
    for unused in ({"ignore": ["X"]}, {"used": ["y"]}):
        assert as_frame_like(read(content), rules, **unused).equals(read(content).frame)
    for table in (read(content, **option), read(content, **other), read(content, rules=rules)):
        table.check_read_like(rules)
