"""A job's figures period by period: on the rows that it was fitted to, and on its test set."""

from dataclasses import dataclass, field

import numpy as np

from fairshift.criteria import CRITERIA
from fairshift.evaluation.drift import score_distribution
from fairshift.evaluation.metrics import Predictions
from fairshift.evaluation.periods import Dated, PeriodRows, gini_of, measure_periods
from fairshift.evidence.roles import POPULATION, TEST
from fairshift.report import Caution, Timeline
from fairshift.reporting.periods import about_holdout, about_timeline, lacks_dates, with_note
from fairshift.training.dates import JobDates
from fairshift.training.holdout import Holdout
from fairshift.training.predictions import SolvedPlan


@dataclass(frozen=True, kw_only=True)
class Timelines:
    fitted: Timeline | None = None
    test: Timeline | None = None
    warnings: list[Caution] = field(default_factory=list)


def timelines(solved: SolvedPlan, dates: JobDates | None, holdout: Holdout, on_test: Predictions | None) -> Timelines:
    if dates is None:
        return Timelines()
    fitted, test = _of_fitted_rows(solved, dates, holdout), None
    warnings = list(about_timeline(fitted, "applicants" if fitted.rows == "applicants" else "training rows"))
    if holdout.own_rows is not None and holdout.left is not None:
        earlier = solved.train.take(np.delete(np.arange(len(dates.train)), holdout.left))
        warnings += about_holdout(gini_of(holdout.own_rows), gini_of(earlier))
    if solved.population is not None and dates.population is None:
        warnings.append(lacks_dates(dates.column, POPULATION, "the periods show the training rows alone"))
    if on_test is not None and dates.test is None:
        warnings.append(lacks_dates(dates.column, TEST, "its rows are not shown period by period"))
    elif on_test is not None and dates.test is not None:
        test = _of_test_rows(solved, dates.column, Dated(predictions=on_test, days=dates.test))
        warnings += about_timeline(test, "test rows")
    return Timelines(fitted=fitted, test=test, warnings=warnings)


def _of_fitted_rows(solved: SolvedPlan, dates: JobDates, holdout: Holdout) -> Timeline:
    data, everyone = solved.plan.data, solved.population
    weighted = Dated(predictions=solved.weighted_train or solved.train, days=dates.train)
    decided = compared = weighted
    if everyone is not None and dates.population is not None:
        decided = Dated(predictions=everyone, days=dates.population)
        compared = weighted if everyone.groups is None or CRITERIA[data.spec.criterion].outcomes else decided
    loans = Dated(predictions=solved.train, days=dates.train)
    rows = PeriodRows(decided=decided, compared=compared, with_outcomes=loans)
    unit, periods = measure_periods(rows, data.groups, data.spec, score_distribution(decided.predictions))
    timeline = Timeline(
        column=dates.column,
        unit=unit,
        rows="training" if decided is weighted else "applicants",
        fitted=True,
        outcomes_are_selection=True,
        holdout_from=holdout.first_date,
        undated_rows=int(np.isnan(decided.days).sum()),
        periods=periods,
    )
    return with_note(timeline, gap_of_loans=compared is not decided)


def _of_test_rows(solved: SolvedPlan, column: str, test: Dated) -> Timeline:
    """Test rows that are a selection, as the training rows are, would differ from the population for that reason."""
    data, rows = solved.plan.data, PeriodRows(decided=test, compared=test, with_outcomes=test)
    like_them = solved.best_known if data.spec.test_is_population else solved.train
    unit, periods = measure_periods(rows, data.groups, data.spec, score_distribution(like_them))
    return with_note(
        Timeline(
            column=column,
            unit=unit,
            rows="test",
            fitted=False,
            outcomes_are_selection=not data.spec.test_is_population,
            undated_rows=int(np.isnan(test.days).sum()),
            periods=periods,
        )
    )
