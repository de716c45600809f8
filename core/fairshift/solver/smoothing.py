"""Hard decisions have no gradient, so the constraints are optimised on d = sigmoid((margin − cut) / temperature).

At a fixed selection rate, shrinking every margin changes no hard decision and yet closes every smoothed gap. A solver
that took that way would end with a model that hardly ranks, so there the temperature shrinks with the margins.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import optimize

from fairshift.numerics.arrays import TIE, Floats
from fairshift.numerics.logistic import sigmoid
from fairshift.solver.problem import LearningProblem, RowValues

# The temperature is a kernel's bandwidth: this many interquartile ranges of the margins at the reference size, and
# shrinking as Silverman's rule does, with the fifth root of the rows.
_BANDWIDTH, _REFERENCE_ROWS, _SILVERMAN_POWER = 0.3, 10_000, 0.2
# A narrower bandwidth than that of this many rows only makes the objective harder to minimise.
_MOST_ROWS = 100_000
# Where most margins are equal, their interquartile range is 0.
_LEAST_SPREAD = 0.02
# Quartiles of this many rows are as good as exact.
_ROWS_FOR_QUARTILES = 20_000
# This many temperatures from the cut, a smoothed decision is 0 or 1 to the last bit.
_SATURATED = 40
# The spread about a cut-off is measured on this share of the rows on each side of it.
_BAND_SHARE = 0.25
# The barrier starts at this share of the first spread. Halving the spread from there costs about 0.1 of mean log-loss,
# which is as much as a model gains over a constant. The scale of the margins changes no decision and no risk.
_LEAST_SHARE_OF_SPREAD, _BARRIER = 0.3, 0.2


@dataclass(frozen=True, kw_only=True)
class Smoothing:
    temperature: float
    first_spread: float | None = None
    """Given where the temperature follows the margins' spread: the spread at which it is `temperature`."""
    ranks: tuple[int, int, int] = (0, 0, 0)
    """Where the band below the cut-off starts, where the cut-off is, and where the band above it ends."""

    @classmethod
    def of(cls, problem: LearningProblem, start: RowValues) -> "Smoothing":
        """For a search that starts from these margins."""
        margins = problem.judged(start)
        fixed = cls(temperature=bandwidth(margins))
        if problem.selection_rate is None:
            return fixed
        rows, below = len(margins), int((margins <= problem.cut_off(start)).sum())
        if not (band := min(int(_BAND_SHARE * rows), below, rows - below)):
            return fixed
        banded = replace(fixed, ranks=(below - band, below, below + band))
        spread = banded.spread(margins)[0]
        return replace(banded, first_spread=spread) if spread > _LEAST_SPREAD else fixed

    def spread(self, margins: Floats) -> tuple[float, Floats]:
        """The mean margin just above the cut-off less that just below, and its gradient. Rows that are far from the
        cut-off must not count, or the solver would send a few further off and let all the others tie."""
        low, cut, high = self.ranks
        order, gradient = np.argpartition(margins, (low, cut, high - 1)), np.zeros(len(margins))
        gradient[order[low:cut]], gradient[order[cut:high]] = -1 / (cut - low), 1 / (high - cut)
        return float(gradient @ margins) + TIE, gradient


def bandwidth(margins: Floats) -> float:
    """The temperature at which to smooth these rows' decisions."""
    low, high = np.quantile(margins[:: len(margins) // _ROWS_FOR_QUARTILES + 1], [0.25, 0.75])
    narrowing = (_REFERENCE_ROWS / min(len(margins), _MOST_ROWS)) ** _SILVERMAN_POWER
    return float(_BANDWIDTH * max(high - low, _LEAST_SPREAD) * narrowing)


def decision_changes(before: Floats, after: Floats, temperature: float) -> Floats:
    """How each row's smoothed decision changes between two margins, both measured from the cut-off."""
    return sigmoid(after / temperature) - sigmoid(before / temperature)


def smoothed_excess(
    problem: LearningProblem, margins: RowValues, smoothing: Smoothing
) -> tuple[Floats, Callable[[Floats], RowValues]]:
    """Each pair's excess over its limit, and the map from multipliers to the gradient of Σ multiplier·excess by the
    margins."""
    if smoothing.first_spread is None:
        return _excess_at(problem, margins, smoothing.temperature)
    spread, spread_gradient = smoothing.spread(problem.judged(margins))
    excess, direct_gradient = _excess_at(problem, margins, smoothing.temperature * spread / smoothing.first_spread)

    def gradient(multipliers: Floats) -> RowValues:
        direct = direct_gradient(multipliers)
        along_scale = direct.train @ margins.train
        if direct.population is not None and margins.population is not None:
            along_scale += direct.population @ margins.population
        # By Euler's theorem on homogeneous functions, the temperature undoes exactly what scaling the margins does.
        return direct + _on_judged_rows(problem, -along_scale / spread * spread_gradient)

    return excess, gradient


def barrier(problem: LearningProblem, margins: RowValues, smoothing: Smoothing) -> tuple[float, RowValues] | None:
    """A penalty on margins that have all but collapsed, and its gradient; None for others. Where everyone ties, each
    smoothed gap is 0 at any temperature, and a long step of the search could land there."""
    if smoothing.first_spread is None:
        return None
    spread, gradient = smoothing.spread(problem.judged(margins))
    if (shortfall := float(np.log(_LEAST_SHARE_OF_SPREAD * smoothing.first_spread / spread))) <= 0:
        return None
    return _BARRIER * shortfall**2, _on_judged_rows(problem, -2 * _BARRIER * shortfall / spread * gradient)


def _on_judged_rows(problem: LearningProblem, values: Floats) -> RowValues:
    if problem.on_population:
        return RowValues(train=np.zeros(len(problem.train)), population=values)
    return RowValues(train=values)


def _excess_at(
    problem: LearningProblem, margins: RowValues, temperature: float
) -> tuple[Floats, Callable[[Floats], RowValues]]:
    cut, cut_gradient = 0.0, None
    if problem.selection_rate is not None:
        cut, cut_gradient = _smooth_cut(*problem.rated(margins), problem.selection_rate, temperature)
    train, share = sigmoid((margins.train - cut) / temperature), problem.train_share
    population = sigmoid((problem.judged(margins) - cut) / temperature) if problem.on_population else np.empty(0)
    excesses, slice_gradients = [], []
    for constraint in problem.constraints:
        measure, limit = constraint.measure, constraint.limit
        if constraint.train_measure is None:
            excess, slice_gradient = measure.linearise(train, limit)
        else:
            excess, slice_gradient = measure.linearise(population, limit)
            if share:
                excess += share * (measure.excess(constraint.train_measure.rates(train), limit) - excess)
        excesses.append(excess)
        slice_gradients.append(slice_gradient)

    def gradient(multipliers: Floats) -> RowValues:
        by_train, by_population = np.zeros(len(train)), np.zeros(len(population))
        parts = zip(problem.constraints, slice_gradients, problem.by_constraint(multipliers / temperature), strict=True)
        for constraint, slice_gradient, own in parts:
            by_slice = slice_gradient(own)
            if constraint.train_measure is None:
                by_train += constraint.measure.row_gradient(by_slice)
                continue
            by_population += constraint.measure.row_gradient((1 - share) * by_slice)
            if share:
                by_train += constraint.train_measure.row_gradient(share * by_slice)
        by_train *= train * (1 - train)
        by_population *= population * (1 - population)
        if cut_gradient is None:
            return RowValues(train=by_train, population=by_population if problem.on_population else None)
        # Raising one margin raises the cut that keeps the selection rate, and so lowers every other decision.
        through_cut = -(by_train.sum() + by_population.sum()) * cut_gradient
        if margins.population is None:
            return RowValues(train=by_train + through_cut)
        return RowValues(train=by_train, population=through_cut + (by_population if problem.on_population else 0))

    return np.concatenate(excesses), gradient


def _smooth_cut(margins: Floats, weights: Floats, rate: float, temperature: float) -> tuple[float, Floats]:
    """The cut at which the smoothed decisions average `rate`, and its derivative by each margin."""
    shares, reach = weights / weights.sum(), _SATURATED * temperature

    @cache
    def miss(cut: float) -> float:
        return float(shares @ sigmoid((margins - cut) / temperature) - rate)

    # The smooth cut is seldom more than a temperature from the hard one, and a tight bracket saves most evaluations.
    near = float(np.quantile(margins[:: len(margins) // _ROWS_FOR_QUARTILES + 1], 1 - rate))
    low, high = near - temperature, near + temperature
    if not miss(low) > 0 > miss(high):
        low, high = margins.min() - reach, margins.max() + reach
    cut = optimize.brentq(miss, low, high)
    decisions = sigmoid((margins - cut) / temperature)
    slopes = shares * decisions * (1 - decisions) + np.finfo(float).tiny
    return float(cut), slopes / slopes.sum()
