"""Two API servers and two workers on one PostgreSQL: what one process is told, the others act on."""

import pytest

from tests.service.api.support import predict, problem, records
from tests.service.deployments import until
from tests.service.helpers import applicants, finish, ids, submit, until_job, upload_applicants
from tests.service.midjob import ROWS, freeze, model_file, until_gone


@pytest.mark.slow
def test_cancel_restart_delete_and_a_moving_alias(postgresql_deployment):
    deployment, rows = postgresql_deployment, applicants().test.head(3)
    servers = [deployment.serve(workers=0), deployment.serve(workers=0, api_processes=2)]
    workers = [deployment.worker(), deployment.worker()]
    one, other = (server.client for server in servers)
    spec, small = upload_applicants(one, ROWS), upload_applicants(other)

    # Each worker takes a job, and holds it because its child is frozen.
    trainers = [worker.trainer() for worker in workers]
    freeze(deployment, trainers)
    cancelled, moved = (until_job(other, submit(one, **each), status="running") for each in (spec, small))

    def holder(job):
        def found():
            return [w for w in workers if any(e["job_id"] == job["id"] for e in w.events("job started"))]

        return workers.index(*until(found, "the worker's log"))

    first, second = holder(cancelled), holder(moved)
    assert first != second
    problem(other.delete(f"/datasets/{spec['train']}"), 409, "dataset_in_use")
    assert other.post(f"/jobs/{cancelled['id']}/cancel").status_code == 200
    until_gone([trainers[first]])
    assert one.delete(f"/datasets/{spec['train']}").status_code == 204
    problem(other.post("/jobs", json=spec), 422, "dataset_not_found")

    assert [workers[second].stop(), servers[0].stop()] == [0, 0]
    restarted = deployment.serve(workers=0)
    moved = finish(other, moved)
    again = finish(other, submit(other, **small))
    one = restarted.client
    assert (moved["attempts"], finish(one, cancelled, "cancelled")["model_id"]) == (2, None)
    assert model_file(one, moved) == model_file(other, again)
    assert ids(one, "/models") == [again["model_id"], moved["model_id"]]

    def score(name):
        """On a new connection, which either process of that server may get."""
        return other.post(
            "/predict", json={"model_id": name, "records": records(rows)}, headers={"Connection": "close"}
        )

    for job in (moved, again):
        one.put("/aliases/production", json={"model_id": job["model_id"]})
        assert predict(one, "production", rows)["model_id"] == job["model_id"]
        until(lambda job=job: all(score("production").json()["model_id"] == job["model_id"] for _ in range(20)), "it")
    assert score(moved["model_id"]).status_code == 200
    problem(other.delete(f"/models/{again['model_id']}"), 409, "model_in_use")
    assert one.delete(f"/models/{moved['model_id']}").status_code == 204
    until(lambda: all(score(moved["model_id"]).status_code == 404 for _ in range(20)), "the model to be gone")
