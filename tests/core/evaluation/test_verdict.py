from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.verdicts import SETTINGS, simulate
from fairshift import train
from fairshift.synthetic import loan_applicants
from tests.core.support import FEW, LOANS, codes, trained

BY_NAME = {setting.name: setting for setting in SETTINGS}


def test_claims_are_seldom_false_and_not_withheld():
    names = ["2,000 rows a group", "a hard cut-off", "selection on an unrecorded column", "one file of all applicants"]
    runs = [simulate(replace(BY_NAME[name], applicants=6_000), seed) for name in names for seed in range(15)]
    assert np.mean([run["false_claim"] for run in runs]) <= 0.05
    assert np.mean([run["covered"] for run in runs]) >= 0.93
    assert np.mean([run["useful"] for run in runs]) >= 0.9


@pytest.mark.parametrize(
    "name", ["300 population rows", "RFLearn2, a biased test set", "equal opportunity, a hard cut-off"]
)
def test_weak_evidence_gives_no_claim(name):
    assert not any(simulate(replace(BY_NAME[name], applicants=6_000), seed)["claim"] for seed in range(3))


def test_met_is_measured_on_the_population():
    report = trained().report
    assert (report.verdict.status, report.verdict.basis) == ("met", "population")
    assert report.verdict.estimate == report.population.risk_difference < report.verdict.bound <= 0.05


def test_without_the_population_only_a_population_test_set_can_decide():
    silent, told = (
        train(LOANS.spec | {"test_is_population": flag}, LOANS.train, test=LOANS.test) for flag in (False, True)
    )
    assert silent.report.train.risk_difference <= 0.01
    assert (silent.report.verdict.status, silent.report.verdict.basis) == ("inconclusive", "training_only")
    assert (told.report.verdict.status, told.report.verdict.basis) == ("not_met", "test")
    assert told.model.verdict == told.report.verdict
    assert told.model.document.scorer == silent.model.document.scorer


def test_a_population_test_set_overrules_a_false_assumption():
    # Selection did depend on the group, which population rows without it cannot show.
    blind = LOANS.population.drop("sex")
    own, checked = (
        train(LOANS.spec | {"test_is_population": flag}, LOANS.train, blind, LOANS.test).report
        for flag in (False, True)
    )
    assert (own.verdict.status, own.verdict.basis) == ("conditional", "reweighted")
    assert "not on the group" in own.verdict.summary
    assert own.population.risk_difference is None
    assert (checked.verdict.status, checked.verdict.basis) == ("not_met", "test")


def test_the_training_rows_cannot_pass_for_the_population():
    as_population = train(LOANS.spec, LOANS.train, LOANS.train, LOANS.test).report
    as_test = train(LOANS.spec | {"test_is_population": True}, LOANS.train, test=LOANS.train).report
    assert as_population.verdict.status == as_test.verdict.status == "inconclusive"
    assert "training rows again" in as_population.verdict.summary
    assert "test_repeats_training" in codes(as_test)


def test_more_rows_are_not_promised_to_settle_a_doubt():
    verdict = train(FEW.spec, FEW.train, FEW.train, FEW.test).report.verdict
    assert (verdict.status, verdict.rows_needed) == ("inconclusive", None)


def test_a_test_set_unlike_the_population_is_named():
    report = train(LOANS.spec, LOANS.train, LOANS.population, loan_applicants(6_000, seed=9).train).report
    assert "test_unlike_population" in codes(report)
    assert "test_unlike_population" not in codes(trained().report)


def test_a_small_group_leaves_it_open_and_says_how_many_rows_would_settle_it():
    report = train(FEW.spec, FEW.train, FEW.population.head(300), FEW.test).report
    verdict = report.verdict
    assert verdict.status == "inconclusive"
    assert verdict.estimate <= 0.05 < verdict.bound
    assert 1_000 <= verdict.rows_needed <= 3_000
    assert f"{verdict.rows_needed:,}" in verdict.summary
    assert codes(report) == ["small_group", "poor_overlap", "protected_input"]


def test_a_group_that_the_population_rows_lack_leaves_it_open():
    population = LOANS.population.filter(pl.col("employment") != "self-employed")
    spec = LOANS.spec | {"protected": ["employment"], "tolerance": 0.2}
    verdict = train(spec, LOANS.train, population, LOANS.test).report.verdict
    assert verdict.bound <= 0.2
    assert verdict.status == "inconclusive"
    assert "employment=self-employed" in verdict.summary


def test_rows_of_unknown_group_are_trained_on_counted_and_mentioned():
    hide = pl.when(pl.int_range(pl.len()) >= 50).then(pl.col("sex"))
    report = train(LOANS.spec, LOANS.train.with_columns(hide), LOANS.population.with_columns(hide), LOANS.test).report
    assert report.train.rows == len(LOANS.train)
    assert (report.population.groups[-1].group, report.population.groups[-1].rows) == ({"sex": None}, 50)
    assert "leaves out 50 rows" in report.verdict.summary


def test_a_near_constant_model_says_so_and_points_to_the_remedy():
    report = train(LOANS.spec | {"guarantee": "worst_case", "rho": 0.8}, LOANS.train, test=LOANS.test).report
    warning = report.warnings[codes(report).index("near_constant")]
    assert "selection_features" in warning.remedy
    assert "nearly everyone" in report.verdict.summary
