"""Callers that were written for other servers: MLflow's, and those that offer HTTP/2."""

import json
import shutil
import socket
import subprocess

import pytest

from tests.service.api.support import predict, problem, records
from tests.service.deployments import PATIENCE

OFFER = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA\r\n"
FORMS = {
    "dataframe_records": lambda rows: {"dataframe_records": rows},
    "dataframe_split": lambda rows: {
        "dataframe_split": {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
    },
    "instances": lambda rows: {"instances": rows, "params": None},
    "inputs": lambda rows: {"inputs": rows, "params": {}},
    "columns": lambda rows: {"inputs": {name: [row[name] for row in rows] for name in rows[0]}},
}


@pytest.mark.parametrize("form", FORMS)
def test_mlflows_forms_get_the_answers_of_predict(api, model_id, rows, form):
    reply = api.post("/invocations", params={"model_id": model_id}, json=FORMS[form](records(rows)))
    assert reply.json() == predict(api, model_id, rows)


def test_mlflows_csv_is_answered_in_json(api, model_id, rows):
    reply = api.post(
        f"/invocations?model_id={model_id}", content=rows.write_csv(), headers={"Content-Type": "text/csv"}
    )
    assert reply.json() == predict(api, model_id, rows)


def test_params_ask_for_reasons_and_an_unknown_one_is_named(api, model_id, rows):
    body = {"inputs": records(rows)[0], "params": {"explain": True, "temperature": 0.5}}
    reply = api.post(f"/invocations?model_id={model_id}", json=body).json()
    assert reply["reasons"] == predict(api, model_id, rows.head(1), explain=True)["reasons"]
    [warning] = reply["warnings"]
    assert (warning["code"], warning["message"].split()[0]) == ("unknown_parameter", "params.temperature")


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"inputs": []},
        {"inputs": {}},
        {"inputs": [[1, 2]]},
        {"inputs": {"age": [1, 2], "income": [1]}},
        {"inputs": [{}], "instances": [{}]},
        {"inputs": [{}], "params": {"explain": "yes"}},
    ],
)
def test_a_wrong_invocation_is_refused(api, model_id, body):
    problem(api.post(f"/invocations?model_id={model_id}", json=body), 422, "invalid_request")


def test_the_model_of_an_invocation_may_come_from_a_setting(api, sqlite_shared, model_id, rows):
    body = {"inputs": records(rows)}
    assert "FAIRSHIFT_DEFAULT_MODEL" in problem(api.post("/invocations", json=body), 422, "missing_model")["detail"]
    server = sqlite_shared.serve(workers=0, default_model=model_id, scoring_keys="k")
    key = {"Authorization": "Bearer k"}
    try:
        assert server.client.post("/invocations", json=body, headers=key).json() == predict(api, model_id, rows)
        problem(server.client.post("/invocations?model_id=other", json=body, headers=key), 404, "model_not_found")
        problem(server.client.post("/invocations", json=body), 401)
        for path in ("/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/ping", "/health"):
            assert [server.client.request(method, path).status_code for method in ("GET", "HEAD")] == [200, 200]
    finally:
        server.close()


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("piece", [7, 2**20])
def test_an_offer_to_upgrade_loses_no_body(api, model_id, rows, chunked, piece):
    body = json.dumps({"model_id": model_id, "records": records(rows.head(2))})
    framed = f"Content-Length: {len(body)}\r\n\r\n{body}"
    if chunked:
        framed = f"Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n"
    start = "POST /predict HTTP/1.1\r\nHost: localhost\r\n"
    sent = f"{start}{OFFER}{framed}{start}{OFFER}{framed}{start}Connection: close\r\n{framed}".encode()
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=PATIENCE) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for at in range(0, len(sent), piece):
            connection.sendall(sent[at : at + piece])
        replies = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    expected = predict(api, model_id, rows.head(2))
    assert [json.loads(reply.partition(b"\r\n\r\n")[2]) for reply in replies] == [expected] * 3


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed.")
def test_curl_uploads_with_http2(api, rows):
    table = rows.write_csv().encode()
    header, _, lines = table.partition(b"\n")
    command = ["curl", "--silent", "--noproxy", "*", "--http2", "--data-binary", "@-", f"{api.base_url}/datasets"]
    run = subprocess.run(command, input=header + b"\n" + lines * 500, capture_output=True, check=True)  # with Expect
    assert json.loads(run.stdout)["rows"] == 500 * rows.height
