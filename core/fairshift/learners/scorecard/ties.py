"""Keeping a selection rate where many applicants have the same points.

A table of few columns has few distinct totals, so its cut-off may lie far from the share that was asked for. One more
cut in a number column, worth one point, then parts the applicants on the cut-off and changes no other decision.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fairshift.learners.scorecard.column import BinnedAmounts
from fairshift.learners.scorecard.design import BinLayout
from fairshift.learners.scorecard.merging import own_bins
from fairshift.learners.scorecard.rounding import WholePoints
from fairshift.numerics.arrays import Floats, sums
from fairshift.policy.scorecard import Bins
from fairshift.solver.problem import RATE_PRECISION, LearningProblem, LeaveOneOut, RowValues

Table = tuple[BinLayout, WholePoints]


def break_ties(problem: LearningProblem, table: Table, fine: Sequence[Bins], leave_one_out: LeaveOneOut) -> Table:
    """`fine` are each column's fine classes, at whose edges it may be cut."""
    if (wanted := problem.selection_rate) is None:
        return table

    def miss(each: Table) -> float:
        return max(abs(problem.approval_rate(_totals(problem, each), each[1].least - 0.5) - wanted), RATE_PRECISION)

    def judged(each: Table) -> tuple[float, bool, float, Table]:
        status = problem.assess(_totals(problem, each), leave_one_out, each[1].least - 0.5)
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
    if population is None:
        return RowValues(train=train)
    return RowValues(train=train, population=layout.indicators(population.rows).matrix @ whole.points)
