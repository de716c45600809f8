"""A column's values in their own unit, before they are encoded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from fairshift.features.levels import Factor
from fairshift.numerics.arrays import Floats, Ints
from fairshift.tables import as_days, as_numbers, find_column, split_words


@dataclass(frozen=True, kw_only=True)
class Worded:
    """A number column in which some cells hold a word."""

    numbers: Floats
    """NaN where a cell holds a word, as where it is blank."""
    words: Factor


Kind = Literal["number", "category", "date"]
Values = Floats | Factor | Worded
Value = float | str | None
"""One row's category, word or number; None if it is missing. A date is its days since 1970."""


def column_in(frame: pl.DataFrame, name: str, *, field: str, table: str) -> pl.Series:
    """The column that `find_column` finds."""
    return frame[find_column(frame.columns, name, field=field, table=table)]


def read_values(
    series: pl.Series, kind: Kind, words: list[str], codes: list[float], first_row: int = 1, *, others: bool = False
) -> Values:
    """`words` is the text that a number column may hold; with `others`, any word."""
    if kind == "category":
        return Factor.of(series)
    if kind == "date":
        return as_days(series, first_row=first_row)
    rest, found = split_words(series, words, others=others) if words or others else (series, None)
    numbers = as_numbers(rest, first_row=first_row)
    if series.dtype == pl.Float32 and codes:
        # −999.9 in 32 bits is not −999.9 in 64.
        exact = dict(zip(pl.Series(codes[::-1], dtype=pl.Float64).cast(pl.Float32), codes[::-1], strict=True))
        coded = np.isin(numbers, list(exact))
        numbers[coded] = [exact[number] for number in numbers[coded].tolist()]
    return numbers if found is None else Worded(numbers=numbers, words=Factor.of(found))


def row_count(values: Values) -> int:
    return len(values.index if isinstance(values, Factor) else numbers_in(values))


def numbers_in(values: Values) -> Floats:
    """The numbers of a column that is not one of categories."""
    assert not isinstance(values, Factor)
    return values.numbers if isinstance(values, Worded) else values


def word_counts(values: Values) -> dict[str, int]:
    return values.words.counts if isinstance(values, Worded) else {}


def amounts_in(values: Values, codes: list[float]) -> Floats:
    """The numbers that are neither missing nor among `codes`."""
    numbers = numbers_in(values)
    return numbers[~np.isnan(numbers) & ~np.isin(numbers, codes)]


def take_values(values: Values, rows: Ints) -> Values:
    if isinstance(values, Worded):
        return Worded(numbers=values.numbers[rows], words=values.words.take(rows))
    return values.take(rows) if isinstance(values, Factor) else values[rows]


def joined(first: Values, second: Values) -> Values:
    """The rows of two columns that were read alike."""
    if isinstance(first, Factor) and isinstance(second, Factor):
        return first.followed_by(second)
    numbers = np.append(numbers_in(first), numbers_in(second))
    if isinstance(first, Worded) and isinstance(second, Worded):
        return Worded(numbers=numbers, words=first.words.followed_by(second.words))
    return numbers


def value_at(values: Values, row: int) -> Value:
    if isinstance(values, Factor):
        return values.texts[int(values.index[row])]
    number = float(numbers_in(values)[row])
    if math.isnan(number):
        return value_at(values.words, row) if isinstance(values, Worded) else None
    return number


def day_text(days: float) -> str:
    """The date that lies this many days after 1970-01-01."""
    return str(np.datetime64(math.floor(days), "D"))


def value_text(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"


def range_names(edges: Sequence[float | str]) -> list[str]:
    """The ranges into which rising edges cut the numbers. Each edge opens one."""
    if not (texts := list(map(value_text, edges))):
        return ["any value"]
    return [f"<{texts[0]}", *(f"{low} to <{high}" for low, high in pairwise(texts)), f"{texts[-1]}+"]
