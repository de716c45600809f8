"""The one form that every uncertainty set takes: cells with bounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshift.fairness.measures import WeightError
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, sums
from fairshift.report.fairness import CellKind


@dataclass(frozen=True, kw_only=True)
class Cells:
    """Each training row lies in one cell k, whose weight is within [low_k, high_k]; the rows' weights average 1.

    These are selection weights. A row's whole weight is its cell's times its own sampling weight.
    """

    kind: CellKind
    index: Ints
    weight: Floats
    """The best estimate of each cell's weight."""
    low: Floats
    high: Floats
    descriptions: list[str]
    shared: bool = False
    """Selection is known not to depend on the group, so the groups share each cell's weight."""
    error: WeightError | None = None
    """Present exactly when the weights were estimated from knowledge of the population."""
    unsupported_share: float | None = None
    population_index: Ints | None = None
    """Each population row's cell; one past the last for a row that is in none."""
    unsupported_rows: Bools | None = None
    """The population rows that resemble no training row."""
    unsupported_by_chance: float = 0.0
    """How much of `unsupported_share` an overfitted selection score explains."""

    @classmethod
    def around_one(
        cls, kind: CellKind, index: Ints, rho: float, descriptions: list[str], *, shared: bool = False
    ) -> "Cells":
        ones = np.ones(len(descriptions))
        return cls(
            kind=kind,
            index=index,
            weight=ones,
            low=ones - rho,
            high=ones + rho,
            descriptions=descriptions,
            shared=shared,
        )

    @classmethod
    def certain(cls, rows: int) -> "Cells":
        """The set that takes the sample for the population."""
        return cls.around_one("strata", np.zeros(rows, np.int64), 0.0, ["all rows"])

    def __len__(self) -> int:
        return len(self.weight)

    @cached_property
    def rows(self) -> Floats:
        return sums(self.index, None, len(self))

    @cached_property
    def row_weights(self) -> Floats:
        return self.weight[self.index]

    @property
    def has_room(self) -> bool:
        """Whether any weight is uncertain."""
        return bool((self.high > self.low).any())

    def worst(self, losses: Floats, sampling_weights: Floats | None = None) -> Floats:
        """The rows' selection weights that make the loss largest: a fractional knapsack, costliest cell first."""
        if not self.has_room:
            return self.row_weights
        mass = self.rows
        if sampling_weights is not None:
            mass, losses = sums(self.index, sampling_weights, len(self)), losses * sampling_weights
        order = np.argsort(-divide(sums(self.index, losses, len(self)), mass), kind="stable")
        room = (mass * (self.high - self.low))[order]
        spare = mass @ (self.weight - self.low)
        weights = self.low.copy()
        weights[order] += divide(np.clip(spare - (room.cumsum() - room), 0, room), mass[order])
        return weights[self.index]
