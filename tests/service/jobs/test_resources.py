"""A job's memory and cores."""

import re

import pytest

from tests.service.helpers import finish, submit, upload_applicants


@pytest.mark.slow
def test_work_that_cannot_fit_is_refused_with_its_estimate_and_a_small_job_runs_on_two_cores(sqlite_deployment):
    client = sqlite_deployment.serve(job_memory_limit_bytes=360 * 2**20, job_cores=2).client
    large = upload_applicants(client, 100_000) | {"learner": "boosted_trees"}

    for path in "/jobs", "/searches":
        reply = client.post(path, json=large)
        assert (reply.status_code, reply.json()["code"]) == (422, "memory_limit")
        needed, limit = re.findall(r"(\d+) MiB", reply.json()["detail"])
        assert int(needed) > int(limit) == 360
    finish(client, submit(client, **upload_applicants(client)))
