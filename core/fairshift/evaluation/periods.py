"""Approvals, gaps, ranking, losses and the drift of the scores, period by period."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairshift.evaluation.drift import score_drift
from fairshift.evaluation.metrics import Predictions, ranking, share_with_interval
from fairshift.evidence.book import MOST_OPEN_SHARE
from fairshift.evidence.groups import Groups
from fairshift.evidence.times import Calendar
from fairshift.numerics.arrays import Floats
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.policy.sketch import ScoreDistribution
from fairshift.report import Period
from fairshift.spec import ReviewOptions


def measure_periods(
    decided: Predictions,
    loans: Predictions,
    groups: Groups,
    options: ReviewOptions,
    reference: ScoreDistribution | None,
    compared: Predictions | None = None,
) -> dict[str, Any]:
    """The fields of a `Timeline` that are measured.

    `decided` gives the approval rates and the scores, which are compared with `reference`; `loans` the Gini and the
    bad rate; and `compared` the gaps, if `decided` cannot.
    """
    days, loan_days = _days(decided), _days(loans)
    calendar, periods = Calendar.of(np.append(days, loan_days[~np.isin(loan_days, days)])), []

    def by_period(rows: Predictions) -> Iterator[Predictions]:
        places = calendar.places(_days(rows))
        return (rows.take(np.flatnonzero(places == period)) for period in range(len(calendar)))

    parts = map(by_period, (decided, compared or decided, loans))
    for named, own, gaps, ended in zip(calendar.describe(), *parts, strict=True):
        fields: dict[str, Any] = {"rows": len(own.decisions), "rows_with_outcome": len(ended.decisions), **named}
        fields["selection_rate"], fields["selection_rate_interval"] = share_with_interval(
            own.decisions, own.row_weights, options.confidence
        )
        if reference is not None and own.scores is not None and len(own.scores) >= LEAST_ROWS:
            found = score_drift(reference, own.scores, own.weights, len(calendar))
            fields |= {"score_psi": found.psi, "chance_psi": found.chance_psi, "drifted": found.drifted}
        if len(gaps.decisions) and (measure := gaps.measure(options.fairness, groups)):
            gap = gaps.compare(measure).as_reported()
            fields |= {"disparity": gap.disparity(), "disparity_interval": gap.interval(options.confidence)}
        # Of a period with many open loans, those that have ended are mostly the bad ones.
        if (own.evidence.is_open & ~own.evidence.known).sum() <= MOST_OPEN_SHARE * own.evidence.is_loan.sum() or (
            ended.evidence.label_errors is not None
        ):
            fields |= _outcomes(ended, options.confidence)
        periods.append(Period(**fields))
    return {"column": options.time, "unit": calendar.unit, "undated_rows": np.isnan(days).sum(), "periods": periods}


def gini_of(loans: Predictions) -> float | None:
    return None if loans.scores is None else ranking(loans.scores, loans.evidence.labels, loans.row_weights).get("gini")


def _outcomes(loans: Predictions, confidence: float) -> dict[str, Any]:
    weights, errors = loans.row_weights * loans.decisions, loans.evidence.label_errors
    rate, interval = share_with_interval(1 - loans.evidence.labels, weights, confidence)
    if rate is not None and interval is not None and errors is not None:
        more = ndtri((1 + confidence) / 2) * np.average(errors, weights=weights)
        interval = max(rate - np.hypot(rate - interval[0], more), 0), min(rate + np.hypot(interval[1] - rate, more), 1)
    return {"bad_rate": rate, "bad_rate_interval": interval, "gini": gini_of(loans)}


def _days(rows: Predictions) -> Floats:
    assert rows.evidence.days is not None
    return rows.evidence.days
