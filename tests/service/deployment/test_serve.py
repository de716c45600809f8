"""`fairshift serve` as a command: what it refuses, what it prints and how it stops."""

import json
import re
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import psutil
import pytest

from fairshift.synthetic import running_book
from fairshift_service.settings import Settings
from tests.service.deployments import PATIENCE
from tests.service.helpers import ids, submit, upload_applicants
from tests.service.midjob import until_gone


def refusal(process):
    assert process.popen.wait(PATIENCE) == 1
    assert "Traceback" not in process.log()
    return process.log()


PORTFOLIO_LINK = r"/#(/portfolios/\S+)\n"


def test_beyond_loopback_needs_keys_or_leave(sqlite_deployment):
    # On a port that is taken, so that getting past the guard shows without opening one to the network.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = ("--host", "0.0.0.0", "--port", str(taken.getsockname()[1]))
        bare = sqlite_deployment.serve(*flags)
        allowed = [sqlite_deployment.serve(*flags, "--allow-no-keys"), sqlite_deployment.serve(*flags, api_keys="k")]

        assert "Set FAIRSHIFT_API_KEYS" in refusal(bare)
        for process in allowed:
            assert "Cannot listen on 0.0.0.0" in refusal(process)
    assert not sqlite_deployment.data_dir.exists()


def test_a_stored_key_is_enough_to_listen_beyond_loopback(sqlite_deployment):
    server = sqlite_deployment.serve(workers=0)
    flags = ("--host", "0.0.0.0", "--port", server.url.rpartition(":")[2])  # taken, as above
    assert "Set FAIRSHIFT_API_KEYS" in refusal(sqlite_deployment.serve(*flags))
    server.client.post("/keys", json={"name": "platform", "role": "admin"}).raise_for_status()
    assert "Cannot listen on 0.0.0.0" in refusal(sqlite_deployment.serve(*flags))


def test_a_wrong_setting_is_named_and_its_value_is_not_shown(sqlite_deployment):
    message = refusal(sqlite_deployment.serve(database_url="mysql://user:secret@127.0.0.1/loans"))

    assert message.startswith("Error: FAIRSHIFT_DATABASE_URL: give postgresql://")
    assert "secret" not in message


def test_the_variable_that_kubernetes_sets_for_a_service_is_not_taken_for_our_port(sqlite_deployment, monkeypatch):
    link = "tcp://10.96.0.12:80"
    monkeypatch.setenv("FAIRSHIFT_PORT", link)
    assert Settings().port == 8000
    sqlite_deployment.worker(port=link).wait_for("worker ready")


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_the_usual_postgresql_urls_are_taken(scheme):
    rest = "://u:p%40ss@127.0.0.1:5432/db?sslmode=require"
    assert Settings(database_url=scheme + rest).url == "postgresql+psycopg" + rest


def test_the_api_starts_without_scikit_learn():
    code = "import sys, fairshift_service.cli, fairshift_service.server, fairshift_service.app; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "lightgbm", "matplotlib"} & set(modules)


@pytest.mark.slow
def test_api_processes_share_the_port_and_sigterm_answers_who_waits(sqlite_deployment):
    server = sqlite_deployment.serve("--api-processes", "2", "--workers", "0")
    job = submit(server.client, **upload_applicants(server.client))
    first = psutil.Process(server.pid)

    first.suspend()
    assert httpx.get(f"{server.url}/jobs/{job['id']}", timeout=PATIENCE, trust_env=False).json() == job
    first.resume()

    family = server.family()
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=PATIENCE)) as connection:
        connection.request("GET", "/healthz")  # once this is answered, one of the processes has the connection
        connection.getresponse().read()
        connection.request("GET", f"/jobs/{job['id']}?wait=600")
        assert server.stop() == 0
        assert json.load(connection.getresponse()) == job
    until_gone(family)


def test_the_demo_shows_the_point_and_a_restart_adds_nothing(sqlite_deployment):
    folder = sqlite_deployment.folder / "my data? 100%41 #é"  # each of these marks means something in a URL
    server = sqlite_deployment.serve("--demo", "--data-dir", str(folder))
    url = server.wait_for(r"Report: (\S+)/report.html")[1]

    assert '"level":"info"' not in server.log()
    lines = re.findall(r"^  (\S.*?) +(0\.\d+) +(0\.\d+) +(\S+)$", server.log(), re.MULTILINE)
    report = server.client.get(f"{url}/report").json()
    book = running_book()
    true_rate = book.fates["bad"].filter(book.applications["decision"] == "approved").mean()
    blocks = [
        report["incumbent"] | {"bad_outcome_rate": true_rate},
        report["baselines"]["unconstrained"]["test"],
        report["baselines"]["fair_on_train"]["test"],
        report["test"],
    ]
    assert [line[0] for line in lines] == ["Old policy", "Plain model", "Made fair on its training rows", "RFLearn1"]
    assert [line[1:3] for line in lines] == [
        (f"{b['risk_difference']:.3f}", f"{b['bad_outcome_rate']:.3f}") for b in blocks
    ]
    assert lines[1][3] == lines[2][3] == "-"
    for line, name in (lines[0], "incumbent_profit"), (lines[3], "profit"):
        assert report["money"][name]["low"] < float(line[3]) < report["money"][name]["high"]
    assert [block["risk_difference"] <= 0.05 for block in blocks] == [False, False, False, True]
    rate = report["bad_rate"]
    assert rate["basis"] == "assumed"  # so the range was made without the rows that it is checked on
    old_rate = report["incumbent"]["bad_outcome_rate"]
    assert f"bad rate at {old_rate:.3f}, and RFLearn1's at {rate['low']:.3f} to {rate['high']:.3f}" in server.log()
    assert abs(old_rate - true_rate) < 0.01
    body = server.client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
    (example,) = body["content"]["application/json"]["schema"]["examples"]
    assert server.client.post("/predict", json=example | {"model_id": report["model_id"]}).json()["warnings"] == []
    assert rate["low"] < report["test"]["bad_outcome_rate"] < rate["high"]
    path = server.wait_for(PORTFOLIO_LINK)[1]
    watched = server.client.get(f"{path}/report").json()
    assert (watched["model_id"], watched["as_of"], watched["trial"]["loans"]) == (report["model_id"], "2027-12-31", 250)
    assert watched["trial"]["summary"] in " ".join(server.log().split())
    widths = [each["trial"]["difference"]["high"] - each["trial"]["difference"]["low"] for each in watched["months"]]
    assert widths[-1] < widths[3] / 2
    assert watched["overrides"][0]["approved_instead"] > 0
    portfolio = server.client.get(path).json()
    stored = ids(server.client, "/datasets"), ids(server.client, "/jobs")
    assert server.stop() == 0
    assert (folder / "fairshift.db").exists()
    assert {path.suffix for path in sqlite_deployment.folder.iterdir() if path != folder} == {".log"}

    again = sqlite_deployment.serve("--demo", data_dir=folder, workers=0)
    assert Path(again.wait_for(r"Report: (\S+)/report.html")[1]).name == Path(url).name
    assert again.client.get(again.wait_for(PORTFOLIO_LINK)[1]).json() == portfolio
    assert again.client.get(f"{path}/report").json() == watched  # no worker runs, so it is the kept one
    assert (ids(again.client, "/datasets"), ids(again.client, "/jobs")) == stored
