"""A population file whose column has another name, coding or unit than in the training data."""

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence.attributes import MAX_VALUES, Attribute, has_column
from fairshift.features.aliases import find_aliases
from fairshift.features.characteristics import characteristic_of, words_of
from fairshift.features.levels import UNSEEN, Factor, Levels
from fairshift.features.values import Kind, Values, amounts_in, column_in
from fairshift.tables import FLAG_NUMBERS, category_key
from fairshift.wording import say

# Words that leave a name's meaning as it is: `region_code` is the region, but `vehicle_age` is not the age.
_FILLERS = frozenset(
    {"applicant", "borrower", "customer", "client", "code", "cd", "id", "name", "desc", "group", "band", "category"}
)
_OTHER_PERSONS = frozenset({"co", "spouse", "partner", "child", "dependant", "dependent", "guarantor", "officer"})
# Two columns have the same values if this share of one's rows has a value of the other's.
_SAME_VALUES = 0.9
# With fewer rows, a range or a set of categories can be narrow by chance.
_LEAST_ROWS = 50
# The training rows were selected from the population, so its range must hold most of them, however strict the policy.
_LEAST_TRAINING_COVERED = 0.1
# Even a strict policy approves more of the population than this.
LEAST_POPULATION_COVERED = 0.01


def check_in_population(attribute: Attribute, train: pl.DataFrame, population: pl.DataFrame) -> None:
    """Raise InputError if the population has this recorded attribute otherwise than the training data does.

    Taken for absent, it would turn a verdict that the file can settle into a conditional one.
    """
    if not attribute.is_in(population):
        _refuse_renamed(attribute, train, population)
    elif not attribute.edges:
        _refuse_recoded(attribute, train, population)


def _refuse_renamed(attribute: Attribute, train: pl.DataFrame, population: pl.DataFrame) -> None:
    own = _column(train, attribute.name)
    kind = characteristic_of(attribute.name, dict.fromkeys(attribute.levels.names, 1))
    for column in population:
        # A column that training has too is that other column, such as a co-applicant's sex, unless the two are one.
        if has_column(train, column.name) and not _are_one(own, _column(train, column.name)):
            continue
        if _OTHER_PERSONS.intersection(words_of(column.name)).difference(words_of(attribute.name)):
            continue
        if not attribute.edges and column.n_unique() > MAX_VALUES:
            continue
        counts = {} if attribute.edges else Factor.of(column).counts
        other = characteristic_of(column.name, counts)
        is_alike = kind is not None and other is not None and kind[0] == other[0]
        has_values = _has_values(attribute.levels, counts)
        if is_alike or _is_named_alike(attribute.name, column.name) or (has_values and _are_telling(counts)):
            recode = [] if has_values or attribute.edges else attribute.levels.names
            raise InputError("renamed_column", field="population", name=attribute.name, other=column.name, held=recode)


def _refuse_recoded(attribute: Attribute, train: pl.DataFrame, population: pl.DataFrame) -> None:
    """Its M and F would otherwise be two more groups beside male and female."""
    own, other = (Factor.of(_column(frame, attribute.name)).counts for frame in (train, population))
    known = {attribute.levels.code(name) for name in own}
    if sum(rows for name, rows in other.items() if attribute.levels.code(name) not in known) > sum(other.values()) / 2:
        raise InputError("unseen_group.recoded", field="population", name=attribute.name)


def _column(frame: pl.DataFrame, name: str) -> pl.Series:
    return column_in(frame, name, field="protected", table="the job's tables")


def _are_one(first: pl.Series, second: pl.Series) -> bool:
    pairs = pl.DataFrame([first.alias("first"), second.alias("second")])
    return first.n_unique() == second.n_unique() == pairs.n_unique()


def _is_named_alike(name: str, other: str) -> bool:
    words, others = (set(words_of(each)) - _FILLERS for each in (name, other))
    return bool(words) and words == others


def _has_values(levels: Levels, counts: dict[str, int]) -> bool:
    known = [rows for text, rows in counts.items() if levels.code(text) >= 0]
    return len(known) > 1 and sum(known) >= _SAME_VALUES * sum(counts.values())


def _are_telling(counts: dict[str, int]) -> bool:
    """Any flag has 0 and 1, or yes and no, and any code 1, 2 and 3."""
    return any(not text.isdigit() and category_key(text) not in FLAG_NUMBERS for text in counts)


def check_same_scale(name: str, kind: Kind, train: Values, population: Values, special: list[float]) -> None:
    """A date is exempt, because the population may well come from a later period."""
    if isinstance(train, Factor) and isinstance(population, Factor):
        counts = train.counts
        codes = Levels(list(counts), aliases=find_aliases(counts)).codes(population)
        known, unseen = (codes >= 0).sum(), (codes == UNSEEN).sum()
        if unseen >= _LEAST_ROWS and known < LEAST_POPULATION_COVERED * unseen:
            raise unlike_population(say("unlike.categories", name=name), name)
    elif kind == "number":
        own, other = amounts_in(train, special), amounts_in(population, special)
        if min(len(own), len(other)) >= _LEAST_ROWS and (
            _share_within(own, other) < _LEAST_TRAINING_COVERED or _share_within(other, own) < LEAST_POPULATION_COVERED
        ):
            raise unlike_population(say("unlike.numbers", name=name), name)


def unlike_population(reason: str, column: str | None = None) -> InputError:
    return InputError("population_unlike_training", field="population", reason=reason, name=column)


def _share_within(numbers: np.ndarray, others: np.ndarray) -> float:
    return float(((numbers >= others.min()) & (numbers <= others.max())).mean())
