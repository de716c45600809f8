"""A running book through HTTP, the client and the command line."""

import json
from datetime import date

import polars as pl
import pytest

from fairshift_service.cli.spec import flag
from fairshift_service.client import Client
from tests.service.books import DATES, ROWS, SPEC, job_on_the_book, souring
from tests.service.helpers import finish, form, upload
from tests.service.pages.rendered import answer, part, text
from tests.service.test_cli import run  # noqa: F401

DAY = date.fromisoformat(SPEC["as_of"])
STATUSES = {name: SPEC[name] for name in ("label", "positive_label", "negative_label", "pending_label")}
DECISIONS = {"decision": "decision", "positive_decision": "approved", "protected": ["sex"], **STATUSES}


@pytest.fixture
def job(sqlite_client):
    return job_on_the_book(sqlite_client)


@pytest.fixture
def service(sqlite_client):
    with Client(str(sqlite_client.base_url)) as connected:
        yield connected


def flags(options):
    return [each for name, value in options.items() for each in (flag(name), str(value).strip("[']"))]


def test_a_job_keeps_its_dates_and_its_stored_spec_runs_again(sqlite_client, service, job):
    assert SPEC.items() <= job["spec"].items()
    report = service.report(job["id"])
    assert (report.book.as_of, report.book.horizon, report.bad_rate.most_odds) == (SPEC["as_of"], 24, 5)
    key = {"Idempotency-Key": "the book again"}
    again = finish(sqlite_client, sqlite_client.post("/jobs", json=job["spec"], headers=key).json())
    assert service.report(again["id"]).bad_rate == report.bad_rate
    assert sqlite_client.post("/jobs", json=job["spec"], headers=key).json()["id"] == again["id"]
    other_day = sqlite_client.post("/jobs", json=job["spec"] | {"as_of": "2026-01-06"}, headers=key)
    assert other_day.json()["code"] == "idempotency_key_reused"


@pytest.mark.parametrize(
    ("changes", "code", "field"),
    [
        (dict.fromkeys(DATES), "open_loans", "time"),
        ({"horizon": 60}, "invalid_horizon", "horizon"),
        ({"as_of": "2025-06-30"}, "invalid_date", "time"),
        ({"as_of": "31/12/2025"}, "invalid_spec", "as_of"),
    ],
)
def test_a_book_that_will_not_do_is_refused_at_submission(sqlite_client, job, changes, code, field):
    problem = sqlite_client.post("/jobs", json=job["spec"] | changes).json()
    assert (problem["status"], problem["code"], problem["errors"][0]["field"]) == (422, code, field)


def test_open_loans_may_be_taken_to_end_like_the_others_and_a_comparison_says_so(sqlite_client, job):
    spec = SPEC | dict.fromkeys(DATES) | {"open_loans": "like_ended"}
    files = form(spec, train=ROWS.drop("applied_on", "ended_on"))
    other = finish(sqlite_client, sqlite_client.post("/jobs", files=files).json())
    page = sqlite_client.get(f"/jobs/{other['id']}/report.html").text
    assert "taken to end like the others" in text(part(page, "verdict"))
    compared = text(sqlite_client.get(f"/views/jobs/{job['id']}/{other['id']}").text)
    assert "These jobs differ in their horizon" in compared
    assert "A loan is bad if it goes bad within 24 months at any age" in compared


def test_a_search_takes_the_book_and_the_client_a_date(sqlite_client, service):
    tried = {"learners": ["logistic"], "limits": [0.05], "drop_features": 0}
    ends = pl.col("ended_on").fill_null(date(9999, 12, 31))
    found = service.wait_for_search(service.search(ROWS.with_columns(ends), **SPEC | {"as_of": DAY}, search=tried))
    assert DATES.items() <= found.spec.items()
    assert service.report(found.candidates[1].job_id).book.as_of == SPEC["as_of"]
    assert "within 24 months" in found.summary
    assert "Bad rate within 24 months" in part(
        sqlite_client.get(f"/searches/{found.id}/report.html").text, "candidates"
    )


def test_both_audits_take_the_dates_at_once_and_on_a_worker(sqlite_client, service, job):
    dataset, asked = upload(sqlite_client, souring()), DATES | {"horizon": 12, "pending_label": "Running"}
    for path, options in [(f"/models/{job['model_id']}/audits", asked), ("/audits", DECISIONS | asked)]:
        body, headers = {"dataset": dataset, **options}, {"Prefer": "respond-async", "Idempotency-Key": path + dataset}
        queued = finish(sqlite_client, sqlite_client.post(path, json=body, headers=headers).json())
        assert sqlite_client.post(path, json=body, headers=headers).json()["id"] == queued["id"]
        audit, at_once = sqlite_client.get(f"/audits/{queued['audit_id']}").json(), sqlite_client.post(path, json=body)
        assert audit == at_once.json() | {name: audit[name] for name in ("id", "created_at")}
        assert (audit["spec"], audit["horizon"]) == (options, 12)

    # No horizon is given here, so the page must say which was chosen.
    chosen = service.audit_decisions(ROWS, **DECISIONS, time="applied_on", ended="ended_on", as_of=DAY)
    assert "within 36 months" in part(sqlite_client.get(f"/audits/{chosen.id}/report.html").text, "outcomes")


def test_a_models_audit_sorts_new_statuses_and_shows_worse_loans_first(sqlite_client, service, job):
    words = {"Paid off": "Settled", "Charged off": "Lost"}
    rows = souring().with_columns(pl.col("status").replace(words))
    lists = {"positive_label": "Settled", "negative_label": ["Lost"], "pending_label": "Running"}
    audit = service.audit(job["model_id"], rows, as_of=DAY, **lists)
    test = audit.backtest
    assert (test.status, test.as_of, test.observed_bad) == ("worse", SPEC["as_of"], (rows["status"] == "Lost").sum())
    assert {"reference": {"sex": "male"}, "ended": "ended_on", "horizon": 24}.items() <= audit.inherited.items()
    page = sqlite_client.get(f"/audits/{audit.id}/report.html").text
    assert all(words in answer(page, "loans") for words in ("Worse than expected", test.summary))
    shown = text(part(page, "backtest"))
    assert all(f"{each.loans:,} {each.observed_bad:,.0f} {each.expected_bad:,.0f}" in shown for each in test.bands)
    assert "female Worse than expected" in shown
    assert sqlite_client.get(f"/models/{job['model_id']}").json()["last_audit"]["backtest"] == "worse"

    service.audit(job["model_id"], rows.drop("status"))
    record = sqlite_client.get(f"/views/models/{job['model_id']}").text
    assert test.summary in text(record.partition('id="verdict"')[0])
    assert "Worse than expected" in record.partition('id="history"')[2]


def test_an_audits_page_knows_of_the_weights_that_it_took_from_the_model(sqlite_client, service):
    rows = ROWS.with_columns(stands_for=1 + pl.int_range(pl.len()) % 2)
    audit = service.audit(service.wait(service.train(rows, **SPEC, weight="stands_for")), rows)
    assert "use the sampling weights" in sqlite_client.get(f"/audits/{audit.id}/report.html").text


def test_the_commands_take_the_same_as_flags(run, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    ROWS.write_csv("book.csv")
    souring().write_csv("young.csv")
    printed = run("train", "book.csv", *flags(SPEC), "--open-loans", "project", "--out", "book.fairshift").words
    assert "Bad rate within 24 months " in printed
    printed = run("audit", "book.fairshift", "young.csv", "--pending-label", "Running", "--as-of", SPEC["as_of"]).words
    assert "How are the loans doing? More loans have gone bad than expected" in printed
    assert f"loans, as of {SPEC['as_of']}" in printed
    assert json.loads(run("audit", "book.csv", *flags(DECISIONS | DATES), "--json").out)["horizon"] == 24
