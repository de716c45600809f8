"""The reviewer's table, the effects, the periods, the scorecard and the cut-offs, as the page gives them."""

import csv
import re

import pytest

from fairshift.report import Comparison
from fairshift_service.pages import render_report
from tests.service.pages.rendered import card_html, card_of, page_of, part, rows, section, show, text
from tests.service.pages.reports import report_of

NEAR_THE_LIMIT = {
    "column": "sex",
    "group": "female",
    "reference": "male",
    "rows": 210,
    "selection_rate": 0.67,
    "reference_rows": 9_000,
    "reference_selection_rate": 0.91,
    "impact_ratio": 0.736,
    "impact_ratio_interval": (0.66, 0.81),
    "risk_difference": 0.24,
    "risk_difference_interval": (0.18, 0.31),
    "p_value": 4e-17,
    "shortfall": 50.4,
    "standardised_score_difference": 0.7,
    "constrained": True,
    "status": "inconclusive",
}


def with_pair(**changes):
    return report_of("ratio").model_copy(update={"comparisons": [Comparison(**NEAR_THE_LIMIT | changes)]})


def test_a_certain_gap_near_the_limit_reads_as_certain():
    for html in (part(render_report(with_pair()), "groups"), card_html(with_pair())):
        figures = ["210", "67.0%", "0.736 (0.660 to 0.810)", "+24.0", "4e-17", "50", "0.70"]
        assert ["female", "Certain gap; limit undecided", *figures] in rows(html)
        assert "the gap is not in doubt" in text(html)


@pytest.mark.parametrize(
    ("changes", "finding"),
    [
        ({"p_value": 0.02}, "Likely gap; limit undecided"),
        ({"p_value": 0.3}, "No clear gap; limit undecided"),
        ({"p_value": 0.0, "status": "not_met"}, "Certain gap; beyond the limit"),
        ({"risk_difference": -0.2, "status": "met"}, "Approved more; within the limit"),
        ({"estimator": "linear", "status": "conditional"}, "Likely gap; within the limit, as assumed"),
        ({"p_value": None, "risk_difference": None, "impact_ratio": None}, "Not measurable; limit undecided"),
    ],
)
def test_a_finding_claims_no_more_than_its_test(changes, finding):
    groups = part(render_report(with_pair(**changes)), "groups")
    assert rows(groups)[2][1] == finding
    assert "not in doubt" not in groups


def test_the_luckiest_of_twenty_groups_does_not_make_the_others_look_wronged():
    report = report_of("twenty groups")  # the branches were drawn by lot
    assert min(pair.p_value for pair in report.comparisons) < 0.05
    assert not re.search("Certain gap|Likely gap", section("twenty groups", "groups"))
    assert "No group is shown to be approved less often" in section("twenty groups", "groups")


def test_a_met_verdict_points_to_a_group_that_it_does_not_cover():
    top = text(part(render_report(with_pair(constrained=False, status="not_met")), "verdict"))
    assert "Decide on the groups beyond the limit that the verdict does not cover (sex)" in top
    assert "sex: female (small) 67.0% 91.0% (male) 0.736" in top


def test_separate_attributes_are_reviewed_one_by_one():
    report, groups = report_of("separately"), section("separately", "groups")
    assert re.findall("<h3>(.*?)</h3>", groups)[:3] == ["sex", "region", "age (monitored)"]
    assert "×" not in section("separately", "verdict") + groups
    assert "Decisions by sex × region" in page_of("separately")
    for shown in (rows(groups), rows(card_of("separately"))):
        lines = [row[:1] + row[2:4] for row in shown if len(row) == 9]
        for pair in report.comparisons:
            name = pair.group + " (not covered)" * (pair.group == "islands" or pair.column == "age")
            assert [name, f"{pair.rows:,}", f"{pair.selection_rate:.1%}"] in lines
        assert ["male", "Reference"] in [row[:2] for row in shown]
    assert "not covered by the verdict: islands." in text(groups)
    assert "This column is only monitored" in text(groups)


def test_the_tables_are_said_to_be_of_the_rows_that_they_were_measured_on():
    report, groups = report_of("opportunity"), text(section("opportunity", "groups"))
    assert report.comparisons[0].rows + report.comparisons[0].reference_rows == report.train.rows
    assert "the tables against a reference are of the reweighted training rows" in groups
    assert "beside the plain model's are of the population rows" in groups


def test_groups_known_by_probability_come_with_their_assumption():
    report, groups = report_of("by probability"), section("by probability", "groups")
    heading, _, line = rows(groups)[:3]
    shown, (pair,) = dict(zip(heading, line, strict=True)), report.comparisons
    assert shown["Gap, in points"] == f"{pair.risk_difference * 100:+z.1f}"
    assert shown["Weighted gap"] == f"{pair.weighted_risk_difference * 100:+z.1f}"
    assert shown["Breaking dependence"] == f"{pair.breaking_dependence * 100:+z.1f}"
    assert "known only by probability. Their figures are linear estimates" in groups
    assert "need not lie between the two estimates" in groups
    assert "bound" not in groups
    assert "Only recorded groups can check it" in section("by probability", "verdict")


def test_the_saved_page_carries_the_table_as_csv(page, tmp_path):
    show(page, render_report(with_pair(group='=1+1 "#, 100%" 女')), tmp_path)
    page.locator("#groups summary").first.click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    (line,) = csv.DictReader(download.value.path().read_text(encoding="utf-8").splitlines())
    assert (line["group"], float(line["p_value"])) == ('\'=1+1 "#, 100%" 女', 4e-17)


def test_each_effect_has_its_sign_beside_the_plain_models():
    report, shown = report_of("met"), {row[0]: row for row in rows(section("met", "drivers")) if len(row) == 7}
    for each in report.effects:
        assert shown[each.name][3:5] == [f"{each.effect:+z.3f}", f"{each.plain_effect:+z.3f}"]
    assert (shown["income"][3][0], shown["debt_ratio"][3][0]) == ("+", "-")
    largest = report.gap_sources[0].inputs[0]
    assert f"scores female below male chiefly through {largest.name} ({largest.plain_share:.0%})" in page_of("met")


def test_a_reversed_effect_is_named_and_drawn_however_small():
    report = report_of("met")
    turned = report.effects[-1].model_copy(update={"name": "debt", "reversed": True})
    drivers = part(render_report(report.model_copy(update={"effects": [*report.effects * 2, turned]})), "drivers")
    assert "goes against the direction that the outcomes clearly give to debt." in text(drivers)
    assert "<bdi>debt</bdi>" in drivers


def test_the_page_says_how_fairness_was_reached():
    report = report_of("met")
    muted = report.effects[0].model_copy(update={"direction": "increasing", "effect": 0.01, "plain_effect": 1.0})
    (sources,) = report.gap_sources
    offset = sources.inputs[0].model_copy(update={"name": "household", "difference": -sources.plain_score_gap})
    changes = {"effects": [muted], "gap_sources": [sources.model_copy(update={"inputs": [offset]})]}
    words = text(part(render_report(report.model_copy(update=changes)), "drivers"))
    assert f"all but ignores what the plain one takes from {muted.name}." in words
    assert "This model favours female through household." in words
    assert not re.search("all but ignores|favours", section("shares", "drivers"))  # its limit does not bind


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("cut-off", "An assumed bad rate takes odds of 3 for the declined"),
        ("met", "assumes no hidden selection"),
        ("lottery", "estimated from the random approvals, with 95% intervals"),
        ("overruled", "measured on the test rows, with 95% intervals"),
        ("sample only", "are for rows like the training rows, and not for the population"),
    ],
)
def test_the_committees_table_says_what_its_bad_rates_rest_on(kind, words):
    assert words in text(section(kind, "cut-offs"))


def test_a_cut_off_for_which_the_lottery_is_too_small_is_marked():
    marked = [row[4].startswith("assumed") for row in rows(section("lottery", "cut-offs"))[1:]]
    assert marked == [each.basis == "assumed" for each in report_of("lottery").cut_offs]
    assert set(marked) == {True, False}


def test_adding_up_the_pages_points_table_is_the_scorecard():
    card, html = report_of("scorecard").scorecard, section("scorecard", "scorecard")
    table = [(row[0], row[1], int(row[2].replace(",", ""))) for row in rows(html)[1:] if len(row) == 5]
    bins = [(column.name, each.bin, each.points) for column in card.columns for each in column.bins]
    assert table == [("Base", "everyone", card.base), *bins]
    for words in (text(html), text(card_of("scorecard"))):
        assert f"approve at {card.cut_off:,} or more" in words
        assert "the nominal scale is no guide" in words
    drawn = set(re.findall("<figcaption><h3>(.*?)</h3>", html))
    assert drawn == {column.name for column in card.columns if len({each.points for each in column.bins}) > 1}
    assert 'id="scorecard"' not in page_of("met")


@pytest.mark.parametrize("kind", ["scorecard", "ratio"])
def test_the_committees_table_marks_the_delivered_cut_off_and_names_the_risks_assumption(kind):
    report, html = report_of(kind), section(kind, "cut-offs")
    assert report.risk.assumption in text(html)
    for each, row in zip(report.cut_offs, rows(html)[1:], strict=True):
        assert row[2] == f"{each.approval_rate:.1%}"
        low, high = each.bad_rate_range
        wide = f"{low:.1%} to {high:.1%}" if each.delivered else "too wide to tell"
        assert row[4] == (wide if high - low > 0.3 else f"{each.bad_rate:.1%} ({low:.1%} to {high:.1%})")
        assert float(row[5]) == pytest.approx(1 - each.gap if kind == "ratio" else each.gap, abs=0.001)
        assert ("delivered" in row[1], "beyond" in row[1]) == (each.delivered, each.gap > report.tolerance)
        assert ("or more" in row[0]) == (kind == "scorecard")


def test_periods_are_drawn_and_listed_with_their_note():
    report, html = report_of("scorecard"), section("scorecard", "periods")
    assert re.findall("<h3>(.*?)</h3>", html) == ["Approved", "Risk difference", "Gini", "Bad rate"]
    assert report.timeline.note in text(html)
    listed = [[each.name, f"{each.rows:,}", f"{each.selection_rate:.1%}"] for each in report.timeline.periods]
    assert [row[:3] for row in rows(html)[1:]] == listed
    first, *rest = report.timeline.periods
    moved = first.model_copy(update={"drifted": True, "disparity": 0.3, "disparity_interval": (0.2, 0.4)})
    later = report.timeline.model_copy(update={"periods": [moved, *rest]})
    words = text(part(render_report(report.model_copy(update={"test_timeline": later})), "test-periods"))
    assert f"clearly beyond the limit: {first.name}" in words
    assert f"drifted in {first.name}" in words


def test_gini_and_ks_are_given_for_the_test_rows():
    test = report_of("overruled").test
    shown = dict(zip(*rows(section("overruled", "validation"))[:2], strict=True))
    assert (shown["Measured on"], shown["Gini"], shown["KS"]) == ("Test rows", f"{test.gini:.3f}", f"{test.ks:.3f}")
