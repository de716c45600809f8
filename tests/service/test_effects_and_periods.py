"""Effects, gap shares and figures by period, through HTTP."""

import numpy as np
import polars as pl
import pytest

from tests.core.effects.test_effects import SPEC, applicants
from tests.service.helpers import finish, form, upload

DATED = SPEC | {"time": "Applied"}


def book(year, rows=2_000):
    """Dates as a European export writes them."""
    rng = np.random.default_rng(year)
    days, months = rng.integers(1, 29, rows), rng.integers(1, 13, rows)
    dates = [f"{day:02}/{month:02}/{year}" for day, month in zip(days, months, strict=True)]
    return applicants(rows, seed=year).with_columns(applied=pl.Series(dates))


def report_of(client, spec, **frames):
    job = finish(client, client.post("/jobs", files=form(spec, **frames)).json())
    return client.get(f"/jobs/{job['id']}/report").json()


def warned(result, code):
    return {warning["column"] for warning in result["warnings"] if warning["code"] == code}


@pytest.fixture(scope="module")
def held(sqlite_client):
    return report_of(sqlite_client, DATED | {"monotone": "auto", "learner": "mlp"}, train=book(2024), test=book(2025))


def test_a_report_names_what_was_turned_round_and_what_should_be_no_input(sqlite_client):
    joint = pl.int_range(pl.len()) % 5 < 2
    rows = book(2024).with_columns(
        race=pl.when(joint).then(pl.lit("Joint")).otherwise("race"),
        code=1 + (pl.col("race") == "B"),
        applicant_age=20 + pl.int_range(pl.len()) % 49,
    )
    report = report_of(sqlite_client, SPEC | {"allow_inputs": ["code"]}, train=rows)
    named = [warned(report, code) for code in ("protected_proxy", "protected_input", "date_input")]
    assert named == [{"code"}, {"applicant_age"}, {"applied"}]
    report = report_of(sqlite_client, SPEC | {"monotone": {}}, train=book(2024).drop("applied"))
    turned = [each for each in report["effects"] if each["reversed"]]
    assert {each["name"] for each in turned} == warned(report, "direction_reversed") != set()
    assert all(each["effect"] * each["plain_effect"] < 0 for each in turned)
    assert report["gap_sources"][0]["inputs"][0]["name"] == "score"


def test_with_auto_every_number_is_held(held):
    assert warned(held, "direction_reversed") == set()
    assert [each["name"] for each in held["effects"] if not each["held"]] == []
    assert [each["name"] for each in held["effects"] if not each["direction"]] == ["noise"]


def test_a_report_and_an_audit_of_the_same_later_rows_agree_month_by_month(sqlite_client, held):
    assert [each["name"] for each in held["timeline"]["periods"]] == [f"2024-{month:02}" for month in range(1, 13)]
    assert held["timeline"]["holdout_from"].startswith("2024-10")
    dataset = upload(sqlite_client, book(2025))
    audit = sqlite_client.post(f"/models/{held['model_id']}/audits", json={"dataset": dataset}).json()
    for figure in ("name", "rows", "selection_rate", "disparity", "gini", "bad_rate", "score_psi"):
        audited, tested = (
            [each[figure] for each in line["periods"]] for line in (audit["timeline"], held["test_timeline"])
        )
        assert audited == pytest.approx(tested)
    assert audit["score_psi"] < 0.05
    assert not any(each["drifted"] for each in audit["drift"])


def test_a_column_that_holds_no_dates_is_refused_at_submission(sqlite_client):
    reply = sqlite_client.post("/jobs", files=form(SPEC | {"time": "guarantor"}, train=book(2024)))
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, "time")
