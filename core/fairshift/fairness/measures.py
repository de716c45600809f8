"""A criterion measured on some rows, as they are or reweighted.

A *slice* is a group within one of the criterion's events, numbered `event · group_count + group`. A measure takes each
row's decision, hard or smoothed, and gives each slice's approval rate. `compare` is for judging, and `linearise` for
optimising.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairshift.fairness.bounds import PairwiseComparison, RateEstimates, coefficients
from fairshift.fairness.criteria import Criterion
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, sums

SliceGradient = Callable[[Floats], Floats]
"""From the pairs' multipliers to the gradient of Σ multiplier·excess by each slice's approved share in each cell."""
LabelVariance = Callable[[Floats], float]
"""From a number a for each row to the variance of Σ a·label that comes from the labels being inferred."""


@dataclass(frozen=True, kw_only=True)
class WeightError:
    """What is uncertain about estimated selection weights."""

    cells: Ints
    population_rows: float
    """How many rows the cells' population shares were counted on; infinite for a census."""
    unsupported: Floats
    """For each group, the share of its population that resembles no training row."""


class FairnessMeasure:
    """A row whose group is `group_count` is in no slice. `pairs` lists the (higher, lower) groups to compare; by
    default they are all compared both ways."""

    def __init__(
        self,
        criterion: Criterion,
        groups: Ints,
        group_count: int,
        *,
        labels: Floats | None = None,
        weights: Floats | None = None,
        pairs: list[tuple[int, int]] | None = None,
        weight_error: WeightError | None = None,
        label_variance: LabelVariance | None = None,
    ) -> None:
        self.criterion, self.groups, self.group_count, self.labels = criterion, groups, group_count, labels
        self.pairs, self.weight_error = pairs, weight_error
        self.label_variance = label_variance if criterion.outcomes else None
        self.weights = np.ones(len(groups)) if weights is None else weights
        self.count = criterion.events * group_count
        # Arrays over rows have the shape (events, rows), because a row with an inferred label is partly in each event.
        self.membership = criterion.membership(len(groups), labels) * (groups < group_count)
        self.slices = np.arange(criterion.events)[:, None] * group_count + np.minimum(groups, group_count - 1)
        self.cells: Ints = np.zeros(len(groups), np.int8)
        self._slice_cells = self.slices
        self.rows = self._total(self.membership)
        self.mass = self._total(self.membership * self.weights)
        self._shares = self.membership * self.weights * divide(np.ones(self.count), self.mass)[self.slices]
        present = np.flatnonzero(self.mass > 0)
        high, low = (side.ravel() for side in np.meshgrid(present, present, indexing="ij"))
        wanted = ~np.eye(group_count, dtype=bool)
        if pairs is not None:
            wanted[:] = False
            wanted[tuple(np.array(pairs, int).reshape(-1, 2).T)] = True
        paired = (high // group_count == low // group_count) & wanted[high % group_count, low % group_count]
        self.high: Ints = high[paired]
        self.low: Ints = low[paired]

    def rates(self, decisions: Floats | Bools) -> Floats:
        return self._total(self._shares * decisions)

    def estimates(self, decisions: Floats | Bools, changes: Floats | None = None) -> RateEstimates:
        """Each slice's rate. `changes` are the rows' leave-one-out changes, whose mean in a slice is its optimism."""
        rate = np.clip(self.rates(decisions), 0, 1)
        residuals, bernoulli = decisions - rate[self.slices], rate * (1 - rate)
        # The sandwich variance misses heavy rows that happen to agree with the rate, which Kish's does not.
        inverse_size = np.maximum(
            self._total(self._shares**2), divide(self._total((self._shares * residuals) ** 2), bernoulli)
        )
        unknown = np.zeros(self.count)
        if error := self.weight_error:
            inverse_size += divide(self._variance_of_weights(error, residuals), bernoulli)
            # At worst, every unsupported row of a group lies in the event.
            unsupported = np.tile(error.unsupported, self.criterion.events)
            in_event = divide(self.mass, np.tile(sums(self.groups, self.weights, self.group_count), len(self.slices)))
            unknown = divide(unsupported, unsupported + (1 - unsupported) * in_event)
        if self.label_variance:
            inverse_size += divide(self._variance_of_labels(self.label_variance, residuals), bernoulli)
        return RateEstimates(
            rate=rate,
            size=divide(np.ones(self.count), inverse_size),
            optimism=np.zeros(self.count) if changes is None else self.rates(changes),
            unknown=unknown,
        )

    def compare(self, decisions: Floats | Bools, changes: Floats | None = None) -> PairwiseComparison:
        estimates = self.estimates(decisions, changes)
        return PairwiseComparison(high=estimates[self.high], low=estimates[self.low], is_ratio=self.criterion.is_ratio)

    def linearise(self, decisions: Floats, limit: float) -> tuple[Floats, SliceGradient]:
        """Each pair's excess over the limit, and its gradient."""
        return self.excess(self.rates(decisions), limit), lambda multipliers: self.slice_gradient(multipliers, limit)

    def excess(self, rates: Floats, limit: float) -> Floats:
        kappa, allowed = coefficients(limit, self.criterion.is_ratio)
        return kappa * rates[self.high] - rates[self.low] - allowed

    def slice_gradient(self, multipliers: Floats, limit: float) -> Floats:
        """The gradient of Σ multiplier·excess by each slice's rate."""
        kappa, _ = coefficients(limit, self.criterion.is_ratio)
        return (kappa * sums(self.high, multipliers, self.count) - sums(self.low, multipliers, self.count))[:, None]

    def row_gradient(self, by_slice: Floats) -> Floats:
        """From a gradient of shape (slices, cells) to one by each row's decision."""
        return np.asarray(np.einsum("ij,ij->j", by_slice.ravel()[self._slice_cells], self._shares))

    def _variance_of_weights(self, error: WeightError, residuals: Floats) -> Floats:
        """The cells' population shares are counts too. Their error moves a rate as far as the cells' rates differ."""
        width = int(error.cells.max()) + 1
        places = (self.slices * width + error.cells).ravel()
        mass, moved = (sums(places, (self._shares * part).ravel(), self.count * width) for part in (1.0, residuals))
        between_cells = divide(moved**2, mass).reshape(self.count, width).sum(1)
        return divide(between_cells, error.population_rows * self.mass / self.weights.sum())

    def _variance_of_labels(self, variance: LabelVariance, residuals: Floats) -> Floats:
        """By the delta method: raising a row's label moves its slice's rate toward or away from its decision."""
        gradients = divide(self.weights * residuals, self.mass[self.slices])
        return np.array(
            [variance(event * (self.groups == group)) for event in gradients for group in range(self.group_count)]
        )

    def _total(self, values: Floats) -> Floats:
        return sums(self.slices.ravel(), values.ravel(), self.count)
