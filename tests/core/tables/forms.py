"""One small table of applicants, and the ways in which people and programs save it."""

import csv
import gzip
import io
import json
import unicodedata
import zipfile
from datetime import date, timedelta

import numpy as np
import openpyxl
import polars as pl
import xlwt

from tests.core.tables.packages import sas7bdat, saved

SPEC = {"label": "repaid", "protected": ["sex"], "unlabelled": "unselected"}


def applicants(rows=120, seed=0):
    """With an identifier, a date, empty numbers, leading zeros, a region called NA, accents and a quoted comma."""
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.55
    income = np.round(rng.lognormal(10.3 + 0.25 * male, 0.4), 2)
    debt = np.round(rng.beta(2, 5, rows), 3)
    merit = 2.5 * (np.log(income) - 10.4) - 4 * (debt - 0.29)
    repaid = np.where(merit + rng.logistic(size=rows) > 0, "yes", "no")
    approved = merit + rng.logistic(size=rows) > -0.8
    return pl.DataFrame(
        {
            "reference": [f"R{number:05}" for number in range(rows)],
            "applied_on": [date(2024, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 366, rows)],
            "sex": np.where(male, "Male", "Female"),
            "age": rng.integers(19, 70, rows),
            "income": income,
            "debt_ratio": [None if index % 17 == 5 else float(value) for index, value in enumerate(debt)],
            "region": rng.choice(["Genève", "NA", "South, coast", "Málaga"], rows),
            "postcode": rng.choice(["02138", "00501", "75001"], rows),
            "repaid": [str(label) if known else None for label, known in zip(repaid, approved, strict=True)],
        }
    )


def cells(frame, **writers):
    """The header and the rows as text. `writers` has a function for each column that is written in its own way."""
    rows = [
        [
            writers[name](value) if name in writers else "" if value is None else str(value)
            for name, value in row.items()
        ]
        for row in frame.iter_rows(named=True)
    ]
    return [frame.columns, *rows]


def delimited(rows, separator=",", end="\n", encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def workbook(rows, top=1, left=1, **other_sheets):
    book = openpyxl.Workbook()
    for row, values in enumerate(rows, top):
        for column, value in enumerate(values, left):
            book.active.cell(row, column, value)
    for name, other_rows in other_sheets.items():
        sheet = book.create_sheet(name)
        for values in other_rows:
            sheet.append(values)
    return written(book.save)


def old_workbook(rows):
    book, day = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    sheet = book.add_sheet("Sheet")
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            sheet.write(row, column, value, *[day] * isinstance(value, date))
    return written(book.save)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def _plain(frame, **dialect):
    return delimited(cells(frame), **dialect)


def _numbers(pattern, swap=False):
    marks = str.maketrans(".,", ",.") if swap else {}
    return lambda value: "" if value is None else pattern.format(value).translate(marks)


def _dates(pattern):
    return lambda frame: delimited(cells(frame, applied_on=lambda day: day.strftime(pattern)))


def _missing(word):
    return lambda frame: delimited(cells(frame, debt_ratio=lambda value: word if value is None else str(value)))


def _european(income):
    writers = {"income": _numbers(income, swap=True), "debt_ratio": _numbers("{}", swap=True)}
    return lambda frame: delimited(cells(frame, **writers, applied_on="{:%d.%m.%Y}".format), ";", "\r\n", "cp1252")


def _respelled(frame):
    rows = cells(frame)
    for index, respell in enumerate([str.upper, str.lower, "{} ".format, "{}.".format], 1):
        rows[index][frame.columns.index("sex")] = respell(rows[index][frame.columns.index("sex")])
    return delimited(rows)


def _with_gaps(frame):
    rows = [["", *row[:3], "", *row[3:], ""] for row in cells(frame)]
    return delimited([[], *rows[:5], [], ["  "], [""] * len(rows[0]), *rows[5:], [""] * len(rows[0]), []])


def _spaced(frame):
    rows = [[f'"{cell}"' if "," in cell else cell for cell in row] for row in cells(frame)]
    return "".join(" , ".join(row) + " \n" for row in rows).encode()


def _lined_up(frame):
    rows = [[f'"{cell}"' if " " in cell or not cell else cell for cell in row] for row in cells(frame)]
    return "".join("".join(cell.rjust(16) for cell in row) + " \n" for row in rows).encode()


def _with_total(frame):
    total = [str(frame[name].sum()) if name == "income" else "" for name in frame.columns[1:]]
    return delimited([*cells(frame), ["Total", *total]])


def _stata_12(frame, file):
    table = frame.with_columns(pl.col(pl.String).fill_null("")).to_pandas()
    table.to_stata(file, write_index=False, convert_dates=dict.fromkeys(frame.select(pl.col(pl.Date)).columns, "td"))


def _json(value, **style):
    return json.dumps(value, default=str, **style).encode()


FORMS = {
    "plain": _plain,
    "semicolons": lambda frame: _plain(frame, separator=";"),
    "tabs": lambda frame: _plain(frame, separator="\t"),
    "bars": lambda frame: _plain(frame, separator="|"),
    "all quoted": lambda frame: _plain(frame, quoting=csv.QUOTE_ALL),
    "crlf": lambda frame: _plain(frame, end="\r\n"),
    "cr": lambda frame: _plain(frame, end="\r"),
    "doubled cr": lambda frame: _plain(frame, end="\r\r\n"),
    "no last line end": lambda frame: _plain(frame).rstrip(),
    "utf-8 with a mark": lambda frame: _plain(frame, encoding="utf-8-sig"),
    "utf-16": lambda frame: _plain(frame, separator="\t", end="\r\n", encoding="utf-16"),
    "utf-16 without a mark": lambda frame: _plain(frame, encoding="utf-16-be"),
    "windows-1252": lambda frame: _plain(frame, encoding="cp1252"),
    "decomposed accents": lambda frame: unicodedata.normalize("NFD", _plain(frame).decode()).encode(),
    "gzip": lambda frame: gzip.compress(_plain(frame)),
    "decimal commas": _european("{}"),
    "thousands points and euros": _european("{:,.2f} €"),
    "thousands commas and dollars": lambda frame: delimited(cells(frame, income=_numbers("${:,.2f}"))),
    "thousands spaces": lambda frame: delimited(cells(frame, income=lambda v: f"{v:,}".replace(",", "\u202f"))),
    "percent": lambda frame: delimited(cells(frame, debt_ratio=_numbers("{:.1%}"))),
    "exponents": lambda frame: delimited(cells(frame, income=_numbers("{:.8E}"))),
    "whole numbers with a point": lambda frame: delimited(cells(frame, age=_numbers("{:.1f}"))),
    "question marks": _missing("?"),
    "NA": _missing("NA"),
    "null": _missing("null"),
    "day first": _dates("%d/%m/%Y"),
    "month first": _dates("%m/%d/%Y"),
    "month names": _dates("%d-%b-%y"),
    "long dates": _dates("%A, %B %d, %Y"),
    "timestamps": _dates("%Y-%m-%dT09:30:00Z"),
    "title": lambda frame: b"Applicants, first half\nExported on,2024-07-01\n\n" + _plain(frame),
    "padded title": lambda frame: delimited([["Applicants"] + [""] * (frame.width - 1), *cells(frame)]),
    "separator line": lambda frame: b"sep=;\n" + _plain(frame, separator=";"),
    "code fence": lambda frame: b"```csv\n" + _plain(frame) + b"```\n",
    "empty rows and columns": _with_gaps,
    "spaces around cells": _spaced,
    "other spellings": _respelled,
    "totals": _with_total,
    "spaces": lambda frame: _plain(frame, separator=" "),
    "lined up": _lined_up,
    "codes above the header": lambda frame: delimited([[f"X{n}" for n in range(frame.width)], *cells(frame)]),
    "closing sentences": lambda frame: _plain(frame) + b"\n\nTotal amount funded in policy code 1: 6417608175\n",
    "a column twice": lambda frame: delimited([[*row, row[3]] for row in cells(frame)]),
    "zip": lambda frame: zipped({"loans/": b"", "loans/a.csv": _plain(frame), "__MACOSX/loans/._a.csv": b"\0"}),
    "xlsx in zip": lambda frame: zipped({"README.txt": b"Loans", "a.xlsx": written(frame.write_excel)}),
    "xls": lambda frame: old_workbook([frame.columns, *frame.rows()]),
    "sas7bdat": sas7bdat,
    "xpt": lambda frame: saved("xport", frame),
    "dta": lambda frame: saved("dta", frame),
    "dta of Stata 12": lambda frame: written(lambda file: _stata_12(frame, file)),
    "sav": lambda frame: saved("sav", frame),
    "zsav in gzip": lambda frame: gzip.compress(saved("sav", frame, compress=True)),
    "xlsx": lambda frame: workbook([frame.columns, *frame.rows()]),
    "xlsx of text": lambda frame: workbook(cells(frame)),
    "xlsx with a title and a margin": lambda frame: workbook([["Applicants"], [], frame.columns, *frame.rows()], 2, 3),
    "xlsx behind a cover": lambda frame: workbook(
        [["Exported", "today"], ["By", "us"]], data=[frame.columns, *frame.rows()]
    ),
    "xlsx by xlsxwriter": lambda frame: written(frame.write_excel),
    "parquet": lambda frame: written(frame.write_parquet),
    "parquet by pandas": lambda frame: written(frame.to_pandas().astype({"sex": "category"}).to_parquet),
    "parquet in gzip": lambda frame: gzip.compress(written(frame.write_parquet)),
    "json": lambda frame: _json(frame.to_dicts(), indent=1),
    "json of text": lambda frame: _json([dict(zip(frame.columns, row, strict=True)) for row in cells(frame)[1:]]),
    "json in an envelope": lambda frame: _json({"count": frame.height, "records": frame.to_dicts()}),
    "json by column": lambda frame: _json(frame.to_dict(as_series=False)),
    "json by pandas": lambda frame: frame.to_pandas().to_json(date_format="iso").encode(),
    "json, split": lambda frame: frame.to_pandas().to_json(orient="split", date_format="iso").encode(),
    "json lines": lambda frame: written(frame.write_ndjson),
    "json lines in gzip": lambda frame: gzip.compress(written(frame.write_ndjson)),
}
