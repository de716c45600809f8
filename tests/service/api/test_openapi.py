import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

from tests.service.api.support import problem
from tests.service.deployments import PATIENCE
from tests.service.helpers import applicants, finish, submit, upload

# What schemathesis may not expect here: the schema cannot say which files or column names are usable, and says less
# than the service accepts (a JSON body with ?model_id= may be a file).
SKIPPED_CHECKS = "positive_data_acceptance,negative_data_rejection"


def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(sqlite_deployment):
    """A short seeded run. Set SCHEMATHESIS_OPTIONS, such as to `--max-time 600`, for a long one."""
    server = sqlite_deployment.serve()
    client, spec = server.client, applicants().spec
    dataset = upload(client, applicants().test.head(400))
    job = finish(client, submit(client, train=dataset, **spec))
    audit = client.post(f"/models/{job['model_id']}/audits", json={"dataset": dataset}).json()
    for alias in ("production", "keeps-the-model"):
        client.put(f"/aliases/{alias}", json={"model_id": job["model_id"], "override": "A test"}).raise_for_status()
    real = spec | dict.fromkeys(["dataset", "dataset_id", "train", "test"], dataset)
    real |= dict.fromkeys(["model_id", "name"], job["model_id"])
    real |= {"job_id": job["id"], "audit_id": audit["id"], "decision": "repaid", "positive_decision": "yes"}
    hooks = {
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schemathesis_hooks.py")),
        "REAL_NAMES": json.dumps(real),
    }
    client.get("/openapi.json")  # the first call builds it, for which Schemathesis would wait only ten seconds
    options = os.environ.get("SCHEMATHESIS_OPTIONS", "--seed 0 --max-examples 8 --phases examples,fuzzing")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options.split()]
    command += ["--checks", "all", "--exclude-checks", SKIPPED_CHECKS, "--suppress-health-check", "all"]
    command += ["--request-timeout", str(PATIENCE), "--max-response-time", str(PATIENCE)]
    command += ["--exclude-operation-id", "create_key"]  # the first key would lock it out of all the rest
    run = subprocess.run(
        command, cwd=sqlite_deployment.folder, env=os.environ | hooks, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert len(server.events("request")) > 150
    assert not server.events("the request failed")
    answered = {event["route"] for event in server.events("request") if event["status"] == 200}
    assert {"/predict", "/v2/models/{name}/infer", "/jobs/{job_id}/report", "/audits/{audit_id}"} <= answered


def test_every_error_reply_is_documented_as_a_problem(api):
    document = api.get("/openapi.json").json()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for status, reply in operation["responses"].items():
                assert status < "400" or list(reply["content"]) == ["application/problem+json"], (method, path, status)
    assert set(re.findall(r"#/components/schemas/([\w-]+)", str(document))) <= set(document["components"]["schemas"])


def test_an_address_that_is_too_long_gets_a_problem_too(api):
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=PATIENCE) as connection:
        connection.sendall(b"GET /jobs?status=" + b"x" * 70_000 + b" HTTP/1.1\r\nHost: localhost\r\n\r\n")
        head, _, body = connection.recv(4_096).partition(b"\r\n\r\n")
    assert b"application/problem+json" in head
    assert json.loads(body)["code"] == "invalid_http"


def test_the_docs_page_fetches_nothing_from_elsewhere(api):
    page = api.get("/docs").text
    assert "://" not in page
    assets = re.findall(r'(?:src|href)="(docs/[^"]+)"', page)
    assert [api.get(f"/{asset}").status_code for asset in assets] == [200, 200]
    problem(api.get("/docs/__init__.py"), 422)
