import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import fairshift.estimators
from fairshift import FairshiftWarning, InputError, RFLearn1, RFLearn2, load
from tests.core.estimators.loans import KNOWN, NUMBERS, POPULATION, SEX, X, Y
from tests.core.support import LOANS, gap, refusal, trained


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


def test_a_subclass_may_add_parameters_and_change_defaults():
    class Lenient(RFLearn2):
        def __init__(self, *, note="", tolerance=0.2):
            super().__init__(tolerance=tolerance, clusters=5)
            self.note = note

    model = clone(Lenient(note="draft")).fit(X, Y, sensitive_features=SEX)
    assert model.get_params() == {"note": "draft", "tolerance": 0.2}
    assert (model.verdict_.limit, model.model_.provenance.spec["clusters"]) == (0.2, 5)


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_gives_each_fit_a_seed_that_the_model_records(generator):
    def fitted(estimator):
        estimator.fit(X, Y, sensitive_features=SEX)
        return estimator.model_.provenance.spec["seed"], estimator.predict_proba(X).tolist()

    model = RFLearn2(clusters=5, random_state=generator(7))
    first, second = fitted(model), fitted(model)
    assert first[0] != second[0]
    assert first == fitted(RFLearn2(clusters=5, random_state=generator(7)))
    assert first == fitted(RFLearn2(clusters=5, random_state=first[0]))


@pytest.mark.parametrize("fault", ["error", "warning"])
def test_a_refit_that_fails_changes_nothing(fault):
    model = RFLearn1().fit(X, Y, sensitive_features=SEX, **KNOWN)
    before, decisions = dict(vars(model)), model.predict(X.to_numpy())
    other = X[X.columns[::-1]].assign(row=range(len(X)))  # the identifier draws a warning
    with warnings.catch_warnings():
        warnings.simplefilter("error", FairshiftWarning)
        with pytest.raises(InputError if fault == "error" else FairshiftWarning):
            model.fit(other, ["yes"] * len(X) if fault == "error" else Y == "no", sensitive_features=SEX, **KNOWN)
    assert vars(model).keys() == before.keys()
    assert [name for name, value in vars(model).items() if value is not before[name]] == []
    assert (model.predict(X.to_numpy()) == decisions).all()


def test_a_first_fit_that_fails_leaves_no_attribute():
    model = RFLearn1()
    refusal(model.fit, X, Y, sensitive_features=SEX)
    assert vars(model) == vars(RFLearn1())


def test_a_refit_keeps_nothing_of_the_fit_before():
    model = RFLearn2(clusters=5, frontier=True).fit(X, Y, sensitive_features=SEX)
    assert (model.feature_names_in_.tolist(), bool(model.rho_frontier_)) == (list(X), True)
    model.set_params(frontier=False).fit(X[NUMBERS].to_numpy(), Y, sensitive_features=SEX)
    assert not hasattr(model, "feature_names_in_")
    assert (model.n_features_in_, model.frontier_, model.rho_frontier_) == (len(NUMBERS), None, None)


@pytest.mark.parametrize("name", ["RFLearn1", "RFLearn2", "PaperClassifier"])
def test_an_estimator_pickled_by_the_first_release_scores_and_refits(name):
    # Written by 0.1.0: each estimator as fitted on loan_applicants(800, seed=2), with five rows and their scores.
    stored = pickle.loads((Path(__file__).parent / "estimators-0.1.0.pickle").read_bytes())
    model, scores = stored[name]
    assert type(model) is getattr(fairshift.estimators, name)
    assert model.predict_proba(stored["rows"])[:, 1].tolist() == pytest.approx(scores, abs=1e-12)
    own = {} if name == "PaperClassifier" else {"monotone": None}  # it keeps the default that it was made with
    assert model.get_params() == type(model)(tolerance=0.1, **own).get_params()
    assert (model.verdict_, model.certificate_) == (model.model_.verdict, model.model_.certificate)
    known = KNOWN if name == "RFLearn1" else {}
    assert model.fit(X, Y, sensitive_features=SEX, **known).verdict_.limit == 0.1


@pytest.mark.parametrize("values", [(0.0, 1.0), (False, True), (np.int8(0), np.int8(1)), ("0", "1"), ("No ", "Yes ")])
def test_predictions_are_the_callers_own_values(values):
    y = np.array(values)[(Y == "yes").to_numpy(int)]
    model = RFLearn2(clusters=5).fit(X, y, sensitive_features=SEX)
    assert (model.classes_.tolist(), model.predict(X).dtype) == (list(values), y.dtype)
    assert model.score(X, y) == (model.predict(X) == y).mean() > 0.7


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("as_array", [False, True])
def test_a_population_that_a_pipeline_did_not_transform_is_refused(output, as_array):
    pipeline = Pipeline([("scale", StandardScaler().set_output(transform=output)), ("fair", RFLearn1())])
    error = refusal(
        pipeline.fit,
        X[NUMBERS],
        Y,
        fair__sensitive_features=SEX,
        fair__X_population=POPULATION[NUMBERS].to_numpy() if as_array else POPULATION[NUMBERS],
        fair__sensitive_features_population=POPULATION["sex"],
    )
    assert (error.code, "pipeline" in error.message.lower()) == ("population_unlike_training", True)
