"""The design matrix of a linear model whose coefficients θ end with the intercept."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy import sparse

from fairshift.numerics.arrays import Floats, chunks

Matrix: TypeAlias = Floats | sparse.csr_array
# A dense block of this many cells stays in the processor's cache; one of fewer rows wastes the matrix product.
_BLOCK_CELLS, _LEAST_BLOCK_ROWS = 250_000, 500
# The intercept is not shrunk. This trace of a ridge only keeps the Hessian positive definite.
_INTERCEPT_RIDGE = 1e-3


class DesignMatrix:
    """A matrix X with a column of ones on its right."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self._transposed = matrix, matrix.T
        self.rows, self.width = matrix.shape[0], matrix.shape[1] + 1

    def __matmul__(self, theta: Floats) -> Floats:
        return np.asarray(self.matrix @ theta[:-1] + theta[-1])

    def transpose_times(self, by_row: Floats) -> Floats:
        """Xᵀ·v, which turns a gradient by each row's margin into one by θ."""
        return np.append(self._transposed @ by_row, by_row.sum())

    def ridges(self, ridge: float) -> Floats:
        """The ridge on each coefficient, for a loss that is a mean over the rows."""
        return np.append(np.full(self.width - 1, ridge / self.rows), _INTERCEPT_RIDGE / self.rows)

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ·diag(weights)·X."""
        gram = np.zeros((self.width, self.width))
        for part, block in self._dense_blocks():
            block *= np.sqrt(weights[part])[:, None]
            gram += block.T @ block
        return gram

    def leverages(self, inverse: Floats) -> Floats:
        """xᵀ·inverse·x for each row x."""
        return np.concatenate([np.einsum("ij,ij->i", block @ inverse, block) for _, block in self._dense_blocks()])

    def _dense_blocks(self) -> Iterator[tuple[slice, Floats]]:
        for part in chunks(self.rows, max(_BLOCK_CELLS // self.width, _LEAST_BLOCK_ROWS)):
            if isinstance(self.matrix, np.ndarray):
                yield part, np.column_stack([self.matrix[part], np.ones(part.stop - part.start)])
                continue
            piece = self.matrix[part]
            block = sparse.csr_array((piece.data, piece.indices, piece.indptr), (piece.shape[0], self.width)).toarray()
            block[:, -1] = 1
            yield part, block
