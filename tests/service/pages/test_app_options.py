"""The forms follow from the spec, also for options that it lacks today."""

import json
import re

import pytest
from playwright.sync_api import expect

from fairshift.audit_spec import DecisionAuditSpec
from fairshift.spec import Spec
from fairshift_service.pages.shell import options_of
from tests.service.helpers import applicants
from tests.service.pages.browsing import (
    button,
    complains,
    give,
    group,
    new_job,
    say_meanings,
    sent,
    tick,
    unfold,
    visit,
)
from tests.test_options import DAY, Extra, WiderAudit, WiderSpec

SHARED = re.compile(r'(?<=id="shared">).*?(?=</script>)', re.DOTALL)
ANSWERS = {"time": "applied", "closed": "closed_on", "extracted": "2025-01-31", "months": 12}


class WiderDecisionAudit(Extra, DecisionAuditSpec):
    pass


@pytest.fixture
def wider(page, url):
    """The app as it would be served with more options."""

    def widened(found):
        shared = json.loads(found[0])
        more = {"job": WiderSpec, "decisionAudit": WiderDecisionAudit, "modelAudit": WiderAudit}
        shared["specs"] |= {name: options_of(spec) for name, spec in more.items()}
        return json.dumps(shared).replace("<", "\\u003c")

    def serve(route):
        reply = route.fetch()
        route.fulfill(response=reply, body=SHARED.sub(widened, reply.text()))

    page.route(f"{url}/", serve)


def book():
    return applicants().applicants.with_columns(applied=DAY, closed_on=DAY.reverse())


def answer_about_the_rows(place):
    closed = place.get_by_label("Date of closing")
    expect(closed).to_be_hidden()
    place.get_by_label("Date of application").select_option("applied")
    expect(closed.locator("option")).to_have_text(["None", "applied", "closed_on"])
    expect(closed).to_have_accessible_description("A column with the day on which each loan ended.")
    closed.select_option("closed_on")
    place.get_by_label("Day of the count").fill("2025-01-31")
    place.get_by_label("Months", exact=True).fill("12")


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def test_every_option_of_a_job_has_a_field_but_those_for_json(page, url):
    new_job(page, url)
    labels = set(page.locator("form label, form legend").all_text_contents())
    without = {name for name, each in Spec.declared().items() if each.title not in labels and each.section != "method"}
    # The first four are asked for in other words.
    assert without == {"negative_label", "pending_label", "unselected_label", "unlabelled", "population_shares"}


@pytest.mark.usefixtures("wider")
def test_new_options_get_fields_in_a_jobs_form(page, url):
    new_job(page, url, book())
    answer_about_the_rows(card(page, "Outcome and inputs"))
    card(page, "Fairness and model").get_by_label("Aim", exact=True).select_option(label="Profit")
    tick(page, "Columns to cap", "income")
    assert (ANSWERS | {"aim": "profit", "capped": ["income"]}).items() <= sent(page).items()

    page.get_by_label("Months", exact=True).fill("0")
    unfold(page, "List the inputs")
    tick(page, "Use only these columns", "closed_on")
    button(page, "Start the job").click()
    complains(page.get_by_label("Months", exact=True), "whole number that is at least 1")
    complains(group(page, "Use only these columns"), "“closed_on” is also chosen under “Date of closing”")
    page.get_by_label("Date of application").select_option("")
    expect(group(page, "Columns to leave out").get_by_label("closed_on")).to_be_checked()


@pytest.mark.usefixtures("wider")
def test_new_options_get_fields_in_both_audits(page, url, sqlite_trained):
    visit(page, url, f"models/{sqlite_trained['model_id']}")
    give(page, "New rows", "later.csv", book())
    page.get_by_role("radio", name="Everyone").check()
    answer_about_the_rows(page)
    assert ANSWERS.items() <= sent(page, "Run the audit").items()

    visit(page, url, "audits/new")
    give(page, "File of decisions", "book.csv", book())
    page.get_by_label("Decision column").select_option("housing")
    say_meanings(page, {"owns": "Approved", "rents": "Refused"})
    page.get_by_role("radio", name="Everyone").check()
    tick(page, "Groups", "sex")
    answer_about_the_rows(card(page, "The rows"))
    assert ANSWERS.items() <= sent(page, "Run the audit").items()


def test_a_share_to_select_takes_the_place_of_the_cost_ratio(page, url):
    new_job(page, url)
    unfold(page, "More options")
    page.get_by_label("Cost ratio").fill("2")
    page.get_by_label("Share to select").fill("0.5")
    expect(page.get_by_label("Cost ratio")).to_be_hidden()
    assert "cost_ratio" not in sent(page)
