"""Whom the old policy approved: read from the one file of all applicants, or found by content in the population."""

import re
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl
from scipy.special import ndtri
from scipy.stats import rankdata

from fairshift.errors import InputError
from fairshift.evidence.attributes import has_column
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.inputs import kind_of, read_amounts
from fairshift.evidence.labels import (
    FAVOURABLE,
    Given,
    LabelValues,
    as_list,
    encode_labels,
    find_label_values,
    is_among,
)
from fairshift.evidence.overlap import match_rows, matches_beyond_chance
from fairshift.evidence.roles import TRAINING
from fairshift.features.levels import Factor, Levels
from fairshift.features.outliers import find_outliers
from fairshift.features.values import column_in
from fairshift.numerics.arrays import Bools, Floats, Ints, sums
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import CellRules, as_numbers, category_key, find_column, means_missing

# Two extracts of one book seldom agree to the last row. If more are missing, the files cover different applicants.
_MOST_UNMATCHED = 0.02
_MARKS = {"1", "true", "yes", "y", "x"}
_CERTAIN_IN_PERCENT = 100
_LONGEST_NUMBER, _AFTER_LETTERS = 20, "~"


def read_old_decisions(
    spec: Spec, frame: pl.DataFrame, everyone: Evidence, statuses: LabelValues
) -> tuple[Evidence, list[Caution]]:
    booked, no_loan = everyone.is_loan, statuses.without_loan(frame[spec.label])
    lottery, incumbent, cautions = spec.random_approval, spec.incumbent, list[Caution]()
    if spec.approval_chance is not None:
        decisions = None if incumbent is None else _approvals(frame[incumbent], booked, spec.pending_decision)
        everyone, cautions = read_chances(frame, spec.approval_chance, everyone, decisions, no_loan, table=TRAINING)
        if np.all(everyone.approved):
            raise InputError("invalid_approval_chance.all_certain", field="approval_chance", name=spec.approval_chance)
        return everyone, cautions
    by_lot = np.zeros(len(frame), bool) if lottery is None else _lottery(frame[lottery])
    approved = booked & ~by_lot
    if incumbent is not None:
        approved = _approvals(frame[incumbent], approved, spec.pending_decision)
    if (both := by_lot & approved).any():
        row = int(np.argmax(both)) + 1
        raise InputError(
            "invalid_random_approval.approved", field="random_approval", row=row, name=lottery, incumbent=incumbent
        )
    if lottery is not None and not (by_lot & everyone.known).any():
        raise InputError("invalid_random_approval.no_outcome", field="random_approval", name=lottery)
    if overrides := int((booked & ~approved & ~by_lot).sum()):
        cautions.append(Caution.of("declined_with_outcome", column=incumbent, rows=overrides))
    is_open = everyone.is_open | ((approved | by_lot) & ~everyone.known & ~no_loan)
    everyone = replace(everyone, approved=approved, by_lot=by_lot, is_open=is_open)
    if lottery is not None:  # one lot among all the declined, whose chance is the share that it drew
        chance = np.average(by_lot[~approved], weights=everyone.relative_weights[~approved])
        everyone = replace(everyone, approval_chances=np.where(approved, 1.0, chance))
    return everyone, cautions


def read_chances(
    frame: pl.DataFrame, name: str, rows: Evidence, decisions: Bools | None, no_loan: Bools, *, table: str
) -> tuple[Evidence, list[Caution]]:
    """The old decisions, from a column of their chances. `decisions` may be the final ones or the policy's own; without
    them the loans show whom the lot drew. `no_loan` marks those whose status says that they have none."""
    series = frame[find_column(frame.columns, name, field="approval_chance", table=table)]

    def refuse(faults: Bools, key: str, **values: object) -> None:
        if faults.any():
            row = int(faults.argmax()) + 1
            raise InputError(key, field="approval_chance", row=row, table=table, name=series.name, **values)

    try:
        chances = as_numbers(series)
    except InputError as error:
        raise InputError(
            "invalid_approval_chance.no_number", field="approval_chance", row=error.row, table=table, cause=error
        ) from None
    refuse(np.isnan(chances), "invalid_approval_chance.empty")
    in_percent = bool(chances.min() >= 0 and chances.max() == _CERTAIN_IN_PERCENT)
    refuse((chances < 0) | (chances > 1), "invalid_approval_chance.range", in_percent=in_percent)
    approved, got = chances == 1, rows.is_loan if decisions is None else rows.is_loan | decisions
    refuse(got & (chances == 0), "invalid_approval_chance.approved")
    if decisions is not None:
        refuse(approved & ~decisions, "invalid_approval_chance.declined")
    else:
        refuse(approved & ~got & ~no_loan, "invalid_approval_chance.no_loan", is_audit=table != TRAINING)
    unconfirmed = np.count_nonzero(approved & ~got)
    rows = replace(
        rows,
        approved=approved,
        by_lot=got & ~approved,
        approval_chances=chances,
        is_open=got & ~rows.known & ~no_loan,
    )
    return rows, [Caution.of("not_taken_up", column=series.name, rows=unconfirmed)] if unconfirmed else []


def match_old_decisions(spec: Spec, loans: Evidence, population: Evidence) -> tuple[Evidence, Ints, list[Caution]]:
    """If the population rows hold the training file's loans, the other rows are the declined. Gives the population with
    what that shows, and the place in it of each loan."""
    hashes = loans.fingerprints_beside(population)
    places, has_odds = match_rows(*hashes), (spec.declined_odds or 1) > 1
    found = places >= 0
    # Where few rows are distinct, any larger sample holds the training rows. Giving the odds says that it really does.
    is_held = found.mean() >= 1 - _MOST_UNMATCHED and (has_odds or matches_beyond_chance(*hashes))
    if not is_held or not _weighted_alike(loans.take(found), population.take(places[found])):
        return population, np.full(len(loans), -1), [Caution.of("declined_not_identified")] if has_odds else []
    approved, labels = np.zeros(len(population), bool), population.labels.copy()
    approved[places[found]], labels[places[found]] = True, loans.labels[found]
    cautions = [] if found.all() else [Caution.of("loans_not_in_population", loans=(~found).sum())]
    return replace(population, approved=approved, labels=labels), places, cautions


def read_old_scores(spec: Spec, rules: CellRules, frames: list[pl.DataFrame]) -> list[Floats | None]:
    """Each table's old scores, as normal scores of their ranks in all; all None unless every table has them. A grade, a
    chance and points then extrapolate alike. Codes such as 9999 for "no score" are blanks, and grades are in the order
    of ratings."""
    name = spec.incumbent_score
    if name is None or not all(has_column(frame, name) for frame in frames):
        return [None] * len(frames)
    columns = [column_in(frame, name, field="incumbent_score", table=TRAINING) for frame in frames]
    if kind_of(columns[0], spec, rules) == "number":
        scores = [read_amounts(column, spec, rules) for column in columns]
    else:
        factors = list(map(Factor.of, columns))
        grades = Levels(sorted(reduce(Factor.followed_by, factors).counts, key=_in_rating_order))
        scores = [np.where(codes < 0, np.nan, codes) for codes in map(grades.codes, factors)]
    together = np.concatenate(scores)
    scored = ~np.isnan(together) & ~np.isin(together, find_outliers(together[~np.isnan(together)]).codes)
    if len(np.unique(together[scored])) < 2:
        raise InputError("invalid_incumbent.one_score", field="incumbent_score", name=name)
    normal = np.full(len(together), np.nan)
    normal[scored] = ndtri((rankdata(together[scored]) - 0.5) / scored.sum())
    return list(np.split(normal, np.cumsum(list(map(len, scores)))[:-1]))


def _in_rating_order(grade: str) -> list[str]:
    """Alphabetical, but that AA comes before A, A+ before A and A-, and R2 before R10."""
    key = category_key(grade)
    parts = re.split(r"(\d+)", key.rstrip("+-"))
    sign = {"+": "0", "-": "2"}.get(key[-1:], "1")
    return [*(part.zfill(_LONGEST_NUMBER) if part.isdigit() else part + _AFTER_LETTERS for part in parts), sign]


def _weighted_alike(loans: Evidence, same: Evidence) -> bool:
    """If the loans were thinned and the population was not, the loans that were left out would pass for declined."""
    ratios = loans.relative_weights / same.relative_weights
    return bool(np.isclose(ratios, np.median(ratios)).mean() > 1 - _MOST_UNMATCHED)


def _lottery(series: pl.Series) -> Bools:
    """An empty cell is no mark, as in a column that was filled in only for the lottery's rows."""
    column = Factor.of(series)
    names = list(column.counts)
    if len(names) == 1 and category_key(names[0]) in _MARKS:
        return np.asarray(Levels(names).codes(column) == 0)
    try:  # under any name, such as `declined_but_approved`, 1 is the mark
        marks = find_label_values(series.alias("mark"), None)
        return np.equal(encode_labels(series, marks, table=TRAINING)[0], FAVOURABLE)
    except InputError:
        raise InputError(
            "invalid_random_approval.marks", field="random_approval", name=series.name, held=names
        ) from None


def is_undecided(series: pl.Series, pending: Given) -> Bools:
    """The rows with one of these values. A word such as NA may have been read as a blank, and so stands for those."""
    names_blanks = any(means_missing(str(value)) for value in as_list(pending))
    return is_among(series, pending) | (names_blanks & (Factor.of(series).codes() < 0))


def _approvals(series: pl.Series, booked: Bools, pending: Given) -> Bools:
    """Whatever the two decisions are called, approval is the one that more often led to a loan. The undecided who are
    still among the rows have a loan, and so were approved in the end."""
    undecided = is_undecided(series, pending)
    approved, decided = undecided & booked, np.flatnonzero(~undecided)
    column = Factor.of(series).take(decided)
    names, codes = list(column.counts), column.codes()
    if len(names) != 2:
        raise InputError("invalid_incumbent.values", field="incumbent", name=series.name, held=names)
    if (codes < 0).any():
        row = int(decided[np.argmax(codes < 0)]) + 1
        raise InputError("invalid_incumbent.empty", field="incumbent", row=row, name=series.name)
    approved[decided] = codes == np.argmax(sums(codes, booked[decided], 2) / sums(codes, None, 2))
    return approved
