"""Validation: the model and both baselines, fitted again without some loans and decided on those."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fairshift.errors import InputError, numbering_rows
from fairshift.evaluation.metrics import Predictions
from fairshift.evidence.roles import TRAINING
from fairshift.evidence.samples import TrainingData
from fairshift.features.rows import EncodedRows
from fairshift.features.values import day_text
from fairshift.numerics.arrays import Bools, Floats, Ints, cross, first_rows
from fairshift.numerics.disclosure import LEAST_ROWS, roundest_day
from fairshift.policy.risk import RiskMap
from fairshift.report import Caution
from fairshift.reporting.periods import no_holdout
from fairshift.training.dates import JobDates
from fairshift.training.fit import solve_plan
from fairshift.training.plan import Plan, load_tables, make_plan, plan_with
from fairshift.training.predictions import predictions_of
from fairshift.training.risk import fit_risk

# The usual fifth: enough rows to measure on, and a fit that is still much like the delivered one.
_HOLDOUT_SHARE = 0.2
# On large data, a third of the trees at three times the rate are within about 0.002 of the accuracy.
HASTE = 3


@dataclass(frozen=True, kw_only=True)
class Holdout:
    predictions: list[Predictions] = field(default_factory=list)
    """The model's, then each baseline's; empty if no rows could be held out."""
    risks: list[RiskMap] = field(default_factory=list)
    """The risk map of each of those fits."""
    first_date: str | None = None
    own_rows: Predictions | None = None
    """The other fit's decisions on the loans that it learnt from."""
    left: Ints | None = None
    """The held rows' places among the training rows."""
    warnings: list[Caution] = field(default_factory=list)


def random_holdout(plan: Plan) -> Holdout:
    data, cells = plan.data, plan.cells
    held = np.random.default_rng(data.spec.seed).random(len(data.train)) < _HOLDOUT_SHARE
    # The smaller fit still needs a row of every cell, each label in every group, and the lottery.
    held[first_rows(cells.index)] = held[first_rows(cross([data.train.groups, data.train.labels.astype(int)]))] = False
    if plan.outcomes:
        held &= plan.outcomes.fitted_on
    if not held.any():
        return Holdout()
    kept, left = np.flatnonzero(~held), np.flatnonzero(held)
    smaller = plan_with(
        data.keeping(kept), cells.keeping(kept, data.train.weights), inferring=plan.outcomes is not None
    )
    return _decided(plan, smaller, left, data.train.rows.take(left))


def latest_holdout(plan: Plan, dates: JobDates, population: pl.DataFrame | None) -> Holdout:
    """Out-of-time validation. The job starts again from the tables as they stood before the latest loans, so that
    neither those loans' outcomes nor their applicants have a part in the bins, the weights or the constraint."""
    data, first = plan.data, _first_held_day(dates.train)
    left, late = np.flatnonzero(dates.train >= first), dates.file >= first
    if population is not None:
        population = population.filter(~_late_applicants(data, dates, first))
    try:
        with numbering_rows(np.flatnonzero(~late)):
            tables = load_tables(data.spec_for_refit, data.frame.filter(~late), population, data.rules)
            earlier = make_plan(tables, population)
        with numbering_rows(data.origins[left]):
            rows = earlier.data.encoder.encode(data.frame[data.origins[left]], table=TRAINING)
    except InputError as error:
        return Holdout(warnings=[no_holdout(dates.column, day_text(first), error.message)])
    return replace(_decided(plan, earlier, left, rows), first_date=day_text(first))


def _first_held_day(days: Floats) -> float:
    """The day from which the loans come nearest to the holdout's share. One day's loans stay together."""
    distinct, counts = np.unique(days[~np.isnan(days)], return_counts=True)
    later = 1 - counts.cumsum()[:-1] / counts.sum()
    place = int(np.abs(later - _HOLDOUT_SHARE).argmin()) + 1
    if counts[place] >= LEAST_ROWS:
        return float(distinct[place])
    # The report names this day, so it must not be one loan's own.
    return roundest_day(*distinct.take([place - LEAST_ROWS // 2 - 1, place + LEAST_ROWS // 2], mode="clip"))


def _late_applicants(data: TrainingData, dates: JobDates, first: float) -> Bools:
    """The rows to take out of a separate population file."""
    assert data.population is not None
    if (old := data.old_decisions) is None:  # a sample of everyone who applies, and not a record of those months
        return np.zeros(len(data.population), bool)
    held, placed = dates.train >= first, old.places >= 0
    # Left in, the held loans would pass for declined. Without dates, as large a share of the declined goes with them.
    at_random = np.random.default_rng(data.spec.seed).random(len(data.population)) < held.mean()
    late = at_random if dates.population is None else dates.population >= first
    late[old.places[placed]] = held[placed]
    return late


def _decided(plan: Plan, smaller: Plan, left: Ints, rows: EncodedRows) -> Holdout:
    """`left` are the held rows among the plan's, and `rows` the same as the smaller plan encodes them."""
    data, cells = plan.data, plan.cells
    smaller = replace(smaller, problem=replace(smaller.problem, may_refit=False, haste=HASTE))
    weights = plan.train_weights[left] if cells.error or data.spec.weight else None
    error = cells.error and replace(cells.error, cells=cells.index[left])
    sample = replace(data.train.take(left), rows=rows)
    models = solve_plan(smaller).with_baselines()
    predictions = [
        replace(predictions_of(each.margins(sample), sample), weights=weights, weight_error=error) for each in models
    ]
    # Not `models[0].train`, which would keep the whole smaller fit and its copy of the rows in memory.
    own_rows = predictions_of(models[0].margins(smaller.data.train), smaller.data.train)
    return Holdout(predictions=predictions, risks=list(map(fit_risk, models)), own_rows=own_rows, left=left)
