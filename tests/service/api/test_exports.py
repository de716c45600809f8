"""`GET /models/{id}/export`."""

import polars as pl
import pytest

from tests.core.export import lender
from tests.core.export.targets import by_adding_points, on_onnxruntime, on_postgres, on_sqlite
from tests.service.api.support import predict, problem
from tests.service.helpers import applicants, finish

ROWS = applicants().test.head(200)


@pytest.fixture(scope="module")
def scorecard(sqlite_client):
    dataset = sqlite_client.post("/datasets", content=lender.training_file(), params={"missing": lender.READ.missing})
    job = sqlite_client.post("/jobs", json=lender.SPEC | {"train": dataset.json()["id"], "learner": "scorecard"})
    return finish(sqlite_client, job.json())["model_id"]


def export(client, model, **query):
    return client.get(f"/models/{model}/export", params=query)


def test_the_query_gives_the_services_answers_on_its_own_kind_of_database(client, trained, backend, request):
    reply = export(client, trained["model_id"], format="sql", dialect=backend, table="loans", keep=["sex", "age"])
    assert reply.headers["content-disposition"] == f'attachment; filename="{trained["model_id"]}.sql"'
    if backend == "sqlite":
        answers = on_sqlite(reply.text, ROWS, "loans")
    else:
        answers = on_postgres(request.getfixturevalue("postgres").url(), reply.text, ROWS, "loans")
    served = predict(client, trained["model_id"], ROWS)
    assert (answers["sex"], answers["prediction"]) == (ROWS["sex"].to_list(), served["predictions"])
    assert answers["score"] == pytest.approx(served["scores"], abs=1e-9)
    assert answers["risk"] == pytest.approx(served["risks"], abs=1e-9)


def test_every_export_of_a_scorecard_by_its_alias_on_ten_thousand_awkward_rows(sqlite_client, scorecard):
    rows, as_json = lender.new_rows(), {"Accept": "application/json"}
    assert sqlite_client.put("/aliases/exported", json={"model_id": scorecard}).is_success
    served = sqlite_client.post("/predict?model_id=exported", content=rows.write_csv(), headers=as_json).json()
    graph, points = (export(sqlite_client, "exported", format=format) for format in ("onnx", "scorecard"))
    query = export(sqlite_client, "exported", format="sql", dialect="sqlite")
    assert sqlite_client.delete("/aliases/exported").is_success
    for answers in (on_onnxruntime(graph.content, rows), on_sqlite(query.text, rows)):
        assert (answers["prediction"], answers["points"]) == (served["predictions"], served["points"])
        for name in ("score", "risk"):
            assert answers[name] == pytest.approx(served[f"{name}s"], abs=1e-9)
    assert by_adding_points(points.text, rows) == (served["points"], [each == "yes" for each in served["predictions"]])
    assert points.headers["content-type"] == "text/csv; charset=utf-8"
    assert points.headers["content-disposition"] == f'attachment; filename="{scorecard}-scorecard.csv"'


def test_the_checks_pass_the_exports(sqlite_client, scorecard):
    query = export(sqlite_client, scorecard, format="sql_check", dialect="sqlite")
    assert query.headers["content-disposition"] == f'attachment; filename="{scorecard}-check.sql"'
    assert on_sqlite(query.text)["fairshift_row"] == []
    rows = export(sqlite_client, scorecard, format="onnx_check").json()
    found = on_onnxruntime(export(sqlite_client, scorecard, format="onnx").content, pl.DataFrame(rows["inputs"]))
    assert found["points"] == rows["outputs"]["points"]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ({}, "format"),
        ({"format": "pmml"}, "format"),
        ({"format": "scorecard"}, "format"),
        ({"format": "sql", "dialect": "cobol"}, "dialect"),
        ({"format": "onnx", "dialect": "sqlite"}, "dialect"),
        ({"format": "sql", "table": "a."}, "table"),
    ],
)
def test_refusals_name_the_parameter(sqlite_client, sqlite_trained, query, field):
    assert problem(export(sqlite_client, sqlite_trained["model_id"], **query), 422)["errors"][0]["field"] == field


def test_an_unknown_model(sqlite_client):
    problem(export(sqlite_client, "nothing", format="sql"), 404)
