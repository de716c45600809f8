"""Words in a column of numbers, such as `Exempt` or `<5`, and the words for true and false."""

import re
from collections import Counter
from collections.abc import Collection

import polars as pl

from fairshift.tables.cells import (
    BLANKS,
    REFUSED,
    as_categories,
    category_key,
    is_text,
    map_distinct,
    means_missing,
    trimmed,
)
from fairshift.tables.dates import is_date
from fairshift.tables.numbers import CURRENCY, MARKS, is_number, parse_numbers

# Each pair is a word for true and its opposite, as `category_key` gives them.
TRUTH_PAIRS = (("true", "false"), ("1", "0"), ("yes", "no"), ("y", "n"), ("t", "f"))
FLAG_NUMBERS = {word: number for pair in TRUTH_PAIRS for word, number in zip(pair, "10", strict=True)}
# More different words than this among numbers are a column's real values, and not exceptions to them.
MAX_WORDS = 8
# Text with digits that fills this many cells was meant. In fewer, `12o0` or `approx 5` is a slip that hides an amount.
LEAST_REPEATS = 3
# "Not applicable" usually stands for a blank. Where a column has blanks as well, its writer told the two apart.
NOT_APPLICABLE = "n/a"
_BOUND = re.compile(r"^[<>≤≥]|[0-9%] ?\+$|^(?:under|over|above|below|less than|more than) | or (?:more|less)$")
# Other text in one cell alone may be an amount in words, or a cell that has shifted.
_USUAL = re.compile(
    r"exempt|unknown|missing|withheld|refused|declined|suppressed|redacted|confidential|pending|never|other|tb[acd]"
    r"|unavailable|undisclosed|(?:not|no) [a-z ]+"
    r"|\.[a-z_]"  # how SAS and Stata write a special missing value
)
# Digits in a code or a range, such as `ND 5` or `20%-<30%`, hide no amount.
_CODE_OR_RANGE = re.compile(rf"^(?!(?i:{CURRENCY}))[^\W\d_]{{2}}|^[0-9.]+%? ?(?:-|–|to) ?<?[0-9.]+%?$")
_INFINITY = re.compile(r"[+-]?(?:inf|infinity|∞)")


def find_words(cells: pl.Series, *, least_rows: int = 1) -> list[str]:
    """The words among a column's numbers, each under its commonest spelling; none if there are too many.

    Slips, infinities and the usual ways to write a missing value are no words.
    """
    if not is_text(cells):
        return []
    others = trimmed(cells)
    blanks = others.null_count()
    for mark in MARKS:
        others = others.filter(parse_numbers(others, mark).is_null())
    spellings: dict[str, Counter[str]] = {}
    for text, count in as_categories(others).drop_nulls().alias("text").value_counts().iter_rows():
        spellings.setdefault(category_key(text), Counter())[text] = count
    missing = {key for key, seen in spellings.items() if any(map(means_missing, seen))}
    if len(spellings) - len(missing) > MAX_WORDS:
        return []
    if missing == {NOT_APPLICABLE} and min(spellings[NOT_APPLICABLE].total(), blanks) >= LEAST_REPEATS:
        missing.clear()
    return [
        min(seen, key=lambda text: (-seen[text], text))
        for key, seen in sorted(spellings.items())
        if key not in missing and seen.total() >= least_rows and _is_word(key, seen.total())
    ]


def is_word(text: str) -> bool:
    """Whether a cell by itself shows that it is a word, and no number gone wrong such as `12o0` or `1,2,3`."""
    key = category_key(text)
    if means_missing(text) or text.strip(BLANKS) in REFUSED or not _is_word(key, LEAST_REPEATS):
        return False
    return not any(map(str.isdigit, key)) or bool(_BOUND.search(key) or _CODE_OR_RANGE.search(key))


def split_words(cells: pl.Series, words: Collection[str], *, others: bool = False) -> tuple[pl.Series, pl.Series]:
    """The column without these words in any spelling, and a column of them alone, as `words` spells them. `others`
    takes every other word too."""
    if not (words or others) or not is_text(cells):
        return cells, pl.repeat(None, len(cells), dtype=pl.String, eager=True).alias(cells.name)
    by_key = {category_key(word): word for word in words}

    def word_of(text: str) -> str | None:
        return by_key.get(category_key(text), text if others and is_word(text) else None)

    text = cells.cast(pl.String)
    # Plain numbers, which may be a million different ones, are spared the trip through Python.
    rest = text.set(text.cast(pl.Float64, strict=False).is_not_null(), None)
    found = map_distinct(rest, word_of, pl.String)
    return text.set(found.is_not_null(), None), found


def flags_as_numbers(cells: pl.Series) -> pl.Series:
    """A column with true and false, in any of their spellings, as 1 and 0."""
    if cells.dtype == pl.Boolean:
        return cells.cast(pl.Int64)
    if not is_text(cells):
        return cells
    rest, truths = split_words(cells, FLAG_NUMBERS)
    return rest.fill_null(truths.replace(FLAG_NUMBERS))


def _is_word(key: str, rows: int) -> bool:
    # A number here is one too large for a float.
    if is_number(key) or is_date(key) or _INFINITY.fullmatch(key) or key in REFUSED:
        return False
    least_rows = LEAST_REPEATS if any(map(str.isdigit, key)) else 2
    return rows >= least_rows or bool(_BOUND.search(key) or _USUAL.fullmatch(key))
