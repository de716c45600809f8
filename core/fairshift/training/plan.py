"""RFLearn1 and RFLearn2: what each puts in the loss, and where each measures fairness."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl
from scipy import sparse

from fairshift.criteria import CRITERIA
from fairshift.errors import InputError
from fairshift.evaluation.effects import MatchedPairs
from fairshift.evidence.mismatch import LEAST_POPULATION_COVERED, unlike_population
from fairshift.evidence.overlap import placement, shared_rows
from fairshift.evidence.pooling import imputed
from fairshift.evidence.prepare import prepare
from fairshift.evidence.samples import TrainingData
from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.measures import FairnessMeasure
from fairshift.fairness.worst_case import WorstCaseMeasure, nominal_of
from fairshift.features.trends import held_shapes, held_signs
from fairshift.numerics.arrays import Bools, Floats, cross, effective_size, first_rows
from fairshift.reject_inference.lottery import refuse_chosen_approvals
from fairshift.reject_inference.outcomes import InferredOutcomes, infer_outcomes
from fairshift.report import Basis
from fairshift.selection.cells import Cells
from fairshift.selection.clusters import cluster_cells, strata_cells
from fairshift.selection.population import selection_cells
from fairshift.selection.shares import share_cells
from fairshift.solver.problem import LearningProblem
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


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A problem to solve, with what its verdict will rest on."""

    data: TrainingData
    cells: Cells
    """The selection weights of the training rows, whether or not the loss uses them."""
    outcomes: InferredOutcomes | None
    """Given exactly when the loss is over the population rows, with inferred labels."""
    problem: LearningProblem
    constraint: FairnessConstraint
    """What the model is judged by, whether or not the problem enforces it."""
    basis: Basis

    @cached_property
    def train_weights(self) -> Floats:
        """What makes the training rows stand for the population: their sampling times their selection weights."""
        return self.data.train.relative_weights * self.cells.row_weights

    @cached_property
    def matched_pairs(self) -> MatchedPairs:
        """Drawn from the population, as far as it is known."""
        data = self.data
        weights = data.population.relative_weights if data.population else self.train_weights
        return MatchedPairs.draw(data.encoder, data.trends, (data.population or data.train).rows, weights)

    def disparity(self, decisions: Bools) -> float | None:
        """Under the chosen criterion, for decisions on the rows that the verdict rests on."""
        return nominal_of(self.constraint.measure).compare(decisions).disparity()

    def with_constraint(self, constraint: FairnessConstraint) -> "Plan":
        return replace(self, constraint=constraint, problem=replace(self.problem, constraints=[constraint]))

    def unconstrained(self) -> "Plan":
        """A plain model on the training rows: no selection weights, no inferred outcomes and no fairness."""
        data = self.data
        problem = replace(
            self.problem,
            train=imputed(data.train, data.encoder),
            cells=Cells.certain(len(data.train)),
            constraints=[],
            population=data.population,
            shared_rows=self.problem.shared_rows if self.outcomes is None else _shared_rows(data),
        )
        return replace(self, outcomes=None, problem=problem)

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
    data = prepare(spec, frame, population, rules, learn_from_everyone=_asks_for_inference(spec))
    if spec.population_shares or spec.selection_features:
        make_cells(data)
    if (
        spec.algorithm.startswith("paper:")
        and spec.algorithm not in ("paper:lr", "paper:wen")
        and data.groups.count > 2
    ):
        message = f"{spec.algorithm} compares two groups, and there are {data.groups.count}. Use rflearn1 or rflearn2."
        raise InputError("too_many_groups", message, field="protected")
    if _asks_for_inference(spec) and data.population is not None and data.population.groups is None:
        message = "declined_odds needs the protected columns in the population too. Add them, or leave it out."
        raise InputError("invalid_spec", message, field="declined_odds")
    refuse_chosen_approvals(data)
    return data


def make_plan(data: TrainingData, population: pl.DataFrame | None) -> Plan:
    """`population` is the table that `load_tables` was given."""
    cells = make_cells(data)
    can_tell = len(data.train) >= _ROWS_PER_SLOT * data.encoder.width
    if population is not None and can_tell and (cells.unsupported_share or 0) > 1 - LEAST_POPULATION_COVERED:
        raise unlike_population(f"{cells.unsupported_share:.1%} of its rows lie beyond all of them")
    inferring = _infers_outcomes(data, cells)
    if inferring != _asks_for_inference(data.spec):
        encoded = prepare(data.spec, data.frame, population, data.rules, learn_from_everyone=inferring)
        data = replace(encoded, doubts=data.doubts)
    return plan_with(data, cells, inferring=inferring)


def make_cells(data: TrainingData) -> Cells:
    if data.population is not None:
        rests_on_weights = _weighted_basis(data) == "reweighted" and not _asks_for_inference(data.spec)
        return selection_cells(data, data.population, fine=rests_on_weights)
    if data.spec.population_shares:
        return share_cells(data)
    return strata_cells(data) if data.spec.selection_features else cluster_cells(data)


def plan_with(data: TrainingData, cells: Cells, *, inferring: bool) -> Plan:
    spec, train, population, groups = data.spec, data.train, data.population, data.groups
    criterion, basis, outcomes, train_measure = CRITERIA[spec.criterion], _weighted_basis(data), None, None
    weights = train.relative_weights * cells.row_weights
    if inferring and population is not None and population.groups is not None:
        outcomes = infer_outcomes(data, cells, with_groups=bool(criterion.outcomes))
        train = population.labelled(outcomes.labels())
        measure = FairnessMeasure(
            criterion,
            groups.membership(train),
            labels=train.labels,
            weights=train.uneven_weights,
            label_variance=outcomes.label_variance,
        )
        basis = "inferred_outcomes" if criterion.outcomes else "population"
    elif basis == "population" and population is not None and population.groups is not None:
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
        constraints=[constraint] * spec.constrain,
        population=None if outcomes else population,
        shared_rows=None if outcomes else _shared_rows(data),
        cost_ratio=spec.cost_ratio,
        selection_rate=spec.selection_rate,
        encoder=data.encoder,
        points=spec.points,
        seed=spec.seed,
    )
    return Plan(data=data, cells=cells, outcomes=outcomes, problem=problem, constraint=constraint, basis=basis)


def _weighted_basis(data: TrainingData) -> Basis:
    """What the verdict rests on where the loss is over the weighted training rows."""
    if data.population is not None:
        needs_weights = data.population.groups is None or CRITERIA[data.spec.criterion].outcomes
        return "reweighted" if needs_weights else "population"
    if data.spec.population_shares:
        return "shares"
    return "worst_case" if data.spec.guarantee == "worst_case" else "training_only"


def _asks_for_inference(spec: Spec) -> bool:
    return spec.random_approval is not None or (spec.declined_odds or 1) > 1


def _infers_outcomes(data: TrainingData, cells: Cells) -> bool:
    if data.spec.algorithm != "rflearn1" or data.population is None or data.population.groups is None:
        return False
    poor_overlap = (cells.unsupported_share or 0) - cells.unsupported_by_chance > _MOST_UNSUPPORTED
    poor_overlap |= effective_size(cells.row_weights) < _LEAST_EFFECTIVE_SHARE * len(data.train)
    if data.old_decisions is None:
        return poor_overlap and len(data.population) >= _LEAST_ROWS_TO_INFER
    return poor_overlap or _asks_for_inference(data.spec)


def _shared_rows(data: TrainingData) -> sparse.csr_array | None:
    if data.population is None:
        return None
    if data.old_decisions is not None:
        return placement(data.old_decisions.places, len(data.population))
    by_group = data.population.groups is not None
    return shared_rows(*(sample.fingerprints(with_groups=by_group) for sample in (data.train, data.population)))
