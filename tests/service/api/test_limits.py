import gzip
import json
import socket
from contextlib import ExitStack

import polars as pl
import pytest

from fairshift import Model
from fairshift_service.models.store import add_model
from tests.service.api.support import LIMITS, predict, problem, records, unfinished_post
from tests.service.deployments import PATIENCE, until

PATHS = ["/datasets", "/predict", "/predict?model_id={}", "/v2/models/{}/infer", "/audits", "/jobs"]
TOO_MUCH = LIMITS["max_upload_bytes"] + 1


@pytest.mark.parametrize("path", PATHS)
def test_an_announced_size_is_refused_before_any_of_the_body_is_sent(guarded, model_id, path):
    with unfinished_post(guarded, path.format(model_id), 10**12) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("path", PATHS)
def test_chunked_and_compressed_bodies_have_the_same_limit(guarded, guarded_server, model_id, path):
    path = path.format(model_id)
    problem(guarded.post(path, content=(b" " * 100_000 for _ in range(31))), 413, "body_too_large")
    bomb = gzip.compress(b" " * 10**7) * 100
    problem(guarded.post(path, content=bomb, headers={"Content-Encoding": "gzip"}), 413, "body_too_large")
    until(lambda: not any(guarded_server.temp_dir.iterdir()), "the uploads to be removed")


def test_each_part_of_a_form_has_the_limit(guarded):
    reply = guarded.post("/jobs", files={"spec": (None, "{}"), "train": b"a" * TOO_MUCH})
    assert problem(reply, 413)["errors"][0]["field"] == "train"


@pytest.mark.parametrize("path", ["/datasets", "/predict?model_id={}"])
def test_files_past_the_limits_of_a_table(guarded, model_id, rows, path):
    long, wide = pl.concat([rows] * 76), rows.with_columns(pl.lit(1).alias(f"c{n}") for n in range(30))
    problem(guarded.post(path.format(model_id), content=long.write_csv()), 413, "too_many_rows")
    problem(guarded.post(path.format(model_id), content=wide.write_csv()), 413, "too_many_columns")
    problem(guarded.post(path.format(model_id), content=gzip.compress(rows.write_csv().encode() * 5000)), 413)


def test_the_number_of_records(guarded, model_id, rows):
    row = records(rows)[0]
    assert guarded.post("/predict", json={"model_id": model_id, "records": [row] * 50}).status_code == 200
    for body in (
        {"records": [row] * 51},
        {"dataframe_split": {"columns": list(row), "data": [list(row.values())] * 51}},
        {"records": [{}] * 500_000},
        {"records": [[]] * 500_000},
    ):
        problem(guarded.post("/predict", json={"model_id": model_id, **body}), 413, "too_many_records")
    tensor = {"name": "a", "datatype": "FP64", "shape": [10**12], "data": []}
    problem(guarded.post(f"/v2/models/{model_id}/infer", json={"inputs": [tensor]}), 413, "too_many_records")


def test_a_flood_of_tiny_values_or_fields_is_refused(guarded):
    problem(guarded.post("/predict", content='{"records": [' + "0," * 900_000 + "0]}"), 413, "too_many_cells")
    problem(guarded.post("/audits", json={"protected": [0] * 100_000}), 413)
    reply = guarded.post("/predict", json={str(n): 0 for n in range(100_000)})
    assert len(problem(reply, 422)["errors"]) == 20


def test_brackets_inside_text_do_not_count_as_rows(guarded, model_id, rows):
    noted = rows.with_columns(note=pl.lit('["{\\,' * 5_000))
    assert predict(guarded, model_id, noted) == predict(guarded, model_id, rows)


@pytest.mark.parametrize("path", ["/predict", "/audits", "/jobs"])
@pytest.mark.parametrize(
    "text",
    [
        "[" * 50_000,
        '{"a":' * 50_000,
        '{"dataset": "\\ud800"}',
        '{"seed": 1' + "0" * 5000 + "}",
        "",
        "{",
        b"\xff\xfe\xfd",
    ],
    ids=["deep list", "deep object", "surrogate", "long number", "empty", "cut short", "binary"],
)
def test_json_that_cannot_be_used_is_refused(api, path, text):
    problem(api.post(path, content=text), 422, "invalid_json")


@pytest.mark.parametrize("text", ['{"dataset": "a\\u0000"}', '{"tolerance": NaN}', '{"dataset": "a", "dataset": "b"}'])
def test_options_must_be_strict_json(api, text):
    problem(api.post("/audits", content=text), 422, "invalid_json")


def test_a_nul_in_a_name_finds_nothing(client, rows):
    problem(client.get("/models/a%00"), 400)
    problem(client.post("/datasets?name=%00", content="a\n1\n"), 400)
    problem(client.post("/predict", content=json.dumps({"model_id": "a\0", "records": records(rows)})), 404)


def test_slow_uploads_fill_their_own_places_and_nothing_else(guarded, guarded_server, model_id, rows):
    with ExitStack() as stack:
        for _ in range(LIMITS["max_uploads"]):
            stack.enter_context(unfinished_post(guarded, "/datasets", 10**6, b"a,b\n" * 50_000))
        until(lambda: sum(f.stat().st_size > 100_000 for f in guarded_server.temp_dir.glob("*/body")) == 2, "two files")
        refused = guarded.post("/datasets", content="a\n1\n")
        problem(refused, 429, "too_many_uploads")
        assert int(refused.headers["retry-after"]) > 0
        assert guarded.get("/readyz").status_code == 200
        assert len(predict(guarded, model_id, rows)["scores"]) == rows.height
    until(lambda: not any(guarded_server.temp_dir.iterdir()), "the abandoned uploads to be removed")
    until(lambda: guarded.post("/datasets", content="a,b\n1,2\n").status_code == 201, "a free place")


def test_long_names_and_lists_in_a_call_are_refused_by_name(api, model_id):
    long = "x" * 1_001
    for reply, field in (
        (api.post(f"/predict?model_id={long}", content="a\n1\n"), "model_id"),
        (api.post(f"/predict?model_id={model_id}" + "&keep=a" * 2_001, content="a\n1\n"), "keep"),
        (api.post("/datasets?missing=" + "a," * 200 + "a", content="a\n1\n"), "missing"),
        (api.get(f"/models/{model_id}/export?format=sql&table={long}"), "table"),
        (api.post("/audits", json={"dataset": "a", "decision": long, "protected": ["sex"]}), "decision"),
        (api.post("/searches", json={"train": "a", "reason_codes": {long: ["age"]}}), "reason_codes"),
    ):
        assert problem(reply, 422)["errors"][0]["field"] == field
        assert len(reply.content) < 1_000


def test_headers_that_do_not_end_are_refused(api):
    with socket.create_connection((api.base_url.host, api.base_url.port), PATIENCE) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: ".ljust(2**17 + 1, b"a"))
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_a_stored_models_long_wording_lowers_the_rows_of_a_call(api, sqlite_shared, model_id, rows):
    document = Model.from_bytes(api.get(f"/models/{model_id}/download").content).document
    wordy = Model(document.model_copy(update={"reason_codes": {"x" * 500_000: ["income", "age"]}}))
    with sqlite_shared.database.write() as session:
        wordy_id = add_model(session, wordy, None)
    body = {"model_id": wordy_id, "records": records(rows) * 4}
    assert len(api.post("/predict", json=body).json()["scores"]) == 160
    refused = problem(api.post("/predict", json=body | {"explain": True}), 413, "too_many_records")
    assert (refused["errors"][0]["field"], "at most 134 rows" in refused["detail"]) == ("explain", True)
    reply = api.post("/predict", json=body | {"explain": True, "records": records(rows)[:9]})
    assert len(reply.json()["reasons"]) == 9
    assert len(reply.content) < 9 * 256 * 2**20 / 134
    api.delete(f"/models/{wordy_id}").raise_for_status()
