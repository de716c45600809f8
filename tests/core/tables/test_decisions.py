"""What the reader decides: each decision is in the notes and can be overridden, and what is in doubt is refused."""

from datetime import date
from decimal import Decimal

import polars as pl
import pytest

from fairshift.errors import InputError
from fairshift.tables import ReadOptions, as_categories, as_numbers, column_type
from tests.core.tables.forms import FORMS, applicants, workbook, written


def noted(table, code):
    return next(note for note in table.notes if note.code == code)


@pytest.mark.parametrize(
    ("form", "code", "words", "option"),
    [
        ("parquet", "format", "Parquet", "format"),
        ("semicolons", "separator", "semicolon", "separator"),
        ("windows-1252", "encoding", "windows-1252", "encoding"),
        ("title", "title", "3 lines", "skip_rows"),
        ("plain", "header", "line 1", "header"),
        ("empty rows and columns", "empty_rows", "5 empty rows", "keep_empty"),
        ("empty rows and columns", "empty_column", "column_1", "keep_empty"),
        ("totals", "footer", "line 42", "skip_footer"),
        ("other spellings", "merged_spellings", "ale.'", "merge_spellings"),
        ("plain", "type", "'reference' is read as a category", "types"),
        ("plain", "codes", "postcode", "types"),
        ("decimal commas", "decimal", "decimal comma", "decimal"),
        ("month first", "date_order", "month first", "date_order"),
        ("month names", "short_year", "1950 to 2049", "types"),
        ("timestamps", "time_of_day", "applied_on", "types"),
        ("percent", "percent", "divided by 100", "types"),
        ("thousands commas and dollars", "currency", "$", "types"),
        ("question marks", "missing", "3 cells of 'debt_ratio'", "types"),
        ("xlsx", "sheet", "'Sheet'", "sheet"),
    ],
)
def test_each_decision_is_noted_with_its_option(read, form, code, words, option):
    note = noted(read(FORMS[form](applicants(40))), code)
    assert words in note.message
    assert note.option == option
    assert option in ReadOptions.model_fields


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("a;b,c\nx;y,z\n", {"separator": "comma"}, {"a;b": ["x;y"], "c": ["z"]}),
        ("a  b\nx y\n", {"separator": "space"}, {"a": ["x"], "b": ["y"]}),
        ("town\nŁódź\n".encode("cp1250"), {"encoding": "windows-1250"}, {"town": ["Łódź"]}),
        ('["a"]\nx\n', {"format": "csv"}, {'["a"]': ["x"]}),
        ("x,y\na,b\n1,2\n", {"skip_rows": 1}, {"a": [1], "b": [2]}),
        ("2023,2024\n1,2\n", {"header": True}, {"2023": [1], "2024": [2]}),
        ("1,2\n", {"header": False}, {"column_1": [1], "column_2": [2]}),
        ("|title\n1, x\n2, y\n", {"header": False, "columns": "a,b"}, {"a": [1, 2], "b": ["x", "y"]}),
        ("p,q\n1,2\n", {"columns": '["a,1", "b"]'}, {"a,1": [1], "b": [2]}),
        ("a,b\nkg,m\n1,2\n", {"skip_after_header": 1}, {"a": [1], "b": [2]}),
        ("a,b\n1,2\nSource: us\n\nx,y,z\n", {"skip_footer": 2}, {"a": [1], "b": [2]}),
        ("a,b\nEsso,1\nTotal,2\n", {"skip_footer": 0}, {"a": ["Esso", "Total"], "b": [1, 2]}),
        ("a,\n1,\n,\n", {"keep_empty": True}, {"a": [1, None], "column_2": [None, None]}),
        ("a\n\n1\n\n2\n", {"keep_empty": True}, {"a": [None, 1, None, 2]}),
        ("a;b\n1.234;1\n", {"decimal": ","}, {"a": [1234], "b": [1]}),
        ("a;b\n1.234;1\n", {"decimal": "."}, {"a": [1.234], "b": [1]}),
        ("on\n01/02/2024\n", {"date_order": "dmy"}, {"on": [date(2024, 2, 1)]}),
        ("on\n01/02/2024\n", {"date_order": "mdy"}, {"on": [date(2024, 1, 2)]}),
        ("on\n99/12/30\n", {"date_order": "ymd"}, {"on": [date(1999, 12, 30)]}),
        ("On\n45322\n20240201\n", {"types": "on:date"}, {"On": [date(2024, 1, 31), date(2024, 2, 1)]}),
        ("a,b\n007,1\n1,NA\n", {"types": {"a": "number", "b": "category"}}, {"a": [7, 1], "b": ["1", "NA"]}),
        ("a,b\n-999,Unknown\n1,x\n", {"missing": "-999,unknown"}, {"a": [None, 1], "b": [None, "x"]}),
        ("grade\nA\na\nA\n", {"merge_spellings": False}, {"grade": ["A", "a", "A"]}),
        (workbook([["a"], [1]], other=[["b"], [2]]), {"sheet": "Other"}, {"b": [2]}),
        (workbook([["a"], [1]], other=[["b"], [2]]), {"sheet": "2"}, {"b": [2]}),
        (workbook([["a", "b"], [1.234, "1.234"], [0.5, "5"]]), {"decimal": ","}, {"a": [1.234, 0.5], "b": [1234, 5]}),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_options_override(read, content, options, columns):
    assert read(content, **options).frame.to_dict(as_series=False) == columns


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("a,b\n1.234,0.185\n2.500,0.250\n", {"a": [1.234, 2.5], "b": [0.185, 0.25]}),
        ("a\n1.234\n", {"a": [1.234]}),
        ('a,b\n"1,234",0.5\n', {"a": [1234], "b": [0.5]}),
        ("a;b\n1.234;0,5\n", {"a": [1234], "b": [0.5]}),
        ("a;b\n1,234;1\n1,5;2\n", {"a": [1.234, 1.5], "b": [1, 2]}),
        ("a;b\n$1,234;1\n$950;2\n", {"a": [1234, 950], "b": [1, 2]}),
        ("a,b\n01/02/2024,1/31/2024\n", {"a": [date(2024, 1, 2)], "b": [date(2024, 1, 31)]}),
        ("a\n01.02.2024\n", {"a": [date(2024, 2, 1)]}),
        ("a,b\n1,2,\n3,4,\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b,\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        (",a\n0,x\n1,y\n", {"column_1": [0, 1], "a": ["x", "y"]}),
        ('"net\nincome",b\n1,2\n', {"net income": [1], "b": [2]}),
        ("a,,\n1,2,3\n", {"a": [1], "column_2": [2], "column_3": [3]}),
        ("#,a\n1,x\n", {"#": [1], "a": ["x"]}),
        ("age,2023,2024\n30,1,2\n", {"age": [30], "2023": [1], "2024": [2]}),
        ('a,b\n5" nail,1\n6" nail,2\n', {"a": ['5" nail', '6" nail'], "b": [1, 2]}),
        ("a,b\nNA,?\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
        ("a,b\n1,2\n\n(1 row affected)\n", {"a": [1], "b": [2]}),
        ("x^y,b\nx^z,1\n", {"x^y": ["x^z"], "b": [1]}),
        ("^a.*$,*\n1,2\n", {"^a.*$ ": [1], "* ": [2]}),
        ('{"a": 1, "b": NaN}', {"a": [1], "b": [None]}),
        ('{"a": 1}\n{"A": "2.5", "b": [1]}\n', {"a": [1, 2.5], "b": [None, "[1]"]}),
        ('[{"a": "x\\ud83d"}]', {"a": ["x\ufffd"]}),
        (workbook([["a"], [0.1234567890123], [1e-12]]), {"a": [0.1234567890123, 1e-12]}),
        (workbook([], data=[["a"], [1]]), {"a": [1]}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ordinary_files_need_no_option(read, content, columns):
    assert read(content).frame.to_dict(as_series=False) == columns


def test_typing_loses_nothing_that_a_later_spec_could_need(read):
    content = "zip,region,id,longer,code\n02138,NA,9007199254740993,123456789012345678901,1.0\n10115,NA,NA,1,2\n"
    texts = {column.name: as_categories(column).to_list() for column in read(content).frame}
    assert texts == {
        "zip": ["02138", "10115"],
        "region": ["NA", "NA"],
        "id": ["9007199254740993", "NA"],
        "longer": ["123456789012345678901", "1"],
        "code": ["1", "2"],
    }


def test_declared_codes_stay_a_category_in_storage(read):
    frame = read("code\n" + "\n".join(map(str, range(100))), types="code:category").frame
    assert column_type(pl.read_parquet(written(frame.write_parquet))["code"]) == "category"


def test_parquet_types_become_those_of_csv(read):
    frame = pl.DataFrame(
        {
            "single": pl.Series([0.185], dtype=pl.Float32),
            "money": [Decimal("12.10")],
            "small": pl.Series([3], dtype=pl.UInt8),
            "id": [10**17 + 1],
            "tags": [["a"]],
        }
    )
    table = read(written(frame.write_parquet))
    assert table.frame.equals(read("single,money,small,id\n0.185,12.10,3,100000000000000001").frame)
    assert noted(table, "left_out").column == "tags"


def test_json_records_may_change_type_and_gain_columns_late(read):
    frame = read('{"a": 1, "b": 1}\n' * 10_000 + '{"a": 1.234, "b": "x", "c": true}').frame
    assert frame[[0, -1]].rows() == [(1.0, "1", None), (1.234, "x", True)]


def test_empty_json_records_are_rows(read):
    assert read("{}\n" * 10_000 + '{"a": 1}').frame["a"].to_list() == [None] * 10_000 + [1]


def test_a_stray_word_among_numbers_is_named_and_never_a_thousand_categories(read):
    content = "income\n" + "\n".join("approx 5" if row == 77 else f"{row}.5" for row in range(1, 2001))
    table = read(content)
    assert "row 77" in noted(table, "stray_text").message
    assert table.columns() == [{"name": "income", "type": "number", "missing": 0, "distinct": 2000}]
    with pytest.raises(InputError, match="Row 77, column 'income'"):
        as_numbers(table.frame["income"])
    assert read(content, missing="approx 5").frame["income"].null_count() == 1


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("", "empty_file", "empty"),
        ("\ufeff \n\n", "no_rows", "empty"),
        ("a,b\n", "no_rows", "header alone"),
        ("[]", "no_rows", "no data rows"),
        (workbook([["a", "b"]]), "no_rows", "header alone"),
        (written(pl.DataFrame(schema={"a": pl.Int8}).write_parquet), "no_rows", "no data rows"),
        (b"%PDF-1.7\n1 0 obj", "unsupported_format", "PDF"),
        (bytes(range(256)) * 4, "unsupported_format", "binary"),
        (bytes(500), "unsupported_format", "binary"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "unsupported_format", "xls"),
        ("<!DOCTYPE html><title>Sign in</title>", "unsupported_format", "HTML"),
        (FORMS["gzip"](applicants(9))[:-20], "unreadable_file", "gzip"),
        (FORMS["xlsx"](applicants(9))[:-200], "unreadable_file", "xlsx"),
        (FORMS["parquet"](applicants(9))[:-20], "unreadable_file", "Parquet"),
        ("a\nZürich\nKöln\n".encode() + b"Gen\xe8ve", "invalid_encoding", "encoding"),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "ragged_row", "line 4 has 2 cells"),
        ('a,b\n"x\ny",2\n3,4,5\n6,7\n', "ragged_row", "line 4 has 3 cells"),
        ("a,b,c\n1,x,\n2,South, coast,\n3,y,\n", "ragged_row", "line 3 has 4 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "ragged_row", "line 2"),
        ("a,b,c\n1,2\n3,4\n", "ragged_row", "line 2"),
        ("a,b,c\nu,v\nw,x\n", "ragged_row", "line 2"),
        ("a,b\n" + "1,2\n" * 500 + "3", "ragged_row", "line 502"),
        ('a,b\n1,"open\n2,x\n', "unclosed_quote", "Line 2"),
        ('a,b\n1,"open\n2,x\n3,"again\n4,y\n', "unclosed_quote", "Line 2"),
        ('[{"a": 1, "a": 2}]', "duplicate_column", "'a'"),
        ("39, State-gov, 77516\n50, Private, 83311\n", "missing_header", "first row looks like data"),
        ("|title\n39, State-gov\n50, Private\n", "missing_header", "header=false"),
        ("m,yes\nf,no\nm,yes\n", "missing_header", "looks like data"),
        ("id,a,b\n,kg,m\nx,1,2\n", "units_row", "skip_after_header=1"),
        ('{"a": 1}\n{"a": }\n', "invalid_json", "line 2"),
        ('[{"a": 1},\n{"a": 2}', "invalid_json", "line 2"),
        ('// exported today\n{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "invalid_json", "line 1"),
        ("[1, 2]", "invalid_json", "Record 1"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(refusal, content, code, words):
    error = refusal(content)
    assert error.code == code
    assert words in error.message


@pytest.mark.parametrize(
    ("content", "options", "code", "words"),
    [
        ("n;x\n1;5\n2;1.234\n", {}, "ambiguous_number", "decimal="),
        ('n,x\n1,5\n2,"1,234"\n', {}, "ambiguous_number", "decimal="),
        ("n;x\n1;1,5\n2;1.234\n3;1.5\n", {}, "ambiguous_number", "decimal="),
        ("n,x\n1,5%\n2,7\n", {}, "ambiguous_number", "types=x:number"),
        ("n,x\n1,05/05/2024\n2,01/02/2024\n", {}, "ambiguous_date", "date_order="),
        ("n,x\n1,31/01/2024\n2,01/02/2024\n3,01/31/2024\n", {}, "ambiguous_date", "date_order="),
        ("n;x\n1;5\n2;1.5\n", {"decimal": ","}, "invalid_number", "decimal comma"),
        ("n,x\n1,01/02/2024\n2,31/01/2024\n", {"date_order": "mdy"}, "invalid_date", "month first"),
        ("n,x\n1,5\n2,five\n", {"types": "x:number"}, "invalid_number", "missing"),
    ],
)
def test_a_cell_in_doubt_is_refused_with_its_place_and_the_remedy(refusal, content, options, code, words):
    error = refusal(content, **options)
    assert (error.code, error.row, error.field) == (code, 2, "x")
    assert words in error.message


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"seperator": ";"}, "seperator"),
        ({"separator": ";;"}, "separator"),
        ({"encoding": "zlib"}, "encoding"),
        ({"encoding": "utf-16"}, "encoding"),
        ({"sheet": "1"}, "sheet"),
        ({"columns": "a,b,c"}, "columns"),
        ({"types": "a:integer"}, "types"),
        ({"types": "z:number"}, "types"),
    ],
)
def test_no_option_is_ignored(refusal, options, field):
    assert refusal("a,b\n1,2\n", **options).field == field
