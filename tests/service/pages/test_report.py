import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from html import unescape
from typing import get_args

import pytest
from markdown_it import MarkdownIt

from fairshift.report import Basis, Status
from fairshift_service.pages import render_model_card, render_report
from fairshift_service.pages.report.strips import Limit, Mark, Strip, Strips
from fairshift_service.pages.wording import against
from tests.service.pages.reports import KINDS, NAMES, VALUES, report_of


@cache
def page_of(kind):
    return render_report(report_of(kind))


@cache
def card_of(kind):
    return MarkdownIt("commonmark").enable("table").render(render_model_card(report_of(kind)))


def section(kind, name):
    return re.search(f'<section id="{name}".*?</section>', page_of(kind), re.DOTALL)[0]


def text(html):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", html, flags=re.DOTALL)).split())


def rows(html):
    found = re.findall(r"<tr>(.*?)</tr>", html, re.DOTALL)
    return [[text(cell) for cell in re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", row, re.DOTALL)] for row in found]


def test_the_kinds_cover_every_status_and_basis():
    verdicts = [report_of(kind).verdict for kind in KINDS]
    assert {verdict.status for verdict in verdicts} == set(get_args(Status))
    assert {verdict.basis for verdict in verdicts} == set(get_args(Basis))


@pytest.mark.parametrize("kind", KINDS)
def test_page_and_card_give_the_same_facts_and_claim_no_more_than_the_verdict(kind):
    report, page, card = report_of(kind), page_of(kind), card_of(kind)
    told = [report.verdict.summary, *(part for each in report.warnings for part in (each.message, each.remedy or ""))]
    for words in map(text, (page, card)):
        for sentence in told:
            assert " ".join(sentence.replace("\u202e", "\ufffd").split()) in words
        assert not re.search(r"\b(None|nan|inf)\b|-0\.0+\b", words)
        assert ("The fairness limit is met" in words) == (report.verdict.status == "met")
        assert ("Not a pass" in words) == (report.verdict.status == "conditional")
    assert rows(page) == rows(card)
    is_green = bool(re.search(r'class="[^"]*\bmet\b', page))
    assert is_green == (report.verdict.status == "met" and "near_constant" not in {w.code for w in report.warnings})
    places = [float(place) for place in re.findall(r' (?:cx|x|x1|x2|width)="([^"]+)%"', page)]
    assert 0 <= min(places) < max(places) <= 100


def test_a_full_report_has_every_picture_with_its_reading_and_its_table():
    figures = re.findall(r"<figure>.*?<h3>(.*?)</h3><p>(.*?)</p>(.*?)</figure>", page_of("met"), re.DOTALL)
    assert [title for title, _, _ in figures] == [
        *["Risk difference", "Accuracy", "Selection rate", "Impact ratio", "Difference by column"],
        *["Worst case as ρ grows", "Most sensitive columns", "Accuracy against fairness", "Influence by column"],
    ]
    assert all(reading and "<svg" in picture for _, reading, picture in figures)
    for name in ("comparison", "groups", "sample", "robustness", "frontier", "drivers"):
        assert len(rows(section("met", name))) > 2
    assert "Accuracy against the guarantee" in section("sample only", "frontier")
    assert "True positive rate</h3>" in section("opportunity", "groups")
    assert "False positive rate</h3>" in section("tiny groups", "groups")


def test_the_figures_are_those_of_the_report():
    report = report_of("met")
    shown = {tuple(row[:2]): row[3] for row in rows(section("met", "comparison")) if len(row) == 6}
    models = {"Plain model": report.baselines.unconstrained, "Fair on the sample": report.baselines.fair_on_train}
    for name, model in {**models, "This model": report}.items():
        for title, block in (("Training rows", model.train), ("Population rows", model.population)):
            assert shown[title, name] == "{:.3f} ({:.3f} to {:.3f})".format(block.disparity, *block.disparity_interval)
    women, before = (
        next(g for g in each.population.groups if g.group == {"sex": "female"})
        for each in (report, models["Plain model"])
    )
    row = next(row for row in rows(section("met", "groups")) if row[0] == "female")
    assert row[1] == f"{women.rows:,}"
    assert row[-1] == f"gained {(women.selection_rate - before.selection_rate) * 100:.1f} points"


def test_a_test_set_stands_for_the_population_only_when_declared():
    assert "not known to stand for the population" in section("biased test", "comparison")
    assert "declared a sample" not in page_of("biased test")
    assert "declared a sample of the population" in section("overruled", "comparison")


def test_accuracy_is_named_for_the_rows_that_it_was_measured_on():
    assert "Accuracy here is on the weighted training rows" in section("met", "frontier")
    assert "Accuracy here is on the training rows" in section("sample only", "frontier")
    assert "held-out rows" in section("sample only", "verdict")


def test_the_impact_ratio_runs_the_other_way():
    report, comparison = report_of("ratio"), section("ratio", "comparison")
    assert f"Lower bound {against(report.verdict.bound, 0.8)}" in text(section("ratio", "verdict"))
    assert f"impact ratio is {report.population.impact_ratio:.3f}" in text(comparison)
    assert set(re.findall(r'class="beyond" x="([^"]+)"', comparison)) == {"0.00%"}
    assert "0.8" in [row[0] for row in rows(section("ratio", "frontier"))]
    assert 'class="limit"' not in section("ratio", "robustness")  # that is about another metric
    assert 'class="limit"' not in section("met", "groups")  # no limit on the ratio was asked for


def test_a_picture_of_too_many_groups_keeps_the_extremes_and_the_table_keeps_all():
    groups = sorted(report_of("many groups").population.groups, key=lambda group: group.selection_rate)
    names = [" · ".join(group.group.values()) for group in groups]
    picture = re.search("<figure>.*?</figure>", section("many groups", "groups"), re.DOTALL)[0]
    assert [name in picture for name in (names[0], names[12], names[-1])] == [True, False, True]
    assert "shows 16 of 25" in picture
    assert set(names) <= {row[0] for row in rows(section("many groups", "groups"))}


def test_a_users_text_stays_text():
    for html in (page_of("hostile"), card_of("hostile")):
        assert not re.search(r"<(script|img|a|iframe)\b|<b>yes|<h1>heading|\u202e", html)
        for name in (NAMES["sex"], NAMES["income"], NAMES["repaid"], *VALUES.values()):
            assert name in text(html)


@pytest.mark.parametrize(
    ("values", "options", "ticks"),
    [
        ([0.02, 0.19], {}, [0, 0.05, 0.1, 0.15, 0.2]),
        ([0.0], {}, [0, 0.01]),
        ([1.0], {"from_zero": False}, [0.99, 1]),
        ([0.01], {"limit": Limit(0.05)}, [0, 0.02, 0.04, 0.06]),
        ([0.3], {"limit": Limit(0.8, is_floor=True)}, [0, 0.25, 0.5, 0.75, 1]),
    ],
)
def test_an_axis_encloses_the_values_and_the_limit(values, options, ticks):
    assert Strips([Strip("", [Mark(value) for value in values])], **options).ticks == ticks


def test_rounding_does_not_hide_the_side_of_the_limit():
    assert [against(value, 0.05) for value in (0.0312, 0.05004, 0.0498, 0.05)] == [
        "0.031",
        "0.05004",
        "0.0498",
        "0.050",
    ]


def test_pages_drawn_at_once_are_the_same_as_drawn_alone():
    kinds = ["met", "ratio", "sample only", "met"]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(render_report, [report_of(kind) for kind in kinds])) == list(map(page_of, kinds))


def test_importing_needs_no_web_framework_or_database():
    code = "import sys, fairshift_service.pages; print({'fastapi', 'starlette', 'sqlalchemy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("kind", ["hostile", "tiny groups"])
def test_the_file_stands_alone_fits_a_phone_and_prints_its_tables(page, tmp_path, kind):
    (tmp_path / "report.html").write_text(page_of(kind), encoding="utf-8")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    assert len(requests) == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("document.querySelector('table').checkVisibility()") is False

    page.set_viewport_size({"width": 695, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate("[...document.querySelectorAll('table, .sign-off')].every((each) => each.checkVisibility())")
    assert page.evaluate("document.documentElement.scrollWidth") == 695
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 12
