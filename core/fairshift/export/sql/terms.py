"""One column's term in the sum of a logistic model or a scorecard."""

from fairshift.export.sql.cells import Cell
from fairshift.export.sql.dialects import case
from fairshift.policy.policy import Policy
from fairshift.policy.predictors import LinearPredictor
from fairshift.policy.scorecard import ColumnPoints

_GAP = "\n        "


def linear_term(cell: Cell, linear: LinearPredictor, policy: Policy) -> str:
    given, column, real = cell.input, cell.input.column, cell.dialect.real

    def effect(slot: int) -> str:
        coefficient = linear.coefficients[slot]
        if slot in given.untrained:
            return real(0 if policy.neutral is None else policy.neutral[given.place])
        if column.type == "category" or slot != given.start:
            return real(coefficient)
        # The bounds are tried in the column's own unit, so that no absurd amount is ever computed with.
        held = [
            (f"{cell.amount} {beyond} {real(bound * column.scale + column.center)}", real(coefficient * bound))
            for beyond, bound in (("<", column.low), (">", column.high))
        ]
        return case(held, f"({cell.amount} - {real(column.center)}) / {real(column.scale)} * {real(coefficient)}", _GAP)

    return cell.by_slot(effect)


def points_term(cell: Cell, bins: ColumnPoints) -> str:
    def points(slot: int) -> str:
        if slot != bins.start or not bins.edges:
            return str(bins.points[bins.slot_bins[slot - bins.start]])
        below = [f"{cell.amount} < {cell.dialect.real(edge)}" for edge in bins.edges]
        return case(list(zip(below, map(str, bins.points), strict=False)), str(bins.points[len(below)]), _GAP)

    return cell.by_slot(points)
