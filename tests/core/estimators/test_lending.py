"""A lender's parameters: status columns with many values, and what is known of the declined."""

import numpy as np
import pytest
from sklearn.base import clone

from fairshift import PaperClassifier, RFLearn1, RFLearn2, labelled_scorer, load
from tests.core.estimators.loans import EVERYONE, KNOWN, SEX, X, Y
from tests.core.support import LOANS

LABELS = {"positive_label": ["paid", "current"], "negative_label": ["written off", "late"], "pending_label": "new"}
IS_NEW = np.arange(len(Y)) % 12 == 0
STATUS = Y.map({"yes": "current", "no": "late"}).mask(IS_NEW, "new")
STATUS[1::3] = STATUS[1::3].replace({"current": "paid", "late": "written off"})
APPLICANTS, OUTCOMES = EVERYONE.drop(columns="repaid"), EVERYONE["repaid"]


def assert_survives(model, parameters, arguments, rows, tmp_path):
    """The parameters are in the model's spec, and a saved, loaded and cloned estimator refits to the same model."""
    assert {name: model.model_.provenance.spec[name] for name in parameters} == parameters
    model.save(tmp_path / "loan.fairshift")
    loaded = load(tmp_path / "loan.fairshift")
    copy = clone(loaded)
    assert {name: getattr(copy, name) for name in parameters} == parameters
    assert (loaded.predict(rows) == model.predict(rows)).all()
    assert (copy.fit(**arguments).predict_proba(rows) == model.predict_proba(rows)).all()


@pytest.mark.parametrize("kind", [RFLearn1, RFLearn2, PaperClassifier])
def test_a_status_column_is_read_by_lists_of_labels(kind, tmp_path):
    arguments = {"X": X, "y": STATUS, "sensitive_features": SEX} | (KNOWN if kind is RFLearn1 else {})
    model = kind(**LABELS).fit(**arguments)
    assert model.classes_.tolist() == ["paid", "written off"]
    paid = model.predict(X) == "paid"
    assert ((model.predict_proba(X)[:, 0] > 0.5) == paid).all()
    accuracy = (paid == (Y == "yes"))[~IS_NEW].mean()
    assert model.score(X, STATUS) == labelled_scorer()(model, X, STATUS) == pytest.approx(accuracy)
    assert accuracy > 0.7
    assert_survives(model, LABELS, arguments, X, tmp_path)


def test_predictions_use_the_first_label_of_a_list_even_if_no_row_has_it():
    model = RFLearn2(clusters=5, positive_label=["good", "yes"], negative_label=np.array(["bad", "no"]))
    assert set(model.fit(X, Y, sensitive_features=SEX).predict(X)) == {"good", "bad"}


def test_worse_odds_for_the_declined_approve_fewer_of_them(tmp_path):
    arguments = {"X": APPLICANTS, "y": OUTCOMES, "sensitive_features": "sex"}
    models = [RFLearn1(unlabelled="unselected", declined_odds=odds).fit(**arguments) for odds in (1.0, None, 9.0)]
    approved = [(model.predict(APPLICANTS[OUTCOMES.isna()]) == "yes").mean() for model in models]
    assert approved[0] > approved[1] > approved[2]
    for model, odds in zip(models, (1.0, 3.0, 9.0), strict=True):
        assert_survives(model, {"declined_odds": odds}, arguments, X, tmp_path)


@pytest.mark.parametrize("role", ["random_approval", "incumbent", "approval_chance"])
def test_a_column_about_the_old_policy_is_no_input(role, tmp_path):
    everyone = LOANS.test.to_pandas()
    rng = np.random.default_rng(0)
    by_policy = everyone["income"] > 35_000
    by_lot = ~by_policy & (rng.random(len(everyone)) < 0.2)
    flags = {"random_approval": by_lot, "incumbent": by_policy | by_lot, "approval_chance": np.where(by_policy, 1, 0.2)}
    rows = everyone.drop(columns="repaid").assign(flag=flags[role])
    arguments = {"X": rows, "y": everyone["repaid"].where(by_policy | by_lot), "sensitive_features": "sex"}
    model = RFLearn1(unlabelled="unselected", **{role: "flag"}).fit(**arguments)
    assert sorted(column.name for column in model.model_.inputs) == sorted(X)
    assert (model.predict(rows.drop(columns="flag")) == model.predict(rows.to_numpy())).all()
    assert_survives(model, {role: "flag"}, arguments, X, tmp_path)
