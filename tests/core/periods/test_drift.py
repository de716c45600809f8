from functools import cache

import numpy as np
import polars as pl
import pytest

from fairshift import Model, audit_model
from fairshift.evaluation.drift import drift, psi, stability
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.support import LOANS, codes


def opened(frame, first_day):
    return frame.with_columns(opened=(first_day + pl.int_range(pl.len()) % 300).cast(pl.Date))


@cache
def model():
    return fit_tables(Spec.parse(LOANS.spec), opened(LOANS.train, 19_000), opened(LOANS.population, 19_000)).model


def shifts(rows):
    return drift(model().document.profile, model().encoder, model().encoder.encode(rows, table="rows"))


LATER = opened(LOANS.test, 19_400)


@pytest.mark.parametrize("size", [1, 10, 40, 60])
def test_a_few_rows_of_the_same_population_raise_no_alarm(size):
    found = [shift for part in range(50) for shift in shifts(LATER.slice(part * size, size)) if shift.name != "opened"]
    assert not any(shift.drifted for shift in found)
    assert sum(shift.psi > 0.25 for shift in found) > 25
    assert np.mean([each.psi for each in found]) == pytest.approx(
        np.mean([each.chance_psi for each in found]), rel=0.15
    )


def test_a_date_neither_drifts_nor_hides_the_column_that_did():
    audit = audit_model(model(), LATER.head(60))
    assert not {"drift", "score_drift", "unlike_training"} & set(codes(audit))
    moved = audit_model(model(), LATER.head(60).with_columns(pl.col("income") / 2))
    assert [each.name for each in moved.drift if each.drifted] == ["income"]
    assert (moved.drift[0].name, moved.drift[-1].name) == ("income", "opened")
    assert "opened" not in next(each.message for each in moved.warnings if each.code == "drift")


@pytest.mark.parametrize("shares", [[0.1] * 10, [0.995, 0.005, 0], np.arange(1, 61) ** -2.0])
@pytest.mark.parametrize("rows", [15, 50, 400])
def test_the_index_by_chance_is_a_simulations_mean_and_false_alarms_are_rare(shares, rows):
    shares = np.array(shares) / np.sum(shares)
    draws = np.random.default_rng(0).multinomial(rows, shares, 600).astype(float)
    found = [stability(shares, None, counts, rows, 1) for counts in draws]
    assert np.mean([each.psi for each in found]) == pytest.approx(found[0].chance_psi, rel=0.12)
    assert sum(each.drifted for each in found) <= 2


def test_a_small_reference_raises_no_alarm_either():
    rng, shares = np.random.default_rng(0), np.full(30, 1 / 30)
    pairs = zip(rng.multinomial(80, shares, 300) / 80, rng.multinomial(5_000, shares, 300) * 1.0, strict=True)
    assert sum(stability(reference, 80, counts, 5_000, 1).drifted for reference, counts in pairs) <= 2


def test_a_rare_value_that_became_common_is_drift():
    assert stability(np.array([0.999, 0.001]), 10_000, np.array([30.0, 20.0]), 50, 20).drifted


def test_the_scores_index_is_that_of_the_populations_deciles():
    own, new = opened(LOANS.population, 19_000), LATER.with_columns(pl.col("income") / 2)
    usual, scores = (np.array(model().score(each).scores) for each in (own, new))
    edges = [0, *np.quantile(usual, np.arange(1, 10) / 10), 1]
    audit = audit_model(Model.from_bytes(model().to_bytes()), new)
    assert audit.score_psi == pytest.approx(psi(*(np.histogram(each, edges)[0] for each in (usual, scores))), rel=0.02)
    assert "score_drift" in codes(audit)
    assert audit_model(model(), own).score_psi == pytest.approx(0, abs=1e-9)


def test_sampling_weights_undo_a_drift_that_is_only_the_sampling():
    rich = pl.col("income") > LATER["income"].median()
    rows = LATER.filter(~rich | (pl.int_range(pl.len()) % 8 == 0)).with_columns(weight=1 + 7 * rich)
    assert "drift" in codes(audit_model(model(), rows))
    assert "drift" not in codes(audit_model(model(), rows, weight="weight"))
