"""What a solver must reach: a limit on a measure, and how far inside it each pair of groups has to stay.

A pair's *slack* is how far it would be inside the limit if its two rates were equal: the tolerance itself, for a
difference. The solver aims at a *safety margin* inside the limit, and stops within a *precision* of that aim.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri

from fairshift.fairness.bounds import PairwiseComparison
from fairshift.fairness.measures import FairnessMeasure
from fairshift.numerics.arrays import Bools, Floats, Ints

Target = Literal["bound", "headroom", "these_rows", "within_noise"]

# A rate over fewer rows moves in steps about as large as a usual tolerance, so it cannot be steered.
MIN_ROWS = 30
# Aim this many standard errors further inside than the bound needs. A model that sat on its bound would be wrongly
# called fair in exactly 1 − confidence of all runs; this keeps the share clearly under that.
_SPARE_ERRORS = 0.25
# The aim counts as reached within this many standard errors, which must be fewer than the spare ones.
_PRECISION_ERRORS = 0.2
# The precision, as shares of the slack. Hard decisions cannot be steered finer than the first; more than the second
# would give away accuracy.
_FINEST, _COARSEST = 0.005, 0.05
# With `guarantee: "estimated"`, the share of the slack that is kept free for the unseen shift.
_HEADROOM = 0.8
# The margins of a pair and of its reverse may take this share of the slack; the rest is the window to hit. Where the
# bound is out of reach the precision is coarser, and needs a wider window.
_MOST_MARGIN, _MOST_MARGIN_ON_ESTIMATE = 0.9, 0.85
# Where the bound would need a margin of this many slacks, steering the estimate toward zero only chases noise. The
# margin fades out between the two. With 150 population rows to a group, that saves two points of accuracy.
_NOISE_DOMINATES = 1.5, 3.0
# A gap is within its noise if it passes the limit by this share of what would refute it.
_NOISE_SHARE = 0.5
# The slack of a ratio vanishes with the approval rate, and is divided by.
_LEAST_SLACK = 1e-4


@dataclass(frozen=True, kw_only=True)
class ConstraintStatus:
    """How some hard decisions stand against one or more constraints."""

    violation: Floats
    """For each pair, how far it lies beyond where the solver aims; −inf for a pair that is not constrained."""
    precision: Floats
    """For each pair, how near to its aim counts as on it."""
    provable: bool
    """There are enough rows for the confidence bound to fit within the limit."""
    feasible: bool
    within_limit: bool
    """The gaps on these very rows are, whatever their bounds."""

    @classmethod
    def of_all(cls, statuses: Sequence["ConstraintStatus"]) -> "ConstraintStatus":
        return cls(
            violation=np.concatenate([[], *(status.violation for status in statuses)]),
            precision=np.concatenate([[], *(status.precision for status in statuses)]),
            provable=all(status.provable for status in statuses),
            feasible=all(status.feasible for status in statuses),
            within_limit=all(status.within_limit for status in statuses),
        )

    @property
    def on_target(self) -> bool:
        return self.feasible and bool((self.violation <= self.precision).all())


@dataclass(frozen=True, kw_only=True)
class FairnessConstraint:
    measure: FairnessMeasure
    """Its rows, groups and pairs."""
    limit: float
    confidence: float
    target: Target = "bound"
    """What must be within the limit: the upper confidence bound or, with too few rows for that, the estimate with as
    much of its safety margin as fits; the estimate with headroom for an unknown shift; the gap on these very rows; or
    that gap less its noise."""
    train_measure: FairnessMeasure | None = None
    """Given exactly when `measure` is on the population rows: the same, on the weighted training rows."""

    @property
    def on_population(self) -> bool:
        return self.train_measure is not None

    @property
    def pair_count(self) -> int:
        return len(self.measure.high)

    @cached_property
    def pairs(self) -> Ints:
        """The pairs that are constrained: those with enough rows on both sides, if there are any."""
        rows, measure = self.measure.rows, self.measure
        enough = np.minimum(rows[measure.high], rows[measure.low]) >= MIN_ROWS
        return np.flatnonzero(enough) if enough.any() else np.arange(len(enough))

    def assess(self, decisions: Bools, changes: Floats | None = None) -> ConstraintStatus:
        """`changes` are the rows' leave-one-out changes."""
        violation, precision = np.full(self.pair_count, -np.inf), np.zeros(self.pair_count)
        if not self.pair_count:
            return ConstraintStatus(
                violation=violation, precision=precision, provable=False, feasible=True, within_limit=True
            )
        whole, risk = self.measure.compare(decisions, changes), 1 - self.confidence
        pairs = whole[self.pairs]
        excess, at_parity = pairs.excess(self.limit), whole.at_parity()
        slack = np.maximum(-at_parity.excess(self.limit)[self.pairs], _LEAST_SLACK)
        error, allowance = pairs.error(risk)(self.limit), pairs.allowance(self.limit)
        provable = self.target == "bound" and at_parity.chance_beyond(risk)(self.limit) < risk
        within_limit = bool((excess <= 0).all())
        if provable:
            bound = pairs.upper(risk)
            needed = allowance + (self._joint_z(pairs, bound, risk) + _SPARE_ERRORS) * error
            margin = self._leaving_a_window(needed, slack, _MOST_MARGIN)
            near = np.clip(_PRECISION_ERRORS * error, _FINEST * slack, _COARSEST * slack)
            feasible = (bound if len(pairs) == len(whole) else whole.upper(risk)) <= self.limit
        elif self.target == "within_noise":
            margin, near = _NOISE_SHARE * ndtri(risk / len(pairs)) * error, _PRECISION_ERRORS * error
            feasible = bool((excess + margin <= near).all())
        else:
            margin = self._margin_on_estimate(allowance - ndtri(risk) * error, allowance, slack)
            near = np.maximum(_COARSEST * slack, np.minimum(margin / 2, _PRECISION_ERRORS * error))
            # Headroom leaves only a fifth of the slack, so the precision must be a fifth too.
            near = (1 - _HEADROOM) * _COARSEST * slack if self.target == "headroom" else near
            margin = margin + near
            feasible = within_limit
        violation[self.pairs], precision[self.pairs] = excess + margin, near
        return ConstraintStatus(
            violation=violation, precision=precision, provable=provable, feasible=feasible, within_limit=within_limit
        )

    def _margin_on_estimate(self, for_bound: Floats, allowance: Floats, slack: Floats) -> Floats:
        """Safety margin on the point estimate, for when the confidence bound is not used."""
        if self.target == "these_rows":
            return np.zeros_like(slack)
        wanted = for_bound
        if self.target == "headroom":
            # A flexible learner's optimism may use up the headroom; half of the slack is then kept beyond it.
            wanted = np.maximum(_HEADROOM * slack, allowance + slack / 2)
        fading = np.interp(for_bound / slack, _NOISE_DOMINATES, [1.0, 0.0])
        margin = self._leaving_a_window(wanted, slack, _MOST_MARGIN_ON_ESTIMATE)
        # No reverse pair holds a group back, so without this it would be pushed above its reference.
        one_way = self.measure.one_way[self.pairs]
        return np.asarray(np.where(one_way, np.minimum(margin, _MOST_MARGIN_ON_ESTIMATE * slack), margin) * fading)

    def _leaving_a_window(self, margin: Floats, slack: Floats, most: float) -> Floats:
        """Shrink the margins of a pair and its reverse, which squeeze one gap from both sides, until it has room."""
        high, low = self.measure.high[self.pairs], self.measure.low[self.pairs]
        by_pair = np.zeros((self.measure.count, self.measure.count))
        by_pair[high, low] = margin
        share_taken = (margin + by_pair[low, high]) / (2 * slack)
        # Shrinking both by the same amount keeps the window where the true gap is likeliest to be zero.
        return np.asarray(np.maximum(margin - np.maximum(share_taken - most, 0) * slack, 0).clip(max=2 * most * slack))

    def _joint_z(self, pairs: PairwiseComparison, bound: float, risk: float) -> float:
        """The standard errors by which the worst pair must stay inside, given how many others are near it."""
        z = (-(pairs.excess(bound) + pairs.allowance(bound)) / pairs.error(risk)(bound)).min()
        return float(np.clip(z, -ndtri(risk), -ndtri(risk / len(pairs))))
