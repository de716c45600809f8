"""Groups that are known only by probability."""

import numpy as np
import polars as pl
import pytest

from benchmarks import mortgages
from fairshift import DecisionAuditSpec, RFLearn1, audit_decisions, audit_model, train
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.support import approved, gap, refusal

SEXES = {"Male": 0.58, "Female": 0.42}
DRAWN = mortgages.mortgages(12_000, seed=6, tiny_group=False)
TRUTH = DRAWN.truth.head(40_000)


def hidden(frame, column, shares, seed=0):
    with_chances = mortgages.with_probabilities(frame, column, shares, 2.2, np.random.default_rng(seed))
    return with_chances.drop(mortgages.ATTRIBUTES)


def chances_of(column, shares):
    return {"protected": [column], "group_probabilities": {column: {value: f"p_{value}" for value in shares}}}


def audit(rows, column="sex", shares=SEXES, **options):
    return audit_decisions(rows, DecisionAuditSpec(decision="approved", **chances_of(column, shares) | options))


DECIDED = TRUTH.with_columns(approved=pl.col("income") > 65)
BY_SEX = hidden(DECIDED, "sex", SEXES)
APPLICANTS = hidden(DRAWN.applicants, "sex", SEXES)
SPEC = {"label": "repaid", "unlabelled": "unselected", "selection_rate": 0.5} | chances_of("sex", SEXES)


def test_the_estimates_are_the_linear_and_the_weighted_one():
    b, d = BY_SEX["p_Female"].to_numpy(), BY_SEX["approved"].to_numpy()
    (row,) = audit(BY_SEX, reference={"sex": "Male"}).comparisons
    assert row.estimator == "linear"
    assert row.risk_difference == pytest.approx(-np.cov(b, d)[0, 1] / b.var(ddof=1), abs=1e-4)
    assert row.weighted_risk_difference == pytest.approx((1 - b) @ d / (1 - b).sum() - b @ d / b.sum(), abs=1e-4)
    low, high = row.risk_difference_interval
    assert row.weighted_risk_difference < low < gap(d, DECIDED["sex"]) < high


def test_one_column_is_enough_for_two_groups():
    one = audit(BY_SEX.drop("p_Male"), shares=["Female"])
    assert one.verdict.estimate == pytest.approx(audit(BY_SEX).verdict.estimate, abs=1e-4)


def test_five_groups_are_a_regression_on_the_vector():
    rows = hidden(DECIDED, "race", mortgages.RACES)
    chances = rows.select(f"p_{race}" for race in mortgages.RACES).to_numpy()
    rates = dict(zip(mortgages.RACES, np.linalg.lstsq(chances, rows["approved"].to_numpy() * 1.0)[0], strict=True))
    true_rates = dict(DECIDED.group_by("race").agg(pl.col("approved").mean()).rows())
    for row in audit(rows, "race", mortgages.RACES, reference={"race": "White"}).comparisons:
        assert row.selection_rate == pytest.approx(rates[row.group], abs=1e-3)
        assert row.selection_rate == pytest.approx(true_rates[row.group], abs=0.03)


def test_the_breaking_dependence_hides_a_gap_at_the_limit():
    """Decisions with a true gap at the limit, which rise within each group at the reported slope, look as these do."""
    rng, female, b = np.random.default_rng(3), (TRUTH["sex"] == "Female").to_numpy(), BY_SEX["p_Female"].to_numpy()
    options = {"reference": {"sex": "Male"}, "tolerance": 0.1}
    fair = audit(BY_SEX.with_columns(approved=rng.random(len(b)) < 0.5), **options)
    assert fair.verdict.status == "conditional"
    within = b - np.where(female, b[female].mean(), b[~female].mean())
    chance = 0.55 - 0.1 * female + fair.verdict.breaking_dependence * within
    assert -np.cov(b, chance)[0, 1] / b.var() == pytest.approx(fair.comparisons[0].risk_difference, abs=0.002)


@pytest.mark.parametrize(
    ("male", "female", "words"),
    [(1.2, -0.2, "negative"), (0.7, 0.6, "more than 1"), (60, 40, "percentage"), (None, 0.3, "only some")],
)
def test_impossible_probabilities_are_refused_by_row(male, female, words):
    rows = APPLICANTS.with_columns(APPLICANTS["p_Male"].scatter(6, male), APPLICANTS["p_Female"].scatter(6, female))
    for error in refusal(train, SPEC, rows), refusal(audit, rows.with_columns(approved=pl.col("income") > 65)):
        assert (error.code, error.row, error.field) == ("invalid_probabilities", 7, "group_probabilities")
        assert words in error.message


def test_probabilities_that_tell_nothing_are_refused():
    assert refusal(audit, BY_SEX.with_columns(p_Male=0.6, p_Female=0.4)).code == "invalid_probabilities"


@pytest.mark.parametrize("learner", ["logistic", "boosted_trees", "mlp"])
def test_a_model_is_fair_to_groups_that_it_never_saw_and_is_never_met(learner):
    model = fit_tables(Spec.parse(SPEC | {"learner": learner}), APPLICANTS).model
    assert model.verdict.status == "conditional"
    assert "calibrated" in model.verdict.summary
    assert gap(approved(model, TRUTH), TRUTH["sex"]) <= 0.05
    assert not any(column.name.startswith("p_") for column in model.inputs)


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
def test_an_audit_is_met_only_on_recorded_groups():
    options = {name: SPEC[name] for name in ("unlabelled", "selection_rate", "group_probabilities")}
    X, chances = APPLICANTS.drop("repaid", "p_Male", "p_Female"), APPLICANTS.select("p_Male", "p_Female")
    model = RFLearn1(**options).fit(X, APPLICANTS["repaid"], sensitive_features=chances).model_
    fresh = DRAWN.truth.tail(40_000)
    assert audit_model(model, hidden(fresh, "sex", SEXES), tolerance=0.1).verdict.status == "conditional"
    assert audit_model(model, fresh, tolerance=0.1).verdict.status == "met"


def test_a_population_test_set_does_not_make_it_met():
    test = hidden(TRUTH.head(20_000), "sex", SEXES).with_columns(repaid=(pl.col("chance") > 0.8).cast(int))
    spec = {"label": "repaid", "selection_rate": 0.5, "test_is_population": True, "tolerance": 0.15}
    report = train(spec | chances_of("sex", SEXES), APPLICANTS.drop_nulls("repaid"), test=test).report
    assert (report.algorithm, report.verdict.status, report.verdict.basis) == ("rflearn2", "conditional", "test")
