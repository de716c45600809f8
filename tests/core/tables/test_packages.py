"""Where SAS, Stata, Spark and Excel mean something else than their bytes suggest."""

import struct
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from fairshift.report import InputColumn
from fairshift.tables import formats, number_of, read_table
from fairshift.tables.formats import parquet, statistical
from tests.core.tables.forms import written
from tests.core.tables.packages import sas7bdat, saved

LAST_DAY = date(9999, 12, 31)


def in_sas(**stored):
    frame = pl.DataFrame({f"c{place}": values for place, values in enumerate(stored.values())}, strict=False)
    return saved("xport", frame, variable_format=dict(zip(frame.columns, stored, strict=True)))


def test_a_users_sas_format_that_begins_like_a_dates_is_none(read):
    own = dict.fromkeys(["DTIFMT", "DTI5", "DTYPE", "DATETIMEF", "NLDATEGRP", "NLDATMX", "YEARS", "E8601DNX"], (0.35,))
    dated = dict.fromkeys(["DTDATE9", "DTMONYY7", "DTYYQC", "NLDATMYM", "E8601DT19", "DATEAMPM"], (86_400.0,))
    assert read(in_sas(**own, **dated)).frame.row(0) == (*[0.35] * len(own), *[date(1960, 1, 2)] * len(dated))


def test_the_last_day_is_the_same_on_the_calendar_of_sas_and_on_ours(read):
    true = {day: (day - date(1960, 1, 1)).days for day in (date(3999, 12, 31), date(5000, 1, 1), LAST_DAY)}
    days = [true[date(3999, 12, 31)], true[date(5000, 1, 1)] - 1, true[LAST_DAY] - 2, true[LAST_DAY]]
    frame = read(in_sas(DATE9=days, DATETIME20=[day * 86_400 + 86_399 for day in days])).frame
    assert frame["c0"].to_list() == frame["c1"].to_list() == [*true, LAST_DAY]


def test_rows_that_sas_marked_as_deleted_are_in_no_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(statistical, "BATCH_CELLS", 1)
    monkeypatch.setattr(formats, "read_in_child", lambda parser, context, kind: parser(context))
    content = bytearray(sas7bdat(pl.DataFrame({"loan": [1.0, 2, 3, 4, 5, 6]})))
    (size,), last_row = struct.unpack_from("<I", content, 200), content.index(struct.pack("<d", 6))
    page = last_row // size * size
    # The page is flagged, a bit after its unused bytes marks each row, and the subheader of sizes counts them.
    content[page + 32] |= 0x80
    (unused,) = struct.unpack_from("<Q", content, page + 24)
    content[last_row + 8 + unused] = 0b1010_0000
    content[content.index(b"\xf7" * 4) + 56] = 2
    (tmp_path / "loans").write_bytes(content)
    assert read_table(tmp_path / "loans").frame["loan"].to_list() == [2, 4, 5, 6]


def old_stata(release, values):
    """One column of doubles."""
    header = struct.pack("<4Bhi", release, 2, 1, 0, 1, len(values)) + bytes(50 if release == 105 else 32)
    column = b"d" + b"income".ljust(9, b"\0") + bytes(4) + b"%9.0g".ljust(12 if release == 105 else 7, b"\0")
    return header + column + bytes(44 if release == 105 else 41) + struct.pack(f"<{len(values)}d", *values)


def test_old_stata_files_are_read_with_their_missing_values_or_refused_by_name(read, refusal):
    for release in (104, 105):
        assert read(old_stata(release, [1.5, 2.0**333])).frame["income"].to_list() == [1.5, None]
    assert "Stata file that is too old" in refusal(old_stata(103, [1.5])).message


@pytest.mark.parametrize("beside", [pa.int64(), pa.decimal256(50, 0)], ids=["by Polars", "by Arrow"])
def test_int96_timestamps_keep_their_day(tmp_path, monkeypatch, beside):
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 2)
    monkeypatch.setattr(formats, "read_in_child", lambda parser, context, kind: parser(context))
    times = [datetime(2024, 1, 31, 5), None, datetime.max, datetime.min, datetime(1600, 2, 29, 23)]
    loans = pa.array(list(map(Decimal, range(5)))).cast(beside)
    table = pa.table({"closed": pa.array(times, pa.timestamp("us")), "loan": loans})
    pq.write_table(table, tmp_path / "spark", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(tmp_path / "spark").frame.rows() == [(at and at.date(), n) for n, at in enumerate(times)]


NAMES, EXPECTED = ["applied", "called", "waited", "day"], (date(2024, 1, 31), "00:00:00", 1.25, date(2024, 1, 31))


@pytest.mark.parametrize(("epoch", "day"), [(CALENDAR_WINDOWS_1900, 45_322), (CALENDAR_MAC_1904, 43_860)])
def test_a_workbook_gives_the_same_in_either_date_system(read, epoch, day):
    xlsx = openpyxl.Workbook()
    xlsx.epoch = epoch
    for row in (NAMES, *([date(2024, 1, 31), time(hour), timedelta(hours=30), day] for hour in (0, 9))):
        xlsx.active.append(row)
    xls = xlwt.Workbook()
    xls.dates_1904, sheet = epoch == CALENDAR_MAC_1904, xls.add_sheet("loans")
    for place, (name, shown) in enumerate(zip(NAMES, ["yyyy-mm-dd", "hh:mm", "[h]:mm", "General"], strict=True)):
        for row, cell in enumerate([name, [day, 0, 1.25, day][place], [day, 0.375, 1.25, day][place]]):
            sheet.write(row, place, cell, xlwt.easyxf(num_format_str=shown))
    for book in (xlsx, xls):
        frame = read(written(book.save), types="day:date").frame
        assert (frame.row(0), frame["called"][1]) == (EXPECTED, "09:00:00")


def test_a_minus_after_cents_is_a_sign_and_after_a_whole_number_gets_a_note(read):
    table = read("balance;late\n1.200,50-;9-\n7,5-;1\n3,25;0\n")
    assert table.frame.rows() == [(-1200.5, "9-"), (-7.5, "1"), (3.25, "0")]
    assert [note.column for note in table.notes if note.code == "minus_last"] == ["late"]
    assert [number_of(text) for text in ("1,200.50-", "7,5-")] == [-1200.5, -7.5]


def test_a_day_number_among_dates_is_refused_with_the_option_that_reads_it(refusal):
    assert "types=COLUMN:date" in refusal("id,on\nx,45322\n", expect=[InputColumn(name="on", type="date")]).message
