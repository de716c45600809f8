"""Lines below a table that are not rows of it: totals, counts and remarks."""

import re

import polars as pl

from fairshift.tables.cells import BLANKS, means_missing
from fairshift.tables.dates import is_date
from fairshift.tables.numbers import is_number

_TOTALS = "(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis)"
_TOTAL = re.compile(rf"{_TOTALS} ?:?", re.IGNORECASE)
# A company's name may begin so too, so these need more evidence.
_SUMMARY = re.compile(
    rf"(?:{_TOTALS}|average|mean|median|count|number of|no\. of|rows?|records?|trailer|end of|sources?|notes?"
    r"|(?:report )?(?:exported|generated|printed|created)|confidential|copyright)\b|[©*#]",
    re.IGNORECASE,
)
_END_OF_EXPORT = re.compile(r"```|\x1a|\(\d+ rows?(?: affected)?\)|\d+ rows? selected\.?")
_COMPARED_ROWS = 50  # above a line, that tell what its columns hold; far more than a footer has
_SENTENCE_WORDS = 3


def ends_in_footer(rows: pl.DataFrame) -> bool:
    """Whether the last of these rows of text is a closing line."""
    *above, last = [[(cell or "").strip(BLANKS) for cell in row] for row in rows.tail(_COMPARED_ROWS).rows()]
    filled = [place for place, cell in enumerate(last) if cell]
    if not filled:
        return False
    first, *others = filled
    text = last[first]
    if not others and _END_OF_EXPORT.fullmatch(text):
        return True
    if (rows.to_series(first).str.strip_chars(BLANKS) == text).sum() > 1:
        return False
    are_figures = all(is_number(last[place]) or means_missing(last[place]) for place in others)
    if _TOTAL.fullmatch(text) and others:
        return are_figures
    # Lines that are themselves part of the footer say nothing of the table.
    above = [row for row in above if not _SUMMARY.match(next(filter(None, row), "")) and sum(map(bool, row)) > 1]
    if not above or means_missing(text):
        return False
    among_values = all(is_number(row[first]) or is_date(row[first]) or means_missing(row[first]) for row in above)
    always_filled = [place for place in range(len(last)) if all(row[place] for row in above)]
    lacks_cells = not set(always_filled) <= set(filled)
    if _SUMMARY.match(text):
        return are_figures and (lacks_cells or among_values)
    return not others and lacks_cells and among_values and len(text.split()) >= _SENTENCE_WORDS and not is_date(text)
