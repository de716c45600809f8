"""The monthly hazard with which loans end in one way, such as going bad.

    hazard(loan i, month t) = r_i · exp(α_t + u_v)

r is the loan's relative risk, from its inputs; α is the shape of ageing, and u the level of its vintage v. The model is
fitted in two steps, neither of which needs a table of loans by months.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fairshift.evidence.evidence import Evidence
from fairshift.numerics.arrays import Bools, Floats, Ints, at_most, sums
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import choose_ridge, fit_logistic

# More loans would not move a relative risk by more than a few per cent.
_ROWS_TO_FIT = 50_000
# The base series outweighs the cases by this factor, which leaves their odds all but proportional to the hazard.
_BASE_TO_CASES = 20.0
# In logarithms. No loan is taken to be more than about 50 times as likely to end as the average one.
_MOST_LOG_RISK = 4.0
# α and u are random walks with Cauchy steps, so that noise is smoothed and a clear step is kept. The scale of α's is
# this many times the step in the logarithm of the age: hazards change fast in the first months, and slowly later.
_AGEING_SCALE = 2.0
# The scale of u's steps over one month: vintages a year apart usually differ by about a seventh.
_VINTAGE_SCALE = 0.04
# The search starts from steps this wide, or it would never find one that the data clearly shows.
_FIRST_STEP = 0.5
_ROUNDS = 40
# Only keeps the Hessian invertible: α and u can trade a constant.
_ANCHOR = 1e-3


@dataclass(frozen=True, kw_only=True)
class Hazard:
    relative_risks: Floats
    rates: Floats
    """Shape (vintages, months): exp(α + u)."""
    events: Floats
    """The same shape: the loans that have ended in this way."""
    covariance: Floats
    """Of α, then u."""

    @classmethod
    def fit(
        cls, loans: Evidence, ended: Bools, vintages: Ints, vintage_months: Floats, horizon: int, seed: int
    ) -> "Hazard":
        """`ended` marks the loans that ended in this way within the horizon. `vintages` numbers each loan's, and
        `vintage_months` says when each began."""
        assert loans.ages is not None
        assert loans.durations is not None
        # A loan is at risk through the whole month in which it ends, as far as that month has been seen.
        last_month = np.maximum(np.ceil(loans.durations), 1)
        at_risk, shape = np.fmin(last_month, np.minimum(loans.ages, horizon)), (len(vintage_months), horizon)
        months, weights = (last_month[ended] - 1).astype(np.int64), loans.relative_weights
        risks = _relative_risks(loans, ended, months, at_risk, vintages, shape, np.random.default_rng(seed))
        events = _table(vintages[ended], months, weights[ended], shape)
        whole = np.minimum(at_risk.astype(np.int64), horizon - 1)
        reached, part = (_table(vintages, whole, weights * risks * each, shape) for each in (1.0, at_risk - whole))
        exposures = reached[:, ::-1].cumsum(1)[:, ::-1] - reached + part
        rates, covariance = _smooth_rates(events, np.maximum(exposures, 0), vintage_months)
        return cls(relative_risks=risks, rates=rates, events=events, covariance=covariance)

    def error_of(self, expected: Floats) -> float:
        """The standard error of the sum of a table of expected events, by the delta method."""
        gradient = np.append(expected.sum(0), expected.sum(1))
        return float(np.sqrt(max(gradient @ self.covariance @ gradient, 0)))


def _table(vintages: Ints, months: Ints, values: Floats, shape: tuple[int, int]) -> Floats:
    return sums(vintages * shape[1] + months, values, shape[0] * shape[1]).reshape(shape)


def _relative_risks(
    loans: Evidence,
    ended: Bools,
    months: Ints,
    at_risk: Floats,
    vintages: Ints,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Floats:
    """By case-base sampling (Hanley and Miettinen): a logistic regression of the endings against one random moment of
    each loan, which is weighted by its time at risk."""
    if not ended.any():
        return np.ones(len(loans))
    chosen, base = (at_most(np.arange(rows), _ROWS_TO_FIT, rng) for rows in (len(months), len(loans)))
    cases, moments = np.flatnonzero(ended)[chosen], (rng.random(len(base)) * at_risk[base]).astype(np.int64)
    both, inputs = np.append(cases, base), loans.with_lot()
    rows = inputs.take(both).with_category(np.append(months[chosen], moments), shape[1])
    matrix, is_case = rows.with_category(vintages[both], shape[0]).matrix, np.arange(len(both)) < len(cases)
    of_cases, of_base = loans.relative_weights[cases], (loans.relative_weights * at_risk)[base]
    weights = np.append(of_cases, of_base * _BASE_TO_CASES * of_cases.sum() / of_base.sum())
    ridge = choose_ridge(DesignMatrix.of_filled(matrix), is_case, np.ones(len(both)))
    log_risks = inputs.matrix @ fit_logistic(matrix, is_case, ridge, weights).coefficients[: inputs.width]
    return np.asarray(np.exp(np.clip(log_risks - log_risks.mean(), -_MOST_LOG_RISK, _MOST_LOG_RISK)))


def _smooth_rates(events: Floats, exposures: Floats, vintage_months: Floats) -> tuple[Floats, Floats]:
    """Poisson regression on the table of vintages by months. A Cauchy step is a normal one of unknown variance, so each
    of Newton's steps is followed by an EM step for those variances."""
    vintages, months = events.shape
    steps = linalg.block_diag(*(np.diff(np.eye(size), axis=0) for size in (months, vintages)))
    ageing = _AGEING_SCALE * np.diff(np.log(np.arange(1, months + 1)))
    scales = np.append(ageing, _VINTAGE_SCALE * np.sqrt(np.diff(vintage_months)))
    level = np.log((events.sum() + 0.5) / (exposures.sum() + 1))
    theta, variances = np.zeros(months + vintages), np.maximum(scales, _FIRST_STEP) ** 2
    for _ in range(_ROUNDS):
        expected = exposures * np.exp(level + theta[:months] + theta[months:, None])
        prior = steps.T @ (steps / variances[:, None]) + _ANCHOR * np.eye(len(theta))
        information = np.block([[np.diag(expected.sum(0)), expected.T], [expected, np.diag(expected.sum(1))]])
        covariance, surplus = linalg.inv(information + prior), events - expected
        move = covariance @ (np.append(surplus.sum(0), surplus.sum(1)) - prior @ theta)
        theta += move / max(np.abs(move).max(), 1)  # a longer step in a logarithm may overshoot
        variances = (scales**2 + (steps @ theta) ** 2 + ((steps @ covariance) * steps).sum(1)) / 2
    return np.exp(level + theta[:months] + theta[months:, None]), covariance
