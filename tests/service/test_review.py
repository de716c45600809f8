"""A fair-lending review through HTTP: inferred race beside recorded sex and age, on weighted rows."""

import numpy as np
import polars as pl
import pytest

from benchmarks import mortgages
from tests.service.helpers import finish, form, upload

RNG = np.random.default_rng(0)
DRAWN = mortgages.mortgages(9_000, seed=3, tiny_group=False)
INFERRED = mortgages.with_probabilities(DRAWN.applicants, "race", mortgages.RACES, 3.0, RNG).drop("race")
BOOK = mortgages.thinned(INFERRED, INFERRED["repaid"] == 1, 2, RNG)
REVIEW = {
    "protected": ["race", "sex", "age"],
    "combine": "separately",
    "reference": {"race": "White", "sex": "Male", "age": "<62"},
    "bands": {"age": [62]},
    "monitor": ["ethnicity"],
    "group_probabilities": {"race": {race: f"p_{race}" for race in mortgages.RACES}},
    "weight": "weight",
    "criterion": "impact_ratio",
}
SPEC = REVIEW | {"label": "repaid", "unlabelled": "unselected", "selection_rate": 0.6}


@pytest.fixture(scope="module")
def job(sqlite_client):
    return finish(sqlite_client, sqlite_client.post("/jobs", files=form(SPEC, train=BOOK)).json())


@pytest.fixture(scope="module")
def decided(sqlite_client, job):
    inputs = BOOK.select("income", "credit_score", "savings", "debt_to_income", "years_in_job")
    answers = pl.read_csv(
        sqlite_client.post(f"/predict?model_id={job['model_id']}", content=inputs.write_csv()).content
    )
    return BOOK.with_columns(approved=answers["prediction"])


def rates(result):
    return {(row["column"], row["group"]): row["selection_rate"] for row in result["comparisons"]}


def test_the_report_and_both_audits_count_what_the_model_decides(sqlite_client, job, decided):
    report, rows = sqlite_client.get(f"/jobs/{job['id']}/report").json(), upload(sqlite_client, decided)
    of_model = sqlite_client.post(f"/models/{job['model_id']}/audits", json={"dataset": rows}).json()
    of_decisions = sqlite_client.post("/audits", json=REVIEW | {"dataset": rows, "decision": "approved"}).json()
    women = decided.filter(sex="Female")
    assert rates(report)["sex", "Female"] == pytest.approx(np.average(women["approved"], weights=women["weight"]))
    assert rates(of_model) == pytest.approx(rates(report))
    assert rates(of_decisions) == pytest.approx(rates(report))
    assert {row["column"] for row in report["comparisons"] if not row["constrained"]} == {"ethnicity"}
    assert [each["verdict"]["status"] for each in (report, of_decisions)] == ["conditional"] * 2


def test_a_wrong_probability_is_refused_at_submission_by_its_row(sqlite_client):
    reply = sqlite_client.post("/jobs", files=form(SPEC, train=BOOK.with_columns(BOOK["p_Black"].scatter(2, 35.0))))
    assert (reply.status_code, reply.json()["code"], reply.json()["errors"][0]["row"]) == (
        422,
        "invalid_probabilities",
        3,
    )
