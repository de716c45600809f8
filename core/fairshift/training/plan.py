"""RFLearn1 and RFLearn2: what each puts in the loss, and where each measures fairness."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evaluation.effects import MatchedPairs
from fairshift.evaluation.performance import OffPolicyEvaluator
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.mismatch import LEAST_POPULATION_COVERED, unlike_population
from fairshift.evidence.pooling import imputed
from fairshift.evidence.prepare import prepare
from fairshift.evidence.terms import check_terms, read_terms
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.measures import FairnessMeasure
from fairshift.fairness.worst_case import WorstCaseMeasure
from fairshift.features.trends import held_shapes, held_signs
from fairshift.numerics.arrays import Floats, at_most, cross, effective_size, first_rows
from fairshift.numerics.logistic import fit_logistic, sigmoid
from fairshift.reject_inference.knock_outs import infer_rules
from fairshift.reject_inference.lottery import refuse_chosen_approvals
from fairshift.reject_inference.old_score import weigh_old_score
from fairshift.reject_inference.open_loans import project_open_loans
from fairshift.reject_inference.outcomes import InferredOutcomes, infer_outcomes
from fairshift.report import Basis
from fairshift.selection.cells import Cells
from fairshift.selection.clusters import cluster_cells, strata_cells
from fairshift.selection.population import selection_cells
from fairshift.selection.shares import share_cells
from fairshift.solver.problem import LearningProblem
from fairshift.solver.profit import choose_hurdle
from fairshift.spec import Spec
from fairshift.tables import CellRules

# Weights cannot reach applicants who resemble no training row, and a model would meet the limit by approving them
# unseen. Beyond a tolerance's worth of those, or where the weights leave less than this share of the rows' worth, the
# outcomes are inferred instead.
_MOST_UNSUPPORTED, _LEAST_EFFECTIVE_SHARE = 0.05, 0.1
# Where the population rows do not hold the training rows, a model is fitted to them alone, so they must be enough.
_LEAST_ROWS_TO_INFER = 1_000
# With fewer training rows for each slot, a selection score can separate any two samples.
_ROWS_PER_SLOT = 20
# The outcome model of `good_share` only corrects a mean, for which these rows and the usual ridge are ample.
_ROWS_TO_FIT = 20_000
# The paper's other algorithms compare exactly two groups.
_BLIND_TO_GROUPS = "paper:lr", "paper:wen"


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A problem to solve, with what its verdict will rest on."""

    data: TrainingData
    cells: Cells
    """The selection weights of the training rows, whether or not the loss uses them."""
    outcomes: InferredOutcomes | None
    """Given exactly when the loss is over the population rows, with inferred labels."""
    life_outcomes: InferredOutcomes | None = None
    """The same over the loans' whole lives, where the loss needed those."""
    problem: LearningProblem
    constraint: FairnessConstraint
    """What the model is judged by, whether or not the problem enforces it."""
    basis: Basis
    good_share: Callable[[], float]
    """Of the population. It is worked out once, for the model and its baselines."""
    is_baseline: bool = False
    """A baseline is fitted by the spec's learner, whatever its algorithm."""

    @cached_property
    def train_weights(self) -> Floats:
        """What makes the training rows stand for the population: their sampling times their selection weights."""
        return self.data.train.relative_weights * self.cells.row_weights

    @cached_property
    def matched_pairs(self) -> MatchedPairs:
        """Drawn from the population, as far as it is known."""
        return MatchedPairs.draw(self.data.encoder, self.data.trends, self.data.applicants.rows, self.applicant_weights)

    @property
    def applicant_weights(self) -> Floats:
        """What makes the data's `applicants` stand for the population."""
        return self.data.population.relative_weights if self.data.population else self.train_weights

    @cached_property
    def _loans(self) -> Evidence:
        """As a learner gets them. That may be a copy, which the model and its baselines share."""
        return self.problem.train if self.outcomes is None else imputed(self.data.train, self.data.encoder)

    def evaluator(self, test: Evidence | None = None) -> OffPolicyEvaluator:
        """Where the loss did not need the outcome model, this fits it."""
        outcomes = self.outcomes or infer_outcomes(self.data, self.cells)
        return OffPolicyEvaluator(outcomes=outcomes, cells=self.cells, confidence=self.data.spec.confidence, test=test)

    def money_evaluator(self, evaluator: OffPolicyEvaluator) -> OffPolicyEvaluator:
        """The same over the loans' whole lives. A test set can speak only if it is of those, and has the money."""
        test = evaluator.test
        if test is not None and (test.rows.money is None or self.data.spec.horizon is not None):
            evaluator = replace(evaluator, test=None)
        if self.data.train.life_labels is None:
            return evaluator
        return replace(evaluator, outcomes=self.life_outcomes or infer_outcomes(self.data.lifelong, self.cells))

    def without_limit(self) -> "Plan":
        return replace(self, problem=replace(self.problem, constraints=[]))

    def with_constraint(self, constraint: FairnessConstraint) -> "Plan":
        return replace(self, constraint=constraint, problem=replace(self.problem, constraints=[constraint]))

    def unconstrained(self) -> "Plan":
        """A plain model on the training rows: no selection weights, no inferred outcomes and no fairness."""
        data = self.data
        problem = replace(
            self.problem,
            train=self._loans,
            cells=Cells.certain(len(data.train)),
            constraints=[],
            population=data.population,
            shared_rows=data.shared_rows,
        )
        return replace(self, outcomes=None, problem=problem, is_baseline=True)

    def fair_on_train(self) -> "Plan":
        """What a tool that takes the sample for the population would solve."""
        train, own = self.data.train, self.constraint
        measure = FairnessMeasure(
            own.measure.criterion, self.data.groups.membership(train), labels=train.labels, weights=train.uneven_weights
        )
        return self.unconstrained().with_constraint(
            replace(own, measure=measure, target="these_rows", train_measure=None)
        )

    def certified_cells(self) -> Cells:
        """The cells, over the rows of the loss, whose weights the certificate doubts."""
        if self.outcomes is None or self.cells.population_index is None:
            return self.cells
        index = cross([self.cells.population_index])
        names = [*self.cells.descriptions, "in no cell"]
        descriptions = [names[cell] for cell in self.cells.population_index[first_rows(index)]]
        return Cells.around_one(self.cells.kind, index, 0.0, descriptions)


def load_tables(
    spec: Spec, frame: pl.DataFrame, population: pl.DataFrame | None, rules: CellRules | None
) -> TrainingData:
    """Encode the tables under a resolved spec, and refuse now what would otherwise stop the fit."""
    data = _completed(prepare(spec, frame, population, rules, learn_from_everyone=asks_for_inference(spec)))
    if spec.population_shares or spec.selection_features:
        make_cells(data)
    if spec.algorithm.startswith("paper:") and spec.algorithm not in _BLIND_TO_GROUPS and data.groups.count > 2:
        raise InputError(
            "too_many_groups.for_paper", field="protected", algorithm=spec.algorithm, groups=data.groups.count
        )
    if asks_for_inference(spec) and not data.applicants.has_groups:
        raise InputError("invalid_spec.odds_without_groups", field="declined_odds")
    for field in "random_approval", "approval_chance":
        if column := getattr(data.spec, field):
            refuse_chosen_approvals(data.applicants, data.encoder, field, column)
    return data


def make_plan(data: TrainingData) -> Plan:
    cells, population = make_cells(data), data.population_file
    can_tell = len(data.train) >= _ROWS_PER_SLOT * data.encoder.width
    if population is not None and can_tell and (cells.unsupported_share or 0) > 1 - LEAST_POPULATION_COVERED:
        raise unlike_population(f"{cells.unsupported_share:.1%} of its rows lie beyond all of them")
    inferring = _infers_outcomes(data, cells)
    if inferring != asks_for_inference(data.spec):
        encoded = prepare(data.spec, data.frame, population, data.rules, learn_from_everyone=inferring)
        data = replace(_completed(encoded), doubts=data.doubts)
    return plan_with(data, cells, inferring=inferring)


def make_cells(data: TrainingData) -> Cells:
    if data.population is not None:
        rests_on_weights = data.basis == "reweighted" and not asks_for_inference(data.spec)
        return selection_cells(data, data.population, fine=rests_on_weights)
    if data.spec.population_shares:
        return share_cells(data)
    return strata_cells(data) if data.spec.selection_features else cluster_cells(data)


def plan_with(data: TrainingData, cells: Cells, *, inferring: bool) -> Plan:
    spec, train, population, groups = data.spec, data.train, data.population, data.groups
    criterion, basis, outcomes, life_outcomes, train_measure = spec.fairness, data.basis, None, None, None
    weights = train.relative_weights * cells.row_weights
    if inferring:
        outcomes = infer_outcomes(data, cells, with_groups=bool(criterion.outcomes))
        if spec.objective == "profit" and train.life_labels is not None:
            life_outcomes = infer_outcomes(data.lifelong, cells)
        train = replace(
            data.applicants, labels=outcomes.labels(), life_labels=life_outcomes.labels() if life_outcomes else None
        )
        measure = FairnessMeasure(
            criterion,
            groups.membership(train),
            labels=train.labels,
            weights=train.uneven_weights,
            label_variance=outcomes.label_variance,
        )
        basis = "inferred_outcomes" if criterion.outcomes else "population"
    elif basis == "population" and population is not None:
        measure = FairnessMeasure(criterion, groups.membership(population), weights=population.uneven_weights)
        train_measure = FairnessMeasure(criterion, groups.membership(train), weights=weights)
    else:
        measure = FairnessMeasure(
            criterion, groups.membership(train), labels=train.labels, weights=weights, weight_error=cells.error
        )
    constraint = FairnessConstraint(
        measure=WorstCaseMeasure(measure, cells.index, spec.rho, shared=cells.shared)
        if basis == "worst_case"
        else measure,
        limit=spec.limit,
        # Bonferroni's rule, over the models that this one may be picked from.
        confidence=1 - (1 - spec.confidence) / spec.chosen_among if spec.chosen_among > 1 else spec.confidence,
        target="headroom" if basis == "training_only" else "bound",
        train_measure=train_measure,
    )
    problem = LearningProblem(
        train=imputed(train, data.encoder),
        cells=Cells.certain(len(train)) if outcomes else cells,
        monotone=held_signs(data.encoder, spec, data.trends),
        held_shapes=held_shapes(data.encoder, spec, data.trends),
        constraints=[constraint] if spec.constrain else [],
        population=None if outcomes else population,
        shared_rows=None if outcomes else data.shared_rows,
        cost_ratio=spec.cost_ratio,
        selection_rate=spec.selection_rate,
        encoder=data.encoder,
        points=spec.points,
        seed=spec.seed,
    )
    if spec.objective == "profit":
        problem = replace(problem, hurdle=choose_hurdle(problem))
    good_share = cache(partial(_good_share, data, weights))
    return Plan(
        data=data,
        cells=cells,
        outcomes=outcomes,
        life_outcomes=life_outcomes,
        problem=problem,
        constraint=constraint,
        basis=basis,
        good_share=good_share,
    )


def _good_share(data: TrainingData, weights: Floats) -> float:
    """Doubly robustly. Selection weights are smoothed, so alone they leave some of the selection."""
    train, population = data.train, data.applicants
    some = train.take(at_most(np.arange(len(train)), _ROWS_TO_FIT, np.random.default_rng(data.spec.seed)))
    fit = fit_logistic(some.rows.matrix, some.labels, weights=some.uneven_weights)
    everyone, own = (sigmoid(fit.margins(each.rows.matrix)) for each in (population, train))
    return float(
        np.average(everyone, weights=population.uneven_weights) + np.average(train.labels - own, weights=weights)
    )


def _completed(data: TrainingData) -> TrainingData:
    return infer_rules(weigh_old_score(project_open_loans(check_terms(read_terms(data)))))


def asks_for_inference(spec: Spec) -> bool:
    """Odds that are left for the old score to settle will be above 1."""
    is_open = spec.declined_odds is None and spec.incumbent_score is not None and spec.unlabelled == "unselected"
    return bool(spec.random_approval or spec.approval_chance) or is_open or (spec.declined_odds or 1) > 1


def _infers_outcomes(data: TrainingData, cells: Cells) -> bool:
    if data.spec.algorithm != "rflearn1" or data.grouped_population is None:
        return False
    poor_overlap = (cells.unsupported_share or 0) - cells.unsupported_by_chance > _MOST_UNSUPPORTED
    poor_overlap |= effective_size(cells.row_weights) < _LEAST_EFFECTIVE_SHARE * len(data.train)
    if data.old_decisions is None:
        return poor_overlap and len(data.applicants) >= _LEAST_ROWS_TO_INFER
    return poor_overlap or asks_for_inference(data.spec)
