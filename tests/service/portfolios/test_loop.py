"""From decisions to a report, a trial's answer and the next model."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fairshift import audit_model
from fairshift.spec import Spec
from fairshift.synthetic import running_book
from fairshift.training.fit import fit_tables
from fairshift_service.portfolios.reports import refresh_reports
from tests.service import gated
from tests.service.api.support import problem
from tests.service.deployments import until
from tests.service.helpers import applicants, finish, ids, submit
from tests.service.portfolios.lending import (
    BOOK,
    SHADOW,
    SPEC,
    decide,
    extract,
    fix_the_lot,
    later,
    model,
    new_portfolio,
    report,
    send,
    stored_model,
)


def holds(rate, truth):
    return rate["low"] <= truth <= rate["high"]


def test_a_trial_closes_in_on_the_truth_and_the_next_model_learns_from_it(shared, client, model_id):
    (rows, fates), others = later(9_000, months=9), running_book(60_000, seed=2)
    bad = others.fates["bad"].to_numpy()
    truth = bad[np.array(model().score(others.applications).scores) > 0.5].mean()
    old = bad[others.applications["decision"] == "approved"].mean()
    path = new_portfolio(client, model_id, **SHADOW, trial={"chance": 0.5, "max_loans": 10_000})
    fix_the_lot(shared, path)
    decided = client.post(f"{path}/decisions", content=rows.write_csv()).raise_for_status().json()["decisions"]
    looks = []
    for months in 9, 16, 34:
        send(client, path, *extract(rows, fates, decided, months))
        looks.append(trial := report(client, path)["trial"])
        assert holds(trial["bad_rate"], truth)
        assert holds(trial["incumbent_bad_rate"], old)
        assert holds(trial["difference"], truth - old)
        assert trial["projected"] == (months < 34)
    widths = [each["bad_rate"]["high"] - each["bad_rate"]["low"] for each in looks]
    assert widths[0] > widths[1] > widths[2]
    assert widths[2] < 0.06

    found = report(client, path)
    lot = rows.hstack(fates).filter(pl.Series([each["by"] == "trial" for each in decided]))
    assert trial["loans"] == len(lot)
    assert trial["bad_loans"] == pytest.approx(lot["bad"].sum(), abs=2)  # an end is rounded up to its day
    assert trial["expected_loss"] == pytest.approx(client.get(path).json()["trial_state"]["expected_loss"])
    # Looking back gives what was reported then.
    assert found["months"][15]["trial"]["bad_rate"] == pytest.approx(looks[1]["bad_rate"])
    assert sum(month["decisions"] for month in found["months"]) == found["decisions"] == len(rows)
    assert found["approval_rate"] == pytest.approx(np.mean([each["action"] == "approve" for each in decided]))
    assert found["verdict"]["status"] == "not_met" != found["shadow"]["verdict"]["status"]
    assert (found["alarms"], found["backtest"]["status"]) == ([], "as_expected")

    made = client.post(f"{path}/datasets").raise_for_status().json()
    assert (made["rows"], made["warnings"]) == (len(rows), [])
    job = finish(client, submit(client, **made["spec"], train=made["id"]))
    assert client.get(f"/jobs/{job['id']}/report").json()["bad_rate"]["basis"] == "random_approvals"
    new, known = (client.get(f"/models/{each}").json()["inputs"] for each in (job["model_id"], model_id))
    assert [(each["name"], each["type"]) for each in new] == [(each["name"], each["type"]) for each in known]


def test_a_young_book_trains_at_a_shorter_horizon_and_without_stale_statuses(api, api_model):
    rows, fates = later(5_000, months=10)
    rows = rows.with_columns(sex=pl.when(pl.int_range(pl.len()) < 60).then(pl.col("id")).otherwise("sex"))
    path = new_portfolio(api, api_model)
    problem(api.post(f"{path}/datasets"), 409, "no_outcomes")
    decided = decide(api, path, rows.drop("old_score", "decision").with_columns(rows["old_score"].cast(pl.String)))
    whole, as_of = extract(rows, fates, decided, 9)
    send(api, path, whole, as_of)
    latest, day = extract(rows, fates, decided, 12)
    send(api, path, latest.filter(pl.col("status") != "Current"), day)  # only the loans that have ended
    made = api.post(f"{path}/datasets").raise_for_status().json()
    assert (made["spec"]["as_of"], made["spec"]["horizon"]) == (str(as_of), 6)
    assert [each["code"] for each in made["warnings"]] == ["applicants_left_out", "stray_groups", "shorter_horizon"]
    job = finish(api, submit(api, **made["spec"], train=made["id"]))
    book = api.get(f"/jobs/{job['id']}/report").json()["book"]
    assert (book["loans"], book["open"]) == (len(whole), (whole["status"] == "Current").sum())
    found = report(api, path)
    assert (found["alarms"], [each["group"] for each in found["comparisons"]]) == ([], ["female"])


def test_a_verdict_claims_no_more_than_an_audit_of_the_same_rows(api, api_model):
    rows = later(30_000, seed=3)[0]
    rare = pl.when(pl.int_range(pl.len()) < 3).then(pl.lit("other")).otherwise("sex")
    cases = {None: rows, "like_training": rows.filter(decision="approved"), "stray_groups": rows.with_columns(sex=rare)}
    for doubt, sent in cases.items():
        path = new_portfolio(api, api_model, **SHADOW)
        api.post(f"{path}/decisions", content=sent.write_csv()).raise_for_status()
        found, audit = report(api, path), audit_model(model(), sent)
        assert found["shadow"]["verdict"]["status"] == audit.verdict.status == ("inconclusive" if doubt else "met")
        assert [each["code"] for each in found["warnings"]] == ([doubt] if doubt else [])


def test_statuses_and_decisions_that_mean_no_loan_keep_their_meaning(sqlite_shared, api):
    marked = pl.when(pl.int_range(pl.len()) % 9 == 0, decision="declined").then(pl.lit("lapsed")).otherwise("decision")
    book = BOOK.applications.with_columns(pl.col("status").fill_null("Declined"), decision=marked)
    fitted = fit_tables(Spec.parse(SPEC | {"unselected_label": "Declined", "pending_decision": "lapsed"}), book).model
    path = new_portfolio(api, stored_model(sqlite_shared, fitted), **SHADOW, trial={"chance": 0.9, "max_loans": 999})
    rows, fates = later()
    rows = rows.with_columns(decision=marked)
    decided = decide(api, path, rows)
    assert [each["action"] == "refer" for each in decided] == (rows["decision"] == "lapsed").to_list()
    loans, as_of = extract(rows, fates, decided, 6)
    others = rows.join(loans, on="id", how="anti").select("id", status=pl.lit("Declined"))
    unused = loans.head(7).select("id", status=pl.lit("Not drawn"))
    sent = pl.concat([loans[7:], others, unused], how="diagonal")
    assert send(api, path, sent, as_of, unselected_label="Not drawn")["declined_with_outcome"] == 0
    assert report(api, path)["backtest"]["loans"] == len(loans) - 7


def test_a_model_without_dates_runs_and_is_retrained(sqlite_shared, api):
    rows = applicants(3_000, seed=3).test.with_row_index("id")
    path = new_portfolio(api, gated.stored(sqlite_shared, "fair"), trial={"chance": 0.3, "max_loans": 999}, refer_on=[])
    fix_the_lot(sqlite_shared, path)
    approved = pl.Series([each["action"] == "approve" for each in decide(api, path, rows.drop("repaid"))])
    rate = (before := report(api, path))["trial"]["bad_rate"]
    assert (rate["low"], rate["high"], before["backtest"]) == (0, 1, None)
    assert 0.1 < rate["estimate"] < 0.5
    day = np.datetime64(before["as_of"]).item() - timedelta(400)  # old applications, which were dated today
    send(api, path, rows.filter(approved)["id", "repaid"], day)
    trial = report(api, path)["trial"]
    assert not trial["projected"]
    assert trial["lot_bad_rate"]["low"] > trial["bad_rate"]["high"]
    made = api.post(f"{path}/datasets").raise_for_status().json()
    finish(api, submit(api, **made["spec"], train=made["id"]))


def test_alarms_open_show_as_metrics_and_close(api, api_model):
    def sounding():
        [family] = [
            each for each in text_string_to_metric_families(api.get("/metrics").text) if each.name.endswith("_alarm")
        ]
        return {
            each.labels["code"] for each in family.samples if each.value and path.endswith(each.labels["portfolio"])
        }

    (rows, fates), path = later(8_000, months=4), new_portfolio(api, api_model, refer_on=[])
    is_hit = (pl.col("applied_on").dt.month() > 2) & (pl.col("sex") == "female")
    rows = rows.with_columns(
        pl.when(is_hit).then(pl.col("old_score", "income") * 0.6).otherwise(pl.col("old_score", "income"))
    )
    fates = fates.with_columns(pl.col("ever_bad") | (pl.col("months") < 12))
    send(api, path, *extract(rows, fates, decide(api, path, rows), 5))
    alarms = {each["code"]: each for each in report(api, path)["alarms"]}
    assert sounding() == set(alarms) == {"bad_loans", "input_drift", "fairness_gap"}
    assert alarms["input_drift"]["since"] == alarms["fairness_gap"]["since"] == "2026-03-01"
    assert "sex=female" in alarms["fairness_gap"]["message"]
    assert api.get(path).json()["alarms"] == list(alarms.values())

    usual = later(1_000, seed=4)[0].with_columns(pl.col("id") + "b", pl.col("applied_on").dt.offset_by("2y"))
    decide(api, path, usual.head(2))  # as with a mistyped year
    assert len(report(api, path)["alarms"]) == 3
    decide(api, path, usual)
    assert [each["code"] for each in report(api, path)["alarms"]] == ["bad_loans"]
    assert sounding() == {"bad_loans"}


def test_a_report_is_a_workers_and_is_kept_until_something_changes(sqlite_shared, api, api_model):
    def job_id():
        return sqlite_shared.scalar("SELECT job_id FROM portfolios WHERE name = :name", name=path.rpartition("/")[2])

    rows, path = later()[0], new_portfolio(api, api_model)
    refresh_reports(sqlite_shared.database)
    until(lambda: api.get(path).json()["reported_at"], "the report that nobody asked for")
    assert report(api, path)["decisions"] == 0
    problem(api.get(f"{path}/plan?width=0.05"), 409, "no_plan")
    decide(api, path, rows.drop("sex"))
    found, first = report(api, path), job_id()
    assert (found["verdict"], [each["code"] for each in found["warnings"]]) == (None, ["no_groups"])
    decide(api, path, rows.drop("sex"))
    assert (report(api, path), job_id()) == (found, first)
    assert first not in ids(api, "/jobs")
    plan = api.get(f"{path}/plan?width=0.05&chance=0.1").raise_for_status().json()
    assert plan["applicants_per_month"] == pytest.approx(len(rows), rel=0.1)
    assert (plan["among"], plan["months_to_answer"]) == ("declined", plan["months"] + 24)
    assert plan["expected_loss"] > 0
