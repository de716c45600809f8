"""Wild values and codes must not take a column away, and ordinary columns must raise no alarm."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from fairshift.features.outliers import find_outliers
from fairshift.spec import Spec
from fairshift.synthetic import loan_applicants
from fairshift.training.fit import fit_tables
from tests.core.support import LOANS, approved, codes

ROWS = 3_000
ORDINARY = {
    "skewed": lambda rng: rng.lognormal(10, 1, ROWS).round(),
    "mostly zero": lambda rng: rng.lognormal(7, 0.7, ROWS).round() * (rng.random(ROWS) < 0.05),
    "rare flag": lambda rng: (rng.random(ROWS) < 0.02) * 1.0,
    "two terms": lambda rng: rng.choice([36.0, 60], ROWS),
    "terms with mortgages": lambda rng: rng.choice([12.0, 24, 36, 60, 360], ROWS),
    "prices": lambda rng: rng.choice([19.0, 29, 49, 99], ROWS),
    "limits": lambda rng: rng.choice([500.0, 1_000, 2_000, 5_000, 10_000, 50_000], ROWS),
    "days late": lambda rng: rng.choice([0.0, 30, 60, 90, 120], ROWS, p=[0.9, 0.05, 0.03, 0.01, 0.01]),
    "count": lambda rng: rng.poisson(0.5, ROWS) * 1.0,
    "long count": lambda rng: rng.negative_binomial(0.3, 0.1, ROWS) * 1.0,
    "percentile": lambda rng: rng.integers(0, 100, ROWS) * 1.0,
    "sign": lambda rng: rng.choice([-1.0, 0, 1], ROWS),
    "overdrafts": lambda rng: (rng.lognormal(6, 1, ROWS) * np.where(rng.random(ROWS) < 0.02, -1, 1)).round(),
}
TRUTH = loan_applicants(20_000, seed=9).test


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_column_has_no_codes_or_wild_values(kind):
    for seed in range(5):
        numbers = ORDINARY[kind](np.random.default_rng(seed))
        found = find_outliers(numbers)
        assert (found.codes, found.wild_rows) == ([], 0)
        assert found.usual[0] <= numbers.min() <= numbers.max() <= found.usual[1]


@pytest.mark.parametrize("kind", ORDINARY)
@pytest.mark.parametrize("special", [[999_999_999], [-9_999_999], [999_999_998, 999_999_999]], ids=str)
@pytest.mark.parametrize("share", [0.01, 0.1])
def test_codes_are_found_in_any_column(kind, special, share):
    numbers = ORDINARY[kind](np.random.default_rng(0))
    numbers[: int(share * ROWS)] = np.resize(special, int(share * ROWS))
    assert find_outliers(numbers).codes == special


@pytest.mark.parametrize("kind", ORDINARY)
@pytest.mark.parametrize("wild", [[1e8], [-1e300], [1e8, 1e9, 1e10], [-1e9, 1e9]], ids=str)
def test_wild_values_leave_the_bounds_near_the_ordinary_range(kind, wild):
    numbers = ORDINARY[kind](np.random.default_rng(0))
    found = find_outliers(np.append(numbers, wild))
    assert (found.codes, found.wild_rows) == ([], len(wild))
    assert found.high - found.low <= 3.001 * np.ptp(numbers)


@cache
def fitted(learner, column=None, values=()):
    table = LOANS.train
    if column:
        cells = table[column].to_numpy().astype(float)
        cells[: len(values)] = values
        table = table.with_columns(pl.Series(column, cells))
    return fit_tables(Spec.parse(LOANS.spec | {"learner": learner, "tolerance": 1.0}), table, LOANS.population).model


def accuracy(model):
    return (approved(model, TRUTH) == (TRUTH["repaid"] == "yes").to_numpy()).mean()


@pytest.mark.parametrize("learner", ["logistic", "mlp"])
@pytest.mark.parametrize(
    ("column", "values", "warning"),
    [
        ("income", (1e8,), "wild_values"),
        ("income", (999_999_999,) * 35, "likely_code"),
        ("income", (999_999_999,) * 350, "likely_code"),
        ("debt_ratio", (-999,) * 175, "likely_code"),
        ("debt_ratio", tuple(range(1_000, 1_030)), "wild_values"),
    ],
    ids=["one income", "a code in 1%", "a code in 10%", "a negative code", "thirty amounts among ratios"],
)
def test_they_cost_under_half_a_point_and_are_named(learner, column, values, warning):
    model = fitted(learner, column, values)
    assert accuracy(model) > accuracy(fitted(learner)) - 0.005
    assert [each.column for each in model.document.warnings if each.code == warning] == [column]
    assert not {"wild_values", "likely_code"} & set(codes(fitted(learner).document))


def test_a_small_file_with_a_code_scores_as_it_does_without_those_rows():
    table = LOANS.train.head(200).select("income", "debt_ratio", "sex", "repaid")
    coded = pl.concat([table, table.head(2).with_columns(income=pl.lit(999_999_999.0))])
    rows, spec = {"income": [20_000, 90_000], "debt_ratio": [0.3, 0.3]}, Spec.parse(LOANS.spec | {"tolerance": 0.5})
    clean, scores = (fit_tables(spec, each).model.score(rows).scores for each in (table, coded))
    assert scores == pytest.approx(clean, abs=0.03)
    assert scores[1] - scores[0] > 0.3


def test_published_coefficients_reproduce_the_scores_of_codes_and_bounded_values():
    model = fitted("logistic", "income", (999_999_999,) * 35)
    weights, usual = model.weights(), LOANS.test.row(0, named=True)
    terms = {each.feature: each for each in weights.coefficients}

    def term(name, value):
        if level := terms.get(f"{name}={value}"):
            return level.coefficient
        return terms[name].coefficient * np.clip(value, terms[name].low, terms[name].high)

    rows = [usual, usual | {"income": 999_999_999}, usual | {"income": 1e7}, usual | {"age": -410}]
    margins = [weights.intercept + sum(term(each.name, row[each.name]) for each in model.inputs) for row in rows]
    assert expit(margins) == pytest.approx(model.score_records(rows).scores)
