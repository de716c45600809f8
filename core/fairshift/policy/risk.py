"""From a decision's margin to its score, and to the chance of a bad outcome."""

import math
from bisect import bisect_right
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit

from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats
from fairshift.policy.predictors import LinearPredictor, Parameter
from fairshift.report import Record
from fairshift.report.deployment import RiskSummary

# Below this, e to the minus margin overflows, and the score is 0 to the last bit.
_LEAST_MARGIN = -700


def score_of(margin: float) -> float:
    """A margin as a score in [0, 1]. A decision is favourable exactly when this is above 0.5."""
    return 1 / (1 + math.exp(-margin)) if margin > _LEAST_MARGIN else 0.0


def scores_of(margins: Floats) -> Floats:
    """`score_of` for many margins."""
    return np.where(margins > _LEAST_MARGIN, expit(margins), 0.0)


class RiskMap(Record):
    """The log-odds of a bad outcome are a falling broken line in the margin. Its end pieces run on beyond the knots.

    The margin says how far an applicant is from the cut-off, which fairness, costs and the approval rate all move, so
    one minus the score is no chance of anything.
    """

    margins: list[Parameter] = Field(min_length=2)
    """The knots, rising."""
    log_odds: list[Parameter]
    """At each knot."""
    summary: RiskSummary
    correction: LinearPredictor | None = None
    """What the inputs add to those log-odds. A fair score leaves out some of what they tell of the risk."""

    @model_validator(mode="after")
    def _falls(self) -> Self:
        if len(self.log_odds) != len(self.margins) or min(np.diff(self.margins)) <= 0:
            raise ValueError("the knots must rise, and each needs its log-odds")
        if not all(-np.inf < slope < 0 for slope in self.slopes):
            raise ValueError("the risk must fall as the margin rises")
        return self

    @cached_property
    def slopes(self) -> list[float]:
        """Of the piece that starts at each knot but the last."""
        with np.errstate(over="ignore"):
            return list((np.diff(self.log_odds) / np.diff(self.margins)).tolist())

    def risk(self, margin: float, correction: float = 0.0) -> float:
        """Without a correction, that of the average applicant with this margin."""
        slopes = self.slopes
        piece = bisect_right(self.margins, margin, 1, len(slopes)) - 1
        return score_of(self.log_odds[piece] + slopes[piece] * (margin - self.margins[piece]) + correction)

    def risks(self, margins: Floats, rows: EncodedRows) -> Floats:
        """`risk` of many rows, given their margins."""
        pieces = np.searchsorted(self.margins[1:-1], margins, side="right")
        knots, log_odds, slopes = (np.array(each)[pieces] for each in (self.margins, self.log_odds, self.slopes))
        correction = 0.0 if self.correction is None else self.correction.margins(rows)
        return scores_of(log_odds + slopes * (margins - knots) + correction)
