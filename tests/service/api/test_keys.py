"""Stored keys, their roles, and the actor on what they do."""

import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import text

from tests.service.api.support import KEY, SCORING_KEY, bearer, new_key, problem, records
from tests.service.deployments import PATIENCE, Deployment, until
from tests.service.helpers import applicants, finish, form, until_ended, upload
from tests.service.outages import Relay, assert_unavailable

PROMISED_SECONDS = 2  # a test waits this long and then asks once, so a busy machine cannot fail it
HEALTH = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
SCORING = {"/predict", "/invocations", "/v2", "/v2/models/x", "/v2/models/x/ready", "/v2/models/x/infer"}
DEVELOPER = {"developer"}
# Who besides admins may make each call that changes something. A new route has to be listed here.
CHANGES = {
    "POST /keys": set(),
    "DELETE /keys/x": set(),
    "DELETE /portfolios/x/decisions/x": set(),
    "POST /models/x/reviews": {"reviewer"},
    "POST /portfolios/x/decisions": {"scorer", "developer"},
    "POST /portfolios/x/outcomes": {"scorer", "developer"},
    **{f"POST /{name}": DEVELOPER for name in ("datasets", "jobs", "searches", "models", "audits", "rules/counts")},
    **{f"POST /{name}": DEVELOPER for name in ("jobs/x/cancel", "searches/x/cancel", "models/x/audits")},
    **{f"POST /{name}": DEVELOPER for name in ("aliases/x/rollback", "portfolios/x/datasets")},
    **{f"{method} /{name}/x": DEVELOPER for method in ("PUT", "DELETE") for name in ("aliases", "portfolios")},
    **{f"DELETE /{name}/x": DEVELOPER for name in ("datasets", "jobs", "searches", "models", "audits")},
}


def allowed(method, path):
    if path in SCORING:
        return {"scorer", "developer", "reviewer"}
    if method == "GET":
        return set() if path == "/keys" else {"developer", "reviewer"}
    return CHANGES[f"{method} {path}"]


def key_id(client, name, headers):
    return next(key["id"] for key in client.get("/keys", headers=headers).json()["items"] if key["name"] == name)


def score(client, model_id, headers):
    body = {"model_id": model_id, "records": records(applicants().test.head(2))}
    return client.post("/predict", json=body, headers=headers)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("keys")) as deployment:
        server = deployment.serve(api_keys=KEY, scoring_keys=SCORING_KEY)
        server.folder = deployment.folder
        yield server


@pytest.fixture(scope="module")
def roles(locked):
    return {role: new_key(locked.client, role, role) for role in ("admin", "developer", "reviewer", "scorer")}


def test_every_route_with_every_role_no_key_and_a_revoked_key(locked, roles):
    client, revoked = locked.client, new_key(locked.client, "gone", "admin")
    assert client.delete(f"/keys/{key_id(client, 'gone', revoked)}", headers=roles["admin"]).status_code == 204
    paths = client.get("/openapi.json", headers=roles["admin"]).json()["paths"]
    calls = {(method.upper(), re.sub(r"\{\w+\}", "x", path)) for path, methods in paths.items() for method in methods}
    assert len(calls) > 45
    calls |= {tuple(call.split()) for call in CHANGES} | {("GET", "/docs"), ("GET", "/views/models/x")}
    callers = [*roles.items(), ("admin", bearer(KEY)), ("scorer", bearer(SCORING_KEY))]

    for method, path in sorted(calls):
        for headers in ({}, revoked):
            assert client.request(method, path, headers=headers).status_code == (200 if path in HEALTH else 401), path
        for role, headers in callers:
            reply = client.request(method, path, headers=headers)
            if path in HEALTH or role in {"admin", *allowed(method, path)}:
                assert reply.status_code in (200, 400, 404, 405, 422), (role, method, path)
            else:
                problem(reply, 403, "scoring_only" if role == "scorer" else "forbidden")


@pytest.mark.parametrize(
    "call",
    [
        "GET /secrets",
        "POST /models/x/secrets",
        "PATCH /models/x",
        "DELETE /portfolios/x/decisions/2026/17",
        "DELETE /portfolios/x%2Fdecisions%2F17",
        "POST /portfolios/x/decisions/outcomes",
    ],
)
def test_what_the_rule_does_not_name_is_for_admins(locked, roles, call):
    replies = {role: locked.client.request(*call.split(), headers=headers) for role, headers in roles.items()}
    assert [role for role, reply in replies.items() if reply.status_code != 403] == ["admin"]


def test_a_role_is_refused_before_its_body_has_come(locked, roles):
    url, key = locked.client.base_url, roles["reviewer"]["Authorization"]
    head = f"POST /datasets HTTP/1.1\r\nHost: localhost\r\nAuthorization: {key}\r\nContent-Length: 1000000\r\n\r\n"
    with socket.create_connection((url.host, url.port), timeout=PATIENCE) as connection:
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 403"


def test_jobs_searches_audits_and_models_name_their_actor(locked, roles):
    client, data = locked.client, applicants(600)
    client.headers.update(roles["developer"])
    try:
        job = finish(client, client.post("/jobs", files=form(data.spec, train=data.train)).json())
        tried = {"learners": ["logistic"], "limits": [0.05], "drop_features": 0}
        spec = data.spec | {"unlabelled": "unselected", "search": tried}
        search = client.post("/searches", files=form(spec, train=data.applicants)).raise_for_status().json()
        search = until_ended(client, f"/searches/{search['id']}")
        made = [job, search, *client.get("/jobs").json()["items"], *client.get("/models").json()["items"]]
        assert [each["actor"] for each in made] == ["developer"] * 8

        path, body = f"/models/{job['model_id']}/audits", {"dataset": upload(client, data.test)}
        queued = finish(
            client, client.post(path, json=body, headers={"Prefer": "respond-async"} | roles["admin"]).json()
        )
        assert queued["actor"] == client.get(f"/audits/{queued['audit_id']}").json()["actor"] == "admin"
        assert re.fullmatch(r"environment:\w{6}", client.post(path, json=body, headers=bearer(KEY)).json()["actor"])
    finally:
        del client.headers["Authorization"]
    assert "developer" in {event.get("actor") for event in locked.events("request")}


def test_a_key_is_shown_once_and_kept_nowhere(locked, roles):
    reply = locked.client.post("/keys", json={"name": " Équipe 2 ", "role": "scorer"}, headers=roles["admin"])
    made = reply.json()
    secret = made.pop("key")
    assert (made["name"], made["actor"], reply.headers["Cache-Control"]) == ("Équipe 2", "admin", "no-store")
    assert locked.client.get("/keys", headers=roles["admin"]).json()["items"][0] == made
    kept = [path.read_bytes() for path in locked.folder.rglob("*") if path.is_file()]
    assert any("Équipe 2".encode() in content for content in kept)
    assert not any(secret.encode() in content for content in kept)


@pytest.mark.parametrize("name", [" ", "x" * 101, "environment:0a1b2c", "a\nb", "a\u202eb"])
def test_a_name_that_could_mislead_is_refused(locked, name):
    reply = locked.client.post("/keys", json={"name": name, "role": "scorer"}, headers=bearer(KEY))
    assert problem(reply, 422)["errors"][0]["field"] == "name"


def test_a_name_is_one_holders_and_can_be_reissued(locked):
    def create(name):
        return client.post("/keys", json={"name": name, "role": "reviewer"}, headers=bearer(KEY))

    client, old = locked.client, new_key(locked.client, "pricing", "developer")
    assert "in use" in problem(create("pricing"), 409, "key_name_taken")["detail"]
    for _ in range(2):
        assert client.delete(f"/keys/{key_id(client, 'pricing', bearer(KEY))}", headers=bearer(KEY)).status_code == 204
    assert "revoked" in problem(create("Pricing"), 409, "key_name_taken")["detail"]
    assert client.get("/jobs", headers=bearer(create("pricing").json()["key"])).status_code == 200
    problem(client.get("/jobs", headers=old), 401)
    problem(client.delete("/keys/key_unknown", headers=bearer(KEY)), 404, "key_not_found")


def test_from_an_open_server_to_every_key_revoked_in_several_processes(deployment, store_model):
    first, second = (server.client for server in [deployment.serve(workers=0) for _ in range(2)])
    model_id = store_model(deployment)
    assert score(second, model_id, {}).status_code == 200
    problem(first.post("/keys", json={"name": "gateway", "role": "scorer"}), 409, "first_key")

    def claim(client, name):
        return client.post("/keys", json={"name": name, "role": "admin"})

    with ThreadPoolExecutor(2) as pool:
        [made] = [reply.json() for reply in pool.map(claim, (first, second), "ab") if reply.status_code == 201]
    admin, scorer = bearer(made["key"]), new_key(first, "gateway", "scorer", made["key"])
    assert score(second, model_id, scorer).status_code == 200  # at once, though this process did not make it
    problem(second.get("/jobs"), 401)

    first.delete(f"/keys/{key_id(first, 'gateway', admin)}", headers=admin).raise_for_status()
    problem(score(first, model_id, scorer), 401)
    time.sleep(PROMISED_SECONDS)
    problem(score(second, model_id, scorer), 401)

    problem(first.delete(f"/keys/{made['id']}", headers=admin), 409, "last_admin_key")
    rescue = deployment.serve(workers=0, api_keys=KEY).client
    assert rescue.delete(f"/keys/{made['id']}", headers=bearer(KEY)).status_code == 204
    restarted = deployment.serve(workers=0).client
    for headers in ({}, admin):
        problem(restarted.get("/jobs", headers=headers), 401)

    with deployment.database.write() as session:  # as a backup from before the first key would
        session.execute(text("DELETE FROM keys"))
    problem(restarted.get("/jobs", headers=admin), 401)
    problem(restarted.get("/jobs"), 401)


@pytest.mark.parametrize("outage", ["refused", "silent"])
def test_stored_keys_score_through_an_outage_and_revoked_ones_do_not(postgres, store_model, tmp_path, outage):
    with closing(Relay(postgres.port)) as relay:
        url = postgres.new_database()
        if outage == "silent":
            url = url.replace(f":{postgres.port}/", f":{relay.port}/")
        with Deployment(tmp_path, url) as deployment:
            idle, told = (server.client for server in [deployment.serve(workers=0, api_keys=KEY) for _ in range(2)])
            model_id = store_model(deployment)
            scorer, developer, revoked = (new_key(told, role, role) for role in ("scorer", "developer", "admin"))
            expected = score(idle, model_id, revoked).json()["scores"]
            told.delete(f"/keys/{key_id(told, 'admin', revoked)}", headers=revoked).raise_for_status()
            unused = new_key(told, "unused", "scorer")
            time.sleep(PROMISED_SECONDS)

            relay.silent = outage == "silent"
            if outage == "refused":
                postgres.crash()
            try:
                until(
                    lambda: "Fairshift-Stale" in score(idle, model_id, scorer).raise_for_status().headers, "an outage"
                )
                assert score(idle, model_id, unused).json()["scores"] == expected
                for headers in ({}, revoked, bearer("fairshift_unknown")):
                    problem(score(idle, model_id, headers), 401)
                assert "fairshift_database_up 0.0" in idle.get("/metrics", headers=developer).text
                assert_unavailable(idle.get("/jobs", headers=developer))
            finally:
                relay.silent = False
                if outage == "refused":
                    postgres.start()
