import gzip
import io
import json

import polars as pl
import pytest

from fairshift.report import Caution
from fairshift_service.scoring.routes import _warnings_header
from tests.service.api.support import predict, problem

JSON = {"Accept": "application/json"}


def saved(frame, method):
    file = io.BytesIO()
    getattr(frame, method)(file)
    return file.getvalue()


FORMS = {
    "csv": lambda rows: {"content": rows.write_csv()},
    "multipart": lambda rows: {"files": {"file": ("rows.csv", rows.write_csv())}},
    "european": lambda rows: {"content": rows.write_csv(separator=";", decimal_comma=True).encode("utf-16")},
    "gzip": lambda rows: {"content": gzip.compress(rows.write_csv().encode())},
    "reordered": lambda rows: {"content": rows.select(rows.columns[::-1]).rename(str.upper).write_csv()},
    "parquet": lambda rows: {"content": saved(rows, "write_parquet")},
    "xlsx": lambda rows: {"content": saved(rows, "write_excel")},
    "json": lambda rows: {"content": rows.write_json()},
    "json lines": lambda rows: {"content": rows.write_ndjson()},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_in_any_form_scores_as_its_records_do(api, model_id, rows, form):
    expected = predict(api, model_id, rows)
    reply = api.post("/predict", params={"model_id": model_id}, **FORMS[form](rows))
    assert reply.headers["content-type"].startswith("text/csv"), reply.text
    assert (reply.headers["fairshift-model-id"], reply.headers["fairshift-rows"]) == (model_id, "40")
    table = pl.read_csv(reply.content)
    assert table.to_dict(as_series=False) == {
        "prediction": expected["predictions"],
        "score": expected["scores"],
        "risk": expected["risks"],
    }


def test_the_json_reply_is_that_of_the_same_records(api, model_id, inputs, rows):
    many = pl.concat([rows] * 70).with_columns(pl.lit("unseen").alias(inputs["category"][0]))
    reply = api.post(f"/predict?model_id={model_id}&explain=true", content=many.write_csv(), headers=JSON).json()
    expected = predict(api, model_id, many, explain=True)
    assert len(reply["warnings"]) == 1
    assert reply == expected


def test_a_bad_row_late_in_a_long_file_is_an_error_and_not_half_an_answer(api, model_id, inputs, rows):
    column = inputs["number"][0]
    many = pl.concat([rows] * 3_000)
    good = api.post(f"/predict?model_id={model_id}", content=many.write_csv())
    assert pl.read_csv(good.content)["score"].to_list() == predict(api, model_id, rows)["scores"] * 3_000

    spoiled = many.with_columns(many[column].cast(pl.String).scatter(119_990, "Trillian"))
    reply = api.post(f"/predict?model_id={model_id}", content=spoiled.write_csv())
    (error,) = problem(reply, 422)["errors"]
    assert (error["row"], error["field"]) == (119_991, column)
    assert "Trillian" not in reply.text


def test_kept_columns_come_back_as_they_were_but_never_as_formulas(api, model_id, rows):
    ids = ["007", "aB", "Ab", "1e5", "12345678901234567890123", "=1+1", "@SUM(A1)"]
    sent = rows.head(len(ids)).with_columns(pl.Series("=ref", ids))
    reply = api.post("/predict", params={"model_id": model_id, "keep": "=ref"}, content=sent.write_csv())
    table = pl.read_csv(reply.content, infer_schema=False)
    assert table.columns == ["'=ref", "prediction", "score", "risk"]
    assert table["'=ref"].to_list() == [*ids[:5], "'=1+1", "'@SUM(A1)"]


def test_csv_reasons_name_what_pulled_the_score_down(api, model_id, rows):
    table = pl.read_csv(api.post(f"/predict?model_id={model_id}&explain=true", content=rows.write_csv()).content)
    for row, reason in zip(table.to_dicts(), predict(api, model_id, rows, explain=True)["reasons"], strict=True):
        against = [item["column"] for item in reason["contributions"] if item["contribution"] < 0]
        assert [row[f"reason_{rank}"] for rank in (1, 2, 3, 4)] == [*against, None, None, None, None][:4]
        total = sum(value for name, value in row.items() if name.startswith("contribution_"))
        assert row["baseline"] + total == pytest.approx(row["margin"])


def test_warnings_travel_in_a_header_of_bounded_size(api, model_id, inputs, rows):
    column = inputs["category"][0]
    reply = api.post(
        f"/predict?model_id={model_id}", content=rows.with_columns(pl.lit("new").alias(column)).write_csv()
    )
    assert [warning["column"] for warning in json.loads(reply.headers["fairshift-warnings"])] == [column]

    header = _warnings_header([Caution(code="x", message="é\r\n" * 50, column=str(n)) for n in range(100)])
    assert header.isascii() and header.isprintable() and len(header) < 4000  # noqa: PT018
    *shown, last = json.loads(header)
    assert f"{100 - len(shown)} more" in last["message"]


@pytest.mark.parametrize(("query", "headers"), [("keep=nothing", {}), ("keep=score", {}), ("keep=score", JSON)])
def test_a_column_that_cannot_be_kept_is_refused(api, model_id, rows, query, headers):
    content = rows.with_columns(score=1).write_csv()
    problem(api.post(f"/predict?model_id={model_id}&{query}", content=content, headers=headers), 422)


def test_a_row_that_the_reader_leaves_out_is_told(api, model_id, rows):
    lines = rows.write_csv().splitlines()
    lines.insert(5, "," * (rows.width - 1))
    reply = api.post(f"/predict?model_id={model_id}", content="\n".join(lines), headers=JSON).json()
    assert len(reply["scores"]) == rows.height
    assert ["empty" in warning["message"] for warning in reply["warnings"]] == [True]
