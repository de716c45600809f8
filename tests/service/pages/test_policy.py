"""Knock-out rules and money on the report page, in the model card and in the app."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect

from fairshift.report import Caution, Report
from fairshift.report.policy import Amount
from fairshift.wording import money as in_money
from fairshift_service.pages import render_report
from tests.service.books import DEBT, LENDING, POLICY, RULES, STOPPED, job_with_a_policy
from tests.service.helpers import applicants
from tests.service.pages.browsing import (
    PHONE,
    button,
    complains,
    fits,
    follow,
    give,
    group,
    new_job,
    sent,
    type_row,
    unfold,
    visit,
)
from tests.service.pages.rendered import card_html, part, rows, show, text

RULE = ".rules > div > .line"


@pytest.fixture
def job(sqlite_client):
    return job_with_a_policy(sqlite_client)


@pytest.fixture
def report(sqlite_client, job):
    return Report.model_validate(sqlite_client.get(f"/jobs/{job['id']}/report").json())


def test_the_first_screen_has_the_money_and_the_inferred_rule(page, tmp_path, report):
    show(page, render_report(report), tmp_path, height=800)
    profits = [each.estimate for each in (report.money.profit, report.money.incumbent_profit)]
    cells = page.locator("#trade tr").last.locator("td").all_inner_texts()
    assert [each.split()[0] for each in cells[1:3]] == list(map(in_money, profits))
    assert report.money.assumption in page.locator("#money").text_content()
    assert {"This policy", "Old policy"} <= set(page.locator("#money svg text").all_text_contents())
    expect(page.locator("#advice li").first).to_contain_text("(bankrupt = yes). Blocks going live")
    assert page.locator("#fairness .badge").inner_text() == "Verdict: Met, with a warning"
    assert f"this model {cells[1]}; old policy {cells[2]}" in text(card_html(report))
    page.set_viewport_size(PHONE)
    assert fits(page)


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ((1, 9), "It earns more."),
        ((-1, 9), "It may earn more or less."),
        ((-9, -1), "It earns less."),
        (None, "It makes a profit."),
    ],
)
def test_the_headline_on_money_holds_over_the_whole_range(report, ends, words):
    change = ends and Amount(estimate=sum(ends) / 2, low=ends[0], high=ends[1])
    money = report.money.model_copy(update={"over_incumbent": change, "profit": Amount(estimate=20, low=10, high=30)})
    assert f"{words}</h2>" in render_report(report.model_copy(update={"money": money}))


def test_a_fair_policy_that_loses_money_says_so_and_is_not_green(report):
    money = report.money.model_copy(update={"profit": Amount(estimate=-20, low=-30, high=-10)})
    page = render_report(report.model_copy(update={"money": money, "warnings": []}))
    assert all(words in part(page, "verdict") for words in ("It loses money.", "Check why it loses", "with a warning"))


def test_a_rule_that_was_not_applied_is_a_step_beside_the_inferred_one(report):
    warning = Caution.of(
        "rule_not_applied", column="a", conditions="a = 1", rows=99, gap=0.2, written="{}", by_lot=False
    )
    page = render_report(report.model_copy(update={"warnings": [*report.warnings, warning]}))
    assert "and this one does not (a)." in text(part(page, "verdict"))
    assert "inferred rule (bankrupt = yes)" in text(part(page, "verdict"))


def test_each_rule_has_its_figures_and_its_name_stays_text(report):
    page = render_report(report)
    shown = rows(part(page, "rules"))
    for each in report.rules:
        line = [each.name, each.conditions, "Inferred" if each.inferred else "Stated"]
        [found] = [cells[3:] for cells in shown if cells[:3] == line]
        assert found[0] == f"{each.rows:,} ({each.share:.1%})"
        assert list(map(float, found[1:])) == pytest.approx([each.disparity_without, each.disparity_alone], abs=1e-3)
        assert all([each.name, one.group["sex"], f"{one.rows:,}", f"{one.share:.1%}"] in shown for one in each.groups)
    assert all(line in rows(card_html(report)) for line in shown)
    assert "<b>Debt" not in page + card_html(report)
    assert DEBT in (points := text(part(page, "scorecard")))
    assert "the applicant's own cut-off" in points


def test_the_cut_offs_and_the_swap_set_have_profit(report):
    page = render_report(report)
    headings, *lines = rows(part(page, "cut-offs"))
    profits = [cells[headings.index("Profit for each applicant")] for cells in lines]
    largest = max(abs(report.money.profit.estimate), abs(report.money.incumbent_profit.estimate))
    for shown, each in zip(profits, report.cut_offs, strict=True):
        low, high = each.profit_range
        is_wide = high - low > 3 * max(largest, abs(each.profit))
        assert shown.startswith(f"{in_money(round(each.profit))} (") != is_wide
    headings, _, swapped_in, *_ = rows(part(page, "old-policy"))
    assert (
        swapped_in[headings.index("Profit if approved")] == f"{in_money(report.swap_set.swapped_in.profit)} (inferred)"
    )


def add_rule(page, name, column):
    button(page, "Add a rule").click()
    rule = page.locator(RULE).nth(page.locator(RULE).count() - 1)
    rule.get_by_label("Rule's name").fill(name)
    rule.get_by_label("Column").select_option(column)
    return rule


def stops(rule, rows, among):
    expect(rule.get_by_role("status")).to_contain_text(f"Stops {rows:,} of {among:,} applicants (")


def test_the_builder_counts_each_rule_and_sends_it(page, url):
    page.set_viewport_size(PHONE)
    frame = applicants().applicants.with_columns(
        pl.when(pl.int_range(pl.len()) % 20 > 0).then("region"), dealer=pl.format("d, {}", pl.int_range(pl.len()) % 80)
    )
    new_job(page, url, frame)
    total, is_deep = len(frame), frame["debt_ratio"] >= 0.5
    debt = add_rule(page, DEBT, "debt_ratio")
    button(page, "Start the job").click()
    complains(group(page, "Knock-out rules"), "Rule 1: Condition 1: Give one end of the range")
    debt.get_by_label("At least").fill("0.5")
    stops(debt, is_deep.sum(), total)
    button(debt, "Add a condition").click()
    debt.get_by_label("Column").last.select_option("housing")
    debt.get_by_role("checkbox", name="rents").check()
    stops(debt, (is_deep & (frame["housing"] == "rents")).sum(), total)

    other = add_rule(page, "Other", "sex")
    other.get_by_role("checkbox", name="female").check()
    expect(group(page, "Knock-out rules")).to_contain_text(re.compile("Not counted.*is protected"))
    other.get_by_label("Column").select_option("region")
    other.get_by_label("Is", exact=True).select_option("empty")
    stops(other, frame["region"].null_count(), total)
    dealers = add_rule(page, "Dealers", "dealer")
    dealers.get_by_label("Values, one to a line").fill("d, 7\nd, 9")
    button(other, "Remove the rule").click()
    page.reload()
    stops(page.locator(RULE).last, 2 * total // 80, total)
    expect(page.get_by_text("Together they stop")).to_be_visible()
    assert fits(page)
    assert sent(page)["rules"] == [
        {"name": DEBT, "where": {"debt_ratio": {"min": 0.5}, "housing": "rents"}},
        {"name": "Dealers", "where": {"dealer": ["d, 7", "d, 9"]}},
    ]


def test_the_builder_offers_and_counts_a_value_that_only_the_population_has(page, url):
    data = applicants()
    new_job(page, url, data.train.with_columns(flag=pl.lit("no")), "I have a file of everyone")
    flag = pl.when(pl.int_range(pl.len()) < 70).then(pl.lit("listed")).otherwise(pl.lit("no"))
    give(page, "Population file", "everyone.csv", data.population.with_columns(flag=flag))
    rule = add_rule(page, "Listed", "flag")
    rule.get_by_role("checkbox", name="listed").check()
    stops(rule, 70, len(data.population))


def test_the_form_takes_money_in_each_form(page, url):
    new_job(page, url)
    gain, loss = group(page, "What a good loan earns"), group(page, "What a bad loan costs")
    page.get_by_label("Whom to approve").select_option("profit")
    unfold(page, "a ceiling on the bad rate")
    page.get_by_label("Highest bad rate").fill("0.2")
    gain.get_by_label("Given as").select_option("product")
    button(page, "Start the job").click()
    complains(gain, "Fill this in")
    complains(loss, "needed too")
    gain.get_by_role("combobox", name="Column").select_option("loan_amount")
    button(gain, "Add a column").click()
    gain.get_by_role("combobox", name="Column").last.select_option("credit_lines")
    gain.get_by_label("Times", exact=True).fill("0.1")
    loss.get_by_label("Given as").select_option("number")
    loss.get_by_label("Amount", exact=True).fill("-5")
    button(page, "Start the job").click()
    complains(loss, "not negative")
    loss.get_by_label("Amount", exact=True).fill("0")
    product = {"columns": ["loan_amount", "credit_lines"], "times": 0.1}
    assert {"gain": product, "loss": 0, "objective": "profit", "max_bad_rate": 0.2}.items() <= sent(page).items()
    loss.get_by_label("Given as").select_option("column")
    loss.get_by_role("combobox", name="Column").select_option("income")
    assert sent(page)["loss"] == "income"


def test_a_job_runs_again_with_its_policy_and_offers_the_inferred_rule(page, url, job):
    visit(page, url, f"jobs/{job['id']}")
    follow(page, "Change and run again")
    expect(page.get_by_text("Together they stop")).to_be_visible()
    spec = sent(page)
    assert all(spec[name] == POLICY[name] for name in ("rules", "gain", "loss", "objective"))
    page.reload()
    button(page, "Confirm bankrupt = yes").click()
    stops(page.locator(RULE).last, STOPPED["bankrupt"].sum(), len(LENDING))
    expect(group(page, "Found in the old decisions").get_by_role("button")).to_have_count(0)
    assert sent(page)["rules"] == [*RULES, {"name": "Never approved: bankrupt = yes", "where": {"bankrupt": "yes"}}]


def test_trying_a_row_gives_a_rule_or_money_first(page, url, sqlite_client, job):
    inputs = [each["name"] for each in sqlite_client.get(f"/models/{job['model_id']}").json()["inputs"]]
    best = LENDING.filter(~STOPPED.select(pl.any_horizontal(pl.all())).to_series()).sort("old_score")[-1]
    visit(page, url, f"models/{job['model_id']}")
    expect(page.locator("#policy")).to_contain_text(DEBT)
    first, row = page.locator(".adverse li").first, best.select(inputs).row(0, named=True)
    for changes, words in [
        ({"bankrupt": "yes"}, "Never approved: bankrupt = yes"),
        ({"debt_ratio": 0.55}, f"{DEBT}Knock-out rule"),
        ({"exposure": 10**9}, "too little for its riskGain and loss"),
    ]:
        type_row(page, row | changes)
        button(page, "Score the row").click()
        expect(first).to_contain_text(words)
        expect(page.locator(".decision")).to_have_text("Unfavourable")
    page.get_by_label("exposure", exact=True).fill("")
    button(page, "Score the row").click()
    complains(page.get_by_label("exposure", exact=True), "has no amount")
