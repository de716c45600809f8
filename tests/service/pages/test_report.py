import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from html import unescape
from typing import get_args

import pytest
from markdown_it import MarkdownIt

from fairshift.report import Basis, Caution, Status
from fairshift_service.cli.summary import print_summary
from fairshift_service.pages import render_model_card, render_report
from fairshift_service.pages.report.strips import Limit, Mark, Strip, Strips
from fairshift_service.pages.wording import against
from tests.service.pages.reports import KINDS, NAMES, VALUES, report_of

GRAVE = {"near_constant", "favourable_value", "may_be_worse_than_incumbent", "worse_than_random"}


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


def printed(report, capsys):
    print_summary(report)
    return " ".join(capsys.readouterr().out.split())


def test_the_kinds_cover_every_status_and_basis():
    verdicts = [report_of(kind).verdict for kind in KINDS]
    assert {verdict.status for verdict in verdicts} == set(get_args(Status))
    assert {verdict.basis for verdict in verdicts} == set(get_args(Basis))


@pytest.mark.parametrize("kind", KINDS)
def test_page_and_card_give_the_same_facts_and_claim_no_more_than_the_verdict(kind, capsys):
    report, page, card = report_of(kind), page_of(kind), card_of(kind)
    told = [report.verdict.summary, *(part for each in report.warnings for part in (each.message, each.remedy or ""))]
    for words in map(text, (page, card)):
        for sentence in told:
            assert " ".join(sentence.replace("\u202e", "\ufffd").split()) in words
        assert not re.search(r"\b(None|nan|inf)\b|-0\.0+\b", words)
        assert ("The fairness limit is met" in words) == (report.verdict.status == "met")
        assert ("Not a pass" in words) == (report.verdict.status == "conditional")
    assert rows(page) == rows(card)
    assert not re.search(r"\b(None|nan|inf)\b", printed(report, capsys))
    is_green = bool(re.search(r'class="[^"]*\bmet\b', page))
    assert is_green == (report.verdict.status == "met" and not GRAVE & {w.code for w in report.warnings})
    places = [float(place) for place in re.findall(r' (?:cx|x|x1|x2|width)="([^"]+)%"', page)]
    assert 0 <= min(places) < max(places) <= 100


def test_a_full_report_has_every_picture_with_its_reading_and_its_table():
    figures = re.findall(r"<figure>.*?<h3>(.*?)</h3><p>(.*?)</p>(.*?)</figure>", page_of("met"), re.DOTALL)
    assert [title for title, _, _ in figures] == [
        *["Bad rate", "Accuracy", "Risk difference", "Selection rate", "Impact ratio", "Difference by column"],
        *["Worst case as ρ grows", "Most sensitive columns", "Fit against fairness", "Influence by column"],
    ]
    assert all(reading and "<svg" in picture for _, reading, picture in figures)
    for name in ("performance", "comparison", "groups", "sample", "robustness", "frontier", "drivers"):
        assert len(rows(section("met", name))) > 2
    assert "Fit against the guarantee" in section("sample only", "frontier")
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


def test_a_refits_score_is_named_for_the_rows_that_it_was_measured_on():
    assert "fitted to, with their weights or inferred outcomes. That is not the model's accuracy" in text(
        section("met", "frontier")
    )
    assert "scored on the training rows. That is not the model's accuracy" in text(section("sample only", "frontier"))


def test_the_first_screen_gives_the_trade_against_the_old_policy_in_a_sentence_and_a_picture(page, tmp_path):
    trade = report_of("cut-off").against_incumbent
    (tmp_path / "report.html").write_text(page_of("cut-off"), encoding="utf-8")
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("#trade .lead").inner_text() == trade.summary
    assert trade.summary in text(card_of("cut-off"))
    box = page.locator("#trade").bounding_box()
    assert box["y"] + box["height"] < 720
    gaps, rates = (
        (trade.old_risk_difference, trade.new_risk_difference),
        (trade.old_bad_rate, *trade.new_bad_rate_range),
    )
    for picture, values in zip(page.locator("#trade .picture").all(), (gaps, rates), strict=True):
        assert picture.locator(".number").all_inner_texts() == [f"{value:.1%}" for value in values]
        widths = [bar.bounding_box()["width"] for bar in picture.locator(".mark rect").all()]
        assert [width / widths[0] for width in widths] == pytest.approx([v / values[0] for v in values], abs=0.01)


def test_the_swap_set_is_given_by_group_and_its_inferred_rates_are_marked():
    report, shown = report_of("cut-off"), rows(section("cut-off", "old-policy"))
    kept, swapped_in = report.swap_set.kept, report.swap_set.swapped_in
    assert ["Kept: approved by both", f"{kept.rows:,}", f"{kept.bad_rate:.1%}"] in shown
    assert ["Swapped in: newly approved", f"{swapped_in.rows:,}", f"{swapped_in.bad_rate:.1%} (inferred)"] in shown
    women = next(each for each in swapped_in.groups if each.group == {"sex": "female"})
    assert [
        "female",
        "Swapped in",
        f"{women.rows:,}",
        f"{women.share:.1%}",
        f"{women.bad_rate:.1%} (inferred)",
    ] in shown
    gaps = {row[1]: row[2].split()[0] for row in shown if row[0] == "All groups"}
    policies = {"Old policy": report.incumbent, "This model": report.population}
    assert gaps == {name: f"{each.risk_difference:.3f}" for name, each in policies.items()}
    assert "By housing alone" in section("cut-off ratio", "old-policy")
    assert 'id="old-policy"' not in page_of("met")


def test_the_bad_rate_is_drawn_against_the_odds_with_what_would_narrow_it():
    rate, shown = report_of("cut-off").bad_rate, section("cut-off", "bad-rate")
    assert rows(shown)[1:] == [[f"{each.odds:g}", f"{each.bad_rate:.1%}"] for each in rate.by_odds]
    assert f"break-even at {rate.break_even_odds:.2g}</text>" in shown
    swap_ins = report_of("cut-off").swap_set.swapped_in.rows
    for needed, words in ((123, f"approve about 123 of the {swap_ins:,} swap-ins"), (None, "Even approving all")):
        changed = rate.model_copy(update={"lottery_rows_needed": needed})
        assert words in render_report(report_of("cut-off").model_copy(update={"bad_rate": changed}))
    measured = text(section("lottery", "bad-rate"))
    assert f"The random approvals put the odds at {report_of('lottery').bad_rate.declined_odds:.2g}." in measured
    assert "by lot" not in measured
    assert "<figure>" not in section("met", "bad-rate")  # its declined are not known, so the odds would seem harmless


@pytest.mark.parametrize("kind", ["cut-off", "lottery", "overruled", "sample only"])
def test_the_headline_figures_are_the_delivered_models(kind, capsys):
    report = report_of(kind)
    expected, scope = report.performance, " on the sample" * (kind == "sample only")
    assert (expected.accuracy.range is not None) == (kind == "cut-off")
    figures = {
        f"Bad rate{scope}": (expected.bad_rate, "{:.1%}".format),
        f"Accuracy{scope}": (expected.accuracy, "{:.1%}".format),
        f"AUC{scope}": (expected.auc, "{:.3f}".format),
        "Cost of fairness": (expected.minus_unconstrained.accuracy, lambda change: f"{change * 100:+z.1f}"),
    }
    for words in (text(section(kind, "verdict")), text(card_of(kind)), printed(report, capsys)):
        assert expected.assumption in words
        for name, (figure, shown) in figures.items():
            span = " to ".join(map(shown, figure.range or figure.interval))
            assert f"{name} {span if figure.range else shown(figure.estimate)} " in words.replace(":", "")
            assert span in words


def test_no_rate_among_the_rows_with_outcomes_reaches_the_top_of_the_report_or_the_terminal(capsys):
    report, marks = report_of("cut-off"), {"accuracy": 0.9871, "auc": 0.9871, "bad_outcome_rate": 0.9871}
    blocks = {name: report[name].model_copy(update=marks) for name in ("train", "weighted_train", "holdout")}
    marked = report.model_copy(update=blocks | {"bad_rate": report.bad_rate.model_copy(update={"observed": 0.9871})})
    page = render_report(marked)
    for name in ("verdict", "old-policy", "performance"):
        assert not re.search(
            r"98\.7%|0\.987", text(re.search(f'<section id="{name}".*?</section>', page, re.DOTALL)[0])
        )
    caveat = "98.7% went bad. They are a selection, so that is not the model's bad rate."
    assert caveat in text(page)
    assert not re.search(r"98\.7%|0\.987", printed(marked, capsys).replace(caveat, ""))


def test_a_released_report_says_that_its_holdout_is_another_fit():
    top, report = text(section("released holdout", "verdict")), report_of("released holdout")
    assert report.format_version == 1
    assert f"Accuracy on the held-out rows of another fit {report.holdout.accuracy:.1%} not the delivered model" in top
    assert "did not estimate the delivered model's accuracy or bad rate" in top


@pytest.mark.parametrize("code", [*sorted(GRAVE), "poor_overlap"])
def test_a_grave_warning_takes_the_green_off_a_met_verdict(code, capsys, monkeypatch):
    report = report_of("met").model_copy(update={"warnings": [Caution(code=code, message="Look.")]})
    assert report.verdict.status == "met"
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": ""}.items():
        monkeypatch.setenv(name, value)
    assert printed(report, capsys).startswith(
        "\x1b[1;33mVerdict: met, but" if code in GRAVE else "\x1b[1;32mVerdict: met"
    )
    assert ("card verdict met" in render_report(report)) == (code not in GRAVE)
    assert ("## Verdict: Met, with a warning" in render_model_card(report)) == (code in GRAVE)


def test_real_jobs_raise_the_warnings_that_are_taken_as_grave():
    raised = {warning.code for kind in KINDS for warning in report_of(kind).warnings}
    assert raised >= GRAVE - {"worse_than_random"}


@pytest.mark.parametrize("kind", ["ratio", "cut-off ratio"])
def test_an_impact_ratio_model_is_certified_against_its_own_limit(kind, capsys):
    report = report_of(kind)
    for words in (text(section(kind, "robustness")), printed(report, capsys).partition("Certificate")[2]):
        assert f"impact ratio on those rows is at least {1 - report.certificate.worst_case_disparity:.3f}" in words
        assert "the limit of 0.8" in words
        assert "risk difference" not in words
    assert set(re.findall(r'class="beyond" x="([^"]+)"', page_of(kind))) == {"0.00%"}  # every limit drawn is a floor


def test_a_released_impact_ratio_report_claims_no_radius(capsys):
    kind = "released ratio"
    for words in (text(page_of(kind)), text(card_of(kind)), printed(report_of(kind), capsys)):
        assert "not the criterion that this model was held to, so no radius is certified" in words
        assert not re.search(r"(ρ|rho) = 0\.123|Certified ρ|stays within", words)
    assert 'class="limit"' not in section(kind, "robustness")
    assert "the limit of" in text(section("released logistic", "robustness"))


def test_a_verdict_on_inferred_outcomes_says_so_and_shows_its_own_figure():
    verdict = report_of("inferred").verdict
    assert "What it rests on: inferred outcomes" in text(section("inferred", "verdict"))
    assert f"with inferred outcomes; the verdict gives the bound This model {verdict.estimate:.3f}" in text(
        section("inferred", "comparison")
    )
    assert "The criterion compares these" not in section("inferred", "groups")


def test_the_impact_ratio_runs_the_other_way():
    report, comparison = report_of("ratio"), section("ratio", "comparison")
    assert f"Lower bound {against(report.verdict.bound, 0.8)}" in text(section("ratio", "verdict"))
    assert f"impact ratio is {report.population.impact_ratio:.3f}" in text(comparison)
    assert set(re.findall(r'class="beyond" x="([^"]+)"', comparison)) == {"0.00%"}
    assert "0.8" in [row[0] for row in rows(section("ratio", "frontier"))]
    assert 'class="limit"' not in section("met", "groups")  # no limit on the ratio was asked for


def test_a_picture_of_too_many_groups_keeps_the_extremes_and_the_table_keeps_all():
    groups = sorted(report_of("many groups").population.groups, key=lambda group: group.selection_rate)
    names = [" · ".join(group.group.values()) for group in groups]
    picture = re.search("<figure>.*?</figure>", section("many groups", "groups"), re.DOTALL)[0]
    assert [name in picture for name in (names[0], names[12], names[-1])] == [True, False, True]
    assert "shows 16 of 25" in picture
    assert set(names) <= {row[0] for row in rows(section("many groups", "groups"))}


def test_a_users_text_stays_text():
    for html in (form(kind) for form in (page_of, card_of) for kind in ("hostile", "hostile cut-off")):
        assert not re.search(r"<(script|img|a|iframe)\b|<b>yes|<h1>heading|\u202e", html)
        for name in (NAMES["sex"], NAMES["income"], NAMES["repaid"], *VALUES.values()):
            assert name in text(html)


@pytest.mark.parametrize(
    ("values", "options", "ticks"),
    [
        ([0.02, 0.19], {}, [0, 0.05, 0.1, 0.15, 0.2]),
        ([0.0], {}, [0, 0.01]),
        ([1.0], {"from_zero": False}, [0.99, 1]),
        ([0.01], {"limit": Limit(value=0.05)}, [0, 0.02, 0.04, 0.06]),
        ([0.3], {"limit": Limit(value=0.8, is_floor=True)}, [0, 0.25, 0.5, 0.75, 1]),
    ],
)
def test_an_axis_encloses_the_values_and_the_limit(values, options, ticks):
    assert Strips(strips=[Strip(label="", marks=[Mark(value=value) for value in values])], **options).ticks == ticks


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


@pytest.mark.parametrize("kind", ["hostile", "hostile cut-off", "tiny groups"])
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
