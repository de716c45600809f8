"""Searches for alternatives, through HTTP."""

import uuid

import pytest

from fairshift.alternatives.run import search
from fairshift_service.client import Client, JobFailedError
from tests.service.api.support import download, predict, problem
from tests.service.deployments import until
from tests.service.helpers import applicants, form, ids, until_ended, upload
from tests.service.midjob import freeze, until_gone

DATA = applicants()
TRIED = {"learners": ["logistic"], "limits": [0.1], "drop_features": ["income"]}
SPEC = DATA.spec | {"unlabelled": "unselected", "tolerance": 0.1, "search": TRIED}


@pytest.fixture(scope="module")
def local():
    return search(SPEC, DATA.applicants)


def start(client, **changes):
    reply = client.post("/searches", json=SPEC | {"train": upload(client, DATA.applicants)} | changes)
    assert reply.status_code == 202, reply.text
    return reply.json()


def ended(client, started, status="succeeded"):
    return until_ended(client, f"/searches/{started['id']}", status)


def assert_same(client, found, local):
    """The service's search is the library's, to the last digit."""
    own = {"job_id", "model_id"}
    theirs = [each.model_dump(mode="json", exclude=own) for each in local.candidates]
    assert [{name: each[name] for name in each.keys() - own} for each in found["candidates"]] == theirs
    for number, trained in local.trained.items():
        assert download(client, found["candidates"][number]["model_id"]).to_bytes() == trained.model.to_bytes()


def test_a_search_from_its_upload_to_a_live_model(client, local):
    reply = client.post("/searches", files=form(SPEC | {"name": "Spring"}, train=DATA.applicants))
    started = reply.json()
    assert (reply.status_code, reply.headers["location"]) == (202, f"/searches/{started['id']}")
    assert (started["status"], started["planned"], started["files"]) == ("queued", 3, {"train": "train.csv"})

    found, path = ended(client, started), f"/searches/{started['id']}"
    assert_same(client, found, local)
    assert [each["kind"] for each in found["candidates"]] == ["plain", "alternative", "alternative", "incumbent"]
    assert (found["progress"]["fraction"], found["recommended"]) == (1, local.report.recommended)
    assert client.get(f"{path}/report").json() == found
    page = client.get(f"{path}/report.html")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    for shown in ("Spring", "train.csv", "<svg", *(each["name"] for each in found["candidates"])):
        assert shown in page.text
    assert found["id"] in ids(client, "/searches")
    problem(client.post(f"{path}/cancel"), 409, "search_finished")

    chosen = found["candidates"][2]
    job, report = (client.get(f"/jobs/{chosen['job_id']}{part}").json() for part in ("", "/report"))
    assert (job["name"], job["search_id"]) == ("Spring: Logistic, limit 0.1, without income", found["id"])
    assert (report["verdict"], report["search_id"]) == (chosen["verdict"], found["id"])
    assert job["id"] not in [each["id"] for each in client.get("/jobs?in_search=false").json()["items"]]
    alias = f"live-{uuid.uuid4().hex}"
    client.put(f"/aliases/{alias}", json={"model_id": chosen["model_id"]}).raise_for_status()
    assert len(predict(client, alias, DATA.test.head(3).drop("income"))["predictions"]) == 3
    problem(client.delete(path), 409, "search_in_use")
    client.delete(f"/aliases/{alias}")

    # The record outlives the jobs, the models and the data.
    for gone in (f"/jobs/{job['id']}", f"/models/{job['model_id']}", f"/datasets/{found['spec']['train']}"):
        client.delete(gone).raise_for_status()
    chosen |= {"job_id": None, "model_id": None}
    assert client.get(path).json() == found
    client.delete(path).raise_for_status()
    problem(client.get(path), 404, "search_not_found")
    assert client.get(f"/models/{found['candidates'][1]['model_id']}").json()["search_id"] == found["id"]


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"search": {"learners": ["forest"]}}, "search", "search.learners.0"),
        ({"search": {"drop_features": ["incom"]}}, "search", "Did you mean 'income'"),
        ({"label": "repayed"}, "label", "Did you mean 'repaid'"),
    ],
)
def test_a_search_that_cannot_work_is_refused_and_leaves_nothing(sqlite_client, changes, field, words):
    before = [ids(sqlite_client, each) for each in ("/searches", "/jobs", "/datasets")]
    refused = problem(sqlite_client.post("/searches", files=form(SPEC | changes, train=DATA.applicants)), 422)
    assert refused["errors"][0]["field"] == field
    assert words in refused["detail"]
    assert [ids(sqlite_client, each) for each in ("/searches", "/jobs", "/datasets")] == before


def test_keys_the_queue_and_cancelling_before_any_worker_comes(sqlite_deployment):
    client = sqlite_deployment.serve(workers=0, max_queued_jobs=2).client
    spec, key = SPEC | {"train": upload(client, DATA.applicants)}, {"Idempotency-Key": "once"}
    too_many = spec | {"search": TRIED | {"limits": [0.1, 0.2]}}
    assert "the queue holds 2" in problem(client.post("/searches", json=too_many), 422)["detail"]
    first, again = (client.post("/searches", json=spec, headers=key).json() for _ in range(2))
    assert first == again
    problem(client.post("/searches", json=too_many, headers=key), 422, "idempotency_key_reused")
    problem(client.post("/searches", json=spec), 429, "queue_full")

    path = f"/searches/{first['id']}"
    assert client.get(path, params={"wait": 0.1}).json()["status"] == "queued"
    for report in ("report", "report.html"):
        problem(client.get(f"{path}/{report}"), 409, "search_not_finished")
    problem(client.delete(path), 409, "search_in_use")
    problem(client.delete(f"/datasets/{spec['train']}"), 409)
    for _ in range(2):
        cancelled = client.post(f"{path}/cancel").json()
        assert [cancelled["status"], *(each["status"] for each in cancelled["candidates"])] == ["cancelled"] * 2
    listed = {status: client.get("/searches", params={"status": status}).json() for status in ("queued", "cancelled")}
    assert (listed["queued"]["items"], listed["cancelled"]["items"]) == ([], [cancelled])
    client.delete(f"/datasets/{spec['train']}").raise_for_status()


def hold_in_an_alternative(deployment, worker):
    """Freeze the worker's child while it fits a search's first alternative, and give the child."""
    trainer = worker.trainer()
    query = "SELECT stage FROM jobs JOIN candidates ON job_id = jobs.id WHERE number > 0 AND attempts > 0"

    def fitting():
        freeze(deployment, [trainer])
        if (stage := deployment.scalar(query)) in (None, "starting"):
            trainer.resume()
            return False
        assert stage != "succeeded"
        return True

    until(fitting, "an alternative to be under way")
    return trainer


def test_another_worker_shares_the_candidates_and_finishes_those_of_a_killed_one(postgresql_deployment, local):
    deployment = postgresql_deployment
    client, first = deployment.serve(workers=0).client, deployment.worker(worker_timeout_seconds=3)
    started = start(client)
    trainer = hold_in_an_alternative(deployment, first)
    second = deployment.worker(worker_timeout_seconds=3)
    second.wait_for("job succeeded")

    meanwhile = client.get(f"/searches/{started['id']}").json()
    assert (meanwhile["status"], meanwhile["progress"]["stage"]) == ("running", "2 of 3 models done")
    assert 2 / 3 <= meanwhile["progress"]["fraction"] < 1
    assert meanwhile["recommended"] is None
    family = first.family()
    first.kill()
    trainer.kill()
    until_gone(family)

    found = ended(client, started)
    assert_same(client, found, local)
    assert max(job["attempts"] for job in client.get("/jobs").json()["items"]) >= 2
    assert len(ids(client, "/models")) == 3


def test_cancelling_midway_keeps_what_is_done_and_says_what_is_not(sqlite_deployment):
    server = sqlite_deployment.serve()
    started = start(server.client)
    hold_in_an_alternative(sqlite_deployment, server)

    cancelled = server.client.post(f"/searches/{started['id']}/cancel").json()
    plain, *others, _ = cancelled["candidates"]
    assert (cancelled["status"], [each["status"] for each in others]) == ("cancelled", ["cancelled"] * 2)
    assert "search_incomplete" in [warning["code"] for warning in cancelled["warnings"]]
    assert ids(server.client, "/models") == [plain["model_id"]]
    assert "1 of 3 models were fitted" in server.client.get(f"/searches/{started['id']}/report.html").text


def test_a_search_fails_with_its_plain_model(sqlite_deployment):
    server = sqlite_deployment.serve(job_time_limit_seconds=0.01)
    failed = ended(server.client, start(server.client), "failed")
    assert (failed["error"]["code"], failed["recommended"], len(failed["candidates"])) == ("time_limit", None, 1)
    assert "passed its limit" in server.client.get(f"/searches/{failed['id']}/report.html").text
    with Client(server.url) as service, pytest.raises(JobFailedError, match=r"The search \w+ failed: .*time_limit"):
        service.wait_for_search(failed["id"])
