import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from benchmarks.worlds import SELECTIONS, world
from fairshift.selection.cells import Cells
from fairshift.training.job import check
from tests.core.support import FEW, LOANS, planned, quick, refusal

WORLD_SPEC = {"label": "outcome", "positive_label": 1, "protected": ["group"]}


@quick
@given(st.integers(1, 12), st.integers(0, 2**32))
def test_the_adversary_agrees_with_an_lp_solver(count, seed):
    rng = np.random.default_rng(seed)
    index, losses = np.append(np.arange(count), rng.integers(count, size=30)), rng.random(count + 30)
    weight = rng.gamma(2, size=count)
    weight /= weight[index].mean()
    cells = Cells(
        kind="strata",
        index=index,
        weight=weight,
        low=weight * rng.random(count),
        high=weight * (1 + rng.random(count)),
        descriptions=[""] * count,
    )
    bounds = list(zip(cells.low, cells.high, strict=True))
    best = linprog(-np.bincount(index, losses), A_eq=[np.bincount(index)], b_eq=[len(index)], bounds=bounds)
    worst = cells.worst(losses)
    assert worst @ losses == pytest.approx(-best.fun)
    assert worst.mean() == pytest.approx(1)


@pytest.mark.parametrize("one_file", [False, True])
def test_estimated_weights_follow_the_true_ones(one_file):
    truth, rng = world((0.6, 0.4)), np.random.default_rng(0)
    chance = SELECTIONS["on the group"](truth)[:20_000]
    kept = rng.random(20_000) < chance
    everyone = truth.table[:20_000].with_columns(outcome=pl.when(pl.Series(kept)).then(pl.int_range(pl.len()) % 2))
    if one_file:
        _, plan = planned(WORLD_SPEC | {"unlabelled": "unselected", "declined_odds": 1}, everyone, None)
    else:
        _, plan = planned(WORLD_SPEC, everyone.filter(kept), truth.table[20_000:40_000])
    cells, true = plan.cells, chance.mean() / chance[kept]
    by_cell = np.bincount(cells.index, true) / cells.rows
    assert np.corrcoef(cells.row_weights, true)[0, 1] > 0.85
    assert cells.row_weights.mean() == pytest.approx(1)
    assert ((cells.low <= by_cell) & (by_cell <= cells.high)).mean() >= 0.75
    for name in ("x0", "x1"):
        weighted = cells.row_weights @ truth.column(name)[:20_000][kept] / kept.sum()
        assert weighted == pytest.approx(truth.column(name).mean(), abs=0.04)
    assert cells.unsupported_share < 0.01
    assert (plan.problem.shared_rows is not None) == one_file


def test_a_hard_cut_off_shows_as_unsupported_rows():
    _, plan = planned(None, LOANS.train.filter(pl.col("income") > 40_000), LOANS.population)
    below = (LOANS.population["income"] <= 40_000).mean()
    assert 0.7 * below < plan.cells.unsupported_share <= below + 0.01


def test_few_distinct_rows_are_the_cells_and_get_the_frequency_ratio():
    data, plan = planned({"features": ["housing"]}, LOANS.train, LOANS.population)
    cells, kind = plan.cells, (pl.col("sex") == "female") & (pl.col("housing") == "owns")
    ratio = LOANS.population.select(kind.mean()).item() / LOANS.train.select(kind.mean()).item()
    assert (cells.kind, len(cells)) == ("identical_rows", 4)
    assert cells.row_weights[data.frame.select(kind).to_series().to_numpy()] == pytest.approx(ratio)


def test_small_data_gets_fewer_clusters():
    cells = planned({"rho": 0.3}, population=None)[1].cells
    assert (cells.kind, len(cells)) == ("clusters", len(FEW.train) // 30)
    assert (cells.low, cells.high) == (pytest.approx(0.7), pytest.approx(1.3))


def line(share, **where):
    return {"where": where, "share": share}


def test_raking_reaches_every_table():
    by_sex = [line(0.5, sex="Female"), line(0.5, sex="male")]
    by_age = [line(0.4, age={"max": 30}), line(0.35, age={"min": 30, "max": 50})]  # the rest is implied
    weights = planned({"population_shares": [by_sex, by_age]}, population=None)[1].cells.row_weights
    for rows, share in [
        (FEW.train["sex"] == "female", 0.5),
        (FEW.train["age"] < 30, 0.4),
        (FEW.train["age"] >= 50, 0.25),
    ]:
        assert weights[rows.to_numpy()].sum() / len(weights) == pytest.approx(share, abs=1e-5)


def test_a_share_without_training_rows_is_unsupported():
    table = [line(0.9, age={"max": 100}), line(0.1, age={"min": 100})]
    assert planned({"population_shares": [table]}, population=None)[1].cells.unsupported_share == 0.1


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ([[line(0.7, sex="female"), line(0.7, sex="male")]], "add up to 1.4"),
        ([[line(0.3, sex="female"), line(0.3, sex="male")]], "add up to 0.6"),
        ([[line(0.5, age={"max": 40}), line(0.5, age={"min": 30})]], "overlap"),
        ([[line(0.5, sex="female"), line(0.5, sex="man")]], "in no line"),
        ([[line(1, sex={"min": 1})]], "not a range"),
        ([[line(1, age={"min": 5, "max": 5})]], "is empty"),
        ([[line(1, repaid="yes")]], "is the label"),
        ([[line(1, agee=3)]], "Did you mean 'age'"),
        ([[line(0.2, sex="female")], [line(0.8, sex="female")]], "all the tables at once"),
    ],
)
def test_wrong_shares_are_refused_before_training(tables, words):
    error = refusal(check, FEW.spec | {"population_shares": tables}, FEW.train)
    assert (error.field, words in error.message) == ("population_shares", True)
