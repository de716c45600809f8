"""Holding applicants out, for a report's validation and for a search's comparison."""

from dataclasses import dataclass, field, replace

import numpy as np

from fairshift.errors import InputError
from fairshift.evaluation.metrics import Predictions
from fairshift.evaluation.periods import gini_of
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.tables import Tables
from fairshift.evidence.times import DAYS_IN_MONTH
from fairshift.evidence.training_data import TrainingData
from fairshift.features.values import day_text
from fairshift.numerics.arrays import Bools, Floats, Ints, cross
from fairshift.numerics.disclosure import LEAST_ROWS, roundest_day
from fairshift.report import Caution
from fairshift.training.plan import Plan, make_cells, plan_with
from fairshift.training.predictions import SolvedPlan
from fairshift.training.risk import fit_risk

# The usual fifth: enough rows to measure on, and a fit that is still much like the delivered one.
HOLDOUT_SHARE = 0.2
# On large data, a third of the trees at three times the rate are within about 0.002 of the accuracy.
STEP_FACTOR = 3
# A fit to this many applicants is all but the fit to any more, and a second copy of those would double a job's memory.
ROWS_TO_FIT = 500_000
# Two fits that are five points of Gini apart on the same loans would not pass for one model.
_LIKE_GINI = 0.05


@dataclass(frozen=True, kw_only=True)
class Split:
    """Who is held out. Someone who is in both files is held out of both, or of neither."""

    in_file: Bools
    loans: Bools
    applicants: Bools
    """Over the rows of the training file, of `TrainingData.train`, and of its `applicants`."""

    @classmethod
    def draw(cls, data: TrainingData, share: float, from_day: float | None = None) -> "Split":
        """A random share, with the groups, decisions and outcomes in the same proportions; or those who applied from a
        day on. Population rows without dates are then still drawn, or the held loans would leave too many declined."""
        population, places = data.population, data.file_places.copy()
        known, alone = 0 if population is None else len(population), places < 0
        places[alone] = known + np.arange(alone.sum())
        loans, strata = places[data.origins], np.zeros((2, known + alone.sum()), np.int64)
        strata[0, :known], strata[1, loans] = _kinds(population) if population else 0, _kinds(data.train)
        # A stream of its own: the fits draw their folds from the seed itself.
        held = _systematic_sample(cross(list(strata)), share, np.random.default_rng([data.spec.seed, 1]))
        for rows, among in (population, slice(known)), (data.train, loans):
            if from_day is not None and rows is not None and rows.days is not None:
                held[among] = rows.days >= from_day
        return cls(in_file=held[places], loans=held[loans], applicants=held[:known] if population else held[loans])

    def rest_of(self, tables: Tables) -> Tables:
        population = None if tables.population is None else tables.population.filter(~self.applicants)
        train = replace(tables.train, frame=tables.train.frame.filter(~self.in_file))
        return replace(tables, train=train, population=population)


@dataclass(frozen=True, kw_only=True)
class Holdout:
    predictions: list[Predictions] = field(default_factory=list)
    """On the held loans: the model's, then each baseline's. Empty if none could be held out."""
    first_date: str | None = None
    earlier_gini: float | None = None
    """Of the other fit, on the loans that it learnt from."""
    held: Bools | None = None
    warnings: list[Caution] = field(default_factory=list)

    def about_fit(self, delivered: SolvedPlan) -> list[Caution]:
        """The warnings, with one if the fit to the earlier loans is unlike the delivered model."""
        if self.first_date is None or self.earlier_gini is None or self.held is None:
            return self.warnings
        gini = gini_of(delivered.train.take(np.flatnonzero(~self.held)))
        if gini is None or abs(gini - self.earlier_gini) <= _LIKE_GINI:
            return []
        return [Caution.of("holdout_unlike_model", earlier=self.earlier_gini, delivered=gini)]


def validate(plan: Plan) -> Holdout:
    """Fit the model and both baselines again without the latest loans, or a random share of undated ones, and decide
    those. The held applicants have no part in that fit's directions, bins, weights or constraint."""
    data, cells = plan.data, plan.cells
    # A younger loan's outcome is mostly projected, and would only repeat what the earlier loans show.
    is_mature = (
        np.full(len(data.train), True) if data.train.ages is None else data.train.ages >= (data.spec.horizon or 0)
    )
    from_day = None if data.train.days is None else _first_held_day(data.train.days[is_mature])
    first_date = None if from_day is None else day_text(from_day)
    split = Split.draw(data, HOLDOUT_SHARE, from_day)
    if not (tested := split.loans & is_mature).any():
        return Holdout()
    unused = Split.draw(data, 1 - ROWS_TO_FIT / len(data.applicants)) if len(data.applicants) > ROWS_TO_FIT else split
    rest = data.without(split.loans | unused.loans, split.applicants | unused.applicants)
    try:
        _require_both_sides(rest)
        smaller = plan_with(rest, make_cells(rest), inferring=plan.outcomes is not None)
    except InputError as cause:
        return Holdout(warnings=[Caution.of("no_holdout", column=data.spec.time, first_date=first_date, cause=cause)])
    # A ceiling on the bad rate may have moved the rate or the hurdle.
    settled = replace(smaller.problem, selection_rate=plan.problem.selection_rate, hurdle=plan.problem.hurdle)
    smaller = replace(smaller, problem=replace(settled, may_refit=False, step_factor=STEP_FACTOR))
    models, loans = SolvedPlan.solve(smaller).with_baselines(), data.train.take(tested)
    weights = plan.train_weights[tested] if cells.error or data.spec.weight else None
    error = cells.error and replace(cells.error, cells=cells.index[tested])
    predictions = [
        replace(each.on(loans), weights=weights, weight_error=error).with_risks(fit_risk(each)) for each in models
    ]
    return Holdout(
        predictions=predictions, first_date=first_date, earlier_gini=gini_of(models[0].train), held=split.loans
    )


def _require_both_sides(rest: TrainingData) -> None:
    present = np.flatnonzero(rest.groups.membership(rest.train).rows)
    if len(present) < 2:
        groups = [value for group in present for value in rest.groups.describe(int(group)).values()]
        raise InputError("one_group.earlier_loans", groups=groups)
    if not np.ptp(rest.train.labels):
        raise InputError("invalid_label.earlier_loans")


def _first_held_day(days: Floats) -> float:
    """The day from which the loans come nearest to the holdout's share. One day's loans stay together."""
    distinct, counts = np.unique(days[~np.isnan(days)], return_counts=True)
    if len(distinct) < 2:  # no loan is earlier, and the holdout then says that it cannot be made
        return roundest_day(distinct[0] - DAYS_IN_MONTH, distinct[0])
    later = 1 - counts.cumsum()[:-1] / counts.sum()
    place = int(np.abs(later - HOLDOUT_SHARE).argmin()) + 1
    if counts[place] >= LEAST_ROWS:
        return float(distinct[place])
    # The report names this day, so it must not be one loan's own.
    return roundest_day(*distinct.take([place - LEAST_ROWS // 2 - 1, place + LEAST_ROWS // 2], mode="clip"))


def _kinds(rows: Evidence) -> Ints:
    """From 1, each row's combination of groups, outcome and old decision."""
    decisions = [each.astype(np.int64) for each in (rows.approved, rows.by_lot) if each is not None]
    outcomes = np.where(rows.known, 1 + (rows.labels == 0), 0)
    return 1 + cross([*(levels - levels.min() for levels in rows.attributes.T), outcomes, *decisions])


def _systematic_sample(strata: Ints, share: float, rng: np.random.Generator) -> Bools:
    """Of the rows sorted by stratum. A row that is the only one of its kind is left to the fit."""
    order = np.lexsort([rng.random(len(strata)), strata])
    held = np.empty(len(strata), bool)
    held[order] = np.diff(np.floor(np.arange(len(strata) + 1) * share + rng.random())) > 0
    return held & (np.bincount(strata)[strata] > 1)
