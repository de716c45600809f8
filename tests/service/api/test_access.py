import asyncio
import re

import pytest
from pydantic import ValidationError

from fairshift_service.settings import Settings
from fairshift_service.web.access import Access
from fairshift_service.web.keyring import Keyring
from fairshift_service.web.problems import Refusal
from tests.service.api.support import KEY, SCORING_KEY, bearer, problem, records

HEALTH = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
CSV = "a,b\n1,2\n"


@pytest.fixture
def routes(guarded):
    paths = guarded.get("/openapi.json").json()["paths"]
    found = [(method, re.sub(r"\{\w+\}", "x", path)) for path, methods in paths.items() for method in methods]
    return [*found, ("get", "/docs"), ("get", "/openapi.json"), ("get", "/nowhere")]


def test_every_route_but_the_health_routes_needs_a_key(guarded_server, routes):
    assert len(routes) > 30
    for method, path in routes:
        reply = guarded_server.client.request(method, path)
        assert reply.status_code == (200 if path in HEALTH else 401), (method, path)


def test_a_scoring_key_scores_and_does_nothing_else(guarded, routes, model_id, rows):
    body = {"model_id": model_id, "records": records(rows)}
    assert guarded.post("/predict", json=body, headers=bearer(SCORING_KEY)).status_code == 200
    allowed = {path for m, path in routes if guarded.request(m, path, headers=bearer(SCORING_KEY)).status_code != 403}
    assert {path for path in allowed - HEALTH if not path.endswith(("/decisions", "/outcomes"))} == {
        "/predict",
        "/invocations",
        "/v2",
        "/v2/models/x",
        "/v2/models/x/ready",
        "/v2/models/x/infer",
    }


@pytest.mark.parametrize(
    "header", [KEY, "Bearer", f"Bearer {KEY[:-1]}", f"Bearer {KEY}x", f"Basic {KEY}", b"Bearer \xff"]
)
def test_a_wrong_key_is_refused(guarded, header):
    reply = guarded.get("/models", headers={"Authorization": header})
    problem(reply, 401, "unauthorized")
    assert reply.headers["www-authenticate"] == "Bearer"


def test_each_key_works_under_any_host_name_and_is_never_logged(guarded, guarded_server):
    for key in ("other", KEY):
        assert guarded.get("/models", headers={"Host": "scores.example", **bearer(key)}).status_code == 200
    assert KEY not in guarded_server.log()


def test_a_browser_is_asked_for_the_key_and_other_sites_cannot_use_what_it_remembers(guarded_server):
    client = guarded_server.client
    assert client.get("/docs", headers={"Sec-Fetch-Dest": "document"}).headers["www-authenticate"].startswith("Basic")
    assert client.get("/docs", auth=("anyone", KEY)).status_code == 200
    problem(client.post("/datasets", content=CSV, auth=("", KEY), headers={"Sec-Fetch-Site": "cross-site"}), 403)


def test_the_apps_shell_needs_no_key(guarded_server):
    for path in ("/", "/static/app.js"):
        assert guarded_server.client.get(path).status_code != 401
    assert guarded_server.client.get("/static/%2e%2e/models").status_code == 404


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Origin": "https://elsewhere.example"}, "cross_site"),
        ({"Origin": "null"}, "cross_site"),
        ({"Origin": "http://127.0.0.1:1"}, "cross_site"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, "cross_site"),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, "cross_site"),
        ({"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"}, "unknown_host"),
        ({"Host": "127.0.0.1.rebound.example:8000"}, "unknown_host"),
    ],
)
def test_without_keys_another_sites_page_can_neither_read_nor_post(api, headers, code):
    for reply in (api.get("/datasets", headers=headers), api.post("/datasets", content=CSV, headers=headers)):
        problem(reply, 403, code)
        assert "access-control-allow-origin" not in reply.headers


def test_without_keys_its_own_pages_and_links_to_it_work(api):
    own = {"Origin": str(api.base_url).rstrip("/")}
    for headers in (own, {"Sec-Fetch-Site": "same-origin"}, {"Host": "localhost:8000"}, {"Host": "[::1]:8000"}):
        assert api.post("/datasets", content=CSV, headers=headers).status_code == 201
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert api.get("/docs", headers=link).status_code == 200
    problem(api.post("/datasets", content=CSV, headers=link), 403)


def test_a_host_name_can_be_allowed(sqlite_shared, api):
    access = Access(Settings(allowed_hosts="API, scores.example"), Keyring(sqlite_shared.database))
    asyncio.run(access.check("GET", "/models", {b"host": b"api:8000"}))
    with pytest.raises(Refusal):
        asyncio.run(access.check("GET", "/models", {b"host": b"api.example"}))


@pytest.mark.parametrize("keys", ["two words", "clé", " , "])
def test_keys_that_could_never_be_sent_stop_the_start(keys):
    with pytest.raises(ValidationError) as caught:
        Settings(api_keys=keys)
    assert keys not in str(caught.value)
