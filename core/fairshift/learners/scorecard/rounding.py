"""From the solver's effects to whole points that are as fair as those.

Rounding moves a few decisions, and the solver left no room to spare. So several roundings are tried and judged by their
own hard decisions, and the best is then mended a point at a time if it must be.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairshift.fairness.constraint import ConstraintStatus
from fairshift.learners.scorecard.solving import SolvedBins
from fairshift.numerics.arrays import Floats, cut_for_rate
from fairshift.solver.problem import LearningProblem, RowValues

# With two groups about every second rounding is fair enough, and every third near enough to a selection rate.
_ROUNDINGS = 24
# All who have the same points get the same decision, so an approval rate within this of the solver's counts as met.
# Where no rate was asked for it may be further off: those on the cut-off cost the same whichever way they are decided.
_ASKED_RATE_PRECISION, _RATE_PRECISION = 0.0025, 0.01
# Mending gives up after judging this many tables, which takes about as long as the solver does on a hard problem.
_MOST_MENDS = 400


@dataclass(frozen=True, kw_only=True)
class WholePoints:
    points: Floats
    """Of each bin."""
    least: int
    """The least sum that is approved."""
    fair: bool
    """Within every limit if the solver's model was, and otherwise no further outside."""
    overshoot: float
    """How far the gaps lie beyond the solver's own, or its aims."""
    rate_error: float
    """Beyond the precision."""

    @property
    def faults(self) -> tuple[bool, float]:
        return not self.fair, self.overshoot + self.rate_error


class Rounder:
    def __init__(self, problem: LearningProblem, solved: SolvedBins) -> None:
        self._problem, self._layout, self._result, self._effects = problem, solved.layout, solved.result, solved.effects
        self._designs = solved.train, solved.population
        margins, cut = self._sums(solved.effects), solved.result.cut_off - solved.result.theta[-1]
        self._solved, self._rate = self._assess(margins, cut), problem.approval_rate(margins, cut)
        self._rate_precision = _RATE_PRECISION if problem.selection_rate is None else _ASKED_RATE_PRECISION

    def round(self, points_per_margin: float) -> WholePoints:
        rng, found = np.random.default_rng(self._problem.seed), []
        exact = self._layout.by_column(points_per_margin * self._layout.in_order(self._effects))
        for _ in range(_ROUNDINGS):
            # One shift for a whole column keeps the order of its bins.
            found.append(self._judge(np.concatenate([np.floor(column + rng.random()) for column in exact])))
            if not any(found[-1].faults):
                return found[-1]
        return self._mend(min(found, key=lambda each: each.faults), rng)

    def _mend(self, best: WholePoints, rng: np.random.Generator) -> WholePoints:
        """Take any move of one bin by one point that helps, until the table is as fair as the solver's model."""
        moves = self._moves(best.points, rng)
        for _ in range(_MOST_MENDS):
            if (best.fair and not best.overshoot) or (points := next(moves, None)) is None:
                break
            if (moved := self._judge(points)).faults < best.faults:
                best, moves = moved, self._moves(moved.points, rng)
        return best

    def _moves(self, points: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        bins = np.intersect1d(np.flatnonzero(self._layout.shares), self._designs[0].bins.columns)
        for move in rng.permutation(2 * len(bins)):
            moved = points.copy()
            moved[bins[move // 2]] += 1 if move % 2 else -1
            if self._layout.keeps_directions(moved):
                yield moved

    def _judge(self, points: Floats) -> WholePoints:
        points = self._layout.with_averages(points)
        totals = self._sums(points)
        cut = np.floor(cut_for_rate(*self._problem.rated(totals), self._rate)) + 0.5
        status, solved = self._assess(totals, cut), self._solved
        allowed = np.maximum(solved.violation, solved.precision if solved.feasible else -np.inf)
        beyond = status.violation > allowed
        return WholePoints(
            points=points,
            least=int(cut + 0.5),
            fair=status.feasible if solved.feasible else not beyond.any(),
            overshoot=float((status.violation[beyond] - allowed[beyond]).sum()),
            rate_error=max(abs(self._problem.approval_rate(totals, cut) - self._rate) - self._rate_precision, 0.0),
        )

    def _sums(self, by_bin: Floats) -> RowValues:
        train, population = self._designs
        return RowValues(
            train=train.bins.matrix @ by_bin, population=None if population is None else population.bins.matrix @ by_bin
        )

    def _assess(self, margins: RowValues, cut: float) -> ConstraintStatus:
        return self._problem.assess(margins, self._result.leave_one_out, cut)
