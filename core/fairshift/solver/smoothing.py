"""Hard decisions have no gradient, so the constraints are optimised on d = sigmoid((margin − cut) / temperature).

At a fixed selection rate, shrinking every margin changes no hard decision and yet closes every smoothed gap. A solver
that took that way would end with a model that hardly ranks, so there the temperature shrinks with the margins.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from fairshift.numerics.arrays import TIE, Floats, can_pass, order_statistic
from fairshift.numerics.logistic import sigmoid
from fairshift.solver.problem import LearningProblem, RowValues

# The temperature is a kernel's bandwidth: this many interquartile ranges of the margins at the reference size, and
# shrinking as Silverman's rule does, with the fifth root of the rows.
_BANDWIDTH, _REFERENCE_ROWS, _SILVERMAN_POWER = 0.3, 10_000, 0.2
# A narrower bandwidth than that of this many rows only makes the objective harder to minimise.
_MOST_ROWS = 100_000
# Where most margins are equal, their interquartile range is 0.
_LEAST_SPREAD = 0.02
# This many temperatures from the cut, a smoothed decision is 0 or 1 to the last bit.
_SATURATED = 40
# The smooth cut is seldom more than this many temperatures from the hard one.
_NEAR = 2
_LEAST_DECLINED = 0.001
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
        if not (band := min(int(_BAND_SHARE * rows), below - int((~can_pass(margins)).sum()), rows - below)):
            return fixed
        banded = replace(fixed, ranks=(below - band, below, below + band))
        spread = banded.spread(margins)[0]
        return replace(banded, first_spread=spread) if spread > _LEAST_SPREAD else fixed

    def spread(self, margins: Floats) -> tuple[float, Floats]:
        """The mean margin just above the cut-off less that just below, and its gradient. Rows that are far from the
        cut-off must not count, or the solver would send a few further off and let all the others tie."""
        low, cut, high = self.ranks
        order, gradient = np.argpartition(margins, cut), np.zeros(len(margins))
        # One rank at a time, which NumPy does several times as fast as three at once.
        below, above = order[:cut], order[cut:]
        gradient[below[np.argpartition(margins[below], low)[low:]]] = -1 / (cut - low)
        gradient[above[np.argpartition(margins[above], high - cut - 1)[: high - cut]]] = 1 / (high - cut)
        return float(gradient @ margins) + TIE, gradient


def bandwidth(margins: Floats) -> float:
    """The temperature at which to smooth these rows' decisions."""
    if (able := can_pass(margins)).any():
        margins = margins[able]
    low, high = order_statistic(margins, 0.25), order_statistic(margins, 0.75)
    narrowing = (_REFERENCE_ROWS / min(len(margins), _MOST_ROWS)) ** _SILVERMAN_POWER
    return float(_BANDWIDTH * max(high - low, _LEAST_SPREAD) * narrowing)


def decision_changes(before: Floats, after: Floats, temperature: float) -> Floats:
    """How each row's smoothed decision changes between two margins, both measured from the cut-off."""
    return sigmoid(after / temperature) - sigmoid(before / temperature)


class SmoothedGaps:
    """Each pair's `excess` over its limit at some margins, and a `barrier` against margins that have all but collapsed.

    Where everyone ties, each smoothed gap is 0 at any temperature, and a long step of the search could land there.
    """

    def __init__(self, problem: LearningProblem, margins: RowValues, smoothing: Smoothing) -> None:
        self._problem, self._margins, self._temperature = problem, margins, smoothing.temperature
        self._spread, self._shortfall = None, 0.0
        if smoothing.first_spread is not None:
            self._spread = smoothing.spread(problem.judged(margins))
            shrunk = self._spread[0] / smoothing.first_spread
            self._temperature *= shrunk
            self._shortfall = max(float(np.log(_LEAST_SHARE_OF_SPREAD / shrunk)), 0.0)
        self.barrier, cut = _BARRIER * self._shortfall**2, 0.0
        if problem.selection_rate is not None:
            cut = _smooth_cut(*problem.rated(margins), problem.selection_rate, self._temperature)
        self._train = sigmoid((margins.train - cut) / self._temperature)
        self._population = np.empty(0)
        if margins.population is not None:
            self._population = sigmoid((margins.population - cut) / self._temperature)
        excesses, self._slice_gradients = [], []
        for constraint in problem.constraints:
            measure, limit, pooled = constraint.measure, constraint.limit, constraint.train_measure
            excess, slice_gradient = measure.linearise(self._population if pooled else self._train, limit)
            if pooled:
                excess += problem.train_share * (measure.excess(pooled.rates(self._train), limit) - excess)
            excesses.append(excess)
            self._slice_gradients.append(slice_gradient)
        self.excess = np.concatenate(excesses)

    def gradient(self, multipliers: Floats) -> RowValues:
        """Of Σ multiplier·excess + barrier, by the margins."""
        problem, margins, share = self._problem, self._margins, self._problem.train_share
        train, population = np.zeros(len(self._train)), np.zeros(len(self._population))
        scaled = problem.by_constraint(multipliers / self._temperature)
        for constraint, slice_gradient, own in zip(problem.constraints, self._slice_gradients, scaled, strict=True):
            by_slice = slice_gradient(own)
            if constraint.train_measure is None:
                train += constraint.measure.row_gradient(by_slice)
            else:
                population += constraint.measure.row_gradient((1 - share) * by_slice)
                train += constraint.train_measure.row_gradient(share * by_slice)
        slopes = RowValues(
            train=self._train * (1 - self._train),
            population=None if margins.population is None else self._population * (1 - self._population),
        )
        train *= slopes.train
        if slopes.population is not None:
            population *= slopes.population
        gradient = RowValues(train=train, population=None if margins.population is None else population)
        if problem.selection_rate is not None:
            # Raising one margin raises the cut that keeps the selection rate, and so lowers every other decision.
            pulls, rated = np.multiply(*problem.rated(slopes)) + np.finfo(float).tiny, problem.rated(gradient)[0]
            rated -= (train.sum() + population.sum()) * (pulls / pulls.sum())
        if self._spread is not None:
            # By Euler's theorem on homogeneous functions, the temperature undoes exactly what scaling the margins does.
            along_scale = train @ margins.train + (0 if margins.population is None else population @ margins.population)
            (spread, spread_gradient), judged = self._spread, problem.judged(gradient)
            judged -= (along_scale + 2 * _BARRIER * self._shortfall) / spread * spread_gradient
        return gradient


def _smooth_cut(margins: Floats, weights: Floats, rate: float, temperature: float) -> float:
    """The cut at which the smoothed decisions average `rate`."""
    if not (able := can_pass(margins)).all():
        # A rate that takes everyone who can pass has no smooth cut.
        share = min(rate * weights.sum() / max(weights @ able, TIE), 1 - _LEAST_DECLINED)
        return _smooth_cut(margins[able], weights[able], share, temperature) if able.any() else 0.0
    shares, near = weights / weights.sum(), order_statistic(margins, 1 - rate)
    # Moving the cut scales every row's odds of refusal alike, so a search nearby needs no further exponentials.
    odds = np.exp(np.minimum((near - margins) / temperature, _SATURATED))

    # The arrays are passed as arguments. SciPy keeps a function in a cycle of references, and with it all that it
    # holds.
    if _miss(-_NEAR, odds, shares, rate) > 0 > _miss(_NEAR, odds, shares, rate):
        return near + temperature * float(optimize.brentq(_miss, -_NEAR, _NEAR, args=(odds, shares, rate)))
    ends = margins.min() - _SATURATED * temperature, margins.max() + _SATURATED * temperature
    far = optimize.brentq(
        lambda cut, own, each: each @ sigmoid((own - cut) / temperature) - rate, *ends, args=(margins, shares)
    )
    return float(far)


def _miss(temperatures: float, odds: Floats, shares: Floats, rate: float) -> float:
    return float(shares @ (1 / (1 + odds * np.exp(temperatures))) - rate)
