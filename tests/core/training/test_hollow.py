"""`met` is not said of a model that is fair only by not being the policy that was asked for."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from fairshift import train
from fairshift.learners import LEARNERS
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.support import approved, codes

SPEC = {"label": "good", "protected": ["group"]}


def applicants(rows, gap, seed=0, level=0.5):
    """One vendor's score, which is `gap` standard deviations lower in one group."""
    rng = np.random.default_rng(seed)
    behind = rng.random(rows) < 0.45
    worth = rng.normal(-gap * behind)
    good = rng.random(rows) < expit(level + worth)
    return pl.DataFrame({"vendor": np.round(650 + 50 * worth), "group": behind * 1, "good": good})


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("rate", [0.2, 0.5])
def test_a_limit_that_one_score_cannot_hold_is_not_met_at_the_share_asked_for(learner, rate):
    everyone = applicants(4_000, 0.8, seed=1).drop("good")
    spec = Spec.parse(SPEC | {"learner": learner, "selection_rate": rate})
    model = fit_tables(spec, applicants(3_000, 0.8), everyone).model
    # Trees that are held to a direction have wide steps, on which applicants tie.
    assert approved(model, everyone).mean() == pytest.approx(rate, abs=0.07 if learner == "boosted_trees" else 0.012)
    assert model.verdict.status == "not_met"
    assert f"holds the limit while it approves {rate:.0%}" in model.verdict.summary


@pytest.mark.parametrize("rate", [0.13, 0.37, 0.5, 0.81])
def test_a_scorecard_of_one_column_keeps_the_share_and_its_order(rate):
    everyone = applicants(8_000, 0, seed=1).sort("vendor")
    spec = Spec.parse(SPEC | {"learner": "scorecard", "selection_rate": rate})
    model = fit_tables(spec, applicants(3_000, 0), everyone.drop("good")).model
    assert approved(model, everyone).mean() == pytest.approx(rate, abs=0.012)
    assert (np.diff(model.score(everyone).points) >= 0).all()
    assert model.verdict.status == "met"


def test_true_ties_that_miss_the_share_give_no_met():
    loans, everyone = (applicants(5_000, 0, seed).with_columns(pl.col("vendor") > 600) for seed in (0, 1))
    model = fit_tables(Spec.parse(SPEC | {"selection_rate": 0.6}), loans, everyone.drop("good")).model
    assert (model.verdict.status, "and not 60.0%" in model.verdict.summary) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("loans", "level", "status"),
    [(12, 0, "inconclusive"), (45, 0, "inconclusive"), (150, 4, "inconclusive"), (150, 0, "met")],
)
def test_a_handful_of_loans_gives_no_met(loans, level, status):
    everyone = applicants(20_000, 0, seed=1).drop("good")
    model = fit_tables(Spec.parse(SPEC), applicants(loans, 0, 3, level), everyone).model
    assert (model.verdict.status, "few_loans" in codes(model.document)) == (status, status != "met")


@pytest.mark.parametrize("learner", ["logistic", "scorecard"])
def test_a_model_that_approves_everyone_still_ranks(learner):
    for seed in range(6):
        loans, others = (applicants(1_400, 0.3, each, level=2.6) for each in (seed, seed + 10))
        risks = fit_tables(Spec.parse(SPEC | {"learner": learner}), loans).model.predict_risk(others)
        assert roc_auc_score(others["good"], -risks) > roc_auc_score(others["good"], others["vendor"]) - 0.03


@pytest.mark.parametrize(("rows", "status", "basis"), [(2_000, "inconclusive", "population"), (300, "met", "test")])
def test_only_one_of_population_and_test_set_may_show_the_limit_to_be_met(rows, status, basis):
    """The true gap is within the limit. 2,000 rows could have shown that and happen not to; 300 never could."""
    spec = SPEC | {"constrain": False, "selection_rate": 0.5, "test_is_population": True}
    loans, population, test = (applicants(count, 0.07, seed) for seed, count in enumerate((2_000, rows, 40_000)))
    report = train(spec, loans, population.drop("good"), test).report
    assert report.test.disparity_interval[1] < 0.05
    assert (report.verdict.status, report.verdict.basis) == (status, basis)
    assert ("second_look" in codes(report)) == (status != "met")


def test_a_test_set_does_not_make_up_for_a_handful_of_loans():
    spec = SPEC | {"test_is_population": True, "tolerance": 0.3}
    verdict = train(spec, applicants(12, 0, 3), test=applicants(3_000, 0, 1)).report.verdict
    assert (verdict.status, "learnt from 12 loans" in verdict.summary) == ("inconclusive", True)
