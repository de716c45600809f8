"""Numbers as people write them: either decimal mark, grouped digits, currency and percent signs."""

import math
import re
from decimal import Decimal
from numbers import Real
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairshift.tables.cells import (
    BLANKS,
    REFUSED,
    TWO_WAYS,
    CellError,
    as_categories,
    is_missing,
    is_pandas_missing,
    is_text,
    means_missing,
    refuse_first,
    trimmed,
)

Mark = Literal[".", ","]
MARKS: tuple[Mark, Mark] = (".", ",")
FLOAT_EXACT_BOUND = 2**53  # a 64-bit float holds every integer below this
INT64_BOUND = 2**63
_TRIAL_ROWS = 100  # tried first, so that a column that is not plain is not converted whole for nothing

# The patterns are written in the part of the syntax that Python and Polars share, so that one value and a whole
# column are read by the same rules.
CURRENCY = (
    r"(?:(?:US|CA|AU|NZ|HK|[ACR])?\$|[€£¥￥₹₩₽₺₪₦₱฿]|zł|Kč|kr\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|CZK)"
)
_LOOKALIKES = dict(zip("０１２３４５６７８９．，％＄＋－−’\xa0\u2009\u202f", "0123456789.,%$+--'   ", strict=True))
_TO_ASCII = str.maketrans(_LOOKALIKES)


def _grammar(mark: str, group: str) -> str:
    grouped = "|".join(rf"[1-9][0-9]{{0,2}}(?:{sign}[0-9]{{3}})+" for sign in (group, " ", "'"))
    lakhs = rf"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    digits = rf"(?:(?:[0-9]+|{grouped}|{lakhs})(?:{mark}[0-9]*)?|{mark}[0-9]+)"
    scientific = rf"(?:[0-9]+(?:{mark}[0-9]*)?|{mark}[0-9]+)[eE][+-]?[0-9]+"
    amount = rf"(?:{CURRENCY} *[+-]?{digits}|{digits}(?: *{CURRENCY}| *%)?|{scientific})"
    # Mainframes and SAP write 12.50-. Without its cents that could be a grade, or "12 and under".
    minus_last = rf"(?:[0-9]+|{grouped}){mark}[0-9]{{1,2}}-"
    return rf"^(?:[+-]?{amount}|{minus_last}|(?:{CURRENCY} *)?\({amount}\))$"


_GRAMMAR = {".": _grammar(r"\.", ","), ",": _grammar(",", r"\.")}
_NOT_DIGITS = {".": rf"{CURRENCY}|[ ',)]", ",": rf"{CURRENCY}|[ '.)]"}
_GROUPED_MONEY = r"^[-(]?[$£¥₹] *[-(]?[1-9][0-9]{0,2},[0-9]{3}\)?$"  # the comma in $1,234 always groups
_TO_PLAIN = {"(": "-", ",": ".", "%": "e-2"}  # an exponent, unlike a division, gives the float nearest to the decimal
PERCENT = re.compile("[%％]")
_PLAIN = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")

# When a float is written as text, 1.234 becomes 1.2340, so that it cannot be read back as 1,234.
LOOKS_GROUPED = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"


# A number whose one mark could set off decimals or thousands: what comes before the mark, the mark, and the rest.
_BESIDE = rf"{CURRENCY}|[ \xa0\u2009\u202f＄]"
TWO_WAY_NUMBER = (
    rf"^((?:{_BESIDE}|[-+(＋－−])*[1-9１-９][0-9０-９]{{0,2}})([.,．，])([0-9０-９]{{3}})((?:{_BESIDE}|[%％)])*)$"
)
_TWO_WAY_NUMBER = re.compile(TWO_WAY_NUMBER)


def exact_text(series: pl.Series) -> pl.Series:
    """A column of any plain type as text from which its values can be read back."""
    return series if is_text(series) else as_categories(series).str.replace(LOOKS_GROUPED, "${0}0")


def plain_mark(text: pl.Series) -> Mark | None:
    """The quick case: the decimal mark of a column that has nothing but digits and that one mark."""
    for mark in MARKS:
        if all(_plain_numbers(part, mark).is_finite().sum() == part.count() for part in (text.head(_TRIAL_ROWS), text)):
            return mark
    return None


def _plain_numbers(text: pl.Series, mark: Mark) -> pl.Series:
    if mark == ",":
        text = text.set(text.str.contains(".", literal=True), None).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def parse_numbers(text: pl.Series, mark: Mark) -> pl.Series:
    """Trimmed text as floats under one decimal mark; null where it is no finite number."""
    numbers = _plain_numbers(text, mark)
    rest = (numbers.is_null() & text.is_not_null()).arg_true()
    if len(rest):
        formatted = text.gather(rest).str.replace_many(_LOOKALIKES)
        formatted = formatted.set(~formatted.str.contains(_GRAMMAR[mark]), None)
        if mark == ",":
            formatted = formatted.set(formatted.str.contains(_GROUPED_MONEY).fill_null(False), None)
        formatted = formatted.str.replace_all(_NOT_DIGITS[mark], "").str.replace_many(_TO_PLAIN)
        formatted = formatted.str.replace("^(.*)-$", "-${1}")
        numbers = numbers.scatter(rest, formatted.cast(pl.Float64, strict=False))
    return numbers.set(~numbers.is_finite(), None)


def _parse_number(text: str, mark: Mark) -> float | None:
    if not re.fullmatch(_GRAMMAR[mark], text) or (mark == "," and re.fullmatch(_GROUPED_MONEY, text)):
        return None
    plain = re.sub(_NOT_DIGITS[mark], "", text).translate(str.maketrans(_TO_PLAIN))
    plain = f"-{plain[:-1]}" if plain.endswith("-") else plain
    return float(plain) if _PLAIN.fullmatch(plain) else None


def _number_of_text(text: str) -> float | None:
    if _PLAIN.fullmatch(text):
        return float(text)
    text = text.translate(_TO_ASCII)
    point, comma = _parse_number(text, "."), _parse_number(text, ",")
    if point is not None and comma is not None and point != comma and "," in text:
        raise CellError(REFUSED[TWO_WAYS])
    return comma if point is None else point


def number_text(text: str, mark: Mark) -> str | None:
    """A number under one decimal mark, as a category would show it; None if it is none."""
    number = _parse_number(text.translate(_TO_ASCII), mark)
    return None if number is None or math.isinf(number) else np.format_float_positional(number + 0, trim="-")


def two_way_mark(text: str) -> str | None:
    """The mark of a number such as 1.250 or 1,250; None for other trimmed text."""
    match = _TWO_WAY_NUMBER.match(text)
    return match[2].translate(_TO_ASCII) if match and not re.match(_GROUPED_MONEY, text.translate(_TO_ASCII)) else None


def one_way(text: str, *, decimal: bool) -> str:
    """Such a number written so that it has one reading, given whether its mark is the decimal one."""
    return _TWO_WAY_NUMBER.sub(r"\1.\g<3>0\4" if decimal else r"\1\3\4", text)


def one_way_column(text: pl.Series, mark: str, *, decimal: bool | None) -> pl.Series:
    """`one_way` for those cells of trimmed text whose `two_way_mark` is `mark`. None refuses them."""
    rows = text.str.contains(TWO_WAY_NUMBER).arg_true()
    if not len(rows):
        return text
    cells = text.gather(rows)
    plain = cells.str.replace_many(_LOOKALIKES)
    chosen = (plain.str.extract(TWO_WAY_NUMBER, 2) == mark) & ~plain.str.contains(_GROUPED_MONEY)
    form = TWO_WAYS if decimal is None else "${1}.${3}0${4}" if decimal else "${1}${3}${4}"
    return text.clone().scatter(rows, cells.str.replace(TWO_WAY_NUMBER, form).zip_with(chosen, cells))


def is_number(text: str) -> bool:
    """Whether trimmed text is a number under either decimal mark."""
    if _PLAIN.fullmatch(text):
        return True
    text = text.translate(_TO_ASCII)
    return any(re.fullmatch(grammar, text) for grammar in _GRAMMAR.values())


def number_of(value: object) -> float:
    """One value as `as_numbers` would read it."""
    if type(value) is float and not math.isinf(value):
        return value
    if type(value) is int and abs(value) < INT64_BOUND:
        return float(value)
    if value is None or (means_missing(value) if isinstance(value, str) else is_pandas_missing(value)):
        return math.nan
    number = None
    if isinstance(value, str):
        number = _number_of_text(value.strip(BLANKS))
    elif isinstance(value, int | Real | Decimal) and not isinstance(value, bool):
        try:
            number = float(str(value)) if isinstance(value, np.float32) else float(value)
        except OverflowError:
            number = None
    if number is None or math.isinf(number):
        raise CellError(REFUSED.get(value if isinstance(value, str) else "", "invalid_number.cell"))
    return number


def _parse_independently(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's number, whatever the other cells hold; and which cells, such as `1,234`, are ambiguous."""
    point = parse_numbers(text, ".")
    if not text.str.contains("[,.．，]").filter(point.is_null() | text.str.contains("[,，]")).any():
        return point, pl.repeat(False, len(text), eager=True)
    comma = parse_numbers(text, ",")
    return point.fill_null(comma), ((point != comma) & text.str.contains("[,，]")).fill_null(False)


def as_numbers(series: pl.Series, *, first_row: int = 1) -> NDArray[np.float64]:
    """A column of any type as floats, with NaN where a value is missing. No cell's reading depends on another's."""
    if series.dtype.is_numeric():
        # Through text, a decimal or a 32-bit 0.35 becomes the same float as in a CSV file.
        is_inexact = series.dtype.is_decimal() or series.dtype == pl.Float32
        numbers = (series.cast(pl.String) if is_inexact else series).cast(pl.Float64)
        wrong = numbers.is_infinite()
    elif is_text(series):
        text = trimmed(series)
        numbers, ambiguous = _parse_independently(text)
        wrong = ambiguous | (numbers.is_null() & ~is_missing(text))
    else:
        numbers, wrong = pl.repeat(None, len(series), dtype=pl.Float64, eager=True), series.is_not_null()
    refuse_first(series, wrong, number_of, first_row)
    return numbers.to_numpy(writable=True)
