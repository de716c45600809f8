"""Categories: one text for a value however it was typed, and one key for all its spellings."""

import math
import re
import unicodedata
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl

from fairshift.tables.cells import BLANKS, CellError, is_text, map_distinct, trimmed, unsupported_column

_PADDED_FRACTION = r"^-?(?:0|[1-9][0-9]*)\.[0-9]*0$"
_UNTIDY = rf"[^ -~]|  |{_PADDED_FRACTION}"
_SPACES = re.compile(r"[\s\0]+")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff\xad]|\x1b\\[[0-9;]*m")
_FINAL_STOP = re.compile(r"(?<=[^\s.])\.$")


def tidy(text: str) -> str | None:
    """Text as it is shown: composed accents, single spaces, and no zeros at the end of a decimal fraction."""
    if not (text.isascii() and text.isprintable()) or "  " in text:
        text = _SPACES.sub(" ", unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))
    text = text.strip(BLANKS)
    if text.endswith("0") and re.match(_PADDED_FRACTION, text):
        return text.rstrip("0").rstrip(".")
    return text or None


def category_of(value: object) -> str | None:
    """One value as `as_categories` would read it. The message of the ValueError does not repeat the value."""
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
        untidy = text.str.contains(_UNTIDY).arg_true()
        return text.scatter(untidy, map_distinct(text.gather(untidy), tidy, pl.String)) if len(untidy) else text
    if dtype.is_integer() or isinstance(dtype, pl.Boolean | pl.Null):
        return series.cast(pl.String)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return series.dt.date().cast(pl.String)
    if dtype.is_numeric():
        # Polars prints the shortest digits of the column's own precision, so a 32-bit 0.1 stays 0.1.
        text = (series.fill_nan(None) if dtype.is_float() else series).cast(pl.String)
        unusual = text.str.contains(r"e|^-0\.0*$").arg_true()
        if len(unusual):
            text = text.scatter(unusual, map_distinct(text.gather(unusual), lambda t: category_of(float(t)), pl.String))
        return text.str.replace(r"\.0+$|(\.[0-9]*[1-9])0+$", "${1}")
    if dtype.is_temporal():
        return map_distinct(series, category_of, pl.String)
    raise unsupported_column(series.name)


def category_key(text: str) -> str:
    """The form under which `Male`, `male ` and `MALE.` are one category."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    key = (tidy(text) or "").casefold()
    return _FINAL_STOP.sub("", key) if key.endswith(".") else key
