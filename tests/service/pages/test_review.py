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
    assert "Look at the groups that the verdict does not cover. The gap is beyond the limit for sex = female" in top


def test_separate_attributes_are_reviewed_one_by_one():
    report, groups = report_of("separately"), section("separately", "groups")
    assert re.findall("<h3>(.*?)</h3>", groups)[:3] == ["sex", "region", "age (monitored)"]
    assert "×" not in page_of("separately")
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
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    (line,) = csv.DictReader(download.value.path().read_text(encoding="utf-8").splitlines())
    assert (line["group"], float(line["p_value"])) == ('\'=1+1 "#, 100%" 女', 4e-17)


def test_gini_and_ks_are_given_for_each_set_of_rows_with_outcomes():
    test = report_of("overruled").test
    lines = [row[:4] for row in rows(section("overruled", "comparison"))]
    assert ["Test rows", f"{test.auc:.3f}", f"{test.gini:.3f}", f"{test.ks:.3f}"] in lines
