"""What the stored form of every learner provides, and that of a linear model and of a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fairshift.features.encoder import Cell, Encoder
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Bools, Floats, chunks

Parameter = Annotated[float, Field(ge=-1e50, le=1e50)]
"""Far beyond any fitted value, and small enough that no margin overflows."""
# The units of this many rows stay in the processor's cache.
_BLOCK_ROWS = 4_096


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Predictor(Stored, ABC):
    """A fitted learner. Its fields are what the model file stores.

    A row's margin must not depend, even in its last bit, on the rows scored with it. Matrix products choose their
    order of addition by the size of the batch, so predictors add column by column instead.
    """

    scores_untrained: ClassVar[bool] = False
    """Its margins already give a value that training never had the average applicant's effect."""

    @abstractmethod
    def margins(self, rows: EncodedRows) -> Floats:
        """Each row's log-odds, before any cut-off."""

    @abstractmethod
    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        """Shape (rows, columns). Each row's add up to its margin, less a constant."""

    @abstractmethod
    def checked(self, width: int) -> Self:
        """This predictor, if it is whole and reads `width` slots; otherwise a ValueError."""

    def margin(self, cells: Sequence[Cell], encoder: Encoder) -> float:
        """`margins` for one encoded record."""
        return float(self.margins(encoder.rows_of([cells]))[0])

    def untrained_contributions(
        self, rows: EncodedRows, untrained: Bools, encoder: Encoder, centred: frozenset[int]
    ) -> Floats:
        """`contributions`, of which only the `untrained` cells' are needed. The `centred` slots are 0 in all rows."""
        return self.contributions(rows, encoder)


class LinearPredictor(Predictor):
    """A coefficient for each slot, and an intercept."""

    coefficients: list[Parameter]
    intercept: Parameter

    @classmethod
    def of(cls, theta: Floats) -> Self:
        return cls(coefficients=theta[:-1].tolist(), intercept=float(theta[-1]))

    def margins(self, rows: EncodedRows) -> Floats:
        total = np.full(len(rows), self.intercept)
        for slots, values in zip(rows.slots.T, rows.values.T, strict=True):
            total += self._coefficients[slots] * values
        return total

    def margin(self, cells: Sequence[Cell], encoder: Encoder) -> float:
        total, coefficients = self.intercept, self.coefficients
        for slot, value, _ in cells:
            total += coefficients[slot] * value
        return total

    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        return self._coefficients[rows.slots] * rows.values

    def checked(self, width: int) -> Self:
        if len(self.coefficients) != width:
            raise ValueError("the coefficients do not match the columns")
        return self

    @cached_property
    def _coefficients(self) -> Floats:
        return np.array(self.coefficients)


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
        usual = self.average_inputs(encoder)
        start, end = biases + usual.sum(0), self._sums(rows)
        moved = end - start
        # Each unit's mean slope on the way: the share of the way on which it is active.
        slopes = np.divide(activate(end) - activate(start), moved, out=np.zeros_like(end), where=moved != 0) * outputs
        columns = zip(rows.slots.T, rows.values.T, usual, strict=True)
        return np.column_stack(
            [((weights[slots] * values[:, None] - mean) * slopes).sum(1) for slots, values, mean in columns]
        )

    def average_inputs(self, encoder: Encoder) -> Floats:
        """Entry (column, unit): what the average row's column adds to the unit's sum."""
        return np.add.reduceat(np.array(self.average)[:, None] * self._arrays[0], encoder.starts)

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
