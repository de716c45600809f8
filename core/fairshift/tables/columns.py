"""Giving the columns of a whole table their types, where no model's schema says what they are."""

import math
import re

import polars as pl

from fairshift.tables.categories import as_categories, category_key
from fairshift.tables.cells import first_true, is_text, trimmed
from fairshift.tables.conventions import Kind, Survey, convert, new_survey, note_ways
from fairshift.tables.dates import FIRST_SHORT_YEAR, TIME_OF_DAY, serials_as_dates
from fairshift.tables.names import find_column
from fairshift.tables.numbers import CURRENCY, exact_text
from fairshift.tables.options import ColumnType
from fairshift.tables.reading import Reading, counted
from fairshift.tables.table import CODE, column_type, likely_kind, sample_of

_LONGEST_AMOUNT = 1e15  # an integer of more digits is a code, as it is in text
_EXAMPLES = 5


def typed_frame(reading: Reading, columns: list[pl.Series]) -> pl.DataFrame:
    """Empties `columns` on the way, so that a large table is not held twice."""
    names = [column.name for column in columns]
    declared = {
        find_column(names, name, field="types", table="the file"): kind
        for name, kind in reading.options.declared_types().items()
    }
    cleaned: dict[str, pl.Series] = {}
    surveys: dict[str, Survey] = {}
    while columns:
        column = columns.pop(0)
        name = column.name
        if isinstance(column.dtype, pl.Categorical | pl.Enum) and trimmed(column).str.contains("[0-9]").any():
            declared.setdefault(name, "category")
        column = clean(reading, column, declared.get(name))
        if name in reading.unnamed and not _keeps_unnamed(reading, column):
            continue
        cleaned[name] = column
        if survey := _survey(reading, column, declared.get(name)):
            surveys[name] = survey

    for name, column in cleaned.items():
        if survey := surveys.get(name):
            ways = survey.settle(reading, surveys.values(), declared=name in declared)
            column = _parsed(reading, column, survey, ways)
        elif is_text(column):
            column = _categories(reading, column, declared=name in declared)
        cleaned[name] = column = _narrowed(column)
        kind = f"is read as a {column_type(column)}" if column.count() else "is empty"
        reading.note("type", f"{name!r} {kind}.", column=name, option="types", routine=True)
    return pl.DataFrame(cleaned)


def clean(reading: Reading, column: pl.Series, declared: ColumnType | None) -> pl.Series:
    """The column as numbers or dates if the file has it so, else as trimmed text; less what `missing` names."""
    if isinstance(column.dtype, pl.Datetime):
        if (column.dt.time().to_physical() != 0).any():
            _note_time(reading, column.name)
        column = column.dt.date()
    if column.dtype.is_float():
        column = column.fill_nan(None)
    largest = _LONGEST_AMOUNT if column.dtype.is_integer() else math.inf
    is_native = column.dtype == pl.Date or (
        column.dtype.is_numeric() and (column.cast(pl.Float64).abs() < largest).all()
    )
    if not is_native or declared not in (None, column_type(column)):
        column = trimmed(exact_text(column))
    if words := reading.options.missing:
        named = as_categories(pl.Series(words)).drop_nulls().str.to_lowercase().to_list()
        column = column.set(as_categories(column).str.to_lowercase().is_in(named).fill_null(False), None)
    return serials_as_dates(column) if declared == "date" and is_text(column) else column


def _keeps_unnamed(reading: Reading, column: pl.Series) -> bool:
    name = column.name
    if column.count() or reading.options.keep_empty:
        reading.note("unnamed_column", f"A column without a name was called {name!r}.", column=name, option="columns")
        return True
    reading.note("empty_column", f"Left out {name!r}: it has no name and no values.", column=name, option="keep_empty")
    return False


def _survey(reading: Reading, column: pl.Series, declared: ColumnType | None) -> Survey | None:
    """For a column of text that is wholly numbers or dates, what its cells show."""
    if not is_text(column) or declared == "category":
        return None
    kind = declared or likely_kind(sample_of(column)) or _dates_by_option(reading, column)
    if kind is None:
        return None
    if kind == "number" and not declared and (index := first_true(column.str.contains(CODE))) is not None:
        message = f"{column.name!r} is taken for codes: row {index + 1} has a leading zero, or too many digits."
        reading.note("codes", message, column=column.name, option="types")
        return None
    survey = new_survey(reading, column.name, kind)
    survey.add(column)
    if (error := survey.stray_error()) is None:
        return survey
    if declared:
        raise error
    outcome = "It is read as a category"
    if column_type(column) == kind:
        outcome = "A model cannot use it until that is settled"
    message = (
        f"{column.name!r} is mostly {kind}s, but row {error.row} holds something else. {outcome}: correct the cell, "
        "name its word with the option missing, or set the column's type."
    )
    reading.note("stray_text", message, column=column.name, option="missing")
    return None


def _dates_by_option(reading: Reading, text: pl.Series) -> Kind | None:
    """99/12/31 is a date only to someone who knows that the year comes first."""
    sample = sample_of(text) if reading.options.date_order == "ymd" else ()
    return "date" if sample and all(re.match(r"\d\d([-/.]\d\d){2}", value) for value in sample) else None


def _parsed(reading: Reading, text: pl.Series, survey: Survey, ways: tuple[str, ...]) -> pl.Series:
    name = text.name
    whole = text.cast(pl.Int64, strict=False) if survey.kind == "number" else None
    if whole is not None and whole.count() == text.count():
        return whole
    values = convert(text, ways)
    note_ways(reading, survey, ways)
    if words := text.filter(values.is_null()).drop_nulls().to_list():
        listed = ", ".join(map(repr, sorted(set(words))[:_EXAMPLES]))
        message = f"{counted(len(words), 'cell')} of {name!r} stood for a missing value: {listed}."
        reading.note("missing", message, column=name, option="types")
    if whole is not None:
        if text.str.contains(CURRENCY).any():
            signs = ", ".join(text.str.extract(CURRENCY, 0).drop_nulls().unique().sort())
            message = f"Currency signs in {name!r} were dropped, and nothing was converted: {signs}."
            reading.note("currency", message, column=name, option="types")
        return values
    if text.str.contains(TIME_OF_DAY).any():
        _note_time(reading, name)
    if not text.filter(values.is_not_null()).str.contains("[0-9]{4}").all():
        message = f"Two-digit years in {name!r} were read as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}."
        reading.note("short_year", message, column=name, option="types")
    return values


def _note_time(reading: Reading, name: str) -> None:
    reading.note("time_of_day", f"The time of day in {name!r} was dropped.", column=name, option="types")


def _categories(reading: Reading, text: pl.Series, *, declared: bool) -> pl.Series:
    text = as_categories(text)
    if not declared and text.count() and text.drop_nulls()[0].lower() in ("true", "false"):
        truth = text.str.to_lowercase().replace_strict(
            {"true": True, "false": False}, default=None, return_dtype=pl.Boolean
        )
        if truth.count() == text.count():
            return truth
    if spellings := _other_spellings(text):
        if reading.options.merge_spellings is False:
            return text.cast(pl.Categorical)
        pairs = ", ".join(f"{rare!r} as {usual!r}" for rare, usual in sorted(spellings.items())[:_EXAMPLES])
        more = f", and {len(spellings) - _EXAMPLES} more" if len(spellings) > _EXAMPLES else ""
        message = f"Merged spellings in {text.name!r}: read {pairs}{more}."
        reading.note("merged_spellings", message, column=text.name, option="merge_spellings")
        text = text.replace(spellings)
    # Only Categorical tells `column_type` that digits are meant as a category.
    return text.cast(pl.Categorical) if declared and text.str.contains("[0-9]").any() else text


def _other_spellings(text: pl.Series) -> dict[str, str]:
    """For each spelling that is not the commonest of its category, the one that is."""
    counts = text.drop_nulls().alias("text").value_counts(name="count")
    # Lower case is the key of plain text, which spares a million identifiers the trip through Python.
    keys = counts["text"].str.to_lowercase()
    unusual = counts["text"].str.contains(r"[^ -~]|\.$").arg_true()
    if len(unusual):
        keys = keys.scatter(unusual, [category_key(value) for value in counts["text"].gather(unusual)])
    rivals = counts.with_columns(key=keys).filter(keys.is_duplicated()).sort("count", "text", descending=[True, False])
    usual: dict[str, str] = {}
    return {value: usual[key] for value, _, key in rivals.iter_rows() if usual.setdefault(key, value) != value}


def _narrowed(column: pl.Series) -> pl.Series:
    """One type for equal values, whichever the file had: whole numbers are integers, and an empty column is text."""
    if not column.count():
        return column.cast(pl.String)
    if column.dtype.is_float() and not ((column == column.floor()) & (column.abs() < _LONGEST_AMOUNT)).all():
        return column
    return column.cast(pl.Int64) if column.dtype.is_numeric() else column
