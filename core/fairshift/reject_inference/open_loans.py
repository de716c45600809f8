"""The outcomes of loans that are still running: each one's chance of going bad in the months that it has left.

Paying off early competes with going bad. It is an outcome, and a good one, and not a loss of follow-up.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairshift.errors import InputError
from fairshift.evidence.book import longest_horizon, outcomes_within
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.times import Calendar
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.bounds import wilson
from fairshift.numerics.arrays import TIE, Bools, Floats, Ints, at_most, divide, effective_size, sums
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.numerics.logistic import fit_logistic, sigmoid
from fairshift.reject_inference.hazards import Hazard
from fairshift.report.book import Book, Vintage

# Without `ended`, the share that has gone bad is smoothed over ages within about this much, in their logarithm.
_BANDWIDTH = 0.3
# There each age is seen in one vintage only, so ageing cannot be told from a change in the loans. The vintage that is
# now at the horizon is taken to differ from the others by this standard deviation, as vintages two years apart do.
_VINTAGE_ERROR = 0.2
# It also takes this many loans no older than the horizon to show how many go bad by then.
_LEAST_YOUNG_LOANS = 200
_ROWS_TO_FIT = 100_000
# A lot's loans are far riskier than the others, and do not age on quite their timetable. On simulated books their
# projected bad loans were off by a tenth to a fifth for that reason.
_LOT_TIMETABLE_ERROR = 0.15
# A chance is divided by that of being still open, which is not known to be less than this.
_LEAST_OPEN_CHANCE = 0.05
# Beyond the ages that the book shows, loans are taken to run to this many months, or a year more, and to go bad at this
# share of their last year's pace. On simulated books the true share lay between a tenth and a half.
_USUAL_LIFE, _LATER_PACE = 60, 0.25


@dataclass(frozen=True, kw_only=True)
class Projection:
    labels: Floats
    errors: Floats
    """How each label moves with one standard error of the projection. They all move together."""
    vintage_errors: Floats
    """The standard error of each vintage's projected bad loans."""
    curves: Floats | None = None
    """Shape (vintages, months): the bad loans of each month, seen and projected."""
    timing: Floats
    """The share of all the bad loans that have gone bad by the end of each month."""


def project_open_loans(data: TrainingData) -> TrainingData:
    """The same data with every loan's outcome at the horizon, where the loans' ages are known."""
    loans, horizon = data.train, data.spec.horizon
    if loans.ages is None or loans.days is None:
        return data
    calendar = Calendar.of(loans.days)
    vintages = calendar.places(loans.days)
    if loans.durations is not None:
        whole_life = max(int(np.ceil(np.nanmax(loans.durations))), 1)
        found = _from_hazards(loans, vintages, calendar.months, horizon or whole_life, data.spec.seed)
    else:
        assert horizon is not None
        found = _from_current_status(loans, vintages, horizon, data.spec.seed)
    train = replace(loans, labels=found.labels, label_errors=found.errors)
    if horizon is not None and data.spec.gain is not None:
        labels, errors = _whole_life(loans, vintages, calendar, data.spec.seed)
        train = replace(train, life_labels=labels, life_errors=errors)
    population, placed = data.population, data.places >= 0
    if population is not None and placed.any():

        def spread(labels: Floats | None, over: Floats = population.labels) -> Any:
            if labels is not None:
                (over := over.copy())[data.places[placed]] = labels[placed]
            return None if labels is None else over

        population = replace(population, labels=spread(train.labels), life_labels=spread(train.life_labels))
    book = Book(
        as_of=loans.as_of,
        horizon=horizon,
        loans=len(loans),
        open=loans.is_open.sum(),
        projected=np.count_nonzero(found.labels % 1),
        vintages=_describe_vintages(loans, found, calendar, horizon, data.spec.confidence),
    )
    if not np.ptp(train.labels):
        raise InputError("invalid_label.none_bad_in_time", field="horizon", horizon=horizon)
    return replace(data, train=train, population=population, book=book, timing=found.timing.tolist())


def _whole_life(loans: Evidence, vintages: Ints, calendar: Calendar, seed: int) -> tuple[Floats, Floats | None]:
    """Each loan's chance of never going bad, and its error. That of the ages which no loan has reached is as large as
    what they add, and goes with the projection's."""
    if not loans.is_open.any():
        return loans.labels, None
    seen = longest_horizon(np.asarray(loans.ages))
    if loans.durations is None:
        found = _from_current_status(loans, vintages, seen, seed)
    else:
        found = _from_hazards(loans, vintages, calendar.months, seen, seed)
    labels, weights = np.where(loans.is_open, found.labels, loans.labels), loans.relative_weights
    last, timing = min(12, -(-seen // 2)), np.append(0, found.timing)
    pace = weights @ (1 - found.labels) * (timing[-1] - timing[-1 - last]) / last
    still_good = labels * loans.is_open
    later = still_good * min(_LATER_PACE * pace * max(_USUAL_LIFE - seen, 12) / max(weights @ still_good, TIE), 1)
    return labels - later, found.errors * loans.is_open + later


def _from_hazards(loans: Evidence, vintages: Ints, vintage_months: Floats, horizon: int, seed: int) -> Projection:
    assert loans.ages is not None
    assert loans.durations is not None
    labels = outcomes_within(loans, horizon)
    young = np.flatnonzero(np.isnan(labels))
    if not (labels == 0).any():
        raise InputError("invalid_label.none_bad_in_time", field="horizon", horizon=horizon)
    # Paying off in the last month saves no loan from going bad, and all of one term would do it then.
    is_paid = (loans.labels == 1) & (loans.durations <= horizon - 1)
    bad, paid = (Hazard.fit(loans, each, vintages, vintage_months, horizon, seed) for each in (labels == 0, is_paid))
    own, ages, weights = vintages[young], loans.ages[young], loans.relative_weights[young]
    still_open, chances, expected = np.ones(len(young)), np.zeros(len(young)), np.zeros(bad.rates.shape)
    for month in range(horizon):
        going_bad, paying = (each.relative_risks[young] * each.rates[own, month] for each in (bad, paid))
        at_risk = still_open * np.clip(month + 1 - ages, 0, 1) / np.maximum(going_bad + paying, 1)
        chances += at_risk * going_bad
        still_open -= at_risk * (going_bad + paying)
        expected[:, month] = sums(own, weights * at_risk * going_bad, len(expected))
    labels[young], errors = np.clip(1 - chances, 0, 1), np.zeros(len(loans))
    errors[young] = chances * bad.error_of(expected) / max(expected.sum(), TIE)
    errors = _with_error_of_lot(loans, labels, errors)
    by_vintage = [bad.error_of(expected * is_own[:, None]) for is_own in np.eye(len(expected))]
    curves = bad.events + expected
    timing = curves.sum(0).cumsum() / curves.sum()
    return Projection(labels=labels, errors=errors, vintage_errors=np.array(by_vintage), curves=curves, timing=timing)


def _from_current_status(loans: Evidence, vintages: Ints, horizon: int, seed: int) -> Projection:
    """Each loan's status is known at its present age alone. A loan of average risk has gone bad by age a with the
    chance G(a), which the loans now of that age show, and any other with its relative risk times that."""
    assert loans.ages is not None
    ages, weights, is_bad = loans.ages, loans.relative_weights, loans.labels == 0
    if (young := np.count_nonzero(ages <= horizon)) < _LEAST_YOUNG_LOANS:
        raise InputError("invalid_horizon.needs_ended", field="ended", horizon=horizon, loans=young)
    months, inputs = np.rint(ages).astype(np.int64), loans.with_lot()
    some = at_most(np.arange(len(loans)), _ROWS_TO_FIT, np.random.default_rng(seed))
    rows = inputs.take(some).with_category(vintages[some], int(vintages.max()) + 1)
    fit = fit_logistic(rows.matrix, is_bad[some], weights=weights[some])
    risks = sigmoid(inputs.matrix @ fit.coefficients[: inputs.width] + fit.intercept)
    grid = np.arange(max(months.max(), horizon) + 1)
    (gone_bad, noise), (paid_off, _) = (
        _rising_curve(months, events, exposures, weights, len(grid))
        for events, exposures in ((is_bad, risks), (loans.labels == 1, np.ones(len(loans))))
    )
    by_now, by_horizon = risks * np.interp(ages, grid, gone_bad), risks * gone_bad[horizon]
    still_open = np.maximum(1 - by_now - np.interp(ages, grid, paid_off), _LEAST_OPEN_CHANCE)
    labels = outcomes_within(loans, horizon)
    unsettled = np.isnan(labels)

    def bad_chances(factor: float) -> Floats:
        """An open loan may go bad in the time left; one that is bad and past the horizon may have gone bad before
        it."""
        reached = by_horizon * factor
        return np.clip(np.where(loans.is_open, (reached - by_now) / still_open, divide(reached, by_now, 1.0)), 0, 1)

    error = float(np.hypot(noise[horizon] / max(gone_bad[horizon], TIE), _VINTAGE_ERROR))
    errors = unsettled * (bad_chances(np.exp(error)) - bad_chances(np.exp(-error))) / 2
    labels = np.where(unsettled, 1 - bad_chances(1.0), labels)
    return Projection(
        labels=labels,
        errors=_with_error_of_lot(loans, labels, errors),
        vintage_errors=sums(vintages, weights * errors, int(vintages.max()) + 1),
        timing=divide(gone_bad[1 : horizon + 1], gone_bad[horizon], 1.0),
    )


def _with_error_of_lot(loans: Evidence, labels: Floats, errors: Floats) -> Floats:
    """How much riskier a lot's loans are is known from their own bad ones alone. With D of those seen and P projected,
    the sum has the variance (D + P)²/D, of which D is counted as sampling error and the rest here."""
    if loans.by_lot is None or not loans.by_lot.any():
        return errors
    projected = (1 - labels) * (loans.by_lot & (labels > 0))
    seen = max(int(np.count_nonzero(loans.by_lot & (labels == 0))), 1)
    return np.asarray(
        np.hypot(errors, projected * np.sqrt(1 / seen + 2 / max(projected.sum(), 1) + _LOT_TIMETABLE_ERROR**2))
    )


def _rising_curve(months: Ints, events: Bools, exposures: Floats, weights: Floats, size: int) -> tuple[Floats, Floats]:
    """Events over exposures at each age, by local linear regression in the logarithm of the age; and its error."""
    counts, totals = sums(months, weights * events, size), sums(months, weights * exposures, size)
    logs = np.log(np.arange(size) + 1)
    apart = logs - logs[:, None]
    kernel = np.exp(-((apart / _BANDWIDTH) ** 2) / 2)
    mass, first, second = ((kernel * apart**power) @ totals for power in range(3))
    second = second + mass * _BANDWIDTH**2 / 100  # where all loans near an age are of one age, there is no slope
    smoother = divide(kernel * (second[:, None] - first[:, None] * apart), (mass * second - first**2)[:, None])
    return np.maximum.accumulate(np.maximum(smoother @ counts, 0)), np.sqrt(smoother**2 @ counts)


def _describe_vintages(
    loans: Evidence, found: Projection, calendar: Calendar, horizon: int | None, confidence: float
) -> list[Vintage]:
    assert loans.ages is not None
    assert loans.days is not None
    places, z, vintages = calendar.places(loans.days), ndtri((1 + confidence) / 2), []
    is_bad = (loans.labels if loans.durations is None else found.labels) == 0
    for place, period in enumerate(calendar.describe()):
        own = places == place
        weights, figures = loans.relative_weights[own], {}
        if len(weights) >= LEAST_ROWS:
            rate, error = (
                np.average(1 - found.labels[own], weights=weights),
                found.vintage_errors[place] / weights.sum(),
            )
            low, high = wilson(np.array(rate), np.array(effective_size(weights)), z)
            # The projection's error is one of a logarithm, so it reaches further up than down.
            reach = np.exp(min(z * error / max(rate, TIE), -np.log(TIE)))
            figures = {
                "open": loans.is_open[own].sum(),
                "bad_so_far": np.average(is_bad[own], weights=weights),
                "bad_rate": rate,
                "low": max(rate - np.hypot(rate - low, rate - rate / reach), 0),
                "high": min(rate + np.hypot(high - rate, rate * reach - rate), 1),
                "curve": [] if found.curves is None else (found.curves[place].cumsum() / weights.sum()).tolist(),
            }
        seen = int(min(loans.ages[own].min(), horizon or len(found.timing)))
        vintages.append(Vintage(period=period["name"], loans=len(weights), months_seen=seen, **figures))
    return vintages
