"""Every way to call the service, and the command line, gives a row the answer that the library gives it alone."""

import io
import json
import sys

import polars as pl
import pytest

from fairshift_service.cli import main
from fairshift_service.models.store import add_model
from tests.core.model.written_rows import TRAININGS, as_csv, calls, trained_on

AS_JSON = {"Accept": "application/json"}


def answer(reply):
    document = reply.json()
    if reply.status_code == 200:
        return document["scores"] if "scores" in document else document["outputs"][1]["data"]
    assert reply.status_code == 422, reply.text
    return document["code"], document["errors"][0]["field"], document["errors"][0]["row"]


def tensors(rows):
    return [
        {"name": name, "shape": [len(rows)], "datatype": "BYTES", "data": [row[name] for row in rows]}
        for name in rows[0]
    ]


@pytest.mark.parametrize(("seed", "training"), list(enumerate(TRAININGS, 10))[:2])
def test_any_split_order_and_route_gives_the_same_score_or_refusal(seed, training, api, sqlite_shared):
    model = trained_on(training)
    with sqlite_shared.database.write() as session:
        name = add_model(session, model, None)
    predict, invocations = f"/predict?model_id={name}", f"/invocations?model_id={name}"
    for number, (rows, expected) in enumerate(calls(model, seed)):
        split = {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
        requests = [
            (predict, {"json": {"records": rows}}),
            (invocations, {"json": {"dataframe_split": split}}),
            (f"/v2/models/{name}/infer", {"json": {"inputs": tensors(rows)}}),
        ]
        files = [
            (predict, {"files": {"file": as_csv(rows, ";").encode()}, "headers": AS_JSON}),
            (predict, {"content": "\n".join(map(json.dumps, rows)), "headers": AS_JSON}),
            (invocations, {"content": as_csv(rows), "headers": {"Content-Type": "text/csv"}}),
        ]
        for path, request in requests + (files if len(rows) > 1 else [files[number % len(files)]]):
            assert answer(api.post(path, **request)) == expected, (path, rows)


def test_the_command_line_gives_the_same_score_or_refusal(tmp_path, monkeypatch, capsys):
    model, file = trained_on("American file"), tmp_path / "rows.csv"
    model.save(saved := tmp_path / "loan.fairshift")
    monkeypatch.setattr(sys, "argv", ["fairshift", "predict", str(saved), str(file)])
    for rows, expected in calls(model, 12):
        file.write_text(as_csv(rows), encoding="utf-8")
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        if isinstance(expected, list):
            assert pl.read_csv(io.StringIO(out))["score"].to_list() == expected
        else:
            assert (ended.value.code, out) == (1, "")
            assert f"Row {expected[2]}, column {expected[1]!r}" in err
