"""What numbers, dates and categories share: blank space, the words for a missing value, and the error for a cell."""

from collections.abc import Callable
from typing import Any

import polars as pl

from fairshift.errors import InputError

# Beside white space: the padding of fixed-width exports, and the invisible marks that pasted text carries.
BLANKS = " \t\n\r\v\f\0\x85\xa0\u1680\u2028\u2029\u202f\u205f\u2060\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x2010))
)
MISSING_WORDS = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "none", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
    | {"#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#getting_data"}
)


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


def first_true(mask: pl.Series) -> int | None:
    return int(mask.arg_true()[0]) if mask.any() else None


def cell_error(code: str, column: str, row: int, problem: str) -> InputError:
    """An error about one cell. It never holds the cell's value, which may be a person's."""
    return InputError(code, f"Row {row}, column {column!r}: {problem}", field=column, row=row)


def unsupported_column(name: str) -> InputError:
    message = f"Column {name!r} holds lists, objects or bytes. Give one number, date or text to a cell."
    return InputError("unsupported_column", message, field=name)
