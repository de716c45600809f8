from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from fairshift.learners.logistic import fit_linear, linear_model
from fairshift.numerics.arrays import cut_for_rate
from fairshift.solver.objective import AugmentedLagrangian, Objective
from fairshift.solver.smoothing import Smoothing
from tests.core.support import FEW, LOANS, gap, margins_of, planned

WORST = {"guarantee": "worst_case"}


@pytest.mark.parametrize(
    ("options", "population"),
    [
        ({}, FEW.population),
        ({"criterion": "impact_ratio", "cost_ratio": 3}, FEW.population),
        ({"criterion": "equalized_odds", "protected": ["sex", "housing"]}, FEW.population),
        ({"selection_rate": 0.3}, FEW.population),
        ({"selection_rate": 0.3, "criterion": "equal_opportunity"}, FEW.population),
        ({"selection_rate": 0.3}, None),
        (WORST, None),
        (WORST | {"selection_features": ["purpose"], "criterion": "impact_ratio"}, None),
    ],
)
@pytest.mark.parametrize("widening", [1.5, 4])
def test_the_gradient_agrees_with_finite_differences(options, population, widening):
    data, plan = planned(options, population=population)
    problem, rng = plan.problem, np.random.default_rng(0)
    theta = rng.normal(0, 0.3, data.encoder.width + 1)[np.append(~data.encoder.untrained, True)]
    pairs = plan.constraint.pair_count
    # From wider margins, so that at a selection rate the temperature has shrunk, and with the widest the barrier is up.
    smoothing = Smoothing.of(problem, Objective(problem, linear_model(problem)).margins(widening * theta))
    assert (smoothing.first_spread is None) == ("selection_rate" not in options)
    lagrangian = AugmentedLagrangian(
        smoothing=smoothing, penalties=np.full(pairs, 20.0), offsets=rng.uniform(0.1, 0.4, pairs)
    )
    objective = Objective(problem, linear_model(problem), lagrangian)
    assert objective.at(theta).multipliers.any()
    assert objective(theta)[1] == pytest.approx(approx_fprime(theta, lambda t: objective(t)[0], 1e-7), abs=2e-5)


@pytest.mark.parametrize("cost_ratio", [1, 4])
def test_without_a_constraint_it_is_logistic_regression(cost_ratio):
    data, plan = planned({"cost_ratio": cost_ratio}, LOANS.train, LOANS.population)
    rows, labels = data.train.rows, data.train.labels
    weights = np.where(labels, 1, cost_ratio) * 2 / (1 + cost_ratio)
    theirs = LogisticRegression(C=1 / 3, tol=1e-10, max_iter=1000).fit(rows.dense(), labels, sample_weight=weights)
    ours = fit_linear(plan.unconstrained().problem).predictor
    assert np.abs(ours.margins(rows) - theirs.decision_function(rows.dense())).mean() < 0.01


def test_it_ends_feasible_and_close_to_the_bound():
    data, plan = planned(None, LOANS.train, LOANS.population)
    for limit in (0.04, 0.08, 0.12):
        solution = fit_linear(plan.with_constraint(replace(plan.constraint, limit=limit)).problem)
        changes = plan.problem.population_changes(solution.result.leave_one_out)
        bound = plan.constraint.measure.compare(margins_of(solution, data.population.rows) > 0, changes).upper(0.05)
        assert (solution.result.converged, solution.result.feasible) == (True, True)
        assert limit - 0.008 < bound <= limit


def test_a_model_that_is_fair_already_is_left_alone():
    _, plan = planned({"tolerance": 0.9})
    assert fit_linear(plan.problem).result.theta == pytest.approx(
        fit_linear(replace(plan.problem, constraints=[])).result.theta
    )


def test_the_fair_on_train_baseline_sits_just_inside_the_tolerance():
    data, plan = planned({"tolerance": 0.03}, LOANS.train, LOANS.population)
    decisions = margins_of(fit_linear(plan.fair_on_train().problem), data.train.rows) > 0
    assert 0.025 < gap(decisions, data.train.groups) <= 0.03


def test_when_only_the_group_predicts_the_result_is_a_constant_rule():
    copy = (pl.col("sex") == "male").cast(pl.Int8).alias("copy")
    table = LOANS.train.with_columns(
        copy, repaid=pl.when(pl.col("sex") == "male").then(pl.lit("yes")).otherwise(pl.lit("no"))
    )
    data, plan = planned({"features": ["copy"]}, table, LOANS.population.with_columns(copy))
    solution = fit_linear(plan.problem)
    assert solution.result.feasible
    assert (margins_of(solution, data.population.rows) > 0).all()


def test_the_estimated_optimism_is_not_below_the_real_one():
    data, plan = planned({"tolerance": 0.1}, FEW.train, LOANS.population)
    everyone, rng, real, estimated = data.population, np.random.default_rng(0), [], []
    for _ in range(40):
        drawn = rng.integers(len(everyone), size=400)
        _, small = planned({"tolerance": 0.1}, FEW.train, LOANS.population[drawn])
        solution = fit_linear(small.problem)
        decisions = margins_of(solution, everyone.rows) > 0
        real.append(
            np.diff(plan.constraint.measure.rates(decisions) - small.constraint.measure.rates(decisions[drawn]))
        )
        estimated.append(
            np.diff(small.constraint.measure.rates(small.problem.population_changes(solution.result.leave_one_out)))
        )
    assert 0.01 < np.mean(real) < np.mean(estimated) + 0.01 < 0.1


def test_a_cut_does_not_split_equal_margins():
    margins = np.array([3.0, 1.0, 1.0, 1.0, 0.0])
    assert [(margins > cut_for_rate(margins, np.ones(5), rate)).sum() for rate in (0.01, 0.4, 0.6, 0.99)] == [
        0,
        1,
        4,
        5,
    ]
