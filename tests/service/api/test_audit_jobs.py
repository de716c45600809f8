"""An audit gives the same answer in the API process, in a process of its own and on a worker."""

from fairshift_service.storage.tables import DatasetRow
from tests.service.api.support import problem
from tests.service.helpers import applicants, finish, ids, upload

ASYNC = {"Prefer": "respond-async"}
DECISIONS = {"decision": "repaid", "positive_decision": "yes", "protected": ["sex"]}


def figures(audit):
    return {name: value for name, value in audit.items() if name not in ("id", "created_at")}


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


def test_a_large_audit_needs_no_worker_and_answers_as_a_small_one(sqlite_shared, api, model_id):
    rows, path = applicants(seed=1).test, f"/models/{model_id}/audits"
    small, large = upload(api, rows), upload(api, rows)
    with sqlite_shared.database.write() as session:  # its size is taken from this count, which spares the cells
        session.get(DatasetRow, large).rows = 1_000_000

    def audit(dataset, **options):
        return api.post(path, json={"dataset": dataset, **options})

    expected = figures(audit(small).json()) | {"dataset": large}
    jobs = api.get("/jobs?audits=true").json()
    reply = audit(large)
    assert (reply.status_code, figures(reply.json())) == (201, expected)
    assert api.get(reply.headers["Location"]).json() == reply.json()
    problem(audit(large, protected=["sexx"]), 422, "unknown_column")
    assert api.get("/jobs?audits=true").json() == jobs
    api.delete(f"/datasets/{large}").raise_for_status()


def test_a_job_names_the_model_that_was_deleted_while_it_waited(sqlite_deployment, store_model):
    client = sqlite_deployment.serve(workers=0).client
    model, dataset = store_model(sqlite_deployment), upload(client, applicants().test.head(100))
    job = client.post(f"/models/{model}/audits", json={"dataset": dataset}, headers=ASYNC).json()
    client.delete(f"/models/{model}").raise_for_status()

    sqlite_deployment.worker()

    error = finish(client, job, "failed")["error"]
    assert (error["code"], model in error["message"]) == ("model_not_found", True)
