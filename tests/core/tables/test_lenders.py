"""Words among numbers, months, and the layouts that lenders' exports have."""

from datetime import date

import polars as pl
import pytest

from fairshift.errors import InputError
from fairshift.report import InputColumn
from fairshift.tables import Table, find_column
from tests.core.tables.forms import delimited, workbook, written

AMOUNTS = [f"{number}.5" for number in range(25)]
LOANS = "id,income,sex,repaid\n" + "".join(f"{n},{1000 + n},{'fm'[n % 2]},{n % 2}\n" for n in range(1, 7))


def column(cells, name="x"):
    return f"n;{name}\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells))


def noted(table):
    return {note.code for note in table.notes if not note.routine}


@pytest.mark.parametrize(
    ("others", "words", "blanks"),
    [
        (["Exempt"], ["Exempt"], 0),
        (["Exempt"] * 5000 + ["EXEMPT", "", "NA"], ["Exempt"], 2),
        (["<5", "> 60", "100+", "20%-<30%", "20%-<30%", "20%-<30%"], ["100+", "20%-<30%", "<5", "> 60"], 0),
        ([".A", ".b"], [".A", ".b"], 0),
        (["n/a", ""] * 3, ["n/a"], 3),
        (["n/a"] * 6, [], 6),
        (["n/a", "", "?", "null"] * 3, [], 12),
    ],
)
def test_a_few_words_among_many_numbers_leave_a_number_column(read, others, words, blanks):
    table = read(column(others + AMOUNTS))
    assert table.columns()[1] | {"distinct": 0} == {"name": "x", "type": "number", "missing": blanks, "distinct": 0}
    assert ("number_words" in noted(table)) == bool(words)
    assert (table.rules.columns["x"].words if words else []) == words
    assert table.frame["x"].tail(25).cast(pl.Float64).sum() == 312.5


@pytest.mark.parametrize(
    "cells",
    [["0", "1", "2", "3+"] * 30, [*AMOUNTS, *"abcdefghi" * 2], [f"0{n}" for n in range(100, 140)] + ["unknown"] * 9],
)
def test_few_numbers_many_words_or_leading_zeros_are_categories(read, cells):
    assert read(column(cells)).columns()[1]["type"] == "category"


@pytest.mark.parametrize("slip", ["12o0", "twelve", "1.2.3", "inf", "2024-01-31"])
def test_a_slip_is_no_word(read, slip):
    assert "stray_text" in noted(read(column([*AMOUNTS, "Exempt", slip] + AMOUNTS * 2)))


def test_numbers_beside_words_keep_their_conventions(read):
    cells = ["Exempt", "1.234,5 €", "1,125", "-999,0", *(amount.replace(".", ",") for amount in AMOUNTS)]
    table = read(column(cells), missing="-999")
    assert table.frame["x"].head(5).to_list() == ["Exempt", "1234.5", "1.1250", None, "0.5"]
    assert table.rules.apply(table.frame).equals(table.frame)
    expect = [InputColumn(name="x", type="number", words=["Exempt"])]
    scored = read(column(["exempt", "2,125", "", "-999"]), expect=expect, rules=table.rules)
    assert scored.frame["x"].to_list() == ["Exempt", "2.1250", None, None]


def test_the_option_words_keeps_any_text_apart(read):
    table = read(column(["1", "NA", "", "2"]), words="NA")
    assert (table.frame["x"].to_list(), table.columns()[1]["type"]) == (["1", "NA", None, "2"], "number")
    later = column(["NA", "3"])
    assert read(later, rules=table.rules).frame["x"].to_list() == ["NA", "3"]
    with pytest.raises(InputError, match="words=NA"):
        read(later).check_read_like(table.rules)


def test_words_in_the_first_row_are_not_units(read):
    expect = [InputColumn(name=name, type="number", words=["Exempt"]) for name in ("ltv", "rate")]
    assert read("ltv,rate\nExempt,Exempt\n80,4.5\n", expect=expect).frame.height == 2
    assert read("ltv,rate\nExempt,Exempt\n" + "80,4.5\n" * 9 + "Exempt,Exempt\n").frame.height == 11


def test_a_stored_table_keeps_the_types_that_it_was_stored_with():
    frame = pl.DataFrame({"rate": ["Exempt", *AMOUNTS], "issued": ["Dec-2015"] * 26})
    assert [each["type"] for each in Table(frame, []).columns()] == ["number", "date"]
    stored = Table(frame, []).typed_as({"rate": "category", "issued": "category"})
    assert [each["type"] for each in stored.columns()] == ["category", "category"]


@pytest.mark.parametrize(
    "text",
    [
        "Dec-2015",
        "2015-12",
        "December 2015",
        "DEC2015",
        "12/2015",
        "2015/12",
        "2015M12",
        "Dec-15",
        "01DEC2015:09:30:00",
    ],
)
def test_a_month_is_its_first_day(read, text):
    for options in ({}, {"types": "x:date"}, {"expect": [InputColumn(name="x", type="date")]}):
        assert read(column([text]), **options).frame["x"].to_list() == [date(2015, 12, 1)]


@pytest.mark.parametrize("cells", [["2011-12", "2012-13"], ["12-24"], ["May"], ["Plan 2015"], ["2015-1"], ["12.2015"]])
def test_other_text_is_no_month(read, cells):
    assert read(column(cells)).columns()[1]["type"] != "date"


@pytest.mark.parametrize(("number", "day"), [(42339, 12), (42339.75, 12), (201512, 12), (20151201, 12), (2015, 1)])
def test_numbers_are_dates_where_the_column_is_declared_one(read, number, day):
    typed = pl.DataFrame({"x": [number]})
    for content in (
        column([number]),
        column([str(number).replace(".", ",")]),
        workbook([["x"], [number]]),
        written(typed.write_parquet),
    ):
        table = read(content, types="x:date")
        assert table.frame["x"].to_list() == [date(2015, day, 1)]
    assert read(column([number]), expect=[InputColumn(name="x", type="date")], rules=table.rules).frame.equals(
        table.frame[["x"]]
    )


@pytest.mark.parametrize(
    "codes",
    [",X1,X2,Y", "V1,V2,V3,V4", "1,2,3,4", "A,B,C,D", "id,VAR_001,VAR_002,VAR_003", "Q1_1,Q1_2,B010_01E,2.1"],
)
def test_a_line_of_codes_above_the_header_is_skipped(read, codes):
    for above in (f"{codes}\n", f"Loan book\n\n{codes}\n"):
        table = read(above + LOANS)
        assert table.frame.equals(read(LOANS).frame)
        assert "title" in noted(table)


def test_codes_that_are_the_header_stay_so(read, refusal):
    assert read("A1,A2,A3\nb,u,g\na,u,g\nb,y,p\n").frame.shape == (3, 3)
    assert refusal("X1,X2\n(kg),(m)\n1,2\n3,4\n").code == "units_row"
    assert "skip_rows=1" in refusal("loan,borrower\namount,age\n1,2\n3,4\n").message
    assert "skip_rows=1" in refusal("KEY,INC_ANN,GEN,OUT\n" + LOANS).message
    one_number = "sex,debt,repaid\n" + "f,0.5,yes\nm,0.7,no\n" * 5
    assert read("X1,X2,Y\n" + one_number).frame.equals(read(one_number).frame)
    expect = [InputColumn(name="income", type="number")]
    assert read("loan,borrower,borrower,outcome\n" + LOANS, expect=expect).frame.height == 6


@pytest.mark.parametrize(
    "footer",
    [
        "\n\nTotal amount funded in policy code 1: 6417608175\nTotal amount funded in policy code 2: 1944088810\n",
        ",,,\nTotal lent under scheme A: 1200300,,,\nTotal lent under scheme B: 45000,,,\n",
        '"Total lent: 1,200,300"\n',
        "Total lent: 1,200,300\n",
        "Subtotal,6021,,3\nTotal loans,6021,,3\nAverage,1003.5,,0.5\nCount,6\nSource: core banking system\n",
        "Amounts are in euros.,,,\n",
        "TRAILER,6\n",
        "-----,-----,-----,-----\nNet total,6021,,3\n",
        "Total,3000,,\nTotal,3021,,\n",
        "6 rows\nEOF\n",
    ],
)
def test_closing_lines_are_skipped(read, footer):
    rows = [
        [int(cell) if cell.isdigit() else cell for cell in line.split(",")] for line in (LOANS + footer).splitlines()
    ]
    for content in (LOANS + footer, *[workbook(rows)] * ('"' not in footer)):
        table = read(content)
        assert table.frame.equals(read(LOANS).frame)
        assert "footer" in noted(table)


@pytest.mark.parametrize("footer", ["Amounts are in euros.\n", "Amount funded: $6,021\n", "Funded: 6021,,,\n"])
def test_closing_lines_are_skipped_below_a_column_of_text(read, footer):
    loans = read(LOANS).frame.select("sex", "id", "income", "repaid")
    assert read(loans.write_csv() + footer).frame.equals(loans)


def test_totals_without_a_caption_are_known_by_their_sums(read):
    rows = [["id", "sex", "income"], *([n, "fm"[n % 2], 1000.5 + n] for n in range(6))]
    for write in (delimited, workbook):
        table = read(write([*rows, [None, None, 6018]]))
        assert (table.frame.equals(read(write(rows)).frame), noted(table)) == (True, {"sums"})
        assert read(write([*rows, [None, None, 6018]]), skip_footer=0).frame.height == 7
        for last in ([None, None, 6017], [6, None, 6018]):
            assert read(write([*rows, last])).frame.height == 7


def test_a_last_row_of_data_is_no_footer(read, refusal):
    assert read("firm,sales,staff\nEsso,1,2\nShell,3,4\nTotal Energies,5,6\n").frame.height == 3
    assert read(LOANS + "7,,,\n").frame.height == 7
    assert read("name,age\nAnn Lee,30\nBo Yang,40\nMary Jo Smith,\n").frame.height == 3
    assert refusal(LOANS + "7,10").code == "ragged_row"


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a b c\n1 x 0.125\n2 y 1.125\n", [(1, "x", 0.125), (2, "y", 1.125)]),
        ("a b c\n1  3\n2 y \n", [(1, None, 3), (2, "y", None)]),
        ('   a  b  c\n   1  "x y"\t3 \n  20  z\t4\n', [(1, "x y", 3), (20, "z", 4)]),
        ("a b\n1 0,5\n2 1,5\n", [(1, 0.5), (2, 1.5)]),
        ("a b c\nA11 A34 x\nA12 A32 y\n", [("A11", "A34", "x"), ("A12", "A32", "y")]),
        ("full name\nAnn Lee\nBo Yang\n", [("Ann Lee",), ("Bo Yang",)]),
        ("income\n" + "1 200\n" * 9, [(1200,)] * 9),
        ("a, b\n1, x\n2, y\n", [(1, "x"), (2, "y")]),
    ],
)
def test_spaces_separate_cells_where_nothing_else_does(read, content, rows):
    assert read(content).frame.rows() == rows


def test_a_repeated_name_matters_only_if_the_cells_differ_and_are_used(read, refusal):
    same, different = "debt,age,Debt\n0.5,30,0.50\n", "debt,age,debt\n0.5,30,0.7\n"
    debt, age = ([InputColumn(name=name, type="number")] for name in ("debt", "age"))
    assert (read(same).frame.columns, noted(read(same))) == (["debt", "age"], {"repeated_column"})
    assert (read(same, expect=debt).frame.rows(), read(different, expect=age).frame.rows()) == ([(0.5,)], [(30,)])
    assert refusal(different, expect=debt).code == "duplicate_column"
    with pytest.raises(InputError, match="'debt' is a duplicate"):
        find_column(read(different).frame.columns, "debt", field="features", table="the file")


@pytest.mark.parametrize(
    ("content", "is_index"),
    [
        (",a\n0,5\n1,6\n0,7\n", True),
        ('"","a"\n"1",5\n"2",6\n', True),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n"4" 9 9\n', True),
        ("   a  b\n0  5  6\n1  7  8\n2  9  9\n3  9  9\n4  1  1\n", True),
        (",a\nL-1,5\nL-2,6\n", True),
        (",a\nnorth,5\nnorth,6\n", False),
        (",a\n0.5,5\n0.7,6\n", False),
    ],
)
def test_a_first_column_without_a_name_may_be_a_row_index(read, content, is_index):
    table = read(content)
    assert table.frame["a"][0] == 5
    assert getattr(table.rules.rule_for("column_1"), "is_index", False) == is_index


def test_an_index_may_have_two_levels_or_a_margin_before_it(read):
    assert [rule.is_index for rule in read(",,a\n0,0,5\n0,1,6\n1,0,7\n").rules.columns.values()] == [True, True]
    assert read(",,a,b\n,0,5,6\n,1,7,8\n").rules.rule_for("column_2").is_index


@pytest.mark.parametrize(
    ("content", "options", "advice"),
    [
        (column(["soon"]), {"types": "x:date"}, "types="),
        (column(["five"]), {"types": "x:number", "missing": "none"}, "option `missing`"),
        ("a,b\n1,2\n3\n4,5\n", {"separator": ","}, "option separator"),
        ("a,b\n1,2\n3\n4,5\n", {"skip_rows": 0, "skip_footer": 0}, "skip_"),
        (b"a\n\xe8\n", {"encoding": "utf-8"}, "option encoding"),
        ("1,2\n", {"header": False, "expect": [InputColumn(name="x", type="number")]}, "header=false"),
        ("1,2\n", {"header": False, "columns": "a,b", "expect": [InputColumn(name="x", type="number")]}, "columns"),
    ],
)
def test_no_error_advises_the_option_that_was_given(refusal, content, options, advice):
    assert advice not in refusal(content, **options).message


def test_a_word_in_the_last_rows_is_no_footer(read):
    for last in ("Exempt,1", "No credit file,1", "Not reported by the bureau,"):
        assert read("rate,repaid\n" + "".join(f"{n},1\n" for n in AMOUNTS) + f"{last}\n{last}\n").frame.height == 27
