"""Confidence bounds on the largest gap between groups.

Every ordered pair of groups (a, b) within an event is one comparison. The disparity is at most L exactly when

    κ·p_a − p_b − t ≤ 0   for every pair,

with (κ, t) = (1, L) for a difference and (1 − L, 0) for a ratio. The left side is the pair's *excess*. Its standard
error joins the two rates' Wilson intervals as Newcombe's method does, so it stays honest for few rows and for rates
near 0 or 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from fairshift.numerics.arrays import Bools, Floats, Ints, divide

# The disparity of a ratio of a million, which stands for one without an end.
_LEAST_DISPARITY = 1 - 1e6


def wilson(rate: Floats, size: Floats, z: float) -> tuple[Floats, Floats]:
    """Wilson's score interval. It is [0, 1] where there are no rows."""
    z = max(z, 1e-6)
    center = (size * rate + z**2 / 2) / (size + z**2)
    half = z * np.sqrt(np.maximum(size * rate * (1 - rate), 0) + z**2 / 4) / (size + z**2)
    return np.clip(center - half, 0, rate), np.clip(center + half, rate, 1)


@dataclass(frozen=True, kw_only=True)
class RateEstimates:
    """Estimated rates, and all that is known of their errors."""

    rate: Floats
    size: Floats
    """The number of independent rows that would be as precise."""
    optimism: Floats
    """How the rate would move on rows that the model was not tuned on."""
    unknown: Floats
    """The share of the group, within its event, about which the rows say nothing."""
    least_error: Floats
    """The standard error of a regression's estimate, which unlike a count's does not vanish near 0 or 1."""

    def __getitem__(self, index: Ints) -> "RateEstimates":
        return RateEstimates(**{each.name: getattr(self, each.name)[index] for each in fields(self)})

    def grown(self, growth: Floats) -> "RateEstimates":
        """The same rates from this many times the rows."""
        return replace(
            self,
            size=self.size * growth,
            optimism=self.optimism / growth,
            least_error=self.least_error / np.sqrt(growth),
        )

    def errors(self, z: float) -> tuple[Floats, Floats]:
        """The standard errors downward and upward that Wilson's interval at `z` implies."""
        z = max(z, 1.0)
        low, high = wilson(self.rate, self.size, z)
        return np.maximum((self.rate - low) / z, self.least_error), np.maximum((high - self.rate) / z, self.least_error)

    def intervals(self, confidence: float) -> tuple[Floats, Floats]:
        z = ndtri((1 + confidence) / 2)
        low, high = wilson(self.rate, self.size, z)
        low, high = (
            np.minimum(low, self.rate - z * self.least_error),
            np.maximum(high, self.rate + z * self.least_error),
        )
        low = low * (1 - self.unknown) + np.minimum(self.optimism, 0)
        high = high + self.unknown * (1 - high) + np.maximum(self.optimism, 0)
        return np.clip(low, 0, 1), np.clip(high, 0, 1)


@dataclass(frozen=True, kw_only=True)
class PairwiseComparison:
    """For each ordered pair, the rate that may be too high and the one that may be too low."""

    high: RateEstimates
    low: RateEstimates
    is_ratio: bool
    one_way: Bools
    """The pairs whose reverse is not compared: a group and its reference."""
    correlation: Floats
    """Of the two rates' errors."""
    floor: float = 0.0
    """The least disparity that is told apart."""

    def __len__(self) -> int:
        return len(self.high.rate)

    def __getitem__(self, pairs: Ints) -> "PairwiseComparison":
        return replace(
            self,
            high=self.high[pairs],
            low=self.low[pairs],
            one_way=self.one_way[pairs],
            correlation=self.correlation[pairs],
        )

    def as_reported(self) -> "PairwiseComparison":
        """A limit needs only the shortfall. But where every group is held against a reference, the lowest ratio may be
        above 1, and a reader must see it as it is."""
        return replace(self, floor=_LEAST_DISPARITY) if self.is_ratio and self.one_way.all() else self

    def disparity(self) -> float | None:
        """The largest gap; None where there is no pair, or no rate above 0 to divide by."""
        if not len(self) or (self.is_ratio and not self.high.rate.any()):
            return None
        gaps = self.high.rate - self.low.rate
        return float(np.clip((divide(gaps, self.high.rate) if self.is_ratio else gaps).max(), self.floor, 1))

    def excess(self, limit: float) -> Floats:
        kappa, allowed = coefficients(limit, self.is_ratio)
        return kappa * self.high.rate - self.low.rate - allowed

    def allowance(self, limit: float, side: int = 1) -> Floats:
        """How far the true excess may lie above (side 1) or below (side −1) for reasons other than chance."""
        kappa, _ = coefficients(limit, self.is_ratio)
        rises, falls = (1 - self.high.rate, self.low.rate) if side > 0 else (self.high.rate, 1 - self.low.rate)
        unknown = kappa * self.high.unknown * rises + self.low.unknown * falls
        return unknown + np.maximum(side * (kappa * self.high.optimism - self.low.optimism), 0)

    def error(self, risk: float, side: int = 1) -> Callable[[float], Floats]:
        """The standard error of each excess, upward or downward, as a function of the limit."""
        z = self._joint_z(risk)
        high, low = self.high.errors(z)[side > 0], self.low.errors(z)[side < 0]

        def at(limit: float) -> Floats:
            scaled = coefficients(limit, self.is_ratio)[0] * high
            return np.asarray(np.sqrt(scaled**2 + low**2 - 2 * self.correlation * scaled * low) + 1e-12)

        return at

    def upper(self, risk: float) -> float:
        """The least limit at which the pairs' chances of truly exceeding it add up to `risk`.

        Adding the chances keeps the bound valid when a solver has pushed several pairs to the limit at once, and
        costs nothing for pairs that are far from it.
        """
        chance = self.chance_beyond(risk)
        return self._root(lambda limit: chance(limit) - risk, self.disparity() or 0.0, 1.0)

    def chance_beyond(self, risk: float) -> Callable[[float], float]:
        """The sum of those chances, as a function of the limit."""
        error = self.error(risk)
        return lambda limit: float(ndtr((self.excess(limit) + self.allowance(limit)) / error(limit)).sum())

    def lower(self, risk: float) -> float:
        """The greatest limit that some pair surely exceeds, by Bonferroni's rule over the pairs."""
        error, z = self.error(risk, -1), self._joint_z(risk)
        return self._root(
            lambda limit: float((self.excess(limit) - self.allowance(limit, -1) - z * error(limit)).max()),
            self.floor,
            self.disparity() or 0.0,
        )

    def interval(self, confidence: float) -> tuple[float, float] | None:
        if self.disparity() is None:
            return None
        return self.lower((1 - confidence) / 2), self.upper((1 - confidence) / 2)

    def at_parity(self) -> "PairwiseComparison":
        """The same evidence, had each pair's rates come out equal. A group that is above its reference stays so."""
        rate = (self.high.rate * self.high.size + self.low.rate * self.low.size) / (self.high.size + self.low.size)
        stays = self.one_way & (self.low.rate > self.high.rate)
        high, low = (replace(side, rate=np.where(stays, side.rate, rate)) for side in (self.high, self.low))
        return replace(self, high=high, low=low)

    def _joint_z(self, risk: float) -> float:
        """Bonferroni's critical value. A pair and its reverse cannot both exceed a limit, so they count once."""
        return float(-ndtri(risk / max((len(self) + self.one_way.sum()) / 2, 1)))

    @staticmethod
    def _root(falling: Callable[[float], float], start: float, end: float) -> float:
        if falling(start) <= 0:
            return start
        return end if falling(end) >= 0 else float(brentq(falling, start, end, xtol=1e-7))


def coefficients(limit: float, is_ratio: bool) -> tuple[float, float]:
    """(κ, t) of the excess at this limit."""
    return (1 - limit, 0.0) if is_ratio else (1.0, limit)
