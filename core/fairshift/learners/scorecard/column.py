"""A binned column as part of a linear model: how its bins' effects follow from its coefficients.

One coefficient moves all the bins at once, along the column's *shape*: a trend in its amounts, or its categories'
weights of evidence. The bins then cost little more data than one slope does. The other coefficients, which are shrunk
harder, let single bins depart from the shape. A range's is its step from the range before, so a direction is a sign. A
bin that no row fell in gets the average effect.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression

from fairshift.numerics.arrays import TIE, Bools, Floats, Ints, divide
from fairshift.numerics.logistic import RIDGE
from fairshift.policy.scorecard import Bins

# The usual `RIDGE` holds for a shape, and for a missing or special value.
# A smooth column is expected to depart from its trend by about 0.25 in log-odds a step, and a category from its weight
# of evidence by about 0.15. On a few hundred rows that ranks better than `RIDGE` throughout; on many, the same.
_STEP_RIDGE, _CATEGORY_RIDGE = 15.0, 40.0
# Departures that the outcomes clearly show are shrunk less. A step may be large, as at the threshold of a tax.
_CLEAR_STEP_RIDGE, _CLEAR_CATEGORY_RIDGE = 1.0, 10.0


@dataclass(frozen=True, kw_only=True)
class BinnedCategories:
    bins: Bins
    evidence: Floats
    """Each bin's weight of evidence: its log-odds of a good outcome less those of all rows, scaled by reliability."""
    signs: Ints
    """Where `monotone` keeps two categories in order: 1 for the bin of the better, −1 for the worse, else 0."""
    smooth: bool = True
    """The outcomes show no clear departure from the weights of evidence, as they do beside correlated columns."""
    ranges = 0

    def coding(self, shares: Floats) -> tuple[Floats, Ints]:
        """Shape (bins, coefficients), scaled so that `RIDGE` suits every coefficient; and the coefficients' signs."""
        held, shape = self.signs.any(), self.evidence
        if not self.keeps_order(shape):
            shape = np.where(self.signs, 0.0, shape)
        own = np.diag(
            np.where(self.signs, 1.0, np.sqrt(RIDGE / (_CATEGORY_RIDGE if self.smooth else _CLEAR_CATEGORY_RIDGE)))
        )[:, shares > 0]
        coding = np.column_stack([shape, own])
        coding[shares <= 0] = shares @ coding
        return coding, np.append(int(held), self.signs[shares > 0])

    def keeps_order(self, effects: Floats) -> bool:
        return bool(effects[self.signs > 0].min(initial=np.inf) >= effects[self.signs < 0].max(initial=-np.inf))


@dataclass(frozen=True, kw_only=True)
class BinnedAmounts:
    """Its bins are the ranges, and then one for a missing value and for each special one."""

    bins: Bins
    steps: Ints
    """For each range but the first: 1 if its points may not fall from the range before, −1 if they may not rise."""
    trend: Floats | None = None
    """Rising from range to range. None for a column whose effect turns."""
    direction: int = 0
    """1 or −1 where the trend is held to that sign."""
    clear: Bools | bool = True
    """For each step: the outcomes show it, beyond the trend."""
    apart: Ints | int = 0
    """For each bin after the ranges: 1 if it may not lie below the average amount, −1 if not above, else 0."""
    trend_only: bool = False
    """The ranges may not depart from the trend, and so are monotone whatever its sign."""

    @property
    def ranges(self) -> int:
        return len(self.steps) + 1

    def coding(self, shares: Floats) -> tuple[Floats, Ints]:
        """As for categories."""
        coding, ranges, free = np.eye(len(shares)), self.ranges, shares > 0
        among_ranges = np.tri(ranges)
        among_ranges[:, 1:] *= np.sqrt(RIDGE / np.where(self.clear, _CLEAR_STEP_RIDGE, _STEP_RIDGE))
        # The first range has no step, so its place serves for the trend.
        free[0] = self.trend is not None
        if self.trend is not None:
            among_ranges[:, 0] = self.trend
            free[1:ranges] &= not self.trend_only
        # Centred, so that the ridge draws a missing or special value toward the average amount.
        means = divide(shares[:ranges] @ among_ranges, np.array(shares[:ranges].sum()))
        coding[:ranges, :ranges] = among_ranges - means
        coding[shares <= 0] = shares @ coding
        signs = np.concatenate([[self.direction], self.steps, np.broadcast_to(self.apart, len(shares) - ranges)])
        return coding[:, free], signs[free]

    def keeps_order(self, effects: Floats) -> bool:
        is_free = self.trend is not None and not self.direction
        ranges, others = effects[: self.ranges], effects[self.ranges :]
        past = (others < ranges.min()) * 1 - (others > ranges.max())
        return not (past * self.apart > 0).any() and (is_free or bool((np.diff(ranges) * self.steps >= 0).all()))

    def in_order(self, effects: Floats, shares: Floats) -> Floats:
        """The nearest effects that keep a direction which is held."""
        if not self.direction:
            return effects
        ranges = self.ranges
        ordered = isotonic_regression(effects[:ranges], weights=shares[:ranges] + TIE, increasing=self.direction > 0)
        return np.append(ordered.x, effects[ranges:])

    def held(self, effects: Floats, shares: Floats) -> "BinnedAmounts":
        """With a monotone column's trend and steps held to the direction that these effects have on the whole."""
        if self.trend is None or self.direction or self.ranges == 2:  # two ranges cannot zigzag
            return self
        own = shares[: self.ranges]
        rises = (own * (self.trend - np.average(self.trend, weights=own))) @ effects[: self.ranges] >= 0
        direction = 1 if rises else -1
        return replace(self, steps=np.full(len(self.steps), direction), direction=direction)


@dataclass(frozen=True, kw_only=True)
class LeftOut:
    """A column of a wide table that earns no points."""

    bins: Bins
    ranges = 0

    def coding(self, shares: Floats) -> tuple[Floats, Ints]:
        return np.zeros((len(shares), 0)), np.zeros(0, np.int64)

    def keeps_order(self, effects: Floats) -> bool:
        return True


BinnedColumn = BinnedAmounts | BinnedCategories | LeftOut
