"""The job form's defaults, its choice of inputs, and what it says of a population file."""

import polars as pl
from playwright.sync_api import expect

from tests.service.helpers import applicants, finish, submit, upload
from tests.service.pages.browsing import button, complains, give, group, new_job, sent, tick, unfold, visit


def test_a_form_that_is_left_alone_sends_no_option_of_its_own(page, url):
    new_job(page, url)
    tick(page, "Groups", "housing")
    expect(page.get_by_role("radio", name="Each column by itself")).to_be_checked()
    assert set(sent(page)) == {"train", "label", "positive_label", "protected", "unlabelled"}


def test_directions_can_be_let_go_for_all_columns_or_for_some(page, url):
    new_job(page, url)
    unfold(page, "which way each column")
    tick(page, "Columns that may go either way", "age")
    assert sent(page)["monotone"] == {"age": "free"}
    page.get_by_label("Keep each column's direction").uncheck()
    assert sent(page)["monotone"] == {}


def test_allowed_and_freed_columns_come_back_with_a_job(page, url, sqlite_client):
    options = {"allow_inputs": ["race"], "monotone": {"income": "increasing", "age": "free"}}
    frame = applicants().train.with_columns(race=pl.int_range(pl.len()) % 3)
    job = finish(
        sqlite_client, submit(sqlite_client, **applicants().spec, **options, train=upload(sqlite_client, frame))
    )
    visit(page, url, f"jobs/new/{job['id']}")
    expect(group(page, "Use these columns all the same").get_by_label("race")).to_be_checked()
    assert options.items() <= sent(page).items()


def test_a_population_without_the_groups_is_pointed_out_before_the_job_starts(page, url):
    new_job(page, url, applicants().train, "I have a file of everyone")
    notice = page.get_by_text("the verdict can be at best conditional.").locator("visible=true")
    give(page, "Population file", "renamed.csv", applicants().population.rename({"sex": "gender"}))
    expect(notice).to_contain_text("The population file has no column “sex”")
    button(page, "Start the job").click()
    complains(group(page, "Population file"), "its column 'gender' seems to be that one")
    give(page, "Population file", "whole.csv", applicants().population.rename({"sex": "SEX"}))
    expect(notice).to_have_count(0)
