"""The statistics of the verdict: whether the criterion holds on the population."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from fairshift.evaluation.metrics import Predictions
from fairshift.fairness.bounds import PairwiseComparison, coefficients
from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.measures import FairnessMeasure
from fairshift.fairness.worst_case import nominal_of
from fairshift.numerics.arrays import Ints, divide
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
class Gap:
    """Two groups, and their rates."""

    high: int
    low: int
    high_rate: float
    low_rate: float


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A verdict's figures, as disparities."""

    status: Status
    status_within_bound: Status
    basis: Basis
    predictions: Predictions
    measure: FairnessMeasure
    limit: float
    confidence: float
    """Of the verdict's bound. It is above `interval_confidence` where the model is picked from several."""
    interval_confidence: float
    doubted: bool
    estimate: float | None
    upper: float | None
    nominal_estimate: float | None
    lower: float
    """This and `nominal_estimate` are at the estimated weights, also where the others are at the worst."""
    surest_gap: Gap | None
    """Given where some gap is beyond chance."""
    breaking_dependence: float | None
    absent_groups: Ints
    rows_needed: int | None
    could_claim: bool
    """Had the groups' rates come out equal, these rows would have shown the limit to be met."""

    @property
    def selection_rate(self) -> float:
        return self.predictions.selection_rate


def is_near_constant(selection_rate: float) -> bool:
    return not _NEAR_CONSTANT <= selection_rate <= 1 - _NEAR_CONSTANT


def judge(
    predictions: Predictions, constraint: FairnessConstraint, basis: Basis, confidence: float, *, doubted: bool
) -> Finding:
    """`doubted` rows can show that a model is unfair, and never that it is fair. `confidence` is for intervals."""
    measure, limit, risk = constraint.measure, constraint.limit, 1 - constraint.confidence
    comparison = predictions.compare(measure)
    # A worst case beyond the limit does not show the population to be; only the sample itself can speak against it.
    nominal = comparison if nominal_of(measure) is measure else predictions.compare(nominal_of(measure))
    # The worst weighting is found only for a ratio of up to 1, so that is all that can be said of one above.
    reported = comparison.as_reported() if nominal is comparison else comparison
    estimate = reported.disparity()
    upper, lower = (None, 0.0) if estimate is None else (reported.upper(risk), nominal.lower(risk))
    absent = np.flatnonzero(~measure.present.reshape(-1, measure.group_count).all(0) & measure.membership.covered)
    inferred = np.flatnonzero(measure.inferred[measure.low])
    may_claim = not len(absent) and not doubted
    status, within_bound = (
        status_of(lower, upper, each, basis, may_claim=may_claim, inferred=bool(len(inferred))) for each in (limit, 1.0)
    )
    more_rows_help = status == "inconclusive" and basis != "training_only" and not doubted
    return Finding(
        status=status,
        status_within_bound=within_bound,
        basis=basis,
        predictions=predictions,
        measure=measure,
        limit=limit,
        confidence=constraint.confidence,
        interval_confidence=confidence,
        doubted=doubted,
        estimate=estimate,
        upper=upper,
        nominal_estimate=nominal.disparity(),
        lower=lower,
        surest_gap=_surest_gap(nominal, measure, lower, risk) if lower > 0 else None,
        breaking_dependence=breaking_dependence(measure, inferred, predictions, limit)
        if status == "conditional"
        else None,
        absent_groups=absent,
        rows_needed=_rows_needed(comparison, measure, limit, risk) if more_rows_help else None,
        could_claim=may_claim and estimate is not None and comparison.at_parity().upper(risk) <= limit,
    )


def status_of(
    lower: float, upper: float | None, limit: float, basis: Basis, *, may_claim: bool, inferred: bool
) -> Status:
    """From the confidence bounds on a disparity. `inferred` groups are an assumption, whatever the rows."""
    if lower > limit:
        return "not_met"
    if upper is None or upper > limit or basis == "training_only" or not may_claim:
        return "inconclusive"
    return "met" if basis in DIRECT and not inferred else "conditional"


def breaking_dependence(measure: FairnessMeasure, pairs: Ints, predictions: Predictions, limit: float) -> float | None:
    """For pairs of inferred groups: how steeply approval would have to rise with a group's probability, among people
    of the same true group, for the estimate to be hiding a gap at the limit.

    A slope s on group l's chance moves the regression's estimate of each group g by s·(1[g = l] − E[chance of l | g]).
    """
    if not len(pairs) or measure.criterion.outcomes:
        return None
    confusion = linalg.block_diag(*(each.confusion(measure.weights) for each in measure.membership.divisions))
    high, low, (kappa, _) = measure.high[pairs], measure.low[pairs], coefficients(limit, measure.criterion.is_ratio)
    hidden_per_slope = 1 - confusion[low, low] + kappa * confusion[high, low]
    room = np.maximum(-measure.excess(measure.rates(predictions.decisions), limit)[pairs], 0)
    slope = float(divide(room, hidden_per_slope, np.inf).min())
    return slope if slope <= 1 else None  # no chance of approval can rise by more than 1


def weigh_test(own: Verdict, test: Verdict, *, had_its_chance: bool) -> Verdict:
    """The verdict once a test set that is a sample of the population has had its say.

    Each look may be wrong as often as the confidence allows, so only one may show the limit to be met: the population
    rows if they `had_its_chance`, and else the test rows. Either may refute it.
    """
    if test.status == "not_met":
        return own if own.status == "not_met" and own.basis == "population" else test
    if own.basis == "population" and (own.status != "inconclusive" or had_its_chance):
        return own
    if test.status in ("met", "conditional") or (own.basis == "training_only" and own.status == "inconclusive"):
        return test
    return own


def _rows_needed(comparison: PairwiseComparison, measure: FairnessMeasure, limit: float, risk: float) -> int | None:
    """Where too few rows keep the bound beyond the limit: how many in each group would leave room to meet it."""
    comfortable = _COMFORTABLE_SHARE * limit
    if comparison.disparity() is None or (parity := comparison.at_parity()).upper(risk) < comfortable:
        return None
    for rows in _ROUND_NUMBERS:
        high, low = (
            side.grown(np.maximum(rows / measure.membership.rows[slices % measure.group_count], 1))
            for side, slices in ((parity.high, measure.high), (parity.low, measure.low))
        )
        if replace(parity, high=high, low=low).upper(risk) < comfortable:
            return rows
    return None


def _surest_gap(comparison: PairwiseComparison, measure: FairnessMeasure, lower: float, risk: float) -> Gap:
    pair = int(np.argmax(comparison.excess(lower) / comparison.error(risk, -1)(lower)))
    return Gap(
        high=int(measure.high[pair]) % measure.group_count,
        low=int(measure.low[pair]) % measure.group_count,
        high_rate=float(comparison.high.rate[pair]),
        low_rate=float(comparison.low.rate[pair]),
    )
