"""Boosted trees, stored as arrays. NumPy scores one row or many, and LightGBM some."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fairshift.features.encoder import Cell, Encoder
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Bools, Floats, Ints, chunks
from fairshift.policy.predictors import Parameter, Predictor, Stored
from fairshift.policy.shapley import Interval, Path, UntrainedShapley

if TYPE_CHECKING:
    import lightgbm

# Rows are made dense for LightGBM this many cells at a time, which bounds the memory.
_BLOCK_CELLS = 1_000_000
# In `sum_of_trees` every split takes a few calls, which fewer rows do not repay.
_LEAST_ROWS = 4_000
# A block's columns should stay in the processor's cache, and all of them within this many cells.
_MOST_ROWS, BATCH_CELLS = 32_000, 4_000_000
# LightGBM takes anything smaller for zero.
_ZERO = float(np.float32(1e-35))
# Each untrained cell takes a look-up. For a row with more than this, all columns' Shapley values at once are quicker.
_MOST_LOOKED_UP = 12
# The cells of one look-up stay in the processor's cache.
_LOOK_UP_CELLS = 100_000


class Tree(Stored):
    """Splits in LightGBM's order: a child is a later split's number, or ~leaf. `rows` counts training rows."""

    split_feature: list[int] = Field(min_length=1, max_length=255)
    threshold: list[float]
    left_child: list[int]
    right_child: list[int]
    internal_count: list[int]
    leaf_value: list[Parameter]
    leaf_count: list[int]

    def is_whole(self, width: int) -> bool:
        splits, children = len(self.split_feature), self.left_child + self.right_child
        return (
            {len(self.threshold), len(self.left_child), len(self.right_child), len(self.internal_count)} == {splits}
            and len(self.leaf_value) == len(self.leaf_count) == splits + 1
            and sorted(children) == [*range(-splits - 1, 0), *range(1, splits)]
            and all(child < 0 or child > place % splits for place, child in enumerate(children))
            and all(0 <= feature < width for feature in self.split_feature)
            and all(0 < count < 2**31 for count in self.internal_count + self.leaf_count)
        )

    def leaves(self) -> Iterator[tuple[float, Path]]:
        """Each leaf's value and path."""
        paths: dict[int, dict[int, tuple[Interval, float]]] = {0: {}}
        for node, (slot, threshold) in enumerate(zip(self.split_feature, self.threshold, strict=True)):
            path = paths.pop(node)
            (_, low, high), share = path.get(slot, (Interval(slot), 1.0))
            sides = Interval(slot, low, min(high, threshold)), Interval(slot, max(low, threshold), high)
            for side, child in zip(sides, (self.left_child[node], self.right_child[node]), strict=True):
                rows = self.leaf_count[~child] if child < 0 else self.internal_count[child]
                paths[child] = path | {slot: (side, share * rows / self.internal_count[node])}
        for child, path in paths.items():
            yield self.leaf_value[~child], dict(path.values())

    def text(self, number: int) -> str:
        fields = self.model_dump() | {"decision_type": [2] * len(self.threshold)}  # "at most the threshold goes left"
        lines = [f"{name}={' '.join(map(repr, values))}" for name, values in fields.items()]
        return "\n".join(
            [f"Tree={number}", f"num_leaves={len(self.leaf_value)}", "num_cat=0", *lines, "shrinkage=1", "", ""]
        )


class TreeEnsemble(Predictor):
    """The file holds checked arrays, from which LightGBM's text is written anew: its parser trusts what it reads."""

    trees: list[Tree]
    intercept: Parameter
    width: int

    def margins(self, rows: EncodedRows) -> Floats:
        if not self.trees:
            return np.full(len(rows), self.intercept)
        if min(len(rows), BATCH_CELLS // rows.width) >= _LEAST_ROWS:
            return sum_of_trees(self.trees, rows) + self.intercept
        return self._predict(rows, raw_score=True) + self.intercept

    def margin(self, cells: Sequence[Cell], encoder: Encoder) -> float:
        """All splits are decided at once, and then all trees are walked together."""
        if not self.trees:
            return self.intercept
        nodes, by_slot = self._nodes, np.zeros(self.width)
        for slot, value, _ in cells:
            if abs(value) > _ZERO:
                by_slot[slot] = value
        return nodes.sum_at(by_slot) + self.intercept

    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        """Shapley values, by TreeSHAP."""
        if not self.trees:
            return np.zeros(rows.slots.shape)
        return np.add.reduceat(self._predict(rows, pred_contrib=True)[:, :-1], encoder.starts, axis=1)

    def untrained_contributions(
        self, rows: EncodedRows, untrained: Bools, encoder: Encoder, centred: frozenset[int]
    ) -> Floats:
        found, many = np.zeros(untrained.shape), untrained.sum(1) > _MOST_LOOKED_UP
        if many.any():
            found[many] = self.contributions(rows.take(many), encoder)
            untrained = untrained & ~many[:, None]
        for place in np.flatnonzero(untrained.any(0)).tolist():
            if (key := (encoder.parts[place].slots, centred)) not in self._look_ups:
                self._look_ups[key] = UntrainedShapley(self._paths, *key)
            look_up, own = self._look_ups[key], np.flatnonzero(untrained[:, place])
            for part in chunks(len(own), _LOOK_UP_CELLS // (look_up.cells_per_row + self.width) + 1):
                found[own[part], place] = look_up(_by_slot(rows, own[part]))
        return found

    def checked(self, width: int) -> Self:
        if width != self.width or not all(tree.is_whole(width) for tree in self.trees):
            raise ValueError("the trees do not match the columns")
        return self

    def _predict(self, rows: EncodedRows, **kind: Any) -> Floats:
        pieces = (rows.take(part).dense() for part in chunks(len(rows), _BLOCK_CELLS // self.width))
        return np.concatenate([np.asarray(self._booster.predict(piece, num_threads=1, **kind)) for piece in pieces])

    @cached_property
    def _nodes(self) -> "_Nodes":
        return _Nodes(self.trees)

    @cached_property
    def _paths(self) -> list[tuple[float, Path]]:
        return [leaf for tree in self.trees for leaf in tree.leaves()]

    @cached_property
    def _look_ups(self) -> dict[tuple[range, frozenset[int]], UntrainedShapley]:
        return {}

    @cached_property
    def _booster(self) -> "lightgbm.Booster":
        import lightgbm  # needs the system's OpenMP library, so it is imported only when used

        header = (
            "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\n"
            f"max_feature_idx={self.width - 1}\nfeature_names={' '.join(f'f{k}' for k in range(self.width))}\n"
            f"feature_infos={' '.join(['none'] * self.width)}\n\n"
        )
        trees = "".join(tree.text(number) for number, tree in enumerate(self.trees))
        return lightgbm.Booster(model_str=f"{header}{trees}end of trees\n")


class _Nodes:
    """The splits of all trees, numbered through, and then their leaves. A leaf leads to itself."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        sizes = np.array([len(tree.threshold) for tree in trees])
        self._splits, self._roots = int(sizes.sum()), sizes.cumsum() - sizes
        self._slots, self._thresholds, left, right, leaves = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
        )
        self._values = np.append(np.zeros(self._splits), leaves)
        roots, first_leaves = self._roots.repeat(sizes), (self._splits + self._roots + range(len(trees))).repeat(sizes)
        left, self._right = (np.where(each < 0, first_leaves + ~each, roots + each) for each in (left, right))
        self._to_left = left - self._right
        self._depth, reached = 0, self._roots
        while len(reached := reached[reached < self._splits]):
            self._depth, reached = self._depth + 1, np.append(left[reached], self._right[reached])

    def sum_at(self, by_slot: Floats) -> float:
        """For one row. The leaves are added in the trees' order, so the sum is LightGBM's to the last bit."""
        following, reached = np.arange(len(self._values)), self._roots
        goes_left = by_slot.take(self._slots) <= self._thresholds
        np.add(self._right, self._to_left * goes_left, out=following[: self._splits])
        for _ in range(self._depth):
            reached = following[reached]
        return float(self._values[reached].cumsum()[-1])


def sum_of_trees(trees: Sequence[Tree], rows: EncodedRows) -> Floats:
    """Many rows at once, a split at a time.

    A walk from the root mispredicts a branch at nearly every split. Here each split compares a whole column, and picks
    between its children's leaf numbers by arithmetic, which is several times quicker. The leaves are added in the
    trees' order, so the sums are LightGBM's to the last bit.
    """
    total = np.zeros(len(rows))
    blocks = -(-len(rows) // min(_MOST_ROWS, BATCH_CELLS // rows.width))
    for part in chunks(len(rows), -(-len(rows) // blocks)):
        by_slot = _by_slot(rows, part)
        for tree in trees:
            total[part] += np.array(tree.leaf_value).take(_leaves(tree, by_slot))
    return total


def _by_slot(rows: EncodedRows, some: Ints | slice) -> Floats:
    """Some of the rows, dense, in the shape (slots, rows)."""
    slots = rows.slots[some]
    by_slot = np.zeros((rows.width, len(slots)))
    by_slot[slots, np.arange(len(slots))[:, None]] = rows.values[some]
    by_slot[np.abs(by_slot) <= _ZERO] = 0
    return by_slot


def _leaves(tree: Tree, by_slot: Floats) -> NDArray[np.uint8]:
    """Each row's leaf. A split's children come after it, so going backward finds theirs first."""
    reached: dict[int, NDArray[np.uint8]] = {}
    for node in reversed(range(len(tree.threshold))):
        left, right = (
            np.uint8(~child) if child < 0 else reached.pop(child)
            for child in (tree.left_child[node], tree.right_child[node])
        )
        chosen = (by_slot[tree.split_feature[node]] <= tree.threshold[node]).view(np.uint8)
        chosen *= left ^ right
        chosen ^= right
        reached[node] = chosen
    return reached[0]
