"""No sentence of a report contradicts another, whatever the status, the basis and the criterion."""

import itertools
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from typing import get_args
from unittest import mock

import pytest

import fairshift
from fairshift.evaluation.verdict import DIRECT
from fairshift.report import Status
from fairshift.reporting.verdict import state_verdict
from fairshift.spec import CriterionName
from fairshift_service.pages import render_model_card
from fairshift_service.pages.report.certificate import certificate_findings
from fairshift_service.pages.report.opening import first_screen
from fairshift_service.pages.report.view import ReportView
from tests.service.helpers import applicants
from tests.service.pages.rendered import card_html, page_of, text
from tests.service.pages.reports import KINDS, SHARES, VERDICT_BASES, report_of

NEED_OUTCOMES = ("equal_opportunity", "equalized_odds")
# The lower bound, the estimate and the upper bound that give each status, as multiples of the limit.
FIGURES = {
    "met": (0, 0.5, 0.999),
    "conditional": (0, 0.5, 0.999),
    "inconclusive": (0.3, 0.7, 1.001),
    "not_met": (1.001, 1.5, 2),
}


def can_occur(status, basis, criterion):
    """A criterion on outcomes cannot be counted on unlabelled rows, and no other rests on inferred outcomes. Groups
    that are known by probability make a direct basis `conditional`."""
    if basis == ("population" if criterion in NEED_OUTCOMES else "inferred_outcomes"):
        return False
    return {"met": basis in DIRECT, "conditional": basis != "training_only"}.get(status, True)


COMBINATIONS = [
    each for each in itertools.product(get_args(Status), VERDICT_BASES, get_args(CriterionName)) if can_occur(*each)
]


@cache
def trained(basis, criterion):
    """A real job's report, and the arguments from which its verdict was worded. Each job that is not about test rows
    has a few, declared a sample of the population, which are too few to settle anything."""
    data = applicants(1_000)
    options, train, population = {
        "population": ({}, data.train, data.population),
        "test": ({"clusters": 5}, data.train, None),
        "reweighted": ({}, data.train, data.population.drop("sex")),
        "inferred_outcomes": ({"unlabelled": "unselected"}, data.applicants, None),
        "shares": ({"population_shares": SHARES}, data.train, None),
        "worst_case": ({"guarantee": "worst_case", "selection_features": ["housing"]}, data.train, None),
        "training_only": ({"clusters": 5}, data.train, None),
    }[basis]
    spec = data.spec | options | {"criterion": criterion, "test_is_population": basis != "training_only"}
    spec |= {"min_ratio": 0.7} if criterion == "impact_ratio" else {"tolerance": 0.15}
    module = "testing" if basis == "test" else "fit"
    with mock.patch(f"fairshift.training.{module}.state_verdict", wraps=state_verdict) as worded:
        report = fairshift.train(spec, train, population, data.test.head(1_000 if basis == "test" else 40)).report
    return report, worded.call_args


def with_status(status, basis, criterion):
    report, ((finding, groups), options) = trained(basis, criterion)
    assert finding.basis == basis
    lower, estimate, upper = (share * finding.limit for share in FIGURES[status])
    figures = {"lower": lower, "estimate": estimate, "nominal_estimate": estimate, "upper": upper}
    verdict = state_verdict(replace(finding, status=status, rows_needed=None, **figures), groups, **options)
    return report.model_copy(update={"verdict": verdict})


def assert_consistent(report, words):
    verdict, spec, (fairness, *_, advice) = report.verdict, report.provenance.spec, first_screen(ReportView(report))
    status, is_ratio = verdict.status, report.criterion == "impact_ratio"

    # The verdict stands once, and no other is given.
    assert words.count(fairness.headline) == 1
    assert ("limit is met on the population" in words) == (status == "met")
    assert ("limit is not met" in words) == (status == "not_met")
    assert ("not a pass" in words) <= (status == "conditional")
    assert (len(advice.steps) == 1) <= (fairness.badge.badge == "met")
    assert any(step.blocks or "Do not" in step.title for step in advice.steps) <= (fairness.badge.badge != "met")

    # There is one bound, on the side of the limit that the status needs.
    bounds = re.findall(r"% confidence at (least|most) ([\d.]*\d)", words)
    assert len(set(bounds)) == ("confidence" in verdict.summary)
    for side, bound in bounds:
        assert (side == "least") == ((status == "not_met") != is_ratio)
        is_beyond = float(bound) < verdict.limit if is_ratio else float(bound) > verdict.limit
        assert is_beyond if status == "not_met" else not (is_beyond and status != "inconclusive")

    # There is one limit, and it is the criterion's.
    assert {float(limit) for limit in re.findall(r"limit (?:of|is) (\d[\d.]*\d)", words)} <= {verdict.limit}
    assert not re.search(r"tolerance [\d.]+" if is_ratio else r"min_ratio [\d.]+", words)

    # What was seen of the population is told in one way.
    if spec["test_is_population"] or report.population:
        assert not re.search("No row of the population was seen|Nothing is known of the population", words)
    if verdict.basis == "test":
        assert not re.search("Do not read the test|not known to stand for the population|did not settle", words)
    if spec.get("population_shares"):
        assert "resembles no training row" not in words
    assert report.format_version == 1 or not re.search(r"(?<![\d.])0\.0% of the population", words)
    assert "ρ = 0.999" not in words


@pytest.mark.parametrize(("status", "basis", "criterion"), COMBINATIONS)
def test_no_sentence_contradicts_another(status, basis, criterion):
    report = with_status(status, basis, criterion)
    assert_consistent(report, text(card_html(report)))


@pytest.mark.parametrize("kind", KINDS)
def test_nor_does_one_on_the_page_of_any_real_job(kind):
    report = report_of(kind)
    assert (report.verdict.status, report.verdict.basis, report.criterion) in COMBINATIONS
    assert_consistent(report, text(page_of(kind)))


@pytest.mark.parametrize("kind", KINDS)
def test_no_long_sentence_stands_twice_in_a_card(kind):
    lines = [line for line in render_model_card(report_of(kind)).splitlines() if not line.startswith("|")]
    sentences = Counter(each.strip("*. ") for line in lines for each in line.split(". ") if len(each.split()) > 9)
    assert [each for each, count in sentences.items() if count > 1] == []


def test_test_rows_in_doubt_that_overrule_are_not_also_to_be_disregarded():
    data = applicants(6_000)
    spec = data.spec | {"test_is_population": True, "tolerance": 0.03}
    report = fairshift.train(spec, data.train, data.train.drop("repaid").sample(3_000, seed=0), data.test).report
    assert (report.verdict.status, report.verdict.basis) == ("not_met", "test")
    assert "test_unlike_population" in {each.code for each in report.warnings}
    words = text(card_html(report))
    assert_consistent(report, words)
    assert "can show the limit to be broken, but not met" in words


def test_the_end_of_the_scale_is_not_given_as_a_radius():
    report = report_of("everyone")
    assert report.certificate.largest_certified_rho == 0.999
    assert "reweighting those cells does not take it beyond" in " ".join(certificate_findings(ReportView(report)))
