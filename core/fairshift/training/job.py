"""A whole job: from tables and a spec to a model and its report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairshift.evaluation import cautions
from fairshift.evaluation.drift import column_counts, psi, ranked, unlike_columns
from fairshift.evaluation.metrics import Predictions, measure_block
from fairshift.evaluation.verdict import Measurement, judge, weigh_test
from fairshift.features.samples import LabelledSample, TrainingData, digest, prepare, prepare_test
from fairshift.features.strata import Strata
from fairshift.learners.base import Solution
from fairshift.model import Model
from fairshift.numerics.arrays import cross, effective_size
from fairshift.report import (
    Baselines,
    Caution,
    ColumnShift,
    DataSummary,
    Evaluation,
    Report,
    SampleBias,
    Verdict,
)
from fairshift.spec import Spec
from fairshift.tables import as_frame
from fairshift.training.fit import Progress, fit, one_thread, solve_plan
from fairshift.training.frontier import frontier, rho_frontier
from fairshift.training.plan import Plan, check_method, make_plan
from fairshift.training.predictions import PredictionSets, decide, repeats_training
from fairshift.uncertainty.clusters import first_rows

_HOLDOUT = 0.2


@dataclass(frozen=True)
class Trained:
    model: Model
    report: Report


def check(spec: Spec | Mapping[str, Any], train: Any, population: Any = None, test: Any = None) -> Spec:
    """Raise InputError for anything that would stop `train`; otherwise return the spec as it would be applied."""
    return _load(spec, train, population, test)[0].spec


def train(
    spec: Spec | Mapping[str, Any],
    train: Any,
    population: Any = None,
    test: Any = None,
    *,
    progress: Progress | None = None,
) -> Trained:
    """Train a model and report on it. The tables are pandas or Polars frames; `progress` gets (stage, fraction)."""
    progress = progress or (lambda stage, fraction: None)
    progress("reading", 0.02)
    data, tested, warnings = _load(spec, train, population, test)
    with one_thread():
        fitted = fit(data, progress)
        model, chosen, spec = fitted.model, fitted.blocks, data.spec
        progress("baselines", 0.5)
        solutions = [chosen.solution, *_baselines(chosen.plan, chosen.solution)]
        progress("evaluating", 0.65)
        held = _holdouts(chosen) if tested is None else [None] * len(solutions)
        main, plain, naive = (
            _evaluate(
                chosen if solution is chosen.solution else PredictionSets(data, chosen.plan, solution), tested, holdout
            )
            for solution, holdout in zip(solutions, held, strict=True)
        )
        if spec.frontier:
            progress("frontier", 0.75)
        by_tolerance = frontier(chosen) if spec.frontier else None
        by_rho = rho_frontier(chosen) if spec.frontier and spec.algorithm == "rflearn2" else None
        progress("reporting", 0.95)
        hashes = model.provenance.data_hashes
        if tested is not None:
            verdict, doubts = _with_test(chosen, tested, model.verdict)
            warnings, hashes = warnings + doubts, hashes | {"test": digest(tested)}
            # The model file must not go on claiming what the test set has overruled.
            model = Model(model.document.model_copy(update={"verdict": verdict}))
    report = Report(
        **dict(main),
        algorithm=spec.algorithm,
        learner=spec.learner,
        criterion=spec.criterion,
        tolerance=chosen.plan.goal.limit,
        verdict=model.verdict,
        baselines=Baselines(unconstrained=plain, fair_on_train=naive),
        sample_bias=_sample_bias(chosen),
        certificate=model.certificate,
        frontier=by_tolerance,
        rho_frontier=by_rho,
        importances=model.document.importances,
        data=_data_summary(data),
        warnings=model.document.warnings + warnings,
        solver=fitted.solver,
        provenance=model.provenance.model_copy(
            update={
                "data_hashes": hashes,
                "spec": model.provenance.spec | {"test_is_population": spec.test_is_population},
            }
        ),
    )
    return Trained(model, report)


def _load(
    spec: Spec | Mapping[str, Any], train: Any, population: Any, test: Any
) -> tuple[TrainingData, LabelledSample | None, list[Caution]]:
    spec = spec if isinstance(spec, Spec) else Spec.parse(spec)
    spec = spec.resolve(has_population=population is not None, has_test=test is not None)
    data = prepare(spec, as_frame(train), None if population is None else as_frame(population))
    check_method(data)
    return (data, None, []) if test is None else (data, *prepare_test(data, as_frame(test)))


def _baselines(plan: Plan, chosen: Solution) -> list[Solution]:
    learner = type(chosen.scorer)
    plain = learner.fit(plan.unconstrained())
    return [plain, learner.fit(plan.fair_on_train(), plain)]


def _holdouts(chosen: PredictionSets) -> list[Predictions | None]:
    """The model and both baselines, fitted again without some rows and decided on those."""
    data, cells = chosen.data, chosen.plan.problem.cells
    held = np.random.default_rng(data.spec.seed).random(len(data.train)) < _HOLDOUT
    # The smaller fit still needs a row of every cell, and of each label in every group.
    held[first_rows(cells.index)] = held[first_rows(cross([data.train.groups, data.train.labels.astype(int)]))] = False
    if not held.any():
        return [None] * 3
    kept, left = np.flatnonzero(~held), np.flatnonzero(held)
    smaller = data.keeping(kept)
    plan = make_plan(smaller, cells.keeping(kept))
    solution = solve_plan(smaller, plan)
    weights = cells.row_weights[left] if cells.error else None
    error = cells.error and replace(cells.error, cells=cells.index[left])
    return [
        replace(decide(each.scorer, data.train.take(left)), weights=weights, weight_error=error)
        for each in (solution, *_baselines(plan, solution))
    ]


def _evaluate(blocks: PredictionSets, test: LabelledSample | None, holdout: Predictions | None) -> Evaluation:
    outcomes = {
        "train": blocks.train,
        "weighted_train": blocks.weighted_train,
        "population": blocks.population,
        "test": None if test is None else blocks.test(test),
        "holdout": holdout,
    }
    data, criterion = blocks.data, blocks.plan.goal.measure.criterion
    return Evaluation(
        **{
            name: measure_block(outcome, data.groups, criterion, data.spec.confidence)
            for name, outcome in outcomes.items()
            if outcome is not None
        }
    )


def _with_test(chosen: PredictionSets, test: LabelledSample, own: Verdict) -> tuple[Verdict, list[Caution]]:
    data, goal = chosen.data, chosen.plan.goal
    warnings = cautions.untrained_values(data.encoder, test.rows.filled_slots(), " of the test data")
    doubt = ""
    if data.population is not None:
        strata = Strata.fit(data.encoder, data.population.rows)
        if unlike := unlike_columns(
            *(column_counts(strata, data.groups, sample) for sample in (data.population, test))
        ):
            doubt = f"The test rows differ from the population rows in {', '.join(unlike[:5])}."
            remedy = "Do not read the test figures as the population's."
            warnings.append(Caution(code="test_unlike_population", message=doubt, remedy=remedy, column=unlike[0]))
    if repeats_training(data, test):
        doubt = "The test rows are training rows, so their figures flatter the model."
        warnings.append(Caution(code="test_repeats_training", message=doubt, remedy="Test on other rows."))
    outcome = chosen.test(test)
    if not data.spec.test_is_population or not (measure := outcome.measure(goal.measure.criterion, data.groups.count)):
        return own, warnings
    evidence = Measurement(
        outcome, measure, data.groups, "test", f"{len(test):,} test rows of the population", doubt=doubt
    )
    tested = judge(evidence, goal.limit, data.spec.confidence)
    verdict = weigh_test(own, tested)
    if verdict.status in ("met", "conditional") and (outcome.compare(measure).disparity() or 0) > goal.limit:
        message = f"On the test rows the metric is {tested.estimate:.3f}, beyond the limit, though within their noise."
        warnings.append(Caution(code="test_beyond_limit", message=message, remedy="Check on more population rows."))
    return verdict, warnings


def _sample_bias(chosen: PredictionSets) -> SampleBias:
    data, cells, columns = chosen.data, chosen.plan.problem.cells, []
    if cells.error:
        strata = Strata.fit(data.encoder, (data.population or data.train).rows)
        sample, weighted = (column_counts(strata, data.groups, data.train, each) for each in (None, cells.row_weights))
        known = data.population is not None
        for name, counts in (
            column_counts(strata, data.groups, data.population) if data.population else weighted
        ).items():
            after = psi(counts, weighted[name]) if known else None
            columns.append(ColumnShift(name=name, psi=psi(counts, sample[name]), weighted_psi=after))
    return SampleBias(
        effective_sample_size=effective_size(cells.row_weights),
        unsupported_share=cells.unsupported_share,
        columns=ranked(columns),
    )


def _data_summary(data: TrainingData) -> DataSummary:
    encoder, filled = data.encoder, np.bincount(data.train.rows.slots.ravel(), minlength=data.encoder.width)
    missing = {name: int(filled[encoder.missing_slot(place)]) for place, name in enumerate(encoder.names)}
    return DataSummary(
        label=data.spec.label,
        positive_label=data.classes[1],
        protected=data.groups.columns,
        features=encoder.names,
        left_out=[c.column for c in data.cautions if c.column and c.code in ("identifier_column", "constant_column")],
        unlabelled_rows=len(data.frame) - len(data.train),
        missing={name: count for name, count in missing.items() if count},
    )
