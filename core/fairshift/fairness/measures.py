"""Where a criterion is measured: on rows as they are, on reweighted rows, or at the worst weighting of a set.

A measure takes each row's decision, hard or smoothed. `compare` is for judging and `linearise` for optimising.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fairshift.fairness.bounds import Comparison, Estimates, coefficients
from fairshift.fairness.criteria import Criterion
from fairshift.fairness.extremes import SharedGap, raising_factors, rate_at
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, sums

Pullback = Callable[[Floats], Floats]
"""From the pairs' multipliers to the derivative of Σ multiplier·excess by each slice's approved share in a cell."""


@dataclass(frozen=True)
class WeightError:
    """What is uncertain about estimated selection weights."""

    cells: Ints
    population_rows: float
    """How many rows the cells' population shares were counted on; infinite for a census."""
    unsupported: Floats
    """For each group, the share of its population that resembles no training row."""


class FairnessMeasure:
    """A criterion on rows with fixed weights."""

    def __init__(
        self,
        criterion: Criterion,
        groups: Ints,
        group_count: int,
        labels: Bools | None = None,
        weights: Floats | None = None,
        weight_error: WeightError | None = None,
    ) -> None:
        self.criterion, self.groups, self.group_count, self.labels = criterion, groups, group_count, labels
        self.count = criterion.events * group_count
        self.slices = criterion.slices(groups, group_count, labels)
        self.cells: Ints = np.zeros(len(groups), np.int8)
        self._atoms = self.slices
        self.weights = np.ones(len(groups)) if weights is None else weights
        self.weight_error = weight_error
        self.rows = self._total(None)
        self.mass = self._total(self.weights)
        self._shares = self.weights * np.append(divide(np.ones(self.count), self.mass), 0)[self.slices]
        self._group_mass = np.tile(sums(groups, self.weights, group_count), criterion.events)
        present = np.flatnonzero(self.mass > 0)
        high, low = (side.ravel() for side in np.meshgrid(present, present, indexing="ij"))
        paired = (high != low) & (high // group_count == low // group_count)
        self.high: Ints = high[paired]
        self.low: Ints = low[paired]

    def rates(self, decisions: Floats | Bools) -> Floats:
        return self._total(self._shares * decisions)

    def estimates(self, decisions: Floats | Bools, shifts: Floats | None = None) -> Estimates:
        """Each slice's rate. `shifts` is how each slice's rate would move on rows that the model was not tuned on."""
        rate = np.clip(self.rates(decisions), 0, 1)
        residuals = decisions - np.append(rate, 0)[self.slices]
        spread = rate * (1 - rate)
        # The sandwich variance misses heavy rows that happen to agree with the rate, which Kish's does not.
        inverse_size = np.maximum(
            self._total(self._shares**2), divide(self._total((self._shares * residuals) ** 2), spread)
        )
        unknown = np.zeros(self.count)
        if error := self.weight_error:
            width = int(error.cells.max()) + 1
            atoms = self.slices * width + error.cells
            mass, moved = (sums(atoms, self._shares * part, self.count * width) for part in (1.0, residuals))
            between_cells = divide(divide(moved**2, mass).reshape(self.count, width).sum(1), spread)
            inverse_size += divide(between_cells, error.population_rows * self.mass / self.weights.sum())
            # At worst, every unsupported row of a group lies in the event.
            unsupported = np.tile(error.unsupported, self.criterion.events)
            unknown = divide(unsupported, unsupported + (1 - unsupported) * divide(self.mass, self._group_mass))
        size = divide(np.ones(self.count), inverse_size)
        return Estimates(rate, size, np.zeros(self.count) if shifts is None else shifts, unknown)

    def compare(self, decisions: Floats | Bools, shifts: Floats | None = None) -> Comparison:
        estimates = self.estimates(decisions, shifts)
        return Comparison(estimates[self.high], estimates[self.low], self.criterion.is_ratio)

    def linearise(self, decisions: Floats, limit: float) -> tuple[Floats, Pullback]:
        """Each pair's excess over the limit, and its derivative."""
        return self.excess(self.rates(decisions), limit), lambda each: self.by_slice(each, limit)

    def excess(self, rates: Floats, limit: float) -> Floats:
        kappa, allowed = coefficients(limit, self.criterion.is_ratio)
        return kappa * rates[self.high] - rates[self.low] - allowed

    def by_slice(self, multipliers: Floats, limit: float) -> Floats:
        """The derivative of Σ multiplier·excess by each slice's rate."""
        kappa, _ = coefficients(limit, self.criterion.is_ratio)
        return (kappa * sums(self.high, multipliers, self.count) - sums(self.low, multipliers, self.count))[:, None]

    def spread(self, by_slice: Floats) -> Floats:
        """From a derivative of shape (slices, cells) to one by each row's decision."""
        return np.asarray(np.append(by_slice, 0 * by_slice[0])[self._atoms] * self._shares)

    def _total(self, values: Floats | None) -> Floats:
        return sums(self.slices, values, self.count)


class WorstCaseMeasure(FairnessMeasure):
    """A criterion at each pair's worst weighting, when each cell's weight may be off by a factor within 1 ± rho.

    With `shared`, all groups get the same factor in a cell. Otherwise each gets its own.
    """

    def __init__(self, nominal: FairnessMeasure, cells: Ints, rho: float, *, shared: bool) -> None:
        super().__init__(nominal.criterion, nominal.groups, nominal.group_count, nominal.labels, nominal.weights)
        self.nominal, self.rho, self.shared = nominal, rho, shared
        self.cells, self._width = cells, int(cells.max()) + 1
        self._atoms = self.slices * self._width + cells
        self.cell_mass = self._by_cell(self._shares)

    def cell_rates(self, decisions: Floats | Bools) -> Floats:
        return divide(self._by_cell(self._shares * decisions), self.cell_mass)

    def compare(self, decisions: Floats | Bools, shifts: Floats | None = None) -> Comparison:
        rates, nominal = self.cell_rates(decisions), self.estimates(decisions, shifts)
        squares = self._by_cell(self._shares**2)

        def side(slices: Ints, factors: Floats) -> Estimates:
            mass = self.cell_mass[slices]
            size = (factors * mass).sum(1) ** 2 / (factors**2 * squares[slices]).sum(1)
            return replace(nominal[slices], rate=np.clip(rate_at(factors, mass, rates[slices]), 0, 1), size=size)

        # The worst factors for a ratio are those for a difference scaled by that ratio, so iterate on it.
        kappa = np.ones(len(self.high))
        for _ in range(4 if self.criterion.is_ratio and self.shared else 1):
            raised, lowered, slack = self._worst(rates, kappa, exact=True)
            high, low = side(self.high, raised), side(self.low, lowered)
            kappa = np.minimum(divide(low.rate, high.rate, 1.0), 1.0)
        return Comparison(high, replace(low, rate=np.maximum(low.rate - slack, 0)), self.criterion.is_ratio)

    def linearise(self, decisions: Floats, limit: float) -> tuple[Floats, Pullback]:
        kappa, allowed = coefficients(limit, self.criterion.is_ratio)
        rates = self.cell_rates(decisions)
        raised, lowered, _ = self._worst(rates, np.full(len(self.high), kappa), exact=False)
        raised = kappa * raised / (raised * self.cell_mass[self.high]).sum(1, keepdims=True)
        lowered = lowered / (lowered * self.cell_mass[self.low]).sum(1, keepdims=True)
        hits = self.cell_mass * rates

        def pullback(multipliers: Floats) -> Floats:
            by_cell, active = np.zeros((self.count, self._width)), np.flatnonzero(multipliers)
            np.add.at(by_cell, self.high[active], multipliers[active, None] * raised[active])
            np.add.at(by_cell, self.low[active], -multipliers[active, None] * lowered[active])
            return by_cell

        return (raised * hits[self.high] - lowered * hits[self.low]).sum(1) - allowed, pullback

    def _worst(self, rates: Floats, kappa: Floats, *, exact: bool) -> tuple[Floats, Floats, Floats]:
        """Each pair's factors for its high and its low side, and how much the true worst gap may exceed theirs."""
        if not self.shared or not len(self.high):
            mass = np.where(self.mass[:, None] > 0, self.cell_mass, 1.0)
            raised, lowered = (raising_factors(mass, sign * rates, self.rho) for sign in (1, -1))
            return raised[self.high], lowered[self.low], np.zeros(len(self.high))
        problems = SharedGap(
            self.cell_mass[self.high],
            kappa[:, None] * rates[self.high],
            self.cell_mass[self.low],
            rates[self.low],
            np.full((len(self.high), 1), self.rho),
        )
        if not exact:
            factors = problems.climb()
            return factors, factors, np.zeros(len(self.high))
        bound, factors = problems.solve()
        return factors, factors, bound - problems.gap(factors)

    def _by_cell(self, values: Floats) -> Floats:
        return sums(self._atoms, values, self.count * self._width).reshape(self.count, self._width)
