"""CSV for people to open in a spreadsheet."""

import polars as pl

from fairshift.tables.cells import is_text

_FORMULA = r"^[\s\x00]*[=+\-@＝＋－＠]|^[\t\r\n]"
_SIGNED_NUMBER = r"^[+-][0-9]+(?:\.[0-9]+)?$"
# A spreadsheet that splits at semicolons or tabs starts a new cell inside a text, whether it is quoted or not.
_INNER_FORMULA = r"([;\t\r\n][ \"]*)([=+\-@＝＋－＠])"


def csv_text(frame: pl.DataFrame, *, header: bool = True) -> str:
    """The frame as CSV. Text that a spreadsheet would run as a formula, in a cell or a name, gains an apostrophe."""
    body = frame.with_columns(_defused(column) for column in frame if is_text(column)).write_csv(include_header=False)
    if not header:
        return body
    names = pl.DataFrame([_defused(pl.Series(frame.columns, dtype=pl.String)).to_list()], orient="row")
    return names.write_csv(include_header=False) + body


def _defused(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).str.replace_all(_INNER_FORMULA, "${1}'${2}")
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(column.name)
