"""A linear model with one layer of rectified units beside it."""

from functools import cached_property
from typing import Self

import numpy as np

from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats, chunks
from fairshift.policy.predictors.base import Parameter, Predictor

# The units of this many rows stay in the processor's cache.
_BLOCK_ROWS = 4_096


class NeuralNetwork(Predictor):
    """margin = intercept + outputs · activate(biases + x·weights). Unit 0 is linear and the others are rectified."""

    weights: list[list[Parameter]]
    biases: list[Parameter]
    outputs: list[Parameter]
    intercept: Parameter
    average: list[Parameter]
    """The average training row, from which contributions are measured."""

    def margins(self, rows: EncodedRows) -> Floats:
        outputs = self._arrays[2]
        pieces = (activate(self._sums(rows.take(part))) * outputs for part in chunks(len(rows), _BLOCK_ROWS))
        return np.concatenate([piece.cumsum(1)[:, -1] + self.intercept for piece in pieces])

    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        """Integrated gradients from the average row, which for one rectified layer have a closed form."""
        weights, biases, outputs = self._arrays
        usual = np.add.reduceat(np.array(self.average)[:, None] * weights, encoder.starts)
        start, end = biases + usual.sum(0), self._sums(rows)
        moved = end - start
        # Each unit's mean slope on the way: the share of the way on which it is active.
        slopes = np.divide(activate(end) - activate(start), moved, out=np.zeros_like(end), where=moved != 0) * outputs
        columns = zip(rows.slots.T, rows.values.T, usual, strict=True)
        return np.column_stack(
            [((weights[slots] * values[:, None] - mean) * slopes).sum(1) for slots, values, mean in columns]
        )

    def checked(self, width: int) -> Self:
        sizes = {len(self.biases), len(self.outputs), *map(len, self.weights)}
        if len(self.weights) != width or len(self.average) != width or len(sizes) != 1 or not self.biases:
            raise ValueError("the network does not match the columns")
        return self

    def _sums(self, rows: EncodedRows) -> Floats:
        weights, biases, _ = self._arrays
        total = np.tile(biases, (len(rows), 1))
        for slots, values in zip(rows.slots.T, rows.values.T, strict=True):
            total += weights[slots] * values[:, None]
        return total

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return np.array(self.weights), np.array(self.biases), np.array(self.outputs)


def activate(sums: Floats) -> Floats:
    active = np.maximum(sums, 0)
    active[..., 0] = sums[..., 0]
    return active
