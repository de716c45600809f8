"""A lender's file, with a hard cut-off, a status column and a lottery, through HTTP and the command line."""

import io
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from fairshift.synthetic import loan_applicants
from tests.service.helpers import finish, form, upload

SPEC = {
    "label": "status",
    "protected": ["sex"],
    "unlabelled": "unselected",
    "positive_label": ["Paid", "Paid early"],
    "negative_label": ["Written off", "Default"],
    "pending_label": "Current",
    "incumbent": "decision",
    "random_approval": "by_lot",
}


@pytest.fixture(scope="module")
def book():
    everyone, rng = loan_applicants(3_000).test, np.random.default_rng(0)
    old = (everyone["income"] > everyone["income"].median()).to_numpy()
    by_lot, either = ~old & (rng.random(3_000) < 0.2), rng.integers(2, size=3_000)
    ended = np.where(
        everyone["repaid"] == "yes", *(np.array(SPEC[f"{s}_label"])[either] for s in ("positive", "negative"))
    )
    status = pl.Series(np.where(old & (rng.random(3_000) < 0.1), "Current", ended))
    return everyone.drop("repaid").with_columns(
        status=pl.when(pl.Series(old | by_lot)).then(status),
        decision=pl.Series(np.where(old, "accept", "refer")),
        by_lot=pl.Series(by_lot * 1),
    )


@pytest.fixture(scope="module")
def job(sqlite_client, book):
    return finish(sqlite_client, sqlite_client.post("/jobs", files=form(SPEC, train=book)).json())


def test_the_report_counts_what_the_model_decides(sqlite_client, book, job):
    report = sqlite_client.get(f"/jobs/{job['id']}/report").json()
    answers = pl.read_csv(sqlite_client.post(f"/predict?model_id={job['model_id']}", content=book.write_csv()).content)
    assert set(answers["prediction"]) == {"Paid", "Written off"}
    swapped_in = (answers["prediction"] == "Paid") & (book["decision"] == "refer")
    assert report["swap_set"]["swapped_in"]["rows"] == swapped_in.sum()
    assert report["bad_rate"]["basis"] == "random_approvals"
    assert report["data"]["pending_rows"] == (book["status"] == "Current").sum()
    assert not {"decision", "by_lot"} & set(report["data"]["features"])


def test_an_audit_measures_the_loans_that_have_ended(sqlite_client, book, job):
    audit = sqlite_client.post(
        f"/models/{job['model_id']}/audits", json={"dataset": upload(sqlite_client, book)}
    ).json()
    assert audit["with_outcomes"]["rows"] == (book["status"] != "Current").sum()
    assert audit["metrics"]["auc"] is None
    assert audit["with_outcomes"]["auc"] > 0.6


def test_chances_of_approval_reach_a_job_its_audit_and_their_pages(sqlite_client, book):
    chances = book.drop("by_lot").with_columns(chance=pl.when(pl.col("decision") == "accept").then(1).otherwise(0.2))
    spec = SPEC | {"random_approval": None, "approval_chance": "chance"}
    own = finish(sqlite_client, sqlite_client.post("/jobs", files=form(spec, train=chances)).json())
    assert "Going by the random approvals" in sqlite_client.get(f"/jobs/{own['id']}/report.html").text
    route = f"/models/{own['model_id']}/audits"
    audit = sqlite_client.post(route, json={"dataset": upload(sqlite_client, chances)}).json()
    assert audit["bad_rate"]["low"] < audit["bad_rate"]["estimate"] < audit["bad_rate"]["high"]
    assert "Bad rate of all approvals" in sqlite_client.get(f"/audits/{audit['id']}/report.html").text
    wrong = upload(sqlite_client, chances.with_columns(pl.col("chance") * 100))
    reply = sqlite_client.post(route, json={"dataset": wrong})
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, "approval_chance")


def test_options_that_do_not_fit_are_refused_before_training(sqlite_client, book):
    for change, field in (({"declined_odds": 2}, "declined_odds"), ({"pending_label": None}, "label")):
        reply = sqlite_client.post("/jobs", files=form(SPEC | change, train=book))
        assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, field)


def test_the_command_line_gives_the_same_report_and_marks_odd_rows(sqlite_client, book, job, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "fairshift_service", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout

    book.write_csv(tmp_path / "book.csv")
    book.head(2).with_columns(age=pl.Series([40, 410])).write_csv(tmp_path / "new.csv")
    lists = {name: [value] if isinstance(value, str) else value for name, value in SPEC.items()}
    flags = [f"--{name.replace('_', '-')}={value}" for name, values in lists.items() for value in values]
    (tmp_path / "spec.json").write_text('{"pending_label": ["Current"]}')  # a list of one agrees with its flag
    own = json.loads(run("train", "book.csv", *flags, "--spec=spec.json", "--json", "--no-report", "--out=model"))
    served = sqlite_client.get(f"/jobs/{job['id']}/report").json()
    for part in ("verdict", "bad_rate", "swap_set", "incumbent", "against_incumbent"):
        assert own[part] == served[part]
    answers = pl.read_csv(io.BytesIO(run("predict", "model", "new.csv")))
    assert answers["row_warnings"].to_list() == [None, "out_of_range: age"]
