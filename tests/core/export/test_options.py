"""What can be asked of an export, and that a user's text stays text in it."""

import sys
from typing import get_args

import polars as pl
import pytest
import sqlglot
from sqlglot import exp

from fairshift import Model
from fairshift.export import SqlDialect
from tests.core.export import lender
from tests.core.export.targets import on_postgres, on_sqlite
from tests.core.export.test_scores import DATABASES, RELEASED, TARGETS, assert_same, rebuilt, wide_model
from tests.core.support import refusal


def renamed(model, old, new):
    columns = [each.model_copy(update={"name": new}) if each.name == old else each for each in model.encoder.columns]
    return rebuilt(model, columns=columns)


@pytest.mark.parametrize("learner", ["logistic", "scorecard", "boosted_trees"])
@pytest.mark.parametrize("target", DATABASES)
def test_kept_columns_come_first(learner, run):
    model, rows = lender.model(learner), lender.new_rows().head(5).with_columns(pl.Series("Loan 'id'", [5, 4, 3, 2, 1]))
    answers = run(model, rows, keep=["Loan 'id'", "age"])
    assert list(answers)[:5] == ["Loan 'id'", "age", "prediction", "score", "risk"]
    assert (answers["Loan 'id'"], answers["age"]) == ([5, 4, 3, 2, 1], rows["age"].to_list())
    assert_same(answers, model, rows)


def test_another_table_in_a_schema():
    model, rows = lender.model("logistic"), lender.new_rows().head(5)
    query = model.export("sql", dialect="sqlite", table='temp.new "loans"')
    assert_same(on_sqlite(f"SELECT * FROM ({query})", rows, 'temp."new ""loans"""'), model, rows)


def test_sqlite_does_not_take_an_absent_column_for_text():
    with pytest.raises(Exception, match=r"no such column: given\.region"):
        on_sqlite(lender.model("logistic").export("sql", dialect="sqlite"), lender.new_rows().head(1).drop("region"))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["a\n-- b\rc", "margin", "cell", "v0", "risk", "地域"])
def test_names_that_could_clash_with_the_exports_own(name, run):
    model, rows = renamed(lender.model("logistic"), "region", name), lender.new_rows().head(5).rename({"region": name})
    assert_same(run(model, rows), model, rows)


@pytest.mark.parametrize("dialect", sorted(set(get_args(SqlDialect)) - {"postgresql"}))
def test_every_dialect_reads_back_as_one_select_with_the_users_text_whole(dialect):
    (query,) = sqlglot.parse(lender.model("logistic").export("sql", dialect=dialect), dialect)
    assert isinstance(query, exp.Select)
    assert query.named_selects == ["prediction", "score", "risk"]
    assert lender.NAME in {name.this for name in query.find_all(exp.Identifier)}
    texts = {text.this for text in query.find_all(exp.Literal, exp.National)}
    texts |= {bytes.fromhex(text.this).decode() for text in query.find_all(exp.HexString)}
    assert set(map(str.lower, lender.CATEGORIES)) <= texts


def test_postgres_is_the_default_under_both_its_names():
    model = lender.model("logistic")
    queries = [model.export("sql", **options) for options in ({}, {"dialect": "postgres"}, {"dialect": "postgresql"})]
    assert len({query.partition("\n")[2] for query in queries}) == 1


def test_postgres_does_not_compile_a_forest(postgres):
    """Compiling takes minutes, and starts when the planner's cost passes 100,000."""
    query = lender.model("boosted_trees").export("sql")
    (plan,) = on_postgres(postgres.url(), f"EXPLAIN (FORMAT JSON) {query}", lender.new_rows())["QUERY PLAN"]
    assert plan[0]["Plan"]["Total Cost"] < 10_000


@pytest.mark.parametrize(
    ("learner", "arguments", "code", "field", "words"),
    [
        ("mlp", {"format": "sql"}, "unsupported_export", "format", "as onnx"),
        ("logistic", {"format": "scorecard"}, "unsupported_export", "format", "learner scorecard"),
        ("logistic", {"format": "onx"}, "invalid_option", "format", "Did you mean 'onnx'"),
        ("logistic", {"format": "sql", "dialect": "sqlite3"}, "invalid_option", "dialect", "Did you mean 'sqlite'"),
        ("logistic", {"format": "onnx", "dialect": "sqlite"}, "invalid_option", "dialect", "sql only"),
        ("logistic", {"format": "onnx", "keep": ["id"]}, "invalid_option", "keep", "sql only"),
        ("logistic", {"format": "sql_check", "table": "a"}, "invalid_option", "table", "sql only"),
        ("mlp", {"format": "sql_check"}, "unsupported_export", "format", "as onnx"),
        ("logistic", {"format": "sql", "table": "a."}, "invalid_option", "table", "empty"),
        ("logistic", {"format": "sql", "keep": ["Score"]}, "invalid_option", "keep", "score"),
        ("logistic", {"format": "sql", "keep": ["id", "id"]}, "invalid_option", "keep", "twice"),
    ],
)
def test_refusals(learner, arguments, code, field, words):
    model = Model.load(RELEASED / f"{learner}.fairshift")
    error = refusal(model.export, **arguments)
    assert (error.code, error.field) == (code, field)
    assert words in error.message


def test_what_sql_cannot_hold_is_refused():
    assert "1,700 columns" in refusal(wide_model(1_700).export, "sql").message
    assert "NUL" in refusal(renamed(lender.model("logistic"), "region", "a\0b").export, "sql").message


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "fairshift.export.onnx.model", raising=False)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "fairshift[onnx]" in refusal(lender.model("logistic").export, "onnx").message
