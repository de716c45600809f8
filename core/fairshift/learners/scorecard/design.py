"""A scorecard as a linear model: which bin each cell is in, and how the bins' effects follow from the coefficients.

A range's coefficient is its step from the range before. A direction is then a sign, and the ridge draws neighbours
together. Every other bin has a coefficient of its own, but for those that no row fell in, which get the average effect.
"""

import numpy as np
from scipy import sparse

from fairshift.features.rows import EncodedRows
from fairshift.learners.scorecard.binning import BinnedColumn
from fairshift.numerics.arrays import Floats, Ints, divide
from fairshift.numerics.design import DesignMatrix


class BinLayout:
    """The bins of all columns, numbered through."""

    def __init__(self, columns: list[BinnedColumn], train: EncodedRows, weights: Floats) -> None:
        self.columns = columns
        self.ends = np.cumsum([column.bins.count for column in columns])
        self.train = self.indicators(train)
        self.shares = self.train.matrix.T @ weights / weights.sum()
        blocks, signs = zip(*map(_coding, columns, self.by_column(self.shares)), strict=True)
        self.signs: Ints = np.concatenate(signs)
        self.coding = sparse.csr_array(sparse.block_diag([*blocks, np.ones((1, 1))]))
        """From the coefficients to the bins' effects. Both end with the intercept."""

    def indicators(self, rows: EncodedRows) -> EncodedRows:
        """The rows with a slot for each bin."""
        cells = zip(self.columns, rows.slots.T, rows.values.T, strict=True)
        bins = np.column_stack([column.bins.of(slots, values) for column, slots, values in cells])
        slots = (bins + np.append(0, self.ends[:-1])).astype(np.int32)
        return EncodedRows(slots=slots, values=np.ones(slots.shape), width=int(self.ends[-1]))

    def by_column(self, by_bin: Floats) -> list[Floats]:
        return np.split(by_bin, self.ends[:-1])

    def means(self, values: Floats, weights: Floats) -> Floats:
        """Of the training rows in each bin; NaN where there are none."""
        by_bin = self.train.matrix.T
        return divide(by_bin @ (weights * values), by_bin @ weights, np.nan)

    def with_averages(self, points: Floats) -> Floats:
        """These points, with the average applicant's, rounded, in each bin that no row fell in."""
        averages = np.rint(np.add.reduceat(points * self.shares, np.append(0, self.ends[:-1])))
        return np.where(self.shares > 0, points, np.repeat(averages, np.diff(self.ends, prepend=0)))

    def keeps_directions(self, points: Floats) -> bool:
        for column, own in zip(self.columns, self.by_column(points), strict=True):
            ranges, signs, others = column.ranges, column.signs[column.ranges :], own[column.ranges :]
            if (np.diff(own[:ranges]) * column.signs[1:ranges] < 0).any():
                return False
            if others[signs > 0].min(initial=np.inf) < others[signs < 0].max(initial=-np.inf):
                return False
        return True


class BinDesign(DesignMatrix):
    """The indicators times the coding, without forming that product, which is dense."""

    def __init__(self, indicators: EncodedRows, coding: sparse.csr_array) -> None:
        self.bins, self._coding, self._decoding = DesignMatrix(indicators.matrix), coding, coding.T
        self.rows, self.width = len(indicators), coding.shape[1]

    def __matmul__(self, theta: Floats) -> Floats:
        return self.bins @ (self._coding @ theta)

    def transpose_times(self, by_row: Floats) -> Floats:
        return np.asarray(self._decoding @ self.bins.transpose_times(by_row))

    def gram(self, weights: Floats) -> Floats:
        return np.asarray(self._decoding @ self.bins.gram(weights) @ self._coding)

    def leverages(self, inverse: Floats) -> Floats:
        return self.bins.leverages(self._coding @ inverse @ self._decoding)


def _coding(column: BinnedColumn, shares: Floats) -> tuple[Floats, Ints]:
    """Shape (bins, coefficients), and the coefficients' signs."""
    coding, ranges, filled = np.eye(len(shares)), column.ranges, shares > 0
    if ranges:
        # Centred, so that the ridge draws a missing or special value toward the average amount.
        steps = np.tri(ranges)
        coding[:ranges, :ranges] = steps - divide(shares[:ranges] @ steps, np.array(shares[:ranges].sum()))
    coding[~filled] = shares @ coding
    free = filled.copy()
    free[0] &= not ranges
    return coding[:, free], column.signs[free]
