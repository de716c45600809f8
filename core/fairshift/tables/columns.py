"""Giving the columns of a whole table their types, where no model's schema says what they are."""

import math
import re

import numpy as np
import polars as pl

from fairshift.tables.categories import as_categories, category_key
from fairshift.tables.cells import first_true, is_missing, is_text, trimmed
from fairshift.tables.context import ReadContext, counted
from fairshift.tables.conventions import (
    CANDIDATES,
    MARKS,
    ConventionEvidence,
    Conventions,
    ValueType,
    marks_in,
    parse,
    stated_convention,
)
from fairshift.tables.dates import FIRST_SHORT_YEAR, TIME_OF_DAY, month_as_date, serials_as_dates
from fairshift.tables.labels import apply_labels
from fairshift.tables.names import column_key, find_column
from fairshift.tables.numbers import CURRENCY, LOOKS_GROUPED, as_numbers, exact_text
from fairshift.tables.options import ColumnType
from fairshift.tables.rules import LARGEST_FRACTION, NEAR_THOUSAND, CellRules, ColumnRule
from fairshift.tables.table import CODE, Table, column_type, likely_type, sample_of, words_among_numbers
from fairshift.tables.words import split_words

_LONGEST_AMOUNT = 1e15  # an integer of more than 15 digits is an identifier: a float would not keep them all
_EXAMPLES = 5  # of values listed in a note, which should stay one line


def typed_table(context: ReadContext, columns: list[pl.Series]) -> Table:
    """Give each column its type. `columns` is emptied on the way, so that a large table is not held twice."""
    names = [column.name for column in columns]
    stated = {
        find_column(names, name, field="types", table="the file"): kind
        for name, kind in context.options.declared_types().items()
    }
    declared = {name: kind for name in names if (kind := stated.get(name) or declared_in_training(context, name))}
    cleaned: dict[str, pl.Series] = {}
    evidence: dict[str, ConventionEvidence] = {}
    worded: dict[str, pl.Series] = {}
    extras: dict[str, dict[str, object]] = {}
    while columns:
        column = columns.pop(0)
        name = column.name
        column, extras[name] = apply_labels(context, column, declared.get(name))
        if isinstance(column.dtype, pl.Categorical | pl.Enum) and trimmed(column).str.contains("[0-9]").any():
            declared.setdefault(name, "category")
        extras[name]["of_integers"] = ("integer_categories", name) in context.notes
        column = clean(context, column, declared.get(name))
        if name in context.unnamed and not _keeps_unnamed(context, column):
            continue
        cleaned[name] = column
        numbers, words = _without_words(context, column, declared.get(name))
        if found := _evidence_of(context, numbers, declared.get(name)):
            evidence[name] = found
            if words.count():
                cleaned[name], worded[name] = numbers, words

    rules = {}
    for name, column in cleaned.items():
        conventions: Conventions = ()
        marks = ""
        if found := evidence.get(name):
            conventions = found.choose(evidence.values(), declared=name in declared)
            marks = marks_in(column, found.type) if len(conventions) == 1 else ""
            extras[name] |= {"guessed": found.guessed_marks, "blanked": _blanked(column)}
            column = _parsed(context, column, found.type, conventions)
        elif is_text(column):
            column = _categories(context, column, declared=name in declared)
        rule = column_rule(context, column_type(column), conventions, marks=marks, declared=name in stated, name=name)
        column = _narrowed(without_missing_values(context, column, rule))
        if found and found.type == "number":
            rule = as_written(rule, column, found)
        if name in worded:
            column, extras[name]["words"] = _with_words(context, column, worded.pop(name))
        rule = rule.changed(**extras[name], is_index=_is_index(context, column))
        cleaned[name], rules[name] = column, rule
        outcome = f"is read as a {rule.type}" if column.count() else "is empty"
        context.note("type", f"{name!r} {outcome}.", column=name, option="types", routine=True)
    return Table(frame=pl.DataFrame(cleaned), notes=list(context.notes.values()), rules=_table_rules(context, rules))


def declared_in_training(context: ReadContext, name: str) -> ColumnType | None:
    rule = context.training_rules.rule_for(name)
    return rule.type if rule and rule.declared else None


def clean(context: ReadContext, column: pl.Series, declared: ColumnType | None) -> pl.Series:
    """The column as numbers or dates if the file has it so, else as trimmed text; less what `missing` names."""
    if isinstance(column.dtype, pl.Datetime):
        if (column.dt.time().to_physical() != 0).any():
            _note_time(context, column.name)
        column = column.dt.date()
    if column.dtype.is_float():
        column = column.fill_nan(None)
    largest = _LONGEST_AMOUNT if column.dtype.is_integer() else math.inf
    is_native = column.dtype == pl.Date or (
        column.dtype.is_numeric() and (column.cast(pl.Float64).abs() < largest).all()
    )
    if not is_native or declared not in (None, column_type(column)):
        column = trimmed(exact_text(column))
    words = _missing_words(context)
    if is_text(column) and (rule := context.training_rules.rule_for(column.name)):
        words += rule.missing_words
    if words:
        column = column.set(as_categories(column).str.to_lowercase().is_in(words).fill_null(False), None)
    return serials_as_dates(column) if declared == "date" and is_text(column) else column


def column_rule(
    context: ReadContext,
    kind: ColumnType,
    conventions: Conventions,
    *,
    marks: str = "",
    declared: bool = False,
    name: str = "",
) -> ColumnRule:
    """The rule that reads later cells as this column's were read. `marks` is the punctuation that its cells had."""
    in_file = sorted(context.missing_codes.get(name, ()))
    words = _missing_words(context) + [code.lower() for code in in_file]
    if kind == "category":
        return ColumnRule(type=kind, declared=declared, missing_words=words)
    if stated := stated_convention(context, kind):
        conventions, marks = (stated,), "".join(MARKS[kind])
    elif marks == "." and conventions == (".",) and context.decimal_point_is_customary:
        marks = ""  # plain decimal points need no rule
    values: list[float] = []
    if words:
        # A list with commas has its fractions written with points, whatever the column has: so try both.
        named = parse(
            trimmed(pl.Series([*(context.options.missing or ()), *in_file])), (*conventions, *CANDIDATES[kind])
        )
        values = named.drop_nulls().to_physical().cast(pl.Float64).to_list()
    return ColumnRule(
        type=kind,
        declared=declared,
        convention=conventions[0] if marks else None,
        marks=marks,
        missing_words=words,
        missing_values=values,
    )


def as_written(rule: ColumnRule, numbers: pl.Series, text: ConventionEvidence) -> ColumnRule:
    """A number column's rule, with what its text showed and its parsed `numbers` no longer do."""
    largest = float(np.nanmax(np.abs(as_numbers(numbers)), initial=1))
    if not rule.marks and "." in text.ambiguous_marks and largest >= NEAR_THOUSAND:
        rule = rule.changed(convention=".", marks=".")
    if text.has_percent_signs and not rule.declared:
        # A power of ten, so that no row's own value is kept.
        rule = rule.changed(percent_limit=max(LARGEST_FRACTION, 10.0 ** math.ceil(math.log10(largest))))
    return rule


def without_missing_values(context: ReadContext, column: pl.Series, rule: ColumnRule) -> pl.Series:
    """Parsed numbers or dates, less the missing-value codes that `clean` did not know by their spelling: `-999,00`."""
    if column.dtype.is_numeric() or column.dtype == pl.Date:
        for each in (rule, context.training_rules.rule_for(column.name)):
            if each and each.missing_values and each.type == rule.type:
                column = each.read_column(column)
    return column


def _blanked(text: pl.Series) -> list[str]:
    return text.filter(is_missing(text)).drop_nulls().str.to_lowercase().unique().sort().to_list()


def _missing_words(context: ReadContext) -> list[str]:
    words = context.options.missing
    return as_categories(pl.Series(words)).drop_nulls().str.to_lowercase().to_list() if words else []


def _table_rules(context: ReadContext, rules: dict[str, ColumnRule]) -> CellRules:
    """A column that needs no rule is left out, unless it would then be taken for another of nearly the same name."""
    needed = {column_key(name) for name, rule in rules.items() if rule != ColumnRule(type=rule.type)}
    columns = {name: rule for name, rule in rules.items() if column_key(name) in needed}
    return CellRules(columns=columns, merge_spellings=context.options.merge_spellings)


def _merges_spellings(context: ReadContext) -> bool:
    stated = context.options.merge_spellings
    return context.training_rules.merge_spellings is not False if stated is None else stated


def _is_index(context: ReadContext, column: pl.Series) -> bool:
    """Rows are named by whole numbers or dates, which repeat where tables were stacked, or by texts that do not."""
    if column.name not in context.index_names or column.null_count() or column.dtype.is_float():
        return False
    if not (column.dtype.is_integer() or column.dtype == pl.Date or column.is_unique().all()):
        return False
    message = f"A first column without a name was called {column.name!r}. It is taken for a row index: never an input."
    context.note("unnamed_column", message, column=column.name, option="columns")
    return True


def _keeps_unnamed(context: ReadContext, column: pl.Series) -> bool:
    name = column.name
    if column.count() or context.options.keep_empty:
        context.note("unnamed_column", f"A column without a name was called {name!r}.", column=name, option="columns")
        return True
    context.note("empty_column", f"Left out {name!r}: it has no name and no values.", column=name, option="keep_empty")
    return False


def _without_words(context: ReadContext, column: pl.Series, declared: ColumnType | None) -> tuple[pl.Series, pl.Series]:
    """A number column less its words, and its words alone. Any other column has none."""
    if not is_text(column) or declared not in (None, "number"):
        return split_words(column, ())
    words = [*words_among_numbers(column, sample_of(column)), *context.words_for(column.name)]
    numbers, found = split_words(column, words)
    if found.count() and not declared and likely_type(sample_of(numbers)) != "number":
        return split_words(column, ())
    return numbers, found


def _with_words(context: ReadContext, numbers: pl.Series, words: pl.Series) -> tuple[pl.Series, list[str]]:
    """Parsed numbers with their words put back. The column is then text, from which each number can be read exactly."""
    found = words.drop_nulls().unique().sort().to_list()
    message = (
        f"{numbers.name!r} is read as numbers, but has {', '.join(map(repr, found))} in "
        f"{counted(words.count(), 'cell')}. A word is kept apart from a blank, and gets an effect of its own."
    )
    context.note("number_words", message, column=numbers.name, option="missing")
    return exact_text(numbers).fill_null(words), found


def _evidence_of(context: ReadContext, column: pl.Series, declared: ColumnType | None) -> ConventionEvidence | None:
    """For a column of text that is wholly numbers or wholly dates, what its cells show; None for any other."""
    if not is_text(column) or declared == "category":
        return None
    kind = declared or likely_type(sample_of(column)) or _year_first_dates(context, column)
    if kind is None:
        return None
    if kind == "number" and not declared and (index := first_true(column.str.contains(CODE))) is not None:
        message = f"{column.name!r} is taken for codes: row {index + 1} has a leading zero, or too many digits."
        context.note("codes", message, column=column.name, option="types")
        return None
    evidence = ConventionEvidence(context=context, column=column.name, type=kind)
    evidence.add(column)
    if (error := evidence.unparsed_error()) is None:
        return evidence
    if declared:
        raise error
    outcome = "It is read as a category"
    if column_type(column) == kind:
        outcome = "A model cannot use it until that is settled"
    message = (
        f"{column.name!r} is mostly {kind}s, but row {error.row} holds something else. {outcome}: correct the cell, "
        f"name its word with the option {'words or ' * (kind == 'number')}missing, or set the column's type."
    )
    context.note("stray_text", message, column=column.name, option="missing")
    return None


def _year_first_dates(context: ReadContext, text: pl.Series) -> ValueType | None:
    """99/12/31 is taken for a date only where an option, now or in training, says that the year comes first."""
    rule = context.training_rules.rule_for(text.name)
    sample = sample_of(text) if (context.options.date_order or (rule and rule.convention)) == "ymd" else ()
    return "date" if sample and all(re.match(r"\d\d([-/.]\d\d){2}", value) for value in sample) else None


def _parsed(context: ReadContext, text: pl.Series, kind: ValueType, conventions: Conventions) -> pl.Series:
    name = text.name
    whole = text.cast(pl.Int64, strict=False) if kind == "number" else None
    if whole is not None and whole.count() == text.count():
        return whole
    values = parse(text, conventions)
    if words := text.filter(values.is_null()).drop_nulls().to_list():
        listed = ", ".join(map(repr, sorted(set(words))[:_EXAMPLES]))
        message = f"{counted(len(words), 'cell')} of {name!r} stood for a missing value: {listed}."
        context.note("missing", message, column=name, option="types")
    if whole is not None:
        if text.str.contains(CURRENCY).any():
            signs = ", ".join(text.str.extract(CURRENCY, 0).drop_nulls().unique().sort())
            message = f"Currency signs in {name!r} were dropped, and nothing was converted: {signs}."
            context.note("currency", message, column=name, option="types")
        return values
    if text.str.contains(TIME_OF_DAY).any():
        _note_time(context, name)
    if any(map(month_as_date, sample_of(text))):
        context.note("month", f"Months in {name!r} were read as their first days.", column=name, option="types")
    if not text.filter(values.is_not_null()).str.contains("[0-9]{4}").all():
        message = f"Two-digit years in {name!r} were read as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}."
        context.note("short_year", message, column=name, option="types")
    return values


def _note_time(context: ReadContext, name: str) -> None:
    context.note("time_of_day", f"The time of day in {name!r} was dropped.", column=name, option="types")


def _categories(context: ReadContext, text: pl.Series, *, declared: bool) -> pl.Series:
    tidy = as_categories(text)
    # A model may yet read the column as numbers, and its rules need the zeros of 85.000 and 1.1250.
    text = text.zip_with((text.str.contains(LOOKS_GROUPED) | tidy.str.contains(LOOKS_GROUPED)).fill_null(False), tidy)
    if not declared and text.count() and text.drop_nulls()[0].lower() in ("true", "false"):
        truth = text.str.to_lowercase().replace_strict(
            {"true": True, "false": False}, default=None, return_dtype=pl.Boolean
        )
        if truth.count() == text.count():
            return truth
    if spellings := _other_spellings(text):
        if not _merges_spellings(context):
            return text.cast(pl.Categorical)
        pairs = ", ".join(f"{rare!r} as {usual!r}" for rare, usual in sorted(spellings.items())[:_EXAMPLES])
        more = f", and {len(spellings) - _EXAMPLES} more" if len(spellings) > _EXAMPLES else ""
        message = f"Merged spellings in {text.name!r}: read {pairs}{more}."
        context.note("merged_spellings", message, column=text.name, option="merge_spellings")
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
