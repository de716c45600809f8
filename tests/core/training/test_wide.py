"""Tables with many columns for their rows."""

import numpy as np
import polars as pl

import fairshift
from benchmarks.bureau import SPEC, Bureau
from fairshift.evidence.prepare import prepare
from fairshift.numerics.arrays import effective_size
from fairshift.spec import Spec
from fairshift.training.plan import make_cells

BUREAU = Bureau(80)


def weights_of(train, population):
    spec = Spec.parse(SPEC).resolve(has_population=True, has_test=False)
    return make_cells(prepare(spec, train, population.drop("repaid"))).row_weights


def test_weights_undo_a_selection_on_one_column_that_no_line_describes():
    middling, left = pl.col("x10").abs() < 0.8, []
    for draw in range(4):  # one draw's error is about 0.01
        population, candidates = BUREAU.applicants(4_000, 2 * draw + 1), BUREAU.applicants(6_000, 2 * draw + 2)
        train = candidates.filter(middling | (np.random.default_rng(draw).random(6_000) < 0.3))
        found, wanted = (table.select(middling).to_series().to_numpy() for table in (train, population))
        assert found.mean() > wanted.mean() + 0.2
        left.append(np.average(found, weights=weights_of(train, population)) - wanted.mean())
    assert np.mean(np.abs(left)) < 0.06


def test_weights_stay_nearly_even_where_nothing_was_selected():
    assert effective_size(weights_of(BUREAU.applicants(1_000, 1), BUREAU.applicants(1_000, 2))) > 700


def test_with_two_rows_to_a_column_the_model_is_useful_and_its_report_true():
    truth, errors, beyond = BUREAU.applicants(20_000, 0), [], []
    first = (truth["group"] == "a").to_numpy()
    for draw in range(1, 5):
        train, population = BUREAU.applicants(160, draw, approved=True), BUREAU.applicants(2_000, draw).drop("repaid")
        trained = fairshift.train(SPEC | {"tolerance": 0.1}, train, population)
        approved = np.array(trained.model.score(truth).scores) > 0.5
        accuracy = (approved == truth["repaid"].to_numpy()).mean()
        assert accuracy > 0.62
        errors.append(trained.report.performance.accuracy.estimate - accuracy)
        beyond.append(abs(approved[first].mean() - approved[~first].mean()) - trained.report.verdict.bound)
    assert np.mean(errors) < 0.06
    assert max(beyond) < 0
