"""Trees as paths from root to leaf, from which a target computes TreeSHAP to make untrained values neutral.

Let each slot be known with chance p. A row then follows a split on a known slot, and at any other is shared between the
branches as the training rows were. Its expected margin is a polynomial,

    F(p) = Σ over leaves, of value · Π over the slots on the leaf's path, of (p·inside + (1 − p)·share)

and a slot's Shapley value is ∂F/∂p of that slot, averaged over p from 0 to 1 (Owen's multilinear extension). Gauss and
Legendre's rule gives that average exactly.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from numpy.polynomial.legendre import leggauss

from fairshift.numerics.arrays import Floats
from fairshift.policy.trees import Tree


@dataclass(frozen=True, kw_only=True)
class Interval:
    """What a path asks of one slot: low < value <= high."""

    slot: int
    low: float = -math.inf
    high: float = math.inf
    share: float = 1.0
    """The share of the training rows that the path's splits on this slot let through."""

    def holds(self, value: float) -> bool:
        return self.low < value <= self.high


@dataclass(frozen=True, kw_only=True)
class Leaf:
    value: float
    path: list[Interval]
    """One for each slot that is split on the way."""

    @property
    def leaves(self) -> list["Leaf"]:
        return [self]


@dataclass(frozen=True, kw_only=True)
class Split:
    before: Interval
    """What the splits above ask of this split's slot."""
    threshold: float
    branches: list[tuple[Interval, "Node"]]
    """The branch for values up to the threshold, then the other."""
    leaves: list[Leaf]


Node = Leaf | Split


def root_of(tree: Tree) -> Node:
    def count(child: int) -> int:
        return tree.leaf_count[~child] if child < 0 else tree.internal_count[child]

    def node(number: int, path: Mapping[int, Interval]) -> Node:
        if number < 0:
            return Leaf(value=tree.leaf_value[~number], path=list(path.values()))
        slot, threshold = tree.split_feature[number], tree.threshold[number]
        before = path.get(slot, Interval(slot=slot))
        sides = replace(before, high=min(before.high, threshold)), replace(before, low=max(before.low, threshold))
        branches = []
        for side, child in zip(sides, (tree.left_child[number], tree.right_child[number]), strict=True):
            after = replace(side, share=before.share * count(child) / count(number))
            branches.append((after, node(child, {**path, slot: after})))
        leaves = [leaf for _, branch in branches for leaf in branch.leaves]
        return Split(before=before, threshold=threshold, branches=branches, leaves=leaves)

    return node(0, {})


def leaves_of(roots: list[Node]) -> Iterator[Leaf]:
    for root in roots:
        yield from root.leaves


def quadrature(slots_on_path: int) -> tuple[Floats, Floats]:
    """The chances p and their weights that average ∂F/∂p exactly, for paths with up to this many slots."""
    points, weights = leggauss(math.ceil(slots_on_path / 2))
    return (points + 1) / 2, weights / 2
