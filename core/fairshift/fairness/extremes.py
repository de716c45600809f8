"""The largest gap between two weighted rates when each cell's weight may be off by a factor within 1 ± ρ.

With masses a_k, b_k and rates p_k, q_k in cell k, and factors w_k in [1 − ρ, 1 + ρ],

    P(w) = Σ w·a·p / Σ w·a        Q(w) = Σ w·b·q / Σ w·b

All arrays have the shape (problems, cells), and every problem is solved at once.
"""

from dataclasses import dataclass

import numpy as np

from fairshift.numerics.arrays import Floats, Ints, divide

# How far the bound may lie above the largest gap: half of the last digit that a report shows.
TIGHTNESS = 5e-4
# The work on one problem is bounded; stopping early would loosen the bound and never break it.
_MOST_RANGES, _MOST_DEPTH = 1_000, 12
# Each level cuts a range in this many parts, and needs α that much more exactly: 10 halvings, and 3 more a level.
_PARTS, _HALVINGS, _HALVINGS_PER_LEVEL = 4, 10, 3
# Local search jumps to a corner of the box at each step, and seldom improves after the first few.
_CLIMBING_STEPS = 4


def rate_at(factors: Floats, mass: Floats, rate: Floats) -> Floats:
    weights = factors * mass
    return np.asarray((weights * rate).sum(-1) / weights.sum(-1))


def raising_factors(mass: Floats, rate: Floats, rho: Floats | float) -> Floats:
    """The factors that make a weighted rate largest. Exact: the best ones raise the cells above some rate."""
    order = np.argsort(-rate, axis=-1, kind="stable")
    masses = np.take_along_axis(mass, order, -1).cumsum(-1)
    hits = np.take_along_axis(mass * rate, order, -1).cumsum(-1)
    reached = ((1 - rho) * hits[..., -1:] + 2 * rho * hits) / ((1 - rho) * masses[..., -1:] + 2 * rho * masses)
    return np.where(rate > reached.max(-1, keepdims=True), 1 + rho, 1 - rho)


@dataclass(frozen=True, kw_only=True)
class SumOfRatios:
    """Problems in which both groups get the same factor in a cell, so that P − Q is a sum of two ratios."""

    a: Floats
    p: Floats
    b: Floats
    q: Floats
    rho: Floats
    """Shape (problems, 1)."""

    def __getitem__(self, problems: Ints) -> "SumOfRatios":
        return SumOfRatios(
            a=self.a[problems], p=self.p[problems], b=self.b[problems], q=self.q[problems], rho=self.rho[problems]
        )

    def gap(self, factors: Floats) -> Floats:
        return rate_at(factors, self.a, self.p) - rate_at(factors, self.b, self.q)

    def climb(self) -> Floats:
        """Good factors by local search. Their gap bounds the largest from below only."""
        best = factors = np.ones_like(self.a)
        for _ in range(_CLIMBING_STEPS):
            slope = _slope(factors, self.a, self.p) - _slope(factors, self.b, self.q)
            factors = 1 + self.rho * np.sign(slope)
            best = np.where((self.gap(factors) > self.gap(best))[:, None], factors, best)
        return best

    def solve(self) -> tuple[Floats, Floats]:
        """An upper bound on each largest gap, within TIGHTNESS of it, and the best factors found.

        Branch and bound on s = Σ w·b / Σ w·a. For any number α, the gap of factors w whose ratio is s equals

            Σ w·[s·a·(p − α) − b·(q − α)] / Σ w·b

        and the largest value of that over *all* factors is one ratio's, so it is exact. It is convex in s, so its
        values at the two ends of a range of s bound the gap of every w in that range.
        """
        best = self.climb()
        reached = self.gap(best)
        bound = reached.copy()
        share = self.b / np.maximum(self.a + self.b, 1e-300)
        ends = [
            rate_at(raising_factors(self.a + self.b, sign * share, self.rho), self.a + self.b, share)
            for sign in (-1, 1)
        ]
        low, high = (end / (1 - end) for end in ends)
        # Each group with factors of its own gives another upper bound, exact where one group's rate cannot move.
        apart = rate_at(raising_factors(self.a, self.p, self.rho), self.a, self.p)
        apart -= rate_at(raising_factors(self.b, -self.q, self.rho), self.b, self.q)
        owner = np.arange(len(best))
        for depth in range(_MOST_DEPTH):
            problems = self[owner]
            upper, factors = problems._bound(low, high, _HALVINGS + _HALVINGS_PER_LEVEL * depth)
            upper = np.minimum(upper, apart[owner])
            found = problems.gap(factors)
            for index in np.flatnonzero(found > reached[owner]):
                if found[index] > reached[owner[index]]:
                    reached[owner[index]], best[owner[index]] = found[index], factors[index]
            may_split = (depth + 1 < _MOST_DEPTH) & (np.bincount(owner)[owner] < _MOST_RANGES)
            unsettled = (upper > reached[owner] + TIGHTNESS) & may_split
            np.maximum.at(bound, owner[~unsettled], upper[~unsettled])
            if not unsettled.any():
                break
            cuts = np.geomspace(low[unsettled], high[unsettled], _PARTS + 1, axis=1)
            owner, low, high = np.repeat(owner[unsettled], _PARTS), cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        return np.maximum(bound, reached), best

    def _bound(self, low: Floats, high: Floats, halvings: int) -> tuple[Floats, Floats]:
        """The least bound over α for each range of s, by bisection (it is convex in α), and factors near it."""
        s = np.stack([low, high])[..., None]
        gains, tilt = s * self.a * self.p - self.b * self.q, s * self.a - self.b
        rows = np.arange(len(low))
        alpha, upper = np.full(len(low), 0.5), np.full(len(low), np.inf)
        before, after, value = np.ones_like(self.a), np.ones_like(self.a), np.zeros(s.shape)
        for step in range(2, 2 + halvings):
            value, factors = self._largest_ratio(gains - alpha[:, None] * tilt, value)
            end = value[..., 0].argmax(0)
            upper, factors = np.minimum(upper, value[end, rows, 0]), factors[end, rows]
            rises = (factors * tilt[end, rows]).sum(-1, keepdims=True) > 0
            before, after = np.where(rises, factors, before), np.where(rises, after, factors)
            alpha += np.where(rises[:, 0], 1, -1) * 0.5**step
        # The largest gap may lie between two corners of the box: at the mixture whose own ratio is in this range.
        first, second = ((corner * tilt.mean(0)).sum(-1, keepdims=True) for corner in (before, after))
        candidates = np.stack([before, after, before + np.clip(divide(first, first - second), 0, 1) * (after - before)])
        return upper, candidates[self.gap(candidates).argmax(0), rows]

    def _largest_ratio(self, top: Floats, value: Floats) -> tuple[Floats, Floats]:
        """max Σ w·top / Σ w·b by Dinkelbach's iteration, which ends at the exact value in a few steps."""
        while True:
            factors = np.where(top > value * self.b, 1 + self.rho, 1 - self.rho)
            better = (factors * top).sum(-1, keepdims=True) / (factors * self.b).sum(-1, keepdims=True)
            if not np.abs(better - value).max() > 1e-9:
                return better, factors
            value = better


def _slope(factors: Floats, mass: Floats, rate: Floats) -> Floats:
    total = (factors * mass).sum(-1, keepdims=True)
    return np.asarray(mass * (rate - rate_at(factors, mass, rate)[:, None]) / total)
