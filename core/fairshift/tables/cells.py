"""Cells as text: blank space, the words for a missing value, categories, and the error for one cell.

A category has one text however it was typed, and one key for all its spellings. Its name is a *spelling*: that text,
with the zeros of a code such as `1.10` left on.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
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

_PADDED_FRACTION = r"^-?(?:0|[1-9][0-9]*)\.[0-9]*0$"
_UNTIDY = rf"[^ -~]|  |{_PADDED_FRACTION}"
_FRACTION = r"^-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9][0-9]*$"
# The reader's own zero, by which it keeps 1.125 from being taken for 1,125.
_ADDED_ZERO = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{2}[1-9]0")
_SPACES = re.compile(r"[\s\0]+")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff\xad]|\x1b\\[[0-9;]*m")
# What a word processor or a phone makes of a typed apostrophe, quote or hyphen.
_AS_TYPED = str.maketrans("‘’“”‐–—", "''\"\"---")
_FINAL_STOP = re.compile(r"(?<=[^\s.])\.$")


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


def _spelling(text: str) -> str | None:
    """Text as it is shown: composed accents and single spaces."""
    if not (text.isascii() and text.isprintable()) or "  " in text:
        text = _SPACES.sub(" ", unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))
    text = text.strip(BLANKS)
    return text[:-1] if text.endswith("0") and _ADDED_ZERO.fullmatch(text) else text or None


def tidy(text: str) -> str | None:
    """The same with no zeros at the end of a decimal fraction."""
    shown = _spelling(text)
    if shown and shown.endswith("0") and re.match(_PADDED_FRACTION, shown):
        return shown.rstrip("0").rstrip(".")
    return shown


def spelling_of(value: object) -> str | None:
    """One value as `as_spellings` would read it."""
    return _spelling(value) if isinstance(value, str) else category_of(value)


def category_of(value: object) -> str | None:
    """One value as `as_categories` would read it."""
    if isinstance(value, str):
        return tidy(value)
    if value is None:
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        return str(value)
    if isinstance(value, float | np.floating):
        return None if math.isnan(value) else np.format_float_positional(value + 0, trim="-")
    if isinstance(value, Decimal):
        return None if value.is_nan() else tidy(format(value, "f"))
    if isinstance(value, date | np.datetime64):
        return None if value != value else str(value)[:10]  # pandas and NumPy have a missing date that is not itself
    if isinstance(value, time | timedelta):
        return str(value)
    if is_pandas_missing(value):
        return None
    raise CellError("unsupported_column.cell")


def is_pandas_missing(value: object) -> bool:
    return type(value).__name__ in ("NAType", "NaTType")


def as_categories(series: pl.Series) -> pl.Series:
    """A column of any type as text, null where missing: 3, 3.0 and "3.0" are all "3", and "02138" stays."""
    dtype = series.dtype
    if is_text(series):
        text = trimmed(series)
        return rewritten(text, text.str.contains(_UNTIDY), tidy)
    if dtype.is_integer() or isinstance(dtype, pl.Boolean | pl.Null):
        return series.cast(pl.String)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return series.dt.date().cast(pl.String)
    if dtype.is_numeric():
        # Polars prints the shortest digits of the column's own precision, so a 32-bit 0.1 stays 0.1.
        text = (series.fill_nan(None) if dtype.is_float() else series).cast(pl.String)
        text = rewritten(text, text.str.contains(r"e|^-0\.0*$"), lambda digits: category_of(float(digits)))
        return text.str.replace(r"\.0+$|(\.[0-9]*[1-9])0+$", "${1}")
    if dtype.is_temporal():
        return map_distinct(series, category_of, pl.String)
    raise unsupported_column(series.name)


def as_spellings(series: pl.Series) -> pl.Series:
    """`as_categories`, but that text keeps its zeros: "1.10" and "3.0" stay."""
    if not is_text(series):
        return as_categories(series)
    text = trimmed(series)
    return rewritten(text, text.str.contains(_UNTIDY), _spelling)


def twin_codes(series: pl.Series) -> frozenset[str]:
    """The texts of a column that are one fraction, such as 1.1 and 1.10. Whoever wrote both meant two codes."""
    if not is_text(series):
        return frozenset()
    text = trimmed(series.unique())
    codes = as_spellings(text.filter(text.str.contains(_FRACTION))).unique()
    return frozenset(codes.filter(as_categories(codes).is_duplicated()))


def category_key(text: str) -> str:
    """The form under which `Male`, `male ` and `MALE.` are one category."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_AS_TYPED)
    key = (tidy(text) or "").casefold()
    return _FINAL_STOP.sub("", key) if key.endswith(".") else key
