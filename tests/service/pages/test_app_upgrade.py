"""What the first release stored, in today's app."""

import re

from playwright.sync_api import expect

from tests.service.helpers import ids
from tests.service.pages.browsing import button, downloaded, fits, follow, sent, visit
from tests.service.storage.test_releases import restore


def test_every_page_opens_on_the_first_releases_database(request, page, sqlite_deployment):
    restore(request, sqlite_deployment, "0.1.0/")
    server = sqlite_deployment.serve(workers=0)
    client = server.client
    first, second, *_ = client.get("/jobs", params={"status": "succeeded"}).json()["items"]
    alias = client.get("/aliases").json()["items"][0]
    views = {
        "jobs": "Live: ",
        "models": "Live: ",
        "audits": "on new rows",
        f"models/live/{alias['name']}": "History",
        f"jobs/compare/{first['id']}/{second['id']}": "from an earlier release",
        **{f"audits/{audit}": "Verdict: " for audit in ids(client, "/audits")},
        f"jobs/{first['id']}": "Verdict: ",
    }
    visit(page, server.url, "data")
    for view, words in views.items():
        page.goto(f"{server.url}/#/{view}")
        expect(page.locator("main:not([aria-busy])")).to_contain_text(words)
        expect(page.locator("main")).not_to_contain_text(re.compile(r"\b(undefined|null|NaN)\b"))
        assert fits(page)

    follow(page, "Change and run again")
    assert sent(page).items() <= first["spec"].items()
    visit(page, server.url, f"models/{alias['model_id']}")
    button(page, "Score the row").click()
    expect(page.locator(".decision")).to_be_visible()
    expect(page.get_by_text("Chance of a bad outcome")).to_have_count(0)
    assert fits(page)
    assert downloaded(page, "Export").stat().st_size
