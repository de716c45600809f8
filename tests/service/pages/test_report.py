import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import get_args

import pytest

from fairshift.report import Caution, Estimate, Status
from fairshift.reporting.reservations import RESERVATIONS
from fairshift_service.cli.summary import print_summary
from fairshift_service.pages import render_model_card, render_report
from fairshift_service.pages.labels import in_form_words
from fairshift_service.pages.report.content import Limit
from fairshift_service.pages.report.strips import Mark, Strip, Strips
from fairshift_service.pages.wording import against
from tests.service.pages.rendered import answer, card_html, card_of, page_of, part, rows, section, sheets, show, text
from tests.service.pages.reports import KINDS, NAMES, VALUES, VERDICT_BASES, report_of

GRAVE = set(RESERVATIONS)
TALLEST_UNSPLIT = """Math.max(...[...document.querySelectorAll('main *')]
  .filter((each) => getComputedStyle(each).breakInside === 'avoid').map((each) => each.offsetHeight ?? 0))"""


def printed(report, capsys):
    print_summary(report)
    return " ".join(capsys.readouterr().out.split())


def test_the_kinds_cover_every_status_and_basis():
    verdicts = [report_of(kind).verdict for kind in KINDS]
    assert {verdict.status for verdict in verdicts} == set(get_args(Status))
    assert {verdict.basis for verdict in verdicts} == set(VERDICT_BASES)


@pytest.mark.parametrize("kind", KINDS)
def test_page_and_card_give_the_same_facts_and_claim_no_more_than_the_verdict(kind, capsys):
    report, page, card = report_of(kind), page_of(kind), card_of(kind)
    told = [report.verdict.summary, *(part for each in report.warnings for part in (each.message, each.remedy or ""))]
    for words in map(text, (page, card)):
        for sentence in told:
            assert " ".join(in_form_words(sentence).replace("\u202e", "\ufffd").split()) in words
        assert not re.search(r"\b(None|nan|inf)\b|-0\.0+\b", words)
    on_page, warnings = rows(page), rows(card.partition("<h2>Groups")[0])
    assert all(row in on_page for row in rows(card)[len(warnings) :])
    assert not re.search(r"\b(None|nan|inf)\b", printed(report, capsys))
    is_green = bool(re.search(r'class="[^"]*\bmet\b', page))
    assert is_green == (report.verdict.status == "met" and not report.verdict.reservations)
    places = [float(place) for place in re.findall(r' (?:cx|x|x1|x2|width)="([^"]+)%"', page)]
    assert 0 <= min(places) < max(places) <= 100


def test_a_full_report_has_every_picture_with_its_reading_and_its_table():
    figures = re.findall(r"<figure>.*?<h3>(.*?)</h3><p>(.*?)</p>(.*?)</figure>", page_of("met"), re.DOTALL)
    assert [title for title, _, _ in figures] == [
        *["Risk difference", "Approval rate", "Gap in approval rates", "Each column&#39;s effect"],
        *["Which columns carry the gap", "Difference by column", "Fit against fairness"],
    ]
    assert all(reading and "<svg" in picture for _, reading, picture in figures)
    for name in ("performance", "validation", "groups", "sample", "frontier", "drivers"):
        assert len(rows(section("met", name))) > 2
    assert section("shares", "robustness").count("<figure>") == 2
    assert "Fit against the guarantee" in section("sample only", "frontier")
    assert "True positive rate</h3>" in section("opportunity", "groups")
    assert "False positive rate</h3>" in section("tiny groups", "groups")


def test_the_figures_are_those_of_the_report():
    report = report_of("met")
    women, before = (
        next(g for g in each.population.groups if g.group == {"sex": "female"})
        for each in (report, report.baselines.unconstrained)
    )
    row = next(row for row in rows(section("met", "groups")) if row[0] == "female" and len(row) == 5)
    assert row[1] == f"{women.rows:,}"
    assert row[-1] == f"gained {(women.selection_rate - before.selection_rate) * 100:.1f} points"


def test_a_test_set_stands_for_the_population_only_when_declared():
    assert "not known to stand for the population" in section("biased test", "validation")
    assert "declared a sample" not in page_of("biased test")
    assert "declared a sample of the population" in section("overruled", "validation")


def test_a_refits_score_is_named_for_the_rows_that_it_was_measured_on():
    assert "fitted to, with their weights or inferred outcomes. That is not the model's accuracy" in text(
        section("met", "frontier")
    )
    assert "scored on the training rows. That is not the model's accuracy" in text(section("sample only", "frontier"))


def test_the_gap_is_drawn_beside_the_old_policys_and_the_plain_models(page, tmp_path):
    report = report_of("cut-off")
    show(page, page_of("cut-off"), tmp_path)
    assert in_form_words(report.against_incumbent.summary) in text(section("cut-off", "bad-rate"))
    gaps = [each.risk_difference for each in (report.incumbent, report.baselines.unconstrained.population)]
    values, picture = [*gaps, report.verdict.estimate], page.locator("#fairness .picture")
    assert picture.locator(".number").all_inner_texts() == [f"{each:.3f}" for each in values]
    widths = [bar.bounding_box()["width"] for bar in picture.locator(".mark rect").all()]
    assert [width / widths[0] for width in widths] == pytest.approx([v / values[0] for v in values], abs=0.01)


def test_a_bad_rate_that_doubles_is_the_answer_on_cost_however_little_accuracy_moves():
    report = report_of("overruled")

    def with_bad_rate(figures, rate):
        bad_rate = Estimate(estimate=rate, interval=(rate - 0.004, rate + 0.004))
        return figures.model_copy(update={"bad_rate": bad_rate})

    expected = report.performance
    baseline = {
        "unconstrained": with_bad_rate(expected.unconstrained, 0.021),
        "minus_unconstrained": with_bad_rate(expected.minus_unconstrained, 0.021),
    }
    doubled = report.model_copy(update={"performance": with_bad_rate(expected, 0.042).model_copy(update=baseline)})
    top = part(render_report(doubled), "verdict")
    assert "Its bad rate is higher." in text(top)
    assert "Its bad rate is 2.0 times the plain model's" in text(top)
    assert ["Bad rate", "4.2% (3.8% to 4.6%)", "2.1% (1.7% to 2.5%)", "+2.1 (+1.7 to +2.5) points"] in rows(top)


def test_wide_ranges_do_not_hide_a_heavy_cost():
    report = report_of("cut-off")

    def at(figures, bad_rate, auc):
        moved = {
            name: figures[name].model_copy(update={"estimate": value, "interval": (value - 0.01, value + 0.01)})
            for name, value in {"bad_rate": bad_rate, "auc": auc}.items()
        }
        return figures.model_copy(update=moved)

    expected = report.performance
    baseline = {
        "unconstrained": at(expected.unconstrained, 0.1, 0.85),
        "minus_unconstrained": at(expected.minus_unconstrained, 0.1, -0.2),
    }
    costly = report.model_copy(update={"performance": at(expected, 0.2, 0.65).model_copy(update=baseline)})
    for claim in ("its bad rate is 2.0 times the plain model's", "its Gini is less than half"):
        assert f"If the declined do as assumed, {claim}" in text(part(render_report(costly), "verdict"))
    assert "do as assumed" not in page_of("cut-off")


def test_warnings_of_one_kind_share_their_remedy():
    alike = [Caution(code="unknown_group", message=f"No {name}.", remedy="Fill in.") for name in ("race", "sex")]
    page = render_report(report_of("met").model_copy(update={"warnings": alike}))
    assert text(part(page, "warnings")).endswith("remedy No race. No sex. Fill in.")


def test_a_saved_report_says_what_it_is_of():
    named = {"name": "Spring <cards>", "created_at": datetime(2027, 1, 4, 9, 30, tzinfo=UTC)}
    report = report_of("met").model_copy(update=named | {"files": {"train": "loans.csv", "population": None}})
    for words in (text(render_report(report)), text(card_html(report)).replace(": ", " ")):
        assert "Spring <cards> Date 2027-01-04 09:30 UTC Training file loans.csv Favourable repaid = yes" in words


def test_the_swap_set_is_given_by_group_and_its_inferred_rates_are_marked():
    report, shown = report_of("cut-off"), rows(section("cut-off", "old-policy"))
    kept, swapped_in = report.swap_set.kept, report.swap_set.swapped_in
    assert ["Kept: approved by both", f"{kept.rows:,}", f"{kept.share:.1%}", f"{kept.bad_rate:.1%}"] in shown
    assert shown[2][1::2] == [f"{swapped_in.rows:,}", f"{swapped_in.bad_rate:.1%} (inferred)"]
    women = next(each for each in swapped_in.groups if each.group == {"sex": "female"})
    assert ["Group", "Kept", "Swapped in (inferred)", "Swapped out", "Declined (inferred)"] in shown
    assert next(row for row in shown if row[0] == "female")[2] == f"{women.rows:,} ({women.bad_rate:.1%} bad)"
    gaps = {row[1]: row[2].split()[0] for row in shown if row[0] == "The groups that the verdict compares"}
    policies = {"Old policy": report.incumbent, "This model": report.population}
    assert gaps == {name: f"{each.risk_difference:.3f}" for name, each in policies.items()}
    assert "Any two groups of housing" in section("cut-off ratio", "old-policy")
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
    expected, shown, terminal = report.performance, rows(section(kind, "performance")), printed(report, capsys)
    assert (expected.accuracy.range is not None) == (kind == "cut-off")
    assert (
        shown[0][0]
        == rows(section(kind, "verdict"))[0][0]
        == ("On the sample" if kind == "sample only" else "Expected")
    )
    assert all(row in rows(card_of(kind)) for row in shown)
    measures = {
        "Gini": ("auc", 0.2, lambda auc: f"{2 * auc - 1:.3f}"),
        "Accuracy": ("accuracy", 0.3, "{:.1%}".format),
    }
    for name, (measure, widest, written) in measures.items():
        own, plain = (
            "{} ({} to {})".format(*map(written, (each.estimate, *each.bounds)))
            if each.bounds[1] - each.bounds[0] <= widest
            else "too wide to tell"
            for each in (expected[measure], expected.unconstrained[measure])
        )
        assert [name, own, plain] in [row[:3] for row in shown]
        assert own in terminal
    assert shown[1][1] == rows(section(kind, "verdict"))[2][1]
    assert "{:.1%} to {:.1%}".format(*expected.bad_rate.bounds) in shown[1][1]
    for words in (text(section(kind, "verdict")), text(card_of(kind)), terminal):
        assert expected.assumption in words


def test_no_rate_among_the_rows_with_outcomes_reaches_the_top_of_the_report_or_the_terminal(capsys):
    report, marks = report_of("cut-off"), {"accuracy": 0.9871, "auc": 0.9871, "bad_outcome_rate": 0.9871}
    blocks = {name: report[name].model_copy(update=marks) for name in ("train", "weighted_train", "holdout")}
    marked = report.model_copy(update=blocks | {"bad_rate": report.bad_rate.model_copy(update={"observed": 0.9871})})
    page = render_report(marked)
    for name in ("verdict", "old-policy", "performance"):
        assert not re.search(r"98\.7%|0\.987|0\.974", text(part(page, name)))
    caveat = "98.7% went bad. They are a selection, so that is not the model's bad rate."
    assert caveat in text(page)
    assert not re.search(r"98\.7%|0\.987", printed(marked, capsys).replace(caveat, ""))


def test_a_released_report_says_that_its_holdout_is_another_fit():
    top, report = text(section("released holdout", "verdict")), report_of("released holdout")
    assert report.format_version == 1
    headings, line = rows(section("released holdout", "validation"))[:2]
    assert (line[0], line[headings.index("Correct")]) == (
        "Held-out rows of another fit",
        f"{report.holdout.accuracy:.1%}",
    )
    assert "not the delivered model" in section("released holdout", "validation")
    assert "earlier release, which did not estimate a bad rate" in top


@pytest.mark.parametrize("code", [*sorted(GRAVE), "poor_overlap"])
def test_a_grave_warning_takes_the_green_off_a_met_verdict(code, capsys, monkeypatch):
    report = report_of("met").model_copy(update={"warnings": [Caution(code=code, message="Look.")]})
    assert report.verdict.status == "met"
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": ""}.items():
        monkeypatch.setenv(name, value)
    assert printed(report, capsys).startswith(
        "\x1b[1;33mVerdict: met, but" if code in GRAVE else "\x1b[1;32mVerdict: met"
    )
    assert ("card verdict answers met" in render_report(report)) == (code not in GRAVE)
    assert ("Verdict: Met, with a warning" in render_model_card(report)) == (code in GRAVE)


def test_real_jobs_raise_the_warnings_that_are_taken_as_grave():
    raised = {warning.code for kind in KINDS for warning in report_of(kind).warnings}
    assert raised >= {"near_constant", "may_be_worse_than_incumbent"}


def on_weights(kind):
    """As if its verdict rested on weights, so that its certificate is shown."""
    report = report_of(kind)
    return report.model_copy(update={"verdict": report.verdict.model_copy(update={"basis": "reweighted"})})


@pytest.mark.parametrize("kind", ["ratio", "cut-off ratio"])
def test_an_impact_ratio_model_is_certified_against_its_own_limit(kind, capsys):
    report = on_weights(kind)
    page = render_report(report)
    for words in (text(part(page, "robustness")), printed(report, capsys).partition("Certificate")[2]):
        assert f"impact ratio on those rows is at least {1 - report.certificate.worst_case_disparity:.3f}" in words
        assert "the limit of 0.8" in words
        assert "risk difference" not in words
    assert set(re.findall(r'class="beyond" x="([^"]+)"', page)) == {"0.00%"}  # every limit drawn is a floor


def test_a_released_impact_ratio_report_claims_no_radius(capsys):
    report = on_weights("released ratio")
    page = render_report(report)
    for words in (text(page), printed(report, capsys)):
        assert "not the criterion that this model was held to, so no radius is certified" in words
        assert not re.search(r"(ρ|rho) = 0\.123|Certified ρ|stays within", words)
    assert 'class="limit"' not in part(page, "robustness")
    assert "the limit of" in text(part(render_report(on_weights("released logistic")), "robustness"))


def test_a_verdict_on_inferred_outcomes_says_so_and_shows_its_own_figure():
    verdict = report_of("inferred").verdict
    assert "What it rests on: inferred outcomes" in text(section("inferred", "verdict"))
    assert f"is {against(verdict.estimate, verdict.limit)}" in answer(page_of("inferred"), "fairness")
    assert "<figure>" not in section("inferred", "verdict")
    assert "The criterion compares these" not in section("inferred", "groups")


def test_the_impact_ratio_runs_the_other_way():
    report, top = report_of("ratio"), section("ratio", "verdict")
    assert f"at least {against(report.verdict.bound, 0.8)}; the limit is 0.8" in text(section("ratio", "verdict"))
    assert f"This model {against(report.population.impact_ratio, 0.8)}" in text(top)
    assert set(re.findall(r'class="beyond" x="([^"]+)"', top)) == {"0.00%"}
    assert "0.8" in [row[0] for row in rows(section("ratio", "frontier"))]
    assert 'class="limit"' not in section("many groups", "groups")  # no limit on the ratio was asked for


def test_a_picture_of_too_many_groups_keeps_the_extremes_and_the_table_keeps_all():
    groups = sorted(report_of("many groups").population.groups, key=lambda group: group.selection_rate)
    names = [" · ".join(group.group.values()) for group in groups]
    picture = re.search("<figure>.*?</figure>", section("many groups", "groups"), re.DOTALL)[0]
    assert [name in picture for name in (names[0], names[12], names[-1])] == [True, False, True]
    assert "shows 20 of 25" in picture
    assert set(names) <= {row[0] for row in rows(section("many groups", "groups"))}


def test_a_users_text_stays_text():
    for html in (form(kind) for form in (page_of, card_of) for kind in KINDS if "hostile" in kind):
        assert not re.search(r"<(script|img|iframe)\b|<a (?!download)|<b>yes|<h1>heading|\u202e", html)
        for name in (NAMES["sex"], NAMES["income"], NAMES["repaid"], *VALUES.values()):
            assert name in text(html)


@pytest.mark.parametrize(
    ("values", "options", "ticks"),
    [
        ([0.02, 0.19], {}, [0, 0.05, 0.1, 0.15, 0.2]),
        ([0.0], {}, [0, 0.01]),
        ([1.0], {"from_zero": False}, [0.99, 1]),
        ([0.01], {"limit": Limit(value=0.05)}, [0, 0.02, 0.04, 0.06]),
        ([-0.3, 0.5], {}, [-0.5, -0.25, 0, 0.25, 0.5]),
        ([0.3], {"limit": Limit(value=0.8, is_floor=True)}, [0, 0.25, 0.5, 0.75, 1]),
    ],
)
def test_an_axis_encloses_the_values_and_the_limit(values, options, ticks):
    assert Strips("", "", [Strip(label="", marks=[Mark(value=value) for value in values])], **options).ticks == ticks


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


@pytest.mark.parametrize("kind", ["hostile scorecard", "hostile cut-off", "tiny groups", "twenty groups"])
def test_the_file_stands_alone_fits_a_phone_and_prints_its_tables(page, tmp_path, kind):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(page, page_of(kind), tmp_path, width=360)
    assert len(requests) == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("document.querySelector('details table').checkVisibility()") is False
    page.get_by_label("Print every section").check()

    page.set_viewport_size({"width": 695, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate("[...document.querySelectorAll('table, .signature')].every((each) => each.checkVisibility())")
    assert page.evaluate("document.documentElement.scrollWidth") == 695
    # Nothing that may not be split is taller than a sheet, and no figure runs into its neighbour.
    assert page.evaluate(TALLEST_UNSPLIT) < 1000
    assert page.evaluate(
        "[...document.querySelectorAll('td, .scroll')].every((e) => e.scrollWidth <= e.clientWidth + 1)"
    )
    assert 3 <= sheets(page, "A4") <= 16
