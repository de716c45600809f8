"""A date that is typed into the app."""

from playwright.sync_api import expect

from fairshift_service.models.store import add_model
from tests.core.model.written_rows import trained_on
from tests.service.pages.browsing import button, complains, visit


def test_31_february_is_refused_and_not_scored_as_empty(page, url, sqlite_shared):
    with sqlite_shared.database.write() as session:
        name = add_model(session, trained_on("American file"), None)
    visit(page, url, f"models/{name}")
    opened = page.get_by_label("opened", exact=True)
    opened.press_sequentially("02/31/2023")
    button(page, "Score the row").click()
    complains(opened, "not a date")
    opened.fill("02/28/2023")
    button(page, "Score the row").click()
    expect(page.locator(".result .decision")).to_be_visible()
