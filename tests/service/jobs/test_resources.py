"""A job's memory and cores."""

import re

import polars as pl
import pytest

from fairshift_service.datasets import store
from fairshift_service.jobs.training import Training
from tests.service.helpers import applicants, finish, submit, upload, upload_applicants


@pytest.mark.slow
def test_work_that_cannot_fit_is_refused_with_its_estimate_and_a_small_job_runs_on_two_cores(sqlite_deployment):
    client = sqlite_deployment.serve(job_memory_limit_bytes=360 * 2**20, job_cores=2).client
    large = upload_applicants(client, 100_000) | {"learner": "boosted_trees"}

    for path in "/jobs", "/searches":
        reply = client.post(path, json=large)
        assert (reply.status_code, reply.json()["code"]) == (422, "memory_limit")
        needed, limit = re.findall(r"(\d+) MiB", reply.json()["detail"].replace(",", ""))
        assert int(needed) > int(limit) == 360
    finish(client, submit(client, **upload_applicants(client)))


def test_a_job_loads_only_the_columns_that_it_uses(sqlite_shared, sqlite_client, monkeypatch):
    frame = applicants().train.with_columns(notes=pl.format("note {}", pl.int_range(pl.len())))
    spec = applicants().spec | {"train": upload(sqlite_client, frame), "ignore": ["NOTES"]}
    for chunk_bytes in 1, 2**30:  # from a file, and from memory
        monkeypatch.setattr(store, "CHUNK_BYTES", chunk_bytes)
        loaded = Training().load(sqlite_shared.database, spec)[1].train.frame
        assert (loaded.columns, loaded["notes"].estimated_size()) == (frame.columns, 0)
        assert loaded["income"].to_list() == frame["income"].to_list()
    plain = spec | {"train": upload(sqlite_client, applicants().train), "ignore": []}
    models = [finish(sqlite_client, submit(sqlite_client, **each))["model_id"] for each in (spec, plain)]
    assert len({sqlite_client.get(f"/models/{each}/weights").text for each in models}) == 1
