import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.deployments import ON_POSTGRESQL, PATIENCE

# Without these Chromium calls home at every start.
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]


# Not for the session: while Playwright runs, no other test of this process could start an event loop.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        reason = "Chromium is not installed (no chromium on PATH)."
        (pytest.fail if os.environ.get("FAIRSHIFT_REQUIRE_SERVICES") == "1" else pytest.skip)(reason)
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def sqlite_deployment(request, sqlite_deployment):
    return request.getfixturevalue("postgresql_deployment") if ON_POSTGRESQL else sqlite_deployment


@pytest.fixture
def url(sqlite_shared):
    return sqlite_shared.processes[0].url


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a breach of the page's policy, or a request to another host."""
    faults = []

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def requested(request):
        if urlsplit(request.url.removeprefix("blob:")).hostname not in ("127.0.0.1", None):
            faults.append(request.url)

    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE * 1000)
        tab = context.new_page()
        tab.on("console", logged)
        tab.on("request", requested)
        tab.on("pageerror", lambda error: faults.append(error.stack))
        yield tab
    assert not faults
