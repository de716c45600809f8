"""A criterion measured on some rows, as they are or reweighted.

A *slice* is a group within one of the criterion's events, numbered `event · group_count + group`. A measure takes each
row's decision, hard or smoothed, and gives each slice's approval rate. `compare` is for judging, and `linearise` for
optimising. One measure holds the pairs of all attributes, so that one confidence bound covers them together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshift.criteria import Criterion
from fairshift.evidence.membership import Membership
from fairshift.fairness.bounds import PairwiseComparison, RateEstimates, coefficients
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, sums
from fairshift.numerics.disclosure import LEAST_ROWS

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
    def __init__(
        self,
        criterion: Criterion,
        membership: Membership,
        *,
        labels: Floats | None = None,
        weights: Floats | None = None,
        weight_error: WeightError | None = None,
        label_variance: LabelVariance | None = None,
    ) -> None:
        self.criterion, self.membership, self.group_count, self.labels = criterion, membership, membership.count, labels
        self.weight_error, self.label_variance = weight_error, label_variance if criterion.outcomes else None
        self.weights = np.ones(len(membership)) if weights is None else weights
        self.count = criterion.events * self.group_count
        self.in_event = _in_event(criterion, len(membership), labels)
        # Arrays over rows have the shape (events × layers, rows), because a row is in a group of each attribute, and
        # may be partly in each event and partly in each inferred group.
        layers = zip(*(division.layers(self.weights) for division in membership.divisions), strict=True)
        groups, chances, loadings = (np.vstack(each) for each in layers)
        self.slices: Ints = np.vstack([groups + event * self.group_count for event in range(criterion.events)])
        self._chances, self._loadings = chances, loadings
        self.cells: Ints = np.zeros(len(membership), np.int8)
        self._slice_cells = self.slices
        self.rows = self._total(self._in_each_event(chances))
        masses = self._in_each_event(loadings) * self.weights
        self.mass = self._total(masses)
        self._shares = masses * divide(np.ones(self.count), self.mass)[self.slices]
        # A gap to a slice of a few rows would give their decisions away, so such a slice counts as absent.
        self.present: Bools = (self.mass > 0) & (np.rint(self.rows) >= LEAST_ROWS)
        present = np.flatnonzero(self.present)
        high, low = (side.ravel() for side in np.meshgrid(present, present, indexing="ij"))
        (high_event, high_group), (low_event, low_group) = divmod(high, self.group_count), divmod(low, self.group_count)
        paired = (high_event == low_event) & membership.compared[high_group, low_group]
        self.high: Ints = high[paired]
        self.low: Ints = low[paired]
        self.one_way: Bools = ~membership.compared[low_group, high_group][paired]

    def regrouped(self, membership: Membership, weight_error: WeightError | None) -> "FairnessMeasure":
        """The same rows and criterion, in other groups."""
        return FairnessMeasure(
            self.criterion,
            membership,
            labels=self.labels,
            weights=self.weights,
            weight_error=weight_error,
            label_variance=self.label_variance,
        )

    @cached_property
    def inferred(self) -> Bools:
        """The slices of groups that are known by probability."""
        return np.tile(self.membership.inferred, self.criterion.events)

    def rates(self, decisions: Floats | Bools) -> Floats:
        return self._total(self._shares * decisions)

    def estimates(self, decisions: Floats | Bools, changes: Floats | None = None) -> RateEstimates:
        """Each slice's rate. `changes` are the rows' leave-one-out changes, whose mean in a slice is its optimism."""
        rate = np.clip(self.rates(decisions), 0, 1)
        residuals, bernoulli = decisions - rate[self.slices], rate * (1 - rate)
        sandwich, more, unknown = (
            self._total((self._shares * residuals) ** 2),
            np.zeros(self.count),
            np.zeros(self.count),
        )
        if error := self.weight_error:
            more += self._variance_of_weights(error, residuals)
            # At worst, every unsupported row of a group lies in the event.
            unsupported = np.tile(error.unsupported, self.criterion.events)
            in_event = divide(self.mass, np.tile(self.membership.totals(self.weights), self.criterion.events))
            unknown = divide(unsupported, unsupported + (1 - unsupported) * in_event)
        if self.label_variance:
            more += self._variance_of_labels(self.label_variance, residuals)
        # The sandwich variance misses heavy rows that happen to agree with the rate, which Kish's does not.
        kish = self._total(self._shares**2)
        counted = np.maximum(kish, divide(sandwich, bernoulli)) + divide(more, bernoulli)
        return RateEstimates(
            rate=rate,
            size=divide(np.ones(self.count), np.where(self.inferred, kish, counted)),
            optimism=np.zeros(self.count) if changes is None else self.rates(changes),
            unknown=unknown,
            least_error=np.sqrt(sandwich + more) * self.inferred,
        )

    def compare(self, decisions: Floats | Bools, changes: Floats | None = None) -> PairwiseComparison:
        estimates = self.estimates(decisions, changes)
        return PairwiseComparison(
            high=estimates[self.high],
            low=estimates[self.low],
            is_ratio=self.criterion.is_ratio,
            one_way=self.one_way,
            correlation=self._correlations(decisions, estimates.rate),
        )

    def by_cell(self, cells: Ints, decisions: Bools) -> tuple[Floats, Floats]:
        """Shape (slices, cells): each slice's share in each cell, and its approval rate there. For an inferred group
        that is the rate which gives the cell its first-order influence on the estimate."""
        width, rate = int(cells.max()) + 1, self.rates(decisions)
        mass, moved = (
            sums((self.slices * width + cells).ravel(), part.ravel(), self.count * width).reshape(-1, width)
            for part in (
                self._in_each_event(self._chances) * self.weights,
                self._shares * (decisions - rate[self.slices]),
            )
        )
        mass = divide(mass, mass.sum(1, keepdims=True))
        return mass, (rate[:, None] + divide(moved, mass)) * (mass > 0)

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
        return np.asarray(np.einsum("ij,ij->j", by_slice.take(self._slice_cells), self._shares))

    def _correlations(self, decisions: Floats | Bools, rate: Floats) -> Floats:
        """Of each pair's two estimates. Inferred groups share their rows, so their errors go opposite ways."""
        if not self.inferred.any():
            return np.zeros(len(self.high))
        layers = np.flatnonzero(self.inferred[self.slices[:, 0]])
        own, correlations = self.slices[layers, 0], np.zeros((self.count, self.count))
        influences = self._shares[layers] * (decisions - rate[own, None])
        influences = divide(influences, np.linalg.norm(influences, axis=1, keepdims=True))
        correlations[np.ix_(own, own)] = influences @ influences.T
        # A positive one would narrow the bound, which the other errors that are added to the variances do not justify.
        return np.asarray(np.minimum(correlations[self.high, self.low], 0))

    def _variance_of_weights(self, error: WeightError, residuals: Floats) -> Floats:
        """The cells' population shares are counts too. Their error moves a rate as far as the cells' rates differ."""
        width = int(error.cells.max()) + 1
        places = (self.slices * width + error.cells).ravel()
        mass, moved = (
            sums(places, part.ravel(), self.count * width) for part in (np.abs(self._shares), self._shares * residuals)
        )
        between_cells = divide(moved**2, mass).reshape(self.count, width).sum(1)
        return divide(between_cells, error.population_rows * self.mass / self.weights.sum())

    def _variance_of_labels(self, variance: LabelVariance, residuals: Floats) -> Floats:
        """By the delta method: raising a row's label moves its slice's rate toward or away from its decision."""
        loadings = np.tile(self._loadings, (self.criterion.events, 1))
        gradients = divide(loadings * self.weights * residuals, self.mass[self.slices])
        return np.array([variance((gradients * (self.slices == each)).sum(0)) for each in range(self.count)])

    def _in_each_event(self, layers: Floats) -> Floats:
        return np.asarray((self.in_event[:, None] * layers).reshape(self.slices.shape))

    def _total(self, values: Floats) -> Floats:
        return sums(self.slices.ravel(), values.ravel(), self.count)


def _in_event(criterion: Criterion, rows: int, labels: Floats | None) -> Floats:
    """Shape (events, rows): the chance that each row is in each event. Without labels none is known to be."""
    if not criterion.outcomes:
        return np.ones((1, rows))
    if labels is None:
        return np.zeros((criterion.events, rows))
    return np.array([labels if favourable else 1 - labels for favourable in criterion.outcomes])
