"""`calibration_error` is about the risks, and not the scores."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fairshift import Model, audit_model, train
from tests.core.support import FEW, LOANS

RELEASED = Path(__file__).resolve().parents[2] / "fixtures" / "0.1.0" / "logistic.fairshift"


@pytest.fixture(scope="module")
def strict():
    """So strict a cut-off leaves the scores far from any chance."""
    return train(LOANS.spec | {"selection_rate": 0.2}, LOANS.train, LOANS.population, LOANS.test)


def test_it_is_the_distance_between_risks_and_outcomes_by_decile(strict):
    risks, bad = strict.model.predict_risk(LOANS.test), (LOANS.test["repaid"] == "no").to_numpy()
    expected = np.mean([abs(risks[rows].mean() - bad[rows].mean()) for rows in np.split(np.argsort(risks), 10)])
    for block in strict.report.test, audit_model(strict.model, LOANS.test).metrics:
        assert block.calibration_error == pytest.approx(expected, abs=1e-3)
        assert sum(each.rows * each.mean_risk for each in block.calibration) == pytest.approx(risks.sum())


def test_it_is_small_for_healthy_models_and_large_once_outcomes_collapse(strict):
    baselines = strict.report.baselines
    assert max(each.test.calibration_error for each in (strict.report, *dict(baselines).values())) < 0.06
    collapsed = LOANS.test.with_columns(
        repaid=pl.when(pl.int_range(pl.len()) % 2 == 0).then("repaid").otherwise(pl.lit("no"))
    )
    assert audit_model(strict.model, collapsed).metrics.calibration_error > 0.2


def test_a_holdout_has_the_risks_of_its_own_fit():
    assert train(LOANS.spec | {"selection_rate": 0.2}, LOANS.train).report.holdout.calibration_error < 0.07


def test_a_model_without_risks_has_none():
    metrics = audit_model(Model.load(RELEASED), FEW.test).metrics
    assert (metrics.calibration_error, metrics.calibration[0].mean_risk) == (None, None)
