"""Training in the app, in Chromium against a real server and worker."""

import json
import re

from playwright.sync_api import expect

from fairshift.synthetic import loan_applicants
from fairshift_service.pages.wording import RATE, ranged
from tests.service.helpers import applicants, finish, submit, upload, upload_applicants
from tests.service.pages.browsing import (
    LISTS,
    PHONE,
    button,
    complains,
    describe,
    fits,
    follow,
    give,
    say_meanings,
    shown_job,
    start_blank,
    unfold,
    visit,
    with_statuses,
)
from tests.service.pages.reports import behind_a_cut_off


def test_from_files_to_a_report_and_a_comparison(page, url, sqlite_client):
    data = applicants()
    page.goto(url)
    follow(page, "New job")
    give(page, "Training file", "approved.csv", data.train)
    start_blank(page)
    button(page, "Start the job").click()
    complains(page.get_by_label("Outcome column"), "This is needed")
    describe(page, data.spec, "I have a file of everyone")
    give(page, "Population file", "everyone.csv", data.population)
    unfold(page, "Add a test file")
    give(page, "Test file", "test.csv", data.test)
    page.get_by_label("The test rows are an unbiased sample").check()
    page.get_by_label("Largest gap").fill("5")
    button(page, "Start the job").click()
    complains(page.get_by_label("Largest gap"), "above 0 and at most 1")
    expect(page.get_by_label("Largest gap")).to_be_focused()
    page.get_by_label("Largest gap").fill("0.1")
    unfold(page, "which way each column")
    page.get_by_label("Keep each column's direction").uncheck()
    button(page, "Add a direction").click()
    page.get_by_role("combobox", name="Column", exact=True).select_option("income")
    page.get_by_label("More of it").select_option("increasing")
    button(page, "Start the job").click()

    first = shown_job(page, sqlite_client)
    wanted = {"tolerance": 0.1, "test_is_population": True, "monotone": {"income": "increasing"}, **data.spec}
    tables = {name: first["spec"][name] for name in ("train", "population", "test")}
    by_api = submit(sqlite_client, **wanted, **tables)
    sqlite_client.post(f"/jobs/{by_api['id']}/cancel")
    assert first["spec"] == by_api["spec"]  # so the form's defaults are the service's
    report = sqlite_client.get(f"/jobs/{first['id']}/report").json()
    expect(page.locator("#verdict")).to_contain_text(report["verdict"]["summary"].partition(". ")[0])

    follow(page, "Change and run again")
    page.get_by_label("Largest gap").fill("0.15")
    button(page, "Do without this file").click()
    button(page, "Start the job").click()
    second = shown_job(page, sqlite_client)
    assert second["spec"].pop("test", None) is None
    assert second["spec"] | tables == first["spec"] | {"tolerance": 0.15, "test_is_population": False}

    follow(page, "Compare")
    page.get_by_label("Second job").select_option(first["id"])
    expect(page.get_by_role("region", name="Options that differ").locator("td")).to_have_text(
        ["Largest gap", "0.15", "0.1", "The test rows are an unbiased sample of the population", "No", "Yes"]
    )
    expect(page.get_by_role("region", name="Verdicts").get_by_role("link")).to_have_count(2)
    gap = page.get_by_role("row", name="Risk difference Population rows").locator("td").last
    expect(gap).to_contain_text(f"{report['population']['risk_difference']:.3f}")


def test_a_lender_describes_statuses_and_the_old_policy_without_json(page, url, sqlite_client):
    odds, lottery = page.get_by_label("How much riskier"), page.get_by_label("Column that marks approvals by lot")
    page.set_viewport_size(PHONE)
    page.goto(f"{url}/#/jobs/new")
    give(page, "Training file", "applicants.csv", with_statuses(behind_a_cut_off()))
    start_blank(page)
    page.get_by_label("Outcome column").select_option("status")
    page.get_by_role("group", name="Groups").get_by_label("sex").check()
    page.get_by_role("radio", name="This file holds everyone").check()
    button(page, "Start the job").click()
    complains(page.get_by_role("group", name="What each outcome means"), "Say what “Paid” means")
    say_meanings(page)
    page.get_by_label("Column with the old decision").select_option("approved")
    page.get_by_label("Share to select").fill("0.5")
    unfold(page, "Approvals by lot")
    odds.fill("0.5")
    button(page, "Start the job").click()
    complains(odds, "at least 1 and")
    odds.fill("2")
    assert fits(page)
    button(page, "Start the job").click()
    first = shown_job(page, sqlite_client)
    assert (LISTS | {"declined_odds": 2, "incumbent": "approved"}).items() <= first["spec"].items()

    follow(page, "Change and run again")
    expect(odds).to_have_value("2")
    lottery.select_option("by_lot")
    expect(odds).to_be_hidden()
    button(page, "Start the job").click()
    second = shown_job(page, sqlite_client)
    assert second["spec"] | {"declined_odds": 2, "approval_chance": None} == first["spec"] | {
        "random_approval": "by_lot"
    }
    report = sqlite_client.get(f"/jobs/{second['id']}/report").json()
    assert report["bad_rate"]["basis"] == "random_approvals"
    assert not {"approved", "by_lot"} & set(report["data"]["features"])
    expect(page.locator("#trade")).to_contain_text("old policy")
    assert fits(page)

    follow(page, "Compare")
    page.get_by_label("Second job").select_option(first["id"])
    expect(page.get_by_role("region", name="Options that differ").locator("td")).to_have_text(
        ["Column that marks approvals by lot", "by_lot", "–", "How much riskier are the declined?", "–", "2"]
    )
    measured, assumed = report["bad_rate"], sqlite_client.get(f"/jobs/{first['id']}/report").json()["bad_rate"]
    expect(page.get_by_role("row", name=re.compile("^Bad rate")).locator("td")).to_have_text(
        [
            "Bad rate",
            *(ranged(RATE, each["estimate"], (each["low"], each["high"]), keep=True) for each in (measured, assumed)),
        ]
    )
    expect(page.locator("main")).to_contain_text("different odds for the declined")

    page.goto(f"{url}/#/jobs/new/{second['id']}")
    expect(lottery).to_have_value("by_lot")
    page.get_by_role("radio", name="I have only the sample").check()
    for column in ("approved", "by_lot"):
        expect(page.get_by_role("group", name="Columns to leave out").get_by_label(column)).to_be_checked()


def test_a_model_that_may_lose_much_more_is_green_nowhere_and_can_be_run_again(page, url, sqlite_client):
    data = loan_applicants(4_000, policy="cut_off")
    spec = data.spec | {"unlabelled": "unselected", "selection_rate": 0.5, "tolerance": 0.08}
    risky = finish(sqlite_client, submit(sqlite_client, **spec, train=upload(sqlite_client, data.applicants)))
    sound = finish(sqlite_client, submit(sqlite_client, **upload_applicants(sqlite_client), tolerance=0.1))
    model = sqlite_client.get(f"/models/{risky['model_id']}").json()
    assert (model["verdict"]["status"], "may_be_worse_than_incumbent" in model["warning_codes"]) == ("met", True)
    for view in (f"jobs/{risky['id']}", f"models/{model['id']}"):
        visit(page, url, view)
        expect(page.locator(".verdict")).to_contain_text("Met, with a warning")
        expect(page.locator(".met")).to_have_count(0)
    for view in ("jobs", "models", f"jobs/compare/{sound['id']}/{risky['id']}"):
        visit(page, url, view)
        badges = page.get_by_role("region", name=re.compile("^(Jobs|Models|Verdicts)$")).locator(".badge")
        for place, (words, colour) in enumerate({"Met": "met", "Met, with a warning": "conditional"}.items()):
            expect(badges.nth(place)).to_have_text(words)
            expect(badges.nth(place)).to_have_class(f"badge {colour}")

    page.set_viewport_size(PHONE)
    first, second = (badges.nth(place).bounding_box() for place in range(2))
    assert first["x"] + first["width"] <= second["x"]
    assert badges.nth(1).evaluate("(badge) => badge.offsetWidth <= badge.closest('td').offsetWidth")

    # Its stored spec holds declined_odds, which the service refuses beside population_shares.
    shares = [[{"where": {"sex": "female"}, "share": 0.45}, {"where": {"sex": "male"}, "share": 0.55}]]
    page.goto(f"{url}/#/jobs/new/{risky['id']}")
    expect(page.get_by_label("How much riskier")).to_have_attribute("placeholder", "3")
    page.get_by_role("radio", name="I have only the sample").check()
    page.get_by_label("Leave out the rows that have no outcome").check()
    page.get_by_text("More options").click()
    page.get_by_label("Other options").fill(json.dumps({"population_shares": shares}))
    button(page, "Start the job").click()
    assert (risky["spec"]["declined_odds"], shown_job(page, sqlite_client)["spec"].get("declined_odds")) == (3, None)


def test_a_model_that_approves_nearly_everyone_is_amber_everywhere(page, url, sqlite_client, sqlite_trained):
    job = finish(sqlite_client, submit(sqlite_client, **sqlite_trained["spec"] | {"cost_ratio": 0.005}))
    assert (job["verdict"]["status"], "near_constant" in job["warning_codes"]) == ("met", True)
    rows = {"dataset": upload(sqlite_client, applicants(seed=1).test)}
    audit = sqlite_client.post(f"/models/{job['model_id']}/audits", json=rows).json()
    for view in (f"jobs/{job['id']}", f"models/{job['model_id']}", f"audits/{audit['id']}"):
        visit(page, url, view)
        expect(page.locator(".verdict")).to_contain_class("conditional")
        expect(page.locator(".met")).to_have_count(0)
    for view in ("jobs", "models", "audits"):
        visit(page, url, view)
        newest = page.get_by_role("region", name=view).locator("tbody tr").first
        expect(newest.locator(".badge").first).to_have_class("badge conditional")
        expect(newest.locator(".met")).to_have_count(0)
    visit(page, url, f"jobs/compare/{job['id']}/{sqlite_trained['id']}")
    expect(page.locator(".badge").first).to_have_class("badge conditional")


def test_a_comparison_tells_what_differs_and_gives_the_chosen_criterion(page, url, sqlite_client):
    data = applicants()

    def train(population, **options):
        files = {"train": upload(sqlite_client, data.train), "population": upload(sqlite_client, population)}
        return finish(
            sqlite_client, submit(sqlite_client, **data.spec, **files, criterion="equal_opportunity", **options)
        )

    first, fewer_inputs = train(data.population), train(data.population, ignore=["region"])
    other_people = train(applicants(seed=1).population)
    notices = page.locator(".comparison > .warnings li")
    visit(page, url, f"jobs/compare/{first['id']}/{fewer_inputs['id']}")
    expect(page.get_by_role("row", name="Columns to leave out")).to_contain_text("region")
    expect(notices).to_have_count(0)
    page.get_by_label("Second job").select_option(other_people["id"])
    expect(notices).to_have_text(["These jobs differ in their data: the population files hold different rows."])

    expect(page.get_by_role("row", name="Opportunity gap Training rows")).to_be_visible()
