"""Risks, and the table of cut-offs."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks.scorecards import calibration_error
from benchmarks.verdicts import Setting
from fairshift import Model, train
from fairshift.numerics.calibration import calibrate
from fairshift.spec import Spec
from fairshift.synthetic import loan_applicants
from fairshift.training.fit import fit_tables
from tests.core.support import FEW, LEARNERS, LOANS, gap, model_of, refusal, trained

BAD = (LOANS.test["repaid"] == "no").to_numpy()


def test_one_piece_is_a_weighted_logistic_regression():
    rng = np.random.default_rng(0)
    margins, weights = rng.normal(size=20_000), rng.uniform(0.2, 3, 20_000)
    labels = rng.random(20_000) < expit(0.7 * margins + 1)
    line = calibrate(margins, labels * 1.0, weights, 0 * margins, most_pieces=1)
    expected = LogisticRegression(C=1e9, tol=1e-8).fit(margins[:, None], labels, weights)
    assert line(margins) == pytest.approx(expected.decision_function(margins[:, None]), abs=0.005)


def test_more_pieces_follow_a_bend_and_never_fall():
    rng = np.random.default_rng(1)
    margins = rng.uniform(-2, 2, 40_000)
    labels = rng.random(40_000) < expit(np.where(margins > 0, 2, -0.1) * margins)
    line = calibrate(margins, labels * 1.0, np.ones(40_000), 0 * margins, most_pieces=8)
    assert line(np.array([0.5, 1.0, 1.5])) == pytest.approx([1, 2, 3], abs=0.25)
    assert (line.slopes > 0).all()


@pytest.mark.parametrize("learner", [*LEARNERS, "scorecard"])
def test_risks_are_calibrated_on_the_population_and_rank_as_the_score_does(learner):
    scored, summary = trained(learner).model.score(LOANS.test), trained(learner).report.risk
    risks, order = np.array(scored.risks), np.argsort(scored.scores)
    assert calibration_error(risks, BAD) < 0.04
    assert risks.mean() == pytest.approx(BAD.mean(), abs=0.025)
    assert (np.sign(np.diff(risks[order])) == -np.sign(np.diff(np.array(scored.scores)[order]))).all()
    assert (summary.basis, summary.declined_odds) == ("reweighted", 1)
    assert summary.mean == pytest.approx(trained(learner).model.predict_risk(LOANS.population).mean())


@pytest.mark.parametrize("options", [{"selection_rate": 0.9}, {"cost_ratio": 5}])
def test_the_cut_off_moves_the_score_and_not_the_risk(options):
    scored = model_of(options).score(LOANS.test)
    assert calibration_error(np.array(scored.risks), BAD) < 0.04
    assert calibration_error(1 - np.array(scored.scores), BAD) > 0.15


def test_behind_a_hard_cut_off_the_risks_name_their_odds_and_a_lottery_makes_them_true():
    setting = Setting("", "hidden cut-off", applicants=12_000, knows="one file", lottery=0.1, true_odds=8)
    truth = setting.world(0)
    options, rows, _, _ = setting.tables(truth, 0)
    by_lot = fit_tables(Spec.parse(options), rows).model
    assert by_lot.risk.basis == "random_approvals"
    assert calibration_error(by_lot.predict_risk(truth.table), 1 - truth.chances) < 0.03

    del options["random_approval"]
    rows = rows.with_columns(pl.when(~pl.col("by_lot")).then("outcome")).drop("by_lot")
    assumed = fit_tables(Spec.parse(options | {"declined_odds": 2}), rows).model
    assert (assumed.risk.basis, assumed.risk.declined_odds) == ("assumed", 2)
    assert "2 times the odds" in assumed.risk.assumption
    assert assumed.risk.mean < 1 - truth.chances.mean() - 0.05


def test_without_a_population_the_risks_and_bad_rates_say_that_they_are_the_samples():
    report = train(FEW.spec, FEW.train).report
    assert (report.risk.basis, report.risk.declined_odds) == ("training_only", None)
    assert report.risk.mean == pytest.approx((FEW.train["repaid"] == "no").mean(), abs=0.01)
    assert {line.basis for line in report.cut_offs} == {"training_only"}


def test_a_model_of_the_first_release_has_no_risks():
    model = Model.load(Path(__file__).parents[2] / "fixtures/0.1.0/logistic.fairshift")
    row = dict.fromkeys(column.name for column in model.inputs)
    assert model.score_records([row]).risks is None
    assert refusal(model.predict_risk, [row]).code == "no_risks"


@pytest.mark.parametrize("learner", ["logistic", "scorecard"])
def test_each_cut_off_does_what_its_line_says(learner):
    model, report = trained(learner).model, trained(learner).report
    applied, tested = model.score(LOANS.population), np.array(model.score(LOANS.test).scores)
    scores, risks, covered = np.array(applied.scores), np.array(applied.risks), []
    assert len(report.cut_offs) >= 18
    assert (np.diff([line.approval_rate for line in report.cut_offs]) > 0).all()
    for line in report.cut_offs:
        decisions = scores > line.score
        assert line.approval_rate == pytest.approx(decisions.mean())
        assert line.gap == pytest.approx(gap(decisions, LOANS.population["sex"]))
        assert risks[decisions].max() - 1e-9 <= line.risk < risks[~decisions].min()
        assert applied.points is None or (decisions == (np.array(applied.points) >= line.points)).all()
        low, high = line.bad_rate_range
        covered.append(low - 0.02 <= BAD[tested > line.score].mean() <= high + 0.02)
    assert np.mean(covered) > 0.85
    (own,) = (line for line in report.cut_offs if line.delivered)
    assert (own.score, own.bad_rate, own.gap) == (0.5, report.bad_rate.estimate, report.verdict.estimate)


def test_a_test_set_of_the_population_gives_the_bad_rates():
    result = train(FEW.spec | {"test_is_population": True}, FEW.train, FEW.population, LOANS.test)
    scores = np.array(result.model.score(LOANS.test).scores)
    for line in result.report.cut_offs:
        assert (line.basis, line.bad_rate) == ("test", pytest.approx(BAD[scores > line.score].mean()))


def test_behind_a_hard_cut_off_the_range_widens_as_more_of_the_declined_are_approved():
    loans = loan_applicants(4_000, seed=3, policy="cut_off")
    result = train(loans.spec | {"unlabelled": "unselected"}, loans.applicants)
    scores, bad = np.array(result.model.score(loans.test).scores), (loans.test["repaid"] == "no").to_numpy()
    lines = result.report.cut_offs
    assert np.ptp(lines[-1].bad_rate_range) > 1.5 * np.ptp(lines[4].bad_rate_range)
    for line in lines:
        assert line.bad_rate_range[0] - 0.02 < bad[scores > line.score].mean() < line.bad_rate_range[1] + 0.02
