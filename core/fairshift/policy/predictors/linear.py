"""A coefficient for each slot, and an intercept."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from fairshift.features.encoder import Cell, Encoder
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats
from fairshift.policy.predictors.base import Parameter, Predictor


class LinearPredictor(Predictor):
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
