"""A running book on the report page, in the model card and in the app."""

from functools import cache

import polars as pl
import pytest
from playwright.sync_api import expect

from fairshift import train
from fairshift.report.book import Vintage
from fairshift_service.pages import render_report
from tests.service.books import ROWS, SPEC, job_on_the_book, souring
from tests.service.pages.browsing import (
    PHONE,
    button,
    complains,
    fits,
    follow,
    give,
    group,
    say_meanings,
    sent,
    start_blank,
    tick,
    unfold,
    visit,
)
from tests.service.pages.rendered import card_html, part, rows, text

MEANINGS = {"Paid off": "Good", "Charged off": "Bad", "Current": "Still open"}


@cache
def full():
    return train(SPEC | {"learner": "scorecard"}, ROWS).report


def test_each_vintage_has_its_curve_and_its_interval():
    book, shown = full().book, part(render_report(full()), "book")
    for each in book.vintages:
        line = [each.period, f"{each.loans:,}", f"{each.open:,}", f"{each.bad_so_far:.1%}"]
        assert [*line, f"{each.bad_rate:.1%} ({each.low:.1%} to {each.high:.1%})"] in rows(shown)
    assert all(line in rows(card_html(full())) for line in rows(shown))
    assert 0 < shown.count('class="projected"') == sum(each.months_seen < 24 for each in book.vintages)


def test_every_section_with_a_bad_rate_says_its_horizon_and_where_the_range_ends():
    page = render_report(full())
    names = "verdict groups scorecard old-policy book cut-offs periods bad-rate performance validation"
    assert [name for name in names.split() if "within 24 months" not in text(part(page, name))] == []
    assert all("having 5 times their odds" in part(page, name) for name in ("verdict", "cut-offs"))
    assert "all going bad" not in page


def test_with_less_to_go_on_there_are_no_curves_and_the_first_screen_asks_for_the_old_score():
    report = train(SPEC | {"ended": None, "incumbent_score": None}, ROWS.drop("ended_on", "old_score")).report
    page = render_report(report)
    assert "give “Column with the old score”" in part(page, "verdict")
    assert "all going bad" in part(page, "verdict")
    assert (part(page, "book").count("<figure>"), len(rows(part(page, "book")))) == (1, len(report.book.vintages) + 1)


@pytest.mark.parametrize("others", [0, 1, 3])
def test_a_vintage_of_too_few_loans_has_no_figures(others):
    book = full().book
    few = type(book.vintages[0])(period="2021-Q4", loans=3, open=0, months_seen=24)
    report = full().model_copy(update={"book": book.model_copy(update={"vintages": [few, *book.vintages[:others]]})})
    assert rows(part(render_report(report), "book"))[1] == ["2021-Q4", "3", "0", "–", "too few rows"]


def test_the_form_suggests_the_dates_and_puts_each_refusal_by_its_field(page, url):
    page.set_viewport_size(PHONE)
    visit(page, url, "jobs/new")
    give(page, "Training file", "book.csv", ROWS.select(pl.date(1980, 1, 1).alias("born"), pl.all()))
    start, end, day, horizon = map(page.get_by_label, ["Date of application", "loan ended", "Day of the", "Horizon in"])
    start_blank(page)
    page.get_by_label("Outcome column").select_option("status")
    expect(end).to_be_hidden()
    say_meanings(page, MEANINGS)
    expect(end).to_have_value("")
    unfold(page, "Set the horizon")
    assert fits(page)
    tick(page, "Groups", "sex")
    page.get_by_role("radio", name="This file holds everyone").check()
    page.get_by_label("Column with the old score").select_option("old_score")
    button(page, "Start the job").click()
    complains(start, "loans are still open")
    horizon.fill("60")
    button(page, "Start the job").click()
    complains(start, "Choose this too")
    page.get_by_role("button", name="Use “applied_on” as “Date of application” and “ended_on” as").click()
    button(page, "Start the job").click()
    complains(horizon, "The longest horizon that would do")
    horizon.fill("24")
    day.fill("2025-06-30")
    button(page, "Start the job").click()
    complains(start, "after “Day of the extract”")
    day.fill(SPEC["as_of"])
    asked = ("time", "ended", "as_of", "horizon", "incumbent_score")
    assert {name: SPEC[name] for name in asked}.items() <= sent(page).items()


def test_a_job_runs_again_with_its_dates_and_its_odds(page, url, sqlite_client):
    job = job_on_the_book(sqlite_client)
    visit(page, url, f"jobs/{job['id']}")
    follow(page, "Change and run again")
    spec, kept = sent(page), ("time", "ended", "as_of", "horizon", "incumbent_score", "declined_odds")
    assert [spec[name] for name in kept] == [job["spec"][name] for name in kept]


def test_a_models_audit_asks_about_a_new_status_and_marks_worse_loans(page, url, sqlite_client):
    visit(page, url, f"models/{job_on_the_book(sqlite_client)['model_id']}")
    give(page, "New rows", "young.csv", souring())
    page.get_by_role("radio", name="Everyone").check()
    statuses = group(page, "What each new outcome means")
    expect(statuses.locator("label")).to_have_text(["Running"])
    button(page, "Run the audit").click()
    complains(statuses, "sort it in")
    statuses.get_by_label("Running").select_option(label="Still open")
    with page.expect_response(lambda reply: reply.status == 201):
        button(page, "Run the audit").click()
    expect(page.locator(".notice", has_text="Worse than expected")).to_be_visible()
    visit(page, url, "audits")
    expect(page.locator("tbody tr").first).to_contain_text("More bad loans")


def test_a_vintage_of_too_few_loans_is_listed_without_figures():
    book = full().book
    first = Vintage(period="2019-Q4", loans=3, months_seen=24)
    report = full().model_copy(update={"book": book.model_copy(update={"vintages": [first, *book.vintages]})})
    for shown in render_report(report), card_html(report):
        assert ["2019-Q4", "3", "–", "–", "too few rows"] in rows(shown)
