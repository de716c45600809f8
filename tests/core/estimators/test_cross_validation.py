import pickle

import numpy as np
import pytest
import sklearn
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fairshift import FairshiftWarning, PartlyLabelledKFold, RFLearn1, keep_whole, labelled_scorer
from tests.core.estimators.loans import EVERYONE, KNOWN, NUMBERS, SEX, X, Y, codes
from tests.core.support import LOANS, refusal

AS_LONG_AS_X = {name: table.head(len(X)) for name, table in KNOWN.items()}
WHOLE = {name: keep_whole(table) for name, table in AS_LONG_AS_X.items()}
FOLDS = list(KFold(2).split(X))
APPLICANTS, OUTCOMES = EVERYONE.drop(columns="repaid"), EVERYONE["repaid"]
APPROVED = OUTCOMES.notna()


def fitted_by_hand(rows):
    return RFLearn1().fit(X.iloc[rows], Y.iloc[rows], sensitive_features=SEX.iloc[rows], **AS_LONG_AS_X)


def test_every_fold_gets_a_population_that_is_kept_whole():
    params = {"sensitive_features": SEX} | WHOLE
    result = cross_validate(RFLearn1(), X, Y, cv=FOLDS, params=params, return_estimator=True)
    by_hand = [fitted_by_hand(train) for train, _ in FOLDS]
    assert [model.verdict_ for model in result["estimator"]] == [model.verdict_ for model in by_hand]
    scores = [model.score(X.iloc[test], Y.iloc[test]) for model, (_, test) in zip(by_hand, FOLDS, strict=True)]
    assert cross_val_score(RFLearn1(), X, Y, cv=FOLDS, params=params).tolist() == scores
    search = GridSearchCV(RFLearn1(), {"tolerance": [0.05]}, cv=FOLDS).fit(X, Y, **params)
    assert search.best_score_ == pytest.approx(np.mean(scores))


def test_a_population_kept_whole_is_still_transformed_by_a_pipeline():
    population = AS_LONG_AS_X["X_population"][NUMBERS]
    params = WHOLE | {"sensitive_features": SEX, "X_population": keep_whole(population)}
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline([("scale", StandardScaler()), ("fair", RFLearn1())], transform_input=["X_population"])
        fitted = cross_validate(pipeline, X[NUMBERS], Y, cv=FOLDS[:1], params=params, return_estimator=True)
    model = fitted["estimator"][0]
    rates = (model.predict(population) == "yes", AS_LONG_AS_X["sensitive_features_population"] == "male")
    assert abs(rates[0][rates[1]].mean() - rates[0][~rates[1]].mean()) == pytest.approx(model[-1].verdict_.estimate)


def test_a_population_that_was_cut_into_folds_is_reported_and_never_met():
    params = {"sensitive_features": SEX} | AS_LONG_AS_X
    with pytest.warns(FairshiftWarning, match="keep_whole"):
        result = cross_validate(RFLearn1(tolerance=0.5), X, Y, cv=FOLDS, params=params, return_estimator=True)
    for model in result["estimator"]:
        assert (model.verdict_.status, "population_split" in codes(model)) == ("inconclusive", True)
    # A direct fit has the whole population, however long. A search's final fit cannot be told from its folds'.
    direct = RFLearn1(tolerance=0.5).fit(X, Y, **params)
    assert (direct.verdict_.status, "population_split" in codes(direct)) == ("met", False)
    search = GridSearchCV(RFLearn1(), {"tolerance": [0.5]}, cv=FOLDS)
    with pytest.warns(FairshiftWarning, match="keep_whole"):
        assert "population_split" in codes(search.fit(X, Y, **params).best_estimator_)
    assert search.fit(X, Y, **params | WHOLE).best_estimator_.verdict_.status == "met"


def test_keeping_only_one_of_the_two_whole_is_refused():
    params = AS_LONG_AS_X | {"sensitive_features": SEX, "X_population": WHOLE["X_population"]}
    error = refusal(cross_validate, RFLearn1(), X, Y, cv=FOLDS, params=params, error_score="raise")
    assert (error.field, "keep_whole" in error.message) == ("sensitive_features_population", True)


@pytest.mark.parametrize(
    "y",
    [OUTCOMES, OUTCOMES.map({"yes": 1, "no": 0}), OUTCOMES.astype("category"), LOANS.applicants["repaid"]],
    ids=["text", "numbers", "categories", "polars"],
)
def test_folds_share_out_each_outcome_and_the_blanks(y):
    folds = [test for _, test in PartlyLabelledKFold(3, shuffle=True, random_state=0).split(APPLICANTS, y)]
    assert sorted(np.concatenate(folds)) == list(range(len(y)))
    counts = np.array([OUTCOMES.fillna("blank").iloc[test].value_counts().sort_index() for test in folds])
    assert counts.shape == (3, 3)
    assert np.ptp(counts, axis=0).max() <= 1


@pytest.mark.parametrize("routing", [False, True])
def test_a_grid_search_over_a_file_of_all_applicants(routing):
    folds, y = PartlyLabelledKFold(2), OUTCOMES.map({"yes": 1, "no": 0})
    estimator = RFLearn1(unlabelled="unselected")
    search = GridSearchCV(estimator, {"tolerance": [0.05]}, scoring=labelled_scorer("roc_auc"), cv=folds)
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(APPLICANTS, y, sensitive_features="sex")
    train, test = next(folds.split(APPLICANTS, y))
    estimator.fit(APPLICANTS.iloc[train], y.iloc[train], sensitive_features="sex")
    seen = test[APPROVED.iloc[test]]
    expected = roc_auc_score(y.iloc[seen], estimator.predict_proba(APPLICANTS.iloc[seen])[:, 1])
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(expected)
    assert pickle.loads(pickle.dumps(search)).score(APPLICANTS, y) == search.score(APPLICANTS, y)


def test_score_is_the_accuracy_on_rows_with_an_outcome():
    model = RFLearn1(unlabelled="unselected").fit(APPLICANTS, OUTCOMES, sensitive_features="sex")
    right, weights = (model.predict(APPLICANTS) == OUTCOMES)[APPROVED], APPLICANTS["age"]
    for y in (OUTCOMES, OUTCOMES.fillna("NA"), OUTCOMES.str.upper(), LOANS.applicants["repaid"]):
        assert model.score(APPLICANTS, y) == pytest.approx(right.mean())
        assert labelled_scorer()(make_pipeline(model), APPLICANTS, y) == pytest.approx(right.mean())
    assert model.score(APPLICANTS, OUTCOMES, weights) == pytest.approx(np.average(right, weights=weights[APPROVED]))
    assert refusal(model.score, APPLICANTS[~APPROVED], OUTCOMES[~APPROVED]).code == "missing_label"
    assert refusal(model.score, X.head(2), ["yes", "maybe"]).row == 2
    assert refusal(model.score, X.head(2), ["yes", "no"], [1]).field == "sample_weight"
    assert refusal(model.set_params(unlabelled="refuse").score, X.head(2), ["yes", None]).row == 2


def test_the_scorer_scores_other_classifiers_on_the_same_rows():
    tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X[NUMBERS], Y)
    expected = tree.score(APPLICANTS.loc[APPROVED, NUMBERS], OUTCOMES[APPROVED])
    assert labelled_scorer()(tree, APPLICANTS[NUMBERS], OUTCOMES) == expected
