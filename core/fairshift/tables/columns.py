"""Giving the columns of a whole table their types, where no model's schema says what they are."""

import math
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshift.tables.cells import (
    as_categories,
    as_spellings,
    category_key,
    first_true,
    is_missing,
    is_text,
    rewritten,
    trimmed,
    twin_codes,
)
from fairshift.tables.context import ReadContext
from fairshift.tables.conventions import (
    PUNCTUATION,
    ConventionEvidence,
    Conventions,
    ValueType,
    marks_in,
    parse,
    stated_convention,
)
from fairshift.tables.dates import FIRST_SHORT_YEAR, TIME_OF_DAY, month_as_date, serials_as_dates
from fairshift.tables.names import ColumnNames, column_key
from fairshift.tables.numbers import CURRENCY, LOOKS_GROUPED, as_numbers, exact_text, is_number
from fairshift.tables.options import ColumnType
from fairshift.tables.rules import CANDIDATES, LARGEST_FRACTION, NEAR_THOUSAND, CellRules, ColumnRule, numbered_labels
from fairshift.tables.table import CODE, Table, column_type, likely_type, sample_of, words_among_numbers
from fairshift.tables.words import split_words

_LONGEST_AMOUNT = 1e15  # an integer of more than 15 digits is an identifier: a float would not keep them all


@dataclass(frozen=True, kw_only=True)
class _Draft:
    """A column whose numbers or dates are still text, because their reading may depend on the other columns."""

    cells: pl.Series
    words: pl.Series | None
    """Those that were taken out of a number column's cells."""
    evidence: ConventionEvidence | None
    declared: ColumnType | None
    remembered: dict[str, object]
    """Fields of its rule that are known already."""


def typed_table(context: ReadContext, columns: list[pl.Series]) -> Table:
    """Give each column its type. `columns` is emptied on the way, so that a large table is not held twice."""
    names = [column.name for column in columns]
    known = ColumnNames(names)
    stated = {
        known.find(name, field="types", table="the file"): kind
        for name, kind in context.options.declared_types().items()
    }
    drafts = {name: draft for name in names if (draft := _draft(context, columns.pop(0), stated.get(name)))}
    evidence = [draft.evidence for draft in drafts.values() if draft.evidence]
    typed, rules = {}, {}
    for name in list(drafts):
        typed[name], rules[name] = _typed(context, drafts.pop(name), evidence, stated=name in stated)
    # A column that needs no rule is left out, unless it would then be taken for another of nearly the same name.
    needed = {column_key(name) for name, rule in rules.items() if rule != ColumnRule(type=rule.type)}
    rules = {name: rule for name, rule in rules.items() if column_key(name) in needed}
    return Table(
        frame=pl.DataFrame(typed),
        notes=list(context.notes.values()),
        rules=CellRules(columns=rules, merge_spellings=context.options.merge_spellings),
    )


def _draft(context: ReadContext, column: pl.Series, stated: ColumnType | None) -> _Draft | None:
    """None for a column that has neither a name nor values."""
    name = column.name
    declared = stated or declared_in_training(context, name)
    column, remembered = _with_labels(context, column, declared)
    remembered["of_integers"] = ("integer_categories", name) in context.notes
    if isinstance(column.dtype, pl.Categorical | pl.Enum) and trimmed(column).str.contains("[0-9]").any():
        declared = declared or "category"
    column = clean(context, column, declared)
    if name in context.unnamed:
        if not (column.count() or context.options.keep_empty):
            context.note("empty_column", column=name, option="keep_empty")
            return None
        context.note("unnamed_column.named", column=name, option="columns")
    numbers, words = _without_words(context, column, declared)
    evidence = _evidence_of(context, numbers, declared)
    cells, taken_out = (numbers, words) if evidence and words.count() else (column, None)
    return _Draft(cells=cells, words=taken_out, evidence=evidence, declared=declared, remembered=remembered)


def _typed(
    context: ReadContext, draft: _Draft, others: list[ConventionEvidence], *, stated: bool
) -> tuple[pl.Series, ColumnRule]:
    column, name, found, remembered = draft.cells, draft.cells.name, draft.evidence, draft.remembered
    conventions: Conventions = ()
    marks = ""
    if found:
        conventions = found.choose(others, declared=bool(draft.declared))
        marks = marks_in(column, found.type) if len(conventions) == 1 else ""
        blanked = column.filter(is_missing(column)).drop_nulls().str.to_lowercase()
        remembered |= {"guessed": found.guessed_marks, "blanked": blanked.unique().sort().to_list()}
        column = _parsed(context, column, found.type, conventions)
    elif is_text(column):
        column = _categories(context, column, declared=bool(draft.declared))
    rule = column_rule(context, name, column_type(column), conventions, marks=marks, declared=stated)
    column = _narrowed(_without_missing_values(context, column, rule))
    if found and found.type == "number":
        rule = as_written(rule, column, found)
    if draft.words is not None:
        remembered["words"] = words = draft.words.drop_nulls().unique().sort().to_list()
        context.note("number_words", column=name, option="missing", words=words, count=draft.words.count())
        # The column is text again, from which each number can be read exactly.
        column = exact_text(column).fill_null(draft.words)
    rule = rule.changed(**remembered, is_index=_is_index(context, column))
    context.note("type", column=name, option="types", routine=True, type=rule.type if column.count() else None)
    return column, rule


def _with_labels(
    context: ReadContext, column: pl.Series, declared: ColumnType | None
) -> tuple[pl.Series, dict[str, object]]:
    """The column, and what its rule must remember. If most of its values have a label in a SAS, Stata or SPSS file, it
    is a column of those labels. Otherwise the few numbers that have a label, such as −9 for "refused", are codes."""
    name, labels = column.name, context.value_labels.get(column.name)
    if not labels or declared in ("number", "date") or column.dtype == pl.Date:
        return column, {}
    text = as_categories(column)
    values = text.drop_nulls().unique().sort().to_list()
    labelled = [value for value in values if value in labels]
    trained = context.training_rules.rule_for(name)
    if trained and (trained.labels or trained.codes):
        declared = trained.type
    if declared == "category" or (declared is None and 2 * len(labelled) > len(values)):
        context.note("value_labels.as_labels", column=name, option="types")
        # What the option `missing` names is blanked later, by its code or by its label.
        missing = {word.strip().lower() for word in context.options.missing or ()}
        labels = {code: label for code, label in labels.items() if code.lower() not in missing}
        numbered = numbered_labels({code: label for code, label in labels.items() if label.lower() not in missing})
        if shared := [label for code, label in numbered.items() if label != labels[code] and code in values]:
            context.note("shared_labels", column=name, labels=shared)
        labels |= numbered
        return text.replace(labels).cast(pl.Categorical), {"labels": labels}
    if codes := [(value, labels[value]) for value in labelled if is_number(value)]:
        context.note("value_labels.as_codes", column=name, option="types", codes=codes)
    # All of the codebook's, which tells nothing of who was in the file.
    declared_missing = context.missing_codes.get(name, set())
    return column, {"codes": sorted(float(code) for code in labels.keys() - declared_missing if is_number(code))}


def declared_in_training(context: ReadContext, name: str) -> ColumnType | None:
    rule = context.training_rules.rule_for(name)
    return rule.type if rule and rule.declared else None


def clean(context: ReadContext, column: pl.Series, declared: ColumnType | None) -> pl.Series:
    """The column as numbers or dates if the file has it so, else as trimmed text; less what `missing` names."""
    if isinstance(column.dtype, pl.Datetime):
        if (column.dt.time().to_physical() != 0).any():
            context.note("time_of_day", column=column.name, option="types")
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
    return (
        serials_as_dates(column, from_1904=context.counts_from_1904)
        if declared == "date" and is_text(column)
        else column
    )


def column_rule(
    context: ReadContext, name: str, kind: ColumnType, conventions: Conventions, marks: str = "", declared: bool = False
) -> ColumnRule:
    """The rule that reads later cells as this column's were read. `marks` is the punctuation that its cells had."""
    in_file = sorted(context.missing_codes.get(name, ()))
    words = _missing_words(context) + [code.lower() for code in in_file]
    span = context.missing_ranges.get(name)
    if kind == "category":
        # Later rows may give a code's label in its place.
        labels = {code: label.lower() for code, label in context.value_labels.get(name, {}).items()}
        valid = {label for code, label in labels.items() if code not in in_file}
        words += sorted(set(labels.values()) - valid)
        return ColumnRule(type=kind, declared=declared, missing_words=words, missing_range=span).for_categories()
    if stated := stated_convention(context, kind):
        conventions, marks = (stated,), "".join(PUNCTUATION[kind])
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
        missing_range=span,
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


def _without_missing_values(context: ReadContext, column: pl.Series, rule: ColumnRule) -> pl.Series:
    """Parsed numbers or dates, less the missing-value codes that `clean` did not know by their spelling: `-999,00`."""
    if column.dtype.is_numeric() or column.dtype == pl.Date:
        for each in (rule, context.training_rules.rule_for(column.name)):
            if each and each.blanks_numbers and each.type == rule.type:
                column = each.read_column(column)
    return column


def _missing_words(context: ReadContext) -> list[str]:
    words = context.options.missing
    return as_categories(pl.Series(words)).drop_nulls().str.to_lowercase().to_list() if words else []


def _is_index(context: ReadContext, column: pl.Series) -> bool:
    """Rows are named by whole numbers or dates, which repeat where tables were stacked, or by texts that do not."""
    if column.name not in context.index_names or column.null_count() or column.dtype.is_float():
        return False
    if not (column.dtype.is_integer() or column.dtype == pl.Date or column.is_unique().all()):
        return False
    context.note("unnamed_column.index", column=column.name, option="columns")
    return True


def _without_words(context: ReadContext, column: pl.Series, declared: ColumnType | None) -> tuple[pl.Series, pl.Series]:
    """A number column less its words, and its words alone. Any other column has none."""
    if not is_text(column) or declared not in (None, "number"):
        return split_words(column, ())
    words = [*words_among_numbers(column, sample_of(column)), *context.words_for(column.name)]
    numbers, found = split_words(column, words)
    if found.count() and not declared and likely_type(sample_of(numbers)) != "number":
        return split_words(column, ())
    return numbers, found


def _evidence_of(context: ReadContext, column: pl.Series, declared: ColumnType | None) -> ConventionEvidence | None:
    """For a column of text that is wholly numbers or wholly dates, what its cells show; None for any other."""
    if not is_text(column) or declared == "category":
        return None
    kind = declared or likely_type(sample_of(column)) or _year_first_dates(context, column)
    if kind is None:
        return None
    if kind == "number" and not declared and (index := first_true(column.str.contains(CODE))) is not None:
        context.note("codes", column=column.name, option="types", row=index + 1)
        return None
    evidence = ConventionEvidence(context, column, kind)
    if (error := evidence.unparsed_error()) is None:
        return evidence
    if declared:
        raise error
    keeps_type = column_type(column) == kind
    context.note("stray_text", column=column.name, option="missing", type=kind, row=error.row, keeps_type=keeps_type)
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
        context.note("missing", column=name, option="types", count=len(words), words=sorted(set(words)))
    if whole is not None:
        if text.str.contains(CURRENCY).any():
            signs = text.str.extract(CURRENCY, 0).drop_nulls().unique().sort().to_list()
            context.note("currency", column=name, option="types", signs=signs)
        return values
    if text.str.contains(TIME_OF_DAY).any():
        context.note("time_of_day", column=name, option="types")
    if any(map(month_as_date, sample_of(text))):
        context.note("month", column=name, option="types")
    if not text.filter(values.is_not_null()).str.contains("[0-9]{4}").all():
        context.note("short_year", column=name, option="types", first=FIRST_SHORT_YEAR)
    return values


def _categories(context: ReadContext, text: pl.Series, *, declared: bool) -> pl.Series:
    shown = as_spellings(text)
    # A model may yet read the column as numbers, and its rules need the zero of 1.1250.
    text = text.zip_with(shown.str.contains(LOOKS_GROUPED).fill_null(False), shown)
    if not declared and text.count() and text.drop_nulls()[0].lower() in ("true", "false"):
        truth = text.str.to_lowercase().replace_strict(
            {"true": True, "false": False}, default=None, return_dtype=pl.Boolean
        )
        if truth.count() == text.count():
            return truth
    if not declared and (row := _first_minus_last(text)) is not None:
        context.note("minus_last", column=text.name, option="types", row=row + 1)
    stated = context.options.merge_spellings
    merges = context.training_rules.merge_spellings if stated is None else stated
    if not merges and (twins := twin_codes(text)):
        context.note("twin_codes", column=text.name, option="merge_spellings", codes=sorted(twins))
    if spellings := _other_spellings(text, padded=bool(merges)):
        if merges is False:
            return text.cast(pl.Categorical)
        context.note("merged_spellings", column=text.name, option="merge_spellings", pairs=sorted(spellings.items()))
        text = text.replace(spellings)
    # Only Categorical tells `column_type` that digits are meant as a category.
    return text.cast(pl.Categorical) if declared and text.str.contains("[0-9]").any() else text


def _first_minus_last(text: pl.Series) -> int | None:
    """In a column that would be numbers but for cells such as `9-`, the first of those."""
    row = first_true(text.str.contains("^[0-9][0-9.,]*-$"))
    return row if row is not None and likely_type(sample_of(text.str.strip_suffix("-"))) == "number" else None


def _other_spellings(text: pl.Series, *, padded: bool) -> dict[str, str]:
    """For each spelling that is not the commonest of its category, the one that is. `padded` makes 1.10 one of 1.1."""
    counts = text.drop_nulls().alias("text").value_counts(name="count")
    # Lower case is the key of plain text, which spares a million identifiers the trip through Python.
    unusual = counts["text"].str.contains(r"[^ -~]|\.[0-9]*$" if padded else r"[^ -~]|\.0*$")
    keys = rewritten(counts["text"], unusual, category_key).zip_with(unusual, counts["text"].str.to_lowercase())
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
