"""Boosted trees in SQL: a CASE for each tree, and TreeSHAP for the rows that have an untrained value."""

import math
from functools import cache

from fairshift.export.paths import Interval, Leaf, Node, leaves_of, quadrature, root_of
from fairshift.export.sql.cells import Cell
from fairshift.export.sql.dialects import Dialect, case, total
from fairshift.features.column import Column
from fairshift.policy.policy import Policy
from fairshift.policy.trees import TreeEnsemble

# ∂F/∂p is taken as a central difference, which keeps the query as long as the trees and no longer. At this step its
# own error and that of rounding are both near 1e-10.
_STEP = 1e-5
# A threshold in the column's own unit is sought this near, relatively, to where plain arithmetic puts it.
_NEARBY = 1e-12


class Forest:
    def __init__(self, trees: TreeEnsemble, policy: Policy, cells: list[Cell], dialect: Dialect) -> None:
        self._policy, self._dialect, self._intercept = policy, dialect, trees.intercept
        self._roots = [root_of(tree) for tree in trees.trees]
        self._cell_of = {slot: cell for cell in cells for slot in cell.input.slots}
        used = {self._cell_of[slot].name for tree in trees.trees for slot in tree.split_feature}
        self._cells = [cell for cell in cells if cell.name in used] or cells[:1]
        self._unused = [cell for cell in cells if cell.name not in used]
        self._at_most = cache(self._comparison)

    def encoded(self) -> list[str]:
        """The columns that `margin` reads: each input's slot, and its amount."""
        columns = [f"{cell.by_slot(str)} AS {cell.name}_slot" for cell in self._cells]
        # A cell that the model refuses gets no decision, though no tree asks for it.
        columns.append(f"{total(['0', *(cell.by_slot(lambda _: '0') for cell in self._unused)])} AS unused")
        return columns + [self._amount(cell) for cell in self._cells if cell.input.column.type != "category"]

    def margin(self) -> str:
        real = self._dialect.real
        terms = [real(self._intercept - self._policy.cut_off), *map(self._tree, self._roots)]
        unreadable = total(["unused", *(f"{cell.name}_slot" for cell in self._cells)], " ")
        return case([(f"{unreadable} IS NULL", "NULL")], total(terms + self._neutralising()), "\n    ")

    def _amount(self, cell: Cell) -> str:
        # The trees see 0, which is the centre, where a cell is no amount. No threshold lies beyond the bounds.
        center = self._dialect.real(cell.input.column.center)
        return f"{cell.by_slot(lambda slot: cell.amount if slot == cell.input.start else center)} AS {cell.name}_amount"

    def _tree(self, node: Node) -> str:
        """Only the smaller branch is nested, so that even a lopsided tree stays within SQL Server's ten levels."""
        branches = []
        while not isinstance(node, Leaf):
            slot, (_, left), (_, right) = node.before.slot, *node.branches
            if len(left.leaves) <= len(right.leaves):
                side, smaller, node = Interval(slot=slot, high=node.threshold), left, right
            else:
                side, smaller, node = Interval(slot=slot, low=node.threshold), right, left
            branches.append((self._inside(side), self._tree(smaller)))
        return case(branches, self._dialect.real(node.value))

    def _inside(self, interval: Interval) -> str:
        cell, slot = self._cell_of[interval.slot], interval.slot
        if cell.input.column.type != "category" and slot == cell.input.start:
            above = [f"NOT {self._at_most(slot, interval.low)}"] if math.isfinite(interval.low) else []
            below = [self._at_most(slot, interval.high)] if math.isfinite(interval.high) else []
            return " AND ".join(above + below)
        when_filled, when_not = interval.holds(float(slot not in cell.input.untrained)), interval.holds(0)
        if when_filled == when_not:
            return _always(when_not)
        return f"{cell.name}_slot {'=' if when_filled else '<>'} {slot}"

    def _comparison(self, slot: int, threshold: float) -> str:
        """A threshold often lies within a bit of a round number, and SQLite may misread the last bit of a long one."""
        cell = self._cell_of[slot]
        last, first = map(self._dialect.real, _either_side(cell.input.column, threshold))
        return f"{cell.name}_amount <= {last}" if len(last) <= len(first) else f"{cell.name}_amount < {first}"

    def _neutralising(self) -> list[str]:
        """The term that puts the average applicant's contributions in place of the untrained values' own."""
        neutral, real = self._policy.neutral, self._dialect.real
        flags = {
            cell.name: f"CASE WHEN {cell.name}_slot IN ({', '.join(map(str, cell.input.untrained))}) THEN 1 ELSE 0 END"
            for cell in self._cells
            if cell.input.untrained
        }
        if neutral is None or not flags or not self._roots:
            return []
        averages = [
            f"{real(neutral[cell.input.place])} * {flags[cell.name]}" for cell in self._cells if cell.name in flags
        ]
        shapley = self._shapley_values(flags)
        return [case([(f"{total(list(flags.values()), ' ')} > 0", f"{total(averages)}\n    - ({shapley})")], "0")]

    def _shapley_values(self, flags: dict[str, str]) -> str:
        """A subquery for the sum of the flagged columns' Shapley values. `paths` has the method."""
        dialect = self._dialect

        def double(value: float) -> str:
            return dialect.number(dialect.real(value))

        points, weights = quadrature(max(len(leaf.path) for leaf in leaves_of(self._roots)))
        grid = "\n    UNION ALL ".join(
            f"SELECT {double(point)} AS p, {double(step)} AS nudge, {double(weight / step / 2)} AS weight"
            for point, weight in zip(points, weights, strict=True)
            for step in (_STEP, -_STEP)
        )
        chances = ",\n    ".join(f"p + nudge * {flags.get(c.name, 0)} AS p{c.input.place + 1}" for c in self._cells)
        expected = total([self._expected(root) for root in self._roots])
        return (
            f"SELECT SUM(part) FROM (SELECT weight * ({expected}) AS part\n"
            f"    FROM (SELECT weight, {chances}\n    FROM ({grid}) AS grid {dialect.fence}) AS chances) AS parts"
        )

    def _expected(self, node: Node) -> str:
        """F(p) of a subtree. A second split on a slot replaces the factor that the first gave it."""
        if isinstance(node, Leaf):
            return self._dialect.real(node.value)
        # With the larger branch first, an open bracket is all that SQLite's small parser stack holds for each level.
        branches = sorted(node.branches, key=lambda branch: -len(branch[1].leaves))
        both = " + ".join(f"{self._expected(child)} * {self._factor(side)}" for side, child in branches)
        return (
            f"({both})" if node.before == Interval(slot=node.before.slot) else f"({both}) / {self._factor(node.before)}"
        )

    def _factor(self, interval: Interval) -> str:
        given = self._cell_of[interval.slot].input
        centred = given.place in self._policy.monotone and interval.slot == given.start
        inside = _always(interval.holds(0)) if centred else self._inside(interval)
        chance, share = f"p{given.place + 1}", self._dialect.real(interval.share)
        gain, loss = self._dialect.real(1 - interval.share), self._dialect.real(-interval.share)
        return f"({share} + {chance} * CASE WHEN {inside} THEN {self._dialect.number(gain)} ELSE {loss} END)"


def _always(truth: bool) -> str:
    return "1 = 1" if truth else "1 = 0"


def _either_side(column: Column, threshold: float) -> tuple[float, float]:
    """The largest number whose standardised value is at most the threshold, and the next float."""
    guess = threshold * column.scale + column.center
    reach = _NEARBY * (abs(guess) + abs(column.center) + column.scale)
    low, high = guess - reach, guess + reach
    while low < (middle := low + (high - low) / 2) < high:
        low, high = (middle, high) if (middle - column.center) / column.scale <= threshold else (low, middle)
    return low, high
