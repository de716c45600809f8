"""From tables to a model with its verdict and certificate. Estimators stop here; a job goes on to a report."""

import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from fairshift.evaluation.drift import score_distribution
from fairshift.evaluation.recognition import population_is_sample, sketch_training
from fairshift.evaluation.verdict import Finding, judge
from fairshift.evidence.pooling import stored_rules
from fairshift.evidence.samples import TrainingData, digest
from fairshift.evidence.weights import counted_tables
from fairshift.features.trends import monotone_places
from fairshift.model import Model
from fairshift.numerics.arrays import Bools, Ints
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.paper import fit_paper
from fairshift.policy.cell_warnings import CellChecker
from fairshift.policy.file import ModelDocument
from fairshift.policy.sketch import Profile, TrainingSketch
from fairshift.report import Caution, CellWeight, Importance, Provenance, SolverSummary, Verdict
from fairshift.reporting import cautions
from fairshift.reporting.directions import about_categories, about_effects
from fairshift.reporting.hollow import about_hollow_model
from fairshift.reporting.recognition import POPULATION_IS_SAMPLE, POPULATION_LIKE_SAMPLE
from fairshift.reporting.verdict import assumption_of, out_of_reach, state_verdict
from fairshift.selection.cells import Cells
from fairshift.spec import Spec
from fairshift.training.drivers import effects_of
from fairshift.training.frontier import certifier, frontier, rho_frontier
from fairshift.training.plan import Plan, load_tables, make_plan
from fairshift.training.predictions import SolvedPlan
from fairshift.training.risk import fit_risk

Progress = Callable[[str, float], None]
"""Told each stage as it starts, with about the share of a job's time that has passed."""


@dataclass(frozen=True, kw_only=True)
class Fitted:
    model: Model
    solved: SolvedPlan
    solver: SolverSummary
    finding: Finding

    @property
    def origins(self) -> Ints:
        """Each labelled row's place among the training table's rows whose weight is not 0."""
        return self.solved.plan.data.origins

    @property
    def labels(self) -> Bools:
        """Whether each of those rows is favourable."""
        return np.equal(self.solved.plan.data.train.labels, 1)


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads change the order of sums, and with it the model. One keeps it the same on any number of cores."""
    with _thread_pools().limit(limits=1):
        yield


def fit_tables(
    spec: Spec,
    frame: pl.DataFrame,
    population: pl.DataFrame | None = None,
    *,
    doubts: Sequence[Caution] = (),
    input_order: list[str] | None = None,
) -> Fitted:
    """A model without its report. `doubts` are warnings that also keep the verdict from claiming fairness."""
    spec = spec.resolve(has_population=population is not None, has_test=False)
    with counted_tables(spec.weight, frame, population, None) as tables:
        data, population = load_tables(spec, tables.train, tables.population, None), tables.population
    with one_thread():
        return fit(replace(data, doubts=list(doubts)), population, lambda stage, fraction: None, input_order)


def fit(
    data: TrainingData, population: pl.DataFrame | None, progress: Progress, input_order: list[str] | None = None
) -> Fitted:
    started = time.perf_counter()
    progress("weighting", 0.1)
    return fit_plan(make_plan(data, population), progress, started, input_order)


def fit_plan(plan: Plan, progress: Progress, started: float, input_order: list[str] | None = None) -> Fitted:
    """`started` is the performance counter from before the plan was made."""
    progress("solving", 0.2)
    solved, data, spec = solve_plan(plan), plan.data, plan.data.spec
    result, average = solved.solution.result, solved.average
    solver = SolverSummary(
        converged=result.converged,
        feasible=result.feasible,
        iterations=result.iterations,
        seconds=time.perf_counter() - started,
    )
    progress("certifying", 0.4)
    weights = plan.train_weights if plan.cells.error else None
    profile = Profile.of(
        data.encoder,
        *(
            (data.population.rows, data.population.uneven_weights)
            if data.population
            else (data.train.rows, plan.train_weights)
        ),
    )
    by_importance = np.argsort(-average.importances, kind="stable").tolist()
    sketch = sketch_training(data, profile.strata(data.encoder), weights, by_importance)
    finding, verdict, warnings = _judge(solved, sketch)
    certificate = certifier(solved).certificate(solved.in_loss)
    if spec.frontier:
        progress("frontier", 0.45)
    document = ModelDocument(
        algorithm=spec.algorithm,
        learner=spec.learner,
        criterion=spec.criterion,
        label=spec.label,
        classes=data.label_values.classes,
        label_values=data.label_values,
        protected=data.groups.columns,
        groups=data.groups.values(),
        columns=data.encoder.columns,
        rules=stored_rules(data),
        input_order=input_order,
        scorer=solved.solution.predictor.model_dump(),
        cut_off=result.cut_off,
        monotone=[data.encoder.names[place] for place in monotone_places(data.encoder, plan.problem.monotone)],
        average_margin=average.margin,
        average_contributions=average.contributions.tolist(),
        approved_contributions=average.among_approved.tolist(),
        importances=[
            Importance(name=data.encoder.names[place], importance=average.importances[place]) for place in by_importance
        ],
        profile=profile,
        sketch=sketch,
        cells=_cell_weights(solved.solution.cells or plan.cells),
        verdict=verdict,
        certificate=certificate,
        frontier=frontier(solved) if spec.frontier else None,
        rho_frontier=rho_frontier(solved) if spec.frontier and spec.algorithm == "rflearn2" else None,
        warnings=warnings,
        provenance=_provenance(data),
        score_distribution=score_distribution(solved.best_known),
        risk=fit_risk(solved),
        reason_codes=spec.reason_codes,
    )
    return Fitted(model=Model(document), solved=solved, solver=solver, finding=finding)


def solve_plan(plan: Plan, warm: SolvedPlan | None = None) -> SolvedPlan:
    if plan.data.spec.algorithm.startswith("paper:"):
        return SolvedPlan(plan=plan, solution=fit_paper(plan.data))
    return SolvedPlan.solve(plan, warm)


def _judge(solved: SolvedPlan, sketch: TrainingSketch) -> tuple[Finding, Verdict, list[Caution]]:
    plan, data, constraint = solved.plan, solved.plan.data, solved.plan.constraint
    is_sample, result, rate = (
        population_is_sample(data, sketch),
        solved.solution.result,
        solved.best_known.selection_rate,
    )
    doubts = [*data.doubts, *[POPULATION_IS_SAMPLE] * is_sample, *about_hollow_model(data, rate)]
    finding = judge(solved.judged, constraint, plan.basis, data.spec.confidence, doubted=bool(doubts))
    verdict = state_verdict(
        finding, data.groups, assumption=assumption_of(data, plan.basis, len(plan.cells)), doubts=doubts
    )
    if verdict.status == "not_met" and not result.feasible and (wanted := data.spec.selection_rate) is not None:
        verdict = verdict.model_copy(update={"summary": f"{verdict.summary} {out_of_reach(wanted)}"})
    tables = {
        "training rows": data.train.attributes,
        "population rows": None if data.population is None else data.population.attributes,
    }
    warnings = [
        *doubts,
        *cautions.about_finding(finding, data.groups),
        *cautions.about_unknown_groups(data.groups, tables),
        *cautions.about_fit(data, result, rate),
        *cautions.about_overlap(plan.cells, inferred=plan.outcomes is not None),
        *about_effects(effects_of(solved), data.spec),
        *about_categories(plan.matched_pairs.reversed_categories(solved.solution.predictor), data.spec),
        *cautions.about_inputs(data),
        *data.cautions,
    ]
    if data.population is not None:
        about_cells = CellChecker(data.encoder, neutral=True).warnings(data.population.rows, " of the population")
        # The range was taken from these rows too, so only wild values and the very ends lie outside it.
        warnings += [each for each in about_cells if each.code != "out_of_range"]
        alike = all(column.population is None for column in sketch.columns) and data.old_decisions is None
        warnings += [POPULATION_LIKE_SAMPLE] * (alike and not is_sample and verdict.status in ("met", "conditional"))
    return finding, verdict, warnings


def _provenance(data: TrainingData) -> Provenance:
    samples, values = {"train": data.train, "population": data.population}, data.label_values
    spec = data.spec.as_applied()
    spec["positive_label"] = values.favourable if len(values.favourable) > 1 else values.favourable[0]
    del spec["test_is_population"]  # the model does not depend on the test set
    return Provenance(
        data_hashes={name: digest(sample) for name, sample in samples.items() if sample is not None},
        spec=spec,
        versions=dict(_versions()),
    )


def _cell_weights(cells: Cells) -> list[CellWeight]:
    weight, low, high = (
        np.where(cells.rows < LEAST_ROWS, np.array(None), each) for each in (cells.weight, cells.low, cells.high)
    )
    return [
        CellWeight(cell=k, description=text, rows=int(cells.rows[k]), weight=weight[k], low=low[k], high=high[k])
        for k, text in enumerate(cells.descriptions)
    ]


@cache
def _versions() -> dict[str, str]:
    packages = "fairshift", "numpy", "scipy", "scikit-learn", "polars", "lightgbm"
    return {name: version(name) for name in packages} | {"python": platform.python_version()}


@cache
def _thread_pools() -> ThreadpoolController:
    """NumPy's and SciPy's. A library that is loaded later has to be limited where it is used."""
    return ThreadpoolController()
