"""Catching a job in the middle of its training, with signals and locks alone."""

import time

import psutil
from sqlalchemy import select

from fairshift_service.storage.tables import JobRow, WorkerRow
from tests.service.deployments import is_gone, until
from tests.service.helpers import finish, submit, until_job, upload_applicants

ROWS = 20_000  # enough that training cannot slip through between two looks


def freeze(deployment, processes):
    """SIGSTOP, while we hold the locks that would otherwise freeze with them."""
    with deployment.database.write() as session:
        for table in (JobRow, WorkerRow):
            session.execute(select(table.id).with_for_update())
        for process in processes:
            process.suspend()
        until(lambda: all(process.status() == psutil.STATUS_STOPPED for process in processes), "SIGSTOP to act")


def caught_job(deployment, client, worker):
    """Submit a job, and freeze `worker`'s child once it has begun to train. Returns the job and the child."""
    trainer = worker.trainer()
    spec = upload_applicants(client, ROWS)
    job = submit(client, **spec)

    def training():
        freeze(deployment, [trainer])
        stage = deployment.scalar("SELECT stage FROM jobs WHERE id = :id", id=job["id"])
        assert stage not in ("succeeded", "failed")
        if stage in ("queued", "starting"):
            trainer.resume()
            time.sleep(0.02)
            return False
        return True

    until(training, "training to begin")
    return until_job(client, job, status="running"), trainer


def until_gone(processes):
    until(lambda: all(map(is_gone, processes)), f"{processes} to end")


def until_idle(process):
    def idle():
        before = sum(process.cpu_times()[:2])
        time.sleep(0.5)
        return sum(process.cpu_times()[:2]) == before and process.status() == psutil.STATUS_SLEEPING

    until(idle, f"{process} to go idle")


def model_file(client, job):
    reply = client.get(f"/models/{job['model_id']}/download")
    assert reply.status_code == 200
    return reply.content


def assert_published_once(deployment, client, job, undisturbed):
    """The job ends with one model, the very one that an undisturbed run gives."""
    job = finish(client, job)
    assert deployment.scalar("SELECT count(*) FROM models WHERE job_id = :id", id=job["id"]) == 1
    assert client.get(f"/jobs/{job['id']}/report").json()["model_id"] == job["model_id"]
    assert model_file(client, job) == undisturbed
    return job
