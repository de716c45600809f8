"""The statistics of the verdict: whether the criterion holds on the population."""

from dataclasses import dataclass, replace

import numpy as np

from fairshift.evaluation.metrics import Predictions
from fairshift.fairness.bounds import PairwiseComparison
from fairshift.fairness.measures import FairnessMeasure
from fairshift.fairness.worst_case import WorstCaseMeasure
from fairshift.numerics.arrays import Ints
from fairshift.report import Basis, Status, Verdict

DIRECT = ("population", "test")
"""The bases that are rows of the population themselves, and so need no assumption."""
# A rule that approves or refuses fewer than this share cannot differ between even groups by much more than a usual
# tolerance, so its fairness says little.
_NEAR_CONSTANT = 0.05
# Enough rows are those whose bound, at equal rates, takes no more than this share of the limit.
_COMFORTABLE_SHARE = 0.8
_ROUND_NUMBERS = [int(first * 10**power) for power in range(2, 8) for first in (1, 1.5, 2, 3, 4, 5, 7)]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A verdict's figures, as disparities."""

    status: Status
    basis: Basis
    measure: FairnessMeasure
    limit: float
    confidence: float
    estimate: float | None
    upper: float | None
    nominal_estimate: float | None
    lower: float
    """This and `nominal_estimate` are at the estimated weights, also where the others are at the worst."""
    selection_rate: float
    absent_groups: Ints
    rows_needed: int | None


def is_near_constant(selection_rate: float) -> bool:
    return not _NEAR_CONSTANT <= selection_rate <= 1 - _NEAR_CONSTANT


def judge(
    predictions: Predictions, measure: FairnessMeasure, basis: Basis, limit: float, confidence: float, *, doubted: bool
) -> Finding:
    """`doubted` rows can show that a model is unfair, and never that it is fair."""
    risk, comparison = 1 - confidence, predictions.compare(measure)
    # A worst case beyond the limit does not show the population to be; only the sample itself can speak against it.
    nominal = predictions.compare(measure.nominal) if isinstance(measure, WorstCaseMeasure) else comparison
    estimate = comparison.disparity()
    upper, lower = (None, 0.0) if estimate is None else (comparison.upper(risk), nominal.lower(risk))
    absent = np.unique(np.flatnonzero(measure.rows == 0) % measure.group_count)
    status: Status = "inconclusive"
    if lower > limit:
        status = "not_met"
    elif upper is not None and upper <= limit and basis != "training_only" and not len(absent) and not doubted:
        status = "met" if basis in DIRECT else "conditional"
    more_rows_help = status == "inconclusive" and basis != "training_only" and not doubted
    return Finding(
        status=status,
        basis=basis,
        measure=measure,
        limit=limit,
        confidence=confidence,
        estimate=estimate,
        upper=upper,
        nominal_estimate=nominal.disparity(),
        lower=lower,
        selection_rate=predictions.selection_rate,
        absent_groups=absent,
        rows_needed=_rows_needed(comparison, measure, limit, risk) if more_rows_help else None,
    )


def weigh_test(own: Verdict, test: Verdict) -> Verdict:
    """The verdict once a test set that is a sample of the population has had its say."""
    if test.status == "not_met":
        return own if own.status == "not_met" and own.basis == "population" else test
    if own.basis == "population" and own.status != "inconclusive":
        return own
    if test.status == "met" or (own.basis == "training_only" and own.status == "inconclusive"):
        return test
    return own


def _rows_needed(comparison: PairwiseComparison, measure: FairnessMeasure, limit: float, risk: float) -> int | None:
    """Where too few rows keep the bound beyond the limit: how many in each group would leave room to meet it."""
    comfortable = _COMFORTABLE_SHARE * limit
    if comparison.disparity() is None or (parity := comparison.at_parity()).upper(risk) < comfortable:
        return None
    group_rows = np.bincount(measure.groups, minlength=measure.group_count)
    for rows in _ROUND_NUMBERS:
        growths = (np.maximum(rows / group_rows[side % measure.group_count], 1) for side in (measure.high, measure.low))
        high, low = (
            replace(side, size=side.size * growth, optimism=side.optimism / growth)
            for side, growth in zip((parity.high, parity.low), growths, strict=True)
        )
        if replace(parity, high=high, low=low).upper(risk) < comfortable:
            return rows
    return None
