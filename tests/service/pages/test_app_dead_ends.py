"""Whatever a form is told, there is a way on, and no answer is lost or changed unseen."""

import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.service.helpers import applicants, finish, submit
from tests.service.pages.browsing import (
    api_names,
    as_file,
    button,
    complains,
    give,
    group,
    new_job,
    say_meanings,
    sent,
    shown_job,
    start_blank,
    tick,
    unfold,
    visit,
)

ROW, REPAID = pl.int_range(pl.len()), pl.col("repaid")


def with_withdrawals(no_loan):
    decision = pl.when(REPAID.is_not_null()).then(pl.lit("approved")).when(ROW % 10 == 0).then(pl.lit("withdrawn"))
    return applicants().applicants.with_columns(
        REPAID.fill_null(no_loan), decision=decision.otherwise(pl.lit("declined"))
    )


def new_audit(page, url, frame):
    visit(page, url, "audits/new")
    give(page, "File of decisions", "decisions.csv", frame)
    page.get_by_label("Decision column").select_option("decision")
    say_meanings(page, {"approved": "Approved", "declined": "Refused", "withdrawn": "No decision yet"})
    tick(page, "Groups", "sex")
    page.get_by_role("radio", name="Everyone").check()


@pytest.mark.parametrize("no_loan", ["Declined", "NA"])
def test_a_status_of_no_loan_and_a_third_decision_work_in_a_job_and_both_audits(page, url, sqlite_client, no_loan):
    frame, meanings = with_withdrawals(no_loan), {"yes": "Good", "no": "Bad", no_loan: "No loan"}
    visit(page, url, "jobs/new")
    give(page, "Training file", "all.csv", frame)
    start_blank(page)
    page.get_by_label("Outcome column").select_option("repaid")
    say_meanings(page, meanings)
    tick(page, "Groups", "sex")
    page.get_by_role("radio", name="I have only the sample").check()
    button(page, "Start the job").click()
    complains(
        page.get_by_label("Leave out the rows that have no outcome"), f"{len(frame.filter(repaid=no_loan)):,} rows"
    )
    page.get_by_role("radio", name="This file holds everyone").check()
    page.get_by_label("Column with the old decision").select_option("decision")
    button(page, "Start the job").click()
    complains(group(page, "Neither approved nor declined"), "Tick all but two")
    tick(page, "Neither approved nor declined", "withdrawn")
    button(page, "Start the job").click()
    job, wanted = shown_job(page, sqlite_client), {"unselected_label": [no_loan], "pending_decision": ["withdrawn"]}
    assert wanted.items() <= job["spec"].items()
    visit(page, url, f"jobs/new/{job['id']}")
    assert wanted.items() <= sent(page).items()

    visit(page, url, f"models/{job['model_id']}")
    give(
        page,
        "New rows",
        "later.csv",
        frame.with_columns(repaid=pl.when(ROW == 0).then(pl.lit("Lapsed")).otherwise(REPAID)),
    )
    expect(group(page, "What each new outcome means").get_by_role("combobox")).to_have_count(1)
    page.get_by_label("Lapsed").select_option(label="No loan")
    page.get_by_role("radio", name="Everyone").check()
    button(page, "Run the audit").click()
    expect(page.locator("#history tbody tr")).to_have_count(1)

    new_audit(page, url, frame)
    page.get_by_label("Outcome column").select_option("repaid")
    say_meanings(group(page, "What each outcome means"), meanings)
    button(page, "Run the audit").click()
    expect(page.locator("#verdict, .error:not(:empty)").first).to_have_id("verdict")
    assert wanted.items() <= sqlite_client.get(f"/audits/{page.url.rpartition('/')[2]}").json()["spec"].items()


def test_no_refusal_stands_at_the_button(page, url, sqlite_client, sqlite_trained):
    def refused(verb, field, pattern):
        button(page, verb).click()
        complains(field, pattern)
        expect(page.locator(".submit > .error:not(:empty)")).to_have_count(0)
        assert api_names(page, frame.columns) == set()

    frame, knowledge = applicants().train, "I have a file of everyone"
    new_job(page, url, frame, knowledge)
    give(page, "Population file", "everyone.csv", applicants().population.drop("income"))
    refused("Start the job", group(page, "Population file"), "'income'")  # of a column that no answer names

    new_job(page, url, view="searches/new")
    page.get_by_label("Limits to try").fill("0.1, 0.1")
    refused("Start the search", page.get_by_label("Limits to try"), "twice")
    page.get_by_label("Limits to try").fill("")
    unfold(page, "More options")
    page.get_by_label("Other options").fill('{"delta": 7}')
    refused("Start the search", page.get_by_label("Other options"), "less than 1")

    new_audit(page, url, with_withdrawals("NA").with_columns(count=pl.when(ROW == 7).then(-1).otherwise(1)))
    unfold(page, "several applicants")
    page.get_by_label("Column of sampling weights").select_option("count")
    refused("Run the audit", page.get_by_label("Column of sampling weights"), "negative")

    gone = finish(sqlite_client, submit(sqlite_client, **sqlite_trained["spec"]))["model_id"]
    visit(page, url, f"portfolios/new/model/{gone}")
    sqlite_client.delete(f"/models/{gone}").raise_for_status()
    page.get_by_label("Name", exact=True).fill("orphan")
    page.get_by_label("Column of ids").fill("id")
    page.get_by_role("radio", name="Its decision is the answer").check()
    refused("Make the portfolio", page.get_by_label("Model", exact=True), "no model")


def test_answers_and_types_follow_their_columns_to_other_headings(page, url, sqlite_client):
    frame = applicants().applicants.with_columns(branch=100 + ROW % 7)
    dataset = sqlite_client.post("/datasets", params={"types": "branch:category"}, content=frame.write_csv()).json()
    options = {"ignore": ["region", "loan_amount"], "categorical": ["credit_lines"], "reference": {"sex": "male"}}
    job = submit(sqlite_client, train=dataset["id"], **applicants().spec, **options, unlabelled="unselected")
    sqlite_client.post(f"/jobs/{job['id']}/cancel")
    names = {
        "region": "area",
        "loan_amount": "Loan Amount",
        "credit_lines": "lines",
        "sex": "gender",
        "branch": "office",
    }
    visit(page, url, f"jobs/new/{job['id']}")
    with page.expect_response(lambda reply: reply.request.method == "DELETE"):  # of the reading with the wrong type
        give(page, "Training file", "renamed.csv", frame.rename(names))
    spec = sent(page)
    assert (spec["ignore"], spec["categorical"]) == (["Loan Amount", "area"], ["lines"])
    assert (spec["protected"], spec["reference"]) == (["gender"], {"gender": "male"})
    assert sqlite_client.get(f"/datasets/{spec['train']}").json()["types"] == {"office": "category"}

    # In another order, nothing tells which column of numbers is which.
    visit(page, url, f"searches/new/jobs/{job['id']}")
    give(
        page,
        "Training file",
        "moved.csv",
        frame.drop("loan_amount").with_columns(sum=frame["loan_amount"], more=ROW % 9),
    )
    button(page, "Start the search").click()
    complains(group(page, "Columns under other headings"), "Say what “loan_amount” is in this file")
    for column in ("more", "sum"):
        page.get_by_label("“loan_amount” is now").select_option(column)
    assert sent(page, "Start the search")["ignore"] == ["region", "sum"]

    new_audit(page, url, with_withdrawals("NA"))
    give(
        page, "File of decisions", "renamed.csv", with_withdrawals("NA").rename({"decision": "result", "sex": "gender"})
    )
    audit = sent(page, "Run the audit")
    assert (audit["decision"], audit["positive_decision"], audit["protected"]) == ("result", ["approved"], ["gender"])


@pytest.mark.parametrize("verb", ["Start the job", "Run the audit"])
def test_a_reference_follows_its_band_and_an_answer_that_is_not_on_offer_can_be_cleared(page, url, verb):
    if verb == "Start the job":
        new_job(page, url)
    else:
        new_audit(page, url, with_withdrawals("NA"))
    cuts, reference = page.get_by_label("Cut age at"), page.get_by_label("Reference for age")
    tick(page, "Groups", "age")
    cuts.fill("25, 62")
    reference.select_option("25 to <62")
    cuts.fill("")
    cuts.press_sequentially("30, 60")
    assert sent(page, verb)["reference"] == {"age": "30 to <60"}
    cuts.fill("45")
    button(page, verb).click()
    complains(group(page, "Reference group"), "“30 to <60” is no group of “age” now")
    reference.select_option(label="None")

    tick(page, "Groups", "housing")
    page.get_by_label("Outcome column").select_option("housing")
    page.get_by_label("Favourable value").select_option("owns")
    if verb == "Start the job":
        page.get_by_role("radio", name="I have only the sample").check()
    button(page, verb).click()
    complains(group(page, "Groups"), "“housing” is also chosen under “Outcome column”")
    group(page, "Groups").get_by_role("checkbox", name="housing not on offer").uncheck()
    spec = sent(page, verb)
    assert (spec["protected"], "reference" in spec) == (["sex", "age"], False)


def test_the_siblings_of_a_column_of_probabilities_are_no_inputs(page, url):
    everyone = applicants().applicants
    chances = np.random.default_rng(0).dirichlet([1, 1, 1], len(everyone)).round(3)
    new_job(page, url, everyone.hstack(pl.DataFrame(chances, ["p_white", "p_black", "p_other"])))
    unfold(page, "known only by probability")
    button(page, "Add a group").click()
    page.get_by_label("Attribute").fill("race")
    page.get_by_label("Group", exact=True).fill("Black")
    page.get_by_label("Column with its probability").select_option("p_black")
    expect(group(page, "Columns of probabilities")).to_contain_text(re.compile("left out.*“p_white”, “p_other”"))
    assert sent(page)["ignore"] == ["p_white", "p_other"]


def test_no_form_names_an_option_as_the_api_does(page, url, sqlite_trained):
    frame = with_withdrawals("NA")
    new_job(page, url, view="searches/new")
    assert api_names(page, frame.columns) == set()
    page.get_by_label("Training file: upload").set_input_files(
        as_file("dates.csv", "day,paid\n" + "03/04/2024,1\n" * 9)
    )
    expect(group(page, "Training file")).to_contain_text("“Dates” set to “Day first”")
    assert api_names(page, frame.columns) == set()
    new_audit(page, url, frame)
    assert api_names(page, frame.columns) == set()
    for view in (f"models/{sqlite_trained['model_id']}", "portfolios/new/model", f"jobs/{sqlite_trained['id']}"):
        visit(page, url, view)
        assert api_names(page, frame.columns) == set()
