"""Reading a file for a model. Its schema and rules, and the options, decide each cell: never the other rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

import polars as pl

from fairshift.errors import InputError
from fairshift.report import InputColumn
from fairshift.tables.cells import (
    as_categories,
    as_spellings,
    category_key,
    each_column,
    first_true,
    is_text,
    map_distinct,
)
from fairshift.tables.columns import clean, column_rule, declared_in_training
from fairshift.tables.context import ReadContext, duplicate_column, without_copies
from fairshift.tables.conventions import against_option, marks_in, parse, stated_convention
from fairshift.tables.dates import as_days
from fairshift.tables.names import column_key
from fairshift.tables.numbers import PERCENT, as_numbers, exact_text, one_way_column
from fairshift.tables.options import ColumnType
from fairshift.tables.rules import CANDIDATES, OPTIONS, CellRules, ColumnRule, numbered_label
from fairshift.tables.table import column_type
from fairshift.tables.words import flags_as_numbers, split_words


def as_expected(
    context: ReadContext, batches: Iterable[pl.DataFrame], expect: Sequence[InputColumn]
) -> Iterator[pl.DataFrame]:
    """Each batch as the model's columns, under the model's names and in its types."""
    declared = _declared(context, expect)
    typed = set(map(column_key, context.options.declared_types()))
    rules = {column.name: _rule(context, column, column_key(column.name) in typed) for column in expect}

    def read(column: InputColumn, cells: pl.Series, first_row: int) -> pl.Series:
        cells = _cells(context, cells, column, declared.get(column.name))
        if column.type == "category":
            return cells if column.categories is None else _categories(cells, rules[column.name])
        return _values(context, cells, column, rules[column.name], first_row)

    first_row = 1
    for batch in _expected_columns(context, batches, expect):
        yield pl.DataFrame(each_column([partial(read, column, batch[column.name], first_row) for column in expect]))
        first_row += batch.height


def _expected_columns(
    context: ReadContext, batches: Iterable[pl.DataFrame], expect: Sequence[InputColumn]
) -> Iterator[pl.DataFrame]:
    absent = dict.fromkeys(column.name for column in expect)
    spare: set[str] = set()
    for batch in batches:
        by_key = defaultdict(list)
        for cells in without_copies(context, batch):
            by_key[column_key(cells.name)].append(cells)
        spare.update(name for name in batch.columns if not context.wants(name))
        columns = {}
        for column in expect:
            name = column.name
            found = by_key[column_key(name)]
            found = [cells for cells in found if cells.name == name] or found
            if len(found) > 1:
                raise duplicate_column(name)
            if found:
                absent.pop(name, None)
            cells = found[0] if found else pl.repeat(None, batch.height, dtype=pl.String, eager=True)
            columns[name] = _with_labels(context, cells, column)
        if absent and not context.names_vary:
            break
        yield pl.DataFrame(columns)
    if absent:
        # A name from the file is offered only if it surely has a header, for otherwise that is a person's value.
        offered = sorted(spare) if len(absent) < len(expect) else None
        names, options = list(absent), context.options
        raise InputError("unknown_column.in_file", field=names[0], absent=names, offered=offered, options=options)


def _with_labels(context: ReadContext, cells: pl.Series, column: InputColumn) -> pl.Series:
    """Each code of a SAS, Stata or SPSS file as its label, unless the model was trained on the code."""
    if not (labels := context.value_labels.get(cells.name)):
        return cells
    known = set(map(category_key, column.categories or column.words or ()))
    numbered = {code: numbered_label(label, code) for code, label in labels.items()}
    labels = labels | {code: label for code, label in numbered.items() if category_key(label) in known}
    wanted = {
        code: label
        for code, label in labels.items()
        if category_key(label) in known or (column.type == "category" and category_key(code) not in known)
    }
    if column.type == "category" and column.categories and known.isdisjoint(map(category_key, wanted.values())):
        return cells
    return as_categories(cells).replace(wanted) if wanted else cells


def _rule(context: ReadContext, column: InputColumn, is_typed: bool) -> ColumnRule:
    """Training's rule, with what the options say in its place."""
    trained = context.training_rules.rule_for(column.name) or ColumnRule(type=column.type)
    if column.type != "category" and trained.type != column.type:
        trained = ColumnRule(type=column.type, missing_words=trained.missing_words)
    stated = column_rule(context, column.name, trained.type, (trained.convention,) if trained.convention else ())
    rule = trained.changed(
        missing_words=trained.missing_words + stated.missing_words,
        missing_values=trained.missing_values + stated.missing_values,
    )
    if stated.convention:
        rule = rule.changed(convention=stated.convention, marks=stated.marks)
    if is_typed:
        rule = rule.changed(percent_limit=None, refuses_percent=False)
    return rule


def _categories(cells: pl.Series, rule: ColumnRule) -> pl.Series:
    """Codes that the training file had as numbers or dates are read as those were."""
    if rule.type == "category" or not rule.changes_cells:
        return as_spellings(cells)
    # The model applies its rules to this text again, and must not take the category 1.125 for 1,125.
    return one_way_column(as_categories(rule.read_column(cells)), ".", decimal=True)


def _values(context: ReadContext, cells: pl.Series, column: InputColumn, rule: ColumnRule, first_row: int) -> pl.Series:
    """Numbers or dates, in a form that the model's rules leave as it is."""
    given, words = split_words(cells, column.words or (), others=column.other_words)
    cells = rule.read_column(given)
    _check_stated(context, given, rule, first_row)
    numbers = (as_days if column.type == "date" else as_numbers)(cells, first_row=first_row)
    values = pl.Series(column.name, numbers, nan_to_null=True)
    if is_text(given):
        _note_reading(context, given, rule)
    if column.type == "date":
        return values.cast(pl.Int32).cast(pl.Date)
    trained = context.training_rules.rule_for(column.name)
    if trained and trained.percent_limit and (values > trained.percent_limit).any():
        # The model would refuse a large fraction without its sign.
        signed = map_distinct(values.set((values <= trained.percent_limit).fill_null(True), None), _percent, pl.String)
        return signed.fill_null(exact_text(values)).fill_null(words)
    return exact_text(values).fill_null(words) if column.words or column.other_words else values


def _percent(number: float) -> str:
    return f"{Decimal(repr(number)).scaleb(2):.20f}%"  # with more decimals than a float of over 2 has, and never three


def _check_stated(context: ReadContext, cells: pl.Series, rule: ColumnRule, first_row: int) -> None:
    """Refuse a cell that contradicts an option, which is then likely to be wrong for other cells too."""
    if rule.type == "category" or not is_text(cells) or (stated := stated_convention(context, rule.type)) is None:
        return
    if stated == "," and not context.is_all_text:  # a sheet's or a record's own numbers are shown with points
        return
    wrong = parse(cells, (stated,)).is_null() & parse(cells, CANDIDATES[rule.type]).is_not_null()
    if (index := first_true(wrong)) is not None:
        raise against_option(rule.type, stated, cells.name, first_row + index)


def _note_reading(context: ReadContext, text: pl.Series, rule: ColumnRule) -> None:
    name = text.name
    if rule.type == "number" and text.str.contains(PERCENT.pattern).any():
        context.note("percent", column=name, option="types")
    if rule.type == "category" or not rule.convention or stated_convention(context, rule.type):
        return
    option = OPTIONS[rule.type]
    if (option, name) not in context.notes and rule.changes_cells:
        one, other = (parse(text, (each,)) for each in CANDIDATES[rule.type])
        marks = marks_in(text.filter(one != other), rule.type)
        if any(rule.convention_for(mark) != ColumnRule(type=rule.type).convention_for(mark) for mark in marks):
            context.note(option, column=name, option=option, found=[rule.convention], trained=True)


def _declared(context: ReadContext, expect: Sequence[InputColumn]) -> dict[str, ColumnType]:
    by_key = {column_key(name): kind for name, kind in context.options.declared_types().items()}
    declared = {column.name: by_key[column_key(column.name)] for column in expect if column_key(column.name) in by_key}
    for column in expect:
        if declared.get(column.name, column.type) != column.type:
            raise InputError("invalid_option.types_of_model", field="types", column=column.name, type=column.type)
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
