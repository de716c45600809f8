from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from fairshift import FairshiftWarning, Model, RFLearn2, train
from fairshift.evaluation.effects import MatchedPairs
from fairshift.evaluation.gap_sources import GroupPair, split_gaps
from fairshift.evaluation.swaps import swap_effects
from fairshift.learners import LEARNERS
from fairshift.policy.predictors import Predictor
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.support import codes

SPEC = {"label": "good", "protected": ["race"], "selection_rate": 0.5, "tolerance": 0.05}


def applicants(rows=2_000, seed=0):
    """Debt and a guarantor mark the group well and matter a little, so rewarding them is the cheap way to parity."""
    rng = np.random.default_rng(seed)
    behind = rng.random(rows) < 0.4
    score, debt = rng.normal(size=rows) - 0.8 * behind, rng.normal(size=rows) + 2 * behind
    backed, savings = rng.random(rows) < np.where(behind, 0.1, 0.9), rng.normal(size=rows)
    odds = 0.5 + 1.5 * score - 0.35 * debt + 0.6 * backed + 1.2 * savings
    return pl.DataFrame(
        {
            "score": score,
            "debt": debt,
            "guarantor": np.where(backed, "parent", "nobody"),
            "savings": savings,
            "noise": pl.Series(rng.normal(size=rows)).scatter(np.arange(0, rows, 9), None),
            "race": np.where(behind, "B", "A"),
            "good": rng.random(rows) < expit(odds),
        }
    )


ROWS = applicants()


@cache
def fitted(learner, monotone=None):
    return fit_tables(Spec.parse(SPEC | {"learner": learner, "monotone": monotone or {}}), ROWS)


@cache
def job():
    return train(SPEC | {"monotone": {}}, ROWS)


def change(model, rows, name, low, high):
    """In each row's log-odds, as a caller of the stored model finds it."""
    scores = [np.array(model.score(rows.with_columns(pl.lit(value).alias(name))).scores) for value in (low, high)]
    return np.diff(np.log(scores) - np.log1p(-np.array(scores)), axis=0)[0]


def reversed_columns(document):
    return {each.column for each in document.warnings if each.code == "direction_reversed"}


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_warning_names_each_column_that_fairness_turned_round(learner):
    model = fitted(learner).model
    harms = {"score": (1.0, -1.0), "debt": (0.0, 4.0), "guarantor": ("parent", "nobody"), "savings": (1.0, -1.0)}
    turned = {name for name, values in harms.items() if change(model, ROWS.head(500), name, *values).mean() > 0}
    assert reversed_columns(model.document) == turned != set()


@pytest.mark.parametrize("learner", LEARNERS)
def test_with_auto_no_applicant_gains_by_a_worse_value(learner):
    model = Model.from_bytes(fitted(learner, "auto").model.to_bytes())
    assert (reversed_columns(model.document), model.document.monotone) == (set(), ["debt", "noise", "savings", "score"])
    assert model.provenance.spec["monotone"] == "auto"
    rows = applicants(300, seed=1)
    for low in np.arange(-3.0, 4.0):
        assert change(model, rows, "debt", low, low + 1).max() <= 1e-9
        assert change(model, rows, "score", low, low + 1).min() >= -1e-9
    assert change(model, rows, "guarantor", "nobody", "parent").min() >= -1e-9
    assert change(model, rows, "savings", -1.0, 1.0).mean() > 0.5
    # A value that training never had is made neutral, which must not undo a direction either.
    assert change(model, rows.with_columns(guarantor=pl.lit("friend")), "debt", 0.0, 0.5).max() <= 1e-9


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learners_quick_swaps_are_the_definitions(learner):
    solved = fitted(learner).solved
    data, predictor = solved.plan.data, solved.solution.predictor
    pairs = MatchedPairs.draw(data.encoder, data.trends, data.train.rows, data.train.relative_weights)
    given = predictor, data.encoder, pairs.rows, pairs.high, pairs.low
    assert swap_effects.dispatch(type(predictor)) is not swap_effects.dispatch(Predictor)
    assert swap_effects(*given) == pytest.approx(swap_effects.dispatch(Predictor)(*given), abs=1e-9)


def test_a_linear_effect_is_the_coefficient_times_the_mean_distance_between_two_applicants():
    report, slopes = job().report, {each.feature: each.coefficient for each in job().model.weights().coefficients}
    effects = {each.name: each for each in report.effects}
    assert list(effects) == [each.name for each in report.importances]
    for name in ("score", "debt", "savings"):
        distance = np.abs(ROWS[name].to_numpy()[:, None] - ROWS[name].to_numpy()).mean()
        assert effects[name].effect == pytest.approx(slopes[name] * distance, rel=0.05)
    backed = effects["guarantor"]
    assert (backed.value, backed.against, backed.direction) == ("parent", "nobody", "increasing")
    assert backed.effect == pytest.approx(slopes["guarantor=parent"] - slopes["guarantor=nobody"])
    assert (effects["debt"].plain_effect < 0 < effects["debt"].effect, effects["noise"].direction) == (True, None)
    assert {name for name, each in effects.items() if each.reversed} == reversed_columns(report)


def test_a_rare_flag_has_its_whole_effect():
    rows = ROWS.with_columns(flag=(pl.int_range(pl.len()) % 200 == 0).cast(pl.Int64))
    result = train(SPEC, rows, test=rows.head(50))
    effect = next(each.effect for each in result.report.effects if each.name == "flag")
    assert effect == pytest.approx(change(result.model, rows.head(1), "flag", 0, 1)[0])


def test_selection_weights_alone_can_turn_an_effect_and_that_is_told_too():
    rng = np.random.default_rng(0)
    x, far = rng.normal(size=8_000), rng.random(8_000) < 0.7
    good = rng.random(8_000) < expit(np.where(far, -x, x))
    everyone = pl.DataFrame({"x": x, "far": far * 1, "race": rng.integers(2, size=8_000), "good": good})
    selected = everyone.filter(rng.random(8_000) < np.where(far, 0.12, 0.9))
    spec = Spec.parse({"label": "good", "protected": ["race"], "constrain": False, "monotone": {}})
    assert reversed_columns(fit_tables(spec, selected, everyone.drop("good")).model.document) == {"x"}


def test_a_direction_that_was_asked_for_against_the_outcomes_is_questioned():
    model = fit_tables(Spec.parse(SPEC | {"monotone": {"debt": "increasing"}}), ROWS).model
    assert "`monotone` asks" in next(each.remedy for each in model.document.warnings if each.column == "debt")


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
def test_an_estimator_holds_directions_and_warns_where_they_are_freed():
    given = {"X": ROWS.drop("good", "race"), "y": ROWS["good"], "sensitive_features": ROWS["race"]}
    with pytest.warns(FairshiftWarning, match="a higher 'debt' clearly goes with worse outcomes"):
        RFLearn2(selection_rate=0.5, monotone={}).fit(**given)
    assert "direction_reversed" not in codes(RFLearn2(selection_rate=0.5).fit(**given).model_.document)


def test_the_gap_is_split_by_coefficient_times_the_difference_in_means():
    (sources,) = job().report.gap_sources
    slopes = {each.feature: each.coefficient for each in job().model.weights().coefficients}
    means = {race: ROWS.filter(race=race).mean() for race in "AB"}
    inputs = {each.name: each for each in sources.inputs}
    assert (sources.column, sources.group, sources.reference) == ("race", "B", "A")
    for name in ("score", "debt", "savings"):
        assert inputs[name].difference == pytest.approx(slopes[name] * (means["A"][name] - means["B"][name]).item())
    scores = np.array(job().model.score(ROWS).scores)
    margins, behind = np.log(scores / (1 - scores)), (ROWS["race"] == "B").to_numpy()
    assert sources.score_gap == pytest.approx(margins[~behind].mean() - margins[behind].mean())
    assert list(inputs)[:3] == ["score", "debt", "guarantor"]
    assert sum(max(each.plain_share, 0) for each in sources.inputs) == pytest.approx(1)


def test_the_gap_is_against_the_named_reference_and_passes_over_small_groups():
    worst = pl.col("score").rank() <= 60
    rows = ROWS.with_columns(race=pl.when(worst).then(pl.lit("C")).otherwise("race"), sex=pl.col("savings") > 0)
    review = {"protected": ["race", "sex"], "combine": "separately", "reference": {"sex": False}, "constrain": False}
    report = train(
        SPEC | review | {"min_group_share": 0.05, "features": ROWS.columns[:5]}, rows, test=rows.head(50)
    ).report
    race, sex = report.gap_sources
    assert (race.group, race.reference, race.inputs[0].name) == ("B", "A", "score")
    assert (sex.reference, sex.plain_score_gap < 0) == ("false", True)


def test_inferred_groups_get_the_gap_of_the_true_ones():
    rng, rows = np.random.default_rng(0), applicants(6_000)
    signal = 2.0 * (rows["race"] == "B").to_numpy() + rng.normal(size=6_000)
    rows = rows.with_columns(p=expit(np.log(0.4 / 0.6) + 2 * signal - 2))
    spec = SPEC | {"constrain": False, "clusters": 2}
    known = train(spec, rows.drop("p"), test=rows.head(50)).report.gap_sources[0]
    blind = rows.drop("race")
    inferred = train(spec | {"group_probabilities": {"race": {"B": "p"}}}, blind, test=blind.head(50))
    assert inferred.report.gap_sources[0].plain_score_gap == pytest.approx(known.plain_score_gap, rel=0.06)


def test_the_shapley_values_of_a_few_rows_give_the_means_of_all():
    model, rows = fitted("boosted_trees").model, applicants(6_000, seed=2)
    encoded, behind = model.encoder.encode(rows, table="rows"), (rows["race"] == "B").to_numpy()
    pair = GroupPair(
        column="race", group="B", reference="A", contrast=~behind / (~behind).sum() - behind / behind.sum()
    )
    exact, estimated = (
        split_gaps([pair], model.encoder, encoded, [model.policy.contributions] * 2, costly=costly)[0]
        for costly in (False, True)
    )
    expected = {each.name: each.difference for each in exact.inputs}
    assert {each.name: each.difference for each in estimated.inputs} == pytest.approx(expected, abs=0.04)
