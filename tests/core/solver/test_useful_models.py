"""With several groups the largest gap is mostly noise, and a constant rule must not win by having none."""

import numpy as np
import polars as pl
import pytest

from fairshift.spec import Spec
from fairshift.synthetic import loan_applicants
from fairshift.training.fit import fit_tables
from tests.core.support import approved

FEATURES = ["income", "debt_ratio", "housing"]


def with_lots(table, count):
    return table.with_columns(lot=pl.int_range(pl.len()) % count)


def accuracy(model, test):
    return np.mean(approved(model, test) == (test["repaid"] == "yes").to_numpy())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("lots", "rows", "knows_population"), [(2, 3_000, True), (10, 8_000, False)])
def test_noisy_groups_get_a_useful_model_and_no_claim(lots, rows, knows_population, seed):
    loans = loan_applicants(rows, seed, policy="cut_off")
    spec = Spec.parse(loans.spec | {"protected": ["sex", "lot"], "combine": "crossed", "features": FEATURES})
    tables = (loans.train, loans.population) if knows_population else (loan_applicants(rows, seed + 10).test,)
    model = fit_tables(spec, *(with_lots(table, lots) for table in tables)).model
    constant = max((loans.test["repaid"] == outcome).mean() for outcome in ("yes", "no"))
    assert accuracy(model, loans.test) > constant + 0.05
    assert model.verdict.status == "inconclusive"
    assert "near_constant" not in [warning.code for warning in model.document.warnings]
