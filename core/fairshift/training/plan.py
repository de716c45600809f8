"""RFLearn1 and RFLearn2: which uncertainty set each uses, and where each measures fairness."""

from dataclasses import dataclass, replace

import numpy as np

from fairshift.errors import InputError
from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.criteria import CRITERIA
from fairshift.fairness.measures import FairnessMeasure, WorstCaseMeasure
from fairshift.features.overlap import overlap
from fairshift.features.samples import Sample, TrainingData
from fairshift.report import Basis
from fairshift.solver.problem import LearningProblem
from fairshift.uncertainty.cells import Cells
from fairshift.uncertainty.clusters import cluster_cells, strata_cells
from fairshift.uncertainty.selection import selection_cells
from fairshift.uncertainty.shares import share_cells

# With `guarantee: "estimated"`, the share of the tolerance that is left for the unseen shift.
_HEADROOM = 0.8


@dataclass(frozen=True)
class Plan:
    """A problem to solve, with the evidence that its verdict will rest on."""

    problem: LearningProblem
    goal: FairnessConstraint
    basis: Basis

    @property
    def judged(self) -> Sample:
        """The rows that the goal is measured on."""
        population = self.problem.population
        return population if self.problem.on_population and population is not None else self.problem.train

    def unconstrained(self) -> LearningProblem:
        """A plain model: no weights and no fairness."""
        return replace(self.problem, cells=Cells.certain(len(self.problem.train)), goal=None, on_population=False)

    def fair_on_train(self) -> LearningProblem:
        """What a tool that takes the sample for the population would solve."""
        train, measure = self.problem.train, self.goal.measure
        on_train = FairnessMeasure(measure.criterion, train.groups, measure.group_count, train.labels)
        return replace(self.unconstrained(), goal=FairnessConstraint(on_train, self.goal.limit))


def basis_of(data: TrainingData) -> Basis:
    """What the verdict will rest on."""
    if data.population is not None:
        return (
            "reweighted" if data.population.groups is None or CRITERIA[data.spec.criterion].outcomes else "population"
        )
    if data.spec.population_shares:
        return "shares"
    return "worst_case" if data.spec.guarantee == "worst_case" else "training_only"


def check_method(data: TrainingData) -> None:
    """Refuse now what would otherwise stop the fit."""
    spec = data.spec
    if spec.population_shares or spec.selection_features:
        make_cells(data)
    if (
        spec.algorithm.startswith("paper:")
        and spec.algorithm not in ("paper:lr", "paper:wen")
        and data.groups.count > 2
    ):
        message = f"{spec.algorithm} compares two groups, and there are {data.groups.count}. Use rflearn1 or rflearn2."
        raise InputError("too_many_groups", message, field="protected")


def make_cells(data: TrainingData) -> Cells:
    if data.population is not None:
        return selection_cells(data, data.population, fine=basis_of(data) == "reweighted")
    if data.spec.population_shares:
        return share_cells(data)
    return strata_cells(data) if data.spec.selection_features else cluster_cells(data)


def make_plan(data: TrainingData, cells: Cells) -> Plan:
    spec, train, population = data.spec, data.train, data.population
    criterion, basis = CRITERIA[spec.criterion], basis_of(data)
    if basis == "population" and population is not None and population.groups is not None:
        measure = FairnessMeasure(criterion, population.groups, data.groups.count)
    else:
        measure = FairnessMeasure(
            criterion, train.groups, data.groups.count, train.labels, cells.row_weights, cells.error
        )
    if basis == "worst_case":
        measure = WorstCaseMeasure(measure, cells.index, spec.rho, shared=cells.shared)
    limit = criterion.limit(spec.tolerance, spec.min_ratio)
    goal = (
        FairnessConstraint(measure, limit, None, _HEADROOM)
        if basis == "training_only"
        else FairnessConstraint(measure, limit, spec.confidence)
    )

    monotone = np.zeros(data.encoder.width, np.int64)
    for name, direction in spec.monotone.items():
        monotone[data.encoder.starts[data.encoder.names.index(name)]] = 1 if direction == "increasing" else -1
    shared_rows = 0.0 if population is None else 1.0 if data.holds_everyone else overlap(train.rows, population.rows)
    problem = LearningProblem(
        train,
        cells,
        monotone,
        goal,
        population,
        basis == "population",
        shared_rows,
        spec.cost_ratio,
        spec.selection_rate,
        spec.seed,
    )
    return Plan(problem, goal, basis)
