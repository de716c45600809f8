"""From checked data to a model with its verdict and certificate. Estimators stop here; a job goes on to a report."""

import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

import numpy as np
from threadpoolctl import ThreadpoolController

from fairshift.evaluation import cautions
from fairshift.evaluation.certificate import certify
from fairshift.evaluation.drift import Profile
from fairshift.evaluation.verdict import judge, selection_rate
from fairshift.features.samples import TrainingData, digest
from fairshift.learners import LEARNERS
from fairshift.learners.base import Solution
from fairshift.model import Model
from fairshift.model.file import ModelDocument
from fairshift.numerics.arrays import at_most
from fairshift.report import CellWeight, Importance, Provenance, SolverSummary
from fairshift.training.plan import Plan, make_cells, make_plan
from fairshift.training.predictions import PredictionSets
from fairshift.uncertainty.cells import Cells

Progress = Callable[[str, float], None]
_ROWS_TO_AVERAGE = 2_000


@dataclass(frozen=True)
class Fitted:
    model: Model
    blocks: PredictionSets
    solver: SolverSummary


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads change the order of sums, and with it the model. One keeps it the same on any number of cores."""
    with _thread_pools().limit(limits=1):
        yield


def fit(data: TrainingData, progress: Progress) -> Fitted:
    started, spec = time.perf_counter(), data.spec
    progress("weighting", 0.1)
    plan = make_plan(data, make_cells(data))
    progress("solving", 0.2)
    solution = solve_plan(data, plan)
    solver = SolverSummary(
        converged=solution.fit.converged,
        feasible=solution.fit.feasible,
        iterations=solution.fit.iterations,
        seconds=time.perf_counter() - started,
    )
    progress("certifying", 0.4)
    blocks, cells = PredictionSets(data, plan, solution), plan.problem.cells
    evidence = blocks.evidence()
    verdict = judge(evidence, plan.goal.limit, spec.confidence)
    rows, weights = (data.train.rows, cells.row_weights) if data.population is None else (data.population.rows, None)
    some = at_most(np.arange(len(rows)), _ROWS_TO_AVERAGE, np.random.default_rng(spec.seed))
    sampled, sampled_weights = rows.take(some), None if weights is None else weights[some]
    contributions = solution.scorer.contributions(sampled, data.encoder)
    average = np.average(contributions, axis=0, weights=sampled_weights)
    sizes = np.average(np.abs(contributions - average), axis=0, weights=sampled_weights)
    document = ModelDocument(
        algorithm=spec.algorithm,
        learner=spec.learner,
        criterion=spec.criterion,
        label=spec.label,
        classes=data.classes,
        protected=data.groups.columns,
        groups=[[str(value) for value in data.groups.describe(group).values()] for group in range(data.groups.count)],
        columns=data.encoder.columns,
        scorer=solution.scorer.model_dump(),
        average_margin=np.average(solution.scorer.margins(sampled), weights=sampled_weights),
        average_contributions=average.tolist(),
        importances=[
            Importance(name=data.encoder.names[place], importance=sizes[place])
            for place in np.argsort(-sizes, kind="stable")
        ],
        profile=Profile.of(data.encoder, rows, weights),
        cells=_cell_weights(solution.cells or cells),
        verdict=verdict,
        certificate=certify(data, cells, blocks.train.decisions),
        warnings=[
            *cautions.about_evidence(evidence, verdict),
            *cautions.about_fit(data, cells, solution.fit, selection_rate(blocks.best_known)),
            *cautions.about_inputs(data),
            *data.cautions,
        ],
        provenance=_provenance(data),
    )
    return Fitted(Model(document), blocks, solver)


def solve_plan(data: TrainingData, plan: Plan) -> Solution:
    if data.spec.algorithm.startswith("paper:"):
        from fairshift.paper import fit_paper

        return fit_paper(data)
    return LEARNERS[data.spec.learner].fit(plan.problem)


def _provenance(data: TrainingData) -> Provenance:
    samples = {"train": data.train, "population": data.population}
    spec = data.spec.as_applied() | {"positive_label": data.classes[1]}
    del spec["test_is_population"]  # the model does not depend on the test set
    return Provenance(
        data_hashes={name: digest(sample) for name, sample in samples.items() if sample is not None},
        spec=spec,
        versions=dict(_versions()),
    )


def _cell_weights(cells: Cells) -> list[CellWeight]:
    return [
        CellWeight(
            cell=k,
            description=text,
            rows=int(cells.rows[k]),
            weight=cells.weight[k],
            low=cells.low[k],
            high=cells.high[k],
        )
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
