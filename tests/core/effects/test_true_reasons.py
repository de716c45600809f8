"""With no option set, nobody is blamed for what speaks for them, and what that costs is told."""

from itertools import groupby

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks import mortgages
from fairshift import train
from fairshift.learners import LEARNERS
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.effects.test_effects import change
from tests.core.support import approved, codes, gap

SPEC = {"label": "good", "protected": ["group"], "selection_rate": 0.5}


def applicants(rows=4_000, seed=0):
    """A bankruptcy marks the group, and matters too little to show beside the score."""
    rng = np.random.default_rng(seed)
    behind = rng.random(rows) < 0.45
    score, savings, age = rng.normal(-0.6 * behind), rng.normal(size=rows), rng.integers(20, 71, rows)
    bankruptcies, judgment = (rng.random(rows) < np.where(behind, 0.4, 0.05) for _ in range(2))
    odds = 1.5 + 1.5 * score + savings - 0.05 * bankruptcies - 0.05 * judgment - 2 * ((age - 45) / 25) ** 2
    columns = {"score": score, "savings": savings, "age": age, "bankruptcies": bankruptcies * 1}
    columns |= {"judgment": np.where(judgment, "yes", "no"), "group": behind * 1}
    return pl.DataFrame(columns | {"good": rng.random(rows) < expit(odds)})


ROWS = applicants()


def message(result, code):
    (found,) = (each for each in result.warnings if each.code == code)
    return found


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_clean_record_counts_against_nobody_and_a_hump_is_kept(learner):
    model, rows = fit_tables(Spec.parse(SPEC | {"learner": learner}), ROWS).model, ROWS.head(400)
    assert change(model, rows, "bankruptcies", 0, 1).max() <= 1e-9
    assert change(model, rows, "judgment", "no", "yes").max() <= 1e-9
    told = {
        (each.column, each.value) for row in model.score(rows, explain=True).reasons for each in row.adverse_reasons
    }
    assert not told & {("bankruptcies", 0), ("judgment", "no")}
    if learner != "logistic":
        assert min(change(model, rows, "age", end, 45).mean() for end in (21, 69)) > 0.2


def test_freeing_one_column_leaves_the_others_held():
    model = fit_tables(Spec.parse(SPEC | {"monotone": {"judgment": "free"}}), ROWS).model
    assert change(model, ROWS.head(1), "judgment", "no", "yes")[0] > 0.3
    assert change(model, ROWS.head(1), "bankruptcies", 0, 1)[0] <= 1e-9


def test_the_declined_settle_a_direction_that_a_few_chosen_loans_leave_open():
    rng = np.random.default_rng(1)
    bankrupt = rng.random(len(ROWS)) < 0.1
    booked = rng.random(len(ROWS)) < np.where(bankrupt, 0.03, 0.7)
    rows = ROWS.with_columns(bankruptcies=bankrupt * 1, good=pl.when(pl.Series(booked)).then("good"))
    chosen = np.flatnonzero(booked & bankrupt)
    rows = rows.with_columns(rows["good"].scatter(chosen, np.arange(len(chosen)) % 4 < 3))
    by_flag = dict(rows.group_by("bankruptcies").agg(pl.col("good").mean()).rows())
    assert by_flag[1] > by_flag[0]
    model = fit_tables(Spec.parse(SPEC | {"unlabelled": "unselected", "declined_odds": 1.5}), rows).model
    assert change(model, ROWS.head(1), "bankruptcies", 0, 1)[0] <= 1e-9


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_category_that_fairness_turned_round_is_named_in_words(learner):
    rng = np.random.default_rng(2)
    part_time = rng.random(len(ROWS)) < np.where(ROWS["group"], 0.6, 0.05)
    work = np.where(part_time, "part-time", rng.choice(["full-time", "jobless"], len(ROWS), p=[0.85, 0.15]))
    good = ROWS["good"].to_numpy() & ((work != "jobless") | (rng.random(len(ROWS)) < 0.3))
    rows = ROWS.select("score", "savings", "group", work=work, good=good)
    model = fit_tables(Spec.parse(SPEC | {"learner": learner}), rows).model
    assert change(model, rows.head(200), "work", "full-time", "part-time").mean() > 0
    earns = "earns points over" if learner == "scorecard" else "scores above"
    assert f"In 'work', 'part-time' {earns} 'full-time'," in message(model.document, "category_reversed").message
    plain = fit_tables(Spec.parse(SPEC | {"learner": learner, "constrain": False}), rows).model
    assert learner != "logistic" or "'jobless'" not in "".join(each.message for each in plain.document.warnings)


def test_the_report_says_what_holding_costs_and_which_column_would_mend_it():
    rng = np.random.default_rng(3)
    behind = rng.random(6_000) < 0.5
    score, debt, savings = rng.normal(-0.9 * behind), rng.normal(3.0 * behind), rng.normal(size=6_000)
    chance = expit(0.5 + 2 * score - 0.05 * debt + 0.7 * savings)
    rows = pl.DataFrame({"score": score, "debt": debt, "savings": savings, "group": behind * 1})
    rows = rows.with_columns(good=rng.random(6_000) < chance)
    held, freed = (train(SPEC | options, rows) for options in ({}, {"monotone": {"debt": "free"}}))
    cost = message(held.report, "monotone_cost")
    assert (cost.column, '{"debt": "free"}' in cost.remedy) == ("debt", True)
    points = 100 * (chance[approved(freed.model, rows)].mean() - chance[approved(held.model, rows)].mean())
    assert float(cost.message.split("win back ")[1].split(",")[0]) == pytest.approx(points, abs=1.5)
    alike = rows.with_columns(pl.col("group").shuffle(0))
    assert "monotone_cost" not in codes(freed.report) + codes(train(SPEC, alike).report)


@pytest.mark.parametrize("seed", range(3))
def test_holding_every_direction_still_finds_the_proof_where_there_is_one(seed):
    drawn, spec = (
        mortgages.mortgages(14_000, seed),
        mortgages.SPEC | {"criterion": "impact_ratio", "selection_rate": 0.3},
    )
    model = fit_tables(Spec.parse(spec), drawn.applicants).model
    assert (model.verdict.status, len(model.document.monotone)) == ("met", 5)
    assert mortgages.true_disparity(drawn.truth, approved(model, drawn.truth), spec) <= 0.2


@pytest.mark.parametrize("learner", ["boosted_trees", "scorecard"])
def test_an_effect_that_turns_twice_keeps_each_leg(learner):
    rng = np.random.default_rng(4)
    x, behind = rng.uniform(-4.7, 4.7, 8_000).round(2), rng.random(8_000) < 0.5
    rows = pl.DataFrame({"x": x, "score": rng.normal(-0.3 * behind), "group": behind * 1})
    rows = rows.with_columns(good=rng.random(8_000) < expit(2 * np.sin(x) + rows["score"].to_numpy()))
    rows = rows.with_columns(pl.when(pl.int_range(pl.len()) % 10 > 0).then("x"))
    fitted = fit_tables(Spec.parse(SPEC | {"learner": learner}), rows)
    grid = np.arange(-4.5, 4.6, 0.1)
    scores = np.array(fitted.model.score([{"x": each, "score": 0.0} for each in grid]).scores)
    steps = np.sign(np.diff(scores))
    assert [step for step, _ in groupby(steps[steps != 0])] == [-1, 1, -1]
    assert fitted.solved.solution.result.feasible
    assert gap(approved(fitted.model, rows), behind) <= 0.05


@pytest.mark.parametrize("learner", ["logistic", "scorecard", "boosted_trees"])
@pytest.mark.parametrize(("never", "once"), [(None, "Y"), (None, 1), (None, "months"), (999, "months")])
def test_a_blank_or_a_code_that_says_never_is_held_too(learner, never, once):
    months = pl.Series(np.random.default_rng(5).integers(1, 100, len(ROWS))) if once == "months" else pl.lit(once)
    rows = ROWS.drop("judgment", "age").with_columns(
        bankruptcies=pl.when(pl.col("bankruptcies") == 1).then(months).otherwise(never)
    )
    options = {"learner": learner, "special_values": {"bankruptcies": [999]} if never else {}}
    model = fit_tables(Spec.parse(SPEC | options), rows).model
    reasons = model.score(rows.head(600), explain=True).reasons
    own = [
        each for row in reasons for each in row.contributions if (each.column, each.value) == ("bankruptcies", never)
    ]
    assert min(each.contribution for each in own) > -0.005  # the average applicant is that of a sample


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_refusal_has_a_reason_however_strict_the_cut_off(learner):
    rows = ROWS.select("score", "savings", "group", "good")
    model = fit_tables(Spec.parse(SPEC | {"learner": learner, "selection_rate": 0.1, "tolerance": 0.5}), rows).model
    declined = [each for each in model.score(rows.head(500), explain=True).reasons if each.margin <= 0]
    assert len({each.baseline for each in declined}) == 2
    for each in declined:
        assert each.adverse_reasons
        assert each.baseline + sum(reason.contribution for reason in each.contributions) == pytest.approx(each.margin)
