"""The design matrix of a linear model whose coefficients θ end with the intercept."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from fairshift.numerics.arrays import Floats, Ints, chunks

Matrix: TypeAlias = Floats | sparse.csr_array
# A dense block of this many cells stays in the processor's cache; one of fewer rows wastes the matrix product.
_BLOCK_CELLS, _LEAST_BLOCK_ROWS = 100_000, 1_000
# The intercept is not shrunk. This trace of a ridge only keeps the Hessian positive definite.
_INTERCEPT_RIDGE = 1e-3
# With this many columns for each entry of a row, looking its pairs of entries up beats a dense product.
_SPARSE_ENOUGH = 4
# A rough Gram matrix needs this many rows, and this many for each column.
_ROUGH_ROWS, _ROUGH_ROWS_PER_COLUMN = 3_000, 4


class DesignMatrix:
    """A matrix X with a column of ones on its right.

    `columns` keeps only those columns, without a copy. About half of a table's slots are empty, and leaving them out
    saves three quarters of every square matrix.
    """

    def __init__(self, matrix: Matrix, columns: Ints | None = None) -> None:
        self.matrix, self._transposed = matrix, matrix.T
        self.columns = np.arange(matrix.shape[1]) if columns is None else columns
        self.rows, self.width = matrix.shape[0], len(self.columns) + 1

    @classmethod
    def of_filled(cls, matrix: Matrix) -> "DesignMatrix":
        """Without the columns that are all zero."""
        # Under random weights only those add up to zero, which spares a copy of the absolute values.
        return cls(matrix, np.flatnonzero(matrix.T @ np.random.default_rng(0).random(matrix.shape[0])))

    def __matmul__(self, theta: Floats) -> Floats:
        return np.asarray(self.matrix @ self.coefficients(theta) + theta[-1])

    def coefficients(self, theta: Floats) -> Floats:
        """One for each column of the whole matrix."""
        coefficients = np.zeros(self.matrix.shape[1])
        coefficients[self.columns] = theta[:-1]
        return coefficients

    def transpose_times(self, by_row: Floats) -> Floats:
        """Xᵀ·v, which turns a gradient by each row's margin into one by θ."""
        return np.append((self._transposed @ by_row)[self.columns], by_row.sum())

    def ridges(self, ridge: float) -> Floats:
        """The ridge on each coefficient, for a loss that is a mean over the rows."""
        return np.append(np.full(self.width - 1, ridge / self.rows), _INTERCEPT_RIDGE / self.rows)

    def rough_stride(self, rows: int) -> int:
        """One in this many of `rows` rows is enough for a rough Gram matrix."""
        return rows // max(_ROUGH_ROWS, _ROUGH_ROWS_PER_COLUMN * self.width) + 1

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ·diag(weights)·X. A row without weight takes no time."""
        gram, rows = np.zeros((self.width, self.width)), np.flatnonzero(weights)
        if self._is_one_hot:
            for part, cells, first, others in self._pairs_of_entries(rows):
                np.add.at(gram.ravel(), cells.ravel(), (first * weights[part] * others).ravel())
            gram += gram.T
            gram[-1] = gram[:, -1] = self.transpose_times(weights)
            return gram
        for part, block in self._dense_blocks(rows):
            block *= np.sqrt(weights[part])[:, None]
            gram += block.T @ block
        return gram

    def leverages(self, inverse: Floats) -> Floats:
        """xᵀ·inverse·x for each row x, where `inverse` is symmetric."""
        rows = np.arange(self.rows)
        if not self._is_one_hot:
            return np.concatenate([np.einsum("ij,ij->i", each @ inverse, each) for _, each in self._dense_blocks(rows)])
        found = self @ np.append(2 * inverse[-1, :-1], inverse[-1, -1])
        for part, cells, first, others in self._pairs_of_entries(rows):
            found[part] += 2 * first * np.einsum("ij,ij->j", inverse.take(cells), others)
        return found

    @cached_property
    def _is_one_hot(self) -> bool:
        """All rows have equally many entries, and those are few."""
        if isinstance(self.matrix, np.ndarray):
            return False
        entries = np.diff(self.matrix.indptr)
        return bool(0 < entries.min() == entries.max() < self.width / _SPARSE_ENOUGH)

    @cached_property
    def _places(self) -> Ints:
        """Each column's place in θ. Those that are left out fall on the intercept's."""
        places = np.full(self.matrix.shape[1], self.width - 1)
        places[self.columns] = np.arange(self.width - 1)
        return places

    def _pairs_of_entries(self, rows: Ints) -> Iterator[tuple[Ints | slice, Ints, Floats, Floats]]:
        """Some of the rows, and one of their entries with each from it on: the pairs' cells in a square matrix, that
        entry's values and the others'. A pair stands for its reverse too, so an entry with itself counts for half."""
        assert not isinstance(self.matrix, np.ndarray)
        indices, data = (each.reshape(self.rows, -1) for each in (self.matrix.indices, self.matrix.data))
        for chunk in chunks(len(rows), _BLOCK_CELLS // data.shape[1]):
            part = chunk if len(rows) == self.rows else rows[chunk]
            places = self._places.take(indices[part].T)
            values = np.multiply(data[part].T, places < self.width - 1, order="C")
            for entry in range(len(values)):
                first = values[entry].copy()
                values[entry] /= 2
                yield part, places[entry] * self.width + places[entry:], first, values[entry:]

    def _dense_blocks(self, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
        for chunk in chunks(len(rows), max(_BLOCK_CELLS // self.width, _LEAST_BLOCK_ROWS)):
            part = rows[chunk]
            unbroken = part[-1] - part[0] < len(part)
            if isinstance(self.matrix, np.ndarray):
                block = np.empty((len(part), self.width), order="F")
                piece = self.matrix[part[0] : part[-1] + 1] if unbroken else self.matrix[part]
                block[:, :-1] = piece[:, self.columns]
            else:
                # By hand, as SciPy's checks of a slice take longer than filling it.
                starts, counts = self.matrix.indptr[part], self.matrix.indptr[part + 1] - self.matrix.indptr[part]
                entries: Ints | slice = slice(starts[0], starts[0] + counts.sum())
                if not unbroken:
                    entries = np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
                block = np.zeros((len(part), self.width))
                places = self._places.take(self.matrix.indices[entries])
                cells = np.repeat(np.arange(len(part)) * self.width, counts) + places
                block.ravel()[cells] = self.matrix.data[entries]
            block[:, -1] = 1
            yield part, block


def with_ridges(gram: Floats, ridges: Floats) -> Floats:
    """Add to the diagonal in place, since a wide table's matrix takes hundreds of megabytes."""
    gram[np.diag_indices_from(gram)] += ridges
    return gram
