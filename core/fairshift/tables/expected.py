"""Reading a file for a model, whose stored schema says which columns matter and what type each has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from fairshift.errors import InputError, did_you_mean
from fairshift.report import InputColumn
from fairshift.tables.categories import as_categories
from fairshift.tables.cells import is_text, trimmed
from fairshift.tables.columns import clean, column_rule, declared_in_training, without_missing_values
from fairshift.tables.context import ReadContext, duplicate_column
from fairshift.tables.conventions import ConventionEvidence, Conventions, parse
from fairshift.tables.formats import Source
from fairshift.tables.labels import as_the_model_knows
from fairshift.tables.names import column_key
from fairshift.tables.numbers import LOOKS_GROUPED, exact_text, parse_numbers
from fairshift.tables.options import ColumnType
from fairshift.tables.repeats import without_copies
from fairshift.tables.rules import CellRules
from fairshift.tables.spool import spooled
from fairshift.tables.table import CODE, column_type, likely_type, sample_of
from fairshift.tables.words import flags_as_numbers, split_words

_DTYPES = {"number": pl.Float64, "date": pl.Date}
_NAMES_SHOWN = 10  # of absent columns in an error, which should stay short


def expected_batches(context: ReadContext, source: Source, expect: Sequence[InputColumn]) -> Iterator[pl.DataFrame]:
    """The model's columns wait in a temporary file until all rows have been seen. A late row may show how to read an
    early one, and whatever is wrong with the file is then refused before the first batch is given out."""
    declared = _declared(context, expect)
    evidence = {
        column.name: ConventionEvidence(context=context, column=column.name, type=column.type)
        for column in expect
        if column.type != "category"
    }

    words = {column.name: column.words or [] for column in expect}

    def checked() -> Iterator[pl.DataFrame]:
        first_row = 1
        for batch in _expected_columns(context, source, expect):
            cells = pl.DataFrame({c.name: _cells(context, batch[c.name], c, declared.get(c.name)) for c in expect})
            for name, found in evidence.items():
                if is_text(cells[name]):
                    found.add(split_words(cells[name], words[name])[0], first_row)
                if error := found.unparsed_error(declared=name in declared):
                    raise error
            yield cells
            first_row += batch.height

    with spooled(checked()) as batches:
        conventions = _choose_conventions(context, source, evidence, declared)
        for cells in batches:
            yield pl.DataFrame({c.name: _typed(context, cells[c.name], c, conventions.get(c.name, ())) for c in expect})


def _expected_columns(context: ReadContext, source: Source, expect: Sequence[InputColumn]) -> Iterator[pl.DataFrame]:
    """Each batch as the model's columns, under the model's names."""
    absent = dict.fromkeys(column.name for column in expect)
    spare: set[str] = set()
    for batch in source():
        by_key = defaultdict(list)
        for cells in without_copies(context, batch):
            by_key[column_key(cells.name)].append(cells)
        spare.update(name for name in batch.columns if not context.wants(name))
        columns = {}
        for name, column in ((column.name, column) for column in expect):
            found = by_key[column_key(name)]
            found = [cells for cells in found if cells.name == name] or found
            if len(found) > 1:
                raise duplicate_column(name)
            if found:
                absent.pop(name, None)
            cells = found[0] if found else pl.repeat(None, batch.height, dtype=pl.String, eager=True)
            columns[name] = as_the_model_knows(context, cells, column)
        if absent and not context.names_vary:
            break
        yield pl.DataFrame(columns)
    if absent:
        raise _absent(context, list(absent), sorted(spare), len(absent) < len(expect))


def _typed(context: ReadContext, cells: pl.Series, column: InputColumn, conventions: Conventions) -> pl.Series:
    if column.type != "category":
        cells, words = split_words(cells, column.words or ())
        values = (parse(cells, conventions) if is_text(cells) else cells).cast(_DTYPES[column.type])
        values = without_missing_values(context, values, column_rule(context, column.type, conventions))
        return exact_text(values).fill_null(words) if column.words else values
    if column.categories is None:  # only passed through, as an identifier is
        return cells
    text = _known_spelling(as_categories(cells), column.categories)
    rule = context.training_rules.rule_for(column.name)
    # The model applies its rules to this text again, and must not take the category 1.125 for 1,125.
    return text.str.replace(LOOKS_GROUPED, "${0}0") if rule and rule.convention == "," else text


def _declared(context: ReadContext, expect: Sequence[InputColumn]) -> dict[str, ColumnType]:
    by_key = {column_key(name): kind for name, kind in context.options.declared_types().items()}
    declared = {column.name: by_key[column_key(column.name)] for column in expect if column_key(column.name) in by_key}
    for column in expect:
        if declared.get(column.name, column.type) != column.type:
            message = f"The model reads {column.name!r} as a {column.type}, and the option types cannot change that."
            raise InputError("invalid_option", message, field="types")
        if declared_in_training(context, column.name) == column.type:
            declared[column.name] = column.type
    return declared


def _cells(context: ReadContext, cells: pl.Series, column: InputColumn, declared: ColumnType | None) -> pl.Series:
    """The cells in the model's type if the file has them so, else as text."""
    if column.type == "category" and not is_text(cells):
        cells = as_categories(cells)
    if column.type == "category" and column.categories is None:  # not an input, so training has no say in it
        context = replace(context, training_rules=CellRules())
    cells = clean(context, flags_as_numbers(cells) if column.flag else cells, declared)
    return cells if is_text(cells) or column_type(cells) == column.type else exact_text(cells)


def _choose_conventions(
    context: ReadContext, source: Source, evidence: dict[str, ConventionEvidence], declared: dict[str, ColumnType]
) -> dict[str, Conventions]:
    """Columns that the model does not use cost a second pass over the file. They are looked at only to spare it a
    refusal, or to make sure that it does not contradict the training table before that is relied on."""
    chosen, unused = {}, None
    for name, found in evidence.items():
        if not found.needs_training_convention:
            with suppress(InputError):
                chosen[name] = found.choose(evidence.values(), declared=name in declared)
        if name not in chosen:
            unused = _evidence_of_unused(context, source) if unused is None else unused
            chosen[name] = found.choose([*evidence.values(), *unused], declared=name in declared)
    return chosen


def _evidence_of_unused(context: ReadContext, source: Source) -> list[ConventionEvidence]:
    evidence: dict[str, ConventionEvidence] = {}
    for batch in source():
        for column in batch:
            if is_text(column) and not context.wants(column.name):
                text = trimmed(column)
                if column.name not in evidence and (kind := likely_type(sample_of(text))):
                    evidence[column.name] = ConventionEvidence(context=context, column=column.name, type=kind)
                if column.name in evidence:
                    evidence[column.name].add(text)
    return [found for found in evidence.values() if found.unparsed_error(declared=False) is None]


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


def _absent(context: ReadContext, absent: list[str], spare: list[str], has_header: bool) -> InputError:
    """A name from the file is offered only if it surely has a header, for otherwise that is a person's value."""
    listed = ", ".join(map(repr, absent[:_NAMES_SHOWN])) + (" and more" if len(absent) > _NAMES_SHOWN else "")
    hint = " If it has no header, give header=false and the names with the option columns."
    if context.options.columns is not None or context.options.header is not None:
        hint = " Check the names."
    if context.options.header is False and context.options.columns is None:
        hint = " Give the names with the option columns."
    if has_header:
        hint = did_you_mean(absent[0], spare) or " Add it to the file."
    message = f"The file has no column {listed}, which the model needs.{hint}"
    return InputError("unknown_column", message, field=absent[0])
