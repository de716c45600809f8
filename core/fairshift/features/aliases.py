"""Other ways to type a category: `1` for `true`, or `1234` for the code `01234`.

Aliases are worked out once, in training, so that scoring and every export need only look them up.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from fairshift.tables import TRUTH_PAIRS, category_key
from fairshift.tables.cells import REFUSED, CellError
from fairshift.tables.dates import date_text
from fairshift.tables.numbers import CURRENCY, MARKS, number_text
from fairshift.tables.table import CODE

# Longer digits are account numbers and the like, which no program shortens or pads.
_LONGEST_CODE = 15
_FIRST_OF_MONTH = re.compile(r"([0-9]{4})-(0[1-9]|1[0-2])-01")
_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"


class Readings:
    """Categories that look like numbers or dates. A reader that does not know the model makes 0.05 of `5%`, in the
    training file or in a later one, so each of the two stands for the other."""

    def __init__(self, categories: Sequence[str]) -> None:
        self._names, self._known = categories, set(categories)
        self._readings = list(map(readings_of, categories))
        self._by_reading: dict[str, list[int]] = {}
        for code, readings in enumerate(self._readings):
            for reading in readings:
                self._by_reading.setdefault(reading, []).append(code)

    def code(self, text: str) -> int | None:
        """The category for text that is none as it stands. Raises CellError if several fit."""
        if text in REFUSED:
            raise CellError(REFUSED[text])
        if not self._by_reading:
            return None
        readings = readings_of(text)
        near = {code for reading in readings for code in self._by_reading.get(reading, ())}
        fits = {code for code in near if self._fits(text, readings, code)}
        if len(fits) > 1:
            raise CellError("ambiguous_category.two_fit")
        return min(fits, default=None)

    def spelling(self, text: str | None) -> str | None:
        """The text as the one category that it stands for; otherwise as it is."""
        with suppress(CellError):
            if text and self._by_reading and text not in self._known and (code := self.code(text)) is not None:
                return self._names[code]
        return text

    def _fits(self, text: str, readings: set[str], code: int) -> bool:
        """For a category that shares a reading with the text. `5 %` is `5%`, but `£5` is not `$5`, nor is 02/01/2024
        the category 01/02/2024."""
        name, own = self._names[code], self._readings[code]
        if text in own or name in readings:
            return True
        return len(readings) == len(own) == 1 and not (re.search(CURRENCY, text) and re.search(CURRENCY, name))


def readings_of(text: str) -> set[str]:
    """The plain numbers and dates that the reader may make of a text."""
    if not re.search(r"\d", text) or re.search(CODE, text):
        return set()
    found = {number_text(text, mark) for mark in MARKS} - {None} or {date_text(text, "dmy"), date_text(text, "mdy")}
    return {each for each in found if each}


def find_aliases(categories: Collection[str], labels: Mapping[str, str] | None = None) -> dict[str, str]:
    """The category for each other text, as `category_key` gives it, that fits one category and no more.

    `labels` gives the category of each code, where the training file said so.
    """
    fits: dict[str, set[str]] = {}
    for alias, category in (*_truths(categories), *_paddings(categories), *_months(categories)):
        fits.setdefault(alias, set()).add(category)
    fits |= {category_key(code): {label} for code, label in (labels or {}).items() if label in categories}
    return {alias: min(found) for alias, found in sorted(fits.items()) if len(found) == 1 and alias not in categories}


def _truths(categories: Collection[str]) -> Iterator[tuple[str, str]]:
    """Only for a word and its opposite, with at most an `unknown` beside them: the F of M and F is not false."""
    keys = {category_key(category): category for category in categories}
    for pair in TRUTH_PAIRS:
        others = keys.keys() - set(pair)
        if len(others) == len(categories) - 2 <= 1 and all(len(key) > 1 and not key.isdigit() for key in others):
            for spelled in TRUTH_PAIRS:
                yield from ((word, keys[own]) for word, own in zip(spelled, pair, strict=True) if word not in others)


def _months(categories: Collection[str]) -> Iterator[tuple[str, str]]:
    """A file's Dec-2015 is read as a date, so where the spec makes it a category it is called 2015-12-01."""
    for match in filter(None, map(_FIRST_OF_MONTH.fullmatch, categories)):
        year, month, name = match[1], match[2], _MONTHS[int(match[2]) - 1]
        for alias in (f"{year}-{month}", f"{month}/{year}", f"{name}-{year}", f"{name} {year}", f"{name}-{year[2:]}"):
            yield alias, match[0]


def _paddings(categories: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each code with any number of leading zeros, up to one digit more than the longest code has: a spreadsheet may
    have taken the zero off every code of the training file."""
    plain = {category: category_key(category) for category in categories}
    codes = {each: key for each, key in plain.items() if key.isascii() and key.isdigit() and len(key) <= _LONGEST_CODE}
    widest = max(map(len, codes.values()), default=0) + 1
    for category, code in codes.items():
        bare = str(int(code))
        yield from ((bare.zfill(width), category) for width in range(len(bare), widest + 1))
