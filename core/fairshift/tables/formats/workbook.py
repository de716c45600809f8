"""A sheet of an xlsx workbook."""

from collections.abc import Callable, Iterator

import fastexcel
import polars as pl

from fairshift.errors import InputError, did_you_mean
from fairshift.tables.cells import BLANKS
from fairshift.tables.context import ReadContext, native_faults, no_rows
from fairshift.tables.formats.grid import LENGTH, LINE, Block, data_rows
from fairshift.tables.formats.layout import HEAD_ROWS, Row, find_layout
from fairshift.tables.formats.streams import unpacked
from fairshift.tables.formats.workbook_size import check_workbook
from fairshift.tables.numbers import exact_text


def xlsx_batches(context: ReadContext) -> Callable[[], Iterator[pl.DataFrame]]:
    """The sheet is loaded once, whole; the function returned gives it as one batch."""
    with unpacked(context.path) as path:
        check_workbook(path, context.limits)
        with native_faults("xlsx", fastexcel.FastExcelError):
            cells, numbers = _load(context, fastexcel.read_excel(path))
    cells = cells.with_columns(pl.int_range(1, pl.len() + 1).alias(LINE), pl.lit(cells.width).alias(LENGTH))
    text = pl.col(pl.String)
    filled = cells.slice(context.options.skip_rows or 0).filter(pl.any_horizontal(text.str.strip_chars(BLANKS) != ""))
    head = filled.head(HEAD_ROWS).select(LINE, text.fill_null(""))
    layout = find_layout(context, [Row(line, values) for line, *values in head.iter_rows()])
    body = Block(cells.slice(layout.first_line - 1))
    frame = pl.concat(data_rows(context, layout, [body]))
    # A column of true numbers is not up to any decimal mark.
    numbers = numbers.slice(layout.first_line - 1)
    frame = frame.with_columns(
        column.cast(pl.Float64)
        for index, column in enumerate(frame)
        if column.count() and body.rows[str(index)].filter(~numbers[str(index)]).count() == 0
    )
    return lambda: iter([frame])


def _load(context: ReadContext, book: fastexcel.ExcelReader) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every cell of the chosen sheet as text, and which of them are true numbers."""
    sheet = _choose_sheet(context, book)
    name = sheet.name
    context.limits.check_shape(0, sheet.width - 1)
    others = ", ".join(repr(other) for other in book.sheet_names if other != name)
    message = f"Read the sheet {name!r}{f', and not {others}' if others else ''}."
    context.note("sheet", message, option="sheet", routine=not others or context.options.sheet is not None)
    # The loader gives one type to a column. As text it rounds to nine decimals; as floats it also parses text; as
    # truth values it leaves out text and dates. Together the three tell what each cell is.
    texts = sheet.to_polars()
    floats = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    truths = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
    cells, numbers = {}, {}
    for index, (text, number, truth) in enumerate(zip(texts, floats, truths, strict=True)):
        is_number = truth.is_not_null() & number.is_not_null() & ~text.is_in(["true", "false"]).fill_null(True)
        text = text.str.replace(r"^1899-12-31 ([0-9:.]+)$|^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "${1}${2}")
        cells[str(index)] = exact_text(number).zip_with(is_number, text)
        numbers[str(index)] = is_number
    return pl.DataFrame(cells), pl.DataFrame(numbers)


def _choose_sheet(context: ReadContext, book: fastexcel.ExcelReader) -> fastexcel.ExcelSheet:
    """The first visible sheet with room for the table, which passes over a cover or a page of notes."""
    least_width = len(context.wanted) if context.wanted else 3  # a label, a group and an input
    first = None
    for name in _candidates(book.sheet_names, context.options.sheet):
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.height and (sheet.visible == "visible" or context.options.sheet):
            if sheet.height > 1 and sheet.width >= least_width:
                return sheet
            first = first or sheet
    if first is None:
        raise no_rows()
    return first


def _candidates(names: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return names
    by_name = [name for name in names if name.casefold() == wanted.casefold()]
    if found := by_name or [name for number, name in enumerate(names, 1) if str(number) == wanted]:
        return found
    message = f"There is no sheet {wanted!r}; the workbook has {', '.join(map(repr, names))}."
    raise InputError("invalid_option", message + did_you_mean(wanted, names), field="sheet")
