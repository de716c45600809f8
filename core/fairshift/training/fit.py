"""From tables to a model with its verdict and certificate. Estimators stop here; a job goes on to a report."""

import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl

from fairshift.evaluation.drift import score_distribution
from fairshift.evaluation.recognition import population_is_sample, sketch_training
from fairshift.evaluation.verdict import Finding, judge
from fairshift.evidence.pooling import stored_rules
from fairshift.evidence.tables import Tables
from fairshift.evidence.training_data import TrainingData
from fairshift.features.trends import monotone_places
from fairshift.model import Model
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.policy.cell_warnings import CellChecker
from fairshift.policy.file import ModelDocument
from fairshift.policy.sketch import Profile, TrainingSketch
from fairshift.report import Caution, CellWeight, Importance, Provenance, SolverSummary, Verdict
from fairshift.reporting import cautions
from fairshift.reporting.reservations import qualified
from fairshift.reporting.verdict import assumption_of, blaming_rules, out_of_reach, state_verdict
from fairshift.selection.cells import Cells
from fairshift.spec import Spec
from fairshift.tables import Table
from fairshift.training.ceiling import under_ceiling
from fairshift.training.frontier import certifier, frontier, rho_frontier
from fairshift.training.plan import Plan, load_tables, make_plan
from fairshift.training.predictions import SolvedPlan
from fairshift.training.resources import one_thread
from fairshift.training.risk import fit_look_alike_risk, fit_risk

Progress = Callable[[str, float], None]
"""Told each stage as it starts, with about the share of a job's time that has passed."""


@dataclass(frozen=True, kw_only=True)
class Fitted:
    model: Model
    solved: SolvedPlan
    solver: SolverSummary
    finding: Finding


def fit_tables(
    spec: Spec,
    frame: pl.DataFrame,
    population: pl.DataFrame | None = None,
    *,
    doubts: Sequence[Caution] = (),
    input_order: list[str] | None = None,
) -> Fitted:
    """A model without its report. `doubts` are warnings that also keep the verdict from claiming fairness."""
    given = Tables(train=Table(frame=frame, notes=[]), population=population)
    spec = given.resolve(spec)
    with given.counted(spec) as tables:
        data = load_tables(spec, tables.train.frame, tables.population, None)
    data = replace(data, cautions=[*tables.cautions, *data.cautions], doubts=tuple(doubts))
    with one_thread():
        started = time.perf_counter()
        return fit_plan(under_ceiling(make_plan(data)), lambda stage, fraction: None, started, input_order)


def fit_plan(plan: Plan, progress: Progress, started: float, input_order: list[str] | None = None) -> Fitted:
    """`started` is the performance counter from before the plan was made."""
    progress("solving", 0.2)
    solved, data, spec = SolvedPlan.solve(plan), plan.data, plan.data.spec
    result, average = solved.solution.result, solved.average
    solver = SolverSummary(
        converged=result.converged,
        feasible=result.feasible,
        iterations=result.iterations,
        seconds=time.perf_counter() - started,
    )
    progress("certifying", 0.4)
    weights = plan.train_weights if plan.cells.error else None
    profile = Profile.of(data.encoder, data.applicants.rows, plan.applicant_weights)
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
        risk=(risk := fit_risk(solved)),
        look_alike_risk=fit_look_alike_risk(solved, risk),
        timing=np.clip(data.timing, 0, 1).tolist(),
        bad_loans=np.count_nonzero(data.train.labels == 0),
        reason_codes=spec.reason_codes,
        terms=data.scoring_terms,
        hurdle=plan.problem.hurdle,
    )
    return Fitted(model=Model(document), solved=solved, solver=solver, finding=finding)


def _judge(solved: SolvedPlan, sketch: TrainingSketch) -> tuple[Finding, Verdict, list[Caution]]:
    plan, data, spec = solved.plan, solved.plan.data, solved.plan.data.spec
    result, rate, is_sample = (
        solved.solution.result,
        solved.best_known.selection_rate,
        population_is_sample(data, sketch),
    )
    doubts = [*data.doubts]
    if is_sample:
        doubts.append(Caution.of("population_repeats_training"))
    doubts += cautions.about_hollow_model(data, rate)
    if plan.basis not in ("population", "inferred_outcomes"):
        doubts += cautions.about_unmeasured_rules(data, plan.train_weights)
    finding = judge(solved.judged, plan.constraint, plan.basis, spec.confidence, doubted=bool(doubts))
    assumption = assumption_of(data, plan.basis, len(plan.cells))
    verdict = state_verdict(finding, data.groups, assumption=assumption, doubts=doubts)
    if verdict.status == "not_met" and not result.feasible and spec.selection_rate is not None:
        verdict = verdict.model_copy(update={"summary": f"{verdict.summary} {out_of_reach(spec.selection_rate)}"})
    verdict = blaming_rules(verdict, finding, data.terms)
    tables = {"training rows": data.train, "population rows": data.grouped_population}
    warnings = [
        *doubts,
        *cautions.about_uncovered_groups(finding, data.groups),
        *cautions.about_finding(finding, data.groups),
        *cautions.about_unknown_groups(data.groups, tables),
        *cautions.about_fit(spec, result, rate),
        *cautions.about_overlap(plan.cells, inferred=plan.outcomes is not None, has_lottery=data.has_lottery),
        *cautions.about_effects(
            solved.effects(), plan.matched_pairs.reversed_categories(solved.solution.predictor), spec
        ),
        *cautions.about_inputs(data),
        *data.cautions,
    ]
    if data.population is not None:
        about_cells = CellChecker(data.encoder, neutral=True).warnings(data.population.rows, " of the population")
        # The range was taken from these rows too, so only wild values and the very ends lie outside it.
        warnings += [each for each in about_cells if each.code != "out_of_range"]
        alike = all(column.population is None for column in sketch.columns) and data.old_decisions is None
        if alike and not is_sample and verdict.status in ("met", "conditional"):
            warnings.append(Caution.of("population_like_training"))
    return finding, qualified(verdict, warnings), warnings


def _provenance(data: TrainingData) -> Provenance:
    samples, values = {"train": data.train, "population": data.population}, data.label_values
    spec = data.spec.as_applied()
    spec["positive_label"] = values.favourable if len(values.favourable) > 1 else values.favourable[0]
    del spec["test_is_population"]  # the model does not depend on the test set
    return Provenance(
        data_hashes={name: sample.digest() for name, sample in samples.items() if sample is not None},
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
