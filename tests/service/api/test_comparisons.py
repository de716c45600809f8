"""The reviewer's table as CSV."""

import csv
import io

import polars as pl
import pytest

from tests.service.api.support import copy_model, problem
from tests.service.helpers import applicants, upload

FORMULAS = {"north": "=1+1", "east": "@SUM(A1)", "south": "a;-2+3", "west": 'west, "upper"'}


def table(reply):
    assert reply.headers["content-type"] == "text/csv; charset=utf-8", reply.text
    assert reply.headers["content-disposition"].endswith('.comparisons.csv"')
    return list(csv.DictReader(io.StringIO(reply.text)))


def assert_same_figures(lines, comparisons):
    assert len(lines) == len(comparisons) > 0
    for line, pair in zip(lines, comparisons, strict=True):
        for name in ("rows", "selection_rate", "impact_ratio", "risk_difference", "p_value", "shortfall"):
            assert float(line[name]) == pair[name]
        assert [float(line[f"impact_ratio_{end}"]) for end in ("low", "high")] == pair["impact_ratio_interval"]
        assert line["status"] == pair["status"]


def test_a_job_and_its_model_give_the_reports_table(api, sqlite_shared, sqlite_trained):
    job = f"/jobs/{sqlite_trained['id']}"
    lines = table(api.get(f"{job}/comparisons.csv"))
    assert_same_figures(lines, api.get(f"{job}/report").json()["comparisons"])
    assert table(api.get(f"/models/{sqlite_trained['model_id']}/comparisons.csv")) == lines
    orphan = copy_model(sqlite_shared, sqlite_trained["model_id"])
    problem(api.get(f"/models/{orphan}/comparisons.csv"), 409, "no_report")
    problem(api.get("/audits/absent/comparisons.csv"), 404, "audit_not_found")


@pytest.mark.parametrize("kind", ["model", "decisions"])
def test_an_audits_table_holds_no_formula(api, model_id, kind):
    rows = applicants(seed=1).test.with_columns(pl.col("region").replace(FORMULAS).alias("+area"))
    asked = {"dataset": upload(api, rows), "protected": ["+area"], "reference": {"+area": "centre"}}
    if kind == "model":
        audit = api.post(f"/models/{model_id}/audits", json=asked).raise_for_status().json()
    else:
        audit = api.post("/audits", json=asked | {"decision": "repaid"}).raise_for_status().json()
    lines = table(api.get(f"/audits/{audit['id']}/comparisons.csv"))
    assert_same_figures(lines, audit["comparisons"])
    assert {line["group"] for line in lines} == {"'=1+1", "'@SUM(A1)", "a;'-2+3", 'west, "upper"'}
    assert {(line["column"], line["reference"]) for line in lines} == {("'+area", "centre")}
