"""The same table, however it was saved, is the same frame."""

import csv
import gzip
import json
from datetime import date

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fairshift.report import InputColumn
from fairshift.tables import column_type
from fairshift.tables.formats import delimited as csv_format
from tests.core.tables.forms import FORMS, applicants, cells, delimited, workbook, written

TABLE = applicants()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_table(read, form):
    content = FORMS[form](TABLE)
    frame = read(content).frame
    assert_frame_equal(frame, TABLE, check_exact=True)
    assert pl.read_parquet(written(frame.write_parquet)).equals(frame)

    inputs = TABLE.drop("sex", "repaid", "reference")
    expect = [InputColumn(name=column.name, type=column_type(column), categories=[]) for column in inputs]
    assert_frame_equal(
        read(content, expect=expect, rules=read(content).rules).frame,
        inputs.cast({"age": pl.Float64}),
        check_exact=True,
    )


WORDS = ["NA", "null?", "São Paulo", "a,b", "a;b", "a|b", 'say "hi"', "x y", "Köln", "=1+1", '5" nail', "#tag", "€uro"]
VALUES = {
    pl.Int64: st.integers(-(10**12), 10**12),
    pl.Float64: st.integers(-(10**9), 10**9).map(lambda n: (2 * n + 1) / 4),
    pl.Date: st.dates(date(1901, 1, 1), date(2099, 12, 31)).filter(lambda day: day.day > 12),
    pl.String: st.sampled_from(WORDS),
    pl.Boolean: st.booleans(),
}


@st.composite
def tables(draw):
    height = draw(st.integers(1, 12))
    columns = {"row key": pl.Series(range(height))}
    for index, dtype in enumerate(draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=5))):
        values = [draw(VALUES[dtype]), *(draw(st.none() | VALUES[dtype]) for _ in range(height - 1))]
        columns[f"{draw(st.sampled_from(['größe', 'a, b', 'col']))} {index}"] = pl.Series(values, dtype=dtype)
    return pl.DataFrame(columns)


@st.composite
def dialects(draw, frame):
    number = draw(st.sampled_from(["{}", "{:,}", "${:,}", "{:,} €"]))
    marks = draw(st.sampled_from([{}, str.maketrans(".,", ",."), str.maketrans(",", "\xa0")]))
    day = draw(st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d 00:00"]))
    missing = draw(st.sampled_from(["", "?", "NA", "null"]))
    writers = {
        pl.Float64: lambda value: missing if value is None else number.format(value).translate(marks),
        pl.Date: lambda value: missing if value is None else value.strftime(day),
    }
    rows = cells(frame, **{name: writers[dtype] for name, dtype in frame.schema.items() if dtype in writers})
    padding = draw(st.sampled_from(["{}", " {}", "{}  "]))
    rows = [[padding.format(cell) for cell in row] for row in rows]
    rows.insert(draw(st.integers(0, len(rows))), draw(st.sampled_from([[], [""] * frame.width])))
    content = delimited(
        draw(st.sampled_from([[], [["Quarterly export"], []]])) + rows,
        separator=draw(st.sampled_from(",;\t|")),
        end=draw(st.sampled_from(["\n", "\r\n", "\r"])),
        encoding=draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    return gzip.compress(content) if draw(st.booleans()) else content


quick = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@settings(quick, max_examples=120)
@given(data=st.data())
def test_random_tables_in_random_dialects_read_back(read, monkeypatch, data):
    frame = data.draw(tables())
    monkeypatch.setattr(csv_format, "BLOCK_CHARS", data.draw(st.sampled_from([2**20, 40])))
    assert_frame_equal(read(data.draw(dialects(frame))).frame, frame, check_exact=True)


@settings(quick, max_examples=30)
@given(frame=tables(), form=st.sampled_from(["xlsx", "parquet", "json"]))
def test_random_tables_in_typed_formats_read_back(read, frame, form):
    if form == "xlsx":
        frame = frame.with_columns(pl.col(pl.String).str.strip_prefix("="))  # or the writer would store a formula
    content = {
        "xlsx": lambda: workbook([frame.columns, *frame.rows()]),
        "parquet": lambda: written(frame.write_parquet),
        "json": lambda: json.dumps(frame.to_dicts(), default=str),
    }[form]()
    assert_frame_equal(read(content).frame, frame, check_exact=True)


@pytest.mark.parametrize("block", [7, 64, 2**20])
def test_line_breaks_in_cells_survive_any_block_boundary(read, monkeypatch, block):
    monkeypatch.setattr(csv_format, "BLOCK_CHARS", block)
    rows = [["n", "remark"], *([str(n), f'one\n"two", {n}\nthree' if n % 3 else "short"] for n in range(20))]
    assert read(delimited(rows)).frame.rows() == [(int(n), text.replace("\n", " ")) for n, text in rows[1:]]
