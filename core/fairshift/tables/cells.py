"""What numbers, dates and categories share: blank space, the words for a missing value, and the error for a cell."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import polars as pl

from fairshift.errors import InputError

T = TypeVar("T")

# Beside white space: the padding of fixed-width exports, and the invisible marks that pasted text carries.
BLANKS = " \t\n\r\v\f\0\x85\xa0\u1680\u2028\u2029\u202f\u205f\u2060\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x2010))
)
MISSING_WORDS = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "none", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
    | {"#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#getting_data"}
)


class CellError(ValueError):
    """Why one value cannot be read, as the key of a message. It never holds the value, which may be a person's."""

    def at(self, column: str, row: int) -> InputError:
        return cell_error(self.args[0], column, row)


# A training table's rules put one of these stand-ins in place of a cell that they refuse. Reading it is the error, so
# a column that nothing reads stops nothing. U+FDD0 is set aside for such use, and stands in no real text.
TWO_WAYS, OTHER_ORDER, LACKS_PERCENT, HAS_PERCENT = (f"\ufdd0{letter}" for letter in "abcd")
REFUSED = {
    TWO_WAYS: "ambiguous_number.two_ways",
    OTHER_ORDER: "invalid_date.other_order",
    LACKS_PERCENT: "ambiguous_number.lacks_percent",
    HAS_PERCENT: "ambiguous_number.has_percent",
}


def means_missing(text: str) -> bool:
    """Whether this text stands for a missing value in a column of numbers or dates."""
    return text.strip(BLANKS).lower() in MISSING_WORDS


def is_missing(text: pl.Series) -> pl.Series:
    """`means_missing` for a column of trimmed text."""
    return text.str.to_lowercase().is_in(list(MISSING_WORDS)).fill_null(True)


def is_text(series: pl.Series) -> bool:
    return isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum)


def text_bytes(frame: pl.DataFrame) -> int:
    """The length of all the text, counting a repeated value each time."""
    lengths = (
        each.str.len_bytes() if each.dtype == pl.String else each.cat.len_bytes() for each in frame if is_text(each)
    )
    return sum(int(each.cast(pl.Int64).sum()) for each in lengths)


def trimmed(series: pl.Series) -> pl.Series:
    """A column as text without the blanks around it; null where nothing is left."""
    text = series.cast(pl.String).str.strip_chars(BLANKS)
    return text.set(text == "", None)


def map_distinct(series: pl.Series, convert: Callable[[Any], Any], dtype: type[pl.DataType]) -> pl.Series:
    """Apply a Python function once for each distinct value, which for real columns is seldom."""
    distinct = series.drop_nulls().unique()
    if distinct.is_empty():
        return pl.Series(series.name, dtype=dtype).extend_constant(None, len(series))
    converted = pl.Series([convert(value) for value in distinct.to_list()], dtype=dtype)
    return series.replace_strict(distinct, converted, default=None, return_dtype=dtype)


def rewritten(text: pl.Series, among: pl.Series, convert: Callable[[Any], Any]) -> pl.Series:
    """Text with a Python function applied to the few cells that a quick test has picked."""
    rows = among.arg_true()
    return text.clone().scatter(rows, map_distinct(text.gather(rows), convert, pl.String)) if len(rows) else text


def refuse_first(cells: pl.Series, wrong: pl.Series, read: Callable[[Any], object], first_row: int) -> None:
    """Raise for the first wrong cell of a column what `read` raises for that cell alone."""
    if (index := first_true(wrong)) is not None:
        try:
            read(cells[index])
        except CellError as error:
            raise error.at(cells.name, first_row + index) from None
        raise unsupported_column(cells.name)


def each_column(readers: Iterable[Callable[[], T]]) -> list[T]:
    """Read every column, and raise the error of the earliest row: the one that the rows would give one by one."""
    columns, errors = [], []
    for read in readers:
        try:
            columns.append(read())
        except InputError as error:
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: error.row or 0)
    return columns


def first_true(mask: pl.Series) -> int | None:
    return int(mask.arg_true()[0]) if mask.any() else None


def cell_error(key: str, column: str, row: int, **values: object) -> InputError:
    """An error about one cell. It never holds the cell's value, which may be a person's."""
    return InputError(key, field=column, row=row, column=column, **values)


def unsupported_column(name: str) -> InputError:
    return InputError("unsupported_column.nested", field=name, column=name)
