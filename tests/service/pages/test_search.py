"""A search's saved page."""

import re
from functools import cache

import pytest

from fairshift.alternatives.run import search
from fairshift_service.pages import render_search
from fairshift_service.pages.wording import RATE
from tests.service.helpers import applicants
from tests.service.pages.rendered import part, rows, show, text
from tests.service.pages.reports import HOSTILE_SPEC, NAMES, hostile


@cache
def searched(criterion):
    data, is_ratio = applicants(4_000), criterion == "impact_ratio"
    options = {"learners": ["logistic"], "limits": [0.75 if is_ratio else 0.12], "drop_features": [NAMES["income"]]}
    spec = data.spec | HOSTILE_SPEC | {"unlabelled": "unselected", "selection_rate": 0.6, "search": options}
    spec |= {"criterion": criterion, "min_ratio" if is_ratio else "tolerance": options["limits"][0]}
    return search(spec, hostile(data.applicants)).report


def with_candidate(report, number, **changes):
    listed = [each.model_copy(update=changes) if each.number == number else each for each in report.candidates]
    return report.model_copy(update={"candidates": listed})


@pytest.mark.parametrize("criterion", ["demographic_parity", "impact_ratio"])
def test_every_candidate_is_drawn_and_listed_with_how_uncertain_it_is(criterion):
    report = searched(criterion)
    html = render_search(report)
    lines = rows(part(html, "candidates"))[1 : len(report.candidates) + 1]
    for each, line in zip(report.candidates, lines, strict=True):
        low, high = each.disparity_interval
        gaps = [1 - each.disparity, 1 - high, 1 - low] if criterion == "impact_ratio" else [each.disparity, low, high]
        assert [float(figure) for figure in re.findall(r"[\d.]+", line[3])] == pytest.approx(gaps, abs=0.001)
        span, is_wide = "{:.1%} to {:.1%}".format(*each.bad_rate_range), RATE.is_wide(each.bad_rate_range)
        assert line[4] == (span if is_wide else f"{each.bad_rate:.1%} ({span})")
        assert ("recommended" in line[1]) == (each.number == report.recommended)
    drawn = set(re.findall(r">([^<>]+)</text>", part(html, "outcome")))
    assert drawn >= {"Plain model", "Old policy", "Recommended", *(str(each.number) for each in report.candidates)}
    assert " ".join(report.summary.split()) in text(html)
    assert f"Columns dropped: {NAMES['income']}." in text(html)
    assert not re.search(r"<(script|img)\b", html)


@pytest.mark.parametrize("status", ["met", "conditional", "inconclusive"])
def test_a_grave_warning_on_a_candidate_that_keeps_the_limit_is_given_under_the_table(status):
    report = searched("demographic_parity")
    verdict = report.candidates[report.recommended].verdict.model_copy(update={"status": status})
    html = render_search(
        with_candidate(report, report.recommended, verdict=verdict, warning_codes=["direction_reversed"])
    )
    assert f"Warning on no. {report.recommended}: a column's effect" in text(part(html, "candidates"))


@pytest.mark.parametrize("keeps_limit", [True, False])
def test_only_a_candidate_that_keeps_the_searchs_own_limit_looks_like_a_pass(keeps_limit):
    report = searched("demographic_parity")
    met = report.candidates[report.recommended]
    clean = {"verdict": met.verdict.model_copy(update={"reservations": {}}), "warning_codes": []}
    met = met.model_copy(update=clean | {"keeps_limit": keeps_limit})
    html = render_search(report.model_copy(update={"candidates": [met], "recommended": None}))
    assert ("Keeps the limit</text>" in html, '<tr class="met">' in html) == (keeps_limit, keeps_limit)
    assert rows(part(html, "candidates"))[1][2] == ("Met at 0.12" if keeps_limit else "No pass at 0.12")


def test_a_candidate_that_misses_only_its_own_stricter_limit_keeps_the_searchs():
    data, options = applicants(4_000), {"learners": ["logistic"], "limits": [0.005], "drop_features": 0}
    spec = data.spec | {"unlabelled": "unselected", "selection_rate": 0.6, "tolerance": 0.12, "search": options}
    report = search(spec, data.applicants).report
    strict = report.candidates[1]
    assert (strict.verdict.status, strict.verdict.bound < 0.12, strict.keeps_limit) == ("inconclusive", True, True)
    assert rows(part(render_search(report), "candidates"))[2][2] == "Keeps 0.12, but not its own 0.005"


def test_a_failed_candidate_stays_on_the_record():
    unmeasured = dict.fromkeys(["verdict", "disparity", "bad_rate", "bad_rate_over_plain", "auc", "selection_rate"])
    failed = with_candidate(searched("demographic_parity"), 2, status="failed", error="Out of memory.", **unmeasured)
    html = part(render_search(failed), "candidates")
    assert rows(html)[3][2:] == ["Failed", *"–" * 5]
    assert "Number 2 failed: Out of memory." in html


def test_the_page_fits_a_phone_and_a_sheet(page, tmp_path):
    show(page, render_search(searched("impact_ratio")), tmp_path, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.set_viewport_size({"width": 695, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 695
