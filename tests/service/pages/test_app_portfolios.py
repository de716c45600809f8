"""A credit officer's month in the app."""

import re
import uuid

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.service.gated import stored
from tests.service.helpers import finish
from tests.service.pages.browsing import (
    PHONE,
    answer,
    as_file,
    button,
    complains,
    downloaded,
    fits,
    follow,
    visit,
)
from tests.service.portfolios.lending import SHADOW, decide, extract, later, new_portfolio, send, stored_model

HOSTILE_ID = "=1+<img src=x>/é?#"


@pytest.fixture(scope="module")
def model_id(sqlite_shared):
    return stored_model(sqlite_shared)


def look_up(page, applicant_id):
    page.get_by_label("Applicant's id").fill(applicant_id)
    button(page, "Look up the decision").click()
    return page.locator("#applicant")


def send_file(page, label, rows, verb):
    page.get_by_label(label).set_input_files(as_file("month.csv", rows))
    button(page, verb).click()


def test_from_a_model_to_a_months_files_on_a_phone(page, url, sqlite_client, model_id):
    name, (applicants, fates) = f"cards-{uuid.uuid4().hex[:8]}", later(400)
    applicants = applicants.with_columns(pl.col("id").replace({"A0": HOSTILE_ID}))
    page.set_viewport_size(PHONE)
    visit(page, url, f"models/{model_id}")
    follow(page, "Start a portfolio")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Column of ids").fill("income")
    page.get_by_role("radio", name="The old policy").check()
    page.get_by_label("Column of the old decision").fill("decision")
    page.get_by_label("Its value for an approval").fill("approved")
    button(page, "Make the portfolio").click()
    complains(page.get_by_label("Column of ids"), "The column 'income' has another role")
    page.get_by_label("Column of ids").fill("id")
    button(page, "Make the portfolio").click()
    expect(page.locator("#empty")).to_be_visible()
    made = sqlite_client.get(f"/portfolios/{name}").json()
    assert (made["model_id"], made["incumbent"], made["refer_on"]) == (model_id, SHADOW["incumbent"], None)

    send_file(page, "File of applications", applicants.drop("income"), "Decide and keep")
    complains(page.get_by_label("File of applications"), "income")
    send_file(page, "File of applications", applicants, "Decide and keep")
    expect(page.get_by_role("row", name="Approved by the old policy")).to_contain_text(
        str(len(applicants.filter(decision="approved")))
    )
    answers = pl.read_csv(downloaded(page, "Download the decisions"))
    assert answers["id"].to_list() == [f"'{HOSTILE_ID}", *applicants["id"][1:]]
    expect(page.locator("#final")).to_contain_text("On 400 decisions")

    loans, as_of = extract(applicants, fates, answers.to_dicts(), months=12)
    stranger = pl.DataFrame({"id": ["nobody"], "status": ["In grace"]})
    page.get_by_label("Day of the extract").fill(str(as_of))
    send_file(page, "File of outcomes", pl.concat([loans, loans.head(2), stranger], how="diagonal"), "Take them in")
    complains(page.get_by_label("File of outcomes"), f"Row {len(loans) + 3} .* 'status'")
    page.get_by_label("Still open").fill("In grace")  # the refusal has unfolded it
    button(page, "Take them in").click()
    results = page.get_by_role("region", name="What became of the rows").locator("tbody tr")
    expect(results).to_have_text([f"Taken in{len(loans)}", "Copies of another row2", re.compile("Not kept.*1")])
    expect(page.get_by_role("listitem").filter(has_text="Ids of no decision")).to_contain_text("nobody")
    expect(page.locator("#loans")).to_contain_text(f"Of {len(loans)} loans")
    expect(look_up(page, HOSTILE_ID)).to_contain_text(HOSTILE_ID)
    assert page.locator("main img").count() == 0
    assert fits(page)

    follow(page, f"Model #{model_id[-6:]}")
    follow(page, f"In shadow: {name}")
    expect(page.locator("#final")).to_be_visible()  # the model's page has a button of that name too
    assert "erases its 400 decisions" in answer(page, "Delete")
    expect(page.locator("h1")).to_have_text("Portfolios")
    visit(page, url, f"portfolios/{name}")
    expect(page.locator("h1")).to_have_text("This portfolio is not here")


def test_a_trial_is_planned_started_paused_and_resumed(page, url, sqlite_client, model_id):
    client, name = sqlite_client, f"0-{uuid.uuid4().hex[:8]}"  # first in the list, whatever other tests have made
    client.put(path := f"/portfolios/{name}", json={"id_column": "id", "model_id": model_id, **SHADOW})
    decide(client, path, later(400)[0].with_columns(pl.col("income") * 3))
    visit(page, url, path[1:])
    button(page, "Start the trial").click()
    complains(page.get_by_label("Most loans"), "Give this or a budget")
    page.get_by_label("Chance of approval").fill("0.5")
    page.get_by_label("Wanted width").fill("0.05")
    button(page, "Plan").click()
    button(page, "Use these loans").click()
    button(page, "Use this budget").click()
    assert "50.0%" in answer(page, "Start the trial")
    expect(button(page, "Pause the trial")).to_be_visible()
    plan, trial = client.get(f"{path}/plan", params={"width": 0.05}).json(), client.get(path).json()["trial"]
    assert (trial["chance"], trial["among"], trial["max_loans"]) == (0.5, "swap_ins", plan["loans"])
    assert 0 <= trial["budget"] - plan["expected_loss"] < 1

    # Somebody else changes it while the page is open.
    settings = {"id_column": "id", "model_id": model_id, "refer_on": [], **SHADOW, "trial": trial | {"max_loans": 7}}
    client.put(path, json=settings).raise_for_status()
    button(page, "Change the trial").click()
    expect(page.get_by_text("has been changed meanwhile")).to_be_visible()
    button(page, "Pause the trial").click()
    button(page, "Resume the trial").click()
    expect(page.get_by_text("Drawing · 0 loans of at most 7")).to_be_visible()
    assert settings.items() <= client.get(path).json().items()
    history = page.get_by_role("region", name="History").locator("tbody tr")
    expect(history).to_contain_text(["On50.0%", "Paused", "at most 7 loans", "budget", "No trial"])

    expect(page.locator("#alarms")).to_contain_text("The applicants have changed, since 2026-01")
    follow(page, "Portfolios")
    row = page.get_by_role("row", name=name)
    expect(row).to_contain_text(re.compile("The applicants have changed.*shadow.*Drawing"))


def test_the_gate_shows_its_causes_and_takes_a_reason(page, url, sqlite_shared, sqlite_client):
    client, fair, unfair = sqlite_client, stored(sqlite_shared, "fair"), stored(sqlite_shared, "unfair")
    path = new_portfolio(client, fair)
    visit(page, url, "portfolios/new/model")
    page.get_by_label("Name", exact=True).fill(path.rpartition("/")[2])
    page.get_by_label("Model", exact=True).select_option(unfair)
    page.get_by_label("Column of ids").fill("other")
    page.get_by_role("radio", name="Its decision is the answer").check()
    assert "Its verdict at training is “Not met”" in answer(page, "Make the portfolio")
    complains(page.get_by_label("Name", exact=True), "already")

    visit(page, url, path[1:])
    expect(page.get_by_label("Budget", exact=True)).to_be_hidden()
    page.get_by_label("Model", exact=True).select_option(unfair)
    assert "takes the place of" in answer(page, "Save the settings")
    expect(page.get_by_role("alert").filter(has_text="may not go live")).to_contain_text("not meet its limit")
    assert client.get(path).json()["model_id"] == fair
    page.get_by_role("textbox", name="Reason to override").fill("The <b>board</b> agreed")
    answer(page, "Save the settings")
    expect(page.get_by_role("region", name="History")).to_contain_text("Override: The <b>board</b> agreed")

    client.put(path, json={"id_column": "id", "model_id": fair}).raise_for_status()
    page.get_by_label("Most loans").fill("10")
    answer(page, "Start the trial")
    expect(page.get_by_text("has been changed meanwhile")).to_be_visible()
    assert client.get(path).json()["trial"] is None


def test_reasons_are_the_deciders_own_and_an_erasure_names_the_data_set(page, url, sqlite_client, model_id):
    client, (applicants, fates) = sqlite_client, later(1_500, months=3)
    path = new_portfolio(client, model_id, **SHADOW, trial={"chance": 0.5, "max_loans": 500})
    made = decide(client, path, applicants.head(-100))
    client.put(path, json={"id_column": "id", "model_id": model_id}).raise_for_status()
    made += decide(client, path, applicants.tail(100))
    send(client, path, *extract(applicants, fates, made, months=30))

    def first(action, by):
        return next(
            each
            for each in made
            if (each["action"], each["by"], each["score"] > 0.5) == (action, by, action == "approve")
        )

    visit(page, url, path[1:])
    shown = look_up(page, first("decline", "incumbent")["id"])
    expect(shown).to_contain_text(re.compile("old policy's reasons are not known.*These are the model's"))
    expect(shown).not_to_contain_text("Reasons for the refusal")
    expect(look_up(page, first("approve", "trial")["id"])).to_contain_text(re.compile("by the trial's lot.*50.0%"))
    refused = first("decline", "model")
    reasons = look_up(page, refused["id"]).get_by_role("list", name="Reasons for the refusal").get_by_role("listitem")
    expect(reasons).to_contain_text([each["column"] for each in refused["adverse_reasons"]])

    button(page, "Make the data set").click()
    dataset = page.get_by_role("link", name="The data set").get_attribute("href")
    assert refused["id"] in answer(page, "Erase this applicant")
    expect(shown.get_by_role("link", name="Data set")).to_have_attribute("href", dataset)
    look_up(page, refused["id"])
    complains(page.get_by_label("Applicant's id"), "No decision has this id")

    button(page, "Start the job").click()
    page.wait_for_url("**/#/jobs/job_*")
    job = finish(client, {"id": page.url.rpartition("/")[2]})
    assert (job["status"], job["spec"]["train"]) == ("succeeded", dataset.rpartition("/")[2])
