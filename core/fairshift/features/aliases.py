"""Other ways to type a category: `1` for `true`, or `1234` for the code `01234`.

They are worked out once, in training, so that scoring and every export need only look them up.
"""

import re
from collections.abc import Collection, Iterator, Mapping

from fairshift.tables import TRUTH_PAIRS, category_key

# Longer digits are account numbers and the like, which no program shortens or pads.
_LONGEST_CODE = 15
_FIRST_OF_MONTH = re.compile(r"([0-9]{4})-(0[1-9]|1[0-2])-01")
_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"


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
    codes = [text for text in categories if text.isascii() and text.isdigit() and len(text) <= _LONGEST_CODE]
    widest = max(map(len, codes), default=0) + 1
    for code in codes:
        bare = str(int(code))
        yield from ((bare.zfill(width), code) for width in range(len(bare), widest + 1))
