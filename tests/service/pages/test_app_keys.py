"""Keys and uploaded models in the app."""

from playwright.sync_api import expect

from tests.core.model.mutations import FIXTURES
from tests.service.api.support import bearer
from tests.service.pages.browsing import PHONE, answer, button, complains, fits, follow, visit

FILE = FIXTURES / "0.2.0" / "scorecard.fairshift"


def make_key(page, name, role):
    page.get_by_label("Holder").fill(name)
    page.get_by_role("radio", name=role).check()
    button(page, "Make the key").click()


def sign_in(tab, url, view, key):
    tab.goto(f"{url}/#/{view}")
    tab.get_by_label("API key").fill(key)
    tab.get_by_label("API key").press("Enter")
    expect(tab.locator("main h1")).to_be_visible()


def test_an_open_service_is_locked_a_model_is_uploaded_and_every_tab_forgets_its_key(page, sqlite_deployment):
    server = sqlite_deployment.serve(workers=0)
    visit(page, server.url, "keys")
    make_key(page, "modelling", "Developer")
    complains(page.get_by_role("group", name="Role"), "must be an admin's")
    make_key(page, "platform", "Admin")
    expect(button(page, "Revoke platform")).to_be_visible()
    assert server.client.get("/jobs").status_code == 401
    keys = {}
    for name in ("<b>modelling</b>", "pricing"):
        make_key(page, name, "Developer")
        keys[name] = page.get_by_label(f"The key of {name}").input_value()
    answer(page, "Revoke pricing")
    expect(page.get_by_role("row", name="pricing")).to_contain_text("Revoked")
    assert [server.client.get("/jobs", headers=bearer(key)).status_code for key in keys.values()] == [200, 401]
    page.set_viewport_size(PHONE)
    assert fits(page)

    other, away = page.context.new_page(), page.context.new_page()
    for tab in (other, away):
        sign_in(tab, server.url, "keys", keys["<b>modelling</b>"])
        expect(tab.locator("main")).to_contain_text("needs the role admin")
    follow(other, "Models")
    follow(other, "Upload a model")
    field = other.get_by_label("Model file")
    field.set_input_files({"name": "cut.fairshift", "mimeType": "application/zip", "buffer": FILE.read_bytes()[:900]})
    button(other, "Upload").click()
    complains(field, "cut short")
    field.set_input_files(FILE)
    button(other, "Upload").click()
    expect(other.locator("main")).to_contain_text("Uploaded by <b>modelling</b>")
    expect(other.locator("main")).to_contain_text("uploaded as a file")

    away.goto(f"{server.url}/healthz")  # where no script hears of it
    button(page, "Forget key").click()
    away.go_back()
    for tab in (page, other, away):
        expect(tab.get_by_label("API key")).to_be_visible()
        expect(tab.locator("main h1")).to_have_count(0)
