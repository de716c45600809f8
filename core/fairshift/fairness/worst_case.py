"""A criterion at each pair's worst weighting, when each cell's weight may be off by a factor within 1 ± ρ."""

from dataclasses import replace

import numpy as np

from fairshift.evidence.membership import Membership
from fairshift.fairness.bounds import PairwiseComparison, RateEstimates, coefficients
from fairshift.fairness.extremes import SumOfRatios, raising_factors, rate_at
from fairshift.fairness.measures import FairnessMeasure, SliceGradient, WeightError
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, sums

# Dinkelbach's iteration for the worst ratio converges faster than linearly; a few steps settle it.
RATIO_STEPS = 4


class WorstCaseMeasure(FairnessMeasure):
    """With `shared`, all groups get the same factor in a cell. Otherwise each gets its own."""

    def __init__(self, nominal: FairnessMeasure, cells: Ints, rho: float, *, shared: bool) -> None:
        super().__init__(
            nominal.criterion,
            nominal.membership,
            labels=nominal.labels,
            weights=nominal.weights,
        )
        self.nominal, self.rho, self.shared = nominal, rho, shared
        self.cells, self._width = cells, int(cells.max()) + 1
        self._slice_cells = self.slices * self._width + cells
        self.cell_mass = self._by_cell(self._shares)

    def regrouped(self, membership: Membership, weight_error: WeightError | None) -> "WorstCaseMeasure":
        return WorstCaseMeasure(super().regrouped(membership, weight_error), self.cells, self.rho, shared=self.shared)

    def cell_rates(self, decisions: Floats | Bools) -> Floats:
        return divide(self._by_cell(self._shares * decisions), self.cell_mass)

    def compare(self, decisions: Floats | Bools, changes: Floats | None = None) -> PairwiseComparison:
        rates, nominal = self.cell_rates(decisions), self.estimates(decisions, changes)
        squares = self._by_cell(self._shares**2)

        def side(slices: Ints, factors: Floats) -> RateEstimates:
            mass = self.cell_mass[slices]
            size = (factors * mass).sum(1) ** 2 / (factors**2 * squares[slices]).sum(1)
            return replace(nominal[slices], rate=np.clip(rate_at(factors, mass, rates[slices]), 0, 1), size=size)

        # The worst factors for a ratio are those for a difference scaled by that ratio, so iterate on it.
        kappa = np.ones(len(self.high))
        for _ in range(RATIO_STEPS if self.criterion.is_ratio and self.shared else 1):
            raised, lowered, slack = self._worst(rates, kappa, exact=True)
            high, low = side(self.high, raised), side(self.low, lowered)
            kappa = np.minimum(divide(low.rate, high.rate, 1.0), 1.0)
        low = replace(low, rate=np.maximum(low.rate - slack, 0))
        return PairwiseComparison(
            high=high, low=low, is_ratio=self.criterion.is_ratio, one_way=self.one_way, correlation=np.zeros(len(slack))
        )

    def linearise(self, decisions: Floats, limit: float) -> tuple[Floats, SliceGradient]:
        kappa, allowed = coefficients(limit, self.criterion.is_ratio)
        rates = self.cell_rates(decisions)
        raised, lowered, _ = self._worst(rates, np.full(len(self.high), kappa), exact=False)
        raised = kappa * raised / (raised * self.cell_mass[self.high]).sum(1, keepdims=True)
        lowered = lowered / (lowered * self.cell_mass[self.low]).sum(1, keepdims=True)
        approved = self.cell_mass * rates

        def gradient(multipliers: Floats) -> Floats:
            by_cell, active = np.zeros((self.count, self._width)), np.flatnonzero(multipliers)
            np.add.at(by_cell, self.high[active], multipliers[active, None] * raised[active])
            np.add.at(by_cell, self.low[active], -multipliers[active, None] * lowered[active])
            return by_cell

        return (raised * approved[self.high] - lowered * approved[self.low]).sum(1) - allowed, gradient

    def _worst(self, rates: Floats, kappa: Floats, *, exact: bool) -> tuple[Floats, Floats, Floats]:
        """Each pair's factors for its high and its low side, and how much the true worst gap may exceed theirs."""
        if not self.shared or not len(self.high):
            mass = np.where(self.mass[:, None] > 0, self.cell_mass, 1.0)
            raised, lowered = (raising_factors(mass, sign * rates, self.rho) for sign in (1, -1))
            return raised[self.high], lowered[self.low], np.zeros(len(self.high))
        gaps = SumOfRatios(
            a=self.cell_mass[self.high],
            p=kappa[:, None] * rates[self.high],
            b=self.cell_mass[self.low],
            q=rates[self.low],
            rho=np.full((len(self.high), 1), self.rho),
        )
        if not exact:
            factors = gaps.climb()
            return factors, factors, np.zeros(len(self.high))
        bound, factors = gaps.solve()
        return factors, factors, bound - gaps.gap(factors)

    def _by_cell(self, values: Floats) -> Floats:
        return sums(self._slice_cells.ravel(), values.ravel(), self.count * self._width).reshape(
            self.count, self._width
        )


def nominal_of(measure: FairnessMeasure) -> FairnessMeasure:
    """The measure at its estimated weights."""
    return measure.nominal if isinstance(measure, WorstCaseMeasure) else measure
