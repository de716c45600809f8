"""Boosted trees in SQL. Each column is binned once, and each tree is a CASE on the bins."""

import math
from bisect import bisect_left
from collections import defaultdict

from fairshift.export.paths import Interval, Leaf, Node, root_of
from fairshift.export.sql.cells import Cell
from fairshift.export.sql.dialects import case, total
from fairshift.export.sql.shapley import Feature, Test, shapley_values
from fairshift.export.sql.steps import Steps
from fairshift.policy.policy import Policy
from fairshift.policy.trees import TreeEnsemble


class Forest:
    """For the column numbered 3, `s3` is the cell's slot, counted from the column's first, `x3` its amount, and `b3`
    the number of thresholds that the amount lies above. The names are short because every split has one."""

    def __init__(self, trees: TreeEnsemble, policy: Policy, cells: list[Cell], steps: Steps) -> None:
        self._policy, self._steps, self._real, self._intercept = policy, steps, steps.dialect.real, trees.intercept
        self._roots = [root_of(tree) for tree in trees.trees]
        self._cell_of = {slot: cell for cell in cells for slot in cell.input.slots}
        found = defaultdict(set)
        for tree in trees.trees:
            for slot, threshold in zip(tree.split_feature, tree.threshold, strict=True):
                found[slot].add(threshold)
        self._split = sorted(found)
        self._thresholds = {slot: sorted(found[slot]) for slot in self._split if self._name(slot).startswith("b")}
        used = {self._cell_of[slot].name for slot in found}
        self._cells = {f"s{cell.input.place + 1}": cell for cell in cells if cell.name in used}
        self._unused = [cell for cell in cells if cell.name not in used]

    def encoded(self) -> dict[str, str]:
        """What the trees need of the cells."""
        columns = {name: self._slot(cell) for name, cell in self._cells.items()}
        # A cell that the model refuses gets no decision, though no tree asks for it.
        columns["unused"] = total(["0", *(cell.by_slot(lambda _: "0") for cell in self._unused)])
        return columns | {f"x{self._name(slot)[1:]}": self._amount(self._cell_of[slot]) for slot in self._thresholds}

    def add_steps(self) -> None:
        """From `encoded` to `margin`."""
        steps, slots = self._steps, ["unused", *self._cells]
        bins = {self._name(slot): self._bin(slot) for slot in self._thresholds}
        steps.then("bins", bins, slots)
        terms = [self._real(self._intercept - self._policy.cut_off), *map(self._tree, self._roots)]
        terms += self._neutralising([*slots, *bins])
        margin = case([(f"{total(slots, ' ')} IS NULL", "NULL")], total(terms), "\n    ")
        steps.then("margins", {"margin": steps.dialect.number(margin)})

    def _name(self, slot: int) -> str:
        """Of the column that a split on this slot tests."""
        given = self._cell_of[slot].input
        return f"{'b' if given.column.type != 'category' and slot == given.start else 's'}{given.place + 1}"

    def _slot(self, cell: Cell) -> str:
        return cell.by_slot(lambda slot: str(slot - cell.input.start))

    def _amount(self, cell: Cell) -> str:
        # The trees see 0, which is the centre, where a cell is no amount.
        center = self._real(cell.input.column.center)
        return cell.by_slot(lambda slot: cell.amount if slot == cell.input.start else center)

    def _bin(self, slot: int) -> str:
        given, amount, branches = self._cell_of[slot].input, f"x{self._name(slot)[1:]}", []
        thresholds = [each for each in self._thresholds[slot] if each < given.column.high]
        for number, threshold in enumerate(thresholds):
            if threshold >= given.column.low:  # amounts are held within the bounds
                # A threshold may lie within a bit of a round number, and SQLite may misread a long one's last bit.
                last, first = map(self._real, given.either_side(threshold))
                branches.append((min(f"{amount}<={last}", f"{amount}<{first}", key=len), str(number)))
        return case(branches, str(len(thresholds)))

    def _tree(self, node: Node) -> str:
        """Only the smaller branch is nested, so that even a lopsided tree stays within SQL Server's ten levels."""
        branches = []
        while not isinstance(node, Leaf):
            slot, (_, left), (_, right) = node.before.slot, *node.branches
            if len(left.leaves) <= len(right.leaves):
                side, smaller, node = Interval(slot=slot, high=node.threshold), left, right
            else:
                side, smaller, node = Interval(slot=slot, low=node.threshold), right, left
            branches.append((self._condition(side), self._tree(smaller)))
        return case(branches, self._real(node.value))

    def _condition(self, side: Interval) -> str:
        """For one side of one split."""
        name, low, high, negated = self._test(side)
        if side.slot in self._thresholds:
            return f"{name}>{low - 1}" if low else f"{name}<{high + 1}"
        return f"{name}{'<>' if negated else '='}{low}" if low <= high else f"1={int(negated)}"

    def _test(self, interval: Interval) -> Test:
        name, given = self._name(interval.slot), self._cell_of[interval.slot].input
        if thresholds := self._thresholds.get(interval.slot):
            low = bisect_left(thresholds, interval.low) + 1 if math.isfinite(interval.low) else 0
            return Test(name, low, bisect_left(thresholds, interval.high), False)
        when_filled, when_not = interval.holds(float(interval.slot not in given.untrained)), interval.holds(0)
        own = interval.slot - given.start
        return Test(name, 1, 0, when_not) if when_filled == when_not else Test(name, own, own, when_not)

    def _neutralising(self, columns: list[str]) -> list[str]:
        """The term that puts the average applicant's contributions in place of the untrained values' own."""
        untrained = {
            cell.name: f"{name} IN ({','.join(str(slot - cell.input.start) for slot in cell.input.untrained)})"
            for name, cell in self._cells.items()
            if cell.input.untrained
        }
        if (neutral := self._policy.neutral) is None or not untrained:
            return []
        features = {}
        for slot in self._split:
            cell, name, thresholds = self._cell_of[slot], self._name(slot), self._thresholds.get(slot)
            is_centred = thresholds and cell.input.place in self._policy.monotone  # as in `Policy.margins`
            value = str(bisect_left(thresholds or [], 0.0)) if is_centred else name
            features[name] = Feature(value, len(thresholds or cell.input.slots), untrained.get(cell.name))
        averages = [
            case([(untrained[cell.name], self._real(neutral[cell.input.place]))], "0")
            for cell in self._cells.values()
            if cell.name in untrained
        ]
        own = shapley_values(self._steps, columns, features, self._roots, self._test)
        return [case([("pattern IS NULL", "0")], f"{total(averages)}\n    - {own}", "\n    ")]
