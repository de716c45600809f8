"""The app tells the truth about what is live, whatever has happened since a page was opened."""

import re
import uuid

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.service.gated import BANKRUPT, audit, fair_rows, spec_of, stored, unfair_rows, with_knock_out
from tests.service.helpers import finish, ids, submit, upload
from tests.service.pages.browsing import PHONE, answer, button, complains, fits, follow, give, say_meanings, visit

GREEN = """[...document.querySelectorAll("main *")]
    .filter((each) => ["color", "fill", "borderTopColor", "borderLeftColor"]
        .some((name) => getComputedStyle(each)[name] === "rgb(19, 108, 63)"))
    .map((each) => each.textContent)"""


@pytest.fixture
def name():
    return f"cards-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def model(sqlite_shared, sqlite_client):
    return lambda kind="fair", **summary: stored(sqlite_shared, kind, **summary)


def put(client, name, model_id):
    client.put(f"/aliases/{name}", json={"model_id": model_id}).raise_for_status()


def live(client, name):
    return client.get(f"/aliases/{name}").json().get("model_id")


def open_model(page, url, model_id, name):
    visit(page, url, f"models/{model_id}")
    page.get_by_label("Live name").fill(name)


def run_audit(page, rows):
    give(page, "New rows", "june.csv", rows)
    page.get_by_label("Everyone, or a fair sample").check()
    button(page, "Run the audit").click()


def test_an_audit_of_a_moment_ago_holds_the_model_back_until_a_reason_is_given(page, url, sqlite_client, model, name):
    open_model(page, url, model(), name)
    run_audit(page, unfair_rows())
    expect(page.locator(".notice", has_text="Drift")).to_contain_text("debt_ratio")
    button(page, "Put live").click()
    expect(page.locator("#held")).to_contain_text(re.compile("Its audit of .* found it beyond the limit"))
    button(page, "Put live").click()
    complains(page.get_by_label("Reason to override"), "needed")
    assert live(sqlite_client, name) is None

    page.get_by_label("Reason to override").fill("The <b>sample</b> was one branch")
    assert re.search("There was drift in its audit of .*debt_ratio", answer(page, "Put live"))
    expect(page.get_by_role("region", name="History")).to_contain_text("Override: The <b>sample</b> was one branch")
    page.set_viewport_size(PHONE)
    assert fits(page)


def test_a_reason_answers_only_the_causes_that_were_shown(page, url, sqlite_client, model, name):
    narrow, wider = model("narrow"), model()
    put(sqlite_client, name, narrow)
    open_model(page, url, wider, name)
    button(page, "Put live").click()
    expect(page.locator("#held")).to_contain_text("1 column that the live model does not: 'housing'")
    page.get_by_label("Reason to override").fill("Callers send it")
    audit(sqlite_client, wider, unfair_rows())
    button(page, "Put live").click()
    expect(page.locator("#held li")).to_have_count(2)
    assert live(sqlite_client, name) == narrow


def test_no_later_audit_hides_a_failure_or_its_drift(page, url, sqlite_client, model, name):
    fair = model(name=name)
    put(sqlite_client, name, fair)
    failing = audit(sqlite_client, fair, unfair_rows())
    for rows, options in [(unfair_rows(), {"tolerance": 0.9}), (fair_rows().head(8), {})]:
        audit(sqlite_client, fair, rows, **options)
        visit(page, url, f"models/{fair}")
        expect(page.locator(".notice").first).to_contain_text("Not met Failed audit")
        expect(page.locator(".notice", has_text="Drift")).to_be_visible()
        assert page.evaluate(GREEN) == []
        visit(page, url, "models")
        row = page.get_by_role("region", name="Live", exact=True).get_by_role("row", name=name)
        expect(row.locator(f"a[href$='{failing['id']}']")).to_have_text("Not met")
        expect(row.locator(".badge").last).to_have_text("Drift")
        visit(page, url, f"models/live/{name}")
        expect(page.locator(".facts")).to_contain_text(re.compile("Not met.*Not cleared by a later audit"))


def test_a_small_weighted_audit_is_made_once_says_so_and_is_never_green(page, url, sqlite_client, model, name):
    fair = model(name=name)
    put(sqlite_client, name, fair)
    visit(page, url, f"models/{fair}")
    give(page, "New rows", "few.csv", fair_rows().head(8).with_columns(count=pl.lit(500.0)))
    page.get_by_label("Everyone, or a fair sample").check()
    page.get_by_text("Some rows stand for several applicants").click()
    page.get_by_label("Column of sampling weights").select_option("count")
    for _ in range(2):
        with page.expect_response("**/views/models/**"):
            button(page, "Run the audit").click()
        expect(button(page, "Run the audit")).to_be_enabled()
    (made,) = sqlite_client.get(f"/models/{fair}/audits").json()["items"]
    assert (made["verdict"]["status"], made["weight"]) == ("inconclusive", "count")
    for place in (".notice", "#history"):
        expect(page.locator(place).first).to_contain_text("weighted by count")
    assert page.evaluate(GREEN) == []
    visit(page, url, f"audits/{made['id']}")
    expect(page.locator("#verdict")).to_contain_text("weighted by count")
    assert page.evaluate(GREEN) == []
    for view in ("audits", "models"):
        visit(page, url, view)
        row = page.get_by_role("row", name=name).first
        expect(row).to_contain_text("weighted by count")
        expect(row.locator("td", has=page.locator(".inconclusive")).locator(".met")).to_have_count(0)


def test_going_back_and_sending_an_audit_of_decisions_again_makes_no_second(page, url, sqlite_client):
    before = len(ids(sqlite_client, "/audits"))
    visit(page, url, "audits/new")
    give(page, "File of decisions", "week.csv", pl.DataFrame({"approved": [0, 1, 1] * 40, "sex": ["m", "f"] * 60}))
    page.get_by_label("Decision column").select_option("approved")
    say_meanings(page, {"1": "Approved", "0": "Refused"})
    page.get_by_role("checkbox", name="sex").first.check()
    page.get_by_role("radio", name="Everyone").check()
    for _ in range(2):
        button(page, "Run the audit").click()
        expect(page.locator("#verdict, .error:not(:empty)").first).to_have_id("verdict")
        page.go_back()
    assert len(ids(sqlite_client, "/audits")) == before + 1


def test_a_page_that_is_out_of_date_changes_nothing(page, url, sqlite_client, model, name):
    first, second, third = model(), model(), model()
    for each in (first, second):
        put(sqlite_client, name, each)
    visit(page, url, f"models/live/{name}")
    refusals = page.get_by_text("so nothing was changed")
    put(sqlite_client, name, third)
    assert second[-6:] in answer(page, "Take out of use")
    expect(refusals).to_have_count(1)
    put(sqlite_client, name, second)  # as the page shows it, but a rollback now leads to the third
    assert first[-6:] in answer(page, "Roll back")
    expect(refusals).to_have_count(2)
    assert live(sqlite_client, name) == second

    def move_meanwhile(route):
        put(sqlite_client, name, third)
        route.continue_()

    open_model(page, url, first, name)
    page.route(f"**/aliases/{name}", move_meanwhile)
    assert second[-6:] in answer(page, "Put live")
    expect(refusals).to_have_count(1)
    assert live(sqlite_client, name) == third


def test_a_reviewed_model_goes_live_and_its_history_is_reached_after_its_removal(page, url, model, name):
    def review(decision, comment):
        page.get_by_role("radio", name=decision).check()
        page.get_by_label("Comment").fill(comment)
        button(page, "Add the review").click()
        expect(page.get_by_role("region", name="Reviews")).to_contain_text(comment)

    open_model(page, url, model(), name)
    page.get_by_label("Require a review").check()
    page.get_by_text("Review this model").click()
    review("Reject", "<i>Not</i> yet")
    button(page, "Put live").click()
    expect(page.locator("#held li")).to_contain_text(["rejected it", "requires a review"])
    expect(page.get_by_label("Reason to override")).to_be_hidden()
    review("Approve", "Mended")
    assert "a category's effect was turned round" in answer(page, "Put live")
    expect(page.locator("h1")).to_have_text(f"Live: {name}")
    button(page, "Lift this").click()
    expect(button(page, "Require reviews")).to_be_visible()
    answer(page, "Take out of use")
    follow(page, name)
    expect(page.locator("h1")).to_have_text(f"Out of use: {name}")
    moves = page.get_by_role("region", name="History").locator("tbody tr")
    expect(moves).to_contain_text(["Taken out of use", "Reviews no longer required", "with a review required"])


def test_an_inferred_rule_is_confirmed_on_the_models_page(page, url, sqlite_client, name):
    job = submit(sqlite_client, train=upload(sqlite_client, with_knock_out()), name=name, **spec_of("inferred"))
    open_model(page, url, finish(sqlite_client, job)["model_id"], name)
    button(page, "Put live").click()
    expect(page.locator("#held")).to_contain_text("1 inferred rule that nobody has confirmed")
    page.get_by_label("Name for bankrupt = yes").fill("Bankrupt")
    button(page, "Confirm and train again").click()
    page.wait_for_url("**/#/jobs/job_*")
    again = finish(sqlite_client, {"id": page.url.rpartition("/")[2]})
    assert (again["name"], again["spec"]["rules"]) == (name, [BANKRUPT])
    put(sqlite_client, name, again["model_id"])
