import itertools
import json

import numpy as np
import polars as pl
import pytest

from fairshift import train
from fairshift.report import Report
from fairshift.synthetic import loan_applicants
from tests.core.support import FEW, LEARNERS, LOANS, approved, model_of, trained

SHARES = [[{"where": {"sex": "female", "income": {"max": 40_000}}, "share": 0.3}]]
KNOWLEDGE = {
    "population": ({}, FEW.train, FEW.population),
    "one file": ({"unlabelled": "unselected"}, FEW.applicants, None),
    "no groups": ({}, FEW.train, FEW.population.drop("sex", "housing")),
    "shares": ({"population_shares": SHARES}, FEW.train, None),
    "estimated": ({}, FEW.train, None),
    "clusters": ({"guarantee": "worst_case", "rho": 0.1}, FEW.train, None),
    "strata": ({"guarantee": "worst_case", "selection_features": ["purpose"]}, FEW.train, None),
}
CRITERIA = ["demographic_parity", "equal_opportunity", "equalized_odds", "impact_ratio"]
CUT_OFFS = [{}, {"selection_rate": 0.4}, {"cost_ratio": 2}]


# Every input form meets every criterion, and the learners and cut-offs rotate through those pairs.
@pytest.mark.parametrize(("turn", "pair"), list(enumerate(itertools.product(KNOWLEDGE, CRITERIA))), ids=str)
def test_combinations_give_a_full_report(turn, pair):
    (options, table, population), criterion = KNOWLEDGE[pair[0]], pair[1]
    options = options | CUT_OFFS[turn // 3 % 3] | {"criterion": criterion, "learner": LEARNERS[turn % 3]}
    result = train(FEW.spec | options | {"protected": ["sex", "housing"]}, table, population, FEW.test)
    report = result.report
    assert Report.model_validate(json.loads(report.model_dump_json())) == report
    assert report.test.accuracy == pytest.approx(
        (approved(result.model, FEW.test) == (FEW.test["repaid"] == "yes").to_numpy()).mean()
    )
    assert len(report.baselines.fair_on_train.test.groups) == 4
    assert report.verdict.status != "met" or report.verdict.basis == "population"
    assert report.solver.feasible or "constraint_not_met" in [warning.code for warning in report.warnings]


def test_neither_the_test_set_nor_a_population_label_touches_the_model():
    labelled = LOANS.population.with_columns(repaid=pl.lit("never read"))
    assert train(LOANS.spec, LOANS.train, labelled).model.to_bytes() == trained().model.to_bytes()


def test_without_a_test_set_a_separate_fit_gives_the_holdout():
    report = train(LOANS.spec, LOANS.train, LOANS.population).report
    assert report.test is None
    assert trained().report.holdout is None
    for evaluation in (report, report.baselines.unconstrained, report.baselines.fair_on_train):
        assert evaluation.holdout.rows == pytest.approx(0.2 * len(LOANS.train), rel=0.1)
    assert report.holdout.accuracy == pytest.approx(trained().report.test.accuracy, abs=0.05)


def test_weighting_brings_the_sample_nearer_to_the_population():
    bias = trained().report.sample_bias
    assert bias.columns[0].name == "income"
    assert bias.columns[0].weighted_psi < bias.columns[0].psi / 3
    assert 0.5 < bias.effective_sample_size / len(LOANS.train) < 0.95


@pytest.mark.parametrize("learner", LEARNERS)
def test_selection_rate_is_held_on_the_population(learner):
    model = model_of({"selection_rate": 0.3, "learner": learner})
    assert approved(model, LOANS.population).mean() == pytest.approx(0.3, abs=0.001)
    assert model.verdict.status == "met"
    bad = (LOANS.test["repaid"] == "no").to_numpy()
    assert bad[approved(model, LOANS.test)].mean() < trained().report.test.bad_outcome_rate


def test_a_costlier_wrong_approval_approves_fewer():
    report = train(LOANS.spec | {"cost_ratio": 3}, LOANS.train, LOANS.population, LOANS.test).report
    assert report.verdict.status == "met"
    assert report.population.selection_rate < trained().report.population.selection_rate - 0.2


def test_the_frontier_prices_each_step_and_leaves_the_model_alone():
    result = train(LOANS.spec | {"frontier": True}, LOANS.train, LOANS.population, LOANS.test)
    points = {point.tolerance: point for point in result.report.frontier}
    assert result.model.document.scorer == trained().model.document.scorer
    assert all(point.disparity <= tolerance for tolerance, point in points.items())
    assert points[0.05].disparity == result.report.verdict.estimate
    assert points[0.01].accuracy < points[0.1].accuracy < points[0.2].accuracy
    assert result.report.rho_frontier is None


def test_rflearn2_also_prices_the_certified_rho():
    options = {"frontier": True, "selection_features": ["income"]}
    points = train(LOANS.spec | options, LOANS.train, test=LOANS.test).report.rho_frontier
    assert [point.rho for point in points] == [0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6]
    assert all(point.feasible for point in points)
    assert points[-1].accuracy < points[0].accuracy


def test_progress_only_moves_forward():
    seen = []
    train(FEW.spec, FEW.train, progress=lambda stage, fraction: seen.append(fraction))
    assert len(seen) > 4
    assert (np.diff([0, *seen, 1]) > 0).all()


@pytest.mark.parametrize("criterion", ["equalized_odds", pytest.param("impact_ratio", marks=pytest.mark.slow)])
@pytest.mark.parametrize("learner", LEARNERS)
def test_a_handful_of_rows_trains_and_claims_nothing(learner, criterion):
    tiny = loan_applicants(14, seed=3)
    table = tiny.test.with_columns(repaid=pl.when(pl.col("sex") == "female").then(pl.lit("no")).otherwise("repaid"))
    report = train(tiny.spec | {"learner": learner, "criterion": criterion}, table, tiny.population).report
    assert report.verdict.status == "inconclusive"
    assert report.train.groups[0].true_positive_rate is None
