"""Sampling weights, as when one good loan in five was kept."""

import numpy as np
import polars as pl
import pytest

from benchmarks import mortgages
from fairshift import DecisionAuditSpec, RFLearn2, audit_decisions, train
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.support import approved, refusal

DRAWN = mortgages.mortgages(24_000, seed=7, tiny_group=False)
TRUTH = DRAWN.truth.head(20_000)
LOANS = DRAWN.applicants.drop_nulls("repaid").drop("race", "ethnicity", "age")
KEPT = mortgages.thinned(LOANS, LOANS["repaid"] == 1, 5, np.random.default_rng(0))
SPEC = {"label": "repaid", "protected": ["sex"]}


def approval_rate(spec, rows):
    return approved(fit_tables(Spec.parse(spec), rows).model, TRUTH).mean()


@pytest.mark.parametrize("learner", ["logistic", "boosted_trees", "mlp"])
def test_weights_give_back_the_full_datas_approval_rate(learner):
    # Held to their directions, these inputs close the last of the gap only by approving more, which hides the weights.
    spec = SPEC | {"learner": learner, "monotone": {}}
    full = approval_rate(spec, LOANS)
    assert approval_rate(spec | {"weight": "weight"}, KEPT) == pytest.approx(full, abs=0.03)
    assert approval_rate(spec, KEPT.drop("weight")) < full - 0.2


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
def test_sample_weight_is_the_weight_column_and_its_scale_is_no_evidence():
    X = KEPT.drop("repaid", "weight")
    fitted = RFLearn2().fit(X, KEPT["repaid"], sensitive_features="sex", sample_weight=1000 * KEPT["weight"])
    model = fit_tables(Spec.parse(SPEC | {"weight": "weight"}), KEPT).model
    assert fitted.model_.score(TRUTH.head(50)).scores == pytest.approx(model.score(TRUTH.head(50)).scores, abs=1e-3)
    assert fitted.verdict_.bound == pytest.approx(model.verdict.bound, abs=1e-3)
    assert "weight" not in {column.name for column in model.inputs}


def test_an_audit_has_the_rates_of_repeated_rows_and_the_intervals_of_the_effective_size():
    rows = KEPT.drop_nulls("sex").with_columns(approved=pl.col("income") > 65)
    repeated = rows[np.repeat(np.arange(len(rows)), rows["weight"])]
    spec = {"decision": "approved", "protected": ["sex"], "label": "repaid"}
    weighted = audit_decisions(rows, DecisionAuditSpec(**spec, weight="weight"))
    plain = audit_decisions(repeated, DecisionAuditSpec(**spec))
    for figure in "selection_rate", "risk_difference", "accuracy":
        assert getattr(weighted.metrics, figure) == pytest.approx(getattr(plain.metrics, figure))
    assert weighted.comparisons[0].shortfall == pytest.approx(plain.comparisons[0].shortfall)
    effective, rate = rows["weight"].sum() ** 2 / (rows["weight"] ** 2).sum(), weighted.metrics.selection_rate
    width = np.ptp(weighted.metrics.selection_rate_interval)
    assert width == pytest.approx(2 * 1.96 * np.sqrt(rate * (1 - rate) / effective), rel=0.1)


@pytest.mark.parametrize(("value", "words"), [(-1, "negative"), (None, "no weight")])
def test_a_bad_weight_is_refused_by_row(value, words):
    error = refusal(train, SPEC | {"weight": "weight"}, KEPT.with_columns(KEPT["weight"].scatter(11, value)))
    assert (error.code, error.row) == ("invalid_weight", 12)
    assert words in error.message
