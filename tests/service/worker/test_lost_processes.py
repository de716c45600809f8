"""No accepted job is lost and none publishes twice, whichever process dies, freezes or is told to stop."""

import psutil
import pytest

from fairshift_service.jobs.queue import queue_client
from tests.service.deployments import until
from tests.service.helpers import finish, submit, until_job, upload_applicants
from tests.service.midjob import assert_published_once, caught_job, freeze, until_gone, until_idle

QUICK = {"worker_timeout_seconds": 3}
sqlite_is_slow = pytest.mark.parametrize("backend", [pytest.param("sqlite", marks=pytest.mark.slow), "postgresql"])


@sqlite_is_slow
def test_kill_9_of_the_worker_then_a_restart(deployment, undisturbed):
    server, worker = deployment.serve(workers=0), deployment.worker(**QUICK)
    client = server.client
    job, trainer = caught_job(deployment, client, worker)
    family = worker.family()

    worker.kill()
    trainer.resume()
    until_gone(family)
    assert client.get(f"/jobs/{job['id']}").json()["status"] == "running"

    deployment.worker(**QUICK)
    assert assert_published_once(deployment, client, job, undisturbed)["attempts"] == 2


def test_kill_9_of_the_api_with_its_embedded_worker_then_a_restart(sqlite_deployment, undisturbed):
    deployment = sqlite_deployment
    server = deployment.serve()
    job, _ = caught_job(deployment, server.client, server)
    waiting = submit(server.client, **upload_applicants(server.client))
    family = server.family()

    server.kill()
    until_gone(family)

    client = deployment.serve().client
    job = assert_published_once(deployment, client, job, undisturbed)
    assert job["attempts"] == 2
    assert finish(client, waiting)["attempts"] == 1


@sqlite_is_slow
def test_a_frozen_worker_is_replaced_and_publishes_nothing_when_it_wakes(deployment, undisturbed):
    # PostgreSQL, where several machines are the rule, bears the wait that default settings bring.
    settings = QUICK if deployment.database.is_sqlite else {}
    server, frozen = deployment.serve(workers=0), deployment.worker(**settings)
    job, trainer = caught_job(deployment, server.client, frozen)
    other = deployment.worker(**settings)
    other.wait_for("worker ready")

    freeze(deployment, [psutil.Process(frozen.pid)])
    until_job(server.client, job, attempts=2)
    assert other.events("a worker is silent")

    # The stale child wakes first, with no supervisor to kill it, and trains to the end beside its replacement.
    trainer.resume()
    job = assert_published_once(deployment, server.client, job, undisturbed)
    until_idle(trainer)
    assert not frozen.events("job succeeded")
    assert assert_published_once(deployment, server.client, job, undisturbed) == job

    psutil.Process(frozen.pid).resume()
    assert other.stop() == 0
    finish(server.client, submit(server.client, **upload_applicants(server.client)))
    assert len(until(lambda: frozen.events("job succeeded"), "the log line, which follows the commit")) == 1


def test_sigterm_hands_the_job_back_and_costs_it_no_attempt(postgresql_deployment, undisturbed):
    deployment = postgresql_deployment
    never = {"max_attempts": 1, "worker_timeout_seconds": 3600}  # so that nothing but the handover can save the job
    server, worker = deployment.serve(workers=0), deployment.worker(**never)
    job, _ = caught_job(deployment, server.client, worker)
    family = worker.family()

    assert worker.stop() == 0
    until_gone(family)
    assert server.client.get(f"/jobs/{job['id']}").json()["status"] == "queued"

    deployment.worker(**never)
    assert_published_once(deployment, server.client, job, undisturbed)


@pytest.mark.slow
def test_a_job_that_keeps_losing_its_worker_fails_and_serve_replaces_the_worker(sqlite_deployment):
    server = sqlite_deployment.serve(max_attempts=1, **QUICK)
    job, trainer = caught_job(sqlite_deployment, server.client, server)

    trainer.parent().kill()
    trainer.resume()

    assert finish(server.client, job, "failed")["error"]["code"] == "worker_lost"
    finish(server.client, submit(server.client, **upload_applicants(server.client)))


@pytest.mark.slow
def test_a_job_whose_queue_entry_ended_early_is_queued_again_and_ended_entries_are_cleared(sqlite_deployment):
    client = sqlite_deployment.serve(workers=0).client
    job = submit(client, **upload_applicants(client))
    queue = queue_client(sqlite_deployment.database.engine)
    queue.cancel_workflow(job["id"])

    sqlite_deployment.worker()

    assert finish(client, job)["attempts"] == 1
    until(lambda: not queue.list_workflows(), "the queue's tables to empty")
