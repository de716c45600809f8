import errno
import json
import logging
import sys
from datetime import datetime

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fairshift_service.logs import JsonFormatter, log_request, request_id
from fairshift_service.web.problems import problem_response
from tests.service.api.support import predict, problem, unfinished_post
from tests.service.deployments import until


def sample(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = [s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels)]
    return found[0] if found else 0


def test_requests_and_rows_are_counted_by_route(api, model_id, rows):
    def counts():
        missed = sample(api, "fairshift_requests_total", method="GET", route="/models/{model_id}", status="404")
        timed = sample(api, "fairshift_request_seconds_count", method="POST", route="/predict")
        return [missed, timed, sample(api, "fairshift_scored_rows_total")]

    before = counts()
    api.get("/models/Trillian")
    predict(api, model_id, rows)
    assert [after - earlier for after, earlier in zip(counts(), before, strict=True)] == [1, 1, rows.height]
    assert "Trillian" not in api.get("/metrics").text


def test_job_figures_come_from_the_database(client, trained):
    succeeded = client.get("/jobs?status=succeeded&limit=1000").json()["items"]
    assert sample(client, "fairshift_jobs", status="succeeded") == len(succeeded) > 0
    assert sample(client, "fairshift_job_seconds", phase="running", statistic="max") > 0
    assert sample(client, "fairshift_workers") == sample(client, "fairshift_database_up") == 1


@pytest.fixture(scope="module")
def twin(sqlite_shared, api):
    """Two processes on one port, with little patience."""
    server = sqlite_shared.serve(workers=0, api_processes=2, upload_idle_seconds=0.3)
    yield server
    server.close()


@pytest.mark.slow
def test_processes_that_share_a_port_add_up_their_requests(twin):
    sent = 0

    def both_have_answered():
        nonlocal sent
        sent += httpx.get(f"{twin.url}/v2", trust_env=False, verify=False).status_code == 200
        return len({event["process"] for event in twin.events("request")}) == 2

    until(both_have_answered, "an answer from each process")
    labels = {"method": "GET", "route": "/v2", "status": "200"}
    until(lambda: sample(twin.client, "fairshift_requests_total", **labels) == sent, f"a count of {sent}")


def test_a_stalled_upload_is_given_up(twin):
    with unfinished_post(twin.client, "/datasets", 100, b"a,b\n") as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_a_request_id_leads_from_the_reply_to_the_log(api, sqlite_shared):
    server = sqlite_shared.processes[0]
    assert (
        api.get("/models/Trillian?x=Trillian", headers={"X-Request-Id": "trace-7"}).headers["x-request-id"] == "trace-7"
    )
    (event,) = until(lambda: [e for e in server.events("request") if e["request_id"] == "trace-7"], "the log line")
    assert (event["method"], event["route"], event["status"]) == ("GET", "/models/{model_id}", 422)
    assert "Trillian" not in server.log()
    made = {api.get("/healthz", headers={"X-Request-Id": '"odd" id'}).headers["x-request-id"] for _ in range(2)}
    assert len(made) == 2


def test_an_unforeseen_error_shows_where_it_arose_but_not_its_message(caplog):
    try:
        float("Tril" + "lian")
    except ValueError as error:
        reply = problem_response(error)
        record = logging.makeLogRecord({"msg": "failed", "exc_info": sys.exc_info()})
    line = JsonFormatter().format(record)
    assert (reply.status_code, len(caplog.records)) == (500, 1)
    assert "Trillian" not in line + reply.body.decode()
    assert "test_observability.py" in json.loads(line)["exception"]["frames"][0]


def test_the_quick_access_log_writes_the_formatters_line(caplog, capsys):
    fields = {"method": "GET", "route": "/jobs", "status": 200, "ms": 1.25, "path": "/jobs/é"}
    token = request_id.set("abc")
    try:
        with caplog.at_level(logging.INFO, "fairshift_service.access"):
            logging.getLogger("fairshift_service.access").info("request", extra=fields)
            (record,) = caplog.records
            slow = JsonFormatter().format(record)
            capsys.readouterr()
            log_request(fields)
        quick = capsys.readouterr().err
        with caplog.at_level(logging.WARNING, "fairshift_service.access"):
            log_request(fields)
    finally:
        request_id.reset(token)
    times = [json.loads(line)["time"] for line in (slow, quick)]
    assert quick.replace(times[1], times[0]) == slow + "\n"
    assert times[1].endswith("Z")
    assert datetime.fromisoformat(times[0]) <= datetime.fromisoformat(times[1])
    assert capsys.readouterr().err == ""


def test_a_full_disk_asks_for_a_retry():
    reply = problem_response(OSError(errno.ENOSPC, "No space left on device"))
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "5")


def test_unknown_routes_and_methods_get_problem_documents(api):
    problem(api.get("/nowhere"), 404, "not_found")
    reply = api.patch("/datasets")
    problem(reply, 405, "method_not_allowed")
    assert set(reply.headers["allow"].split(", ")) >= {"GET", "POST"}
