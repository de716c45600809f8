"""Long work stops when nobody waits for it, and keeps no small request waiting."""

import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import polars as pl
import pytest

from tests.service.api.support import predict, problem, records, unfinished_post
from tests.service.api.test_observability import sample
from tests.service.deployments import is_gone, until
from tests.service.helpers import applicants, ids, upload
from tests.service.midjob import until_gone

ROWS = applicants().test.head(1_000)


@pytest.fixture
def lone(sqlite_shared, api):
    """A server with one thread for each size of work."""
    server = sqlite_shared.serve(workers=0, upload_threads=1)
    yield server
    server.close()


def until_apart(server):
    """The process in which the server works on a large request."""

    def found():
        return [each for each in server.family()[:-1] if "spawn_main" in " ".join(each.cmdline())]

    return until(found, "the work to begin")[0]


def test_abandoned_scoring_stops_and_blocks_no_small_upload(lone, model_id):
    client, path = lone.client, f"/predict?model_id={model_id}&explain=true"
    predict(client, model_id, ROWS.head(1))
    file = pl.concat([ROWS] * 100).write_csv().encode()
    document = json.dumps({"records": records(ROWS) * 100}).encode()

    with ExitStack() as connections:
        for body in (file, file, document):
            connections.enter_context(unfinished_post(client, path, len(body), body))
        apart = until_apart(lone)
        client.delete(f"/datasets/{upload(client, ROWS)}")
        assert client.post(f"/predict?model_id={model_id}", content=ROWS.write_csv()).status_code == 200

    def statuses():
        found = [event["status"] for event in lone.events("request") if event["route"] == "/predict"]
        return found if len(found) == 5 else None

    assert until(statuses, "the three calls to end") == [200, 200, 499, 499, 499]
    assert sample(client, "fairshift_scored_rows_total") == 1 + ROWS.height
    assert is_gone(apart)


@pytest.mark.slow
def test_sigterm_does_not_wait_for_a_long_scoring(lone, model_id):
    predict(lone.client, model_id, ROWS.head(1))
    file = pl.concat([ROWS] * 50).write_csv()
    with ThreadPoolExecutor() as pool:
        scoring = pool.submit(lone.client.post, f"/predict?model_id={model_id}&explain=true", content=file)
        apart = until_apart(lone)
        apart.suspend()
        assert lone.stop() == 0
        until_gone([apart])
        assert (scoring.result().status_code, scoring.result().json()["code"]) == (503, "shutting_down")


def test_large_work_gives_its_answers_and_errors_from_a_process_of_its_own(api, sqlite_shared, model_id):
    # Packed files count for more than their size, so these few rows with a long unused column are large.
    filler = pl.Series("notes", [random.Random(row).randbytes(5_000).hex() for row in range(ROWS.height)])
    large = io.BytesIO()
    ROWS.with_columns(filler).write_parquet(large, compression="uncompressed")
    server, path = sqlite_shared.serve(workers=0), f"/predict?model_id={model_id}"
    try:
        client, file = server.client, large.getvalue()
        with ThreadPoolExecutor() as pool:
            doomed = pool.submit(client.post, "/datasets", content=file)
            until_apart(server).kill()
            problem(doomed.result(), 503, "crashed")
        assert client.post(path, content=file).text == api.post(path, content=ROWS.write_csv()).text
        dataset = client.post("/datasets", content=file).json()
        assert (dataset["rows"], ids(api, "/datasets")[0]) == (ROWS.height, dataset["id"])
        spec = json.dumps(applicants().spec | {"label": "repayed"})
        refused = problem(client.post("/jobs", files={"spec": (None, spec), "train": file}), 422, "unknown_column")
        assert refused["errors"][0]["field"] == "label"
        assert api.delete(f"/datasets/{dataset['id']}").status_code == 204
    finally:
        server.close()
