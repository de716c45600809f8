import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

from benchmarks import intervals
from fairshift import train
from fairshift.evaluation.performance import DoublyRobust, ModelMargins
from tests.core.support import LOANS, approved, trained

rng = np.random.default_rng(0)
LABELS = (rng.random(400) < 0.6).astype(float)
MARGINS = (LABELS + rng.normal(size=400) - 0.4).round(1)
SCIKIT_LEARN = {
    "accuracy": lambda weights: metrics.accuracy_score(LABELS, MARGINS > 0, sample_weight=weights),
    "auc": lambda weights: metrics.roc_auc_score(LABELS, MARGINS, sample_weight=weights),
    "bad_rate": lambda weights: 1 - metrics.precision_score(LABELS, MARGINS > 0, sample_weight=weights),
}


@pytest.mark.parametrize("metric", SCIKIT_LEARN)
def test_on_labelled_rows_it_is_scikit_learns_figure_and_each_error_is_the_rows_influence(metric):
    labelled = DoublyRobust.of_labelled_rows(LABELS, np.ones(len(LABELS)))
    found = labelled.estimate(metric, ModelMargins(population=MARGINS, train=np.empty(0)))
    value, step = SCIKIT_LEARN[metric](None), 1e-5
    slopes = [(SCIKIT_LEARN[metric](1 + step * (np.arange(400) == row)) - value) / step for row in range(25)]
    assert found.value == pytest.approx(value)
    assert found.errors[:25] == pytest.approx(slopes, abs=1e-7)


@pytest.mark.parametrize("setting", [*intervals.SETTINGS[:3], intervals.SETTINGS[5]], ids=lambda setting: setting.name)
def test_intervals_cover_the_truth_and_are_not_much_too_wide(setting):
    runs = [run for seed in range(12) for run in intervals.simulate(setting, seed)]
    assert np.mean([run["covered"] for run in runs]) >= 0.9
    assert intervals.relative_width(runs) < 2


def test_the_figures_are_the_delivered_models_and_not_another_fits():
    # On its training rows this many trees look better than they are.
    spec = LOANS.spec | {"learner": "boosted_trees", "monotone": {}}
    job = train(spec, LOANS.train, LOANS.population, LOANS.train)
    truth, stated = train(spec, LOANS.train, LOANS.population, LOANS.test).report, job.report.performance
    assert job.report.weighted_train.auc > truth.test.auc + 0.02
    assert stated.auc.estimate < job.report.weighted_train.auc - 0.01
    cost = truth.test.accuracy - truth.baselines.unconstrained.test.accuracy
    assert stated.minus_unconstrained.accuracy.interval[0] < cost < stated.minus_unconstrained.accuracy.interval[1] < 0


def test_a_constant_model_is_not_given_another_fits_figures():
    # Only a copy of the group predicts the outcome, so the only fair model is a constant one.
    male = pl.col("sex") == "male"
    table = LOANS.train.select("sex", copy=male.cast(pl.Int8), repaid=male & (pl.col("age") > 25))
    job = train({"label": "repaid", "protected": ["sex"], "features": ["copy"]}, table)
    assert len(set(job.model.score(table).predictions)) == 1
    truth = metrics.roc_auc_score(table["repaid"], job.model.score(table).scores)
    assert job.report.performance.auc.interval[0] <= truth <= job.report.performance.auc.interval[1]
    assert job.report.performance.minus_unconstrained.accuracy.interval[1] < -0.2
    assert (job.report.performance.basis, job.report.bad_rate) == ("training_only", None)


def test_a_population_test_set_is_measured_directly_and_a_biased_one_is_not():
    job = train(LOANS.spec | {"test_is_population": True}, LOANS.train, LOANS.population, LOANS.test)
    bad = (LOANS.test["repaid"] == "no").to_numpy()[approved(job.model, LOANS.test)].mean()
    assert (job.report.bad_rate.basis, job.report.bad_rate.estimate) == ("test", pytest.approx(bad))
    assert job.report.performance.auc.estimate == pytest.approx(job.report.test.auc)
    assert trained().report.bad_rate.basis == "assumed"


def test_a_few_good_loans_do_not_show_a_low_bad_rate():
    margins = ModelMargins(population=np.where(np.arange(400) < 5, 1.0, -1.0), train=np.empty(0))
    interval = DoublyRobust.of_labelled_rows(*np.ones((2, 400))).estimate("bad_rate", margins).interval(0.95)
    assert interval == pytest.approx(tuple(stats.binomtest(0, 5).proportion_ci(method="wilson")), abs=0.02)
