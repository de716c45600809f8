"""What holds a model back from going live, and what passes it."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.api.support import problem
from tests.service.gated import audit, fair_rows, stored, unfair_rows
from tests.service.helpers import finish, ids, submit, upload, upload_applicants


@pytest.fixture
def alias():
    return f"/aliases/gate-{uuid.uuid4().hex}"


@pytest.fixture
def model(sqlite_shared, api):
    return lambda kind: stored(sqlite_shared, kind)


def put(client, alias, model_id, **more):
    return client.put(alias, json={"model_id": model_id, **more})


def causes(reply):
    return [cause["code"] for cause in problem(reply, 409, "blocked")["causes"]]


def held(client, alias, model_id):
    found = client.get(f"{alias}/check", params={"model_id": model_id}).raise_for_status().json()
    return [cause["code"] for cause in found["causes"]]


def review(client, model_id, decision, comment=""):
    return client.post(f"/models/{model_id}/reviews", json={"decision": decision, "comment": comment})


def history(client, alias, *fields):
    return [tuple(move[name] for name in fields) for move in client.get(f"{alias}/history").json()["items"]]


def test_every_cause_is_told_and_an_override_stands_in_the_history(client, shared, alias):
    narrow, unfair = stored(shared, "narrow"), stored(shared, "unfair")
    put(client, alias, narrow).raise_for_status()
    refused = put(client, alias, unfair)
    assert causes(refused) == held(client, alias, unfair) == ["verdict_not_met", "new_columns"]
    assert all(words in refused.json()["detail"] for words in ("did not meet its limit", "'housing'", "override"))
    for reason in ("", " \n", "x" * 2_001, True):
        assert problem(put(client, alias, unfair, override=reason), 422)["errors"][0]["field"] == "override"
    assert client.get(alias).json()["model_id"] == narrow

    assert put(client, alias, unfair, override="Agreed in committee").json()["model_id"] == unfair
    put(client, alias, unfair).raise_for_status()  # no move
    put(client, alias, narrow).raise_for_status()  # fewer columns break nobody
    assert client.post(f"{alias}/rollback").json()["model_id"] == unfair
    assert history(client, alias, "action", "override", "overridden") == [
        ("rollback", None, []),
        ("set", None, []),
        ("set", "Agreed in committee", ["verdict_not_met", "new_columns"]),
        ("set", None, []),
    ]


def test_an_inferred_rule_is_confirmed_by_listing_it(api, model, alias):
    refused = put(api, alias, model("inferred"))
    assert causes(refused) == ["unconfirmed_rule"]
    assert "bankrupt = yes" in refused.json()["detail"]
    problem(api.get(f"{alias}/history"), 404)
    put(api, alias, model("confirmed")).raise_for_status()


def test_only_the_models_own_question_clears_a_failing_audit(api, model, alias):
    fair = model("fair")
    failing = audit(api, fair, unfair_rows())
    assert causes(put(api, alias, fair)) == ["audit_not_met"]
    for rows, options, status in [
        (unfair_rows(), {"tolerance": 0.9}, "met"),
        (unfair_rows(), {"protected": ["online"]}, "met"),
        (fair_rows(), {"confidence": 0.5}, "met"),
        (fair_rows(), {"is_population": False}, "inconclusive"),
        (fair_rows().head(16), {}, "inconclusive"),
    ]:
        assert audit(api, fair, rows, **options)["verdict"]["status"] == status
        assert failing["id"] in problem(put(api, alias, fair), 409)["detail"], options
    assert api.get(f"/models/{fair}").json()["failing_audit"]["id"] == failing["id"]

    repeated = audit(api, fair, fair_rows(), tolerance=0.1, protected=["SEX"], monitor=["online"])
    assert (repeated["verdict"]["status"], repeated["changed"]) == ("met", [])
    put(api, alias, fair).raise_for_status()


@pytest.mark.parametrize(
    ("rows", "options", "blocks"),
    [
        (unfair_rows, {"tolerance": 0.15}, True),
        (unfair_rows, {"protected": ["sex", "online"]}, True),
        (unfair_rows, {"tolerance": 0.01}, False),
        (fair_rows, {"protected": ["sex", "indebted"]}, False),
    ],
)
def test_another_question_blocks_only_if_it_shows_the_models_own_limit_broken(api, model, alias, rows, options, blocks):
    fair = model("fair")
    assert audit(api, fair, rows(), **options)["verdict"]["status"] == "not_met"
    assert held(api, alias, fair) == (["audit_not_met"] if blocks else [])


def test_a_few_rows_do_not_hide_drift(api, model):
    fair = model("fair")
    drifted = audit(api, fair, unfair_rows())
    audit(api, fair, fair_rows().head(16))
    assert api.get(f"/models/{fair}").json()["drift_audit"]["id"] == drifted["id"]
    audit(api, fair, fair_rows())
    assert api.get(f"/models/{fair}").json()["drift_audit"] is None


def test_an_audit_that_is_sent_twice_with_one_key_is_made_once(client, shared):
    path, key = f"/models/{stored(shared, 'fair')}/audits", {"Idempotency-Key": uuid.uuid4().hex}
    body = {"dataset": upload(client, fair_rows())}
    with ThreadPoolExecutor() as threads:
        replies = list(threads.map(lambda _: client.post(path, json=body, headers=key), range(2)))
    replies.append(client.post(path, json=body, headers=key))
    assert [reply.json()["id"] for reply in replies] == ids(client, path) * 3
    problem(client.post(path, json=body | {"tolerance": 0.2}, headers=key), 422, "idempotency_key_reused")


def test_a_name_waits_for_an_approval_even_after_its_removal(client, shared, alias):
    first, second = stored(shared, "fair"), stored(shared, "fair")
    assert causes(put(client, alias, first, requires_review=True)) == ["review_required"]
    assert causes(put(client, alias, first)) == ["review_required"]  # although that call was refused
    put(client, alias, first, requires_review=False).raise_for_status()
    assert put(client, alias, first, requires_review=True).json()["requires_review"]
    assert causes(put(client, alias, second, override="No time")) == ["review_required"]
    review(client, second, "approve").raise_for_status()
    assert put(client, alias, second).json()["requires_review"]
    assert client.post(f"{alias}/rollback").json()["model_id"] == first
    client.delete(alias).raise_for_status()
    assert causes(put(client, alias, first)) == ["review_required"]
    assert not put(client, alias, first, requires_review=False).json()["requires_review"]
    assert history(client, alias, "action", "requires_review") == [
        ("set", False),
        ("delete", True),
        ("rollback", True),
        ("set", True),
        ("require_review", True),
        ("set", False),
        ("require_review", True),
    ]


def test_a_copy_of_a_rejected_model_is_held_back_too(client, alias):
    job = finish(client, submit(client, **upload_applicants(client), tolerance=0.1, seed=4711))
    review(client, job["model_id"], "reject").raise_for_status()
    copy = client.post("/models", content=client.get(f"/models/{job['model_id']}/download").content).json()["id"]
    assert causes(put(client, alias, copy)) == ["review_rejected"]
    settings = {"id_column": "id", "model_id": job["model_id"], "incumbent": {"column": "old", "approved": 1}}
    client.put(f"/portfolios/{copy}", json=settings).raise_for_status()
    problem(client.delete(f"/jobs/{job['id']}"), 409, "job_in_use")


def test_a_rejection_holds_up_a_rollback_and_reviews_outlive_the_model(client, shared, alias):
    first, second = stored(shared, "fair"), stored(shared, "fair")
    for each in (first, second):
        put(client, alias, each).raise_for_status()
    assert client.get(f"/models/{first}/reviews").json()["items"] == []
    problem(review(client, first, "maybe"), 422)
    problem(review(client, "absent", "approve"), 404, "model_not_found")
    made = [review(client, first, *each).json() for each in [("approve", "Fine"), ("reject", "A proxy for age")]]
    assert client.get(f"/models/{first}").json()["review"] == "reject"
    assert causes(put(client, alias, first)) == causes(client.post(f"{alias}/rollback")) == ["review_rejected"]
    assert client.post(f"{alias}/rollback", json={"override": "An outage"}).json()["model_id"] == first

    client.delete(alias).raise_for_status()
    client.delete(f"/models/{first}").raise_for_status()
    assert client.get(f"/models/{first}/reviews").json()["items"] == made[::-1]


@pytest.mark.parametrize("where", ["json", "params"])
def test_a_change_is_made_only_if_the_alias_points_where_the_caller_saw_it(api, model, alias, where):
    first, second, third = (model("fair") for _ in range(3))

    def change(method, path, if_model_id, **body):
        given = {"json": body or None, "params": {}}
        given[where] = (given[where] or {}) | {"if_model_id": if_model_id}
        return api.request(method, path, **given)

    problem(change("PUT", alias, first, model_id=first), 409, "alias_moved")
    change("PUT", alias, "", model_id=first).raise_for_status()
    problem(change("PUT", alias, "", model_id=second), 409, "alias_moved")
    change("PUT", alias, first, model_id=second).raise_for_status()
    assert second in problem(change("PUT", alias, first, model_id=third), 409, "alias_moved")["detail"]
    problem(change("POST", f"{alias}/rollback", first), 409, "alias_moved")
    problem(change("POST", f"{alias}/rollback", second, if_previous_model_id=third), 409, "alias_moved")
    problem(change("DELETE", alias, first), 409, "alias_moved")
    assert len(history(api, alias, "id")) == 2
    change("POST", f"{alias}/rollback", second, if_previous_model_id=first).raise_for_status()
    change("DELETE", alias, first).raise_for_status()
    problem(change("DELETE", alias, first), 409, "alias_moved")


def test_of_moves_at_once_that_expect_the_same_one_is_made(client, shared, alias):
    def race(expected):
        models = [stored(shared, "fair") for _ in range(4)]
        with ThreadPoolExecutor() as threads:
            replies = list(threads.map(lambda each: put(client, alias, each, if_model_id=expected), models))
        assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]
        return client.get(alias).json()["model_id"]

    race(race(""))
    assert len(history(client, alias, "id")) == 2
