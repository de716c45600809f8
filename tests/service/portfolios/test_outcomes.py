"""Extracts as they come: late, repeated, out of order, partial or wrong."""

from itertools import permutations

import pytest

from tests.service.api.support import problem
from tests.service.portfolios.lending import SHADOW, as_records, decide, later, new_portfolio, report, send

RECORD = as_records(later()[0])[0]
OPEN, BAD = {"status": "Current"}, {"status": "Charged off", "ended_on": "2026-03-10"}


def portfolio(client, model_id):
    """The applicants 00123 and 1 to 5 are approved, and 9 is declined."""
    path = new_portfolio(client, model_id, **SHADOW)
    ids = {"00123": "approved", "9": "declined"} | dict.fromkeys("12345", "approved")
    decide(client, path, [RECORD | {"id": key, "decision": decision} for key, decision in ids.items()])
    return path


def outcome(client, path, applicant):
    return client.get(f"{path}/decisions/{applicant}").json()["outcome"]


def test_each_row_has_a_stated_result(client, model_id):
    path = portfolio(client, model_id)
    rows = [{"id": 123, **BAD}, {"id": "1", **OPEN}, {"id": "01", **OPEN}, {"id": "9", **OPEN}, {"id": "77", **OPEN}]
    counts = send(client, path, rows, "2026-03-31")
    assert [counts[name] for name in ("rows", "updated", "repeated", "unknown")] == [5, 3, 1, 1]
    assert (counts["unknown_ids"], counts["declined_with_outcome_ids"]) == (["77"], ["9"])
    assert send(client, path, rows, "2026-03-31")["unchanged"] == 3
    assert send(client, path, [{"id": "123", **OPEN}], "2026-02-28")["superseded"] == 1
    assert outcome(client, path, "00123") == {
        "status": "bad",
        "as_of": "2026-03-31",
        "ended": "2026-03-10",
        "decision": None,
    }
    assert report(client, path)["backtest"]["observed_bad"] == 1

    assert send(client, path, [{"id": "123", **OPEN}], "2026-06-30")["corrected_ids"] == ["123"]
    assert outcome(client, path, "1")["as_of"] == "2026-03-31"
    found = report(client, path)
    assert (found["as_of"], found["backtest"]["observed_bad"]) == ("2026-06-30", 0)
    assert found["overrides"][0]["approved_instead"] == 1
    assert {each["code"] for each in found["warnings"]} >= {"outcomes_stale", "outcomes_missing"}


def test_the_order_of_extracts_does_not_matter(api, api_model):
    extracts = [
        ([{"id": "9", "decision": "approve"}, {"id": "2", "decision": "not taken up"}], "2026-01-31"),
        ([{"id": "9", **OPEN}, {"id": "1", **OPEN}, {"id": "3", "decision": "Declined"}], "2026-02-28"),
        ([{"id": "9", **BAD}, {"id": "4", "status": None}], "2026-03-31"),
    ]
    ends = []
    for order in permutations(extracts):
        path = portfolio(api, api_model)
        for each in order:
            send(api, path, *each)
        ends.append([outcome(api, path, applicant) for applicant in "12349"])
    assert all(each == ends[0] for each in ends)
    facts = [(each["status"], each["decision"]) for each in ends[0]]
    assert facts == [
        ("open", None),
        (None, "not_taken_up"),
        (None, "decline"),
        (None, "not_taken_up"),
        ("bad", "approve"),
    ]
    found = report(api, path)
    assert (found["backtest"]["loans"], found["approval_rate"]) == (4, pytest.approx(6 / 7))


def test_a_file_as_a_spreadsheet_saves_it(api, api_model):
    path = portfolio(api, api_model)
    file = "ID;Status;Ended On;Balance\r\n123;charged off;25.03.2026;1.200,50\r\n1;Late;31.12.9999;0\r\n".encode(
        "utf-16"
    )
    problem(api.post(f"{path}/outcomes", content=file), 422, "missing_as_of")
    refusal = problem(api.post(f"{path}/outcomes?as_of=2026-03-31", content=file), 422, "invalid_label")
    assert refusal["errors"][0]["row"] == 2
    assert outcome(api, path, "123") is None
    assert api.post(f"{path}/outcomes?as_of=2026-03-31&pending_label=Late", content=file).json()["updated"] == 2
    assert (outcome(api, path, "123")["ended"], outcome(api, path, "1")["status"]) == ("2026-03-25", "open")


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ({"id": "1", **BAD}, "repeated_id"),
        ({"id": None, **OPEN}, "invalid_id"),
        ({"id": "2", "status": "Charged off"}, "invalid_outcome"),
        ({"id": "2", **BAD, **OPEN}, "invalid_outcome"),
        ({"id": "2", **BAD, "ended_on": "2026-04-01"}, "invalid_outcome"),
        ({"id": "2", **BAD, "ended_on": "2025-03-10"}, "invalid_outcome"),
        ({"id": "2", **BAD, "ended_on": "03/02/2026"}, "ambiguous_date"),
    ],
)
def test_a_wrong_row_is_named_and_nothing_is_stored(api, api_model, row, code):
    path = portfolio(api, api_model)
    reply = api.post(f"{path}/outcomes", json={"as_of": "2026-03-31", "records": [{"id": "1", **OPEN}, row]})
    assert problem(reply, 422, code)["errors"][0]["row"] == 2
    assert outcome(api, path, "1") is None


def test_an_extract_needs_outcomes_and_a_likely_day(api, api_model):
    path = new_portfolio(api, api_model)
    for body, code in (
        ({"as_of": "2026-03-31", "records": [{"id": "1", "state": "Current"}]}, "unknown_column"),
        ({"as_of": "2026-03-31", "records": [{"id": "1", "decision": "maybe"}]}, "invalid_decision"),
        ({"as_of": "2162-03-31", "records": [{"id": "1", **OPEN}]}, "invalid_outcome"),
    ):
        problem(api.post(f"{path}/outcomes", json=body), 422, code)


def test_a_decision_alone_erases_no_status_and_a_withdrawal_is_no_loan(api, api_model):
    path = portfolio(api, api_model)
    send(api, path, [{"id": "1", **BAD}], "2026-03-31")
    decisions = {"1": "declined", "2": "Withdrawn", "9": "withdrawn"}
    send(api, path, [{"id": key, "decision": value} for key, value in decisions.items()], "2026-04-30")
    assert outcome(api, path, "1")["status"] == "bad"
    assert (outcome(api, path, "2")["decision"], outcome(api, path, "9")) == ("not_taken_up", None)
    problem(api.post(f"{path}/datasets"), 409, "no_outcomes")


def test_a_loan_cannot_end_before_the_day_on_which_its_undated_record_came(api, api_model):
    path = new_portfolio(api, api_model)
    decide(api, path, [RECORD | {"id": "1", "applied_on": None}])
    body = {"as_of": "2021-03-31", "records": [{"id": "1", **BAD, "ended_on": "2021-03-10"}]}
    problem(api.post(f"{path}/outcomes", json=body), 422, "invalid_outcome")
