"""A job that crashes, passes a limit or is cancelled ends with the reason, and the queue goes on."""

import signal

import pytest

from fairshift.tables.formats import native
from fairshift_service.web import apart
from tests.service.deployments import command_line, until
from tests.service.helpers import applicants, finish, submit, until_job, upload_applicants
from tests.service.midjob import ROWS, assert_published_once, caught_job, until_gone


def assert_queue_goes_on(client):
    assert finish(client, submit(client, **upload_applicants(client)))["attempts"] == 1


def test_one_crash_is_retried(shared, server, client, undisturbed):
    job, trainer = caught_job(shared, client, server)

    trainer.kill()

    assert assert_published_once(shared, client, job, undisturbed)["attempts"] == 2


@pytest.mark.slow
def test_a_job_that_keeps_crashing_fails_after_its_attempts(sqlite_deployment):
    server = sqlite_deployment.serve(max_attempts=2)
    job, trainer = caught_job(sqlite_deployment, server.client, server)

    trainer.kill()
    until_job(server.client, job, attempts=2)
    server.trainer().send_signal(signal.SIGUSR1)

    job = finish(server.client, job, "failed")
    assert (job["attempts"], job["model_id"], job["error"]["code"]) == (2, None, "crashed")
    assert f"signal {signal.SIGUSR1.value}" in job["error"]["message"]
    report = server.client.get(f"/jobs/{job['id']}/report")
    assert (report.status_code, report.json()["code"]) == (409, "no_report")
    assert_queue_goes_on(server.client)


def test_time_limit(sqlite_deployment):
    server = sqlite_deployment.serve(job_time_limit_seconds=0.01)
    spec, trainer = upload_applicants(server.client, ROWS), server.trainer()

    for job in [submit(server.client, **spec) for _ in range(2)]:
        job = finish(server.client, job, "failed")
        assert (job["attempts"], job["error"]["code"]) == (1, "time_limit")
        assert "0.01 seconds" in job["error"]["message"]
    until_gone([trainer])


@pytest.mark.slow
def test_memory_limit(sqlite_deployment):
    # The libraries and a small job take about 300 MiB.
    client = sqlite_deployment.serve(workers=0).client  # it would refuse the job if it knew the worker's limit
    sqlite_deployment.worker(job_memory_limit_bytes=360 * 2**20)

    job = finish(client, submit(client, **upload_applicants(client, 250_000)), "failed")

    assert (job["attempts"], job["error"]["code"]) == (1, "memory_limit")
    assert_queue_goes_on(client)


@pytest.mark.slow
def test_an_error_in_training_fails_the_job_and_spares_the_child(sqlite_deployment):
    server = sqlite_deployment.serve(workers=0)
    spec = upload_applicants(server.client)
    job = submit(server.client, **spec)
    with sqlite_deployment.database.write() as session:
        damage = "UPDATE dataset_chunks SET data = substr(data, 1, 100) WHERE dataset_id = ?"
        session.connection().exec_driver_sql(damage, (spec["train"],))

    worker = sqlite_deployment.worker()

    job = finish(server.client, job, "failed")
    assert (job["attempts"], job["error"]["code"]) == (1, "internal_error")
    assert [event["job_id"] for event in worker.events("job raised an error")] == [job["id"]]
    assert_queue_goes_on(server.client)
    assert len(worker.events("job process started")) == 1


def test_cancel_kills_the_computation_and_frees_the_data(shared, server, client):
    job, trainer = caught_job(shared, client, server)
    waiting = submit(client, **applicants().spec | {"train": job["spec"]["train"]})
    for path in (f"/datasets/{job['spec']['train']}", f"/jobs/{job['id']}", f"/jobs/{waiting['id']}"):
        assert client.delete(path).status_code == 409
    assert client.get(f"/jobs/{job['id']}/report").json()["code"] == "job_not_finished"
    assert client.get(f"/jobs/{job['id']}", params={"wait": 0.2}).json()["status"] == "running"

    for cancelled in (waiting, job, job):
        assert client.post(f"/jobs/{cancelled['id']}/cancel").json()["status"] == "cancelled"

    until_gone([trainer])  # it is frozen, so only a kill ends it; the soak benchmark measures how soon
    assert client.delete(f"/datasets/{job['spec']['train']}").status_code == 204
    assert_queue_goes_on(client)
    assert finish(client, waiting, "cancelled")["attempts"] == 0
    assert finish(client, job, "cancelled")["model_id"] is None

    def others():
        """The server is shared, so it may keep a reader or a helper from another test's request."""
        kept = native.__name__, apart.__name__
        return [process for process in server.family() if not any(name in command_line(process) for name in kept)]

    until(lambda: len(others()) == 4, "serve, its worker, the trainer and Python's resource tracker alone")
