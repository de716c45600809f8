"""A cell that the model cannot take at face value is marked on its row, however the row is sent."""

import json

import polars as pl
import pytest

from fairshift_service.client import Client
from tests.service.api.support import predict, problem

COPIES = 500  # enough rows for several slices, of which some have no warning
MARKS = [
    {"row": 2, "column": "age", "code": "out_of_range"},
    {"row": 2, "column": "region", "code": "unseen_category"},
    {"row": 19_999, "column": "income", "code": "unexpected_missing"},
]


@pytest.fixture
def odd(rows):
    many = pl.concat([rows] * COPIES)
    return many.with_columns(
        many["age"].scatter(1, 410), many["region"].scatter(1, "moon"), many["income"].scatter(19_998, None)
    )


def test_records_and_files_name_the_same_cells(api, model_id, rows, odd):
    assert predict(api, model_id, rows)["row_warnings"] == []
    reply = predict(api, model_id, odd)
    assert reply["row_warnings"] == MARKS
    headers = {"Accept": "application/json"}
    assert api.post(f"/predict?model_id={model_id}", content=odd.write_csv(), headers=headers).json() == reply


def test_the_client_gives_them(api, model_id, odd):
    with Client(str(api.base_url)) as client:
        assert [each.model_dump() for each in client.predict(model_id, odd.head(3)).row_warnings] == MARKS[:2]


def test_a_csv_reply_gains_a_last_column_only_where_a_row_needs_it(api, model_id, rows, odd):
    def reply(table, query=""):
        return pl.read_csv(api.post(f"/predict?model_id={model_id}{query}", content=table.write_csv()).content)

    assert reply(rows).columns == reply(odd, "&row_warnings=false").columns == ["prediction", "score", "risk"]
    assert reply(rows, "&row_warnings=true")["row_warnings"].null_count() == len(rows)
    marked = reply(odd).with_row_index("row", 1).drop_nulls("row_warnings")
    assert marked.select("row", "row_warnings").rows() == [
        (2, "out_of_range: age; unseen_category: region"),
        (19_999, "unexpected_missing: income"),
    ]
    assert reply(odd.slice(2)).columns == ["prediction", "score", "risk", "row_warnings"]


def test_the_option_is_refused_for_a_json_reply(api, model_id, rows):
    path, headers = f"/predict?model_id={model_id}&row_warnings=false", {"Accept": "application/json"}
    problem(api.post(path, content=rows.write_csv(), headers=headers), 422, "invalid_option")


def test_the_inference_protocol_has_them_as_a_parameter(api, model_id, odd):
    inputs = [
        {"name": each.name, "shape": [3], "datatype": "BYTES", "data": each.cast(pl.String).to_list()}
        for each in odd.head(3)
    ]
    reply = api.post(f"/v2/models/{model_id}/infer", json={"inputs": inputs}).json()
    assert json.loads(reply["parameters"]["row_warnings"]) == MARKS[:2]
