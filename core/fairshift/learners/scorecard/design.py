"""A scorecard as a linear model: which bin each cell is in, and the design matrix of the coefficients."""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy import sparse

from fairshift.features.rows import EncodedRows
from fairshift.learners.scorecard.column import BinnedAmounts, BinnedColumn
from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.design import DesignMatrix


class BinLayout:
    """The bins of all columns, numbered through."""

    def __init__(self, columns: list[BinnedColumn], train: EncodedRows, weights: Floats) -> None:
        self.columns = columns
        self.ends = np.cumsum([column.bins.count for column in columns])
        self.train = self.indicators(train)
        self.shares = self.totals(weights) / weights.sum()
        self._code(columns)

    def holding(self, effects: Floats) -> "BinLayout":
        """The same bins, with each monotone column held to the direction that it has in these effects."""
        parts = zip(self.columns, self.by_column(effects), self.by_column(self.shares), strict=True)
        return self._with(
            [each.held(own, shares) if isinstance(each, BinnedAmounts) else each for each, own, shares in parts]
        )

    def trends_only(self) -> "BinLayout":
        """The same bins, with each monotone column kept to its trend."""
        return self._with(
            [replace(each, trend_only=True) if isinstance(each, BinnedAmounts) else each for each in self.columns]
        )

    def in_order(self, effects: Floats) -> Floats:
        """The nearest effects that keep the directions which are held."""
        parts = zip(self.columns, self.by_column(effects), self.by_column(self.shares), strict=True)
        return np.concatenate(
            [
                column.in_order(own, shares) if isinstance(column, BinnedAmounts) else own
                for column, own, shares in parts
            ]
        )

    def _with(self, columns: list[BinnedColumn]) -> "BinLayout":
        other = copy(self)
        other._code(columns)
        return other

    def _code(self, columns: list[BinnedColumn]) -> None:
        self.columns = columns
        blocks, signs = zip(
            *(column.coding(own) for column, own in zip(columns, self.by_column(self.shares), strict=True)), strict=True
        )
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

    def totals(self, values: Floats) -> Floats:
        """Over the training rows in each bin."""
        return np.asarray(self.train.matrix.T @ values)

    def with_averages(self, points: Floats) -> Floats:
        """These points, with the average applicant's, rounded, in each bin that no row fell in."""
        averages = np.rint(np.add.reduceat(points * self.shares, np.append(0, self.ends[:-1])))
        return np.where(self.shares > 0, points, np.repeat(averages, np.diff(self.ends, prepend=0)))

    def keeps_directions(self, points: Floats) -> bool:
        return all(column.keeps_order(own) for column, own in zip(self.columns, self.by_column(points), strict=True))


class BinDesign(DesignMatrix):
    """The indicators times the coding, without forming that product, which is dense."""

    def __init__(self, indicators: EncodedRows, coding: sparse.csr_array) -> None:
        # Without the bins that no coefficient reaches, which in a wide table are most. The last row is the intercept's.
        reached = np.flatnonzero(abs(coding).sum(1))
        self.bins, self._coding = DesignMatrix(indicators.matrix, reached[:-1]), coding[reached]
        self._decoding = self._coding.T
        self.rows, self.width = len(indicators), coding.shape[1]

    def __matmul__(self, theta: Floats) -> Floats:
        return self.bins @ np.asarray(self._coding @ theta)

    def transpose_times(self, by_row: Floats) -> Floats:
        return np.asarray(self._decoding @ self.bins.transpose_times(by_row))

    def gram(self, weights: Floats) -> Floats:
        return np.asarray(self._decoding @ self.bins.gram(weights) @ self._coding)

    def leverages(self, inverse: Floats) -> Floats:
        return self.bins.leverages(self._coding @ inverse @ self._decoding)
