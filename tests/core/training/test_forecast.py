"""The declined, on simulated populations whose true bad rate is an exact sum."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

from benchmarks.verdicts import Setting
from fairshift import train
from fairshift.reject_inference.outcomes import infer_outcomes
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.job import check
from tests.core.support import approved, codes, refusal

CUT_OFF = Setting("", "hard cut-off", knows="one file", options={"selection_rate": 0.5})
HIDDEN = replace(CUT_OFF, selection="hidden cut-off")


def bad_rate(model, world):
    return 1 - world.chances[approved(model, world.table)].mean()


@cache
def job(selection, true_odds=None, lottery=0.0, applicants=8_000):
    setting = replace(CUT_OFF, selection=selection, true_odds=true_odds, lottery=lottery, applicants=applicants)
    world = setting.world(0)
    spec, table, _, _ = setting.tables(world, 0)
    return train(spec, table), world, table


@pytest.mark.parametrize("selection", ["hard cut-off", "hidden cut-off"])
def test_the_model_is_nearly_as_good_as_one_that_knew_every_outcome(selection):
    result, world, table = job(selection)
    everyone = world.draw(len(table), np.random.default_rng(0))[0]
    spec = Spec.parse({"label": "outcome", "protected": ["group"], "selection_rate": 0.5})
    limit = fit_tables(spec, everyone, everyone.drop("outcome")).model
    assert bad_rate(result.model, world) < bad_rate(limit, world) + 0.015
    assert result.report.verdict.status == "met"


@pytest.mark.parametrize("true_odds", [1, 3, 30])
def test_the_range_holds_the_truth_at_any_odds_and_the_curve_finds_it(true_odds):
    result, world, _ = job("hidden cut-off", true_odds)
    stated, truth = result.report.bad_rate, bad_rate(result.model, world)
    odds, rates = zip(*((point.odds, point.bad_rate) for point in stated.by_odds), strict=True)
    assert stated.low < truth < stated.high
    assert np.interp(np.log(true_odds), np.log(odds), rates) == pytest.approx(truth, abs=0.025)
    assert (stated.basis, stated.declined_odds, stated.estimate) == ("assumed", 3, pytest.approx(rates[odds.index(3)]))
    assert (np.diff(rates) > 0).all()
    accuracy = result.report.performance.accuracy
    assert accuracy.range[0] < world.accuracy(approved(result.model, world.table)) < accuracy.range[1]


def test_the_high_end_is_every_swap_in_going_bad():
    report = job("hidden cut-off")[0].report
    kept, new = report.swap_set.kept, report.swap_set.swapped_in
    worst = (kept.rows * kept.bad_rate + new.rows) / (kept.rows + new.rows)
    assert worst < report.bad_rate.high < worst + 0.03  # the rest is sampling error
    assert report.bad_rate.observed == pytest.approx(kept.bad_rate)
    assert "may_be_worse_than_incumbent" in codes(report)


def test_at_the_break_even_odds_both_have_the_same_bad_rate():
    report = job("hidden cut-off", 3)[0].report
    even, old = report.bad_rate.break_even_odds, report.incumbent.bad_outcome_rate
    odds, rates = zip(*((point.odds, point.bad_rate) for point in report.bad_rate.by_odds), strict=True)
    assert 1 < even < 20
    assert np.interp(np.log(even), np.log(odds), rates) == pytest.approx(old, abs=0.003)


def test_the_inputs_explain_a_cut_off_on_them_and_not_one_on_a_hidden_column():
    seen, hidden = (job(each)[0].report.against_incumbent.explained for each in ("hard cut-off", "hidden cut-off"))
    assert 0.2 < hidden < 0.45 < 0.9 < seen


def test_the_declined_have_the_stated_odds_and_known_outcomes_stay():
    spec, table, _, _ = HIDDEN.tables(HIDDEN.world(0), 0)
    plan = fit_tables(Spec.parse(spec | {"declined_odds": 4}), table).solved.plan
    labels, look_alike = plan.problem.train.labels, infer_outcomes(plan.data, plan.cells).chances(1.0)
    declined = table["outcome"].is_null().to_numpy()
    assert logit(look_alike[declined]) - logit(labels[declined]) == pytest.approx(np.log(4))
    assert (labels[~declined] == table["outcome"].drop_nulls().to_numpy()).all()


def test_random_approvals_find_the_odds_and_narrow_the_range_to_an_interval():
    (result, world, _), without = job("hidden cut-off", 8, 0.1, 20_000), job("hidden cut-off", 3)[0].report.bad_rate
    stated = result.report.bad_rate
    assert (stated.basis, stated.lottery_rows_needed) == ("random_approvals", None)
    assert 6 < stated.declined_odds < 10
    assert stated.estimate == pytest.approx(bad_rate(result.model, world), abs=0.025)
    assert stated.high - stated.low < (without.high - without.low) / 5
    assert "by_lot" not in result.report.data.features


def test_one_random_approval_hardly_moves_the_odds():
    spec, table, _, _ = HIDDEN.tables(HIDDEN.world(0), 0)
    lucky = pl.int_range(pl.len()) == table["outcome"].is_null().arg_max()
    table = table.with_columns(pl.when(lucky).then(1).otherwise("outcome").alias("outcome"), lucky=lucky)
    assert 1.5 < fit_tables(Spec.parse(spec | {"random_approval": "lucky"}), table).solved.plan.outcomes.odds < 3


def test_overrides_do_not_pass_for_a_lottery():
    world = HIDDEN.world(0)
    spec, table, _, _ = HIDDEN.tables(world, 0)
    outcomes = world.draw(len(table), np.random.default_rng(0))[0]["outcome"]
    picked = table["outcome"].is_null() & (table["x0"] + table["x1"] + table["x2"] > 1.5)
    table = table.with_columns(pl.when(picked).then(outcomes).otherwise("outcome").alias("outcome"), picked=picked)
    error = refusal(train, spec | {"random_approval": "picked"}, table)
    assert (error.code, error.field, "their risk" in error.message) == (
        "invalid_random_approval",
        "random_approval",
        True,
    )


def test_marks_that_follow_a_column_which_says_nothing_of_the_risk_are_no_lottery_either():
    spec, table, _, _ = replace(HIDDEN, lottery=0.2).tables(HIDDEN.world(0), 0)
    table = table.with_columns(branch=pl.int_range(pl.len()) % 2)
    kept = ~pl.col("by_lot") | (pl.col("branch") == 0)
    table = table.with_columns(pl.when(kept).then("outcome"), pl.col("by_lot") & kept)
    assert "in 'branch' by more than chance" in refusal(check, spec, table).message


@pytest.mark.parametrize("share", [0.003, 0.05, 0.5])
def test_a_true_lottery_is_never_refused(share):
    setting = replace(HIDDEN, lottery=share, applicants=5_000, skewed=True)
    for seed in range(10):
        assert check(*setting.tables(setting.world(seed), seed)[:2]).random_approval == "by_lot"


def test_a_lottery_of_the_size_asked_for_gives_the_swap_ins_part_to_one_point():
    result, world, _ = job("hidden cut-off", 3, applicants=20_000)
    needed, swaps = result.report.bad_rate.lottery_rows_needed, result.report.swap_set
    share = swaps.swapped_in.rows / (swaps.swapped_in.rows + swaps.kept.rows)
    chances = world.chances[approved(result.model, world.table) & (world.merit + world.unrecorded <= 0)]

    def within_a_point(rows):
        lotteries = np.random.default_rng(0).binomial(rows, chances.mean(), 4_000) / rows
        return np.mean(share * np.abs(lotteries - chances.mean()) <= 0.01)

    assert within_a_point(needed // 2) < 0.9 < 0.94 < within_a_point(needed)
    assert job("hidden cut-off", applicants=1_000)[0].report.bad_rate.lottery_rows_needed is None


def test_with_good_overlap_and_odds_of_one_the_weights_are_kept():
    soft = replace(CUT_OFF, selection="mild")
    for setting, inferred in ((soft, False), (CUT_OFF, True)):
        spec, table, _, _ = setting.tables(setting.world(0), 0)
        assert bool(fit_tables(Spec.parse(spec | {"declined_odds": 1}), table).solved.plan.outcomes) == inferred
