"""Risks, points and adverse reasons, in every way to score."""

import io
import json
from pathlib import Path

import polars as pl
import pytest

from fairshift.model import Model
from fairshift_service.models.store import add_model
from tests.service.api.support import download, predict, problem
from tests.service.helpers import finish, submit, upload_applicants

CODE = "=Too much debt"


@pytest.fixture(scope="module")
def job(api):
    spec = upload_applicants(api) | {"learner": "scorecard", "reason_codes": {CODE: ["debt_ratio", "loan_amount"]}}
    return finish(api, submit(api, **spec))


@pytest.fixture(scope="module")
def card(job):
    return job["model_id"]


def as_csv(api, model_id, rows, query=""):
    return pl.read_csv(api.post(f"/predict?model_id={model_id}{query}", content=rows.write_csv()).content)


def infer(api, model_id, rows, *outputs):
    inputs = [
        {"name": each.name, "shape": [len(rows)], "datatype": "FP64" if each.dtype.is_numeric() else "BYTES"}
        | {"data": each.to_list()}
        for each in rows
    ]
    body = {"inputs": inputs, "outputs": [{"name": name} for name in outputs]}
    return api.post(f"/v2/models/{model_id}/infer", json=body)


def test_records_a_file_and_tensors_give_the_librarys_answers(api, card, rows):
    wanted = download(api, card).score(rows, explain=True)
    reasons = [[each.model_dump() for each in row.adverse_reasons] for row in wanted.reasons]
    from_file = api.post(
        f"/predict?model_id={card}&explain=true", content=rows.write_csv(), headers={"Accept": "application/json"}
    )
    for reply in predict(api, card, rows, explain=True), from_file.json():
        assert (reply["risks"], reply["points"]) == (wanted.risks, wanted.points)
        assert [row["adverse_reasons"] for row in reply["reasons"]] == reasons
    alone = predict(api, card, rows.head(1))
    assert (alone["risks"], alone["points"]) == (wanted.risks[:1], wanted.points[:1])
    risks, points, texts = infer(api, card, rows, "risk", "points", "adverse_reasons").json()["outputs"]
    assert (risks["data"], points["data"], list(map(json.loads, texts["data"]))) == (
        wanted.risks,
        wanted.points,
        reasons,
    )


def test_a_csv_reply_has_each_main_reason_with_its_value_wording_and_points(api, card, rows):
    table, wanted = as_csv(api, card, rows, "&explain=true"), download(api, card).score(rows, explain=True)
    assert (table["risk"].to_list(), table["points"].to_list()) == (wanted.risks, wanted.points)
    assert table.columns[:5] == ["prediction", "score", "risk", "points", "reason_1"]
    assert table.columns[-3:] == ["reason_4_value", "reason_4_code", "reason_4_points_lost"]
    for row, explanation in zip(table.to_dicts(), wanted.reasons, strict=True):
        if not explanation.adverse_reasons:
            assert (row["score"] > 0.5, row["reason_1"], row["reason_1_points_lost"]) == (True, None, None)
            continue
        first = explanation.adverse_reasons[0]
        assert (row["reason_1"], row["reason_1_points_lost"]) == (first.column, first.points_lost)
        assert type(first.value)(row["reason_1_value"]) == first.value
    assert set(table["reason_1_code"]) == {None, f"'{CODE}"}


def test_a_kept_column_keeps_its_name(api, card, rows):
    table = as_csv(api, card, rows.with_columns(risk=pl.lit("high")), "&keep=risk")
    assert table.columns == ["risk", "prediction", "score", "model_risk", "points"]


def test_the_report_and_the_points_file_give_the_services_decisions(api, job, card, rows):
    report, reply = api.get(f"/jobs/{job['id']}/report").json(), predict(api, card, rows)
    lines = pl.read_csv(io.BytesIO(api.get(f"/models/{card}/export?format=scorecard").content), infer_schema=False)
    base, *bins, cut_off = lines.to_dicts()

    def holds(line, value):
        if line["kind"] == "range":
            return float(line["low"] or "-inf") <= value < float(line["high"] or "inf")
        return value in json.loads(line["values"] or "[]")

    points = [
        int(base["points"]) + sum(int(line["points"]) for line in bins if holds(line, row[line["column"]]))
        for row in rows.to_dicts()
    ]
    assert points == reply["points"]
    assert [each >= int(cut_off["points"]) for each in points] == [each == "yes" for each in reply["predictions"]]
    (delivered,) = (line for line in report["cut_offs"] if line["delivered"])
    assert delivered["points"] == report["scorecard"]["cut_off"] == int(cut_off["points"])


def test_only_a_scorecard_has_points(api, model_id, rows):
    assert "points" not in predict(api, model_id, rows)
    assert "no output 'points'" in problem(infer(api, model_id, rows, "points"), 422)["detail"]


def test_a_model_of_the_first_release_has_null_risks(api, sqlite_shared):
    model = Model.load(Path(__file__).parents[2] / "fixtures/0.1.0/logistic.fairshift")
    with sqlite_shared.database.write() as session:
        old = add_model(session, model, None)
    rows = pl.DataFrame({each.name: [each.categories[0] if each.categories else None] * 2 for each in model.inputs})
    from_file = api.post(f"/predict?model_id={old}", content=rows.write_csv(), headers={"Accept": "application/json"})
    assert predict(api, old, rows)["risks"] is from_file.json()["risks"] is None
    assert "risk" not in as_csv(api, old, rows).columns
