"""A whole job: from tables and a spec to a model and its report."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import starmap, zip_longest
from typing import Any

import numpy as np
import polars as pl

from fairshift.criteria import CRITERIA
from fairshift.evaluation.comparisons import compare_groups
from fairshift.evaluation.drift import column_counts, psi, ranked
from fairshift.evaluation.metrics import Predictions, measure_block
from fairshift.evidence.prepare import prepare_test
from fairshift.evidence.reading import frame_like_training
from fairshift.evidence.samples import TrainingData, digest
from fairshift.evidence.weights import CountedTables, counted_tables
from fairshift.features.strata import Strata
from fairshift.model import Model
from fairshift.numerics.arrays import effective_size
from fairshift.policy.risk import RiskMap
from fairshift.reject_inference.outcomes import InferredOutcomes, infer_outcomes
from fairshift.report import Baselines, Caution, ColumnShift, DataSummary, Evaluation, Report, SampleBias
from fairshift.report.deployment import CutOff
from fairshift.report.documents import REPORT_FORMAT
from fairshift.spec import Spec
from fairshift.tables import Table, as_frame
from fairshift.training.dates import JobDates, read_job_dates
from fairshift.training.deployment import cut_off_table, scorecard_table
from fairshift.training.drivers import effects_of, gap_sources_of
from fairshift.training.fit import Fitted, Progress, fit_plan, one_thread
from fairshift.training.forecast import Forecast, PopulationTest, forecast
from fairshift.training.holding import holding_cost
from fairshift.training.holdout import Holdout, latest_holdout, random_holdout
from fairshift.training.memory import cores_within, require_memory
from fairshift.training.parallel import CORES, MEMORY_LIMIT, side_by_side, using_cores
from fairshift.training.plan import Plan, load_tables, make_plan
from fairshift.training.predictions import SolvedPlan
from fairshift.training.risk import fit_risk
from fairshift.training.testing import judge_with_test
from fairshift.training.timelines import timelines


@dataclass(frozen=True)
class Trained:
    """What a job gives."""

    model: Model
    report: Report


def check(
    spec: Spec | Mapping[str, Any],
    train: Any,
    population: Any = None,
    test: Any = None,
    *,
    memory_limit: int | None = None,
) -> Spec:
    """Raise InputError for anything that would stop `train`; otherwise return the spec as it would be applied.

    With a `memory_limit`, in bytes, a job that is estimated to need more is refused too.
    """
    data, _, tables = _load(_parsed(spec), train, population, test)
    if memory_limit is not None:
        require_memory(memory_limit, data, 0 if tables.test is None else len(tables.test))
    return data.spec


def train(
    spec: Spec | Mapping[str, Any],
    train: Any,
    population: Any = None,
    test: Any = None,
    *,
    progress: Progress | None = None,
    n_jobs: int | None = None,
) -> Trained:
    """Train a model and report on it, as the service and the command line do.

    Parameters
    ----------
    spec : dict
        The job's options. `label` and `protected` are required; docs/library.md lists the others.
    train : pandas or Polars frame
        The rows with an outcome. With `unlabelled: "unselected"`, every applicant.
    population : pandas or Polars frame, optional
        Rows of everyone who applies. Their label is never read.
    test : pandas or Polars frame, optional
        Labelled rows to evaluate on. The model's scores never depend on them.
    progress : callable, optional
        Called with the name of each stage, and about the share of the work that is done.
    n_jobs : int, optional
        How many fits may run at once, on threads; -1 for every core. One by default. The results do not depend on it.

    Returns
    -------
    Trained
        Its `model` scores rows. Its `report` holds the verdict, the bad rate, the baselines and the warnings.

    Raises
    ------
    InputError
        If the spec or a table cannot be used. It names the field, column or row, and the remedy.

    Examples
    --------
    >>> from fairshift import train
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(8_000, policy="cut_off")
    >>> report = train(loans.spec | {"unlabelled": "unselected"}, loans.applicants).report
    >>> report.verdict.status, report.bad_rate.low < report.bad_rate.estimate < report.bad_rate.high
    ('met', True)
    """
    progress = progress or (lambda stage, fraction: None)
    progress("reading", 0.02)
    data, dates, tables = _load(_parsed(spec), train, population, test)
    population, test = tables.population, tables.test
    with one_thread(), using_cores(n_jobs), using_cores(_affordable_cores(data, test)):
        started = time.perf_counter()
        progress("weighting", 0.1)
        plan = make_plan(data, population)
        data = plan.data
        held_out = (
            partial(latest_holdout, plan, dates, population)
            if dates
            else partial(random_holdout, plan)
            if test is None
            else Holdout
        )
        fitted, models, holdout, outcomes = _fit_all(plan, held_out, progress, started)
        model = fitted.model
        warnings, hashes, population_test = list[Caution](), model.provenance.data_hashes, None
        finding, judged = fitted.finding, fitted.solved.judged_sample
        on_test = list[Predictions]()
        if test is not None:
            sample, warnings = prepare_test(data, test)
            margins = [each.margins(sample) for each in models]
            on_test = [each.test(sample, own) for each, own in zip(models, margins, strict=True)]
            tested = judge_with_test(fitted, sample, on_test[0])
            hashes = hashes | {"test": digest(sample)}
            warnings += tested.warnings
            population_test = PopulationTest(sample=sample, margins=margins) if tested.is_population else None
            finding, judged = (tested.finding, sample) if tested.finding else (finding, judged)
            # The model file must not go on claiming what the test set has overruled.
            model = Model(model.document.model_copy(update={"verdict": tested.verdict}))
        risks = [model.document.risk, *map(fit_risk, models[1:])]
        main, plain, naive = starmap(_evaluate, zip_longest(models, risks, on_test, holdout.predictions, holdout.risks))
        progress("reporting", 0.9)

        def losses() -> tuple[Forecast, list[CutOff]]:
            expected = forecast(models, population_test, outcomes)
            return expected, cut_off_table(model, fitted.solved, expected, population_test, (judged, finding.measure))

        sections: list[Callable[[], Any]] = [
            losses,
            partial(gap_sources_of, *models[:2]),
            partial(_sample_bias, plan),
            partial(effects_of, *models[:2]),
        ]
        (expected, cut_offs), gap_sources, sample_bias, effects = side_by_side(sections)
        holding = holding_cost(models[0], models[1], outcomes, effects)
        periods = timelines(fitted.solved, dates, holdout, next(iter(on_test), None))
    spec_used = model.provenance.spec | {"test_is_population": data.spec.test_is_population}
    report = Report(
        **dict(main),
        format_version=REPORT_FORMAT,
        algorithm=data.spec.algorithm,
        learner=data.spec.learner,
        criterion=data.spec.criterion,
        tolerance=plan.constraint.limit,
        verdict=model.verdict,
        comparisons=compare_groups(finding, data.groups, judged.weights),
        performance=expected.performance,
        bad_rate=expected.bad_rate,
        swap_set=expected.swap_set,
        incumbent=expected.incumbent,
        against_incumbent=expected.against_incumbent,
        baselines=Baselines(unconstrained=plain, fair_on_train=naive),
        sample_bias=sample_bias,
        certificate=model.certificate,
        frontier=model.document.frontier,
        rho_frontier=model.document.rho_frontier,
        importances=model.document.importances,
        effects=effects,
        gap_sources=gap_sources,
        timeline=periods.fitted,
        test_timeline=periods.test,
        risk=model.risk,
        cut_offs=cut_offs,
        scorecard=scorecard_table(model, fitted.solved),
        data=_data_summary(data, tables.weightless_rows),
        warnings=expected.warnings + model.document.warnings + holding + warnings + holdout.warnings + periods.warnings,
        solver=fitted.solver,
        provenance=model.provenance.model_copy(update={"data_hashes": hashes, "spec": spec_used}),
    )
    return Trained(model=model, report=report)


def _affordable_cores(data: TrainingData, test: pl.DataFrame | None) -> int:
    limit, cores = MEMORY_LIMIT.get(), CORES.get()
    return cores if limit is None else cores_within(limit, data, 0 if test is None else len(test), cores)


def _fit_all(
    plan: Plan, holdout: Callable[[], Holdout], progress: Progress, started: float
) -> tuple[Fitted, list[SolvedPlan], Holdout, InferredOutcomes]:
    """The model, the same with its two baselines, the holdout and the outcome model. None needs another."""

    def baseline(own: Plan) -> SolvedPlan:
        solved = SolvedPlan.solve(own)
        solved.model_margins()  # takes further fits, which it keeps
        return solved

    main = cache(partial(fit_plan, plan, progress, started))
    if plan.data.spec.frontier:
        main()  # its own refits keep every core busy
    tasks: list[Callable[[], Any]] = [
        main,
        partial(baseline, plan.fair_on_train()),
        partial(baseline, plan.unconstrained()),
        holdout,
        lambda: plan.outcomes or infer_outcomes(plan.data, plan.cells),
    ]
    results = side_by_side(tasks)
    fitted = next(results)
    progress("baselines", 0.6)
    naive, plain = next(results), next(results)
    progress("evaluating", 0.7)
    held_out, outcomes = results
    return fitted, [fitted.solved, plain, naive], held_out, outcomes


def _parsed(spec: Spec | Mapping[str, Any]) -> Spec:
    return spec if isinstance(spec, Spec) else Spec.parse(spec)


def _frames(spec: Spec, train: Any, population: Any, test: Any) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
    """The other two tables, unless one was read otherwise than the training table."""
    return frame_like_training(spec, train, population), frame_like_training(spec, train, test)


def _load(spec: Spec, train: Any, population: Any, test: Any) -> tuple[TrainingData, JobDates | None, CountedTables]:
    spec = spec.resolve(has_population=population is not None, has_test=test is not None)
    with counted_tables(spec.weight, as_frame(train), *_frames(spec, train, population, test)) as tables:
        data = load_tables(spec, tables.train, tables.population, train.rules if isinstance(train, Table) else None)
        if tables.test is not None:
            prepare_test(data, tables.test)  # so that a bad test set is refused before the fit
        return data, read_job_dates(data, tables.population, tables.test), tables


def _evaluate(
    solved: SolvedPlan, risk: RiskMap, test: Predictions | None, holdout: Predictions | None, its_risk: RiskMap | None
) -> Evaluation:
    """The holdout was decided by another fit, which has `its_risk`."""
    data = solved.plan.data
    sets = {
        "train": solved.train,
        "weighted_train": solved.weighted_train,
        "population": solved.population,
        "test": test,
    }
    measure = partial(
        measure_block, groups=data.groups, criterion=CRITERIA[data.spec.criterion], confidence=data.spec.confidence
    )
    return Evaluation(
        **{name: measure(each, risk=risk) for name, each in sets.items() if each},
        holdout=measure(holdout, risk=its_risk) if holdout else None,
    )


def _sample_bias(plan: Plan) -> SampleBias:
    data, cells, columns = plan.data, plan.cells, []
    if cells.error:
        strata = Strata.fit(data.encoder, (data.population or data.train).rows)
        sample, weighted = (
            column_counts(strata, data.groups, data.train, each)
            for each in (data.train.uneven_weights, plan.train_weights)
        )
        population = (
            column_counts(strata, data.groups, data.population, data.population.uneven_weights)
            if data.population
            else weighted
        )
        for name, counts in population.items():
            after = psi(counts, weighted[name]) if data.population else None
            columns.append(ColumnShift(name=name, psi=psi(counts, sample[name]), weighted_psi=after))
    return SampleBias(
        effective_sample_size=effective_size(plan.train_weights),
        unsupported_share=cells.unsupported_share,
        columns=ranked(columns),
    )


def _data_summary(data: TrainingData, weightless_rows: dict[str, int]) -> DataSummary:
    encoder, filled = data.encoder, np.bincount(data.train.rows.slots.ravel(), minlength=data.encoder.width)
    missing = {name: int(filled[encoder.missing_slot(place)]) for place, name in enumerate(encoder.names)}
    return DataSummary(
        label=data.spec.label,
        positive_label=data.label_values.classes[1],
        protected=data.groups.columns,
        features=encoder.names,
        left_out=data.left_out,
        unlabelled_rows=len(data.frame) - len(data.train),
        pending_rows=data.pending_rows,
        weightless_rows=weightless_rows,
        missing={name: count for name, count in missing.items() if count},
    )
