"""The calls that most service tests begin with."""

import json
from functools import cache

from fairshift.synthetic import loan_applicants
from tests.service.deployments import until


@cache
def applicants(rows=2_000, seed=0):
    """Generated applicants: `.train`, `.population`, `.test`, `.applicants` and `.spec`."""
    return loan_applicants(rows=rows, seed=seed)


def upload(client, frame):
    reply = client.post("/datasets", content=frame.write_csv())
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def upload_applicants(client, rows=2_000):
    """Upload training and population rows, and return a spec that trains RFLearn1 on them."""
    data = applicants(rows)
    return data.spec | {"train": upload(client, data.train), "population": upload(client, data.population)}


def form(spec, **frames):
    """The `files` of a multipart `POST /jobs`."""
    return {"spec": (None, json.dumps(spec))} | {name: (f"{name}.csv", f.write_csv()) for name, f in frames.items()}


def submit(client, **spec):
    reply = client.post("/jobs", json=spec)
    assert reply.status_code == 202, reply.text
    return reply.json()


def until_ended(client, path, status="succeeded"):
    """Wait for the end of a job or a search, check how it ended, and return it."""

    def ended():
        found = client.get(path, params={"wait": 10}).raise_for_status().json()
        return None if found["status"] in ("queued", "running") else found

    found = until(ended, f"{path} to end")
    assert found["status"] == status, found
    return found


def finish(client, job, status="succeeded"):
    return until_ended(client, f"/jobs/{job['id']}", status)


def until_job(client, job, **fields):
    """Wait until the job has these values, and return it."""

    def matching():
        found = client.get(f"/jobs/{job['id']}").json()
        return found if fields.items() <= found.items() else None

    return until(matching, f"job {job['id']} to have {fields}")


def ids(client, collection):
    return [item["id"] for item in client.get(collection, params={"limit": 1000}).json()["items"]]
