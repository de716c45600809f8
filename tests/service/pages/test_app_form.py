"""The job form's mistakes and its memory."""

import pytest
from playwright.sync_api import expect

from tests.service.helpers import applicants, finish, ids, submit, upload
from tests.service.pages.browsing import (
    LISTS,
    button,
    complains,
    follow,
    give,
    group,
    new_job,
    sent,
    shown_job,
    tick,
    unfold,
    visit,
    with_statuses,
)
from tests.service.pages.reports import behind_a_cut_off


def test_every_mistake_stands_beside_its_field_in_the_forms_words(page, url):
    new_job(page, url)
    unfold(page, "More options")
    unfold(page, "Approvals by lot")
    unfold(page, "Leave out columns")
    tick(page, "Columns to leave out", "sex")
    wrong = {
        "Largest gap": ("0,05", "Write the decimal mark as a point: 0.05"),
        "Share to select": ("5%", "Write 5% as a share: 0.05"),
        "Confidence": ("95", "at least 0.5 and at most 0.9999. For 95%, write 0.95"),
        "How much riskier": ("double", "“double” is not a number"),
        "Seed": ("1.5", "whole number"),
        "Other options": ("{", "not JSON"),
    }
    for label, (typed, _) in wrong.items():
        page.get_by_label(label).fill(typed)
    page.get_by_label("Favourable value").select_option("")
    unfold(page, "More options")
    button(page, "Start the job").click()
    for label, (_, message) in wrong.items():
        complains(page.get_by_label(label), message)
    complains(group(page, "Columns to leave out"), "“sex” is also chosen under “Groups”")
    complains(page.get_by_label("Favourable value"), "This is needed")
    expect(page.get_by_label("Favourable value")).to_be_focused()
    assert "_" not in "".join(page.locator(".error").all_inner_texts())


def test_what_only_the_service_can_find_comes_with_the_forms_words(page, url):
    new_job(page, url, applicants().train)
    button(page, "Start the job").click()
    question = page.get_by_role("group", name="What do you have")
    complains(question, "is “This file holds everyone”, but every row has.*“Values that mean no loan”")


@pytest.mark.parametrize(
    ("table", "way_on"), [("train", "I have only the sample"), ("applicants", "This file holds everyone")]
)
def test_the_training_file_as_the_population_gets_advice_that_can_be_followed(page, url, sqlite_client, table, way_on):
    frame = getattr(applicants(), table)
    new_job(page, url, frame, "I have a file of everyone")
    give(page, "Population file", "copy.csv", frame)
    button(page, "Start the job").click()
    complains(group(page, "Population file"), f"This is the training file again.*choose “{way_on}”")
    page.get_by_role("radio", name=way_on).check()
    button(page, "Start the job").click()
    assert "population" not in shown_job(page, sqlite_client)["spec"]


def test_a_lost_reply_makes_one_job_and_going_back_finds_the_form_as_it_was(page, url, sqlite_client):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    before = set(ids(sqlite_client, "/jobs"))
    new_job(page, url)
    unfold(page, "Leave out columns")
    tick(page, "Columns to leave out", "region")
    page.get_by_label("Largest gap").fill("0.1")
    page.route("**/jobs", lose_the_reply, times=1)
    button(page, "Start the job").click()
    expect(page.get_by_text("cannot be reached")).to_be_visible()
    page.reload()
    button(page, "Start the job").click()
    job = shown_job(page, sqlite_client)

    page.go_back()
    expect(page.get_by_role("textbox", name="Largest gap")).to_have_value("0.1")
    expect(group(page, "Columns to leave out").get_by_label("region")).to_be_checked()
    button(page, "Start the job").click()
    assert shown_job(page, sqlite_client) == job
    assert set(ids(sqlite_client, "/jobs")) - before == {job["id"]}

    follow(page, "Jobs")
    follow(page, "New job")
    expect(page.get_by_label("Training file: earlier upload")).to_have_value("")


def test_the_answers_outlive_the_jobs_file(page, url, sqlite_client):
    frame = with_statuses(behind_a_cut_off(2_000))
    answers = LISTS | {
        "label": "status",
        "protected": ["sex"],
        "ignore": ["purpose", "region"],
        "categorical": ["credit_lines"],
        "unlabelled": "unselected",
        "incumbent": "approved",
        "random_approval": "by_lot",
        "monotone": {"income": "increasing"},
    }
    job = finish(sqlite_client, submit(sqlite_client, **answers, train=upload(sqlite_client, frame)))
    assert sqlite_client.delete(f"/datasets/{job['spec']['train']}").status_code == 204
    visit(page, url, f"jobs/new/{job['id']}")
    complains(group(page, "Training file"), "has been deleted. Upload it again")
    give(page, "Training file", "renamed.csv", frame.rename({"region": "area"}))
    lacks = page.get_by_text("This file has no column")
    expect(lacks).to_contain_text("“region”, which was chosen under “Columns to leave out”")
    give(page, "Training file", "anew.csv", frame)
    expect(lacks).to_have_count(0)
    spec = sent(page)
    assert spec == answers | {"train": spec["train"]}
