"""Which columns become a model's inputs, and why the others do not."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairshift.errors import InputError, naming_table
from fairshift.evidence.eligibility import Facts, is_allowed, is_constant, old_decision, reason_to_leave_out
from fairshift.evidence.mismatch import check_same_scale
from fairshift.evidence.roles import POPULATION, TRAINING, columns_with_roles
from fairshift.features.aliases import Readings
from fairshift.features.column import Column, Kind, read_values
from fairshift.features.encoder import Encoder
from fairshift.features.levels import Factor
from fairshift.features.outliers import Outliers, find_outliers
from fairshift.features.rows import EncodedRows
from fairshift.features.values import Values, amounts_in, joined, numbers_in, take_values, word_counts
from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import (
    LEAST_REPEATS,
    CellRules,
    category_key,
    column_key,
    column_type,
    find_column,
    find_words,
    flags_as_numbers,
    holds_numbers,
    matching_columns,
    namesakes,
    shared_name,
)
from fairshift.wording import listing

# The solver holds a square matrix of this side.
_MAX_SLOTS = 6_000
# From here on a float no longer holds every whole number that a file may.
_LARGEST_AMOUNT = 1e15


def kind_of(series: pl.Series, spec: Spec, rules: CellRules | None = None) -> Kind:
    if series.name in spec.special_values and holds_numbers(series):
        return "number"
    declared = series.name in spec.categorical or series.name in spec.protected
    # A whole number that a float cannot hold is a code, as the reader takes it to be in a file.
    is_code = series.dtype.is_integer() and bool((series.cast(pl.Float64).abs() >= _LARGEST_AMOUNT).any())
    return "category" if declared or is_code else column_type(series, rules)


def read_amounts(series: pl.Series, spec: Spec, rules: CellRules | None = None) -> Floats:
    """A number column of the training data, with NaN for what is no amount: a blank, a word or a special value."""
    special = _special(series.name, spec, rules)
    numbers = numbers_in(read_values(series, "number", words=_words(series, None, rules), codes=special))
    return np.where(np.isin(numbers, special), np.nan, numbers)


def fit_inputs(
    frame: pl.DataFrame,
    spec: Spec,
    labelled: Ints,
    population: pl.DataFrame | None,
    facts: Facts,
    *,
    learn_from_everyone: bool,
    rules: CellRules,
    after_decision: Collection[str] = (),
) -> tuple[Encoder, EncodedRows, list[Caution], list[str]]:
    """An encoder, all rows of the frame encoded, a caution for each column that is not used as it stands, and the
    columns that were left out. `after_decision` are those that the population shows to follow from the old decision."""
    taken = columns_with_roles(spec)
    ignored = set(map(column_key, spec.ignore))
    taken |= {name for name in namesakes(frame.columns) if column_key(name) in ignored}
    names = spec.features or [name for name in frame.columns if name not in taken]
    for name in namesakes(names):
        raise shared_name(name, field=name.strip(), table=TRAINING)
    columns, kept, cautions = [], [], []
    # Sorted, so that the order of a file's columns has no effect on the model.
    for name in sorted(names, key=lambda name: (column_key(name), name)):
        given = _read_input(frame[name], spec, population, rules)
        seen = take_values(given.values, labelled)
        objections = [*facts.objections(name, given.values, given.special)]
        if name in after_decision:
            objections.append(old_decision(name))
        unusable = reason_to_leave_out(name, given.kind, seen, spec, rules)
        # An identifier goes with anything that the file was sorted by, and allow_inputs would not bring it back.
        is_identifier = unusable is not None and unusable.code == "identifier_column"
        if objections and not is_identifier and not is_allowed(objections[0], spec):
            unusable = objections[0].as_left_out()
        if unusable and unusable.code == "constant_column" and _varies_among_applicants(name, given, spec, population):
            unusable = None  # a knock-out, which no loan has because the old policy declined everyone who did
        if unusable:
            cautions.append(unusable)
            continue
        cautions += [each.as_used() for each in objections]
        everyone = given.values if spec.unlabelled == "unselected" else seen
        if population is not None:
            others = _read_population(name, given, population)
            check_same_scale(name, given.kind, seen, others, given.special)
            everyone = joined(seen, others)
        column, notes = fit_column(
            name,
            given.kind,
            everyone if learn_from_everyone else seen,
            everyone,
            # A guessed code with an effect of its own would break the promise of a monotone score.
            allow_codes=given.kind == "number" and name not in spec.directions,
            special=given.special,
            words=given.words,
            exact_spellings=rules.merge_spellings is False,
            labels=rule.labels if (rule := rules.rule_for(name)) else None,
            # A population file may hold the training rows again, so this many rows in both are enough in one.
            least_rows=LEAST_ROWS if population is None else 2 * LEAST_ROWS - 1,
        )
        if column.other_words:  # rare text such as 12o0 cannot be told from a slip, so scoring would refuse these rows
            with naming_table(TRAINING):
                column.read(frame[name])
        columns.append(column)
        kept.append(given.values)
        cautions += notes
        if is_constant(seen):
            message = f"Column {name!r} is the same in every labelled row, so they cannot show what it does."
            remedy = "If the old policy declined by it, keep that rule beside the model. Otherwise take it out."
            cautions.append(Caution(code="constant_column", message=message, remedy=remedy, column=name))
    encoder = Encoder(columns)
    _check(encoder, spec, cautions)
    return encoder, encoder.encode_values(kept), cautions, sorted(set(names) - set(encoder.names))


def fit_alone(series: pl.Series, spec: Spec, rules: CellRules, rows: Ints) -> tuple[Column, Values]:
    """Some rows of any column of the training data, and the column that they would make as an input."""
    given = _read_input(series, spec, None, rules)
    values = take_values(given.values, rows)
    return fit_column(series.name, given.kind, values, values, special=given.special, words=given.words)[0], values


def fit_column(
    name: str,
    kind: Kind,
    values: Values,
    everyone: Values,
    allow_codes: bool = True,
    *,
    special: Sequence[float] = (),
    words: Sequence[str] = (),
    exact_spellings: bool = False,
    labels: Mapping[str, str] | None = None,
    least_rows: int = LEAST_ROWS,
) -> tuple[Column, list[Caution]]:
    """Bounds come from `everyone`, or a cut-off on this column would put the declined out of range. A value is named
    only if `least_rows` of them have it."""
    to_learn = least_rows if values is everyone else LEAST_ROWS
    if isinstance(values, Factor):
        column = Column.of_categories(name, values, exact_spellings=exact_spellings, least_rows=to_learn, labels=labels)
        message = f"Column {name!r} keeps {len(column.categories)} values. The rarer ones are pooled, and not named."
        remedy = "Merge its values into fewer, meaningful ones."
        return column, [Caution(code="many_categories", message=message, remedy=remedy, column=name)] * column.has_other
    outliers = find_outliers(amounts_in(everyone, list(special)), allow_codes=allow_codes, least_rows=least_rows)
    common = {category_key(word) for word, rows in word_counts(everyone).items() if rows >= least_rows}
    common |= {category_key(word) for word, rows in word_counts(values).items() if rows >= to_learn}
    named = [word for word in words if category_key(word) in common]
    has_rare = len(named) < len(words)
    column = Column.of_numbers(name, kind, values, outliers, special, named, other_words=has_rare, least_rows=to_learn)
    return column, list(_about_numbers(column, outliers, special))


@dataclass(frozen=True, kw_only=True)
class _Input:
    """A column of the training data, and what it may hold beside amounts."""

    kind: Kind
    values: Values
    special: list[float]
    words: list[str]


def _read_input(series: pl.Series, spec: Spec, population: pl.DataFrame | None, rules: CellRules) -> _Input:
    kind, special = kind_of(series, spec, rules), _special(series.name, spec, rules)
    words = _words(series, population, rules) if kind == "number" else []
    return _Input(kind=kind, values=read_values(series, kind, words=words, codes=special), special=special, words=words)


def _varies_among_applicants(name: str, given: _Input, spec: Spec, population: pl.DataFrame | None) -> bool:
    if population is not None and matching_columns(population.columns, name):
        return not is_constant(_read_population(name, given, population))
    return population is None and spec.unlabelled == "unselected" and not is_constant(given.values)


def _special(name: str, spec: Spec, rules: CellRules | None) -> list[float]:
    rule = rules and rules.rule_for(name)
    return sorted({*spec.special_values.get(name, ()), *(rule.codes if rule else ())})


def _words(series: pl.Series, population: pl.DataFrame | None, rules: CellRules | None) -> list[str]:
    """The population adds a word only if it recurs there: once, it is more likely a slip or a shifted cell."""
    rule = rules and rules.rule_for(series.name)
    words = [*(rule.words if rule else ()), *find_words(series)]
    if population is not None:
        for name in matching_columns(population.columns, series.name):
            words += find_words(flags_as_numbers(population[name]), least_rows=LEAST_REPEATS)
    return list({category_key(word): word for word in reversed(words)}.values())


def _read_population(name: str, given: _Input, population: pl.DataFrame) -> Values:
    series = population[find_column(population.columns, name, field=name, table=POPULATION)]
    if given.kind == "number" and np.isin(amounts_in(given.values, given.special), (0, 1)).all():
        series = flags_as_numbers(series)
    with naming_table(POPULATION):
        values = read_values(series, given.kind, words=given.words, codes=given.special)
    if isinstance(values, Factor) and isinstance(given.values, Factor):
        return replace(values, texts=list(map(Readings(list(given.values.counts())).spelling, values.texts)))
    return values


def _about_numbers(column: Column, outliers: Outliers, special: Sequence[float]) -> Iterator[Caution]:
    if untrained := [*(f"{code:.15g}" for code in column.untrained_codes), *map(repr, column.untrained_words)]:
        yield Caution(
            code="untrained_special_value",
            message=f"Too few rows that the model learnt from have {', '.join(untrained)} in column {column.name!r}. "
            "Such a cell will count as the average applicant's value does, neither for nor against.",
            remedy="Check how it is written. If such rows are usual, train with some of them.",
            column=column.name,
        )
    if column.other_words:
        yield Caution(
            code="rare_words",
            message=f"Column {column.name!r} is read as numbers, but a few cells hold a word that too few rows share "
            "for the model to name it. They were read as blanks. So is any unknown word at scoring, with a warning.",
            remedy="If the word only means that the value is not known, say so with the read option missing.",
            column=column.name,
        )
    if words := [word for word in column.words if word not in column.untrained_words]:
        yield Caution(
            code="number_words",
            message=f"Column {column.name!r} is read as numbers, but some cells hold {listing(words)}. Each word is "
            "kept apart from a blank, and has an effect of its own.",
            remedy="If a word only means that the value is not known, say so with the read option missing.",
            column=column.name,
        )
    if guessed := [code for code in column.codes if code not in (*special, *column.untrained_codes)]:
        codes = ", ".join(f"{code:.15g}" for code in guessed)
        yield Caution(
            code="likely_code",
            message=f"In column {column.name!r}, {codes} stands far from the other values in several rows, as a code "
            "would. It was given an effect of its own, and not read as an amount.",
            remedy="If it is a code, add it to special_values. If it means that the value is not known, say so with "
            "the read option missing.",
            column=column.name,
        )
    if outliers.wild_rows:
        yield Caution(
            code="wild_values",
            message=f"Column {column.name!r} has a value far beyond all the others in {outliers.wild_rows:,} of its "
            "rows. Such values were held at a bound near the usual range.",
            remedy="Check them for typing errors, other units or codes.",
            column=column.name,
        )


def _check(encoder: Encoder, spec: Spec, cautions: list[Caution]) -> None:
    if not encoder.columns:
        reasons = "".join(f" {caution.message}" for caution in cautions[:3])
        message = f"No column is left to learn from.{reasons} Add columns beside the label and the protected ones."
        raise InputError("no_features", message, field="features")
    if encoder.width > _MAX_SLOTS:
        remedy = "Name fewer columns" if spec.features else "List the columns that matter in features"
        message = f"The columns and their categories make {encoder.width} inputs; the most is {_MAX_SLOTS}. {remedy}."
        raise InputError("too_many_features", message, field="features")
    ordered = {column.name for column in encoder.columns if column.type != "category"}
    for name in spec.directions.keys() - ordered:
        message = f"monotone names {name!r}, which is not a number or date among the model's inputs. Take it out."
        raise InputError("invalid_spec", message, field="monotone")
    numbers = {column.name for column in encoder.columns if column.type == "number"}
    for name in sorted(spec.special_values.keys() - numbers):
        why = "does not hold numbers" if name in encoder.names else "is not among the model's inputs"
        raise InputError(
            "invalid_spec", f"special_values names {name!r}, which {why}. Take it out.", field="special_values"
        )
