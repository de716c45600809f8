import numpy as np
import pytest
from sklearn.linear_model import Ridge

from fairshift.learners.network import fit_network
from fairshift.learners.trees import fit_trees
from fairshift.solver.multipliers import population_influence
from tests.core.support import FEW, LOANS, margins_of, planned


@pytest.mark.parametrize("cost_ratio", [1, 3])
def test_a_rows_influence_is_that_of_a_refit_without_it(cost_ratio):
    data, plan = planned({"cost_ratio": cost_ratio}, FEW.train, LOANS.population[:1_500])
    inputs, groups, price = data.population.rows.dense(), data.population.groups, np.array([[0.05], [-0.05]])
    own = price[groups, 0] / (np.bincount(groups) / len(groups))[groups]
    break_even = cost_ratio / (1 + cost_ratio)

    def margin(row, kept):
        cost = Ridge(alpha=12).fit(inputs[kept], own[kept]).predict(inputs[[row]])[0]
        return np.log((1 - break_even - cost) / (break_even + cost))

    everyone = np.arange(len(own))
    refitted = np.array([margin(row, everyone != row) - margin(row, everyone) for row in range(40)])
    ratios = population_influence(plan.problem, [price])[:40] / refitted
    assert np.median(ratios) == pytest.approx(1, abs=0.1)
    assert (ratios > 0).all()


@pytest.mark.parametrize("fit", [fit_trees, fit_network])
def test_a_flexible_learners_bound_allows_for_the_population_rows_behind_its_weights(fit):
    data, plan = planned({"tolerance": 0.1}, LOANS.train, LOANS.population[:2_000])
    solution = fit(plan.problem)
    decisions, measure = margins_of(solution, data.population.rows) > 0, plan.constraint.measure
    allowed = measure.compare(decisions, solution.result.leave_one_out.population())
    assert measure.compare(decisions).upper(0.05) + 0.002 < allowed.upper(0.05) <= 0.1


def test_a_limit_that_costs_nothing_moves_no_row():
    _, plan = planned(None, FEW.train, FEW.population)
    assert population_influence(plan.problem, [np.zeros((2, 1))]) is None
