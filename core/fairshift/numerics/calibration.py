"""Calibration: the log-odds of a good outcome as a rising broken line in a model's margin."""

from dataclasses import dataclass

import numpy as np

from fairshift.numerics.arrays import TIE, Floats, effective_size
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.disclosure import round_edges
from fairshift.numerics.logistic import LogisticLoss, sigmoid

# In log-odds for a standard deviation of the margin. A flat piece would tie applicants whom the score tells apart.
_LEAST_SLOPE = 0.02
# A slope needs about this many of the rarer outcome before a bend in the line is more than noise.
_OUTCOMES_PER_PIECE = 100
# Keeps the line finite where the margin separates the outcomes. It weighs about as much as a row.
_RIDGE = 0.25
# The fit has a handful of parameters, so it can be taken to the last digit that matters.
_LOSS_TOLERANCE = 1e-9
# The loss is summed over this many runs of neighbouring margins, which is as good as over every row.
_RUNS = 2_000


@dataclass(frozen=True, kw_only=True)
class BrokenLine:
    knots: Floats
    log_odds: Floats
    """At each knot."""

    def __call__(self, margins: Floats) -> Floats:
        return np.asarray(self.log_odds[0] + self.slopes @ _lengths(margins, self.knots))

    @property
    def slopes(self) -> Floats:
        return np.diff(self.log_odds) / np.diff(self.knots)


def calibrate(margins: Floats, labels: Floats, weights: Floats, changes: Floats, most_pieces: int) -> BrokenLine:
    """`changes` are how each row's margin would differ had the model not seen that row.

    A model leans toward the outcomes that it was fitted to, so its own rows make it look sharper than it is. Only the
    part of the changes that follows the residuals is taken off. The rest is the noise of estimating them, which would
    flatten the line.
    """
    good = float(np.average(labels, weights=weights))
    size = effective_size(weights)
    weights = weights * size / weights.sum()
    knots = _knots(margins, int(np.clip(size * min(good, 1 - good) // _OUTCOMES_PER_PIECE, 1, most_pieces)))
    line = _fit(margins, labels, weights, knots)
    residuals = labels - sigmoid(line(margins))
    lean = (weights * changes) @ residuals / max((weights * residuals) @ residuals, TIE)
    if lean >= 0:
        return line
    # Taking the lean off parts the two outcomes' margins, which would bend a line of several pieces. So the bends stay
    # as they are, and the whole is flattened.
    held_out = line(margins + lean * residuals)
    flatten = _fit(held_out, labels, weights, _knots(held_out, 1))
    return BrokenLine(knots=knots, log_odds=flatten(line.log_odds))


def _knots(margins: Floats, pieces: int) -> Floats:
    """Pieces with about equally many rows. No knot is one row's margin: the end pieces run on, wherever they end."""
    ranked = np.sort(margins)
    inner = round_edges(ranked, np.arange(1, pieces) * len(ranked) // pieces)
    inner = inner[(np.diff(inner, prepend=ranked[0]) > TIE) & (inner < ranked[-1] - TIE)]
    return np.concatenate([inner[:1] - 1, inner, inner[-1:] + 1]) if len(inner) else np.array([0.0, 1.0])


def _lengths(margins: Floats, knots: Floats) -> Floats:
    """Shape (pieces, rows): how far along each piece a margin lies. The end pieces run on."""
    ends = np.concatenate([[-np.inf], knots[1:-1], [np.inf]])[:, None]
    return np.asarray(np.clip(margins, ends[:-1], ends[1:]) - knots[:-1, None])


def _fit(margins: Floats, labels: Floats, weights: Floats, knots: Floats) -> BrokenLine:
    spread = float(margins.std()) if np.ptp(margins) > TIE else 1.0
    order, runs = np.argsort(margins), min(_RUNS, len(margins))
    totals = np.array([weights, weights * margins, weights * labels]).take(order, 1)
    totals = np.add.reduceat(totals, np.arange(runs) * len(margins) // runs, axis=1)
    sizes, margins, labels = totals[:, totals[0] > 0]
    lengths = _lengths(margins / sizes, knots).T / spread
    theta = LogisticLoss(
        design=DesignMatrix(lengths - lengths.mean(0)),
        labels=labels / sizes,
        weights=sizes / sizes.mean(),
        ridge=_RIDGE / sizes.mean(),
        offsets=_LEAST_SLOPE * lengths.sum(1),
        signs=np.ones(len(knots) - 1, np.int64),
    ).minimise(_LOSS_TOLERANCE)
    slopes, first = (theta[:-1] + _LEAST_SLOPE) / spread, theta[-1] - lengths.mean(0) @ theta[:-1]
    return BrokenLine(knots=knots, log_odds=first + np.append(0, np.cumsum(slopes * np.diff(knots))))
