"""Audits in the app."""

import polars as pl
from playwright.sync_api import expect

from tests.service.helpers import upload
from tests.service.pages.browsing import (
    LISTS,
    as_file,
    button,
    complains,
    fits,
    give,
    group,
    say_meanings,
    tick,
    unfold,
    visit,
    with_statuses,
)
from tests.service.pages.reports import behind_a_cut_off


def test_an_audit_gives_the_figures_of_the_loans_that_have_an_outcome(page, url, sqlite_client, sqlite_trained):
    rows = with_statuses(behind_a_cut_off()).with_columns(chance=pl.when("approved").then(1).otherwise(0.2))
    page.goto(f"{url}/#/audits/new")
    give(page, "File of decisions", "book.csv", rows)
    page.get_by_label("Decision column").select_option("approved")
    say_meanings(page, {"true": "Approved", "false": "Refused"})
    page.get_by_label("Outcome column").select_option("status")
    say_meanings(page)
    tick(page, "Groups", "sex")
    page.get_by_role("radio", name="Everyone").check()
    unfold(page, "Approvals by lot")
    page.get_by_label("Column of chances of approval").select_option("chance")
    button(page, "Run the audit").click()
    ended = rows.filter("approved", pl.col("status") != "Current")["status"]
    bad_rate = ended.is_in(LISTS["negative_label"]).mean()
    expect(page.locator("main")).to_contain_text(f"Bad rate of the loans with an outcome{bad_rate:.1%}")
    expect(page.locator("main")).to_contain_text("These rows are a selection")
    expect(page.locator("#bad-rate")).to_contain_text(f"{bad_rate:.1%} of the loans that the policy approves go bad")

    dataset = upload(sqlite_client, behind_a_cut_off())
    audit = sqlite_client.post(f"/models/{sqlite_trained['model_id']}/audits", json={"dataset": dataset}).json()
    page.goto(f"{url}/#/audits/{audit['id']}")
    expect(page.locator("main")).to_contain_text(f"AUC on the loans with an outcome{audit['with_outcomes']['auc']:.3f}")


def test_decisions_from_elsewhere_are_audited_by_keyboard_alone(page, url, sqlite_client):
    decisions = pl.DataFrame(
        {"result": ["accept"] * 500 + ["decline"] * 300, "sex": ["m"] * 350 + ["f"] * 400 + ["m"] * 50}
    )

    def reach(target, *keys):
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("(element) => element === document.activeElement"):
                break
            page.keyboard.press("Tab")
        assert target.evaluate("(element) => element.matches(':focus-visible')")
        for key in keys:
            page.keyboard.press(key)

    page.goto(f"{url}/#/audits")
    reach(page.get_by_role("link", name="Audit decisions"), "Enter")
    expect(page.get_by_role("heading", name="Audit decisions")).to_be_focused()
    with page.expect_file_chooser() as chooser:
        reach(page.get_by_label("File of decisions: upload"), "Space")
    chooser.value.set_files(as_file("scorecard.csv", decisions))
    reach(page.get_by_label("Decision column"), "r")
    reach(page.get_by_role("combobox", name="accept ("), "a")
    reach(page.get_by_role("combobox", name="decline ("), "r")
    reach(page.get_by_role("checkbox", name="sex"), "Space")
    reach(page.get_by_role("radio", name="Everyone"), "Space")
    reach(button(page, "Run the audit"), "Enter")
    expect(page.locator(".verdict")).to_contain_text("Verdict: Not met")
    expect(page.locator("#verdict .key-figures")).to_contain_text("0.500")  # 350 of 400 men, and 150 of 400 women


def test_rows_with_no_decision_are_left_out_on_request_even_if_all_others_were_refused(page, url):
    decisions = pl.DataFrame({"result": ["declined"] * 8 + ["pending", None], "sex": ["m", "f"] * 5})
    visit(page, url, "audits/new")
    give(page, "File of decisions", "week.csv", pl.concat([decisions] * 20))
    page.get_by_label("Decision column").select_option("result")
    tick(page, "Groups", "sex")
    page.get_by_role("radio", name="Everyone").check()
    button(page, "Run the audit").click()
    complains(group(page, "What each decision means"), "Say what “declined” means")
    drop = page.get_by_label("Leave out the rows that have no decision")
    complains(drop, "empty in 20 rows.*Tick this")
    say_meanings(page, {"declined": "Refused", "pending": "No decision yet"})
    drop.check()
    assert fits(page)
    button(page, "Run the audit").click()
    expect(page.locator(".verdict")).to_contain_text("Approved0.0%of 160 rows")
    expect(page.locator(".warnings")).to_contain_text("40 ")
    expect(page.locator(".met")).to_have_count(0)
    assert fits(page)
