"""The Shapley value of an untrained cell in boosted trees, from tables, as in Fast TreeSHAP (Yang, 2021).

Let each slot be known with chance p. The expected margin is a sum over the leaves, of the leaf's value times

    Π over the slots on its path, of (p·inside + (1 − p)·share)

where `inside` is 1 if the row's value is one that the path lets through, and `share` is that of the training rows. A
slot's Shapley value is the derivative by its own p, averaged over p from 0 to 1, which Gauss and Legendre's rule does
exactly. An untrained cell has 0 in all its column's slots. So a leaf's part in it depends only on which of the path's
other intervals the row is inside, and can be looked up.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import sparse

from fairshift.numerics.arrays import Bools, Floats

# A leaf's table has an entry for each subset of its intervals. One with more than this is worked out row by row.
_MOST_TABULATED = 10


class Interval(NamedTuple):
    """What a path asks of one slot: low < value <= high."""

    slot: int
    low: float = -math.inf
    high: float = math.inf


Path = dict[Interval, float]
"""A leaf's intervals, each with the share of the training rows that it lets through."""


class UntrainedShapley:
    """For the column with these `slots`. The `centred` slots are taken to be 0 too."""

    def __init__(self, leaves: Iterable[tuple[float, Path]], slots: range, centred: Collection[int]) -> None:
        leaves = [(value, path) for value, path in leaves if any(each.slot in slots for each in path)]
        points, weights = leggauss(math.ceil(max((len(path) for _, path in leaves), default=1) / 2))
        self._chances = (points + 1) / 2
        numbers: dict[Interval, int] = {}
        by_length: dict[int, list[tuple[list[int], list[float], list[float]]]] = {}
        for value, path in leaves:
            free = sorted(each for each in path if each.slot not in slots and each.slot not in centred)
            settled = [(each.slot in slots, each.low < 0 <= each.high, path[each]) for each in path.keys() - free]
            factors = [value * _slope(sorted(settled), chance) for chance in self._chances.tolist()]
            intervals = [numbers.setdefault(each, len(numbers)) for each in free]
            by_length.setdefault(len(free), []).append((intervals, [path[each] for each in free], factors))
        bounds = np.array(list(numbers), float).reshape(-1, 3)
        self._slots, self._lows, self._highs = bounds[:, 0].astype(np.int64), bounds[:, 1:2], bounds[:, 2:]

        # Leaves with the same intervals share a table.
        tables: dict[tuple[int, ...], Floats] = {(): np.zeros(1)}
        self._long = []
        for length, alike in by_length.items():
            places, shares, scales = (np.array(each) for each in zip(*alike, strict=True))
            scales *= weights / 2
            if length > _MOST_TABULATED:
                self._long.append((places.T, shares, scales))
                continue
            subsets = np.arange(2**length) >> np.arange(length)[:, None, None] & 1
            for key, table in zip(map(tuple, places.tolist()), self._parts(subsets > 0, shares, scales), strict=True):
                tables[key] = tables.get(key, 0) + table
        self._entries = np.concatenate(list(tables.values()))
        self._starts = np.cumsum([0, *map(len, tables.values())])[:-1, None]
        # Its product with the intervals that a row is inside is the row's entry in each table.
        self._bits = sparse.csr_array(
            (
                np.array([2**bit for key in tables for bit in range(len(key))], np.uint16),
                np.array([number for key in tables for number in key], np.int64),
                np.cumsum([0, *map(len, tables)]),
            ),
            shape=(len(tables), len(numbers)),
        )
        count = len(tables) + sum(len(shares) for _, shares, _ in self._long)
        # Unlike `sum`, a product with this adds in one order whatever the number of rows.
        self._ones = sparse.csr_array(np.ones((1, count)))
        self.cells_per_row = count + len(numbers)

    def __call__(self, by_slot: Floats) -> Floats:
        """For rows of shape (slots, rows)."""
        values = by_slot[self._slots]
        inside = (values > self._lows) & (values <= self._highs)
        parts = self._entries.take(self._starts + self._bits @ inside.astype(np.uint16))
        if self._long:
            parts = np.vstack([parts, *(self._parts(inside[places], *rest) for places, *rest in self._long)])
        return np.asarray((self._ones @ parts)[0])

    def _parts(self, inside: Bools, shares: Floats, scales: Floats) -> Floats:
        """Shape (leaves, rows), from `inside` (intervals, leaves, rows), `shares` (leaves, intervals) and `scales`
        (leaves, chances)."""
        chances, products = self._chances[:, None, None], scales.T[:, :, None]
        for is_inside, share in zip(inside, shares.T, strict=True):
            products = products * (chances * is_inside + (1 - chances) * share[:, None])
        return np.asarray(products.cumsum(0)[-1])


def _slope(intervals: Sequence[tuple[bool, bool, float]], chance: float) -> float:
    """The derivative of the intervals' product by the chances of the column's own slots. Each comes as whether it is
    one of those, whether the row is inside it, and its share."""
    product, slope = 1.0, 0.0
    for is_own, is_inside, share in intervals:
        factor = chance * is_inside + (1 - chance) * share
        product, slope = product * factor, slope * factor + (product * (is_inside - share) if is_own else 0.0)
    return slope
