"""Names, the history of aliases, and what lists show of a live model."""

import json
import subprocess
import sys
import uuid

import pytest

from tests.service.api.support import copy_model, problem
from tests.service.helpers import applicants, finish, form, ids, submit, upload


@pytest.fixture
def alias():
    return f"live-{uuid.uuid4().hex}"


def point(client, alias, model_id):
    return client.put(f"/aliases/{alias}", json={"model_id": model_id}).raise_for_status().json()


def moves(client, alias):
    items = client.get(f"/aliases/{alias}/history").json()["items"]
    return [(move["action"], move["model_id"], move["previous_model_id"], move["model_exists"]) for move in items]


def test_the_name_and_the_files_outlive_the_uploads_and_the_job(client, alias):
    data, name = applicants(), "<b>Zürich</b> =2+2"
    job = finish(client, client.post("/jobs", files=form(data.spec | {"name": name}, train=data.train)).json())
    again = submit(client, **job["spec"] | {"train": upload(client, data.train), "test": upload(client, data.test)})
    client.post(f"/jobs/{again['id']}/cancel")
    assert again["name"] is None
    assert again["fingerprints"]["train"] == job["fingerprints"]["train"] != again["fingerprints"]["test"]
    client.delete(f"/datasets/{job['spec']['train']}").raise_for_status()

    origin = {"name": name, "files": {"train": "train.csv"}}
    report = client.get(f"/jobs/{job['id']}/report").json()
    assert origin.items() <= client.get(f"/jobs/{job['id']}").json().items()
    assert origin.items() <= report.items()
    assert report["created_at"] == job["finished_at"]
    assert (job["verdict"], job["positive_label"]) == (report["verdict"], "yes")
    client.delete(f"/jobs/{job['id']}").raise_for_status()
    assert origin.items() <= client.get(f"/models/{job['model_id']}").json().items()
    point(client, alias, job["model_id"])
    assert client.get(f"/aliases/{alias}/history").json()["items"][0]["model_name"] == name


@pytest.mark.parametrize("name", ["", "x" * 201, 7])
def test_a_name_is_a_line_of_text(api, sqlite_trained, name):
    refused = problem(api.post("/jobs", json=sqlite_trained["spec"] | {"name": name}), 422, "invalid_spec")
    assert refused["errors"][0]["field"] == "name"


def test_a_list_of_jobs_has_the_warning_that_keeps_a_met_from_being_green(api, sqlite_trained):
    job = finish(api, submit(api, **sqlite_trained["spec"] | {"cost_ratio": 0.001}))
    (listed,) = (each for each in api.get("/jobs").json()["items"] if each["id"] == job["id"])
    assert listed["verdict"]["status"] == "met"
    assert "near_constant" in listed["warning_codes"]


def test_history_and_rollback(client, shared, trained, alias):
    first, second = (copy_model(shared, trained["model_id"]) for _ in range(2))
    problem(client.get(f"/aliases/{alias}/history"), 404, "alias_not_found")
    problem(client.post(f"/aliases/{alias}/rollback"), 404, "alias_not_found")
    point(client, alias, first)
    problem(client.post(f"/aliases/{alias}/rollback"), 409, "no_previous_model")
    point(client, alias, second)
    point(client, alias, second)  # no move
    assert client.get(f"/models/{alias}").json()["id"] == second
    assert client.get(f"/models/{first}").json()["rollback_for"] == [alias]

    assert client.post(f"/aliases/{alias}/rollback").json()["model_id"] == first
    record = applicants().test.head(1).to_dicts()
    assert client.post("/predict", json={"model_id": alias, "records": record}).json()["model_id"] == first
    client.delete(f"/models/{second}").raise_for_status()
    assert "deleted" in problem(client.post(f"/aliases/{alias}/rollback"), 409, "no_previous_model")["detail"]
    client.delete(f"/aliases/{alias}").raise_for_status()
    assert moves(client, alias) == [
        ("delete", None, first, False),
        ("rollback", first, second, True),
        ("set", second, first, False),
        ("set", first, None, True),
    ]


def test_lists_show_what_is_live_with_its_last_audit(client, shared, trained, alias):
    live, idle = (copy_model(shared, trained["model_id"]) for _ in range(2))
    point(client, alias, live)
    rows = applicants(seed=1).population
    for frame in (rows, rows.with_columns(rows["income"] * 3)):
        audit = client.post(f"/models/{alias}/audits", json={"dataset": upload(client, frame)}).json()

    listed = {model["id"]: model for model in client.get("/models?live=true").json()["items"]}
    assert idle not in listed
    others = [model["id"] for model in client.get("/models?live=false").json()["items"]]
    assert sorted([*listed, *others]) == sorted(ids(client, "/models"))
    last = listed[live]["last_audit"]
    assert (last["id"], last["verdict"], last["drift"]["name"]) == (audit["id"], audit["verdict"], "income")
    assert client.get(f"/models/{idle}").json()["last_audit"] is None


def test_the_command(api, sqlite_shared, model_id, alias):
    def run(*arguments, status=0):
        command = [sys.executable, "-m", "fairshift_service", "alias", *arguments, "--url", str(api.base_url)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    model_id, newer = (copy_model(sqlite_shared, model_id) for _ in range(2))  # other tests fail it in audits
    point(api, alias, model_id)
    assert run(alias, newer) == f"{alias} points to {newer}. A rollback would return to {model_id}.\n"
    asked = {"dataset": upload(api, applicants(seed=1).population), "tolerance": 0.5}
    drift = api.post(f"/models/{alias}/audits", json=asked).json()["drift"][0]
    (line,) = (each for each in run().splitlines() if each.startswith(f"{alias}: {newer}. Verdict: "))
    assert line.endswith(f"with its own tolerance: met. Largest drift: {drift['name']}, PSI {drift['psi']:.2f}.")
    assert json.loads(run(alias, "--rollback", "--json"))["model_id"] == model_id
    assert [line.split()[3:] for line in run(alias).splitlines()] == [
        ["rollback", model_id],
        ["set", newer],
        ["set", model_id],
    ]
    assert run(alias, "absent", status=1) == "Error: There is no model 'absent'.\n"
    api.delete(f"/aliases/{alias}")
