"""What a portfolio answers, and that each answer is kept exactly once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import polars as pl
import pytest
from sqlalchemy import inspect, text

from tests.service import gated
from tests.service.api.support import KEY, new_key, predict, problem
from tests.service.deployments import until
from tests.service.outages import assert_unavailable
from tests.service.portfolios.lending import (
    SHADOW,
    as_records,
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

ROWS, FATES = later()
RECORDS = as_records(ROWS)
EVERYONE = {"chance": 1, "max_loans": 10_000}


def test_a_live_model_decides_as_it_scores_and_says_why(client, model_id):
    path = new_portfolio(client, model_id, refer_on=[])
    decided, scored = decide(client, path, ROWS), predict(client, model_id, ROWS, explain=True)
    assert [each["score"] for each in decided] == scored["scores"]
    assert [each["risk"] for each in decided] == scored["risks"]
    for each, rules, reasons in zip(decided, scored["rules"], scored["reasons"], strict=True):
        approved = each["score"] > 0.5
        assert (each["action"], each["approval_chance"]) == (("decline", 0), ("approve", 1))[approved]
        assert each["by"] == ("rule" if rules else "model")
        assert each["adverse_reasons"] == ([] if approved else reasons["adverse_reasons"])
    assert {each["by"] for each in decided} == {"rule", "model"}
    kept = client.get(f"{path}/decisions/A7").json()
    assert kept.items() >= decided[7].items()
    assert (kept["record"], kept["decided_on"]) == (RECORDS[7], RECORDS[7]["applied_on"])


def test_one_by_one_in_a_batch_and_as_a_file_the_answers_are_the_same(api, api_model):
    paths = [new_portfolio(api, api_model) for _ in range(3)]
    batch = decide(api, paths[0], RECORDS[:40])
    assert [decide(api, paths[1], [record])[0] for record in RECORDS[:40]] == batch
    saved = ROWS.head(40).rename(str.upper).write_csv(separator=";", decimal_comma=True)
    for path in paths[2], paths[0]:  # the second has them already, from JSON
        assert api.post(f"{path}/decisions", content=saved).raise_for_status().json()["decisions"] == batch
    assert api.get(paths[0]).json()["decisions"] == 40


def test_protected_columns_touch_no_decision(api, api_model):
    given, without = (decide(api, new_portfolio(api, api_model), rows) for rows in (ROWS, ROWS.drop("sex")))
    assert given == without


def test_in_shadow_the_old_decision_stands_without_the_models_reasons(api, api_model):
    path = new_portfolio(api, api_model, **SHADOW)
    decided = decide(api, path, ROWS)
    assert [each["action"] + "d" for each in decided] == ROWS["decision"].to_list()
    assert {(each["by"], len(each["adverse_reasons"])) for each in decided} == {("incumbent", 0)}
    swapped_out = next(each for each in decided if each["action"] == "approve" and each["score"] < 0.5)
    kept = api.get(f"{path}/decisions/{swapped_out['id']}").json()
    assert kept["model_action"] == "decline"
    assert kept["model_reasons"]
    others = {
        "Pending": "refer",
        "manual review": "refer",
        "Not approved": "decline",
        "unapproved": "decline",
        "D": "decline",
    }
    answers = decide(api, path, [RECORDS[0] | {"id": value, "decision": value} for value in others])
    assert {each["id"]: each["action"] for each in answers} == others
    for value in None, "accepted", "N/A", "aproved", "Approved with conditions":
        reply = api.post(f"{path}/decisions", json={"records": [RECORDS[0] | {"id": "y", "decision": value}]})
        assert problem(reply, 422, "invalid_decision")["errors"][0]["field"] == "decision"


def test_a_row_warning_refers_unless_a_rule_declines(api, api_model):
    odd = RECORDS[0] | {"region": "atlantis", "debt_ratio": 0.2}
    path = new_portfolio(api, api_model, trial=EVERYONE)
    referred, ruled = decide(api, path, [odd, odd | {"id": "b", "debt_ratio": 0.7}])
    assert (referred["action"], referred["approval_chance"]) == ("refer", 0)
    assert referred["row_warnings"] == [{"column": "region", "code": "unseen_category"}]
    assert (ruled["action"], ruled["by"], ruled["approval_chance"]) == ("decline", "rule", 0)
    assert decide(api, new_portfolio(api, api_model, refer_on=["out_of_range"]), [odd])[0]["action"] != "refer"


def test_a_retry_gets_the_stored_answer_and_another_record_is_refused(shared, client, model_id):
    path, record = new_portfolio(client, model_id), RECORDS[0] | {"id": "00123"}
    [first] = decide(client, path, [record])
    assert decide(client, path, [record | {"applied_on": "2026-01-01T00:00:00.000"}]) == [first]
    # The next model cannot even score it.
    other = {"id_column": "id", "model_id": gated.stored(shared, "confirmed"), "override": "A test."}
    client.put(path, json=other).raise_for_status()
    for spelling in "00123", 123, "123.0":
        assert decide(client, path, [dict(reversed((record | {"id": spelling}).items()))]) == [first]
    client.put(path, json={"id_column": "id", "model_id": model_id, "override": "A test."}).raise_for_status()
    for others in RECORDS[1:3], RECORDS[1:60]:
        reply = client.post(f"{path}/decisions", json={"records": [*others, record | {"income": 1}]})
        assert problem(reply, 409, "id_reused")["errors"][0]["row"] == len(others) + 1
        twice = [*others, others[0] | {"income": 1}]
        problem(client.post(f"{path}/decisions", json={"records": twice}), 409, "id_reused")
    assert client.get(path).json()["decisions"] == 1
    assert len(decide(client, path, [RECORDS[1], RECORDS[1]])) == 2
    assert client.get(path).json()["decisions"] == 2


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"id": None}, "invalid_id"),
        ({"id": 1e17}, "invalid_id"),
        ({"id": "x" * 201}, "invalid_id"),
        ({"income": "twelve"}, "invalid_number"),
        ({"applied_on": "2026-02-31"}, "invalid_date"),
        ({"applied_on": "9999-12-31"}, "invalid_date"),
    ],
)
def test_a_bad_record_is_named_and_nothing_is_stored(api, api_model, change, code):
    path = new_portfolio(api, api_model)
    refusal = problem(api.post(f"{path}/decisions", json={"records": [RECORDS[0], RECORDS[1] | change]}), 422, code)
    assert [(each["field"], each["row"]) for each in refusal["errors"]] == [(*change, 2)]
    assert api.get(path).json()["decisions"] == 0


@pytest.mark.parametrize("among", ["swap_ins", "declined"])
def test_a_lot_only_adds_approvals_at_its_chance(api, api_model, among):
    rows, _ = later(2_000)
    trial = {"chance": 0.3, "among": among, "max_loans": 10_000}
    paths = [new_portfolio(api, api_model, **SHADOW, trial=trial, refer_on=[]) for _ in range(2)]
    first, second = (rows.hstack(pl.DataFrame(decide(api, path, rows)).drop("id")) for path in paths)
    in_lot = (pl.col("decision") == "declined") & (pl.col("debt_ratio") < 0.6)
    in_lot &= (pl.col("score") > 0.5) | (among == "declined")
    lot, others = first.filter(in_lot), first.filter(~in_lot)
    assert (others["action"] + "d").equals(others["decision"])
    assert (others["approval_chance"] == (others["action"] == "approve")).all()
    assert set(lot["approval_chance"]) == {0.3}
    assert set(lot["action", "by"].rows()) == {("approve", "trial"), ("decline", "incumbent")}
    assert abs((lot["by"] == "trial").mean() - 0.3) < 5 * (0.3 * 0.7 / len(lot)) ** 0.5
    assert not first["by"].equals(second["by"])  # each portfolio has a key of its own


def test_a_trial_pauses_stops_and_starts_again_with_a_new_model(sqlite_shared, api, api_model):
    def lot_loans(rows, **changes):
        api.put(path, json={"id_column": "id", "model_id": api_model, **changes}).raise_for_status()
        return sum(each["by"] == "trial" for each in decide(api, path, rows))

    path, trial = new_portfolio(api, api_model), {"chance": 1, "max_loans": 7, "margin": 0.2}
    assert lot_loans(RECORDS[:60], trial=trial | {"paused": True}) == 0
    assert lot_loans(RECORDS[60:120], trial=trial) == 7
    assert api.get(path).json()["trial_state"] | {"expected_loss": 0} == {
        "state": "stopped",
        "loans": 7,
        "expected_loss": 0,
    }
    assert lot_loans(RECORDS[120:180], trial=trial | {"max_loans": 9}) == 2
    assert lot_loans(RECORDS[180:240], trial=trial | {"margin": 0}, model_id=stored_model(sqlite_shared)) == 7
    found = report(api, path)
    assert found["trial"]["loans"] == 7
    assert [(each["model_id"], each["loans"], each["margin"]) for each in found["earlier_trials"]] == [
        (api_model, 9, 0.2)
    ]
    api.delete(path).raise_for_status()
    api.delete(f"/models/{found['model_id']}").raise_for_status()
    api.put(path, json={"id_column": "id", "model_id": api_model}).raise_for_status()
    assert decide(api, path, RECORDS[200:201])[0]["model_id"] == api_model


def test_two_processes_give_one_answer_and_keep_one_budget(deployment):
    clients = [server.client for server in (deployment.serve(workers=0), deployment.serve(workers=0))]
    path = new_portfolio(clients[0], stored_model(deployment), trial={"chance": 0.5, "budget": 60_000})
    fix_the_lot(deployment, path)
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda at: decide(clients[at % 2], path, [RECORDS[at // 2]])[0], range(600)))
    assert answers[::2] == answers[1::2]
    losses = [
        each["risk"] * RECORDS[at]["loan_amount"] / 2 for at, each in enumerate(answers[::2]) if each["by"] == "trial"
    ]
    assert 54_000 <= sum(losses) <= 60_000
    portfolio = clients[1].get(path).json()
    assert portfolio["decisions"] == 300
    assert portfolio["trial_state"] == {
        "state": "stopped",
        "loans": len(losses),
        "expected_loss": pytest.approx(sum(losses)),
    }
    # A change through one process holds at once in the other.
    clients[0].put(path, json={"id_column": "id", "model_id": portfolio["model_id"], **SHADOW}).raise_for_status()
    assert decide(clients[1], path, [RECORDS[300]])[0]["by"] == "incumbent"


@pytest.mark.slow
def test_every_answered_decision_outlives_a_kill(deployment):
    server, answered = deployment.serve(workers=0), {}
    path = new_portfolio(server.client, stored_model(deployment), trial={"chance": 0.5, "max_loans": 40})

    def keep_calling(first):
        with suppress(httpx.TransportError):
            for number in range(first, 10**6, 6):
                record = RECORDS[number % len(RECORDS)] | {"id": f"K{number}"}
                answered[number] = record, decide(server.client, path, [record])[0]

    with ThreadPoolExecutor(6) as threads:
        callers = [threads.submit(keep_calling, first) for first in range(6)]
        until(lambda: len(answered) > 300 or any(each.done() for each in callers), "some answers")
        server.kill()
    assert [each.result() for each in callers]
    stored = deployment.scalar("SELECT count(*) FROM decisions")
    records, answers = zip(*answered.values(), strict=True)
    assert decide(deployment.serve(workers=0).client, path, list(records)) == list(answers)
    assert deployment.scalar("SELECT count(*) FROM decisions") == stored >= len(answers)


def test_without_the_database_decisions_get_503_and_scoring_goes_on(postgres, postgresql_deployment):
    client = postgresql_deployment.serve(workers=0).client
    path = new_portfolio(client, model_id := stored_model(postgresql_deployment))
    decide(client, path, RECORDS[:1])
    postgres.crash()
    try:
        for records in RECORDS[:1], RECORDS[1:2], RECORDS[1:50]:
            assert_unavailable(client.post(f"{path}/decisions", json={"records": records}))
        assert predict(client, model_id, ROWS.head(1))["scores"]
    finally:
        postgres.start()
    until(lambda: client.post(f"{path}/decisions", json={"records": RECORDS[1:2]}).is_success, "the database")


def test_erasing_leaves_nothing_and_logs_hold_no_ids(deployment):
    server = deployment.serve()
    client, secret = server.client, "zq/erased-9f3"
    path = new_portfolio(client, model_id := stored_model(deployment), **SHADOW)
    rows = ROWS.with_columns(pl.col("id").replace("A0", secret), note=pl.col("id").replace("A0", "zq-private"))
    rows = rows.with_columns(decision=pl.when(pl.col("id") == secret).then(pl.lit("approved")).otherwise("decision"))
    send(client, path, *extract(rows, FATES, decide(client, path, rows), 12))
    dataset = client.post(f"{path}/datasets").raise_for_status().json()["id"]
    assert report(client, path)["decisions"] == len(ROWS)
    assert client.get(f"{path}/decisions/{secret}").json()["outcome"]["status"]
    assert client.delete(f"{path}/decisions/{secret}").json() == {"datasets": [dataset]}
    problem(client.get(f"{path}/decisions/{secret}"), 404, "decision_not_found")
    assert report(client, path)["decisions"] == client.get(path).json()["decisions"] == len(ROWS) - 1
    client.delete(f"/datasets/{dataset}").raise_for_status()
    assert client.delete(f"{path}/decisions/A1").json() == {"datasets": []}
    with deployment.database.read() as session:
        for table in inspect(deployment.database.engine).get_table_names():
            assert "zq" + secret[2] not in (held := str(session.execute(text(f"SELECT * FROM {table}")).all()))
            assert "zq-private" not in held
    for file in deployment.data_dir.glob("fairshift.db*"):
        assert b"zq-private" not in file.read_bytes()
    assert "erased-9f3" not in server.log()
    assert "/decisions/A1" not in server.log()

    client.put(path, json={"id_column": "id", "model_id": stored_model(deployment), **SHADOW}).raise_for_status()
    problem(client.delete(f"/models/{model_id}"), 409, "model_in_use")
    client.delete(path).raise_for_status()
    assert (
        deployment.scalar("SELECT count(*) FROM decisions") == deployment.scalar("SELECT count(*) FROM outcomes") == 0
    )
    client.delete(f"/models/{model_id}").raise_for_status()
    assert [each["action"] for each in client.get(f"{path}/history").json()["items"]] == ["delete", "set", "set"]


def test_a_portfolio_follows_its_alias(sqlite_shared, api, api_model):
    alias, other = f"for-{api_model[-8:]}", stored_model(sqlite_shared, model(1))
    api.put(f"/aliases/{alias}", json={"model_id": api_model}).raise_for_status()
    path = new_portfolio(api, alias)
    assert decide(api, path, RECORDS[:1])[0]["model_id"] == report(api, path)["model_id"] == api_model
    api.put(f"/aliases/{alias}", json={"model_id": other}).raise_for_status()
    assert [each["model_id"] for each in decide(api, path, RECORDS[:2])] == [api_model, other]
    assert report(api, path)["model_id"] == other
    problem(api.delete(f"/aliases/{alias}"), 409, "alias_in_use")
    stale = {"id_column": "id", "model_id": alias, "if_model_id": api_model}
    problem(api.put(path, json=stale), 409, "portfolio_changed")
    problem(api.put(path, json=stale | {"if_model_id": other, "requires_review": True}), 409, "alias_unreviewed")


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"trial": {"chance": 0.2}}, "trial"),
        ({"trial": {"chance": 25, "max_loans": 5}}, "trial.chance"),
        ({"trial": {"chance": 0.2, "max_loans": 5, "among": "swap_ins"}}, "trial.among"),
        ({"id_column": "Sex"}, "id_column"),
        ({"incumbent": {"column": "id", "approved": 1}}, "incumbent.column"),
        ({"refer_on": ["odd"]}, "refer_on.0"),
    ],
)
def test_settings_that_cannot_work_are_refused(api, api_model, settings, field):
    reply = api.put("/portfolios/refused", json={"id_column": "id", "model_id": api_model} | settings)
    assert problem(reply, 422)["errors"][0]["field"] == field


def test_the_gate_holds_whatever_lets_a_model_act(sqlite_deployment):
    client = sqlite_deployment.serve(workers=0, api_keys=KEY).client
    developer, admin = new_key(client, "modelling", "developer"), {"Authorization": f"Bearer {KEY}"}
    shadow = {"id_column": "id", "model_id": gated.stored(sqlite_deployment, "unfair"), **SHADOW}
    trial, path = {"chance": 0.1, "max_loans": 5}, "/portfolios/cards"

    def put(**changes):
        return client.put(path, json=shadow | changes, headers=developer)

    assert put().json()["actor"] == "modelling"
    problem(put(trial={"chance": 0.1, "budget": 5}), 422, "invalid_portfolio")
    for changes in {"trial": trial}, {"incumbent": None}:
        problem(put(**changes), 409, "blocked")
    put(trial=trial, override="Five loans, to learn.").raise_for_status()
    problem(put(trial=trial, incumbent=None), 409, "blocked")
    for wider in {"chance": 0.2}, {"max_loans": 6}, {"among": "declined"}:
        problem(put(trial=trial | wider), 409, "blocked")
    put(trial=trial | {"paused": True}, requires_review=True).raise_for_status()
    problem(put(trial=trial, override="Again."), 409, "blocked")
    problem(put(requires_review=False), 403, "admin_only")
    history = client.get(f"{path}/history", headers=developer).json()["items"]
    assert [(each["override"], each["overridden"]) for each in history][1] == (
        "Five loans, to learn.",
        ["verdict_not_met"],
    )
    client.post(f"{path}/decisions", json={"records": RECORDS[:1]}, headers=developer).raise_for_status()
    problem(client.delete(path, headers=developer), 403, "admin_only")
    client.delete(path, headers=admin).raise_for_status()
