"""From a raw file to a live policy, by what each screen offers."""

import re
import uuid
from datetime import date

import polars as pl
import pytest
from playwright.sync_api import expect

from fairshift.synthetic import as_seen, running_book
from tests.service.pages.browsing import (
    PHONE,
    answer,
    api_names,
    as_file,
    button,
    complains,
    fits,
    follow,
    give,
    group,
    say_meanings,
    sent,
    shown_job,
    visit,
)

ROW = pl.int_range(pl.len())


def raw(applications, prefix="A"):
    return applications.select(pl.format(f"{prefix}{{}}", ROW).alias("application_id"), pl.all())


def book():
    return raw(running_book(4_000).applications)


def test_a_raw_file_leads_to_a_report_a_review_a_portfolio_and_its_first_outcomes(page, url, sqlite_client):
    def arrive(step):
        expect(path.locator("[aria-current]")).to_have_text([step] if step else [])
        expect(path).to_be_visible()
        assert (fits(page), api_names(page, book().columns)) == (True, set())

    path, name = page.get_by_role("region", name="Next step"), f"loans-{uuid.uuid4().hex[:8]}"
    page.set_viewport_size(PHONE)
    visit(page, url, "jobs/new")
    give(page, "Training file", "applications.csv", book())
    expect(page.get_by_label("Date on which the loan ended")).to_have_accessible_description(
        re.compile("Proposed.*ended")
    )
    expect(page.get_by_label("Horizon in months")).to_be_hidden()
    assert page.locator("form .card").first.bounding_box()["x"] == page.locator("main h1").bounding_box()["x"]
    page.get_by_label("Margin", exact=True).fill("0.2")
    page.get_by_label("Share that is lost").fill("0.5")
    assert (fits(page), api_names(page, book().columns)) == (True, set())
    button(page, "Start the job").click()
    spec = shown_job(page, sqlite_client)["spec"]
    wanted = {
        "positive_label": ["Paid off"],
        "negative_label": ["Charged off"],
        "pending_label": ["Current"],
        "ended": "ended_on",
        "incumbent": "decision",
        "incumbent_score": "old_score",
        "protected": ["sex"],
        "ignore": ["application_id"],
        "gain": {"columns": ["loan_amount"], "times": 0.2},
        "loss": {"columns": ["loan_amount"], "times": 0.5},
        "allow_inputs": ["loan_amount"],
    }
    assert {option: spec[option] for option in wanted} == wanted
    assert spec["selection_rate"] == pytest.approx((book()["decision"] == "approved").mean(), abs=0.001)

    arrive("Review")
    follow(page, "Go to the review")
    button(page, "Go to the review").click()
    page.get_by_role("radio", name="Approve").check()
    button(page, "Add the review").click()
    arrive("Portfolio")
    follow(page, "Next: a portfolio")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("radio", name="The old policy").check()
    button(page, "Make the portfolio").click()
    arrive("Applications")
    made = sqlite_client.get(f"/portfolios/{name}").json()
    assert (made["id_column"], made["incumbent"]) == ("application_id", {"column": "decision", "approved": "approved"})

    new = running_book(300, seed=1, months=1, as_of=date(2026, 1, 31))
    button(page, "Send applications").click()
    month = raw(new.applications, "B").drop("status", "ended_on")
    page.get_by_label("File of applications").set_input_files(as_file("january.csv", month))
    button(page, "Decide and keep").click()
    arrive("Outcomes")
    button(page, "Send outcomes").click()
    extract = as_seen(month, new.fates, date(2026, 12, 31)).with_columns(pl.col("status").fill_null("Declined"))
    page.get_by_label("File of outcomes").set_input_files(as_file("december.csv", extract))
    page.get_by_label("Day of the extract").fill("2026-12-31")
    button(page, "Take them in").click()
    complains(page.get_by_label("File of outcomes"), "'status'")
    page.get_by_label("No loan").fill("Declined")
    button(page, "Take them in").click()
    arrive(None)
    expect(page.locator("#loans")).to_contain_text(f"{len(month.filter(decision='approved'))} loans")

    page.get_by_role("radio", name="Its decision is the answer").check()
    assert "the model decides" in answer(page, "Save the settings")
    expect(page.locator("main .heading")).to_contain_text("decides")
    assert sqlite_client.get(f"/portfolios/{name}").json()["incumbent"] is None


def test_what_the_file_cannot_tell_is_asked_and_an_answer_is_never_written_over(page, url):
    unknown = book().with_columns(pl.col("status").replace({"Paid off": "Closed"}), term=36)
    visit(page, url, "searches/new")
    give(page, "Training file", "applications.csv", unknown)
    statuses = group(page, "What each outcome means")
    button(page, "Start the search").click()
    complains(statuses, "does not show what 'Closed' means.*Say what “Closed” means")
    say_meanings(page, {"Closed": "Good"})
    page.get_by_label("Share to select").fill("0.4")
    page.get_by_label("Column with the old score").select_option("")
    page.get_by_label("Margin", exact=True).fill("0.06")
    button(page, "Start the search").click()
    complains(group(page, "What a bad loan costs"), "needed too")
    page.get_by_label("Share that is lost").fill("0.5")
    page.reload()
    expect(page.get_by_label("Date of application")).to_have_accessible_description(re.compile("Proposed"))
    give(page, "Training file", "later.csv", unknown.rename({"applied_on": "submitted"}))
    spec = sent(page, "Start the search")
    assert (spec["positive_label"], spec["selection_rate"], spec["time"]) == (["Closed"], 0.4, "submitted")
    assert (spec["gain"], "incumbent_score" in spec) == ({"columns": ["loan_amount", "term"], "times": 0.005}, False)


def test_another_outcome_column_gets_proposals_of_its_own(page, url):
    flags = book().filter(decision="approved").select("sex", "income", repaid=ROW % 5 > 0, defaulted=ROW % 4 == 0)
    visit(page, url, "jobs/new")
    give(page, "Training file", "flags.csv", flags)
    label, favourable = page.get_by_label("Outcome column"), page.get_by_label("Favourable value")
    expect(label).to_have_accessible_description(re.compile("could be any of 'repaid', 'defaulted'"))
    for column, good in {"repaid": "true", "defaulted": "false"}.items():
        label.select_option(column)
        expect(favourable).to_have_value(good)
    give(page, "Training file", "other.csv", flags.drop("repaid").rename({"defaulted": "target"}))
    expect(label).to_have_value("target")
    expect(page.get_by_label("“defaulted” is now")).to_have_value("target")
