"""`fairshift export`."""

from pathlib import Path

import pytest

from tests.service.test_cli import folder, run, trained  # noqa: F401

# ruff: noqa: F811


def test_the_query_goes_to_standard_output(run, trained):
    result = run("export", "loan.fairshift", "--format", "sql", "--dialect", "sqlite", "--table", "t", "--keep", "id")
    assert result.out == trained.model.export("sql", dialect="sqlite", table="t", keep=["id"])


def test_the_files_ending_gives_the_format(run, trained):
    run("export", "loan.fairshift", "--out", "loan.onnx")
    assert Path("loan.onnx").read_bytes() == trained.model.export("onnx")


def test_the_checks(run, trained):
    run("export", "loan.fairshift", "--format", "sql_check", "--dialect", "mysql", "--out", "check.sql")
    run("export", "loan.fairshift", "--format", "onnx_check", "--out", "check.json")
    assert Path("check.sql").read_bytes().decode() == trained.model.export("sql_check", dialect="mysql")
    assert Path("check.json").read_text() == trained.model.export("onnx_check")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["loan.fairshift"], "Give --format"),
        (["loan.fairshift", "--out", "points.csv"], "has no points"),
        (["loan.fairshift", "--format", "sql", "--out", "loan.fairshift"], "the model file itself"),
        (["loan.fairshift", "--out", "nowhere/loan.sql"], "No such file"),
        (["rows.csv", "--format", "sql"], "not a usable fairshift model"),
    ],
)
def test_a_refusal_writes_nothing(run, arguments, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in run("export", *arguments, status=1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
