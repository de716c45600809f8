"""What SAS, Stata, SPSS, Excel, Parquet and zip files hold beside plain cells, and the formats that are refused."""

import bz2
import io
import lzma
import pickle
import tarfile
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fairshift.report import InputColumn
from fairshift.tables import formats, read_table
from fairshift.tables.formats import statistical
from tests.core.tables.forms import FORMS, applicants, workbook, written, zipped
from tests.core.tables.packages import sas7bcat, sas7bdat, saved
from tests.core.tables.test_limits import SHEET, with_part

SEXES = {1: "male", 2: "female"}
CODED = pl.DataFrame({"sex": [1, 2, 2, 1], "income": [10.5, -9.0, 30.0, 40.0]})
LABELLED = {
    "dta": lambda: saved("dta", CODED, variable_value_labels={"sex": SEXES, "income": {-9: "refused"}}),
    "sav": lambda: saved("sav", CODED, variable_value_labels={"sex": SEXES, "income": {-9: "refused"}}),
}


def notes(table, code):
    return [note.column for note in table.notes if note.code == code]


@pytest.mark.parametrize("kind", LABELLED)
def test_labels_are_the_categories_and_mark_codes_among_amounts(read, kind):
    table = read(LABELLED[kind]())
    assert table.frame.rows() == [("male", 10.5), ("female", -9), ("female", 30), ("male", 40)]
    assert (notes(table, "value_labels"), table.rules.columns["income"].codes) == (["sex", "income"], [-9])
    assert table.rules.apply(CODED).equals(table.frame)
    assert table.rules.apply_to_record({"sex": 2.0}) == {"sex": "female"}
    assert read(LABELLED[kind](), types="sex:number").frame["sex"].to_list() == [1, 2, 2, 1]
    for missing in ("2", "Female"):
        assert read(LABELLED[kind](), missing=missing).frame["sex"].to_list() == ["male", None, None, "male"]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ({"type": "category", "categories": ["Male"]}, ["male", "female"]),
        ({"type": "category", "categories": ["1"]}, ["1", "2"]),
        ({"type": "number"}, [1, 2]),
    ],
)
def test_a_model_gets_labels_or_codes_as_it_was_trained(read, column, values):
    assert read(LABELLED["dta"](), expect=[InputColumn(name="SEX", **column)]).frame["SEX"].to_list()[:2] == values


def test_a_sas_catalog_in_the_same_archive_gives_the_labels(read):
    members = {"loans.sas7bdat": sas7bdat(CODED, {"sex": "SEXES"}), "formats.sas7bcat": sas7bcat("SEXES", SEXES)}
    assert read(zipped(members)).frame["sex"].to_list() == ["male", "female", "female", "male"]


def test_special_missing_values_are_blanks_unless_they_are_kept_as_words(read):
    stata = saved("dta", pd.DataFrame({"x": [1.5, "a", 3.0, "b"]}), missing_user_values={"x": ["a", "b"]})
    sas = sas7bdat(pl.DataFrame({"x": [1.5, -1, 3, -2]}, strict=False), special={-1: "A", -2: "B"})
    for content in (stata, sas):
        table = read(content)
        assert (table.frame["x"].to_list(), notes(table, "special_missing")) == ([1.5, None, 3, None], ["x"])
        kept = read(content, words=".A")
        assert (kept.frame["x"].to_list(), kept.columns()[0]["type"]) == (["1.5", ".A", "3", None], "number")


def test_what_spss_declares_missing_is_missing_at_scoring_too(read):
    frame = pl.DataFrame({"x": [1.5, 999.0, -3.0], "y": ["a", "z", "b"]})
    table = read(saved("sav", frame, missing_ranges={"x": [999, {"lo": -9, "hi": -1}], "y": ["z"]}))
    assert table.frame.rows() == [(1.5, "a"), (None, None), (None, "b")]
    assert table.rules.apply_to_record({"x": "999.0", "y": "z"}) == {"x": None, "y": None}


DAYS = (date(2015, 10, 1) - date(1960, 1, 1)).days
SECONDS = (date(2015, 10, 1) - date(1582, 10, 14)).days * 86_400


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        ("dta", {"%tdDD/NN/CCYY": DAYS, "%tc": DAYS * 86_400_000 + 5e7, "%tm": 55 * 12 + 9, "%tq": 55 * 4 + 3}),
        ("dta", {"%tw": 55 * 52 + 39, "%d": DAYS}),
        ("xport", {"DATE9.": DAYS, "MONYY7.": DAYS, "MMDDYYS10.": DAYS, "DATETIME20.": DAYS * 86_400 + 5e4}),
        ("sav", {"ADATE10": SECONDS, "MOYR8": SECONDS, "DATETIME20": SECONDS + 5e4}),
    ],
)
def test_a_display_format_makes_a_number_a_date(read, kind, stored):
    frame = pl.DataFrame({f"d{index}": [float(value), None] for index, value in enumerate(stored.values())})
    content = saved(kind, frame.with_columns(n=DAYS), variable_format=dict(zip(frame.columns, stored, strict=True)))
    assert read(content).frame.rows() == [(*[date(2015, 10, 1)] * len(stored), DAYS), (*[None] * len(stored), DAYS)]


def test_stata_floats_are_the_decimals_that_were_typed(read):
    frame = pd.DataFrame({"x": np.array([0.185, 12.1], np.float32)})
    assert read(written(lambda file: frame.to_stata(file, write_index=False))).frame["x"].to_list() == [0.185, 12.1]


def test_spss_portable_files_are_read(read):
    assert read(saved("por", CODED.rename(str.upper))).frame.rows() == CODED.rows()


@pytest.mark.parametrize("form", ["sas7bdat", "xpt", "dta", "sav", "zsav in gzip"])
@pytest.mark.parametrize("rows", [28, 30])
def test_rows_come_whole_in_batches_of_any_size(tmp_path, monkeypatch, form, rows):
    monkeypatch.setattr(statistical, "BATCH_CELLS", 54)
    monkeypatch.setattr(formats, "read_in_child", lambda parser, context, kind: parser(context))
    (tmp_path / "table").write_bytes(FORMS[form](applicants(rows)))
    assert read_table(tmp_path / "table").frame.equals(applicants(rows))


@pytest.mark.parametrize("form", ["sas7bdat", "xpt", "dta", "dta of Stata 12", "sav", "xls", "zip"])
def test_a_file_that_is_cut_short_is_never_a_shorter_table(refusal, form):
    content = FORMS[form](applicants())
    assert refusal(content[: len(content) * 3 // 4 + 1]).code == "unreadable_file"


def test_text_in_an_undeclared_encoding_is_refused_until_it_is_named(read, refusal):
    content = saved("xport", pl.DataFrame({"town": ["Gen_ve"]})).replace(b"Gen_ve", b"Gen\xe8ve")
    assert refusal(content).code == "invalid_encoding"
    assert read(content, encoding="windows-1252").frame["town"].to_list() == ["Genève"]


@pytest.mark.parametrize(("form", "name"), [("xlsx", "a.xls"), ("xlsx", "a.ods"), ("xls", "a.xlsx"), ("tabs", "a.xls")])
def test_the_extension_does_not_matter(tmp_path, form, name):
    (tmp_path / name).write_bytes(FORMS[form](applicants(20)))
    assert read_table(tmp_path / name).frame.equals(applicants(20))


@pytest.mark.parametrize("error", [b"#SPILL!", b"#CALC!", b"#BUSY!"])
def test_newer_spreadsheet_errors_are_missing(read, error):
    content = with_part(workbook([["a", "b"], ["#N/A", 1], [2, 3]]), SHEET, lambda xml: xml.replace(b"#N/A", error))
    with_formula = with_part(content, SHEET, lambda xml: xml.replace(b"<v>#", b'<f t="array" ref="A2">B1:B9</f><v>#'))
    for each in (content, with_formula, b"a,b\n" + error + b",1\n2,3\n"):
        assert read(each).frame.rows() == [(None, 1), (2, 3)]


def test_durations_are_days_and_early_dates_stay_dates(read):
    rows = [[timedelta(hours=hours), date(1900, 3, day), time(day)] for hours, day in ((6, 1), (30, 2), (1812, 3))]
    frame = read(workbook([["Waiting times"], ["waited", "since", "at"], *rows], left=2)).frame
    assert frame["waited"].to_list() == [0.25, 1.25, 75.5]
    assert frame.row(0)[1:] == (date(1900, 3, 1), "01:00:00")


def parquet(**columns):
    return written(lambda file: pq.write_table(pa.table(columns), file))


def test_parquet_offsets_give_the_local_day_and_wide_decimals_their_numbers(read):
    evening = [datetime(2024, 1, 1, 20, tzinfo=UTC), None]
    content = parquet(
        east=pa.array(evening, pa.timestamp("us", "+05:30")),
        west=pa.array(evening, pa.timestamp("ns", "-08:00")),
        named=pa.array(evening, pa.timestamp("ms", "Asia/Kolkata")),
        amount=pa.array([Decimal("12.10"), None], pa.decimal256(50, 10)),
        key=pa.array([Decimal(10**40), None], pa.decimal256(50, 0)),
        region=pa.array(["north", "south"]).dictionary_encode(),
        tags=pa.array([[1], []]),
    )
    assert read(content).frame.rows() == [
        (date(2024, 1, 2), date(2024, 1, 1), date(2024, 1, 2), 12.1, str(10**40), "north"),
        (None, None, None, None, None, "south"),
    ]


def test_parquet_integer_categories_stay_categories(read):
    content = written(pd.DataFrame({"branch": pd.Categorical(range(40)), "n": range(40)}).to_parquet)
    assert [column["type"] for column in read(content).columns()] == ["category", "number"]
    assert read(content).rules.as_given(read(content).frame["branch"]).to_list() == list(range(40))
    assert read(content, expect=[InputColumn(name="branch", type="number")]).frame["branch"].sum() == 780


def test_every_type_that_polars_writes_is_read(read):
    frame = (
        pl.DataFrame({"a": [1]})
        .select(
            *(
                pl.col("a").cast(kind).alias(str(kind))
                for kind in (pl.Int128, pl.Float16, pl.UInt64, pl.Decimal(38, 2))
            ),
            grade=pl.lit("A", pl.Enum(["A"])),
            nothing=None,
        )
        .rename({"Float16": "^F.*$", "UInt64": "*"})
    )
    assert read(written(frame.write_parquet)).frame.rows() == [(1, 1, 1, 1, "A", None)]


def tarred(content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"), io.BytesIO(content))
    return file.getvalue()


def with_password(content):
    content = bytearray(content)
    content[content.rindex(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


CSV, OFFICE = b"a,b\n1,2\n", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
REFUSED = {
    "ARFF": b"% Statlog\n" * 900 + b"\n@RELATION credit\n@attribute a numeric\n@data\n1\n",
    "XML": b"<loans>\n<loan><a>1</a></loan>\n</loans>\n",
    "MHTML": b"MIME-Version: 1.0\nX-Document-Type: Workbook\n",
    "SYLK": b"ID;PWXL;N;E\r\nP;PGeneral\r\n",
    "DIF": b'TABLE\r\n0,1\r\n"EXCEL"\r\n',
    "SQL": b"-- loans\nCREATE TABLE loans (a int, b int);\n",
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "tar": tarred(CSV),
    "pickle": pickle.dumps(CODED.to_pandas()),
    "NumPy": written(lambda file: np.save(file, np.ones(3))),
    "Feather": written(CODED.write_ipc),
    "Avro": written(CODED.write_avro),
    "ORC": written(CODED.to_pandas().to_orc),
    "R data": b"RDX3\nX\n\0\0\0\x03",
    "SAS catalog": sas7bcat("SEXES", SEXES),
    "several data sets": (lambda one: one + one[240:])(saved("xport", CODED)),
    "ods": zipped({"mimetype": b"", "META-INF/manifest.xml": b""}),
    "xlsb": zipped({"xl/workbook.bin": b""}),
    "Word": zipped({"word/document.xml": b""}),
    "workbook with a password": OFFICE + "EncryptedPackage".encode("utf-16-le"),
    "'train.csv', 'test.csv'": zipped({"train.csv": CSV, "test.csv": CSV}),
    "empty zip": zipped({}),
    "inside another": zipped({"a.zip": zipped({"a.csv": CSV})}),
    "archive with a password": with_password(zipped({"a.csv": CSV})),
    "Deflate": zipped({"a.csv": CSV}, zipfile.ZIP_BZIP2),
}


@pytest.mark.parametrize("name", REFUSED)
def test_any_other_format_is_refused_by_its_name(refusal, name):
    error = refusal(REFUSED[name])
    assert (error.code, name in error.message) == ("unsupported_format", True)


def test_the_advice_for_arff_works(read):
    table = read(REFUSED["ARFF"], format="csv", skip_rows=904, header=False, columns="a")
    assert table.frame.rows() == [(1,)]
