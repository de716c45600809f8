"""A column cut into a few strata: its categories, or ranges of its numbers."""

from dataclasses import dataclass

import numpy as np

from fairshift.features.column import Column
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.values import day_text
from fairshift.numerics.arrays import Floats, Ints, sums
from fairshift.numerics.disclosure import ROUNDING_ERROR, Roundest, round_edges, roundest_day, roundest_number

# Deciles, as is usual for a stability index.
BINS = 10
# Quantiles from this many values are as good as exact.
_VALUES_FOR_EDGES = 100_000


def bin_edges(numbers: Floats, bins: int = BINS, roundest: Roundest = roundest_number) -> Floats:
    """Round edges of about `bins` ranges with like counts; each edge opens a range. Few values get a range each."""
    numbers = np.sort(numbers[:: len(numbers) // _VALUES_FOR_EDGES + 1])
    firsts = np.flatnonzero(np.diff(numbers) > 0) + 1
    if len(firsts) < min(2 * bins, bins + BINS):
        return round_edges(numbers, firsts, roundest)
    places = np.arange(1, bins) * len(numbers) // bins
    # A value that fills several ranges, such as an income of 0, is kept apart from the values above it.
    cuts = numbers[places]
    above = np.searchsorted(numbers, cuts[1:][np.diff(cuts) == 0], side="right")
    return round_edges(numbers, np.union1d(places, above[above < len(numbers)]), roundest)


def column_edges(column: Column, standardised: Floats, bins: int = BINS) -> Floats:
    """`bin_edges` of a column's standardised amounts, such that they are round in its own unit."""

    def roundest(low: float, high: float) -> float:
        low, high = ((end + ROUNDING_ERROR) * column.scale + column.center for end in (low, high))
        edge = (roundest_day if column.type == "date" else roundest_number)(low, high) if high - low < np.inf else 0.0
        return (edge - column.center) / column.scale

    return bin_edges(standardised, bins, roundest)


@dataclass(frozen=True, kw_only=True)
class Strata:
    """The strata of each column of an encoder. Missing values, codes, words and unseen categories have their own."""

    encoder: Encoder
    edges: list[Floats | None]

    @classmethod
    def fit(cls, encoder: Encoder, rows: EncodedRows, bins: int = BINS) -> "Strata":
        edges = [
            None if each.column.type == "category" else column_edges(each.column, values[slots == each.start], bins)
            for each, slots, values in zip(encoder.parts, rows.slots.T, rows.values.T, strict=True)
        ]
        return cls(encoder=encoder, edges=edges)

    def count(self, place: int) -> int:
        edges = self.edges[place]
        return self.encoder.columns[place].width + (0 if edges is None else len(edges))

    def counts(self, rows: EncodedRows, weights: Floats | None = None) -> list[Floats]:
        """For each column, the rows in each of its strata."""
        return [sums(self.of(rows, place), weights, self.count(place)) for place in range(len(self.edges))]

    def of(self, rows: EncodedRows, place: int) -> Ints:
        offsets: Ints = rows.slots[:, place] - self.encoder.starts[place]
        if (edges := self.edges[place]) is None:
            return offsets
        # Among so few edges, comparing with each is several times quicker than a binary search.
        ranges = (rows.values[:, place].copy() >= edges[:, None]).sum(0, dtype=np.int16)
        return np.where(offsets, len(edges) + offsets, ranges.astype(np.int64))

    def describe(self, place: int, stratum: int) -> str:
        column, edges = self.encoder.columns[place], self.edges[place]
        if edges is None:
            return column.slot_names()[stratum] or column.name
        if stratum > len(edges):
            return column.slot_labels()[stratum - len(edges)]
        shown = [
            day_text(round(edge)) if column.type == "date" else f"{round(edge, 9) + 0:.6g}"
            for edge in (edges * column.scale + column.center).tolist()
        ]
        low = f"{shown[stratum - 1]} ≤ " if stratum else ""
        return f"{low}{column.name}" + (f" < {shown[stratum]}" if stratum < len(edges) else "")
