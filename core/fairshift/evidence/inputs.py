"""Which columns become a model's inputs, and why the others do not."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from fairshift.errors import InputError, naming_table
from fairshift.evidence.eligibility import Facts, is_allowed, is_constant, reason_to_leave_out, siblings_of_chances
from fairshift.evidence.mismatch import check_same_scale
from fairshift.evidence.roles import POPULATION, TRAINING, columns_of_terms, columns_with_roles
from fairshift.features.aliases import Readings, find_aliases
from fairshift.features.column import FURTHEST, Column
from fairshift.features.encoder import ColumnEncoder, Encoder
from fairshift.features.levels import MISSING, UNSEEN, Factor, Levels
from fairshift.features.outliers import Outliers, find_outliers
from fairshift.features.rows import EncodedRows
from fairshift.features.values import (
    Kind,
    Values,
    amounts_in,
    column_in,
    joined,
    numbers_in,
    read_values,
    take_values,
    value_text,
    word_counts,
)
from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.disclosure import LEAST_ROWS, ROUNDING_ERROR, coded_ends, roundest_day, roundest_number
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import (
    FLAG_NUMBERS,
    LEAST_REPEATS,
    CellRules,
    category_key,
    column_key,
    column_type,
    days_of,
    find_words,
    flags_as_numbers,
    holds_numbers,
    matching_columns,
    namesakes,
    shared_name,
)
from fairshift.tables.rules import ColumnRule

# The solver holds a square matrix of this side.
_MAX_SLOTS = 6_000
# From here on a float no longer holds every whole number that a file may.
_LARGEST_AMOUNT = 1e15
# Each category is a coefficient. Rarer ones than these have too few rows to estimate one.
_MAX_CATEGORIES = 250
# The first and the last date move inward by up to this share of their distance, to become round.
_DATE_PLAY = 0.02


def kind_of(series: pl.Series, spec: Spec, rules: CellRules) -> Kind:
    if series.name in spec.special_values and holds_numbers(series):
        return "number"
    declared = series.name in spec.categorical or series.name in spec.protected
    # A whole number that a float cannot hold is a code, as the reader takes it to be in a file.
    ends = (series.min(), series.max()) if series.dtype.is_integer() else ()
    is_code = any(isinstance(end, int) and abs(end) >= _LARGEST_AMOUNT for end in ends)
    return "category" if declared or is_code else column_type(series, rules)


def read_amounts(series: pl.Series, spec: Spec, rules: CellRules) -> Floats:
    """A number column of the training data, with NaN for what is no amount: a blank, a word or a special value."""
    given = _Candidate(series, "number", spec, rules)
    numbers = numbers_in(given.values)
    return np.where(np.isin(numbers, given.special), np.nan, numbers)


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
    columns, kept, cautions, directions = [], [], [], spec.directions
    siblings = siblings_of_chances(frame, spec)
    # Sorted, so that the order of a file's columns has no effect on the model.
    for name in sorted(names, key=lambda name: (column_key(name), name)):
        given = _Candidate(frame[name], kind_of(frame[name], spec, rules), spec, rules, population)
        seen = take_values(given.values, labelled)
        everyone = given.values if spec.unlabelled == "unselected" else seen
        objections = [*facts.objections(name, given.values, given.special, is_late=name in after_decision)]
        if name in siblings:
            objections = [siblings[name], *(each for each in objections if each.code != siblings[name].code)]
        if name == spec.incumbent_score:  # it is named as what the old decisions were made with
            objections = [each for each in objections if each.code != "old_decision_input"]
        unusable = reason_to_leave_out(name, given.kind, seen, spec, rules)
        # An identifier goes with anything that the file was sorted by, and allow_inputs would not bring it back.
        is_identifier = unusable is not None and unusable.code == "identifier_column"
        if objections and not is_identifier and not is_allowed(name, objections[0], spec):
            unusable = objections[0].caution(name, is_used=False)
        if unusable and unusable.code == "constant_column" and given.varies_among(everyone, population):
            unusable = None  # a knock-out, which no loan has because the old policy declined everyone who did
        if unusable:
            cautions.append(unusable)
            continue
        if population is not None:
            check_same_scale(name, given.kind, seen, others := given.read_in(population), given.special)
            everyone = joined(seen, others)
        column, notes = given.fit(
            everyone if learn_from_everyone else seen,
            everyone,
            rules,
            # A guessed code with an effect of its own would break the promise of a monotone score.
            allow_codes=name not in directions,
            # A population file may hold the training rows again, so this many rows in both are enough in one.
            least_rows=LEAST_ROWS if population is None else 2 * LEAST_ROWS - 1,
        )
        if column.other_words:  # rare text such as 12o0 cannot be told from a slip, so scoring would refuse these rows
            with naming_table(TRAINING):
                ColumnEncoder(column).read(frame[name])
        columns.append(column)
        kept.append(given.values)
        cautions += [*(each.caution(name, is_used=True) for each in objections), *notes]
        if is_constant(seen):
            cautions.append(Caution.of("constant_column.kept", column=name))
    encoder = Encoder(columns)
    _check(encoder, spec, cautions)
    return encoder, encoder.encode_values(kept), cautions, sorted(set(names) - set(encoder.names))


def fit_alone(series: pl.Series, spec: Spec, rules: CellRules, rows: Ints) -> tuple[Column, Values]:
    """Some rows of any column of the training data, and the column that they would make as an input."""
    given = _Candidate(series, kind_of(series, spec, rules), spec, rules)
    values = take_values(given.values, rows)
    return given.fit(values, values, CellRules())[0], values


def fit_as_given(series: pl.Series, spec: Spec, rules: CellRules, as_input: Column | None) -> Column:
    """A column for a rule or an amount of money, to which no number is a code unless it was declared one."""
    kind = column_type(series, rules) if series.name in spec.protected else kind_of(series, spec, rules)
    given = _Candidate(series, kind, spec, rules)
    column = as_input if as_input and kind != "category" else given.fit(given.values, given.values, rules)[0]
    return column.model_copy(update={"codes": given.special if kind == "number" else []})


class _Candidate:
    """A column of the training data, read as an input: its values, and what it may hold beside amounts."""

    def __init__(
        self, series: pl.Series, kind: Kind, spec: Spec, rules: CellRules, population: pl.DataFrame | None = None
    ) -> None:
        self.name, self.kind = series.name, kind
        rule = rules.rule_for(self.name) or ColumnRule(type=self.kind)
        named = spec.special_values.get(self.name, [])
        if kind != "category" and any(isinstance(each, date) != (kind == "date") for each in named):
            raise InputError("invalid_spec.special_of_other_type", field="special_values", name=self.name, type=kind)
        self.special = sorted({*(days_of(each) if isinstance(each, date) else each for each in named), *rule.codes})
        self.words = _words(series, rule, population) if self.kind == "number" else []
        self.values = read_values(series, self.kind, self.words, self.special)

    def read_in(self, population: pl.DataFrame) -> Values:
        series = column_in(population, self.name, field=self.name, table=POPULATION)
        if self.kind == "number" and np.isin(amounts_in(self.values, self.special), (0, 1)).all():
            series = flags_as_numbers(series)
        with naming_table(POPULATION):
            values = read_values(series, self.kind, self.words, self.special)
        if isinstance(values, Factor) and isinstance(self.values, Factor):
            return replace(values, texts=list(map(Readings(list(self.values.counts)).spelling, values.texts)))
        return values

    def varies_among(self, applicants: Values, population: pl.DataFrame | None) -> bool:
        """Among the population if there is one, and else among these applicants of the training data."""
        if population is None:
            return not is_constant(applicants)
        return bool(matching_columns(population.columns, self.name)) and not is_constant(self.read_in(population))

    def fit(
        self, values: Values, everyone: Values, rules: CellRules, allow_codes: bool = True, least_rows: int = LEAST_ROWS
    ) -> tuple[Column, list[Caution]]:
        """Bounds come from `everyone`, or a cut-off on this column would put the declined out of range. A value is
        named only if `least_rows` of them have it."""
        to_learn = least_rows if values is everyone else LEAST_ROWS
        if isinstance(values, Factor):
            column = _category_column(self.name, values, rules, to_learn)
            kept = len(column.categories)
            return column, [Caution.of("many_categories", column=self.name, kept=kept)] if column.has_other else []
        amounts, are_days = amounts_in(everyone, self.special), self.kind == "date"
        outliers = find_outliers(amounts, are_days=are_days, allow_codes=allow_codes, least_rows=least_rows)
        common = {category_key(word) for word, rows in word_counts(everyone).items() if rows >= least_rows}
        common |= {category_key(word) for word, rows in word_counts(values).items() if rows >= to_learn}
        named = [word for word in self.words if category_key(word) in common]
        column = self._number_column(values, outliers, named, to_learn)
        return column, list(_about_numbers(column, outliers, self.special))

    def _number_column(self, values: Values, outliers: Outliers, words: list[str], least_rows: int) -> Column:
        """The special values, `words` and the outliers' codes get their slots whether or not `values` has them."""
        numbers, present = numbers_in(values), amounts_in(values, self.special)
        guessed = [] if np.isin(present, outliers.codes).all() else outliers.codes
        codes = np.unique(np.append(guessed, self.special)).tolist()
        amounts = present[~np.isin(present, guessed)]
        if np.count_nonzero(outside := (amounts < outliers.usual[0]) | (amounts > outliers.usual[1])) < LEAST_ROWS:
            amounts = amounts[~outside]
        amounts = np.clip(amounts, outliers.low, outliers.high)
        if len(amounts) < LEAST_ROWS:  # an amount can have no effect, and any one will do for the centre
            center, scale, bounds = 0.0, 1.0, (0.0, 0.0)
        else:
            center, scale = _centre_and_scale(amounts, outliers)
            # Every future date lies beyond the training range, and a trend in time must not run on for ever.
            bounds = _round_dates(amounts) if self.kind == "date" else (outliers.low, outliers.high)
        with np.errstate(over="ignore"):
            low, high = np.clip((np.array(bounds) - center) / scale, -FURTHEST, FURTHEST)
        is_flag = self.kind == "number" and len(present) and np.isin(present, (0, 1)).all()
        rows_of = {category_key(word): rows for word, rows in word_counts(values).items()}
        word_rows = {word: rows_of.get(category_key(word), 0) for word in sorted(words, key=category_key)}
        found, counts = np.unique(numbers[np.isin(numbers, codes)], return_counts=True)
        return Column(
            name=self.name,
            type=self.kind,
            has_missing=np.count_nonzero(np.isnan(numbers)) - sum(word_rows.values()) >= least_rows,
            center=center,
            scale=scale,
            low=low,
            high=high,
            usual=outliers.usual if self.kind == "number" else None,
            codes=codes,
            words=list(word_rows),
            untrained_codes=np.setdiff1d(codes, found[counts >= least_rows]).tolist(),
            untrained_words=[word for word, rows in word_rows.items() if rows < least_rows],
            other_words=len(words) < len(self.words),
            aliases={word: number for word, number in FLAG_NUMBERS.items() if is_flag and word != number},
        )


def _category_column(name: str, values: Factor, rules: CellRules, least_rows: int) -> Column:
    """A category with fewer rows than `least_rows` gets no slot of its own."""
    exact, rule = rules.merge_spellings is False, rules.rule_for(name)
    values = replace(values, declared=values.declared or exact)
    counts = values.counts
    # A category's place reaches the trees, which sample slots, so it must not depend on what it is called.
    codes, rows = np.unique(values.codes(), return_index=True)
    first_row = dict(zip(counts, rows[codes >= 0], strict=True))
    ranked = sorted(counts, key=lambda text: (-counts[text], first_row[text]))[:_MAX_CATEGORIES]
    kept = [text for text in ranked if counts[text] >= least_rows]
    aliases = find_aliases(kept, rule.labels if rule else None)
    codes = Levels(kept, aliases=aliases, exact=exact).codes(values)
    return Column(
        name=name,
        type="category",
        has_missing=np.count_nonzero(codes == MISSING) >= least_rows,
        categories=kept,
        has_other=np.count_nonzero(codes == UNSEEN) >= least_rows,
        aliases=aliases,
        exact_spellings=exact,
    )


def _centre_and_scale(amounts: Floats, outliers: Outliers) -> tuple[float, float]:
    """Where all but a few rows have one amount, their mean would give the others away."""
    least, most = coded_ends(amounts)
    if least == most:
        reach = outliers.high / 2 - outliers.low / 2
        return least, roundest_number(reach / 2, reach) or 1.0
    size = float(np.abs(amounts).max())  # dividing first keeps squares of huge numbers finite
    return float((amounts / size).mean()) * size, float((amounts / size).std()) * size


def _round_dates(days: Floats) -> tuple[float, float]:
    """A first and a last day that are nobody's own, such as the date of birth of the oldest applicant."""
    first, last = coded_ends(days)
    play = max(_DATE_PLAY * (last - first), 1)
    if np.count_nonzero(days == first) < LEAST_ROWS:
        first = roundest_day(first - ROUNDING_ERROR, first + play)
    if np.count_nonzero(days == last) < LEAST_ROWS:
        last = roundest_day(last - play, last)
    return min(first, last), last


def _words(series: pl.Series, rule: ColumnRule, population: pl.DataFrame | None) -> list[str]:
    """The population adds a word only if it recurs there: once, it is more likely a slip or a shifted cell."""
    words = [*rule.words, *find_words(series)]
    if population is not None:
        for name in matching_columns(population.columns, series.name):
            words += find_words(flags_as_numbers(population[name]), least_rows=LEAST_REPEATS)
    return list({category_key(word): word for word in reversed(words)}.values())


def _about_numbers(column: Column, outliers: Outliers, special: list[float]) -> Iterator[Caution]:
    def texts(codes: list[float]) -> list[str]:
        return [value_text(column.shown(code)) for code in codes]

    if untrained := [*texts(column.untrained_codes), *map(repr, column.untrained_words)]:
        yield Caution.of("untrained_special_value", column=column.name, untrained=untrained)
    if column.other_words:
        yield Caution.of("rare_words", column=column.name)
    if words := [word for word in column.words if word not in column.untrained_words]:
        yield Caution.of("number_words.input", column=column.name, words=words)
    if guessed := sorted(set(column.codes) - {*special, *column.untrained_codes}):
        yield Caution.of("likely_code", column=column.name, codes=texts(guessed))
    if outliers.codes_as_amounts:
        yield Caution.of("likely_code.held", column=column.name, codes=texts(outliers.codes_as_amounts))
    if outliers.wild_rows:
        yield Caution.of("wild_values", column=column.name, rows=outliers.wild_rows)


def _check(encoder: Encoder, spec: Spec, cautions: list[Caution]) -> None:
    if not encoder.columns:
        raise InputError("no_features", field="features", reasons=cautions)
    if (width := encoder.width) > _MAX_SLOTS:
        raise InputError("too_many_features", field="features", width=width, most=_MAX_SLOTS, named=spec.features)
    kinds = {column.name: column.type for column in encoder.columns}
    for name in spec.directions:
        if kinds.get(name) not in ("number", "date"):
            raise InputError("invalid_spec.not_ordered", field="monotone", name=name)
    for name in sorted(spec.special_values.keys() - (set(columns_of_terms(spec)) - kinds.keys())):
        if kinds.get(name) not in ("number", "date"):
            raise InputError("invalid_spec.not_numbers", field="special_values", name=name, is_input=name in kinds)
