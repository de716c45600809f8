"""Predicted against actual: the bad loans so far, against those that the risks expected by each loan's present age."""

from typing import Any, Literal

import numpy as np
from scipy.special import betainc, ndtri

from fairshift.evaluation.metrics import each_group
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.numerics.arrays import Floats
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report.book import Backtest, BacktestGroup, BacktestStatus, RiskBand

# A difference matters from a quarter more bad loans, or a fifth fewer.
_MATERIAL_RATIO = 1.25
# The chance of a false alarm on each side, had the expectation been exact but for its stated error.
_FALSE_ALARMS = 0.0125
# The relative error of an expectation beyond that of its training loans' number: of the risk map's shape, and of taking
# all loans to go bad on the same timetable.
_MODEL_ERROR = 0.08
# With fewer bad loans expected, twice as many could not be told from chance.
_LEAST_EXPECTED = 10
_BANDS = 5


def backtest(
    loans: Evidence,
    groups: Groups | None,
    risks: Floats,
    expected: Floats,
    least_expected: Floats,
    *,
    expectation: Literal["risks", "approved_look_alikes", "whole_life"],
    training_bad_loans: float | None,
    horizon: int | None,
    most_expected: Floats | None = None,
    tests: int = 1,
) -> Backtest:
    """The loans' labels are 0 for those that have gone bad so far, and `expected` is each one's chance of that. They
    did better only if they beat `least_expected`, which allows for having been chosen with more than the model
    knows; and worse only if they pass `most_expected`, where some statuses are out of date. It is one of as many
    `tests`."""
    weights, is_bad = loans.relative_weights, loans.labels == 0
    error = expectation_error(training_bad_loans)
    most_expected = expected if most_expected is None else most_expected

    def figures(rows: Floats, own: Floats) -> dict[str, Any]:
        if (count := round(float(rows.sum()))) < LEAST_ROWS:
            return {"loans": count, "expected_bad": None, "observed_bad": None, "status": "too_early"}
        observed, most, least = (float(own @ each) for each in (is_bad, most_expected, least_expected))
        # Weighted counts vary as much as this many plain ones would.
        unit = float(own**2 @ most_expected) / most if most > 0 else 1.0
        status = judge_count(max(observed, 0) / unit, most / unit, least / unit, error, tests)
        if expectation == "whole_life" and status != "worse":
            status = "too_early"
        return {"loans": count, "expected_bad": float(own @ expected), "observed_bad": observed, "status": status}

    # Cut by rank, so that no edge is one loan's risk.
    bands = np.searchsorted(np.sort(risks), risks) * min(_BANDS, len(risks) // LEAST_ROWS) // len(risks)
    in_bands = [rows for band in np.unique(bands) if (rows := bands == band).sum() >= LEAST_ROWS]
    return Backtest(
        **figures(np.ones(len(loans)), weights),
        as_of=loans.as_of,
        horizon=horizon,
        expectation=expectation,
        bands=[
            RiskBand(risk=np.average(risks, weights=weights * rows), **figures(rows, weights * rows))
            for rows in in_bands
        ],
        groups=[
            BacktestGroup(group=each.values, **figures(each.chances, each.chances * weights))
            for each in (each_group(groups, loans, weights) if groups else ())
        ],
    )


def expectation_error(training_bad_loans: float | None, share: float = 1.0) -> float:
    """Relative, for loans that have come this share of their way. Few training loans went bad that young."""
    return float(np.sqrt(_MODEL_ERROR**2 + (1 / (training_bad_loans * share) if training_bad_loans else 0)))


def judge_count(observed: float, most: float, least: float, error: float, tests: int = 1) -> BacktestStatus:
    """A Poisson count whose mean has this relative error is negative binomial.

    Over several `tests` the count has a fresh chance to stray each time, and the mean has not. So the count alone is
    taken to vary more, by as much as Bonferroni's rule asks.
    """
    shape, dispersion = 1 / error**2, (ndtri(_FALSE_ALARMS / tests) / ndtri(_FALSE_ALARMS)) ** 2
    is_enough = most >= _LEAST_EXPECTED
    observed, most, least = observed / dispersion, most / dispersion, least / dispersion

    def at_most(count: float, mean: float) -> float:
        return float(betainc(shape, count + 1, shape / (shape + mean))) if count > -1 else 0.0

    if observed >= _MATERIAL_RATIO * most and 1 - at_most(observed - 1, most) < _FALSE_ALARMS:
        return "worse"
    if observed * _MATERIAL_RATIO <= least and at_most(observed, least) < _FALSE_ALARMS:
        return "better"
    return "as_expected" if is_enough else "too_early"
