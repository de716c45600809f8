"""What each release stored must open in this one. `tests/fixtures/make.py` writes a release's folder."""

import gzip
import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
from sqlalchemy import JSON, column, select, table, text

from fairshift.model import Model
from fairshift_service.storage.tables import ReportRow
from tests.service.helpers import finish, ids, until_ended
from tests.service.portfolios import lending

FIXTURES = Path(__file__).parents[2] / "fixtures"
RELEASES = sorted({version("fairshift"), *(path.name for path in FIXTURES.glob("[0-9]*"))})
# How the names of each stored database's files begin. The first release had no searches and none of a lender's options,
# and the second no keys, rules or portfolios.
PLAIN = [f"{release}/" for release in RELEASES]
LENDING = [f"{release}/lending-" for release in RELEASES if release != "0.1.0"]
POLICIES = [f"{release}/policy-" for release in RELEASES if release not in ("0.1.0", "0.2.0")]


def unpack(name):
    return gzip.decompress((FIXTURES / f"{name}.gz").read_bytes())


def assert_keeps(now, then, where):
    """A later release may add fields, and may change none."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where} has lost {key}"
            assert_keeps(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_keeps(*pair, f"{where}[{index}]")
    else:
        assert now == (pytest.approx(then, abs=1e-9) if isinstance(then, float) else then), where


def answers(then):
    return {name: values for name, values in then.items() if name != "id"}


@pytest.mark.parametrize("stored", [*PLAIN, *LENDING, *POLICIES])
def test_model_files_score_as_they_did(stored):
    expected = json.loads(unpack(f"{stored}sqlite.json"))
    assert len(expected["models"]) >= 3
    for name, then in expected["models"].items():
        model = Model.load(FIXTURES / stored.partition("/")[0] / f"{name}.fairshift")
        scored = model.score_records(expected["records"])
        assert_keeps({field: getattr(scored, field) for field in answers(then)}, answers(then), name)


@pytest.fixture(params=PLAIN)
def expected(request, deployment):
    return restore(request, deployment, request.param)


def restore(request, deployment, start):
    """Puts a release's database, not yet migrated, into `deployment`. Gives what that release answered."""
    stored = start + ("sqlite" if deployment.database_url is None else "postgresql")
    if deployment.database_url is None:
        deployment.data_dir.mkdir()
        (deployment.data_dir / "fairshift.db").write_bytes(unpack(f"{stored}.db"))
    else:
        psql = [request.getfixturevalue("postgres").binaries / "psql", "-Xq", "--set", "ON_ERROR_STOP=1"]
        subprocess.run([*psql, deployment.database_url], input=unpack(f"{stored}.sql"), check=True)
    return json.loads(unpack(f"{stored}.json"))


def assert_answers_as_it_did(client, expected):
    for path, then in expected["replies"].items():
        assert_keeps(client.get(path).json(), then, path)
    for name, then in expected["models"].items():
        scored = client.post("/predict", json={"model_id": then["id"], "records": expected["records"]}).json()
        assert_keeps(scored, answers(then), name)


def test_a_database_answers_as_it_did_and_its_queued_job_runs(deployment, expected):
    client = deployment.serve(workers=0).client

    assert_answers_as_it_did(client, expected)
    (move,) = client.get("/aliases/live/history").json()["items"]
    assert (move["actor"], move["overridden"], move["requires_review"]) == (None, [], False)
    assert client.post("/predict", json={"model_id": "live", "records": expected["records"]}).is_success
    deployment.worker()
    finish(client, {"id": expected["queued"]})
    assert deployment.scalar("SELECT count(*) FROM jobs WHERE kind = 'training'") == len(ids(client, "/jobs")) >= 5


@pytest.mark.parametrize("expected", LENDING, indirect=True)
def test_a_lenders_database_answers_as_it_did_and_its_queued_search_and_audit_run(deployment, expected):
    client = deployment.serve(workers=0).client

    assert_answers_as_it_did(client, expected)
    for path in expected["replies"]:
        if path.endswith("/report"):
            assert client.get(f"{path}.html").status_code == 200, path
    previous = client.get("/aliases/live").json()["previous_model_id"]
    assert client.post("/aliases/live/rollback").json()["model_id"] == previous
    deployment.worker()
    for path in expected["queued"]:
        until_ended(client, path, "succeeded")


@pytest.mark.parametrize("expected", POLICIES, indirect=True)
def test_keys_reviews_and_portfolios_are_as_they_were_and_a_retry_gets_the_stored_decisions(deployment, expected):
    client = deployment.serve(workers=0).client
    assert client.get("/models").status_code == 401
    for key, status in {"revoked": 401, "admin": 200}.items():
        client.headers["Authorization"] = f"Bearer {expected['keys'][key]}"
        assert client.get("/models").status_code == status

    assert_answers_as_it_did(client, expected)
    deployment.worker()
    for path, then in expected["decisions"].items():
        assert_keeps(lending.decide(client, path, expected["applicants"]), then, path)
        assert_keeps(lending.report(client, path), expected["reports"][path], path)
        assert client.get(f"{path}/report.html").status_code == 200


@pytest.mark.parametrize("expected", ["0.1.0/"], indirect=True)  # later releases store the codes with the model
def test_a_stored_model_is_listed_with_its_reports_warnings_and_the_report_is_drawn(deployment, expected):
    with deployment.database.write() as session:
        for row in session.scalars(select(ReportRow)):
            row.report = row.report | {"warnings": [{"code": "near_constant", "message": "It approves everyone."}]}
    client = deployment.serve(workers=0).client

    models = client.get("/models").json()["items"]
    assert [model["warning_codes"] for model in models] == [["near_constant"]] * len(expected["models"])
    assert "It approves everyone." in client.get(f"/jobs/{models[0]['job_id']}/report.html").text


@pytest.mark.parametrize("expected", ["0.2.0/"], indirect=True)
def test_an_audit_that_failed_before_the_upgrade_holds_its_model_back(deployment, expected):
    audits = table(
        "audits",
        column("id"),
        column("spec", JSON),
        column("result", JSON),
        *map(column, ("created_at", "model_id", "dataset_id")),
    )
    with deployment.database.write() as session:
        stored = session.execute(select(audits)).one()._asdict()
        limit = stored["result"]["verdict"]["limit"]
        later = [("not_met", {"tolerance": limit}), ("met", {"tolerance": 0.9, "weight": "w"}), ("inconclusive", {})]
        for place, (status, spec) in enumerate(later):
            result = stored["result"] | {"verdict": stored["result"]["verdict"] | {"status": status}}
            session.execute(audits.insert().values(stored | {"id": f"audit_f{place}", "spec": spec, "result": result}))
    client = deployment.serve(workers=0).client

    assert client.get("/models/live").json()["failing_audit"]["id"] == "audit_f0"
    assert client.get("/audits/audit_f1").json().items() >= {"weight": "w", "changed": ["tolerance"]}.items()
    causes = client.put("/aliases/other", json={"model_id": "live"}).json()["causes"]
    assert [cause["code"] for cause in causes] == ["audit_not_met"]


def test_a_job_that_was_running_at_the_upgrade_finishes(deployment, expected):
    job = {"id": expected["queued"]}
    entries = "workflow_status" if deployment.database.is_sqlite else "dbos.workflow_status"
    killed_in_mid_job = [
        "UPDATE jobs SET status = 'running', stage = 'solving', attempts = 1, started_at = created_at WHERE id = :id",
        f"UPDATE {entries} SET status = 'PENDING', executor_id = 'old' WHERE workflow_uuid = :id",
        "INSERT INTO workers (id, seen_at) SELECT 'old', created_at FROM jobs WHERE id = :id",
    ]
    with deployment.database.write() as session:
        assert [session.execute(text(change), job).rowcount for change in killed_in_mid_job] == [1, 1, 1]

    client = deployment.serve(worker_timeout_seconds=3).client

    finished = finish(client, job)
    assert finished["attempts"] == 2
    assert client.get(f"/jobs/{job['id']}/report").json()["model_id"] == finished["model_id"]
