"""Deciding by expected profit: each applicant's own cut-off.

With a chance p of going bad, a loan's expected profit (1 − p)·gain − p·loss passes a hurdle h exactly where the
log-odds of being good pass log((loss + h)/(gain − h)). A loan whose gain is not above the hurdle passes at no risk.
"""

import math

import numpy as np
from scipy.special import xlogy

from fairshift.numerics.arrays import Floats
from fairshift.policy.predictors import Parameter
from fairshift.report import Record

# A loan that cannot lose would pass at any score. Its loss counts as at least this share of its gain, which asks for
# odds of being good that nobody lacks.
LEAST_LOSS = 1e-4


class Hurdle(Record):
    on_gain: Parameter = 0.0
    on_loss: Parameter = 0.0
    """h, as it is taken off the gain and as it is added to the loss. A ceiling on the bad rate sets the two apart."""
    usual: Parameter = 0.0
    """The cut-off of the median applicant, in log-odds. The others are counted from it, and the score includes it."""

    def stakes(self, money: Floats) -> Floats:
        """Shape (2, rows): the gain and the loss beyond the hurdle; 0 for a loan that cannot pay."""
        gain = np.maximum(money[:, 0] - self.on_gain, 0)
        return np.array([gain, np.maximum(money[:, 1] + self.on_loss, LEAST_LOSS * gain) * (gain > 0)])

    def cut_offs(self, money: Floats) -> Floats:
        """The margin that each row must pass; infinite for a loan that cannot pay."""
        gain, loss = self.stakes(money)
        odds = np.divide(loss, gain, out=np.full(len(gain), np.inf), where=gain > 0)
        return np.asarray(xlogy(1, odds) - self.usual)  # NumPy's own logarithm may differ from Python's in the last bit

    def cut_off(self, gain: float, loss: float) -> float:
        """`cut_offs` for one row."""
        if (gain := gain - self.on_gain) <= 0:
            return math.inf
        return math.log(max(loss + self.on_loss, LEAST_LOSS * gain) / gain) - self.usual
