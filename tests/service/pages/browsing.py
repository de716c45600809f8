"""What a user does in the app, for the tests in `test_app_*.py`."""

import re

import polars as pl
from playwright.sync_api import expect

from fairshift_service.pages.labels import LABELS
from tests.service.helpers import applicants

PHONE = {"width": 360, "height": 740}
MEANINGS = {"Paid": "Good", "Settled": "Good", "Written off": "Bad", "In default": "Bad", "Current": "Still open"}
LISTS = {
    "positive_label": ["Paid", "Settled"],
    "negative_label": ["Written off", "In default"],
    "pending_label": ["Current"],
}


def visit(page, url, view):
    """Load the app anew, so that nothing of the view before is on the page."""
    page.goto("about:blank")
    page.goto(f"{url}/#/{view}")
    page.locator("main h1").first.wait_for()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def group(page, name):
    return page.get_by_role("group", name=name, exact=True)


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def unfold(page, summary):
    page.locator("summary:visible", has_text=summary).first.click()


def unfold_report(page):
    expect(page.locator("#verdict")).to_be_visible()
    page.locator(".folds details").evaluate_all("(all) => all.forEach((each) => (each.open = true))")


def tick(page, field, *columns):
    for column in columns:
        boxes = group(page, field).get_by_role("checkbox")
        expect(boxes.first).to_be_visible()
        boxes.nth(boxes.evaluate_all("(all) => all.map((box) => box.value)").index(column)).check()


def as_file(name, content):
    text = content if isinstance(content, str) else content.write_csv()
    return {"name": name, "mimeType": "text/csv", "buffer": text.encode()}


def give(page, field, name, frame):
    page.get_by_label(f"{field}: upload a file").set_input_files(as_file(name, frame))
    expect(group(page, field).get_by_role("status")).to_contain_text(f"{name} · ")


def start_blank(page):
    """Do without what the form proposes, if it does."""
    if button(page, "Clear the proposals").is_visible():
        button(page, "Clear the proposals").click()


def describe(page, spec, knowledge):
    start_blank(page)
    page.get_by_label("Outcome column").select_option(spec["label"])
    page.get_by_label("Favourable value").select_option(spec["positive_label"])
    tick(page, "Groups", *spec["protected"])
    page.get_by_role("radio", name=knowledge).check()


def new_job(page, url, frame=None, knowledge="This file holds everyone", view="jobs/new"):
    """The form, with the least that it needs."""
    visit(page, url, view)
    give(page, "Training file", "loans.csv", applicants().applicants if frame is None else frame)
    describe(page, applicants().spec, knowledge)


def sent(page, verb="Start the job"):
    """The spec that the form posts. The service does not get it, and so trains nothing."""
    button(page, verb).wait_for()  # or the form's own requests would be cut
    page.route("**/*", lambda route: route.abort(), times=1)
    with page.expect_request(lambda request: request.method == "POST") as request:
        button(page, verb).click()
    expect(page.get_by_text("cannot be reached")).to_be_visible()
    return request.value.post_data_json


def type_row(page, row):
    for name, value in row.items():
        field = page.get_by_label(name, exact=True)
        field.select_option(value) if isinstance(value, str) else field.fill(str(value))


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path()


def answer(page, name, *, accept=True):
    """Press a button that asks before it acts, and return the question."""
    questions = []

    def reply(dialog):
        questions.append(dialog.message)
        dialog.accept() if accept else dialog.dismiss()

    page.once("dialog", reply)
    with page.expect_event("dialog"):
        button(page, name).click()
    return questions[0]


def shown_job(page, client):
    expect(page.locator("#verdict, .error:not(:empty)").first).to_have_id("verdict")
    return client.get(f"/jobs/{page.url.rpartition('/')[2]}").json()


def complains(field, pattern):
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_have_accessible_description(re.compile(pattern))


def api_names(page, columns):
    """The names from the API on the page, in its folds too. `columns` are the user's own names."""
    text = page.locator("main").evaluate(
        """(main) => {
          const [walker, texts] = [document.createTreeWalker(main, NodeFilter.SHOW_TEXT), []];
          while (walker.nextNode()) texts.push(walker.currentNode.data);
          return texts.join(" ");
        }"""
    )
    names = {name for name in [*LABELS, "not_met"] if "_" in name} - set(columns)
    return (set(re.findall(r"\w+", text)) & names) | set(re.findall(r"`\w+`", text))


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def with_statuses(frame):
    """Two good values, two bad ones, and loans that are still open."""
    good, third = pl.col("repaid") == "yes", pl.int_range(pl.len()) % 3 == 0
    status = (
        pl.when(pl.col("repaid").is_null()).then(None)
        .when(pl.int_range(pl.len()) % 14 == 0).then(pl.lit("Current"))
        .when(good).then(pl.when(third).then(pl.lit("Settled")).otherwise(pl.lit("Paid")))
        .otherwise(pl.when(third).then(pl.lit("In default")).otherwise(pl.lit("Written off")))
    )  # fmt: skip
    return frame.with_columns(status=status).drop("repaid")


def say_meanings(page, meanings=MEANINGS):
    for value, meaning in meanings.items():
        page.get_by_role("combobox", name=f"{value} (").select_option(label=meaning)
