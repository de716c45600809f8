"""An audit gives the same answer in the API process and on a worker."""

import json

import pytest

from tests.service.api.support import problem, unfinished_post
from tests.service.deployments import until
from tests.service.helpers import applicants, finish, ids, upload

ASYNC = {"Prefer": "respond-async"}
DECISIONS = {"decision": "repaid", "positive_decision": "yes", "protected": ["sex"]}


def figures(audit):
    return {name: value for name, value in audit.items() if name not in ("id", "created_at")}


@pytest.fixture(scope="module")
def dataset(api):
    return upload(api, applicants(seed=1).test)


def test_an_audit_may_be_asked_for_as_a_job(client, trained):
    dataset = upload(client, applicants(seed=1).test)
    for path, options in [(f"/models/{trained['model_id']}/audits", {"tolerance": 0.2}), ("/audits", DECISIONS)]:
        body, headers = {"dataset": dataset, **options}, ASYNC | {"Idempotency-Key": path + dataset}
        reply = client.post(path, json=body, headers=headers)
        assert (reply.status_code, reply.json()["kind"]) == (202, "audit")
        job = finish(client, client.get(reply.headers["Location"]).json())
        audit = client.get(f"/audits/{job['audit_id']}").json()
        assert figures(audit) == figures(client.post(path, json=body).json())
        assert (job["verdict"], job["model_id"]) == (audit["verdict"], None)
        assert client.post(path, json=body, headers=headers).json() == job
        problem(client.post(path, json=body | {"confidence": 0.9}, headers=headers), 422, "idempotency_key_reused")
        assert job["id"] not in ids(client, "/jobs")
        assert client.delete(f"/jobs/{job['id']}").status_code == 204
    problem(client.post("/audits", json={"dataset": "none", **DECISIONS}, headers=ASYNC), 404, "dataset_not_found")


def test_a_large_audit_runs_on_a_worker_behind_the_usual_reply(sqlite_shared, api, model_id, dataset):
    server, worker = sqlite_shared.serve(workers=0, audit_job_bytes=0), sqlite_shared.processes[0]
    path, started = f"/models/{model_id}/audits", len(worker.events("job started"))
    try:
        for body in [{"dataset": dataset}, {"dataset": dataset, "protected": ["sexx"]}]:
            large, small = (client.post(path, json=body) for client in (server.client, api))
            assert large.status_code == small.status_code
            assert figures(large.json()) | {"request_id": None} == figures(small.json()) | {"request_id": None}
    finally:
        server.close()
    problem(large, 422, "unknown_column")
    assert [event["kind"] for event in worker.events("job started")[started:]] == ["audit"] * 2
    assert api.get("/jobs?audits=true").json()["items"] == []


def test_a_large_audit_needs_no_worker_and_is_withdrawn_when_its_client_goes(sqlite_deployment, store_model):
    server = sqlite_deployment.serve(workers=0, audit_job_bytes=0)
    client = server.client
    body = {"dataset": upload(client, applicants().test)}
    path = f"/models/{store_model(sqlite_deployment)}/audits"

    def jobs():
        return client.get("/jobs?audits=true").json()["items"]

    sent = json.dumps(body).encode()
    with unfinished_post(client, path, len(sent), sent):
        until(jobs, "the audit to be queued")
    until(lambda: not jobs(), "the audit to be withdrawn")

    reply = client.post(path, json=body)
    assert (reply.status_code, ids(client, "/audits"), jobs()) == (201, [reply.json()["id"]], [])
    assert len(server.events("no worker is free, so a large audit runs in the API process")) == 1
