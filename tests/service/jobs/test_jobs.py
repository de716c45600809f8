"""Submitting, following, listing and deleting jobs."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from fairshift.report import Report
from tests.service.helpers import applicants, finish, form, ids, submit, upload, upload_applicants
from tests.service.midjob import model_file


def assert_refused(reply, code, field, status=422):
    assert reply.status_code == status, reply.text
    assert reply.json()["code"] == code
    assert [error["field"] for error in reply.json()["errors"]] == [field]


def test_a_job_runs_to_its_report(client):
    spec = upload_applicants(client)

    reply = client.post("/jobs", json=spec)

    accepted = reply.json()
    assert (reply.status_code, reply.headers["Location"]) == (202, f"/jobs/{accepted['id']}")
    assert (accepted["status"], accepted["attempts"], accepted["model_id"]) == ("queued", 0, None)
    assert accepted["spec"].items() >= {"train": spec["train"], "algorithm": "rflearn1", "tolerance": 0.05}.items()
    job = finish(client, accepted)
    assert (job["progress"], job["attempts"], job["error"]) == ({"stage": "succeeded", "fraction": 1}, 1, None)
    assert job["created_at"] == accepted["created_at"]
    assert job["finished_at"].endswith("Z")
    report = Report.model_validate(client.get(f"/jobs/{job['id']}/report").json())
    assert (report.model_id, report.train.rows) == (job["model_id"], applicants().train.height)
    assert client.get(f"/models/{job['model_id']}").json()["job_id"] == job["id"]
    assert client.post(f"/jobs/{job['id']}/cancel").json()["code"] == "job_finished"


def test_a_form_trains_the_same_model_and_so_does_the_resolved_spec(client, trained):
    data = applicants()
    files = form(data.spec | {"test_is_population": True}, train=data.train, population=data.population, test=data.test)

    job = finish(client, client.post("/jobs", files=files).json())
    again = finish(client, submit(client, **job["spec"]))

    assert model_file(client, job) == model_file(client, trained) == model_file(client, again)
    stored = client.get(f"/datasets/{job['spec']['population']}").json()
    assert (stored["name"], stored["rows"]) == ("population.csv", data.population.height)


def test_a_form_may_mix_files_with_ids_and_takes_read_options(sqlite_client):
    data = applicants()
    files = form(data.spec | {"population": upload(sqlite_client, data.population)}, train=data.train)

    job = sqlite_client.post("/jobs", files=files, params={"skip_footer": 7}).json()

    finish(sqlite_client, job)
    assert sqlite_client.get(f"/jobs/{job['id']}/report").json()["train"]["rows"] == data.train.height - 7


@pytest.mark.parametrize(
    ("change", "code", "field"),
    [
        ({"label": "no such column"}, "unknown_column", "label"),
        ({"tolerence": 0.1}, "invalid_spec", "tolerence"),
        ({"tolerance": 7}, "invalid_spec", "tolerance"),
        ({"clusters": 5}, "invalid_spec", "clusters"),
        ({"test_is_population": True}, "invalid_spec", "test_is_population"),
        ({"test": "ds_none"}, "dataset_not_found", "test"),
        ({"train": "ds_twice"}, "invalid_spec", "train"),
    ],
)
def test_a_refused_form_names_the_field_and_stores_nothing(client, change, code, field):
    data = applicants()
    spec = data.spec | change
    before = ids(client, "/datasets"), ids(client, "/jobs")

    reply = client.post("/jobs", files=form(spec, train=data.train, population=data.population))

    assert_refused(reply, code, field)
    assert (ids(client, "/datasets"), ids(client, "/jobs")) == before


def test_wrong_requests_name_their_cause(sqlite_client, sqlite_trained):
    post, spec, data = sqlite_client.post, sqlite_trained["spec"], applicants()

    assert_refused(post("/jobs", json=[spec]), "invalid_spec", "spec")
    assert_refused(post("/jobs", json=data.spec), "invalid_spec", "train")
    assert_refused(post("/jobs", json=spec | {"protected": ["none"]}), "unknown_column", "protected")
    assert_refused(post("/jobs", json=spec, params={"separator": ";"}), "invalid_option", "separator")
    assert_refused(post("/jobs", files={"train": data.train.write_csv()}), "missing_part", "spec")
    assert_refused(post("/jobs", files={"spec": (None, "{")}), "invalid_json", "spec")
    empty = post("/jobs", files=form(data.spec, train=data.train, test=pl.DataFrame()))
    assert empty.status_code == 422
    assert empty.json()["detail"].startswith("In the test file: ")
    assert sqlite_client.get(f"/jobs/{sqlite_trained['id']}", params={"wait": "nan"}).status_code == 422


def test_an_unknown_job_is_404_everywhere(client):
    for method, suffix in [("GET", ""), ("GET", "/report"), ("POST", "/cancel"), ("DELETE", "")]:
        reply = client.request(method, f"/jobs/job_none{suffix}")
        assert (reply.status_code, reply.json()["code"]) == (404, "job_not_found")


def test_one_idempotency_key_gives_one_job_even_when_requests_race(client):
    data = applicants()
    headers = {"Idempotency-Key": secrets.token_hex()}
    spec = data.spec
    files = form(spec, train=data.train, population=data.population)
    before = len(ids(client, "/datasets"))

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: client.post("/jobs", files=files, headers=headers), range(4)))

    assert [reply.status_code for reply in replies] == [202] * 4
    assert len({reply.json()["id"] for reply in replies}) == 1
    assert len(ids(client, "/datasets")) == before + 2
    job = finish(client, replies[0].json())
    assert client.post("/jobs", files=files, headers=headers).json() == job
    for other in (files | form(spec | {"seed": 1}), files | form(spec, train=data.train.head(-1))):
        assert_refused(client.post("/jobs", files=other, headers=headers), "idempotency_key_reused", "Idempotency-Key")


def test_the_queue_limit_holds_under_a_rush_and_the_list_pages_and_filters(deployment):
    client = deployment.serve(workers=0, max_queued_jobs=3, upload_threads=8).client
    spec = upload_applicants(client)
    first = client.post("/jobs", json=spec, headers={"Idempotency-Key": "first"}).json()

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: client.post("/jobs", json=spec), range(8)))

    assert sorted(reply.status_code for reply in replies) == [202] * 2 + [429] * 6
    full = next(reply for reply in replies if reply.status_code == 429)
    assert (full.json()["code"], "Retry-After" in full.headers) == ("queue_full", True)
    assert client.post("/jobs", json=spec, headers={"Idempotency-Key": "first"}).json() == first
    for quoted in ('"first"', '"first";try=2'):
        assert client.post("/jobs", json=spec, headers={"Idempotency-Key": quoted}).json() == first
    for wrong in ('""', "k" * 256):
        assert client.post("/jobs", json=spec, headers={"Idempotency-Key": wrong}).status_code == 422
    client.post(f"/jobs/{first['id']}/cancel")
    last = submit(client, **spec)

    page = client.get("/jobs", params={"limit": 3}).json()
    rest = client.get("/jobs", params={"limit": 3, "cursor": page["next_cursor"]}).json()
    assert (page["items"][0]["id"], len(page["items"])) == (last["id"], 3)
    assert ([job["id"] for job in rest["items"]], rest["next_cursor"]) == ([first["id"]], None)
    assert client.get("/jobs", params={"status": "cancelled"}).json()["items"] == rest["items"]


def test_deleting_a_job_keeps_its_model_and_waits_for_its_alias(client):
    job = finish(client, submit(client, **upload_applicants(client)))
    alias = f"/aliases/live-{secrets.token_hex(4)}"
    assert client.put(alias, json={"model_id": job["model_id"]}).is_success

    assert client.delete(f"/jobs/{job['id']}").json()["code"] == "job_in_use"
    client.delete(alias)
    assert client.delete(f"/jobs/{job['id']}").status_code == 204

    assert client.get(f"/jobs/{job['id']}/report").status_code == 404
    assert client.get(f"/models/{job['model_id']}").status_code == 200


def test_a_report_outlives_its_data_and_model(client):
    job = finish(client, submit(client, **upload_applicants(client)))
    report = client.get(f"/jobs/{job['id']}/report").json()

    assert client.delete(f"/datasets/{job['spec']['train']}").status_code == 204
    assert client.delete(f"/models/{job['model_id']}").status_code == 204

    assert client.get(f"/jobs/{job['id']}").json() == job | {"model_id": None}
    assert client.get(f"/jobs/{job['id']}/report").json() == report
