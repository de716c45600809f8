"""Long work stops when nobody waits for it, and keeps no small request waiting."""

import asyncio
import io
import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import polars as pl
import psutil
import pytest
from anyio import to_thread
from fastapi import FastAPI, Request
from starlette.requests import ClientDisconnect

from fairshift_service.settings import Settings
from fairshift_service.web.abandoning import stop_if_abandoned, while_wanted
from fairshift_service.web.apart import Helpers
from fairshift_service.web.uploads import Uploads, run_heavy
from tests.service.api.support import predict, problem, records, unfinished_post
from tests.service.api.test_observability import sample
from tests.service.deployments import PATIENCE, command_line, is_gone, until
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
        return [each for each in server.family()[:-1] if Helpers.__module__ in command_line(each)]

    return until(found, "the work to begin")[0]


def test_abandoned_scoring_stops_and_blocks_no_small_upload(lone, model_id):
    client, path = lone.client, f"/predict?model_id={model_id}&explain=true"
    predict(client, model_id, ROWS.head(1))
    file = pl.concat([ROWS] * 100).write_csv().encode()
    document = json.dumps({"records": records(ROWS) * 100}).encode()

    with ExitStack() as connections:
        connections.enter_context(unfinished_post(client, path, len(file), file))
        apart = until_apart(lone)
        apart.suspend()  # so that it cannot finish, and the next file waits for its thread
        for body in (file, document):
            connections.enter_context(unfinished_post(client, path, len(body), body))
        client.delete(f"/datasets/{upload(client, ROWS)}")
        assert client.post(f"/predict?model_id={model_id}", content=ROWS.write_csv()).status_code == 200

    def statuses():
        found = [event["status"] for event in lone.events("request") if event["route"] == "/predict"]
        return found if len(found) == 5 else None

    assert sorted(until(statuses, "the three calls to end")) == [200, 200, 499, 499, 499]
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


def stop_during(call, work):
    """Begin `call(request, work)`, and end the event loop as a stopping server does: by cancelling what is left."""
    began = threading.Event()
    request = Request({"type": "http", "app": FastAPI()}, asyncio.Event().wait)
    request.app.state.uploads = Uploads(Settings())

    async def serve():
        task = asyncio.create_task(call(request, lambda: began.set() or work()))
        await asyncio.to_thread(began.wait)
        return task

    assert asyncio.run(serve()).cancelled()


def test_a_stopping_server_tells_work_in_a_thread():
    told = threading.Event()

    def work():
        with pytest.raises(ClientDisconnect):
            until(stop_if_abandoned, "the server to stop")
        told.set()

    stop_during(lambda request, work: while_wanted(request, lambda: to_thread.run_sync(work)), work)
    assert told.wait(PATIENCE)


def test_a_stopping_server_waits_for_no_step_of_heavy_work():
    stopped, in_time = threading.Event(), []

    stop_during(run_heavy, lambda: in_time.append(stopped.wait(PATIENCE)))
    stopped.set()

    assert until(lambda: in_time, "the work to end") == [True]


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


def test_a_process_that_scores_hands_other_work_to_one_helper_and_replaces_it(lone, model_id):
    client, path = lone.client, f"/predict?model_id={model_id}"
    tensors = [{"name": each.name, "datatype": "BYTES", "shape": [len(ROWS)], "data": each.to_list()} for each in ROWS]

    def answers():
        dataset = upload(client, ROWS)
        replies = [
            client.post(path, content=ROWS.write_csv()),
            client.post(path, json={"records": records(ROWS), "explain": True}),
            client.post(path, json={"records": records(ROWS) * 6}),
            client.post(path, json={"records": [*records(ROWS), records(ROWS)[0] | {"age": "old"}]}),
            client.post(f"/v2/models/{model_id}/infer", json={"inputs": tensors}),
            client.get(f"/models/{model_id}/export?format=sql"),
            client.post("/jobs", json=applicants().spec | {"train": dataset, "ignore": ["a"] * 45_000}),
            client.post("/audits", json={"dataset": dataset, "protected": ["a"] * 45_000}),
            client.post("/audits", json=dict.fromkeys(map(str, range(45_000)), 0)),
        ]
        assert [reply.status_code for reply in replies] == [200, 200, 200, 422, 200, 200, 422, 422, 422]
        assert client.delete(f"/datasets/{dataset}").status_code == 204
        return [reply.text if reply.is_success else reply.json()["errors"] for reply in replies]

    in_threads = answers()
    assert [errors[0]["field"] for errors in in_threads[6:8]] == ["ignore", "protected"]
    assert len(lone.family()) == 1

    predict(client, model_id, ROWS.head(1))
    assert answers() == in_threads
    helper, _ = lone.family()
    helper.kill()
    until(lambda: (helper.status(), helper.num_threads()) == ("zombie", 1), "the helper to die")
    assert client.post(path, content=ROWS.write_csv()).text == in_threads[0]


def test_a_helper_is_kept_until_it_has_been_idle_for_long(monkeypatch, tmp_path):
    helpers = Helpers("error", tmp_path)
    helpers.note_scoring()
    assert helpers.run_brief(partial(os.getpid)) == os.getpid()
    pid = until(lambda: (found := helpers.run_brief(partial(os.getpid))) != os.getpid() and found, "a helper")
    helpers.end_idle()
    monkeypatch.setattr(f"{Helpers.__module__}._QUIET_SECONDS", -1)
    assert helpers.run(os.getpid) == pid
    helper = psutil.Process(pid)
    helpers.end_idle()
    until_gone([helper])
