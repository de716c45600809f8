import polars as pl
import pytest

from fairshift import DecisionAuditSpec, audit_decisions, audit_model
from tests.service.api.support import copy_model, download, predict, problem
from tests.service.helpers import applicants, upload


def gap(frame, favourable):
    (group,) = applicants().spec["protected"]
    rates = frame.with_columns(yes=pl.Series(favourable)).group_by(group).agg(pl.mean("yes"))["yes"]
    return rates.max() - rates.min()


def test_audits_are_stored_listed_and_go_with_their_model(client, shared, trained):
    model_id, rows = copy_model(shared, trained["model_id"]), applicants(seed=1).test
    label = applicants().spec["label"]
    replies = [
        client.post(f"/models/{model_id}/audits", json={"dataset": upload(client, frame)})
        for frame in (rows, rows.drop(label))
    ]
    assert [reply.status_code for reply in replies] == [201, 201], replies[0].text
    labelled, unlabelled = (reply.json() for reply in replies)
    truth = gap(rows, [score > 0.5 for score in predict(client, model_id, rows)["scores"]])
    assert labelled["metrics"]["risk_difference"] == unlabelled["metrics"]["risk_difference"] == pytest.approx(truth)
    assert labelled["metrics"]["accuracy"] > 0.5
    assert unlabelled["metrics"]["accuracy"] is None
    assert max(column["psi"] for column in labelled["drift"]) < 0.1

    client.delete(f"/datasets/{labelled['dataset']}")
    assert client.get(f"/models/{model_id}/audits").json()["items"] == [unlabelled, labelled]
    assert client.get(replies[0].headers["location"]).json() == labelled
    assert client.delete(f"/audits/{unlabelled['id']}").status_code == 204
    assert client.get(f"/models/{model_id}/audits").json()["items"] == [labelled]
    client.delete(f"/models/{model_id}")
    problem(client.get(f"/audits/{labelled['id']}"), 404, "audit_not_found")


def test_a_population_on_which_the_model_became_unfair_is_not_met(api, model_id):
    rows, (group,) = applicants(seed=1).test, applicants().spec["protected"]
    scores = pl.Series(predict(api, model_id, rows)["scores"])
    shifted = rows.filter((rows[group] == rows[group][0]) | (scores < scores.median()))
    audit = api.post(f"/models/{model_id}/audits", json={"dataset": upload(api, shifted)}).json()
    assert audit["verdict"]["status"] == "not_met"


def test_a_model_from_elsewhere_is_audited_by_its_decisions(api):
    def audit(approved_women, **options):
        decisions = ["yes"] * approved_women + ["no"] * (4000 - approved_women) + ["yes", "no"] * 2000
        dataset = upload(api, pl.DataFrame({"sex": ["f"] * 4000 + ["m"] * 4000, "approved": decisions}))
        return api.post("/audits", json={"dataset": dataset, "decision": "approved", "protected": ["sex"], **options})

    unfair = audit(1200).json()
    assert (unfair["verdict"]["status"], unfair["model_id"], unfair["drift"]) == ("not_met", None, [])
    assert unfair["metrics"]["risk_difference"] == pytest.approx(0.2)
    assert api.get("/audits").json()["items"][0] == unfair
    assert audit(2000).json()["verdict"]["status"] == "met"
    assert audit(2000, is_population=False).json()["verdict"]["status"] != "met"
    assert "'approved'" in problem(audit(2000, decision="aproved"), 422, "unknown_column")["detail"]


def test_a_status_column_with_many_values_gives_the_bad_rate_of_the_loans_that_have_ended(api):
    statuses = ["paid"] * 50 + ["settled"] * 10 + ["late"] * 15 + ["lost"] * 5 + ["current"] * 8 + [None] * 112
    rows = pl.DataFrame({"status": statuses, "approved": [1] * 88 + [0] * 112, "sex": ["f", "m"] * 100})
    lists = {"positive_label": ["paid", "settled"], "negative_label": ["late", "lost"], "pending_label": "current"}
    spec = {"decision": "approved", "protected": ["sex"], "label": "status", **lists}
    audit = api.post("/audits", json={"dataset": upload(api, rows), **spec}).json()
    assert audit["spec"] == spec
    assert (audit["with_outcomes"]["rows"], audit["with_outcomes"]["bad_outcome_rate"]) == (80, pytest.approx(0.25))
    assert audit["metrics"]["bad_outcome_rate"] is None
    assert api.get(f"/audits/{audit['id']}").json() == audit


def test_an_audit_of_what_is_not_there_is_refused(api, model_id, rows):
    problem(api.post(f"/models/{model_id}/audits", json={"dataset": "none"}), 404, "dataset_not_found")
    dataset = upload(api, rows.drop(applicants().spec["protected"]))
    problem(api.post("/models/none/audits", json={"dataset": dataset}), 404, "model_not_found")
    problem(api.post(f"/models/{model_id}/audits", json={"dataset": dataset}), 422, "unknown_column")


def test_a_model_audit_takes_the_librarys_options(api, model_id):
    rows = dated(applicants(seed=1).test).with_columns(stands_for=1 + pl.int_range(pl.len()) % 3)
    options = {
        "protected": ["sex", "age"],
        "combine": "separately",
        "reference": {"age": "<62"},
        "bands": {"age": [62]},
        "monitor": ["region"],
        "criterion": "impact_ratio",
        "min_ratio": 0.7,
        "confidence": 0.9,
        "min_group_share": 0.01,
        "weight": "stands_for",
        "time": "applied",
        "is_population": False,
    }
    dataset = api.post("/datasets?name=spring", content=rows.write_csv()).json()["id"]
    audit = api.post(f"/models/{model_id}/audits", json={"dataset": dataset, **options}).json()
    assert audit["dataset_name"] == "spring"
    assert_same(audit, audit_model(download(api, model_id), rows, **options))
    assert audit["spec"] == options
    assert {each["column"] for each in audit["comparisons"]} == {"sex", "age", "region"}
    unread = api.post(f"/models/{model_id}/audits", json={"dataset": dataset, "min_ratio": 0.7})
    assert problem(unread, 422)["errors"][0]["field"] == "min_ratio"
    problem(api.post(f"/models/{model_id}/audits", json={"dataset": dataset, "tolerence": 0.1}), 422)


def test_a_decision_audit_takes_the_librarys_options(api):
    status = pl.Series(["approved", "declined", "approved", "withdrawn", None, "approved", "declined"] * 100)
    rows = dated(applicants(seed=1).test.head(len(status))).with_columns(status=status)
    options = {
        "decision": "status",
        "positive_decision": "approved",
        "negative_decision": "declined",
        "pending_decision": ["withdrawn"],
        "undecided": "drop",
        "protected": ["age"],
        "bands": {"age": [40]},
        "reference": {"age": "<40"},
        "time": "applied",
    }
    audit = api.post("/audits", json={"dataset": upload(api, rows), **options}).json()
    assert_same(audit, audit_decisions(rows, DecisionAuditSpec(**options)))
    assert audit["undecided_rows"] == 200


def dated(rows):
    return rows.with_columns(applied=pl.date(2024, 1 + pl.int_range(pl.len()) % 12, 1))


def assert_same(stored, audit):
    expected = audit.model_dump(mode="json")
    assert {name: stored[name] for name in expected} == expected
