import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from fairshift import FairshiftWarning, RFLearn1, RFLearn2, load
from tests.core.support import LOANS, gap, refusal, trained

TRAIN, POPULATION = LOANS.train.to_pandas(), LOANS.population.to_pandas()
X, Y, SEX = TRAIN.drop(columns=["sex", "repaid"]), TRAIN["repaid"], TRAIN["sex"]
KNOWN = {"X_population": POPULATION[X.columns], "sensitive_features_population": POPULATION["sex"]}
NUMBERS = list(X.select_dtypes("number"))


def test_pandas_and_polars_give_the_model_that_a_job_gives():
    expected = trained().model.score(LOANS.test).scores
    from_pandas = RFLearn1().fit(X, Y, sensitive_features=SEX, **KNOWN)
    # Here the protected column and the label are also in X, and must not become inputs.
    from_polars = RFLearn1().fit(
        LOANS.train, LOANS.train["repaid"], sensitive_features="sex", X_population=LOANS.population
    )
    for model in (from_pandas, from_polars):
        assert model.predict_proba(LOANS.test)[:, 1].tolist() == expected
        assert model.verdict_.status == model.verdict_["status"] == "met"
        assert model.certificate_.rho == 0.4


def test_numpy_with_strings_and_missing_values():
    array, population = X.to_numpy(), POPULATION[X.columns].to_numpy()
    array[:30, 1], array[:30, 2] = np.nan, None
    known = {"X_population": population, "sensitive_features_population": POPULATION["sex"].to_numpy()}
    model = RFLearn1().fit(array, (Y == "yes").to_numpy(), sensitive_features=SEX.tolist(), **known)
    assert model.predict(population).dtype == bool
    assert gap(model.predict(population), POPULATION["sex"]) == pytest.approx(model.verdict_.estimate)
    assert [column.type for column in model.model_.inputs if column.name in ("x1", "x2")] == ["number", "category"]


def test_probability_columns_follow_classes_when_the_favourable_value_sorts_first():
    defaulted = pd.Series(np.where(Y == "yes", 0, 1), dtype="category")
    model = RFLearn2(positive_label=0).fit(X, defaulted, sensitive_features=SEX)
    assert model.classes_.tolist() == [0, 1]
    assert (model.classes_[model.predict_proba(X).argmax(1)] == model.predict(X)).all()
    assert model.score(X, defaulted) > 0.7


def test_clone_keeps_every_parameter_and_no_fit():
    model = RFLearn2(rho=0.2, selection_features=["age"], guarantee="worst_case").fit(X, Y, sensitive_features=SEX)
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(X)


def test_in_a_pipeline_and_a_grid_search():
    pipeline = Pipeline([("scale", StandardScaler()), ("fair", RFLearn2())])
    search = GridSearchCV(pipeline, {"fair__tolerance": np.array([0.01, 1.0])}, cv=2, error_score="raise")
    assert search.fit(X[NUMBERS], Y, fair__sensitive_features=SEX).best_params_ == {"fair__tolerance": 1.0}


def test_a_pipeline_can_transform_the_population_too():
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [("scale", StandardScaler()), ("fair", RFLearn1())]
        pipeline = Pipeline(steps, transform_input=["X_population"])
        pipeline.fit(X[NUMBERS], Y, sensitive_features=SEX, **KNOWN | {"X_population": POPULATION[NUMBERS]})
    decisions = pipeline.predict(POPULATION[NUMBERS]) == "yes"
    assert gap(decisions, POPULATION["sex"]) == pytest.approx(pipeline[-1].verdict_.estimate)


def test_save_load_and_pickle(tmp_path):
    model = RFLearn1(tolerance=0.08, frontier=True).fit(X, Y, sensitive_features=SEX, **KNOWN)
    model.save(tmp_path / "loan.fairshift")
    for copy in (load(tmp_path / "loan.fairshift"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict_proba(X) == model.predict_proba(X)).all()
        assert (type(copy), copy.tolerance, copy.verdict_) == (RFLearn1, 0.08, model.verdict_)
    assert 0.08 in [point.tolerance for point in model.frontier_]
    assert len(model.explain(X.head(2))) == 2


def test_unselected_rows_are_those_without_a_label():
    everyone = LOANS.applicants.to_pandas()
    model = RFLearn1(unlabelled="unselected").fit(
        everyone[X.columns], everyone["repaid"], sensitive_features=everyone["sex"]
    )
    assert (model.verdict_.basis, model.classes_.tolist()) == ("population", ["no", "yes"])


def test_what_a_report_would_warn_of_is_a_python_warning():
    with pytest.warns(FairshiftWarning, match="'row' looks like an identifier"):
        RFLearn2().fit(X.assign(row=range(len(X))), Y, sensitive_features=SEX)


def test_misuse_is_refused():
    assert refusal(RFLearn1().fit, X, Y, sensitive_features=SEX).field == "population"
    assert refusal(RFLearn2().fit, X, Y, sensitive_features=SEX, **KNOWN).field == "population"
    assert refusal(RFLearn2().fit, X, Y, sensitive_features=SEX[:5]).field == "sensitive_features"
    assert refusal(RFLearn2().fit, X, Y[:5], sensitive_features=SEX).field == "y"
    assert refusal(RFLearn2(min_ratio=0.9).fit, X, Y, sensitive_features=SEX).field == "min_ratio"
