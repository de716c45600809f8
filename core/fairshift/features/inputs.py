"""Which columns become a model's inputs, and why the others do not."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.features.column import MAX_CATEGORIES, Column, Kind, Values, read_values, take_values
from fairshift.features.encoder import Encoder
from fairshift.features.levels import Factor
from fairshift.features.outliers import Outliers, find_outliers
from fairshift.features.roles import POPULATION, columns_with_roles
from fairshift.features.rows import EncodedRows
from fairshift.features.scale import check_same_scale
from fairshift.numerics.arrays import Floats, Ints
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import column_key, column_type, find_column

# The solver holds a square matrix of this side.
_MAX_SLOTS = 6_000
# With no more values than this, a column in which none repeats may be an input all the same.
_FEW = 20
# Whole numbers that never repeat are serial numbers if amounts of that range would have repeated this often.
_EXPECTED_REPEATS = 10
# From here on a float no longer holds every whole number that a file may.
_LARGEST_AMOUNT = 1e15
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|ssn|index|row|unnamed\W*\d*)$|^id[\W_])|[a-z](Id|ID)$")


def kind_of(series: pl.Series, spec: Spec) -> Kind:
    declared = series.name in spec.categorical or series.name in spec.protected
    # A whole number that a float cannot hold is a code, as the reader takes it to be in a file.
    is_code = series.dtype.is_integer() and bool((series.cast(pl.Float64).abs() >= _LARGEST_AMOUNT).any())
    return "category" if declared or is_code else column_type(series)


def fit_inputs(
    frame: pl.DataFrame, spec: Spec, labelled: Ints, population: pl.DataFrame | None, *, learn_from_everyone: bool
) -> tuple[Encoder, EncodedRows, list[Caution]]:
    """An encoder, all rows of the frame encoded, and a caution for each column that is not used as it stands."""
    taken = columns_with_roles(spec)
    names = spec.features or [name for name in frame.columns if name not in taken]
    columns, kept, cautions = [], [], []
    # Sorted, so that the order of a file's columns has no effect on the model.
    for name in sorted(names, key=lambda name: (column_key(name), name)):
        kind = kind_of(frame[name], spec)
        values = read_values(frame[name], kind)
        seen = take_values(values, labelled)
        if caution := _unusable(name, kind, seen, asked_for=spec.features is not None or name in spec.directions):
            cautions.append(caution)
            continue
        everyone = values if spec.unlabelled == "unselected" else seen
        if population is not None:
            with naming_table(POPULATION):
                found = find_column(population.columns, name, field=name, table=POPULATION)
                others = read_values(population[found], kind)
            check_same_scale(name, kind, seen, others)
            everyone = _joined(seen, others)
        # A code with an effect of its own would break the promise of a monotone score.
        allow_codes = kind == "number" and name not in spec.directions
        column, notes = fit_column(name, kind, everyone if learn_from_everyone else seen, everyone, allow_codes)
        columns.append(column)
        kept.append(values)
        cautions += notes
    encoder = Encoder(columns)
    _check(encoder, spec, cautions)
    return encoder, encoder.encode_values(kept), cautions


def fit_column(
    name: str, kind: Kind, values: Values, everyone: Values, allow_codes: bool = True
) -> tuple[Column, list[Caution]]:
    """Bounds come from `everyone`, or a cut-off on this column would put the declined out of range."""
    if isinstance(values, Factor):
        column = Column.of_categories(name, values)
        message = f"Column {name!r} has more than {MAX_CATEGORIES} values. The rarest are treated as one."
        remedy = "Merge its values into fewer, meaningful ones."
        return column, [Caution(code="many_categories", message=message, remedy=remedy, column=name)] * column.has_other
    assert not isinstance(everyone, Factor)
    outliers = find_outliers(everyone[~np.isnan(everyone)], allow_codes=allow_codes)
    column = Column.of_numbers(name, kind, values, outliers)
    return column, list(_about_outliers(column, outliers))


@contextmanager
def naming_table(table: str) -> Iterator[None]:
    """Say which of a job's tables a bad cell is in."""
    try:
        yield
    except InputError as error:
        if error.row is None:
            raise
        raise InputError(error.code, f"In {table}: {error.message}", field=error.field, row=error.row) from None


def _joined(first: Values, second: Values) -> Values:
    if isinstance(first, Factor) and isinstance(second, Factor):
        return first.followed_by(second)
    return np.append(np.asarray(first), np.asarray(second))


def _about_outliers(column: Column, outliers: Outliers) -> Iterator[Caution]:
    if column.codes:
        codes = ", ".join(f"{code:.15g}" for code in column.codes)
        yield Caution(
            code="likely_code",
            message=f"In column {column.name!r}, {codes} stands far from the other values in several rows, as a code "
            "would. It was given an effect of its own, and not read as an amount.",
            remedy="If it means that the value is not known, say so with the read option missing.",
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
        message = (
            f"The columns and their categories make {encoder.width} inputs; the most is {_MAX_SLOTS}. List the "
            "columns that matter in features."
        )
        raise InputError("too_many_features", message, field="features")
    ordered = {column.name for column in encoder.columns if column.type != "category"}
    for name in spec.directions.keys() - ordered:
        message = f"monotone names {name!r}, which is not a number or date among the model's inputs. Take it out."
        raise InputError("invalid_spec", message, field="monotone")


def _unusable(name: str, kind: Kind, values: Values, *, asked_for: bool) -> Caution | None:
    if isinstance(values, Factor):
        counts = list(values.counts().values())
        distinct, complete = len(counts), sum(counts) == len(values.index)
        names_rows = distinct > _FEW and sum(count for count in counts if count <= 2) > sum(counts) / 2
    else:
        present = values[~np.isnan(values)]
        distinct, complete = len(present) and 1 + bool(np.ptp(present)), len(present) == len(values)
        names_rows = kind == "number" and not asked_for and _numbers_rows(name, present)
    if names_rows:
        return Caution(
            code="identifier_column",
            message=f"Column {name!r} looks like an identifier or free text, so it was left out.",
            remedy="Put it in ignore. If it is a real number input, list it in features.",
            column=name,
        )
    if distinct == 0 or (distinct == 1 and complete):
        message = f"Column {name!r} is the same in every labelled row, so it was left out."
        return Caution(code="constant_column", message=message, remedy="Put it in ignore.", column=name)
    return None


def _numbers_rows(name: str, numbers: Floats) -> bool:
    """Whole numbers that never repeat, where an amount of that range would have, or under an identifier's name."""
    if len(numbers) <= _FEW or (numbers != np.rint(numbers)).any() or len(np.unique(numbers[:_FEW])) < _FEW:
        return False
    if len(np.unique(numbers)) < len(numbers):
        return False
    expected_repeats = len(numbers) ** 2 / (2 * np.ptp(numbers))
    return bool(expected_repeats > _EXPECTED_REPEATS or _ID_NAME.search(name))
