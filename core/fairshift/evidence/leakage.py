"""Whether one column gives away another: the outcome, a protected attribute or the old policy's decision."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, xlogy

from fairshift.features.characteristics import words_of
from fairshift.features.levels import Factor
from fairshift.features.values import Values, Worded, numbers_in
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, sums

# A column gives another away when it removes this share of the errors of always guessing the commonest value.
_GIVES_AWAY = 0.9
# In a tiny file some column does that by chance. A perfect copy passes this level from 20 rows up.
_CHANCE = 1e-6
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
# Rows lack an outcome if the other rows' rate would give them at least so many of it, and they have at most this share
# of those. No honest segment of a book is 98% bad, but a prime one may have a fiftieth of the others' bad rate.
_NO_GOODS, _NO_BADS = (15, 0.02), (50, 0.005)
# The tail of an honest score may be all bad too, but then the rows next to it are nearly so. It is a leak if the next
# quarter as many rows already have this share of the others' good rate.
_NEXT_ROWS, _ABRUPT = 0.25, 0.5
_DECISION_WORDS = re.compile(r"approv|accept|declin|reject|denied|refus", re.IGNORECASE)
# Beside those, the names of a decision and of the terms that follow it.
_DECISION_NAMES = re.compile(
    r"decision|decided|verdict|underwrit|offer|grant|funded|disburs|booked|sanction|instal+ment"
    r"|\b(old|legacy|apr|rate|outcome|result)\b|^((app|application|loan) )?status$"
)
BLANK = 0


@dataclass(frozen=True, kw_only=True)
class Binned:
    """Each row's stratum: BLANK, then the categories or the words and codes, then the ranges of amounts in order."""

    strata: Ints
    first_range: int
    count: int

    @classmethod
    def of(cls, values: Values, codes: list[float]) -> Self:
        if isinstance(values, Factor):
            count = len(values.counts) + 1
            return cls(strata=values.codes() + 1, first_range=count, count=count)
        numbers = numbers_in(values)
        words = cls.of(values.words, []) if isinstance(values, Worded) else None
        strata, first = (words.strata, words.count) if words else (np.full(len(numbers), BLANK), 1)
        for place, code in enumerate(codes):
            strata[numbers == code] = first + place
        first, is_amount = first + len(codes), ~np.isnan(numbers) & (strata == BLANK)
        edges = _edges(numbers[is_amount], int(np.clip(len(numbers) // _ROWS_PER_BIN, 2, _MOST_BINS)))
        strata[is_amount] = first + np.searchsorted(edges, numbers[is_amount], side="right")
        return cls(strata=strata, first_range=first, count=first + len(edges) + 1)

    def table(self, target: Ints | Bools, weights: Floats | None = None) -> Floats:
        """Entry (stratum, value): the rows that have both. A row whose target is negative is not counted."""
        known, values = target.astype(np.int64) >= 0, max(int(target.max()) + 1, 2)
        index = self.strata[known] * values + target[known]
        table = sums(index, None, self.count * values).reshape(-1, values)
        if weights is None:
            return table
        # Weights set the rates, since the good loans may have been thinned. The evidence is still that of the rows.
        weighted = sums(index, weights[known], self.count * values).reshape(-1, values)
        return divide(weighted * table.sum(1, keepdims=True), weighted.sum(1, keepdims=True))


def copied_share(column: Binned, levels: Ints) -> float:
    """The largest share of the rows on which the column gives the group away: all of them, or all but one group's,
    with or without the strata that mix the groups. An amount's ranges stay or go together."""
    if not _are_associated(table := column.table(levels)):
        return 0.0
    if _gives_away(table):
        return 1.0
    largest = 0.0
    for left_out in [[], *([level] for level in range(table.shape[1]))]:
        rest = np.delete(table, np.array(left_out, int), axis=1)
        if rest.shape[1] < 2:
            continue
        pure = (rest.max(1) >= _PURE * rest.sum(1)) & (rest.sum(1) >= _ROWS_PER_BIN)
        pure[column.first_range :] |= column.count - column.first_range > _MOST_CODES
        for part in rest, rest[pure]:
            if part.sum() >= _LEAST_PART * table.sum() and _gives_away(part, _LEAST_OTHERS):
                largest = max(largest, float(part.sum() / table.sum()))
    return largest


def copied_group(column: Binned, levels: Ints) -> int | None:
    """A group that the column tells from all the others."""
    if not _are_associated(table := column.table(levels)):
        return None
    against_rest = (np.column_stack([own, table.sum(1) - own]) for own in table.T)
    return next((level for level, each in enumerate(against_rest) if _gives_away(each, _LEAST_OTHERS)), None)


def predicts_outcome(column: Binned, outcomes: Ints) -> bool:
    """`outcomes` are 1 for good, 0 for bad, and negative where there is none."""
    return _gives_away(column.table(outcomes))


def marks_outcome(column: Binned, outcomes: Ints, weights: Floats | None) -> str | None:
    """`bad` or `good`, if some cells occur with that outcome alone, as an amount that was recovered does."""
    table = column.table(outcomes, weights)
    total = table.sum(0)
    # Being blank, or having the usual value such as 0, is a state of its own: a field that nothing has yet filled in.
    for stratum in BLANK, int(table.sum(1).argmax()):
        if stratum == BLANK or table[stratum].sum() >= _LEAST_PART * total.sum():
            for part in table[stratum], total - table[stratum]:
                if _lacks(part, total - part, 1, *_NO_GOODS):
                    return "bad"
                if part[1] >= _LEAST_PART * total[1] and _lacks(part, total - part, 0, *_NO_BADS):
                    return "good"
    ranges, others = table[column.first_range :], table[: column.first_range]
    # A rare category is all bad by chance.
    others = others[others.sum(1) >= _ROWS_PER_BIN]
    worst_first = others[np.argsort(others[:, 1] / others.sum(1), kind="stable")]
    orders = ranges, ranges[::-1], np.vstack([worst_first, ranges.sum(0)])
    return "bad" if any(_has_bad_end(each, total) for each in orders) else None


def copies_decision(name: str, column: Binned, approved: Bools, categories: Iterable[str]) -> bool:
    """The column is the old decision, or was filled in only after it, as a loan's rate is.

    What the old policy decided by tells the two sides apart as well, and is a proper input. A score has many values on
    each side, and a count of judgments has several among the declined. A knock-out or a fast track binds one way only:
    some who passed it were declined, or some who failed it approved. Such a column goes only if its words say so.
    """
    table, words = column.table(approved), " ".join(words_of(name))
    total, filled = table.sum(0), table[BLANK + 1 :].sum(0)
    is_named = bool(_DECISION_WORDS.search(words) or _DECISION_NAMES.search(words))
    least_filled = _LEAST_PART if is_named else _GIVES_AWAY
    if filled[1] >= least_filled * total[1] and _lacks(filled, table[BLANK], 0, *_NO_BADS):
        return True
    is_said = any(map(_DECISION_WORDS.search, categories))
    if is_said and _gives_away(table):
        return True
    of_declined, of_approved = table.argmax(0)
    is_amount = column.count > column.first_range
    for usual in [of_declined] if is_amount and not is_named else [of_declined, of_approved]:
        split = np.array([table[usual], total - table[usual]])
        binds_one_way = np.count_nonzero(split == 0) == 1
        if _gives_away(split) and (is_named or is_said or not binds_one_way):
            return True
    return False


def _edges(numbers: Floats, bins: int) -> Floats:
    """Each edge opens a range. A code, or a value that many rows have, is alone in its range."""
    values, rows = np.unique(numbers, return_counts=True)
    if len(values) <= min(_MOST_CODES, 2 * bins):
        return values[1:]
    quantiles = np.searchsorted(rows.cumsum(), np.arange(1, bins) * len(numbers) // bins, side="right")
    heavy = np.flatnonzero(rows >= min(1 / bins, _LEAST_PART) * len(numbers))
    places = np.unique(np.concatenate([quantiles, heavy, heavy + 1]))
    return np.asarray(values[places[(places > 0) & (places < len(values))]])


def _gives_away(table: Floats, least_others: int = 0) -> bool:
    # A stratum of one row predicts itself, so it counts as a miss.
    errors, blind = table.sum() - table.max(1)[table.sum(1) > 1].sum(), table.sum() - table.sum(0).max()
    return bool(errors < (1 - _GIVES_AWAY) * blind and blind >= least_others and _g_test(table) < _CHANCE)


def _g_test(table: Floats) -> float:
    """The p-value of the likelihood-ratio test of independence."""
    strata, values = table.sum(1), table.sum(0)
    statistic = 2 * xlogy(table, divide(table * table.sum(), np.outer(strata, values), 1.0)).sum()
    return float(chdtrc((np.count_nonzero(strata) - 1) * (np.count_nonzero(values) - 1), statistic))


def _are_associated(table: Floats) -> bool:
    return bool(divide(table**2, np.outer(table.sum(1), table.sum(0))).sum() - 1 > _LEAST_CONTINGENCY)


def _lacks(part: Floats, rest: Floats, value: int, least_expected: float, most_share: float) -> bool:
    expected = part.sum() * rest[value] / max(rest.sum(), 1)
    return bool(expected >= least_expected and part[value] <= most_share * expected)


def _has_bad_end(table: Floats, total: Floats) -> bool:
    """The first strata are all bad and hold many of the bad loans, and the next are much like any others."""
    running = table.cumsum(0)
    is_good = table[:, 1] > _NO_GOODS[1] * table.sum(1) + 1
    if not is_good.any() or not (end := int(is_good.argmax())):
        return False
    part, rest = running[end - 1], total - running[end - 1]
    # The next rows show an edge only if they are few beside the end itself.
    if part[0] < max(_LEAST_PART * total[0], 3 * _ROWS_PER_BIN) or not _lacks(part, rest, 1, *_NO_GOODS):
        return False
    after = running[end:] - part
    wanted = max(_NEXT_ROWS * part.sum(), 2 * _ROWS_PER_BIN)  # the first range may straddle the edge
    near = after[min(int(np.searchsorted(after.sum(1), wanted)), len(after) - 1)]
    return bool(near[1] / near.sum() >= _ABRUPT * rest[1] / rest.sum())
