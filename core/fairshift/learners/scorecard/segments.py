"""Merging ordered classes into the few runs that best fit their effects."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import log_ndtr, ndtri

from fairshift.numerics.arrays import TIE, Floats, Ints, sums


@dataclass(frozen=True, kw_only=True)
class FineClasses:
    """Neighbouring classes of one column."""

    effects: Floats
    """On the log-odds."""
    precisions: Floats
    """One over each effect's variance."""
    rows: Floats

    def take(self, places: Ints) -> "FineClasses":
        return FineClasses(effects=self.effects[places], precisions=self.precisions[places], rows=self.rows[places])

    def merged(self, runs: Ints) -> "FineClasses":
        parts = self.precisions, self.precisions * self.effects, self.rows
        precisions, totals, rows = (sums(runs, each, int(runs.max()) + 1) for each in parts)
        return FineClasses(effects=totals / precisions, precisions=precisions, rows=rows)

    def chi_square(self, runs: Ints) -> float:
        """How much better these runs fit than a single one."""
        merged = self.merged(runs)
        return float(merged.precisions @ (merged.effects - np.average(self.effects, weights=self.precisions)) ** 2)

    def slope(self, scores: Floats) -> tuple[float, float]:
        """Of the effects on these scores, and its precision."""
        centred = scores - np.average(scores, weights=self.precisions)
        precision = max(float(self.precisions @ centred**2), TIE)
        return float(self.precisions @ (centred * self.effects)) / precision, precision

    def normal_scores(self) -> Floats:
        """Of each class's middle rank. They are the amounts of a normal column and the logarithms of a log-normal one,
        whatever its outliers."""
        return np.asarray(ndtri((self.rows.cumsum() - self.rows / 2 + 0.5) / (self.rows.sum() + 1)))

    def log_p_value(self, ordered: int) -> float:
        """For no effect, against any and against a trend over the first `ordered` classes."""
        degrees = max(int(np.count_nonzero(self.rows)) - 1, 1)
        # Wilson and Hilferty's normal approximation, which unlike the chi-square's own tail does not underflow.
        spread = 2 / (9 * degrees)
        z = (np.cbrt(self.chi_square(np.arange(len(self.rows))) / degrees) - 1 + spread) / np.sqrt(spread)
        found = [log_ndtr(-z)]
        if ordered > 1:
            ranges = self.take(np.arange(ordered))
            slope, precision = ranges.slope(ranges.normal_scores())
            found.append(np.log(2) + log_ndtr(-abs(slope) * np.sqrt(precision)))
        return float(min(found) + np.log(len(found)))

    def monotone_runs(self, direction: int) -> Ints:
        """Adjacent violators pooled. However these runs are merged further, their effects keep the direction."""
        starts = isotonic_regression(self.effects, weights=self.precisions, increasing=direction > 0).blocks
        return np.repeat(np.arange(len(starts) - 1), np.diff(starts))

    def best_runs(self, *, most: int, least_rows: float, price: float, within: Ints | None = None) -> Ints:
        """Each class's run, where the chi-square less `price` for each cut is greatest. By dynamic programming.

        `within` are coarser runs, whose cuts are kept."""
        parts = self.precisions * (self.effects - np.average(self.effects, weights=self.precisions))
        # Entry (i, j) is for the run from class i up to j.
        totals, precisions, rows = (
            (ends := np.append(0, each.cumsum())) - ends[:, None] for each in (parts, self.precisions, self.rows)
        )
        allowed = (rows >= least_rows) & (precisions > 0)
        allowed[0, -1] = True
        if within is not None:
            allowed[:-1, 1:] &= within[:, None] == within
        worth = np.where(allowed, totals**2 / np.where(allowed, precisions, 1) - price, -np.inf)
        best, starts = [worth[0]], []
        for _ in range(min(most, len(self.rows)) - 1):
            with_one_more = best[-1][:, None] + worth
            best.append(with_one_more.max(0))
            starts.append(with_one_more.argmax(0))
        runs, end = np.zeros(len(self.rows), np.int64), len(self.rows)
        for start in reversed(starts[: np.argmax([each[-1] for each in best])]):
            end = start[end]
            runs[end:] += 1
        return runs
