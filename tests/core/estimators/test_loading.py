from pathlib import Path

import numpy as np
import pytest

from fairshift import PaperClassifier, RFLearn1, RFLearn2, load
from tests.core.estimators.loans import KNOWN, SEX, X, Y
from tests.core.support import refusal

RELEASED = Path(__file__).parents[2] / "fixtures" / "0.1.0" / "logistic.fairshift"


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        model.save(tmp_path / "loan.fairshift")
        return load(tmp_path / "loan.fairshift")

    return reload


@pytest.mark.parametrize(
    "model",
    [RFLearn1(frontier=True), RFLearn2(clusters=5, frontier=True), PaperClassifier("paper:lr")],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_estimator_has_every_fitted_attribute(model, reloaded):
    model.fit(X, Y, sensitive_features=SEX, **(KNOWN if isinstance(model, RFLearn1) else {}))
    copy = reloaded(model)
    assert vars(copy).keys() == vars(model).keys()
    assert (copy.n_features_in_, copy.feature_names_in_.tolist()) == (X.shape[1], list(X))
    assert (copy.frontier_, copy.rho_frontier_) == (model.frontier_, model.rho_frontier_)
    assert bool(copy.frontier_) == (not isinstance(model, PaperClassifier))
    assert bool(copy.rho_frontier_) == isinstance(model, RFLearn2)
    assert (copy.predict_proba(X.to_numpy()) == model.predict_proba(X)).all()


def test_an_array_keeps_the_place_of_a_column_that_the_model_does_not_use(reloaded):
    array = np.column_stack([np.zeros(len(X)), X.to_numpy()])
    model = RFLearn2(clusters=5, ignore=["x0"]).fit(array, Y, sensitive_features=SEX)
    copy = reloaded(model)
    assert (copy.n_features_in_, hasattr(copy, "feature_names_in_")) == (array.shape[1], False)
    assert (copy.predict_proba(array) == model.predict_proba(array)).all()
    assert refusal(copy.predict, array[:, 1:]).field == "X"


def test_a_file_without_the_order_of_its_columns_refuses_an_array():
    model = load(RELEASED)
    assert (model.n_features_in_, model.frontier_) == (len(model.model_.inputs), None)
    assert "order of its columns" in refusal(model.predict, np.ones((2, model.n_features_in_))).message


def test_a_model_scores_pandas_frames_and_lists_of_dicts():
    model = RFLearn2(clusters=5).fit(X, Y, sensitive_features=SEX)
    rows = X.head(20).assign(income=[None, *X["income"][1:20]])
    expected = model.predict_proba(rows)[:, 1].tolist()
    assert model.model_.score(rows).scores == expected
    assert model.model_.score(rows.to_dict("records")).scores == expected
