"""Inputs that give away the label, a protected column or the old policy's decision."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairshift.features.samples import TrainingData
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Floats, Ints, at_most, divide, sums

# A column gives another away when it removes this share of the errors of always guessing the commonest value.
_GIVES_AWAY = 0.9
# So strong a tie shows on this many rows.
_ROWS_TO_CHECK = 5_000
# Numbers are cut into up to this many ranges, of at least this many rows, so that a range does not predict itself.
_MOST_BINS, _ROWS_PER_BIN = 100, 20
# A copy may hold on a part of the rows only, as an applicant's sex does where the application is not joint. That part
# must have this share of the rows, and this many outside its largest group, or chance could find one.
_LEAST_PART, _LEAST_OTHERS = 0.25, 20
# A value belongs to one group if that has this share of its rows.
_PURE = 0.95
# A number with no more values than this is a code. The tails of any other may be pure without its being a copy.
_MOST_CODES = 20
# Every kind of copy has a mean square contingency well above this, and nearly every other column is below it.
_LEAST_CONTINGENCY = 0.1


@dataclass(frozen=True, kw_only=True)
class Leak:
    column: str
    of: str
    """The label, or a protected or monitored attribute."""
    share: float = 1.0
    """Of the rows that know the attribute, those on which the column gives it away."""
    group: str | None = None
    """Given where the column only tells this group from the others."""


def leaks(data: TrainingData) -> Iterator[Leak]:
    """Each input that all but copies the label or an attribute, under whatever name and coding."""
    train = data.train.take(_some(len(data.train)))
    strata = Strata.fit(data.encoder, train.rows, bins=int(np.clip(len(train) // _ROWS_PER_BIN, 2, _MOST_BINS)))
    assert train.attributes is not None
    for place, name in enumerate(data.encoder.names):
        codes, edges = strata.of(train.rows, place), strata.edges[place]
        if _gives_away(_table(codes, train.labels.astype(np.int64))):
            yield Leak(column=name, of=data.spec.label)
        ranges = 0 if edges is None or len(edges) < _MOST_CODES else len(edges) + 1
        for attribute, levels in zip(data.groups.attributes, train.attributes.T, strict=True):
            known = levels >= 0
            if not known.any() or not _are_associated(table := _table(codes[known], levels[known])):
                continue
            if share := _share_given_away(table, ranges):
                yield Leak(column=name, of=attribute.name, share=share)
            elif (level := _group_given_away(table)) is not None:
                yield Leak(column=name, of=attribute.name, group=attribute.levels.names[level])


def set_by_old_decision(data: TrainingData) -> Iterator[str]:
    """Inputs that are the old decision itself, or filled in only after it, as a loan's rate is.

    An amount that the old policy cut on predicts its decision too, and is a proper input. So only a number's being
    blank or a code counts, or its having just two values.
    """
    if data.population is None or data.old_decisions is None:
        return
    some = _some(len(data.population))
    rows, approved = data.population.rows.take(some), data.old_decisions.approved[some].astype(np.int64)
    for place, name in enumerate(data.encoder.names):
        codes = rows.slots[:, place] - data.encoder.starts[place]
        if data.encoder.columns[place].type == "category":
            codes = codes if len(np.unique(codes)) == 2 else rows.slots[:, place] == data.encoder.missing_slot(place)
        elif len(distinct := np.unique(rows.values[:, place])) == 2 and not codes.any():
            codes = rows.values[:, place] == distinct[0]
        if _gives_away(_table(codes.astype(np.int64), approved)):
            yield name


def _some(rows: int) -> Ints:
    return at_most(np.arange(rows), _ROWS_TO_CHECK, np.random.default_rng(0))


def _table(codes: Ints, target: Ints) -> Floats:
    """Entry (stratum, value): the rows that have both."""
    width, values = int(codes.max()) + 1, int(target.max()) + 1
    return sums(codes * values + target, None, width * values).reshape(width, values)


def _gives_away(table: Floats, least_others: int = 0) -> bool:
    # A stratum of one row predicts itself, so it counts as a miss.
    errors, blind = table.sum() - table.max(1)[table.sum(1) > 1].sum(), table.sum() - table.sum(0).max()
    return bool(errors < (1 - _GIVES_AWAY) * blind and blind >= least_others)


def _are_associated(table: Floats) -> bool:
    return bool(divide(table**2, np.outer(table.sum(1), table.sum(0))).sum() - 1 > _LEAST_CONTINGENCY)


def _share_given_away(table: Floats, ranges: int) -> float:
    """The largest share of the rows on which the strata give the group away: all of them, or all but one group's, with
    or without the strata that mix the groups. The first `ranges` strata are an amount's, and stay or go together."""
    if _gives_away(table):
        return 1.0
    largest = 0.0
    for left_out in [[], *([level] for level in range(table.shape[1]))]:
        rest = np.delete(table, np.array(left_out, int), axis=1)
        if rest.shape[1] < 2:
            continue
        pure = (rest.max(1) >= _PURE * rest.sum(1)) & (rest.sum(1) >= _ROWS_PER_BIN)
        pure[:ranges] = True
        for part in rest, rest[pure]:
            if part.sum() >= _LEAST_PART * table.sum() and _gives_away(part, _LEAST_OTHERS):
                largest = max(largest, float(part.sum() / table.sum()))
    return largest


def _group_given_away(table: Floats) -> int | None:
    against_rest = (np.column_stack([own, table.sum(1) - own]) for own in table.T)
    return next((level for level, each in enumerate(against_rest) if _gives_away(each, _LEAST_OTHERS)), None)
