"""Trees scored on many rows at once, a split at a time.

A walk from the root mispredicts a branch at nearly every split. Here each split compares a whole column, and picks
between its children's leaf numbers by arithmetic, which is several times quicker. The leaves are added in the trees'
order, so the sums are LightGBM's to the last bit.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats, chunks

if TYPE_CHECKING:
    from fairshift.policy.predictors.trees import Tree

# Every split takes a few calls, which fewer rows do not repay.
_LEAST_ROWS = 4_000
# A block's columns should stay in the processor's cache, and all of them within this many cells.
_MOST_ROWS, _BLOCK_CELLS = 32_000, 4_000_000
# LightGBM takes anything smaller for zero.
_ZERO = float(np.float32(1e-35))


def is_quicker_in_batches(rows: EncodedRows) -> bool:
    return min(len(rows), _BLOCK_CELLS // rows.width) >= _LEAST_ROWS


def sum_of_trees(trees: Sequence["Tree"], rows: EncodedRows) -> Floats:
    total = np.zeros(len(rows))
    blocks = -(-len(rows) // min(_MOST_ROWS, _BLOCK_CELLS // rows.width))
    for part in chunks(len(rows), -(-len(rows) // blocks)):
        by_slot = np.zeros((rows.width, part.stop - part.start))
        by_slot[rows.slots[part], np.arange(by_slot.shape[1])[:, None]] = rows.values[part]
        by_slot[np.abs(by_slot) <= _ZERO] = 0
        for tree in trees:
            total[part] += np.array(tree.leaf_value).take(_leaves(tree, by_slot))
    return total


def _leaves(tree: "Tree", by_slot: Floats) -> NDArray[np.uint8]:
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
