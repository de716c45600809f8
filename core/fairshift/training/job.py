"""A whole job: from tables and a spec to a model and its report."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import starmap, zip_longest
from typing import Any

import numpy as np

from fairshift.evaluation.comparisons import compare_groups
from fairshift.evaluation.drift import column_counts, psi, score_distribution
from fairshift.evaluation.metrics import Predictions, measure_block
from fairshift.evaluation.performance import OffPolicyEvaluator
from fairshift.evaluation.periods import measure_periods
from fairshift.evaluation.rules import rule_effects
from fairshift.evidence.prepare import prepare_test
from fairshift.evidence.tables import Tables
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.worst_case import nominal_of
from fairshift.features.strata import Strata
from fairshift.model import Model
from fairshift.numerics.arrays import effective_size
from fairshift.policy.risk import RiskMap
from fairshift.report import Baselines, Caution, ColumnShift, DataSummary, Evaluation, Report, SampleBias, Timeline
from fairshift.report.documents import REPORT_FORMAT
from fairshift.report.lending import GroupChange
from fairshift.reporting.cautions import UNCOVERED_CODES, about_money, about_uncovered_groups
from fairshift.reporting.new_rows import state_timeline
from fairshift.reporting.reservations import qualified
from fairshift.spec import Spec
from fairshift.training.ceiling import under_ceiling
from fairshift.training.deployment import cut_off_table, scorecard_table
from fairshift.training.drivers import gap_sources_of, holding_cost
from fairshift.training.fit import Fitted, Progress, fit_plan
from fairshift.training.forecast import Forecast
from fairshift.training.holdout import Holdout, validate
from fairshift.training.memory import affordable_cores, require_memory
from fairshift.training.plan import Plan, load_tables, make_plan
from fairshift.training.predictions import SolvedPlan
from fairshift.training.resources import one_thread, side_by_side, using_cores
from fairshift.training.risk import fit_risk
from fairshift.training.testing import judge_with_test
from fairshift.wording import say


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
    spec = Spec.parse(spec)
    return load(spec, Tables.of(spec, train, population, test), memory_limit)[0].spec


def load(spec: Spec, given: Tables, memory_limit: int | None = None) -> tuple[TrainingData, Tables]:
    """A job's evidence, and its tables without the rows that count for nothing."""
    spec = given.resolve(spec)
    with given.counted(spec) as tables:
        data = load_tables(spec, tables.train.frame, tables.population, tables.train.rules)
        if tables.test is not None:
            prepare_test(data, tables.test)  # so that a bad test set is refused before the fit
    require_memory(memory_limit, data, tables)
    return data, tables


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
        The job's options. `label` and `protected` are required; docs/reference.md lists the others.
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
    spec = Spec.parse(spec)
    data, tables = load(spec, Tables.of(spec, train, population, test))
    with one_thread(), using_cores(n_jobs), using_cores(affordable_cores(data, tables)):
        started = time.perf_counter()
        progress("weighting", 0.1)
        plan = under_ceiling(make_plan(data))
        wants_holdout = tables.test is None or data.spec.time is not None
        return _report(*_fit_all(plan, wants_holdout, progress, started), tables, progress)


def _fit_all(
    plan: Plan, wants_holdout: bool, progress: Progress, started: float
) -> tuple[Fitted, list[SolvedPlan], Holdout, OffPolicyEvaluator]:
    """The model, its two baselines, the holdout and the outcome model. None needs another."""

    def baseline(own: Plan) -> SolvedPlan:
        solved = SolvedPlan.solve(own)
        _ = solved.model_margins  # takes further fits, which it keeps
        return solved

    main = cache(partial(fit_plan, plan, progress, started))
    if plan.data.spec.frontier:
        main()  # its own refits keep every core busy
    tasks: list[Callable[[], Any]] = [
        main,
        partial(baseline, plan.fair_on_train()),
        partial(baseline, plan.unconstrained()),
        partial(validate, plan) if wants_holdout else Holdout,
        plan.evaluator,
    ]
    results = side_by_side(tasks)
    fitted = next(results)
    progress("baselines", 0.6)
    naive, plain = next(results), next(results)
    progress("evaluating", 0.7)
    holdout, evaluator = results
    return fitted, [plain, naive], holdout, evaluator


def _report(
    fitted: Fitted,
    baselines: list[SolvedPlan],
    holdout: Holdout,
    evaluator: OffPolicyEvaluator,
    tables: Tables,
    progress: Progress,
) -> Trained:
    solved, plan, data, spec = fitted.solved, fitted.solved.plan, fitted.solved.plan.data, fitted.solved.plan.data.spec
    test, about_test = (None, []) if tables.test is None else prepare_test(data, tables.test)
    models, plain = [solved, *baselines], baselines[0]
    on_test = [each.test(test) if test else None for each in models]
    judged = judge_with_test(fitted, on_test[0])
    model, finding, of_model = fitted.model, judged.finding, fitted.model.document.warnings
    if finding is not fitted.finding:
        others = [each for each in of_model if each.code not in UNCOVERED_CODES]
        of_model = [*about_uncovered_groups(finding, data.groups), *others]
    risks = [model.document.risk, *map(fit_risk, baselines)]
    own, unconstrained, naive = starmap(_evaluate, zip_longest(models, risks, on_test, holdout.predictions))

    progress("reporting", 0.9)
    forecast = Forecast(solved, replace(evaluator, test=test if judged.test_is_population else None))
    _ = forecast.of_money  # two of the sections need it, and it takes a fit
    sections: dict[str, Callable[[], Any]] = {
        "performance": partial(forecast.performance, *baselines),
        "cut_offs": partial(cut_off_table, model, forecast, finding),
        "money": forecast.money,
        "gap_sources": partial(gap_sources_of, solved, plain),
        "sample_bias": partial(_sample_bias, plan),
        "effects": partial(solved.effects, plain),
    }
    found = dict(zip(sections, side_by_side(sections.values()), strict=True))
    timeline, about_periods = _fitted_timeline(solved, holdout)
    test_timeline, about_test_periods = _test_timeline(solved, on_test[0])
    comparisons = compare_groups(finding, data.groups)
    at_old_rate = forecast.against_incumbent(GroupChange.of_all(comparisons, forecast.incumbent, own.population))
    warnings = [
        *forecast.warnings(at_old_rate),
        *(about_money(found["money"]) if found["money"] else ()),
        *tables.cautions,
        *of_model,
        *holding_cost(solved, plain, evaluator.outcomes, found["effects"]),
        *about_test,
        *judged.warnings,
        *holdout.about_fit(solved),
        *about_periods,
        *about_test_periods,
    ]
    # The model file must not go on claiming what the test set has overruled, or keep quiet on what outweighs it.
    final = {"verdict": qualified(judged.verdict, warnings), "warnings": of_model}
    model = Model(model.document.model_copy(update=final))
    used = {
        "data_hashes": model.provenance.data_hashes | ({"test": test.digest()} if test else {}),
        "spec": model.provenance.spec | {"test_is_population": spec.test_is_population},
    }
    report = Report(
        **dict(own),
        **found,
        format_version=REPORT_FORMAT,
        algorithm=spec.algorithm,
        learner=spec.learner,
        criterion=spec.criterion,
        tolerance=plan.constraint.limit,
        verdict=model.verdict,
        comparisons=comparisons,
        book=data.book
        and data.book.model_copy(update={"summary": say("book_summary", book=data.book, has_ends=spec.ended)}),
        rules=rule_effects(
            data.terms,
            data.applicants,
            plan.applicant_weights,
            data.groups,
            solved.decide(finding.predictions.evidence.rows),
            nominal_of(finding.measure),
        )
        if data.terms.rules
        else [],
        bad_rate=forecast.bad_rate,
        swap_set=forecast.swap_set(found["money"]),
        incumbent=forecast.incumbent,
        against_incumbent=at_old_rate,
        baselines=Baselines(unconstrained=unconstrained, fair_on_train=naive),
        certificate=model.certificate,
        frontier=model.document.frontier,
        rho_frontier=model.document.rho_frontier,
        importances=model.document.importances,
        timeline=timeline,
        test_timeline=test_timeline,
        risk=model.risk,
        scorecard=scorecard_table(model, solved),
        data=_data_summary(data, tables.weightless_rows),
        warnings=warnings,
        solver=fitted.solver,
        provenance=model.provenance.model_copy(update=used),
    )
    return Trained(model=model, report=report)


def _evaluate(solved: SolvedPlan, risk: RiskMap, test: Predictions | None, holdout: Predictions | None) -> Evaluation:
    """The holdout was decided by another fit, and has that one's risks."""
    groups, spec = solved.plan.data.groups, solved.plan.data.spec
    sets = {
        "train": solved.train,
        "weighted_train": solved.weighted_train,
        "population": solved.population,
        "test": test,
    }
    sets = {name: each.with_risks(risk) for name, each in sets.items() if each} | {"holdout": holdout}
    return Evaluation(
        **{name: measure_block(each, groups, spec.fairness, spec.confidence) for name, each in sets.items() if each}
    )


def _fitted_timeline(solved: SolvedPlan, holdout: Holdout) -> tuple[Timeline | None, list[Caution]]:
    data, spec, weighted = solved.plan.data, solved.plan.data.spec, solved.weighted_train or solved.train
    if spec.time is None:
        return None, []
    is_dated = data.applicants.days is not None
    decided = solved.best_known if is_dated else weighted
    gap_of_loans = decided is not weighted and data.basis != "population"
    reference, compared = score_distribution(decided), weighted if gap_of_loans else None
    timeline, warnings = state_timeline(
        **measure_periods(decided, solved.train, data.groups, spec, reference, compared),
        rows="training" if decided is weighted else "applicants",
        fitted=True,
        outcomes_are_selection=True,
        holdout_from=holdout.first_date,
        gap_of_loans=gap_of_loans,
        horizon=spec.horizon,
    )
    if not is_dated:
        warnings.append(Caution.of("column_absent.dates", column=spec.time, is_test=False))
    return timeline, warnings


def _test_timeline(solved: SolvedPlan, test: Predictions | None) -> tuple[Timeline | None, list[Caution]]:
    """Test rows that are a selection, as the training rows are, would differ from the population for that reason."""
    groups, spec = solved.plan.data.groups, solved.plan.data.spec
    if test is None or spec.time is None:
        return None, []
    if test.evidence.days is None:
        return None, [Caution.of("column_absent.dates", column=spec.time, is_test=True)]
    reference = score_distribution(solved.best_known if spec.test_is_population else solved.train)
    periods = measure_periods(test, test, groups, spec, reference)
    return state_timeline(
        **periods, rows="test", fitted=False, outcomes_are_selection=not spec.test_is_population, horizon=spec.horizon
    )


def _sample_bias(plan: Plan) -> SampleBias:
    data, cells, columns = plan.data, plan.cells, []
    if cells.error:
        counted = partial(column_counts, Strata.fit(data.encoder, data.applicants.rows), data.groups)
        sample, weighted = counted(data.train, data.train.uneven_weights), counted(data.train, plan.train_weights)
        population = counted(data.applicants, plan.applicant_weights)
        for name, counts in population.items():
            after = psi(counts, weighted[name]) if data.population else None
            columns.append(ColumnShift(name=name, psi=psi(counts, sample[name]), weighted_psi=after))
    return SampleBias(
        effective_sample_size=effective_size(plan.train_weights),
        unsupported_share=cells.unsupported_share,
        columns=sorted(columns, key=lambda shift: -shift.psi),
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
        unlabelled_rows=len(data.frame) - np.count_nonzero(~data.train.is_open),
        pending_rows=data.pending_rows,
        weightless_rows=weightless_rows,
        missing={name: count for name, count in missing.items() if count},
    )
