"""The four answers: that they fit one page and the card's first words, and that they leave out nothing grave."""

import re
from datetime import UTC, datetime
from functools import cache

import numpy as np
import polars as pl
import pytest

from fairshift import train
from fairshift.report import Caution, Estimate
from fairshift.report.policy import Amount
from fairshift.reporting.reservations import RESERVATIONS
from fairshift.spec import Spec
from fairshift_service.models.schemas import Review, SignedReport
from fairshift_service.pages import render_model_card, render_report
from fairshift_service.pages.report.opening import first_screen
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import GINI, RATE, TOO_WIDE, WHY_TOO_WIDE, profit_scale, ranged
from tests.service.books import LENDING, POLICY
from tests.service.gated import spec_of, unfair_rows, with_knock_out
from tests.service.helpers import finish, form, upload
from tests.service.pages.rendered import answer, card_html, card_of, page_of, part, rows, sheets, show, text
from tests.service.pages.reports import KINDS, report_of

LONG = "as recorded by the underwriting department on the day of the application " * 2
QUESTIONS = ["Is it fair", "approve, lose and earn", "Who is worse off?", "What must be done before it goes live?"]


@cache
def busy():
    """A real job with three protected columns, two monitored ones, rules, money and long names."""
    rng, place = np.random.default_rng(0), pl.int_range(pl.len())
    noisy = (pl.col("income").log() + pl.Series(rng.normal(0, 0.8, len(LENDING)))).rank() * 6 // (pl.len() + 1)
    added = {
        f"region {LONG}": pl.format("District {} " + LONG, (place % 30).clip(0, 12).cast(int)),
        "婚姻状况" * 10: pl.format("{}" + "已婚或同居" * 8, place % 2),
        f"neighbourhood {LONG}": pl.format("Ward {} " + LONG, noisy.cast(int)),
        "veteran": pl.when((pl.col("debt_ratio") > 0.4) & (place % 3 == 0)).then(pl.lit("yes")).otherwise(pl.lit("no")),
    }
    names = [name.strip() for name in added]
    table = LENDING.with_columns(**dict(zip(names, added.values(), strict=True)))
    groups = {"protected": ["sex", *names[:2]], "monitor": names[2:], "min_group_share": 0.05, "tolerance": 0.15}
    return train(POLICY | groups | {"learner": "logistic", "selection_rate": 0.4}, table).report


@cache
def crowded(status):
    """The same with every grave warning twice over, a failed audit, a rejection and the longest names."""
    report, now = busy(), datetime.now(UTC)
    codes = [*RESERVATIONS, "protected_input", "rule_unmet", "open_loans", "old_decision_input", "label_leak_left_out"]
    warnings = [
        Caution(code=code, column=f"{each} {LONG}", message=f"Of {code} {each} {LONG}.", remedy=f"Mend {code}.")
        for code in codes
        for each in "ab"
    ]
    verdict = report.verdict.model_copy(update={"status": status})
    review = {"id": "review_1", "model_id": "model_1", "decision": "reject", "comment": LONG, "created_at": now}
    return SignedReport(
        **dict(report)
        | {"name": LONG[:200], "created_at": now, "files": dict.fromkeys(("train", "population", "test"), LONG)}
        | {"verdict": verdict, "warnings": [*report.warnings, *warnings]},
        review="reject",
        reviews=[Review(**review, actor=f"reviewer {number}") for number in range(30)],
        failing_audit="audit_1",
    )


REPORTS = {
    "busy": busy,
    "crowded": lambda: crowded("not_met"),
    "crowded and met": lambda: crowded("met"),
    "hostile": lambda: report_of("hostile cut-off"),
    "released": lambda: report_of("released logistic"),
}


def steps(report):
    return first_screen(ReportView(report))[-1].steps


@pytest.mark.parametrize("kind", REPORTS)
def test_the_four_answers_print_on_one_page_and_the_rest_only_on_demand(page, tmp_path, kind):
    show(page, render_report(REPORTS[kind]()), tmp_path)
    asked = page.locator("#verdict .eyebrow").all_text_contents()
    assert [question in words for question, words in zip(QUESTIONS, asked, strict=True)] == [True] * 4
    assert page.locator("details[open], .report > :not(#verdict, .folds, .signature)").count() == 0
    assert [sheets(page, paper) for paper in ("A4", "Letter")] == [1, 1]
    page.locator("#limits summary").click()
    assert sheets(page, "A4") == 2


@pytest.mark.parametrize("kind", [*REPORTS, *KINDS])
def test_a_card_has_under_1200_words_and_then_its_tables(kind):
    card = render_model_card(REPORTS[kind]() if kind in REPORTS else report_of(kind))
    prose, _, tables = card.partition("\n|")
    assert len(prose.split()) < 1_200
    assert [each for each in [*QUESTIONS, "cannot promise"] if each not in prose] == []
    assert not re.search(r"^(- |\d+\. )", tables, re.MULTILINE)


@pytest.mark.parametrize("status", ["met", "not_met"])
def test_a_crowded_page_keeps_a_step_for_every_grave_warning_and_the_whole_of_each_below(status):
    report = crowded(status)
    listed = steps(report)
    assert len(listed) < 10
    for code in RESERVATIONS.keys() - {"rule_inferred", "group_beyond_limit", "earns_less_than_incumbent"}:
        without = report.model_copy(update={"warnings": [each for each in report.warnings if each.code != code]})
        assert [step[:2] for step in listed] != [step[:2] for step in steps(without)], code
    page = render_report(report)
    assert all(step.title in answer(page, "advice") for step in listed)
    assert listed[-1].detail in answer(page, "advice")
    assert all(f"Of {code} b" in part(page, "warnings") for code in RESERVATIONS)
    assert report.verdict.summary[-40:] in text(part(page, "warnings"))


def test_the_steps_that_block_are_the_gates_causes(sqlite_client):
    client = sqlite_client
    job = finish(client, client.post("/jobs", files=form(spec_of("fair"), train=with_knock_out())).json())
    model = f"/models/{job['model_id']}"

    def blocked():
        causes = client.get("/aliases/unused/check", params={"model_id": job["model_id"]}).json()["causes"]
        return len(causes), client.get(f"/jobs/{job['id']}/report.html").text.count("Blocks going live")

    before, shown = blocked()
    assert before == shown
    client.post(f"{model}/audits", json={"dataset": upload(client, unfair_rows())}).raise_for_status()
    assert blocked() == (before + 1, before + 1)
    client.post(f"{model}/reviews", json={"decision": "reject", "comment": "No"}).raise_for_status()
    assert blocked() == (before + 2, before + 2)


@pytest.mark.parametrize("kind", ["busy", *KINDS])
def test_only_a_broken_limit_and_an_inferred_rule_block_a_new_model(kind):
    report = busy() if kind == "busy" else report_of(kind)
    causes = (report.verdict.status == "not_met") + any(rule.inferred for rule in report.rules)
    *others, last = steps(report)
    assert (sum(step.blocks for step in others), "reviewed" in last.title) == (causes, True)
    assert any("rely on" in step.title for step in others) == (report.verdict.status in ("conditional", "inconclusive"))


@pytest.mark.parametrize("is_warned", [True, False])
def test_a_failing_monitored_group_is_named_and_takes_the_green_away_even_in_a_stored_report(is_warned):
    report = busy()
    (pair,) = [each for each in report.comparisons if each.column == "veteran"]
    assert (pair.status, pair.constrained) == ("not_met", False)
    met = report.verdict.model_copy(update={"status": "met", "reservations": {}})
    warnings = [each for each in report.warnings if is_warned and each.code == "group_beyond_limit"]
    page = render_report(report.model_copy(update={"verdict": met, "warnings": warnings, "rules": [], "money": None}))
    figures = f"{pair.selection_rate:.1%}", f"{pair.reference_selection_rate:.1%} (no)", f"{pair.impact_ratio:.3f}"
    assert ["veteran: yes (monitored)", *figures] in rows(part(page, "verdict"))
    assert "Met, with a warning" in answer(page, "fairness")
    assert "that the verdict does not cover" in answer(page, "advice")


def test_the_groups_that_the_old_policy_approved_more_often_are_named():
    report = report_of("cut-off")
    old, new = (
        {g.group["sex"]: g.selection_rate for g in each.groups} for each in (report.incumbent, report.population)
    )
    assert (new["male"] < old["male"], new["female"] < old["female"]) == (True, False)
    line = ["sex: male", f"{new['male']:.1%}", f"{old['male']:.1%}", f"{100 * (new['male'] - old['male']):.1f}"]
    assert rows(part(page_of("cut-off"), "verdict"))[-1] == line
    assert "1 group is approved less often than by the old policy" in answer(page_of("cut-off"), "worse-off")
    assert f"sex: male: this model {line[1]}; old policy {line[2]}" in text(card_of("cut-off"))
    assert "than by the plain model" in answer(page_of("met"), "worse-off")


def test_a_report_of_the_first_release_names_the_group_that_breaks_its_limit():
    report = report_of("released logistic")
    rows_of = ReportView(report).verdict_rows.metrics
    lowest = min(rows_of.groups, key=lambda each: each.selection_rate)
    tight = report.verdict.model_copy(update={"status": "not_met", "limit": rows_of.risk_difference / 2})
    shown = answer(render_report(report.model_copy(update={"verdict": tight})), "worse-off")
    assert f"sex: {lowest.group['sex']}" in shown
    assert "No group is shown" not in shown


@pytest.mark.parametrize(
    ("low", "high", "words"), [(0.01, 0.05, "is higher."), (-0.05, -0.01, "is lower."), (-0.01, 0.01, "may be lower")]
)
def test_the_bad_rate_stands_beside_the_old_policys_at_the_delivered_cut_off(low, high, words):
    report = report_of("cut-off")
    old = report.incumbent.bad_outcome_rate
    rate = report.bad_rate.model_copy(update={"estimate": old + (low + high) / 2, "low": old + low, "high": old + high})
    page = render_report(report.model_copy(update={"bad_rate": rate}))
    approved, bad = rows(part(page, "verdict"))[1:3]
    assert approved[1:3] == [f"{each.selection_rate:.1%}" for each in (report.population, report.incumbent)]
    assert bad[1:3] == [f"{rate.estimate:.1%} ({rate.low:.1%} to {rate.high:.1%})", f"{old:.1%}"]
    assert bad[3].endswith(f"({100 * low:+.1f} to {100 * high:+.1f}) points")
    assert f"Its bad rate {words}" in answer(page, "trade")


@pytest.mark.parametrize(
    ("scale", "figure", "keep", "shown"),
    [
        (GINI, (0.8, 0.4995, 0.909), False, TOO_WIDE),
        (GINI, (0.8, 0.75, 0.85), False, "0.600 (0.500 to 0.700)"),
        (RATE, (0.2, 0.1, 0.5), False, TOO_WIDE),
        (RATE, (0.2, 0.1, 0.5), True, "10.0% to 50.0%"),
        (profit_scale(100), (100, -900, 300), False, TOO_WIDE),
        (profit_scale(100), (-100, -900, -20), False, "−900 to −20"),
        (profit_scale(200), (12, -90, 110), False, "12 (−90 to 110)"),
    ],
)
def test_a_figure_that_is_too_wide_loses_its_estimate_and_keeps_its_range_only_as_a_finding(scale, figure, keep, shown):
    assert ranged(scale, figure[0], figure[1:], keep=keep) == shown


def test_no_page_or_card_gives_a_wide_figure_or_its_estimate_and_each_says_why():
    report = busy()
    wide = {
        "performance": {"auc": Estimate(estimate=0.8135, interval=(0.8, 0.82), range=(0.4995, 0.909))},
        "money": {"profit": Amount(estimate=777, low=-98_765, high=1_234)},
        "bad_rate": {"estimate": 0.2345, "low": 0.111, "high": 0.666},
    }
    report = report.model_copy(update={name: report[name].model_copy(update=own) for name, own in wide.items()})
    page = render_report(report)
    for words in (text(page), text(card_html(report))):
        assert not re.search(r"0\.818|0\.627|98,765|\b777\b|23\.[45]% \(11\.1%", words)
        assert "11.1% to 66.6%" in words
    assert all(WHY_TOO_WIDE in text(part(page, name)) for name in ("verdict", "performance", "money"))


def test_the_certificate_stands_only_beside_a_verdict_that_rests_on_weights():
    shown = ['id="robustness"' in page_of(kind) for kind in ("met", "overruled", "shares", "worst case")]
    assert shown == [False, False, True, True]


@pytest.mark.parametrize("kind", ["busy", *KINDS])
def test_no_name_of_the_api_is_on_the_page(kind):
    page = text(render_report(busy()) if kind == "busy" else page_of(kind))
    names = [name for name in Spec.model_fields if "_" in name]
    assert re.findall(rf"\b({'|'.join(names)}|rflearn\d|demographic_parity|boosted_trees)\b", page) == []
    assert '"where"' not in page


@pytest.mark.parametrize("is_warned", [True, False])
def test_a_stored_report_that_is_worse_even_at_best_says_so(is_warned):
    report = report_of("cut-off")
    old = report.incumbent.bad_outcome_rate
    rate = report.bad_rate.model_copy(update={"low": old + 0.01, "estimate": old + 0.02, "high": old + 0.03})
    warnings = [Caution(code="may_be_worse_than_incumbent", message="The model may be much worse.")] * is_warned
    met = report.verdict.model_copy(update={"status": "met", "reservations": {}})
    page = render_report(report.model_copy(update={"verdict": met, "bad_rate": rate, "warnings": warnings}))
    assert "but the model's bad rate is above the old policy's." in answer(page, "fairness")
    assert f"even at best: {rate.low:.1%}" in answer(page, "advice")
    assert "may be much worse" not in page


def test_approvals_that_the_first_release_counted_on_the_population_are_not_the_samples():
    shown = answer(page_of("released logistic"), "trade")
    assert f"Approved {report_of('released logistic').population.selection_rate:.1%}" in shown
    assert "On the sample" not in shown


def test_a_stored_swap_set_that_need_not_add_up_says_so():
    report = report_of("cut-off")
    swaps = report.swap_set.model_copy(update={"kept": report.swap_set.kept.model_copy(update={"share": None})})
    assert "may not add up" in render_report(report.model_copy(update={"swap_set": swaps}))
    assert "may not add up" not in page_of("cut-off")


def test_a_real_gap_that_may_be_beyond_the_limit_takes_the_green_away_from_a_stored_report():
    report = busy()
    pairs = [each.model_copy(update={"status": "inconclusive"}) for each in report.comparisons]
    met = report.verdict.model_copy(update={"status": "met", "reservations": {}})
    bare = {"verdict": met, "comparisons": pairs, "warnings": [], "rules": [], "money": None, "bad_rate": None}
    page = render_report(report.model_copy(update=bare))
    assert "but a monitored or small group may be beyond the limit." in answer(page, "fairness")


def test_the_options_give_census_tables_in_words():
    assert ["Census tables", "sex = female: 0.45; sex = male: 0.55"] in rows(page_of("shares"))
