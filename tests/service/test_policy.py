"""Knock-out rules and money through HTTP, the client and the command line."""

import io
import json
from itertools import compress
from pathlib import Path

import polars as pl
import pytest

from fairshift.model import Model
from fairshift_service.cli.spec import spec_fields
from fairshift_service.client import Client
from tests.service.books import DEBT, LENDING, POLICY, RULES, SPEC, STOPPED, job_on_the_book, job_with_a_policy
from tests.service.helpers import finish, submit, upload
from tests.service.pages.rendered import part, rows, text
from tests.service.test_cli import run  # noqa: F401

NEW = LENDING.drop("applied_on", "ended_on", "status").head(400)
NAMES = [DEBT, "Referred", "Never approved: bankrupt = yes"]
MET = [list(compress(NAMES, row)) for row in STOPPED.head(len(NEW)).rows()]


@pytest.fixture
def job(sqlite_client):
    return job_with_a_policy(sqlite_client)


@pytest.fixture
def service(sqlite_client):
    with Client(str(sqlite_client.base_url)) as connected:
        yield connected


def count(client, **spec):
    return client.post("/rules/counts", json=spec).json()


def test_every_route_names_the_rules_and_approves_nobody_who_meets_one(sqlite_client, service, job):
    query, records, post = {"model_id": job["model_id"]}, NEW.to_dicts(), sqlite_client.post
    as_csv = {"content": NEW.write_csv(), "params": query}
    replies = [
        post("/predict", json=query | {"records": records}).json(),
        post("/predict", **as_csv, headers={"Accept": "application/json"}).json(),
        post("/invocations", json={"dataframe_records": records}, params=query).json(),
        post("/invocations", **as_csv, headers={"Content-Type": "text/csv"}).json(),
        service.predict(job["model_id"], NEW, explain=True),
    ]
    scores = replies[0]["scores"]
    assert [(each["rules"], each["scores"]) for each in replies] == [(MET, scores)] * len(replies)
    assert set(compress(scores, MET)) == {0}
    for row in (0, MET.index([]), MET.index([DEBT])):
        alone = post("/predict", json=query | {"records": [records[row]]}).json()
        assert (alone["rules"], alone["scores"]) == ([MET[row]], [scores[row]])

    about = sqlite_client.get(path := f"/v2/models/{job['model_id']}").json()
    inputs = [each | {"shape": [len(NEW)], "data": NEW[each["name"]].to_list()} for each in about["inputs"]]
    outputs = post(f"{path}/infer", json={"inputs": inputs, "outputs": [{"name": e["name"]} for e in about["outputs"]]})
    data = {each["name"]: each["data"] for each in outputs.json()["outputs"]}
    assert (list(map(json.loads, data["rules"])), data["score"]) == (MET, scores)
    assert "rules" in sqlite_client.get("/openapi.json").json()["components"]["schemas"]["Predictions"]["properties"]


def test_a_model_without_rules_answers_as_ever(sqlite_client):
    model_id = job_on_the_book(sqlite_client)["model_id"]
    assert "rules" not in sqlite_client.post("/predict", json={"model_id": model_id, "records": NEW.to_dicts()}).json()
    reply = sqlite_client.post("/predict", params={"model_id": model_id, "explain": True}, content=NEW.write_csv())
    assert not {"rules", "money", "reason_1_kind"} & set(reply.text.partition("\n")[0].split(","))
    model = sqlite_client.get(f"/models/{model_id}").json()
    assert (model["rules"], model["objective"], model["gain"]) == ([], "risk", None)


def test_a_csv_tells_rules_and_money_among_the_reasons_and_keeps_a_name_text(sqlite_client, job, run, tmp_path):  # noqa: F811
    NEW.with_columns(rules=pl.lit("mine")).write_csv(file := tmp_path / "new.csv")
    query = {"model_id": job["model_id"], "explain": True, "keep": "rules"}
    reply = sqlite_client.post("/predict", params=query, content=file.read_bytes()).text
    table = pl.read_csv(io.StringIO(reply), infer_schema_length=None)
    written = [[name.replace("=1", "'=1") for name in names] for names in MET]
    assert table["model_rules"].to_list() == ["; ".join(names) or None for names in written]
    ruled = table.drop_nulls("model_rules")
    assert ruled.select("reason_1_kind", "reason_1_code").rows() == [("rule", each[0]) for each in written if each]
    about_money = table.filter(reason_1_kind="money")
    assert len(about_money) > 0
    assert all(code.startswith("The loan ") for code in about_money["reason_1_code"])
    parts = table.select(pl.sum_horizontal("baseline", "money", pl.selectors.starts_with("contribution_")))
    assert parts.to_series().to_list() == pytest.approx(table["margin"].to_list())

    (model := tmp_path / "policy.fairshift").write_bytes(
        sqlite_client.get(f"/models/{job['model_id']}/download").content
    )
    assert run("predict", str(model), str(file), "--explain", "--keep", "rules").out == reply


def test_a_model_shows_its_rules_and_refuses_a_row_without_money(sqlite_client, job):
    model = sqlite_client.get(f"/models/{job['model_id']}").json()
    assert [(each["name"], each["inferred"]) for each in model["rules"]] == [(name, name == NAMES[2]) for name in NAMES]
    assert model["rules"][1]["where"] == RULES[1]["where"]
    assert (model["objective"], model["gain"]) == ("profit", POLICY["gain"])
    others = {each["name"] for each in model["inputs"]} - set(model["score_inputs"])
    assert {"channel", "loan_amount", "exposure"} <= others
    records = [NEW.row(1, named=True), NEW.row(2, named=True) | {"exposure": None}]
    problem = sqlite_client.post("/predict", json={"model_id": job["model_id"], "records": records}).json()
    assert (problem["code"], problem["errors"][0]["field"], problem["errors"][0]["row"]) == (
        "invalid_money",
        "exposure",
        2,
    )


def test_rules_are_counted_as_the_job_counts_them(sqlite_client, service, job):
    counted, report = count(sqlite_client, train=job["spec"]["train"], rules=RULES), service.report(job["id"])
    assert counted == count(sqlite_client, **job["spec"])
    assert [each.rows for each in report.rules] == list(STOPPED.sum().row(0))
    assert counted["rules"] == [{"rows": each.rows, "share": pytest.approx(each.share)} for each in report.rules[:2]]
    assert counted["together"]["rows"] == (STOPPED["debt"] | STOPPED["referred"]).sum()


def test_rules_are_counted_on_the_population_by_its_weights_and_without_special_values(sqlite_client):
    loans = pl.DataFrame({"months": [1, 2, 3], "flag": ["no"] * 3, "w": [1, 1, 1]})
    everyone = pl.DataFrame({"Months": [-9, 2, 30, 1], "flag": ["yes", "no", "YES", "yes"], "w": [1, 3, 4, 0]})
    rules = [{"name": "New", "where": {"months": {"max": 6}}}, {"name": "Flag", "where": {"flag": "yes"}}]
    tables = {"train": upload(sqlite_client, loans), "population": upload(sqlite_client, everyone)}
    assert count(sqlite_client, **tables, rules=rules, weight="w", special_values={"months": [-9]}) == {
        "applicants": 3,
        "rules": [{"rows": 1, "share": 3 / 8}, {"rows": 2, "share": 5 / 8}],
        "together": {"rows": 3, "share": 1},
    }


@pytest.mark.parametrize(
    ("where", "code", "words"),
    [
        ({"debt": {"min": 1}}, "unknown_column", "'debt'"),
        ({"housing": {"min": 1}}, "invalid_rule", "List its values"),
        ({"income": "low"}, "invalid_rule", "holds numbers"),
        ({"income": {"above": 1}}, "invalid_rule", "must be a value"),
        ({"sex": "female"}, "invalid_rule", "is protected"),
    ],
)
def test_a_wrong_rule_is_refused_alike_by_the_count_and_the_job(sqlite_client, job, where, code, words):
    spec = job["spec"] | {"rules": [{"name": "Wrong", "where": where}]}
    counted, submitted = (sqlite_client.post(path, json=spec).json() for path in ("/rules/counts", "/jobs"))
    assert (counted["status"], counted["code"], counted["errors"]) == (422, code, submitted["errors"])
    assert words in counted["detail"]


def test_a_count_needs_rules_and_rows(sqlite_client, job):
    assert count(sqlite_client, train=job["spec"]["train"])["errors"][0]["field"] == "rules"
    assert count(sqlite_client, train="ds_none", rules=RULES)["code"] == "dataset_not_found"


def test_a_ceiling_out_of_reach_fails_the_job_with_the_lowest_that_would_do(sqlite_client, job):
    spec = SPEC | {"train": job["spec"]["train"], "max_bad_rate": 0.001}
    error = finish(sqlite_client, submit(sqlite_client, **spec), "failed")["error"]
    assert (error["code"], error["field"]) == ("invalid_spec", "max_bad_rate")
    assert "The lowest that can is about 0." in error["message"]


def test_an_audit_tells_whom_the_rules_stopped(sqlite_client, service, job):
    audit = service.audit(job["model_id"], LENDING.head(2_000))
    assert [each.rows for each in audit.rules] == list(STOPPED.head(2_000).sum().row(0))
    shown = rows(part(sqlite_client.get(f"/audits/{audit.id}/report.html").text, "rules"))
    assert shown[1][:4] == [DEBT, "debt_ratio ≥ 0.55", "Stated", f"{audit.rules[0].rows} ({audit.rules[0].share:.1%})"]


def test_a_search_and_a_comparison_give_profit(sqlite_client, service, job):
    tried = {"learners": ["logistic"], "limits": [0.05], "drop_features": 0}
    spec = POLICY | {"learner": None, "loss": 6_000, "search": tried}
    started = service.search(LENDING, **{name: value for name, value in spec.items() if value})
    found = service.wait_for_search(started)
    page, chosen = sqlite_client.get(f"/searches/{found.id}/report.html").text, found.candidates[1]
    assert "Profit against disparity" in part(page, "outcome")
    headings, _, cells, *_ = rows(part(page, "candidates"))
    assert cells[headings.index("Profit for each applicant")].startswith(f"{chosen.profit:,.0f} (")

    compared = sqlite_client.get(f"/views/jobs/{job['id']}/{chosen.job_id}").text
    lines = {line[0]: line[1:] for line in rows(compared)}
    profits = [service.report(each).money.profit.estimate for each in (job["id"], chosen.job_id)]
    assert [cell.split()[0] for cell in lines["Profit for each applicant"]] == [f"{each:,.0f}" for each in profits]
    assert lines["What a bad loan costs"] == ["exposure", "6000"]
    assert "different gain or loss" in text(compared)
    plain = text(sqlite_client.get(f"/views/jobs/{job['id']}/{job_on_the_book(sqlite_client)['id']}").text)
    assert "Referred (channel = broker or (empty) and housing = rents)" in plain


@pytest.mark.parametrize(
    ("written", "value"),
    [("margin", "margin"), ("-20", -20), ("1.5e3", 1_500), ("nan", "nan"), ('{"columns": ["7"]}', {"columns": ["7"]})],
)
def test_money_on_the_command_line_is_a_column_a_number_or_json(written, value):
    assert spec_fields(None, {"gain": written}) == {"gain": value}


def test_the_commands_take_rules_and_money_and_print_them(run, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    LENDING.write_csv("book.csv")
    Path("spec.json").write_text(json.dumps(SPEC))
    Path("rules.json").write_text(json.dumps(RULES))
    train = ["train", "book.csv", "--spec", "spec.json", "--no-report", "--gain", json.dumps(POLICY["gain"])]
    flags = "--rules rules.json --loss exposure --objective profit --max-bad-rate 0.5 --no-infer-rules --out policy"
    printed = run(*train, *flags.split()).words
    assert "Profit for each applicant" in printed
    assert f"{DEBT} debt_ratio ≥ 0.55 Stated {STOPPED['debt'].sum()} (" in printed
    spec = Model.load("policy").provenance.spec
    assert (spec["objective"], spec["max_bad_rate"], spec["infer_rules"]) == ("profit", 0.5, False)
    assert "Knock-out rules" in run("audit", "policy", "book.csv").words

    wrong = json.dumps([{"name": "All", "where": {"income": {"min": 0}}}])
    assert "stop every applicant" in run(*train, "--loss", "900", "--rules", wrong, status=1).err
    assert "--loss is not valid JSON" in run(*train, "--loss", "{columns}", status=1).err
    assert "not negative" in run(*train, "--loss", "-900", status=1).err
    assert "written over" in run(*train, "--rules", "rules.json", "--out", "rules.json", status=1).err
