"""Approvals, gaps, ranking, losses and the drift of the scores, period by period."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairshift.criteria import CRITERIA
from fairshift.evaluation.drift import score_drift
from fairshift.evaluation.metrics import Predictions, ranking, weighted_share
from fairshift.evidence.groups import Groups
from fairshift.evidence.times import Calendar
from fairshift.fairness.bounds import wilson
from fairshift.numerics.arrays import Bools, Floats, effective_size
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.policy.sketch import ScoreDistribution
from fairshift.report import Interval, Period
from fairshift.report.periods import PeriodUnit
from fairshift.spec import CriterionOptions


@dataclass(frozen=True, kw_only=True)
class Dated:
    predictions: Predictions
    days: Floats
    """Each row's date, or NaN."""

    def by_period(self, calendar: Calendar) -> list[Predictions | None]:
        places = calendar.places(self.days)
        rows = (np.flatnonzero(places == period) for period in range(len(calendar)))
        return [self.predictions.take(own) if len(own) else None for own in rows]


@dataclass(frozen=True, kw_only=True)
class PeriodRows:
    """The rows behind each kind of figure. They may be the same rows."""

    decided: Dated
    """For the approval rate and the scores."""
    compared: Dated
    """For the gap."""
    with_outcomes: Dated
    """For the Gini and the bad rate."""


def measure_periods(
    rows: PeriodRows, groups: Groups, options: CriterionOptions, reference: ScoreDistribution | None
) -> tuple[PeriodUnit, list[Period]]:
    """`reference` is what each period's scores are compared with."""
    known = rows.decided.days
    calendar = Calendar.of(np.append(known, rows.with_outcomes.days[~np.isin(rows.with_outcomes.days, known)]))
    parts = (each.by_period(calendar) for each in (rows.decided, rows.compared, rows.with_outcomes))
    periods = []
    for named, decided, compared, loans in zip(calendar.describe(), *parts, strict=True):
        fields: dict[str, Any] = {"rows": 0, "rows_with_outcome": 0, **named}
        if decided is not None:
            rate, interval = _share(decided.decisions, decided.row_weights, options.confidence)
            fields |= {"rows": len(decided.decisions), "selection_rate": rate, "selection_rate_interval": interval}
            if reference is not None and decided.scores is not None and len(decided.scores) >= LEAST_ROWS:
                found = score_drift(reference, decided.scores, decided.weights, len(calendar))
                fields |= {"score_psi": found.psi, "chance_psi": found.chance_psi, "drifted": found.drifted}
        if compared is not None:
            fields |= _gap(compared, groups, options)
        if loans is not None:
            fields |= _outcomes(loans, options.confidence)
        periods.append(Period(**fields))
    return calendar.unit, periods


def gini_of(loans: Predictions) -> float | None:
    if loans.scores is None or loans.labels is None:
        return None
    return ranking(loans.scores, np.equal(loans.labels, 1), loans.row_weights).get("gini")


def _gap(predictions: Predictions, groups: Groups, options: CriterionOptions) -> dict[str, Any]:
    """An outcome that is not known is NaN. A criterion that needs outcomes then has no gap for that period."""
    if predictions.labels is not None and np.isnan(predictions.labels).any():
        predictions = replace(predictions, labels=None)
    if (measure := predictions.measure(CRITERIA[options.criterion], groups)) is None:
        return {}
    comparison = predictions.compare(measure)
    return {"disparity": comparison.disparity(), "disparity_interval": comparison.interval(options.confidence)}


def _outcomes(loans: Predictions, confidence: float) -> dict[str, Any]:
    good, weights = np.equal(np.asarray(loans.labels), 1), loans.row_weights
    bad_rate, interval = _share(~good, weights * loans.decisions, confidence)
    return {"rows_with_outcome": len(good), "gini": gini_of(loans), "bad_rate": bad_rate, "bad_rate_interval": interval}


def _share(hits: Bools, weights: Floats, confidence: float) -> tuple[float | None, Interval | None]:
    if (share := weighted_share(hits, weights)) is None:
        return None, None
    low, high = wilson(np.array(share), np.array(effective_size(weights)), ndtri((1 + confidence) / 2))
    return share, (float(low), float(high))
