"""The checking query and rows: they pass a right engine, catch a wrong one, and hold no applicant."""

import json
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sqlglot

from fairshift import Model
from fairshift.export.sql.dialects import DIALECTS
from fairshift.policy.trees import Tree, TreeEnsemble
from tests.core.export import lender, test_engines
from tests.core.export.targets import on_duckdb, on_sqlite
from tests.core.export.test_scores import DATABASES, RELEASED, rebuilt
from tests.core.export.test_terms import for_risk
from tests.core.policy.lending import whole
from tests.service.programs import lacking

MODELS = {
    "logistic": lambda: lender.model("logistic"),
    "scorecard": lambda: lender.model("scorecard"),
    "boosted_trees": lambda: lender.model("boosted_trees"),
    "rules": for_risk,
    "profit": lambda: whole("scorecard"),
    "released": lambda: Model.load(RELEASED / "boosted_trees.fairshift"),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("target", DATABASES)
def test_the_query_finds_nothing_in_an_empty_database(name, target, execute):
    found = execute(MODELS[name]().export("sql_check", dialect=target))
    assert {"fairshift_row", "expected_prediction", "found_prediction"} <= found.keys()
    assert found["fairshift_row"] == []


@pytest.mark.parametrize(
    ("learner", "right", "wrong"),
    [
        ("logistic", 'COLLATE "C"', "COLLATE NOACCENT"),
        ("logistic", "LOWER(", "("),
        ("logistic", "TRIM(", "LTRIM("),
        ("logistic", "[0-9]+[.]?", "[0-9_]+[.]?"),
        ("scorecard", "_income AS DOUBLE) < ", "_income AS FLOAT) < "),
        ("scorecard", "'1970-01-01'", "'1969-12-31'"),
        ("scorecard", "'1970-01-01'", "'1970-01-02'"),
        ("boosted_trees", "SUM(part)", "AVG(part)"),
        ("logistic", "FROM fairshift_margins", "FROM fairshift_margins WHERE kept_1 > 1"),
    ],
)
def test_it_finds_an_engine_that_is_wrong(learner, right, wrong):
    query = test_engines.model(learner).export("sql_check", dialect="duckdb")
    assert right in query
    assert on_duckdb(query)["fairshift_row"] == []
    assert on_duckdb(query.replace(right, wrong))["fairshift_row"]


def test_it_tries_every_rule_and_both_decisions():
    query = for_risk().export("sql_check", dialect="sqlite")
    rows = on_sqlite(query.replace("WHERE got.", "WHERE 1 OR got."))
    assert set(rows["found_rule"]) == {None, *(rule.name for rule in for_risk().policy.terms.rules)}
    assert set(rows["found_prediction"]) == {None, *for_risk().classes}


@pytest.mark.parametrize("dialect", sorted(DIALECTS.keys() - DATABASES))
def test_the_other_dialects_parse(dialect):
    (query,) = sqlglot.parse(test_engines.forest(2).export("sql_check", dialect=dialect), dialect)
    assert query.named_selects[-2:] == ["expected_risk", "found_risk"]


@pytest.mark.parametrize("dialect", ["trino", "snowflake"])
def test_the_query_for_typed_columns_passes_once_translated_for_duckdb(dialect):
    query = test_engines.forest(2).export("sql_check", dialect=dialect)
    assert on_duckdb(sqlglot.transpile(query, dialect, "duckdb")[0])["fairshift_row"] == []


@pytest.mark.parametrize("learner", ["scorecard", "boosted_trees"])
def test_both_checks_have_the_same_rows_and_none_is_a_training_row(learner):
    model = lender.model(learner)
    rows = json.loads(model.export("onnx_check"))["inputs"]
    in_query = on_sqlite(model.export("sql_check", dialect="sqlite").replace("WHERE got.", "WHERE 1 OR got."))
    assert [cell and float(cell) for cell in in_query["income"][: len(rows["income"])]] == rows["income"]
    made_up = set(zip(rows["income"], rows["debt_ratio"], rows["age"], strict=True))
    assert len(made_up) > 100
    assert not made_up & set(lender.training_table().frame.select("income", "debt_ratio", "age").rows())


# The environments that the Makefile makes. The first is the oldest that docs/scoring.md names.
OLD_RUNTIMES = re.search("^ONNXRUNTIMES = (.*)", Path(__file__).parents[3].joinpath("Makefile").read_text(), re.M)[
    1
].split()
ON_RUNTIME = """
import json, pathlib, sys
import numpy as np, onnxruntime

options, found = onnxruntime.SessionOptions(), {"version": onnxruntime.__version__}
options.intra_op_num_threads = 1
for file in pathlib.Path(sys.argv[1]).glob("*.onnx"):
    session, rows = onnxruntime.InferenceSession(file, options), json.loads(file.with_suffix(".json").read_text())
    kinds = {each.name: object if each.type == "tensor(string)" else float for each in session.get_inputs()}
    feed = {name: np.array(cells, kinds[name]).reshape(-1, 1) for name, cells in rows["inputs"].items()}
    results = session.run(list(rows["outputs"]), feed)
    found[file.stem] = {name: result[:, 0].tolist() for name, result in zip(rows["outputs"], results)}
print(json.dumps(found))
"""


def with_twin_numbers():
    """The first root's children are split 1 and leaf 1."""
    model = lender.model("boosted_trees")
    start = model.encoder.starts[model.encoder.names.index("debt_ratio")]
    shape = {"left_child": [1, ~0], "right_child": [~1, ~2], "internal_count": [3, 2], "leaf_count": [1, 1, 1]}
    tree = Tree(split_feature=[start] * 2, threshold=[0.5, -0.5], leaf_value=[1.0, -2.0, 3.0], **shape)
    forest = TreeEnsemble(trees=[tree], intercept=0.0, width=model.encoder.width)
    return rebuilt(model, scorer=forest.model_dump(), average_contributions=[0.0] * len(model.encoder.columns))


@cache
def onnx_files():
    models = {name: made() for name, made in MODELS.items()}
    models |= {"mlp": lender.model("mlp"), "twins": with_twin_numbers(), "deep": test_engines.forest(20)}
    models["plain-mlp"] = Model.load(RELEASED / "mlp.fairshift")
    return {name: (model.export("onnx"), model.export("onnx_check")) for name, model in models.items()}


@pytest.mark.parametrize("version", [*OLD_RUNTIMES, "newest"])
def test_every_learner_gives_the_rows_answers_on_onnxruntime(version, tmp_path):
    python = Path(sys.executable) if version == "newest" else Path(sys.prefix, f"onnxruntime-{version}/bin/python")
    if not python.exists():
        lacking(f"onnxruntime {version} has no environment at {python}; `make test` makes it.")
    for name, (graph, rows) in onnx_files().items():
        (tmp_path / f"{name}.onnx").write_bytes(graph)
        (tmp_path / f"{name}.json").write_text(rows)
    found = json.loads(subprocess.check_output([python, "-c", ON_RUNTIME, tmp_path]))
    assert version in (found["version"], "newest")
    for name, (_, rows) in onnx_files().items():
        expected = json.loads(rows)["outputs"]
        assert len(expected["score"]) > 40
        for output, values in expected.items():
            if output in ("score", "risk"):
                np.testing.assert_allclose(found[name][output], np.array(values, float), atol=1e-10, err_msg=name)
            else:
                assert found[name][output] == values, name
