"""While the database is down or full, requests get 503 and jobs wait. Afterwards nothing is half-written."""

import pytest

from tests.service.helpers import applicants, finish, form, ids, submit, upload_applicants
from tests.service.midjob import ROWS, assert_published_once, caught_job
from tests.service.outages import assert_unavailable, fill


def test_postgresql_restarts_in_mid_job(postgres, postgresql_deployment, undisturbed):
    server = postgresql_deployment.serve(worker_timeout_seconds=3)
    client = server.client
    job, trainer = caught_job(postgresql_deployment, client, server)
    datasets = ids(client, "/datasets")

    postgres.crash()
    try:
        trainer.resume()
        assert client.get("/healthz").status_code == 200
        assert_unavailable(client.get("/readyz"))
        assert_unavailable(client.get(f"/jobs/{job['id']}"))
        assert_unavailable(client.post("/jobs", json=job["spec"]))
        assert_unavailable(client.post("/datasets", content=applicants().train.write_csv()))
        server.wait_for("storage.database")  # the child has a model, and waits to publish it
    finally:
        postgres.start()

    assert client.get("/readyz").status_code == 200
    assert assert_published_once(postgresql_deployment, client, job, undisturbed)["attempts"] == 1
    assert (ids(client, "/jobs"), ids(client, "/datasets")) == ([job["id"]], datasets)
    finish(client, submit(client, **upload_applicants(client)))


@pytest.mark.slow
def test_the_disk_fills_in_mid_job(cramped, small_disk, undisturbed):
    server = cramped.serve()
    client = server.client
    job, trainer = caught_job(cramped, client, server)
    datasets, chunks = ids(client, "/datasets"), cramped.scalar("SELECT count(*) FROM dataset_chunks")
    data = applicants(ROWS)
    cramped.database.purge()  # or SQLite's log would have room to spare

    fill(small_disk / "ballast")
    trainer.resume()

    assert_unavailable(client.post("/datasets", content=data.train.write_csv()))
    assert_unavailable(client.post("/jobs", files=form(data.spec, train=data.train, population=data.population)))
    server.wait_for("storage.database")
    assert client.get(f"/jobs/{job['id']}").json()["status"] == "running"
    assert ids(client, "/models") == []

    (small_disk / "ballast").unlink()

    assert assert_published_once(cramped, client, job, undisturbed)["attempts"] == 1
    assert (ids(client, "/jobs"), ids(client, "/datasets")) == ([job["id"]], datasets)
    assert cramped.scalar("SELECT count(*) FROM dataset_chunks") == chunks
    finish(client, submit(client, **upload_applicants(client)))
