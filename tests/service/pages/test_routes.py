import asyncio
import threading

import httpx
import pytest
from anyio import to_thread

from fairshift_service.app import create_app
from fairshift_service.models.schemas import SignedReport
from fairshift_service.pages import render, render_model_card, render_report
from fairshift_service.settings import Settings
from tests.service.deployments import PATIENCE


def test_the_page_and_the_card_are_those_of_the_stored_report(sqlite_client, sqlite_trained):
    client, trained = sqlite_client, sqlite_trained
    report = SignedReport.model_validate(client.get(f"/jobs/{trained['id']}/report").json())
    page, card = (client.get(f"/jobs/{trained['id']}/{name}") for name in ("report.html", "model-card.md"))
    assert (page.headers["content-type"], page.text) == ("text/html; charset=utf-8", render_report(report))
    assert (card.headers["content-type"], card.text) == ("text/markdown; charset=utf-8", render_model_card(report))
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    assert trained["model_id"] in page.text


def test_reports_that_wait_to_be_drawn_hold_up_no_other_request(sqlite_shared, sqlite_trained, monkeypatch):
    settings, database = (
        Settings(data_dir=sqlite_shared.data_dir, database_url=sqlite_shared.database_url),
        sqlite_shared.database,
    )
    app, job = create_app(settings, database), f"/jobs/{sqlite_trained['id']}"
    drawing, has_begun = threading.Lock(), threading.Event()

    def render_slowly(report):
        has_begun.set()
        with drawing:
            return render_report(report)

    monkeypatch.setattr(render, "render_report", render_slowly)

    async def ask():
        to_thread.current_default_thread_limiter().total_tokens = 1
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            with drawing:  # as if one report took very long
                pages = [asyncio.create_task(client.get(f"{job}/report.html")) for _ in range(3)]
                assert await asyncio.to_thread(has_begun.wait, PATIENCE)
                for _ in range(10):
                    assert (await asyncio.wait_for(client.get(job), PATIENCE)).status_code == 200
                assert not any(page.done() for page in pages)
            assert [reply.status_code for reply in await asyncio.gather(*pages)] == [200] * 3

    asyncio.run(ask())


@pytest.mark.parametrize("name", ["report.html", "model-card.md"])
def test_an_unknown_job_is_a_documented_problem(sqlite_client, name):
    reply = sqlite_client.get(f"/jobs/job_unknown/{name}")
    assert (reply.status_code, reply.json()["code"]) == (404, "job_not_found")
    documented = sqlite_client.get("/openapi.json").json()["paths"][f"/jobs/{{job_id}}/{name}"]["get"]["responses"]
    assert {"200", "401", "404", "409"} <= documented.keys()


def test_the_app_may_run_only_its_own_files(sqlite_client):
    policy = sqlite_client.get("/").headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy


def test_static_files_are_revalidated_and_nothing_else_is_served(sqlite_client):
    script = sqlite_client.get("/static/main.js")
    assert (script.headers["content-type"], script.headers["cache-control"]) == (
        "text/javascript; charset=utf-8",
        "no-cache",
    )
    assert sqlite_client.get("/static/main.js", headers={"If-None-Match": script.headers["etag"]}).status_code == 304
    for path in ("missing.js", "views", "%2e%2e/routes.py", "x" * 5000):
        assert sqlite_client.get(f"/static/{path}").status_code == 404
