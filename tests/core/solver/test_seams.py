"""What the solver can do that no option asks of it yet."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime, linprog
from sklearn.linear_model import LogisticRegression

from fairshift import Model
from fairshift.criteria import CRITERIA, PARITY
from fairshift.evidence.membership import Membership
from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.measures import FairnessMeasure
from fairshift.learners import LEARNERS
from fairshift.learners.logistic import fit_linear, linear_model
from fairshift.selection.cells import Cells
from fairshift.solver.objective import AugmentedLagrangian, Objective
from fairshift.solver.smoothing import Smoothing
from tests.core.support import FEW, LOANS, approved, margins_of, model_of, planned

UNKNOWN = 2


def on_housing(data, table, limit, pairs=None):
    """A constraint on the training rows, of which every third does not know its housing."""
    groups = np.where(np.arange(len(table)) % 3, (table["housing"] == "owns").to_numpy(), UNKNOWN)
    measure = FairnessMeasure(PARITY, Membership.of(groups, 2, pairs))
    return FairnessConstraint(measure=measure, limit=limit, confidence=0.95, target="these_rows"), groups


def rates(decisions, groups):
    return [decisions[groups == group].mean() for group in (0, 1)]


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_constraint_holds_on_its_own_rows_at_its_own_limit(learner):
    data, plan = planned({"tolerance": 0.08, "monotone": {}}, LOANS.train, LOANS.population)
    housing, groups = on_housing(data, LOANS.train, 0.03)
    solution = LEARNERS[learner](replace(plan.problem, constraints=[plan.constraint, housing]))
    renters, owners = rates(margins_of(solution, data.train.rows) > 0, groups)
    women, men = rates(margins_of(solution, data.population.rows) > 0, data.population.groups)
    assert solution.result.feasible
    assert 0.015 < owners - renters <= 0.03
    assert 0.03 < men - women < 0.08


def test_a_pair_that_is_held_one_way_leaves_the_other_way_alone():
    data, plan = planned(None, LOANS.train, LOANS.population)
    free = plan.unconstrained().problem

    def owners_lead(pairs):
        constraint, groups = on_housing(data, LOANS.train, 0.03, pairs)
        solution = fit_linear(replace(free, constraints=[constraint] if pairs else []))
        return np.diff(rates(margins_of(solution, data.train.rows) > 0, groups))[0]

    assert owners_lead([(1, 0)]) <= 0.03 < 0.1 < owners_lead([(0, 1)]) == owners_lead(None)


@pytest.mark.parametrize("rate", [None, 0.3])
def test_the_gradient_holds_for_several_constraints_on_weighted_rows_with_soft_labels(rate):
    data, plan = planned({"selection_rate": rate} if rate else {"cost_ratio": 2})
    rng, rows = np.random.default_rng(0), len(data.train)
    train = replace(data.train, labels=rng.random(rows), weights=rng.gamma(2, size=rows))
    odds = FairnessMeasure(
        CRITERIA["equalized_odds"], Membership.of(train.groups, 2), labels=train.labels, weights=train.weights
    )
    constraints = [plan.constraint, on_housing(data, FEW.train, 0.1, [(1, 0)])[0]]
    constraints.append(FairnessConstraint(measure=odds, limit=0.02, confidence=0.95))
    problem = replace(plan.problem, train=train, constraints=constraints)
    lagrangian = AugmentedLagrangian(
        smoothing=Smoothing(temperature=0.4), penalties=np.full(7, 20.0), offsets=rng.uniform(0.3, 0.5, 7)
    )
    objective = Objective(problem, linear_model(problem), lagrangian)
    theta = rng.normal(0, 0.3, objective.model.design.width)
    assert (objective.at(theta).multipliers > 0).all()
    assert objective(theta)[1] == pytest.approx(approx_fprime(theta, lambda t: objective(t)[0], 1e-7), abs=1e-4)


def test_weights_and_soft_labels_give_scikit_learns_fit_to_each_row_under_both_outcomes():
    data, plan = planned({"cost_ratio": 2}, LOANS.train, LOANS.population)
    rng, rows = np.random.default_rng(0), data.train.rows
    labels, weights = 0.6 * data.train.labels + 0.4 * rng.random(len(rows)), rng.gamma(2, size=len(rows))
    ours = fit_linear(replace(plan.unconstrained().problem, train=replace(data.train, labels=labels, weights=weights)))
    mass = np.tile(weights / weights.mean(), 2) * np.append(labels * 2 / 3, (1 - labels) * 4 / 3)
    theirs = LogisticRegression(C=1 / 3, tol=1e-10, max_iter=1000)
    theirs.fit(np.tile(rows.dense(), (2, 1)), np.repeat([1, 0], len(rows)), sample_weight=mass)
    assert np.abs(margins_of(ours, rows) - theirs.decision_function(rows.dense())).mean() < 0.01


@pytest.mark.parametrize("learner", ["boosted_trees", "mlp"])
def test_a_flexible_learner_follows_sampling_weights_and_soft_labels(learner):
    data, plan = planned(None, FEW.train, FEW.population)
    problem = plan.unconstrained().problem

    def mean_score(**changes):
        solution = LEARNERS[learner](replace(problem, train=replace(data.train, **changes)))
        return np.mean(1 / (1 + np.exp(-margins_of(solution, data.train.rows))))

    assert mean_score(labels=np.where(FEW.train["housing"] == "owns", 0.85, 0.75)) == pytest.approx(0.8, abs=0.02)
    assert mean_score(weights=np.where(data.train.labels, 1.0, 5.0)) < mean_score() - 0.1


def test_the_adversary_counts_sampling_weights_as_an_lp_solver_does():
    rng = np.random.default_rng(0)
    index, losses, sampling = np.arange(60) % 6, rng.random(60), rng.gamma(2, size=60)
    cells, mass = Cells.around_one("strata", index, 0.4, [""] * 6), np.bincount(index, sampling)
    best = linprog(-np.bincount(index, losses * sampling), A_eq=[mass], b_eq=[mass.sum()], bounds=(0.6, 1.4))
    assert cells.worst(losses, sampling) @ (losses * sampling) == pytest.approx(-best.fun)


def test_a_soft_label_puts_a_row_in_both_events():
    measure = FairnessMeasure(
        CRITERIA["equalized_odds"], Membership.of(np.array([0, 0, 1]), 2), labels=np.array([0.75, 0.25, 0.5])
    )
    assert measure.rates(np.array([True, False, True])) == pytest.approx([0.75, 1, 0.25, 1])


# A scorecard keeps its cut-off in points, beside its table.
@pytest.mark.parametrize("learner", [each for each in LEARNERS if each != "scorecard"])
def test_the_cut_off_is_stored_apart_from_the_predictor(learner):
    model = model_of({"learner": learner, "selection_rate": 0.3, "tolerance": 1}, FEW)
    at_zero = Model(model.document.model_copy(update={"cut_off": 0.0}))
    assert model.document.cut_off > 0.3
    assert approved(model, FEW.population).mean() == pytest.approx(0.3, abs=0.002)
    assert approved(at_zero, FEW.population).mean() > 0.45
