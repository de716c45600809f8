"""A sheet of an Excel workbook, xlsx or xls."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from fairshift.errors import InputError
from fairshift.tables.cells import BLANKS, first_true, text_bytes
from fairshift.tables.context import ReadContext
from fairshift.tables.formats.archive import head_of, is_workbook, opened_zip
from fairshift.tables.formats.grid import LENGTH, LINE, RowBlock, data_rows
from fairshift.tables.formats.layout import HEAD_ROWS, Row, find_layout
from fairshift.tables.formats.native import plain, read_in_child
from fairshift.tables.formats.signatures import not_a_table
from fairshift.tables.numbers import exact_text
from fairshift.tables.options import Format

_BYTES_PER_CELL = 32  # in the parser's grid, which has room for every cell up to the furthest one
_SETTINGS_BYTES = 2**20  # a workbook's settings come before its cells
_LEAST_COLUMNS = 3  # a table to train on has a label, a group and an input
# The parser gives up at an error that Excel has gained since 2007, such as #SPILL!.
_NEWER_ERROR = re.compile(
    rb"""( t=["']e["'][^<>]*+>\s*+(?:<(?:\w+:)?f\b[^<>]*+>(?:[^<]*+</(?:\w+:)?f>)?\s*+)?<(?:\w+:)?v>)"""
    rb"(?!#(?:N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)<)[^<]++"
)
# Other files in the container that xls uses, by the name of a stream that each has.
_OTHER_STREAMS = {
    "EncryptedPackage": ("a workbook with a password", "no_password"),
    "WordDocument": ("a Word document",),
    "PowerPoint Document": ("a PowerPoint presentation",),
}
# A duration is given as a time after the end of 1899. Few are of ten years, and few dates are so early.
_EARLY_TIME = r"^(?:18[0-9]{2}|190[0-9])-[0-9]{2}-[0-9]{2} [0-9:.]+$"
# The setting that makes day 0 the first of 1904: in xlsx, and as the DATEMODE record of xls, before its PRECISION.
_XLSX_1904 = re.compile(rb"""<(?:\w+:)?workbookPr\s[^<>]*?date1904=["'](?:1|true)""")
_XLS_1904 = b"\x22\0\x02\0\x01\0\x0e\0\x02\0"


def workbook_batches(context: ReadContext, kind: Format) -> Iterator[pl.DataFrame]:
    """The sheet is loaded whole, and given as one batch."""
    size = _checked_size(context) if kind == "xlsx" else 0
    context.counts_from_1904 = _counts_from_1904(context.path, kind)
    cells, numbers = read_in_child(partial(_parse, kind), context, kind, size)
    cells = cells.with_columns(pl.int_range(1, pl.len() + 1).alias(LINE), pl.lit(cells.width).alias(LENGTH))
    text = pl.col(pl.String)
    filled = cells.slice(context.options.skip_rows or 0).filter(pl.any_horizontal(text.str.strip_chars(BLANKS) != ""))
    head = filled.head(HEAD_ROWS).select(LINE, text.fill_null(""))
    layout = find_layout(context, [Row(line=line, cells=values) for line, *values in head.iter_rows()])
    body = RowBlock(rows=cells.slice(layout.first_line - 1))
    frame = pl.concat(data_rows(context, layout, [body]))
    # A column of numeric cells stays numeric, whatever decimal mark the text cells use.
    numbers = numbers.slice(layout.first_line - 1)
    yield frame.with_columns(
        column.cast(pl.Float64)
        for index, column in enumerate(frame)
        if column.count() and body.rows[str(index)].filter(~numbers[str(index)]).count() == 0
    )


def _checked_size(context: ReadContext) -> int:
    """What the archive says that it expands to. `_parse` holds it to that by its checksums."""
    with opened_zip(context.path, "xlsx") as archive:
        if not is_workbook(archive):
            raise not_a_table("a zip archive inside another", "unzip")
        size = sum(part.file_size for part in archive.infolist())
    context.limits.check_bytes(size)
    return size


def _counts_from_1904(path: Path, kind: Format) -> bool:
    """fastexcel allows for it in a date, but does not tell, and a bare time or a day number needs it too."""
    if kind == "xls":
        return _XLS_1904 in head_of(path, _SETTINGS_BYTES)
    with opened_zip(path, "xlsx") as archive:
        name = next(name for name in archive.namelist() if name.lower().endswith("workbook.xml"))
        with archive.open(name) as part:
            return bool(_XLSX_1904.search(part.read(_SETTINGS_BYTES)))


def _xlsx_bytes(path: Path) -> bytes:
    """The workbook with #N/A for each newer error. Reading every part also checks it: fastexcel reads on past a
    damaged one, and dates then come out as numbers."""
    with zipfile.ZipFile(path) as archive:
        if not [part for part in archive.infolist() if _NEWER_ERROR.search(archive.read(part))]:
            return path.read_bytes()
        with zipfile.ZipFile(mended := io.BytesIO(), "w") as copy:
            for part in archive.infolist():
                copy.writestr(part.filename, _NEWER_ERROR.sub(rb"\1#N/A", archive.read(part)))
    return mended.getvalue()


def _xls_bytes(path: Path) -> bytes:
    data = path.read_bytes()
    if "Workbook\0".encode("utf-16-le") not in data:
        for stream, refusal in _OTHER_STREAMS.items():
            if stream.encode("utf-16-le") in data:
                raise not_a_table(*refusal)
    return data


def _parse(kind: str, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Two frames: every cell of the chosen sheet as text, and which of them are numeric cells."""
    # Given a path, fastexcel would go by its extension.
    book = fastexcel.read_excel(_xlsx_bytes(context.path) if kind == "xlsx" else _xls_bytes(context.path))
    sheet = _choose_sheet(context, book)
    name = sheet.name
    context.limits.check_bytes(sheet.height * sheet.width * _BYTES_PER_CELL)
    context.limits.check_shape(0, sheet.width - 1)
    others = [other for other in book.sheet_names if other != name]
    routine = not others or context.options.sheet is not None
    context.note("sheet", option="sheet", routine=routine, name=name, others=others)
    # fastexcel gives a whole column one type, so the sheet is loaded three times to learn each cell's. As text, numbers
    # are rounded to nine decimals; as floats they are exact, but text is parsed too; as booleans, text is null.
    texts = sheet.to_polars()
    context.limits.check_bytes(text_bytes(texts))
    floats = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    truths = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
    cells, numbers = {}, {}
    day_zero = "1904-01-01" if context.counts_from_1904 else "1899-12-31"  # a bare time comes with it
    for index, (text, number, truth) in enumerate(zip(texts, floats, truths, strict=True)):
        is_number = truth.is_not_null() & number.is_not_null() & ~text.is_in(["true", "false"]).fill_null(True)
        if (days := _durations(book, name, sheet.selected_columns[index].absolute_index, text)) is not None:
            number, is_number = days.fill_null(number), is_number | days.is_not_null()
        text = text.str.replace(rf"^{day_zero} ([0-9:.]+)$|^([0-9-]{{10}}) 00:00:00$", "${1}${2}")
        cells[str(index)] = exact_text(number).zip_with(is_number, text)
        numbers[str(index)] = is_number
    yield pl.DataFrame(cells)
    yield pl.DataFrame(numbers)


def _durations(book: fastexcel.ExcelReader, sheet: str, column: int, text: pl.Series) -> pl.Series | None:
    """A column of durations, such as 30:15 in the format [h]:mm, in days; None for any other."""
    if (row := first_true(text.str.contains(_EARLY_TIME))) is None:
        return None
    load = partial(book.load_sheet, sheet, header_row=None, use_columns=[column])
    if load(skip_rows=row, n_rows=1, schema_sample_rows=1).selected_columns[0].dtype != "duration":
        return None
    return plain(load(skip_rows=0, dtypes="duration").to_polars().to_series())


def _choose_sheet(context: ReadContext, book: fastexcel.ExcelReader) -> fastexcel.ExcelSheet:
    """The first visible sheet with room for the table, which passes over a cover or a page of notes."""
    least_width = len(context.wanted) if context.wanted else _LEAST_COLUMNS
    first = None
    for name in _candidates(book.sheet_names, context.options.sheet):
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.height and (sheet.visible == "visible" or context.options.sheet):
            if sheet.height > 1 and sheet.width >= least_width:
                return sheet
            first = first or sheet
    if first is None:
        raise InputError("no_rows.in_file")
    return first


def _candidates(names: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return names
    by_name = [name for name in names if name.casefold() == wanted.casefold()]
    if found := by_name or [name for number, name in enumerate(names, 1) if str(number) == wanted]:
        return found
    raise InputError("invalid_option.no_sheet", field="sheet", name=wanted, names=names)
