"""Training with each attribute held against its reference group, on mortgages whose truth is known."""

from functools import cache

import pytest

from benchmarks import mortgages
from fairshift import Model, RFLearn1, train
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.support import approved, refusal

DRAWN = mortgages.mortgages(10_000, seed=5)
TRUTH = DRAWN.truth.head(30_000)
SPEC = mortgages.SPEC | {"criterion": "impact_ratio", "selection_rate": 0.4}


@cache
def job():
    return train(SPEC, DRAWN.applicants)


def test_four_attributes_are_met_together_and_truly_so():
    model, report = job().model, job().report
    assert (report.verdict.status, report.verdict.not_covered) == ("met", [f"race={mortgages.TINY_GROUP}"])
    assert mortgages.true_disparity(TRUTH, approved(model, TRUTH), SPEC) <= 0.2
    assert not set(mortgages.ATTRIBUTES) & {column.name for column in model.inputs}
    assert report.baselines.unconstrained.population.impact_ratio < 0.7


def test_the_table_counts_every_row_that_has_the_attribute():
    decided = DRAWN.applicants.with_columns(approved=approved(job().model, DRAWN.applicants))
    for row in job().report.comparisons:
        own = decided.filter(decided["age"] >= 62 if row.column == "age" else decided[row.column] == row.group)
        assert (row.rows, row.selection_rate) == (len(own), pytest.approx(own["approved"].mean()))
        assert row.reference == SPEC["reference"][row.column]
        assert row.constrained == (row.group != mortgages.TINY_GROUP)
    assert len(job().report.comparisons) == 5 + 1 + 1 + 1


def test_a_group_that_does_better_than_its_reference_is_left_alone():
    two_groups = DRAWN.applicants.filter(DRAWN.applicants["race"].is_in(["White", "Asian"]))
    spec = {"label": "repaid", "protected": ["race"], "unlabelled": "unselected", "selection_rate": 0.4}
    spec |= {"ignore": ["ethnicity", "sex", "age"]}
    held, free, both_ways = (
        approved(fit_tables(Spec.parse(spec | options), two_groups).model, TRUTH)
        for options in ({"reference": {"race": "White"}}, {"constrain": False}, {})
    )
    asian = (TRUTH["race"] == "Asian").to_numpy()
    assert held[asian].mean() == pytest.approx(free[asian].mean(), abs=0.01)
    assert both_ways[asian].mean() < held[asian].mean() - 0.05


@pytest.mark.parametrize("learner", ["boosted_trees", "mlp"])
def test_the_other_learners_hold_every_attribute(learner):
    model = fit_tables(Spec.parse(SPEC | {"learner": learner}), mortgages.mortgages(20_000, seed=5).applicants).model
    assert model.verdict.status == "met"
    assert mortgages.true_disparity(TRUTH, approved(model, TRUTH), SPEC) <= 0.2


@pytest.mark.parametrize("options", [{}, {"guarantee": "worst_case", "selection_features": ["income"], "rho": 0.1}])
def test_rflearn2_holds_every_attribute_on_its_training_rows(options):
    spec = {name: value for name, value in SPEC.items() if name not in ("unlabelled", "declined_odds")} | options
    report = train(spec, DRAWN.applicants.drop_nulls("repaid")).report
    assert report.algorithm == "rflearn2"
    assert report.verdict.status != "met"
    assert min(row.impact_ratio for row in report.comparisons if row.constrained) >= 0.8


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
def test_the_estimator_and_the_stored_model_are_the_jobs(tmp_path):
    options = {name: value for name, value in SPEC.items() if name not in ("label", "protected")}
    X = DRAWN.applicants.drop("repaid", *mortgages.ATTRIBUTES)
    fitted = RFLearn1(**options).fit(
        X, DRAWN.applicants["repaid"], sensitive_features=DRAWN.applicants.select(mortgages.ATTRIBUTES)
    )
    fitted.save(tmp_path / "model")
    assert Model.load(tmp_path / "model").score(TRUTH.head(200)).scores == job().model.score(TRUTH.head(200)).scores


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"combine": "crossed"}, "reference"),
        ({"algorithm": "paper:rflearn1", "criterion": "demographic_parity"}, "declined_odds"),
        ({"bands": {}, "reference": {}}, "protected"),
        ({"monitor": ["income"], "features": ["income"]}, "features"),
    ],
)
def test_what_cannot_work_is_refused(options, field):
    assert refusal(train, SPEC | options, DRAWN.applicants).field == field
