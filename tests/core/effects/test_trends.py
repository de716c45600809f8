import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairshift.features.trends import _case_control_sample, _Regression, find_trends
from fairshift.spec import Spec
from fairshift.training.plan import load_tables


def loaded(columns, log_odds, rng, **options):
    rows = len(log_odds)
    frame = pl.DataFrame(columns | {"group": rng.integers(2, size=rows), "good": rng.random(rows) < expit(log_odds)})
    spec = Spec.parse({"label": "good", "protected": ["group"]} | options)
    return load_tables(spec.resolve(has_population=False, has_test=False), frame, None, None)


def signs(data):
    return {name: trend.sign for name, trend in zip(data.encoder.names, data.trends, strict=True)}


@pytest.mark.parametrize("learner", ["logistic", "boosted_trees"])
def test_a_direction_is_that_with_the_other_inputs_held_and_noise_has_none(learner):
    rng = np.random.default_rng(0)
    income, extra = rng.normal(size=(2, 4_000))
    amount = income + 0.6 * extra  # alone, a larger loan goes with better outcomes
    noise = {f"noise{k}": rng.normal(size=4_000) for k in range(40)}
    data = loaded({"income": income, "amount": amount} | noise, 2 * income - 0.7 * amount, rng, learner=learner)
    found = signs(data)
    assert (found["income"], found["amount"]) == (1, -1)
    assert sum(found[name] != 0 for name in noise) <= 1  # a false discovery is rare, and not impossible


def test_an_effect_that_turns_back_has_a_direction_only_for_a_straight_line():
    def found(learner):
        rng = np.random.default_rng(1)
        hump, flattens = rng.normal(size=(2, 8_000))
        odds = 1 + 0.4 * hump - 0.8 * hump**2 + np.minimum(flattens, 0)
        return signs(loaded({"hump": hump, "flattens": flattens}, odds, rng, learner=learner))

    assert found("logistic") == {"hump": 1, "flattens": 1}
    assert found("boosted_trees") == {"hump": 0, "flattens": 1}


def test_a_column_and_its_copy_both_keep_their_direction():
    rng = np.random.default_rng(2)
    debt = rng.normal(size=2_000)
    assert signs(loaded({"debt": debt, "percent": 100 * debt}, -debt, rng)) == {"debt": -1, "percent": -1}


def test_a_category_compares_the_values_that_differ_most_clearly():
    rng = np.random.default_rng(3)
    grade, town = rng.choice(list("ABC"), 3_000), rng.choice([f"town {k}" for k in range(30)], 3_000)
    data = loaded({"grade": grade, "town": town}, 1.0 * (grade == "B") - (grade == "A"), rng)
    assert signs(data) == {"grade": 1, "town": 0}
    assert [data.encoder.columns[0].categories[slot] for slot in data.trends[0].slots] == ["B", "A"]


@pytest.mark.parametrize("weighted", [False, True])
def test_slopes_are_scikit_learns_and_their_errors_those_of_repeated_samples(weighted):
    slopes, errors = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=1_000)
        train = loaded({"x": x, "y": x + rng.normal(size=1_000)}, 0.5 * x, rng).train
        weights = rng.choice([0.2, 4.2], 1_000, p=[0.8, 0.2]) if weighted else None
        fit = _Regression.fit(train.rows, train.labels, weights)
        slopes.append(fit.coefficients[0])
        errors.append(np.sqrt(fit.covariance([0])[0, 0]))
    expected = LogisticRegression(C=1 / 3, tol=1e-8).fit(train.rows.dense(), train.labels, weights).coef_[0]
    assert fit.coefficients == pytest.approx(expected, abs=1e-3)
    assert np.mean(errors) == pytest.approx(np.std(slopes), rel=0.25)


def test_labels_between_0_and_1_give_their_directions():
    rng = np.random.default_rng(0)
    columns = dict(zip(("debt", "income"), rng.normal(size=(2, 3_000)), strict=True))
    odds = 1 + columns["income"] - 0.5 * columns["debt"]
    data = loaded(columns, odds, rng)
    found = find_trends(data.encoder, data.train.rows, expit(odds), None, curved=False, among_all=None)
    assert [(each.sign, each.raw_sign) for each in found] == [(-1, -1), (1, 1)]


def test_sampling_by_outcome_keeps_the_slopes_of_labels_between_0_and_1():
    rng = np.random.default_rng(0)
    odds = 2 + (income := rng.normal(size=40_000))
    train = loaded({"income": income}, odds, rng).train
    labels = np.where(income > 0, expit(odds), train.labels)  # as if the better applicants' loans were still open
    rows, labels, weights = _case_control_sample(train.rows, labels, None)
    assert len(rows) <= 20_000
    assert _Regression.fit(rows, labels, weights).coefficients[0] == pytest.approx(1, abs=0.05)
