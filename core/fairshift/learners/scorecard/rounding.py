"""From the solver's effects to whole points that are as fair as those, and keep a selection rate.

Rounding moves a few decisions, and the solver left no room to spare. So several roundings are tried and judged by their
own hard decisions, and the best is then mended a point at a time if it must be.

A table of few columns has few distinct totals, so its cut-off may lie far from the share that was asked for. One more
cut in a number column, worth one point, then parts the applicants on the cut-off and changes no other decision.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairshift.fairness.constraint import ConstraintStatus
from fairshift.learners.scorecard.column import BinnedAmounts
from fairshift.learners.scorecard.design import BinLayout
from fairshift.learners.scorecard.merging import own_bins
from fairshift.learners.scorecard.solving import SolvedBins
from fairshift.numerics.arrays import Floats, cut_for_rate, sums
from fairshift.policy.scorecard import Bins
from fairshift.solver.problem import RATE_PRECISION, LearningProblem, LeaveOneOut, RowValues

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


class RandomisedRounding:
    def __init__(self, problem: LearningProblem, solved: SolvedBins) -> None:
        self._problem, self._layout, self._result, self._effects = problem, solved.layout, solved.result, solved.effects
        self._designs, self._scale = (solved.train, solved.population), 1.0
        margins, cut = self._sums(solved.effects), solved.result.cut_off - solved.result.theta[-1]
        self._solved, self._rate = self._assess(margins, cut), problem.approval_rate(margins, cut)
        self._rate_precision = _RATE_PRECISION if problem.selection_rate is None else _ASKED_RATE_PRECISION

    def round(self, points_per_margin: float) -> WholePoints:
        rng, found, self._scale = np.random.default_rng(self._problem.seed), [], points_per_margin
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
        totals = RowValues(
            train=train.bins.matrix @ by_bin, population=None if population is None else population.bins.matrix @ by_bin
        )
        return self._problem.deciding(totals, self._scale)

    def _assess(self, margins: RowValues, cut: float) -> ConstraintStatus:
        return self._problem.assess(margins, cut, self._result.leave_one_out)


Table = tuple[BinLayout, WholePoints]


def break_ties(problem: LearningProblem, table: Table, fine: Sequence[Bins], leave_one_out: LeaveOneOut) -> Table:
    """`fine` are each column's fine classes, at whose edges it may be cut."""
    if (wanted := problem.selection_rate) is None or problem.hurdle is not None:  # money parts those who tie
        return table

    def miss(each: Table) -> float:
        return max(abs(problem.approval_rate(_totals(problem, each), each[1].least - 0.5) - wanted), RATE_PRECISION)

    def judged(each: Table) -> tuple[float, bool, float, Table]:
        status = problem.assess(_totals(problem, each), each[1].least - 0.5, leave_one_out)
        whole = replace(each[1], fair=status.feasible)
        return miss(each), not status.feasible, status.violation.max(initial=-np.inf), (each[0], whole)

    if miss(table) == RATE_PRECISION:
        return table
    return min(map(judged, [table, *_splits(problem, table, fine, wanted)]), key=lambda each: each[:3])[3]


def _splits(problem: LearningProblem, table: Table, fine: Sequence[Bins], wanted: float) -> Iterator[Table]:
    """For each number column that has a direction, the table with the cut that comes nearest to the rate."""
    (layout, whole), rows = table, (problem.read_population or problem.train).rows
    totals, weights = problem.rated(_totals(problem, table))
    shares, order = weights / weights.sum(), np.argsort(-totals)
    tie = totals[order[min(int(np.searchsorted(shares[order].cumsum(), wanted)), len(order) - 1)]]
    lacking, by_column = wanted - shares @ (totals > tie), layout.by_column(whole.points)
    for place, (column, points, classes) in enumerate(zip(layout.columns, by_column, fine, strict=True)):
        if not isinstance(column, BinnedAmounts) or not classes.edges:
            continue
        if not (direction := problem.monotone[classes.start] or np.sign(points[column.ranges - 1] - points[0])):
            continue
        tied = sums(classes.of(rows.slots[:, place], rows.values[:, place]), shares * (totals == tie), classes.count)
        below = tied[: len(classes.edges) + 1].cumsum()
        promoted = (below[-1] - below if direction > 0 else below)[:-1]
        yield _cut(problem, table, place, classes.edges[np.abs(promoted - lacking).argmin()], int(direction), int(tie))


def _cut(problem: LearningProblem, table: Table, place: int, edge: float, direction: int, tie: int) -> Table:
    """The table with one more point on the better side of this edge, and its cut-off just above `tie`."""
    assert problem.encoder is not None
    (layout, whole), by_column = table, table[0].by_column(table[1].points)
    old, points, columns = layout.columns[place].bins, by_column[place], list(layout.columns)
    edges = sorted({*old.edges, edge})
    lows = np.array([-np.inf, *edges])
    ranges = points[np.searchsorted(old.edges, lows, side="right")] + ((lows >= edge) == (direction > 0))
    by_column[place] = np.append(ranges, points[len(old.edges) + 1 :])
    bins = own_bins(problem.encoder.columns[place], old.start, edges)
    columns[place] = BinnedAmounts(bins=bins, steps=np.full(len(edges), direction))
    layout = BinLayout(columns, problem.train.rows, problem.row_weights)
    return layout, replace(whole, points=np.concatenate(by_column), least=tie + 1)


def _totals(problem: LearningProblem, table: Table) -> RowValues:
    (layout, whole), population = table, problem.read_population
    train: Floats = layout.train.matrix @ whole.points
    others = None if population is None else layout.indicators(population.rows).matrix @ whole.points
    return problem.deciding(RowValues(train=train, population=others))
