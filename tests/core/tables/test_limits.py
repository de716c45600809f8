"""Files that are too large, or small files that would become so."""

import gzip
import io
import subprocess
import sys
import tracemalloc
import zipfile

import polars as pl
import psutil
import pytest

from fairshift.errors import LimitError
from fairshift.tables import Limits
from fairshift.tables.formats import native
from tests.core.tables.forms import FORMS, applicants, workbook, written, zipped
from tests.core.tables.packages import saved

MIB = 2**20
SHEET = "xl/worksheets/sheet1.xml"


@pytest.mark.parametrize(
    "form",
    [
        "plain",
        "gzip",
        "zip",
        "xlsx",
        "xls",
        "parquet",
        "json",
        "json lines",
        "json by column",
        "sas7bdat",
        "xpt",
        "dta",
        "sav",
    ],
)
def test_a_table_at_each_limit_is_read_and_one_past_it_refused(read, refusal, form):
    content = FORMS[form](applicants(30))
    assert read(content, Limits(max_rows=30, max_columns=9, max_cells=270)).frame.shape == (30, 9)
    for code, limits in {
        "too_many_rows": Limits(max_rows=29),
        "too_many_columns": Limits(max_columns=8),
        "too_many_cells": Limits(max_cells=269),
        "too_large": Limits(max_bytes=len(content) - 1),
    }.items():
        error = refusal(content, limits)
        assert (type(error), error.code) == (LimitError, code)


def with_part(content, name, change):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return result.getvalue()


def sheet_with(xml):
    content = written(pl.DataFrame({"text": ["x" * 30_000]}).write_excel)
    return with_part(content, SHEET, lambda sheet: sheet.replace(b"</sheetData>", xml + b"</sheetData>"))


def repeated_text(rows):
    return pl.select(text=pl.repeat("x" * 100_000, rows, dtype=pl.Categorical))


BOMBS = {
    "gzip": (lambda: gzip.compress(b"a,b\n" + b"1,2\n" * (MIB // 4)) * 200, "too_large"),
    "zip": (lambda: zipped({"a.csv": b"a,b\n" + b"1,2\n" * 5 * MIB}), "too_large"),
    "gzip in zip": (lambda: zipped({"a.gz": gzip.compress(b"1,2\n" * MIB) * 50}), "too_large"),
    "zsav of one value": (lambda: saved("sav", pl.select(a=pl.repeat(1, 100_001)), compress=True), "too_many_rows"),
    "one endless line": (lambda: gzip.compress(b"a,b\n1," + b"x" * 9 * MIB), "row_too_long"),
    "a late endless line": (lambda: gzip.compress(b"a,b\n" + b"1,2\n" * 200 + b"x" * 9 * MIB), "row_too_long"),
    "a million columns": (lambda: b"a," * MIB, "too_many_columns"),
    "empty lines": (lambda: gzip.compress(b"a,b\n" + b"1,2\n" * 200 + b"\n" * 2 * MIB), "too_many_rows"),
    "xlsx that expands": (lambda: sheet_with(b" " * 17 * MIB), "too_large"),
    "xlsx with a far cell": (lambda: sheet_with(b'<row><c r="XFD1048576"><v>1</v></c></row>'), "too_large"),
    "xlsx that repeats a text": (lambda: sheet_with(b'<row><c t="s"><v>1</v></c></row>' * 5000), "too_large"),
    "parquet of one value": (lambda: written(pl.select(a=pl.repeat(1, 2 * MIB)).write_parquet), "too_many_rows"),
    "parquet that expands": (lambda: written(pl.DataFrame({"a": ["x" * 17 * MIB]}).write_parquet), "too_large"),
    "parquet that repeats a text": (lambda: written(repeated_text(5000).write_parquet), "too_large"),
    "deep lists": (lambda: b"[" * 200_000, "too_deep"),
    "deep objects": (lambda: b'{"a":' * 100 + b"1" + b"}" * 100, "too_deep"),
    "a key for every record": (lambda: b"\n".join(b'{"k%d":1}' % n for n in range(3000)), "too_many_columns"),
    "one endless record": (lambda: b'[{"a": "' + b"x" * 9 * MIB, "row_too_long"),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_bombs_are_refused_in_bounded_memory(refusal, bomb):
    make, code = BOMBS[bomb]
    content = make()
    tracemalloc.start()
    try:
        error = refusal(content, Limits(max_bytes=16 * MIB, max_rows=100_000))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (type(error), error.code) == (LimitError, code)
    assert peak < 64 * MIB


def test_a_workbook_that_understates_its_size_is_refused(refusal):
    content = bytearray(sheet_with(b" " * 4 * MIB))
    entry = content.rindex(SHEET.encode()) - 46  # the part's entry in the zip's directory
    content[entry + 24 : entry + 28] = (2000).to_bytes(4, "little")
    assert refusal(bytes(content), Limits(max_bytes=MIB)).code == "unreadable_file"


def test_a_workbook_with_a_damaged_part_is_refused(refusal):
    content = bytearray(FORMS["xlsx"](applicants(9)))
    content[content.rindex(b"xl/styles.xml") - 46 + 16] ^= 1  # the part's checksum in the zip's directory
    assert refusal(bytes(content)).code == "unreadable_file"


def test_a_workbook_with_entities_is_refused(refusal):
    entities = b'<!DOCTYPE worksheet [<!ENTITY a "aaaaaaaa">]><worksheet'
    content = sheet_with(b'<row><c t="inlineStr"><is><t>&a;</t></is></c></row>')
    assert (
        refusal(with_part(content, SHEET, lambda sheet: sheet.replace(b"<worksheet", entities))).code
        == "unreadable_file"
    )


def test_the_parser_is_stopped_at_its_cap_and_the_next_file_is_read(read, refusal):
    """Uncapped, 40,000 copies of a text of 30,000 characters would take over a gigabyte before any check."""
    error = refusal(sheet_with(b'<row><c t="s"><v>1</v></c></row>' * 40_000), Limits(max_bytes=16 * MIB))
    assert (error.code, "bytes in memory" in error.message) == ("too_large", True)
    assert read(workbook([["a"], [1]])).frame.rows() == [(1,)]


def test_a_script_without_a_main_guard_runs_once_and_leaves_no_process(tmp_path):
    pl.DataFrame({"a": [1, 2]}).write_parquet(tmp_path / "rows")
    (tmp_path / "script.py").write_text(
        "import psutil\n"
        "from fairshift.tables import read_table\n"
        "print(read_table('rows').frame.height, read_table('rows').frame.height)\n"
        "print(*(child.pid for child in psutil.Process().children()))\n"
    )
    done = subprocess.run([sys.executable, "-W", "error", "script.py"], cwd=tmp_path, capture_output=True, text=True)
    heights, pid = done.stdout.splitlines()
    assert (heights, done.stderr) == ("2 2", "")
    assert not psutil.pid_exists(int(pid))


def test_a_reader_process_that_died_is_replaced(read):
    content = written(pl.DataFrame({"a": [1]}).write_parquet)
    read(content)
    for idle in native._idle.values():
        idle.close()
    assert read(content).frame.rows() == [(1,)]
