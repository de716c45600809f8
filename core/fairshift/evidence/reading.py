"""The rules by which a model reads later cells: all that training settled, whether it had a file or a frame."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence.inputs import kind_of
from fairshift.evidence.roles import columns_of_terms, columns_with_roles, match_columns
from fairshift.features.column import Column
from fairshift.numerics.arrays import Floats
from fairshift.spec import Spec
from fairshift.tables import (
    CellRules,
    Table,
    as_frame,
    as_frame_like,
    as_numbers,
    category_key,
    category_of,
    find_words,
    means_missing,
    split_words,
    twin_codes,
)
from fairshift.tables.cells import REFUSED, TWO_WAYS, cell_error, is_text, trimmed
from fairshift.tables.columns import as_written
from fairshift.tables.context import ReadContext
from fairshift.tables.conventions import ConventionEvidence, Conventions, marks_in, parse
from fairshift.tables.rules import LARGEST_FRACTION, NEAR_THOUSAND, ColumnRule

# An older model file keeps no more of a column's size than its mean and deviation.
_DEVIATIONS = 3
_THOUSAND = 1_000
# Relative. It allows for the last digits of a float that arithmetic has touched.
_ROUNDING = 1e-12


def settle_rules(frame: pl.DataFrame, spec: Spec, rules: CellRules) -> tuple[pl.DataFrame, CellRules]:
    """The training table's rules, completed for the columns that may become inputs; and the frame with any numbers and
    dates that it has as text read as a file's would be."""
    if rules.settled:
        return frame, rules
    frame, rules = rules.sharing_labels(frame, [*columns_with_roles(spec), *_ruled_by_label(spec, rules)])
    kinds = {name: kind_of(frame[name], spec, rules) for name in _candidates(frame, spec)}
    for option, each in spec.declared().items():
        if each.columns and each.columns.kind == "date":
            for name in each.columns.names(getattr(spec, option)):
                kinds.setdefault(name, "date")
    for name in filter(None, [spec.incumbent_score, *columns_of_terms(spec)]):
        kinds.setdefault(name, kind_of(frame[name], spec, rules))
    columns = {name: rules.columns.get(name) or ColumnRule(type=kind) for name, kind in kinds.items()}
    context = ReadContext()
    texts, evidence = {}, {}
    for name, kind in kinds.items():
        if kind != "category" and is_text(frame[name]):
            words = [*columns[name].words, *find_words(frame[name])] if kind == "number" else []
            texts[name] = trimmed(split_words(frame[name], words)[0])
            # A file's column with words is text too, but its numbers have been read.
            if not columns[name].words:
                evidence[name] = ConventionEvidence(context, texts[name], kind)

    settled = dict(rules.columns)
    for name, kind in kinds.items():
        rule, found = columns[name], evidence.get(name)
        conventions: Conventions = (".",)
        if found:
            conventions = _conventions(found, list(evidence.values()))
            marks = marks_in(texts[name], found.type) if len(conventions) == 1 else ""
            rule = rule.changed(type=kind)
            if marks and (conventions, marks) != ((".",), "."):
                rule = rule.changed(convention=conventions[0], marks=marks)
                frame = frame.with_columns(rule.read_column(frame[name]))
        if kind == "number":
            numbers = parse(texts[name], conventions) if name in texts else frame[name]
            numbers = numbers.filter(numbers.cast(pl.Float64).is_finite())
            rule = _sized(as_written(rule, numbers, found) if found else rule, np.abs(as_numbers(numbers)))
        if kind == "category":
            rule = rule.for_categories()
            if twin_codes(frame[name]):
                rule = rule.changed(declared=True, has_twin_codes=True)
        elif name in spec.special_values:
            rule = rule.changed(percent_limit=None)
        if rule != ColumnRule(type=rule.type) or rules.rule_for(name):
            settled[name] = rule
    # What the training file's own cells were is of no use to a model.
    settled = {name: rule.changed(guessed="", blanked=[]) for name, rule in settled.items()}
    return frame, CellRules(columns=settled, merge_spellings=rules.merge_spellings, settled=True)


def frame_like_training(spec: Spec, train: Any, other: Any) -> pl.DataFrame | None:
    """A job's population or test rows. A `Table` is refused if a column that the job reads was read otherwise than the
    training table's rules would have."""
    if not isinstance(other, Table):
        return None if other is None else as_frame(other)
    frame = as_frame(train)
    spec = match_columns(spec, frame.columns)
    _, rules = settle_rules(frame, spec, train.rules if isinstance(train, Table) else CellRules())
    used = [*_candidates(frame, spec), *columns_with_roles(spec), *columns_of_terms(spec)]
    return as_frame_like(other, rules, used=used, ignore=spec.ignore)


def scoring_rules(rules: CellRules, inputs: Sequence[Column]) -> CellRules:
    """A model's stored rules, with what its columns show beyond them."""
    columns, merge_spellings = dict(rules.columns), rules.merge_spellings
    for column in inputs:
        stored = rule = rules.rule_for(column.name) or ColumnRule(type=column.type)
        if column.type == "number" and not rules.settled:
            if "." not in rule.marks:
                rule = _doubting_points(rule, column)
            rule = _doubting_option(rule, column.usual_range[1] >= NEAR_THOUSAND)
        # Among codes such as 1 and 2, a reader that does not know the model takes the category None for a blank.
        if words := [text for text in column.categories if means_missing(text) and text not in rule.words]:
            rule = rule.changed(words=rule.words + words)
        if len(set(map(category_key, column.categories))) < len(set(map(category_of, column.categories))):
            merge_spellings = False
        if rule != stored:
            columns[column.name] = rule
    return CellRules(columns=columns, merge_spellings=merge_spellings, settled=rules.settled)


def _conventions(found: ConventionEvidence, others: list[ConventionEvidence]) -> Conventions:
    """None for dates that are left open, which are refused where they are read. A number such as 1.250 would not be."""
    try:
        return found.choose(others, declared=True)
    except InputError as error:
        if found.type == "date":
            return ()
        raise cell_error(REFUSED[TWO_WAYS], found.column, error.row or 1) from None


def _ruled_by_label(spec: Spec, rules: CellRules) -> Iterator[str]:
    """The columns in which a knock-out rule names a label that several codes share, and so means them all."""
    for name, wanted in (condition for each in spec.rules for condition in each.where.items()):
        if rule := rules.rule_for(name):
            shared = {category_key(label) for code, label in rule.bare_labels.items() if label != rule.labels[code]}
            if any(category_key(str(value)) in shared for value in (wanted if isinstance(wanted, list) else [wanted])):
                yield name


def _candidates(frame: pl.DataFrame, spec: Spec) -> list[str]:
    taken = columns_with_roles(spec)
    return spec.features or [name for name in frame.columns if name not in taken]


def _sized(rule: ColumnRule, sizes: Floats) -> ColumnRule:
    """What the size of a column's numbers says about a later cell that can be read two ways."""
    if not len(sizes := sizes[sizes > 0]):
        return rule
    reaches_thousands = bool(sizes.max() >= NEAR_THOUSAND)
    rule = rule.changed(
        doubts_points=reaches_thousands and "." not in rule.marks and not _has_three_decimals(sizes),
        refuses_percent=not (rule.declared or rule.percent_limit) and bool(np.median(sizes) > LARGEST_FRACTION),
    )
    return _doubting_option(rule, reaches_thousands)


def _has_three_decimals(sizes: Floats) -> bool:
    """Whether a plain export of such numbers has cells such as 1.250: some of them are small and finer than cents, or
    the column was rounded to three decimals."""
    sizes = sizes[sizes < 1 / _ROUNDING]
    finer_than = {places: ~np.isclose(sizes, sizes.round(places), rtol=_ROUNDING, atol=0) for places in (2, 3)}
    return bool(finer_than[2][sizes < 2 * NEAR_THOUSAND].any() or (finer_than[2].any() and not finer_than[3].any()))


def _doubting_points(rule: ColumnRule, column: Column) -> ColumnRule:
    """For an older model file, which read 1.250 with a decimal point whatever the column's size."""
    if abs(column.center) + _DEVIATIONS * column.scale < 2 * NEAR_THOUSAND:
        return rule
    # Its range reaches equally far beyond the least and the greatest value, so the sum has their decimals.
    if column.usual and _has_three_decimals(np.abs([round(sum(column.usual), 6)])):
        return rule
    # The point is a decimal one if the thousands would be out of range, and are further from the mean by their ratio.
    below = max(max(map(abs, column.usual_range)) / _THOUSAND, abs(column.center) / _THOUSAND**0.5)
    return rule.changed(doubts_points=True, doubts_below=below)


def _doubting_option(rule: ColumnRule, reaches_thousands: bool) -> ColumnRule:
    """The option `decimal` covers every column. In one of small numbers, a later 1.125 is more likely from a file with
    decimal points than over a thousand."""
    if reaches_thousands or rule.convention != "," or "." not in rule.marks:
        return rule
    return rule.changed(marks=",", doubts_points=True)
