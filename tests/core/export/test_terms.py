"""The exports carry a policy's rules and money."""

from functools import cache
from itertools import chain

import numpy as np
import polars as pl
import pytest
import sqlglot

from fairshift.export import SqlDialect
from tests.core.export.targets import by_adding_points, on_onnxruntime, on_sqlite
from tests.core.export.test_scores import TARGETS
from tests.core.policy.lending import PLAIN, RULES, TRUTH, fitted, whole
from tests.core.support import approved, refusal

PLACE = pl.int_range(pl.len())
ROWS = TRUTH.head(1_500).with_columns(
    housing=pl.when(PLACE % 20 > 0).then("housing"), debt_ratio=pl.when(PLACE % 31 > 0).then("debt_ratio")
)


@cache
def for_risk():
    more = [{"name": "Late", "where": {"late_payments": ["3", 4]}}, {"name": "Young", "where": {"age": {"max": 21}}}]
    return fitted(PLAIN | {"rules": RULES + more, "learner": "scorecard"})


def policy(kind):
    return for_risk() if kind == "risk" else whole(kind)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", ["logistic", "scorecard", "boosted_trees", "risk"])
def test_each_target_decides_every_row_as_the_library_does(run, kind):
    rows = ROWS.select(each.name for each in policy(kind).inputs)
    expected, found = policy(kind).score(rows), run(policy(kind), rows)
    assert found["prediction"] == expected.predictions
    np.testing.assert_allclose([found["score"], found["risk"]], [expected.scores, expected.risks], atol=1e-9)
    if "rule" in found:
        assert found["rule"] == [next(iter(names), None) for names in expected.rules]


def test_a_network_does_in_onnx():
    assert on_onnxruntime(whole("mlp").export("onnx"), ROWS)["prediction"] == whole("mlp").score(ROWS).predictions


@pytest.mark.parametrize("kind", ["scorecard", "risk"])
def test_the_points_file_does(kind):
    text = policy(kind).export("scorecard")
    for rows in ROWS, ROWS.with_columns(pl.col("bankrupt").replace({"yes": "Y", "no": "N"})):
        assert by_adding_points(text, rows)[1] == approved(policy(kind), rows).tolist()


def test_a_query_gives_each_applicant_the_points_that_they_need():
    found = on_sqlite(whole("scorecard").export("sql", dialect="sqlite"), ROWS)
    passes = [
        rule is None and needed is not None and points >= needed
        for points, needed, rule in zip(found["points"], found["cut_off"], found["rule"], strict=True)
    ]
    assert passes == approved(whole("scorecard"), ROWS).tolist()
    assert refusal(whole().export, "sql", keep=["Rule"]).field == "keep"


@pytest.mark.parametrize("wrong", [{"gain": pl.lit(None, pl.Float64)}, {"loan_amount": -1.0}])
def test_money_that_the_library_refuses_gets_no_answer(wrong):
    rows = ROWS.head(30).with_columns(**wrong)
    assert {*chain(*on_sqlite(whole().export("sql", dialect="sqlite"), rows).values())} == {None}
    with pytest.raises(Exception, match="gain or loss"):
        on_onnxruntime(whole().export("onnx"), rows)


@pytest.mark.parametrize("dialect", [each for each in SqlDialect.__args__ if each != "postgresql"])
def test_a_rules_name_stays_text_in_every_dialect(dialect):
    (query,) = sqlglot.parse(whole().export("sql", dialect=dialect), read=dialect)
    assert RULES[1]["name"] in [each.name for each in query.find_all(sqlglot.exp.Literal, sqlglot.exp.National)]
