"""Reading a file for a model, whose stored schema says which columns matter and what type each has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import polars as pl

from fairshift.errors import InputError, did_you_mean
from fairshift.report import InputColumn
from fairshift.tables.categories import as_categories
from fairshift.tables.cells import is_text, trimmed
from fairshift.tables.columns import clean
from fairshift.tables.conventions import Survey, convert, new_survey, note_ways
from fairshift.tables.formats import Source
from fairshift.tables.names import column_key
from fairshift.tables.numbers import exact_text, parse_numbers
from fairshift.tables.options import ColumnType
from fairshift.tables.reading import Reading, duplicate_column
from fairshift.tables.spool import spooled
from fairshift.tables.table import CODE, column_type, likely_kind, sample_of

_DTYPES = {"number": pl.Float64, "date": pl.Date}


def expected_batches(reading: Reading, source: Source, expect: Sequence[InputColumn]) -> Iterator[pl.DataFrame]:
    """The model's columns wait in a temporary file until all rows have been seen. A late row may show how to read an
    early one, and whatever is wrong with the file is then refused before the first batch is given out."""
    declared = _declared(reading, expect)
    surveys = {
        column.name: new_survey(reading, column.name, column.type) for column in expect if column.type != "category"
    }

    def surveyed() -> Iterator[pl.DataFrame]:
        first_row = 1
        for batch in _expected_columns(reading, source, expect):
            cells = pl.DataFrame({c.name: _cells(reading, batch[c.name], c, declared.get(c.name)) for c in expect})
            for name, survey in surveys.items():
                if is_text(cells[name]):
                    survey.add(cells[name], first_row)
                if error := survey.stray_error():
                    raise error
            yield cells
            first_row += batch.height

    with spooled(surveyed()) as batches:
        ways = _settle(reading, source, surveys, declared)
        for cells in batches:
            yield pl.DataFrame({column.name: _typed(cells[column.name], column, ways) for column in expect})


def _expected_columns(reading: Reading, source: Source, expect: Sequence[InputColumn]) -> Iterator[pl.DataFrame]:
    """Each batch as the model's columns, under the model's names."""
    absent = dict.fromkeys(column.name for column in expect)
    spare: set[str] = set()
    for batch in source():
        by_key = defaultdict(list)
        for cells in batch:
            by_key[column_key(cells.name)].append(cells)
        spare.update(name for name in batch.columns if not reading.wants(name))
        columns = {}
        for name in (column.name for column in expect):
            found = by_key[column_key(name)]
            found = [cells for cells in found if cells.name == name] or found
            if len(found) > 1:
                raise duplicate_column(name)
            if found:
                absent.pop(name, None)
            columns[name] = found[0] if found else pl.repeat(None, batch.height, dtype=pl.String, eager=True)
        if absent and not reading.names_vary:
            break
        yield pl.DataFrame(columns)
    if absent:
        raise _absent(list(absent), sorted(spare), len(absent) < len(expect))


def _typed(cells: pl.Series, column: InputColumn, ways: dict[str, tuple[str, ...]]) -> pl.Series:
    if column.type != "category":
        return (convert(cells, ways[column.name]) if is_text(cells) else cells).cast(_DTYPES[column.type])
    # A column with no known categories is only passed through, as an identifier is.
    return cells if column.categories is None else _known_spelling(as_categories(cells), column.categories)


def _declared(reading: Reading, expect: Sequence[InputColumn]) -> dict[str, ColumnType]:
    by_key = {column_key(name): kind for name, kind in reading.options.declared_types().items()}
    declared = {column.name: by_key[column_key(column.name)] for column in expect if column_key(column.name) in by_key}
    for column in expect:
        if declared.get(column.name, column.type) != column.type:
            message = f"The model reads {column.name!r} as a {column.type}, and the option types cannot change that."
            raise InputError("invalid_option", message, field="types")
    return declared


def _cells(reading: Reading, cells: pl.Series, column: InputColumn, declared: ColumnType | None) -> pl.Series:
    """The cells in the model's type if the file has them so, else as text."""
    if column.type == "category" and not is_text(cells):
        cells = as_categories(cells)
    cells = clean(reading, cells, declared)
    return cells if is_text(cells) or column_type(cells) == column.type else exact_text(cells)


def _settle(
    reading: Reading, source: Source, surveys: dict[str, Survey], declared: dict[str, ColumnType]
) -> dict[str, tuple[str, ...]]:
    ways, unused = {}, None
    for name, survey in surveys.items():
        with suppress(InputError):
            ways[name] = survey.settle(reading, surveys.values(), declared=name in declared)
        if name not in ways:
            # Columns that the model does not use cannot change a reading, but they may spare the file a refusal.
            unused = _survey_unused(reading, source) if unused is None else unused
            ways[name] = survey.settle(reading, [*surveys.values(), *unused], declared=name in declared)
        note_ways(reading, survey, ways[name])
    return ways


def _survey_unused(reading: Reading, source: Source) -> list[Survey]:
    surveys: dict[str, Survey] = {}
    for batch in source():
        for column in batch:
            if is_text(column) and not reading.wants(column.name):
                text = trimmed(column)
                if column.name not in surveys and (kind := likely_kind(sample_of(text))):
                    surveys[column.name] = new_survey(reading, column.name, kind)
                if column.name in surveys:
                    surveys[column.name].add(text)
    return [survey for survey in surveys.values() if "stray" not in survey.first]


def _known_spelling(text: pl.Series, categories: list[str]) -> pl.Series:
    """Numeric codes as training knew them: where that read `1,5` or `10%` as a number, so does this."""
    unknown = (~text.is_in(categories) & text.str.contains("[0-9]") & ~text.str.contains(CODE)).arg_true()
    if not len(unknown):
        return text
    cells = text.gather(unknown)
    point, comma = (as_categories(parse_numbers(cells, mark)) for mark in (".", ","))
    point, comma = (number.set(~number.is_in(categories).fill_null(False), None) for number in (point, comma))
    known = point.fill_null(comma).set((point != comma).fill_null(False), None)
    return text.scatter(unknown, known.fill_null(cells))


def _absent(absent: list[str], spare: list[str], has_header: bool) -> InputError:
    """A name from the file is offered only if it surely has a header, for otherwise that is a person's value."""
    listed = ", ".join(map(repr, absent[:10])) + (" and more" if len(absent) > 10 else "")
    hint = " If it has no header, give header=false and the names with the option columns."
    if has_header:
        hint = did_you_mean(absent[0], spare) or " Add it to the file."
    message = f"The file has no column {listed}, which the model needs.{hint}"
    return InputError("unknown_column", message, field=absent[0])
