import numpy as np
import polars as pl
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logit

from fairshift import Model
from fairshift.learners.network import AdamNetwork
from fairshift.learners.trees import fit_trees
from fairshift.numerics.logistic import log_loss
from tests.core.support import FEW, LEARNERS, LOANS, approved, gap, margins_of, model_of, planned, trained


@pytest.mark.parametrize("learner", LEARNERS)
def test_it_is_fair_on_new_applicants_where_fair_on_train_is_not(learner):
    report = trained(learner).report
    assert report.verdict.status == "met"
    assert gap(approved(trained(learner).model, LOANS.test), LOANS.test["sex"]) == pytest.approx(
        report.test.risk_difference
    )
    assert report.test.risk_difference < 0.06 < 0.1 < report.baselines.fair_on_train.test.risk_difference
    assert report.test.accuracy > 0.69


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_row_scores_the_same_to_the_bit_however_it_is_sent(learner):
    model, rows = trained(learner).model, LOANS.test.head(300).with_columns(pl.col("age").shift(1))
    scores = model.score(rows).scores
    assert Model.from_bytes(model.to_bytes()).score(rows.reverse().drop("sex", "repaid")).scores == scores[::-1]
    assert model.score_records(rows.to_dicts()).scores == scores
    assert [model.score_records([record]).scores[0] for record in rows.to_dicts()] == scores


@pytest.mark.parametrize("learner", LEARNERS)
def test_reasons_add_up_to_the_log_odds_and_are_ranked(learner):
    scored = trained(learner).model.score(LOANS.population.head(400), explain=True)
    moves = np.array([[reason.contribution for reason in each.contributions] for each in scored.reasons])
    assert moves.sum(1) + scored.reasons[0].baseline == pytest.approx(logit(scored.scores), abs=1e-9)
    assert (np.diff(moves, axis=1) >= 0).all()
    assert abs(moves.sum(1).mean()) < 0.2  # measured from the average applicant
    indebted = LOANS.test.row(0, named=True) | {"debt_ratio": 0.75, "income": 45_000, "late_payments": 0}
    assert (
        trained(learner).model.score_records([indebted], explain=True).reasons[0].contributions[0].column
        == "debt_ratio"
    )


@pytest.mark.parametrize("learner", ["logistic", "boosted_trees"])
def test_monotone_holds_exactly_even_against_the_data(learner):
    monotone = {"income": "increasing", "late_payments": "increasing", "loan_amount": "decreasing"}
    model = model_of({"learner": learner, "monotone": monotone})
    rows = LOANS.test.head(200)
    for name, direction in monotone.items():
        values = np.linspace(LOANS.test[name].min() - 1, LOANS.test[name].max() + 1, 40)
        steps = np.diff([model.score(rows.with_columns(pl.lit(value).alias(name))).scores for value in values], axis=0)
        assert (steps * (1 if direction == "increasing" else -1) >= 0).all()
        assert name == "late_payments" or steps.any()


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_same_seed_gives_the_same_file(learner):
    assert model_of({"learner": learner}, FEW).to_bytes() == model_of({"learner": learner}, FEW).to_bytes()


def test_stored_trees_give_the_margins_that_the_solver_judged():
    data, plan = planned({"tolerance": 0.01, "monotone": {}}, LOANS.train, None)
    solution = fit_trees(plan.fair_on_train().problem)
    assert solution.result.feasible
    assert 0.005 < gap(margins_of(solution, data.train.rows) > 0, data.train.groups) <= 0.01


def test_trees_know_that_their_own_training_rows_flatter_them():
    _, plan = planned({"unlabelled": "unselected", "declined_odds": 1}, LOANS.applicants, None)
    women, men = plan.constraint.measure.rates(
        plan.problem.population_changes(fit_trees(plan.problem).result.leave_one_out)
    )
    assert 0.003 < men - women < 0.06


def test_the_networks_gradient_agrees_with_finite_differences():
    data, plan = planned({"features": ["age", "housing"]})
    adam, rng = AdamNetwork(plan.problem), np.random.default_rng(0)
    adam.parameters += rng.normal(0, 0.1, adam.parameters.shape)
    inputs, gains = data.train.rows.dense()[:40], rng.normal(size=40)

    def loss(flat):
        *weights, biases, outputs = parameters = flat.reshape(adam.parameters.shape)
        sums = inputs @ np.array(weights) + biases
        margins = sums[:, 0] * outputs[0] + np.maximum(sums[:, 1:], 0) @ outputs[1:]
        return (2 * np.abs(gains) * log_loss(margins, gains > 0)).mean() + (adam.decay * parameters**2).sum() / 2

    expected = approx_fprime(adam.parameters.ravel().copy(), loss, 1e-7).reshape(adam.parameters.shape)
    expected[-1, 0] = 0
    assert adam.gradient(inputs, 2 * np.abs(gains), gains > 0) == pytest.approx(expected, abs=1e-5)
