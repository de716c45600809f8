"""A column's values in their own unit, before they are encoded."""

import math
from dataclasses import dataclass

import numpy as np

from fairshift.features.levels import Factor
from fairshift.numerics.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Worded:
    """A number column in which some cells hold a word."""

    numbers: Floats
    """NaN where a cell holds a word, as where it is blank."""
    words: Factor


Values = Floats | Factor | Worded


def row_count(values: Values) -> int:
    return len(values.index if isinstance(values, Factor) else numbers_in(values))


def numbers_in(values: Values) -> Floats:
    """The numbers of a column that is not one of categories."""
    assert not isinstance(values, Factor)
    return values.numbers if isinstance(values, Worded) else values


def word_counts(values: Values) -> dict[str, int]:
    return values.words.counts() if isinstance(values, Worded) else {}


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


def value_at(values: Values, row: int) -> float | str | None:
    """One row's category, word or number; None if it is missing. A date is its days since 1970."""
    if isinstance(values, Factor):
        return values.texts[int(values.index[row])]
    number = float(numbers_in(values)[row])
    if math.isnan(number):
        return value_at(values.words, row) if isinstance(values, Worded) else None
    return number


def day_text(days: float) -> str:
    """The date that lies this many days after 1970-01-01."""
    return str(np.datetime64(math.floor(days), "D"))
