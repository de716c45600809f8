import gzip
import json
import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.service.api.support import download, predict, problem, records
from tests.service.helpers import applicants


def test_decisions_are_label_values_and_follow_the_score(api, model_id):
    unfavourable, favourable = api.get(f"/models/{model_id}").json()["classes"]
    reply = predict(api, model_id, applicants().test.head(300))
    assert set(reply) == {"model_id", "predictions", "scores", "risks", "warnings", "row_warnings"}
    assert reply["predictions"] == [favourable if score > 0.5 else unfavourable for score in reply["scores"]]
    assert set(reply["predictions"]) == {unfavourable, favourable}


def test_a_row_gets_the_same_answer_in_a_body_of_any_size(api, model_id, rows):
    alone = [predict(api, model_id, row)["scores"][0] for row in rows.iter_slices(1)]
    assert predict(api, model_id, rows)["scores"] == alone
    many = pl.concat([rows] * 200)
    assert len(many.write_json()) > 2**20  # so it waits on disk, and takes the other parser
    assert predict(api, model_id, many)["scores"] == alone * 200


def test_other_columns_and_the_protected_one_change_nothing(api, model_id, inputs, rows):
    needed = rows.select(name for names in inputs.values() for name in names)
    assert not set(applicants().spec["protected"]) & set(needed.columns)
    assert predict(api, model_id, needed) == predict(api, model_id, rows.with_columns(note=pl.lit("x")))


def test_mlflow_bodies(api, model_id, rows):
    expected = predict(api, model_id, rows)
    split = json.loads(rows.to_pandas().to_json(orient="split", date_format="iso", double_precision=15))
    for body in ({"dataframe_records": records(rows)}, {"dataframe_split": split}):
        assert api.post("/predict", json={"model_id": model_id, **body}).json() == expected
        assert api.post("/predict", params={"model_id": model_id}, json=body).json() == expected


@pytest.mark.parametrize("in_query", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_tools_write_it(api, model_id, inputs, rows, encoding, in_query):
    number = inputs["number"][0]
    expected = predict(api, model_id, rows.with_columns(pl.lit(None).alias(number)))
    text = json.dumps({"model_id": model_id, "records": [row | {number: math.nan} for row in records(rows)]}, indent=2)
    params = {"model_id": model_id} if in_query else {}
    assert api.post("/predict", params=params, content=text.encode(encoding)).json() == expected
    zipped = gzip.compress(text.encode(encoding))
    assert api.post("/predict", params=params, content=zipped, headers={"Content-Encoding": "gzip"}).json() == expected


def test_an_unseen_category_is_scored_with_a_warning(api, model_id, inputs, rows):
    column = inputs["category"][0]
    reply = predict(api, model_id, rows.with_columns(pl.lit("never seen").alias(column)))
    assert len(reply["scores"]) == rows.height
    assert [warning["column"] for warning in reply["warnings"]] == [column]


def test_reasons_add_up_to_the_score_and_are_the_librarys(api, model_id, rows):
    many = pl.concat([rows] * 70)  # more than are explained at a time
    reply = predict(api, model_id, many, explain=True)
    expected = [reason.model_dump() for reason in download(api, model_id).score(rows, explain=True).reasons]
    assert len(reply["reasons"]) == many.height
    for index, (score, reason) in enumerate(zip(reply["scores"], reply["reasons"], strict=True)):
        parts = [item["contribution"] for item in reason["contributions"]]
        assert parts == sorted(parts)
        assert reason["baseline"] + sum(parts) == pytest.approx(math.log(score / (1 - score)), abs=1e-6)
        assert reason["margin"] == pytest.approx(expected[index % rows.height]["margin"])


@pytest.mark.parametrize("value", ["Trillian", math.inf, ["Trillian"], {"Trillian": 1}])
def test_a_bad_cell_is_named_by_row_and_column_but_never_repeated(api, sqlite_shared, model_id, inputs, rows, value):
    sent, column = records(pl.concat([rows] * 70)), inputs["number"][0]
    sent[2700][column] = value
    reply = api.post("/predict", content=json.dumps({"model_id": model_id, "records": sent}))
    (error,) = problem(reply, 422)["errors"]
    assert (error["row"], error["field"]) == (2701, column)
    assert "Trillian" not in reply.text + sqlite_shared.processes[0].log()


CELLS = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**400), 10**400) | st.floats() | st.text(st.characters()),
    st.lists,
    max_leaves=2,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(value=CELLS, kind=st.sampled_from(["number", "category"]), explain=st.booleans())
def test_any_json_value_in_a_cell_is_scored_or_refused(api, model_id, inputs, value, kind, explain):
    row = records(applicants().test.head(1))[0] | {inputs[kind][0]: value}
    reply = api.post("/predict", content=json.dumps({"model_id": model_id, "records": [row], "explain": explain}))
    if reply.status_code == 200:
        assert 0 <= reply.json()["scores"][0] <= 1
    else:
        problem(reply, 422)


def test_a_missing_input_is_named(api, model_id, inputs, rows):
    column = inputs["number"][0]
    reply = api.post("/predict", json={"model_id": model_id, "records": records(rows.drop(column))})
    assert column in problem(reply, 422)["detail"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"records": [{}], "explian": True}, "explian"),
        ({"records": [{}], "explain": "Trillian"}, "explain"),
        ({"records": ["Trillian"]}, "records.0"),
        ({"records": "Trillian"}, "records"),
        ({"records": []}, "records"),
        ({}, "body"),
        ({"records": [{}], "dataframe_records": [{}]}, "body"),
        ({"records": [{}], "model_id": None}, "model_id"),
        ({"dataframe_split": {"columns": ["a", "b"], "data": [["Trillian"]]}}, "dataframe_split.data"),
        ({"dataframe_split": {"columns": ["a", "a"], "data": [[1, 2]]}}, "dataframe_split.columns"),
    ],
)
def test_a_wrong_body_names_the_field_and_no_value(api, model_id, body, field):
    reply = api.post("/predict", json={"model_id": model_id, **body})
    assert problem(reply, 422)["errors"][0]["field"] == field
    assert "Trillian" not in reply.text


@pytest.mark.parametrize("query", ["model_id=other", "explain=false", "separator=;", "keep=id", "explian=true"])
def test_a_query_that_would_be_ignored_is_refused(api, model_id, rows, query):
    reply = api.post(f"/predict?{query}", json={"model_id": model_id, "records": records(rows), "explain": True})
    assert problem(reply, 422)["errors"][0]["field"] == query.partition("=")[0]


def test_a_file_without_a_model_is_told_the_remedy(api, rows):
    assert "?model_id=" in problem(api.post("/predict", content=rows.write_csv()), 422)["detail"]
    assert "?model_id=" in problem(api.post("/predict", files={"file": rows.write_csv()}), 422)["detail"]
