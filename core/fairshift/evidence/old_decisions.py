"""Whom the old policy approved: read from the one file of all applicants, or found by content in the population."""

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence.labels import FAVOURABLE, encode_labels, find_label_values
from fairshift.evidence.overlap import match_rows, matches_beyond_chance
from fairshift.evidence.roles import TRAINING
from fairshift.evidence.samples import OldDecisions, Sample
from fairshift.features.levels import MISSING, Factor, Levels
from fairshift.numerics.arrays import Bools, Ints, sums
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import category_key
from fairshift.wording import listing

# Two extracts of one book seldom agree to the last row. If more are missing, the files cover different applicants.
_MOST_UNMATCHED = 0.02
_MARKS = {"1", "true", "yes", "y", "x"}


def read_old_decisions(spec: Spec, frame: pl.DataFrame, labels: Ints) -> tuple[OldDecisions, list[Caution]]:
    booked, cautions = labels != MISSING, []
    by_lot = np.zeros(len(frame), bool) if spec.random_approval is None else _lottery(frame[spec.random_approval])
    approved = booked & ~by_lot if spec.incumbent is None else _approvals(frame[spec.incumbent], booked & ~by_lot)
    if (both := by_lot & approved).any():
        row = int(np.argmax(both)) + 1
        message = (
            f"Row {row} is approved in {spec.incumbent!r} and also marked in {spec.random_approval!r}. Mark only "
            "applicants whom the old policy declined, and give its own decision for them."
        )
        raise InputError("invalid_random_approval", message, field="random_approval", row=row)
    if spec.random_approval is not None and not (by_lot & (labels >= 0)).any():
        message = (
            f"No row that {spec.random_approval!r} marks has an outcome. Wait for those loans to end, or leave "
            "random_approval out."
        )
        raise InputError("invalid_random_approval", message, field="random_approval")
    if overrides := int((booked & ~approved & ~by_lot).sum()):
        message = f"{overrides:,} applicants are declined in {spec.incumbent!r}, yet have loans. Those are used."
        remedy = "If a lottery approved them, mark them in a column and name it in random_approval."
        cautions.append(Caution(code="declined_with_outcome", message=message, remedy=remedy, column=spec.incumbent))
    return OldDecisions(approved=approved, by_lot=by_lot, places=np.flatnonzero(labels >= 0)), cautions


def match_old_decisions(
    spec: Spec, train: Sample, pending: Sample, population: Sample
) -> tuple[OldDecisions | None, list[Caution]]:
    """If the population rows hold the training file's loans, the other rows are the declined."""
    by_group = population.groups is not None
    loans = np.append(train.fingerprints(with_groups=by_group), pending.fingerprints(with_groups=by_group))
    everyone = population.fingerprints(with_groups=by_group)
    places = match_rows(loans, everyone)
    if not _weighted_alike(train, population, places[: len(train)]):
        places[:] = -1
    unmatched, has_odds = int((places < 0).sum()), (spec.declined_odds or 1) > 1
    # Where few rows are distinct, any larger sample holds the training rows. Giving the odds says that it really does.
    if unmatched > _MOST_UNMATCHED * len(loans) or not (has_odds or matches_beyond_chance(loans, everyone)):
        message = (
            "The population rows do not hold the training rows, so the declined cannot be told from the approved. "
            "declined_odds was applied only to applicants who resemble no training row."
        )
        remedy = 'Give one file of all applicants, with unlabelled: "unselected".'
        return None, [Caution(code="declined_not_identified", message=message, remedy=remedy)] * has_odds
    approved = np.zeros(len(population), bool)
    approved[places[places >= 0]] = True
    message = (
        f"{unmatched:,} of the training file's loans are not among the population rows, which hold all the others."
    )
    remedy = "Check that both files cover the same period. Where those loans differ in a cell, they count as declined."
    cautions = [Caution(code="loans_not_in_population", message=message, remedy=remedy)] * (unmatched > 0)
    return OldDecisions(approved=approved, by_lot=np.zeros_like(approved), places=places[: len(train)]), cautions


def _weighted_alike(train: Sample, population: Sample, places: Ints) -> bool:
    """If the loans were thinned and the population was not, the loans that were left out would pass for declined."""
    found = places >= 0
    ratios = train.relative_weights[found] / population.relative_weights[places[found]]
    return not found.any() or np.isclose(ratios, np.median(ratios)).mean() > 1 - _MOST_UNMATCHED


def _lottery(series: pl.Series) -> Bools:
    """An empty cell is no mark, as in a column that was filled in only for the lottery's rows."""
    column = Factor.of(series)
    names = list(column.counts())
    if len(names) == 1 and category_key(names[0]) in _MARKS:
        return np.asarray(Levels(names).codes(column) == 0)
    try:  # under any name, such as `declined_but_approved`, 1 is the mark
        return np.equal(
            encode_labels(series, find_label_values(series.alias("mark"), None), table=TRAINING)[0], FAVOURABLE
        )
    except InputError:
        message = (
            f"Column {series.name!r} holds {listing(names) or 'nothing'}. It must mark the applicants who were "
            "approved by lot with 1, true or yes, and the others with 0, false, no or an empty cell."
        )
        raise InputError("invalid_random_approval", message, field="random_approval") from None


def _approvals(series: pl.Series, booked: Bools) -> Bools:
    """Whatever the two decisions are called, approval is the one that more often led to a loan."""
    column = Factor.of(series)
    names = list(column.counts())
    codes = Levels(names).codes(column)
    if len(names) != 2:
        message = (
            f"Column {series.name!r} holds {listing(names) or 'nothing'}. It needs two values, one for approved and "
            "one for declined."
        )
        raise InputError("invalid_incumbent", message, field="incumbent")
    if (codes < 0).any():
        row = int(np.argmax(codes < 0)) + 1
        message = f"Row {row} has no decision in column {series.name!r}. Fill it in, or take the row out."
        raise InputError("invalid_incumbent", message, field="incumbent", row=row)
    return np.asarray(codes == np.argmax(sums(codes, booked, 2) / sums(codes, None, 2)))
