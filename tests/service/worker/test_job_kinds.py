"""A second kind of job gets all that a worker offers, with no change to the worker."""

import sys
from pathlib import Path

from sqlalchemy import select

from fairshift_service.jobs.queue import add_job
from fairshift_service.storage.tables import AuditRow, JobRow, new_id
from tests.service.helpers import applicants, finish, submit, until_job, upload, upload_applicants

COUNTING = {"stage": "counting", "fraction": 0.5}


def start_worker(deployment):
    command = [sys.executable, str(Path(__file__).with_name("row_counting.py"))]
    return deployment.run(command, deployment.variables(worker_timeout_seconds=3))


def queue(deployment, kind, **spec):
    job = JobRow(id=new_id("job"), kind=kind, spec=spec)
    with deployment.database.write() as session:
        add_job(session, job, [spec["dataset"]])
    return {"id": job.id}


def published(deployment):
    with deployment.database.read() as session:
        return list(session.scalars(select(AuditRow.result)))


def test_a_second_kind_shares_the_queue_and_can_fail_or_be_cancelled(deployment, tmp_path):
    client = deployment.serve(workers=0).client
    dataset = upload(client, applicants().test.head(123))
    stuck = queue(deployment, "row_counting", dataset=dataset, wait_for=str(tmp_path / "never"))
    refused = queue(deployment, "row_counting", dataset=dataset, refuse=True)
    unknown = queue(deployment, "from_a_later_release", dataset=dataset)
    counted = queue(deployment, "row_counting", dataset=dataset)
    training = submit(client, **upload_applicants(client))

    start_worker(deployment)

    until_job(client, stuck, status="running", progress=COUNTING)
    assert client.delete(f"/datasets/{dataset}").status_code == 409
    assert client.post(f"/jobs/{stuck['id']}/cancel").json()["status"] == "cancelled"
    error = finish(client, refused, "failed")["error"]
    assert (error["code"], error["field"]) == ("repeated_parameter", "refuse")
    error = finish(client, unknown, "failed")["error"]
    assert error["code"] == "unknown_kind"
    assert "from_a_later_release" in error["message"]
    assert finish(client, counted)["model_id"] is None
    assert "kind is row_counting" in client.get(f"/jobs/{counted['id']}/report").json()["detail"]
    assert finish(client, training)["model_id"] is not None
    assert published(deployment) == [{counted["id"]: 123}]
    assert client.delete(f"/datasets/{dataset}").status_code == 204


def test_a_second_kind_survives_the_loss_of_its_worker(deployment, tmp_path):
    client = deployment.serve(workers=0).client
    dataset = upload(client, applicants().test.head(45))
    job = queue(deployment, "row_counting", dataset=dataset, wait_for=str(tmp_path / "go"))
    first = start_worker(deployment)
    until_job(client, job, progress=COUNTING)

    first.kill()
    start_worker(deployment)

    until_job(client, job, attempts=2, progress=COUNTING)
    (tmp_path / "go").touch()
    finish(client, job)
    assert published(deployment) == [{job["id"]: 45}]
