"""What a solver must reach: a limit on a measure, and how far inside it each pair has to stay."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fairshift.fairness.bounds import Comparison
from fairshift.fairness.measures import FairnessMeasure
from fairshift.numerics.arrays import Bools, Floats, Ints

# A rate over fewer rows moves in steps about as large as a usual tolerance, so it cannot be steered.
MIN_ROWS = 30
# Aim this many standard errors further inside than the bound needs. A model that sat on its bound would be wrongly
# called fair in exactly 1 − confidence of all runs; this keeps the share clearly under that.
_SPARE_ERRORS = 0.25
# The share of the tolerance that a margin may take up. The rest is the window that the solver has to hit.
_MOST = 0.9


@dataclass(frozen=True)
class ConstraintStatus:
    """How some hard decisions stand against a goal."""

    excess: Floats
    """For each pair, how far it lies beyond where the solver aims; −inf for a pair that is not constrained."""
    precision: Floats
    """For each pair, how near to its aim counts as on it."""
    provable: bool
    """There are enough rows for the confidence bound to fit within the limit."""
    feasible: bool

    @property
    def on_target(self) -> bool:
        return self.feasible and bool((self.excess <= self.precision).all())


@dataclass(frozen=True)
class FairnessConstraint:
    measure: FairnessMeasure
    limit: float
    confidence: float | None = None
    """With it the upper confidence bound must be within the limit, where the rows allow that; without, the estimate."""
    headroom: float = 0.0
    """The share of the limit to keep free for a shift that nothing is known about."""

    @cached_property
    def pairs(self) -> Ints:
        """The pairs that are constrained: those with enough rows on both sides, if there are any."""
        rows, measure = self.measure.rows, self.measure
        enough = np.minimum(rows[measure.high], rows[measure.low]) >= MIN_ROWS
        return np.flatnonzero(enough) if enough.any() else np.arange(len(enough))

    def assess(self, decisions: Bools, shifts: Floats | None = None) -> ConstraintStatus:
        whole = self.measure.compare(decisions, shifts)
        excess, precision = np.full(len(whole), -np.inf), np.zeros(len(whole))
        if not len(whole):
            return ConstraintStatus(excess, precision, provable=False, feasible=True)
        pairs, risk = whole[self.pairs], 1 - (self.confidence or 0.95)
        parity = pairs.at_parity()
        room = np.maximum(-parity.excess(self.limit), 1e-4)
        error, allowance = pairs.error(risk)(self.limit), pairs.allowance(self.limit)
        provable = self.confidence is not None and whole.at_parity().upper(risk) < self.limit
        if provable:
            margin = allowance + (self._joint_z(pairs, risk) + _SPARE_ERRORS) * error
            feasible = whole.upper(risk) <= self.limit
            keep = self._fit_window(margin, room, _MOST)
            near = np.clip(0.8 * _SPARE_ERRORS * error, 0.005 * room, 0.05 * room)
        else:
            margin = allowance - ndtri(risk) * error
            keep = self._wanted(margin, allowance, room)
            feasible = bool((pairs.excess(self.limit) <= 0).all())
            near = np.maximum(0.04 * room, np.minimum(keep / 2, 0.2 * error))
            near = 0.01 * room if self.headroom else near
            keep = keep + near
        excess[self.pairs], precision[self.pairs] = pairs.excess(self.limit) + keep, near
        return ConstraintStatus(excess, precision, provable, feasible)

    def _wanted(self, margin: Floats, allowance: Floats, room: Floats) -> Floats:
        """How far inside the limit to hold an estimate whose bound is not asked for, or is out of reach."""
        if self.confidence is None and not self.headroom:
            return np.zeros_like(room)
        # A narrow window for one pair binds every other through it, so several groups get a wider one.
        most = 0.85 if self.headroom or self.measure.group_count == 2 else 0.55
        wanted = np.maximum(self.headroom * room, allowance + room / 2) if self.headroom else margin
        wanted = self._fit_window(wanted, room, most)
        # Where noise dwarfs the limit, steering the estimate any closer to zero only chases that noise.
        return np.asarray(wanted * np.interp(margin / room, [1.5, 3.0], [1.0, 0.0]))

    def _fit_window(self, margin: Floats, room: Floats, most: float) -> Floats:
        """Shrink the margins of a pair and its reverse so that together they leave a window."""
        high, low = self.measure.high[self.pairs], self.measure.low[self.pairs]
        reverse = np.argsort(low * self.measure.count + high)
        crowding = (margin + margin[reverse]) / (2 * room)
        # Shrinking both by the same amount keeps the window where the true gap is likeliest to be zero.
        return np.asarray(np.maximum(margin - np.maximum(crowding - most, 0) * room, 0).clip(max=2 * most * room))

    def _joint_z(self, pairs: Comparison, risk: float) -> float:
        """The standard errors by which the worst pair must stay inside, given how many others are near it."""
        bound = pairs.upper(risk)
        z = (-(pairs.excess(bound) + pairs.allowance(bound)) / pairs.error(risk)(bound)).min()
        return float(np.clip(z, -ndtri(risk), -ndtri(risk / len(pairs))))
