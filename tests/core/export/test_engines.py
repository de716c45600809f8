"""Awkward cells in real databases: each gets the library's answers, or none where the library refuses it."""

import json
import math
from datetime import date, datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from fairshift import InputError
from fairshift.export.sql.dialects import DIALECTS
from fairshift.policy.trees import TreeEnsemble
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.export.targets import by_adding_points, on_mysql
from tests.core.export.test_scores import DATABASES, assert_same, random_tree, rebuilt
from tests.core.support import refusal

TOWNS = ["Pena", "Peña", "Éléonore Åström", "Straße", "Izmir", "Οδός", "a\\b"]
ROW = {
    "income": 41_000.0,
    "debt": 0.3,
    "town": "Pena",
    "owner": True,
    "flag": 1,
    "term": 36,
    "opened": date(2020, 6, 1),
    "cohort": "2024-01-01",
    "product": "1.10",
}


@cache
def model(learner):
    """Every value of every column has an effect of its own, so no cell can be misread unseen."""
    rng, rows = np.random.default_rng(0), 2_000
    choices = {"town": TOWNS, "owner": [False, True], "flag": [0, 1], "term": [36, 60, 10**7]}
    choices |= {"cohort": ["2024-01-01", "2024-02-01"], "product": ["1.1", "1.10", "2.50"]}
    drawn = {name: rng.integers(len(values), size=rows) for name, values in choices.items()}
    income, debt, days = rng.lognormal(10.6, 0.4, rows), rng.uniform(0, 0.6, rows), rng.integers(17_000, 20_000, rows)
    log_odds = 2 * np.log(income / 4e4) - 4 * debt + (days - 18_500) / 1_000 + sum(drawn.values()) / 2 - 1.5
    table = pl.DataFrame({name: np.array(choices[name])[picks] for name, picks in drawn.items()}).with_columns(
        income=income.round(-2),
        debt=debt.round(2),
        opened=pl.Series(days, dtype=pl.Int32).cast(pl.Date),
        sex=rng.choice(["f", "m"], rows),
        repaid=(rng.random(rows) < expit(log_odds)) * 1,
    )
    spec = {"label": "repaid", "protected": ["sex"], "tolerance": 0.5, "categorical": ["term", "cohort", "product"]}
    return fit_tables(Spec.parse(spec | {"learner": learner}), table).model


def with_cells(name, cells):
    return pl.DataFrame([ROW] * len(cells)).with_columns(pl.Series(name, cells)).with_row_index("id")


def scores_of(fitted, rows):
    def score(row):
        try:
            return fitted.score([row]).scores[0]
        except InputError:
            return None

    return list(map(score, rows.to_dicts()))


def found_by(run, fitted, rows, types=None):
    answers = run(fitted, rows.cast({"id": pl.Int64}), types=types, keep=["id"])
    assert [each is None for each in answers["score"]] == [each is None for each in answers["prediction"]]
    return [score for _, score in sorted(zip(answers["id"], answers["score"], strict=True))]


BLANKS = [None, "", "   ", "NA", "null", "nan", "NaN", "\\N"]
TEXTS = {
    "town": [
        *TOWNS,
        *(
            "PEÑA",
            "peÑa",
            "Pen\u0303a",
            "Péna",
            "PENA.",
            "Pena  ",
            "\tPeña\r\n",
            "Pe\u200bna",
            "\ufeffPeña",
            "Pena\u3000",
        ),
        *(
            "éLÉONORE" + " " * 20 + "åSTRÖM",
            "Eleonore Astrom",
            "STRASSE",
            "strase",
            "İzmir",
            "IZMIR",
            "ΟΔΌΣ",
            "A\\B",
            "ab",
        ),
    ],
    "income": [
        *("41000", " 41000 ", "41000\t", "\xa041000", "+4.1E4", "41000.", "041000", ".5", "-0", "1e300", "1e-300"),
        *("-nan", "+nan", "inf", "-inf", "Infinity", "1e999", "1_000", "0x10", "41000d", "twelve", "12o0", "4 1", "1e"),
        *("41,000", "41.000", "true", "+", "2024-01-01"),
    ],
    "owner": ["true", "FALSE", "t", "0", "1", "Yes ", "n", "maybe"],
    "flag": ["true", "FALSE", "1", "0.0", "Y", "2", "maybe"],
    "term": ["36", "60 ", "036", "36.0", "60.000000", "3.6E1", "1.0E7", "1e+07", "36.5", "1e999", "thirty.six"],
    "opened": [
        *(
            "2020-06-01",
            " 2020-06-01 ",
            "2020-06-01 23:59:59",
            "2020-06-01T00:00:00.5+02:00",
            "2020-02-29",
            "2000-02-29",
        ),
        *(
            "0001-01-01",
            "9999-12-31",
            "2021-02-29",
            "1900-02-29",
            "2020-04-31",
            "2020-13-01",
            "0000-00-00",
            "0000-01-01",
        ),
        *("2020-06-01 x", "2020-06-01 10:00 or so", "03/04/2020", "infinity", "today"),
    ],
    "product": ["1.1", "1.10", "1.100", "2.5000000", "2.5", "2.50 ", "25e-1"],
    "cohort": ["2024-02-01", "2024-02-01 00:00:00", "2024-02-01T10:30", "2024-03-01"],
}
LEARNERS = ["logistic", "scorecard", "boosted_trees"]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("target", DATABASES)
def test_text(learner, run):
    usual = {name: str(cell) for name, cell in ROW.items()}
    changed = [usual | {name: cell} for name, cells in TEXTS.items() for cell in cells + BLANKS]
    rows = pl.DataFrame(changed).with_row_index("id")
    expected = scores_of(model(learner), rows)
    assert 25 < expected.count(None) < 35
    found = found_by(run, model(learner), rows)
    wrong = [
        row for row, *both in zip(changed, found, expected, strict=True) if both[0] != pytest.approx(both[1], abs=1e-9)
    ]
    assert [dict(row.items() - usual.items()) for row in wrong] == []


@pytest.mark.parametrize("target", DATABASES)
def test_a_form_that_only_the_library_reads_gets_no_decision(run):
    for name, cells in {
        "income": ["$1,200", "41 000", "４１０００"],
        "opened": ["1 Jun 2020"],
        "town": ["Ｐｅｎａ"],
    }.items():
        assert None not in scores_of(model("logistic"), rows := with_cells(name, cells))
        assert set(found_by(run, model("logistic"), rows)) == {None}


NOT_FINITE = [math.inf, -math.inf, math.nan, -math.nan, 1.7e308, 5e-324, 41.125]
SPELLINGS = ["Pena", "Peña", "PEÑA ", "Péna"]
TYPED = [
    *((target, "income", "DOUBLE PRECISION", NOT_FINITE) for target in ("sqlite", "postgres", "duckdb")),
    ("mysql", "income", "DOUBLE", NOT_FINITE[4:]),
    *((target, "income", "DECIMAL(30, 3)", [41_000.0, 41.125]) for target in DATABASES),
    *((target, "term", kind, [36.0, 60.0, 1e7, 37.0]) for target in DATABASES for kind in ("DECIMAL(30, 10)", "REAL")),
    *((target, "town", "CHAR(20)", SPELLINGS) for target in DATABASES),
    *((target, "flag", "BOOLEAN", [True, False, None]) for target in DATABASES),
    *((target, "cohort", None, [datetime(2024, 2, 1, 9, 30), datetime(2024, 3, 1)]) for target in DATABASES),
    *(("mysql", name, "BIT(1)", [1, 0, None]) for name in ("owner", "flag")),
    *(("postgres", name, "BIT(1)", ["1", "0", None]) for name in ("owner", "flag")),
    ("duckdb", "owner", "BIT", ["1", "0", None]),
    *((target, "income", "BOOLEAN", [True]) for target in ("postgres", "duckdb")),
    ("sqlite", "town", "TEXT COLLATE NOCASE", SPELLINGS),
    ("duckdb", "town", "TEXT COLLATE NOCASE.NOACCENT", SPELLINGS),
    ("duckdb", "town", "ENUM('Pena', 'Peña')", SPELLINGS[:2]),
    ("mysql", "town", "VARCHAR(5) CHARACTER SET latin1", SPELLINGS),
    ("mysql", "town", "VARCHAR(5) COLLATE utf8mb4_unicode_ci", SPELLINGS),
    ("mysql", "town", "VARBINARY(9)", SPELLINGS),
]


@pytest.mark.parametrize(("target", "name", "kind", "cells"), TYPED)
def test_a_columns_own_type(name, kind, cells, run):
    rows = with_cells(name, cells)
    expected = scores_of(model("logistic"), rows)
    assert found_by(run, model("logistic"), rows, {name: kind}) == pytest.approx(expected, abs=1e-12)


def test_the_points_file_spells_each_category_as_the_data_does():
    text = model("scorecard").export("scorecard")
    for name, cells in {"product": ["1.1", "1.10", "2.50"], "town": TOWNS}.items():
        assert all(json.dumps(cell, ensure_ascii=False).replace('"', '""') in text for cell in cells)
        rows = with_cells(name, cells)
        assert by_adding_points(text, rows)[0] == model("scorecard").score(rows).points


def edges():
    (debt,) = (column for column in model("scorecard").points_table().columns if column.name == "debt")
    return [each.low for each in debt.bins if each.low is not None]


@pytest.mark.parametrize("target", DATABASES)
def test_the_floats_beside_an_edge(run):
    cells = [edge + step * math.ulp(edge) for edge in edges() for step in (-40, -2, -1, 0, 1)]
    rows = with_cells("debt", cells)
    assert found_by(run, model("scorecard"), rows) == pytest.approx(scores_of(model("scorecard"), rows))


@pytest.mark.parametrize(("target", "kind"), [("postgres", "REAL"), ("duckdb", "FLOAT"), ("mysql", "FLOAT")])
def test_a_32_bit_float_on_an_edge(kind, run):
    assert any(float(np.float32(edge)) < edge for edge in edges())
    rows = with_cells("debt", edges())
    assert found_by(run, model("scorecard"), rows, {"debt": kind}) == pytest.approx(scores_of(model("scorecard"), rows))


@pytest.mark.parametrize("mode", ["NO_BACKSLASH_ESCAPES", "TRADITIONAL,ONLY_FULL_GROUP_BY"])
def test_mysql_in_another_mode_and_character_set(mysql, mode):
    fitted, rows = model("boosted_trees"), with_cells("town", [*TOWNS, "unseen"]).drop("id")
    query = fitted.export("sql", dialect="mysql")
    on_mysql(mysql, "SELECT 1", rows)
    assert_same(on_mysql(mysql, query.encode(), charset="latin1", sql_mode=mode), fitted, rows)


def test_mysql_computes_each_step_once(mysql):
    plan = on_mysql(
        mysql, f"EXPLAIN FORMAT=TRADITIONAL {model('scorecard').export('sql', dialect='mysql')}", pl.DataFrame([ROW])
    )
    assert plan["select_type"].count("DERIVED") == 3


def test_redshift_casts_no_boolean_to_text():
    query = model("logistic").export("sql", dialect="redshift")
    for name in "owner", "flag":
        assert query.count(f'given."{name}"') == query.count(f'CAST(given."{name}" AS SUPER)') > 0


@cache
def forest(trees):
    """Trees of 31 leaves on every column, with up to 240 thresholds for an amount, as in the largest default fit."""
    plain, rng = model("boosted_trees"), np.random.default_rng(0)
    parts = plain.encoder.parts
    amounts = [part.start for part in parts if part.column.type != "category"]
    thresholds = rng.uniform(-1, 1, 240).tolist()

    def threshold(slot):
        return rng.choice(thresholds) if slot in amounts else 1e-35

    slots = [part.start for part in parts] + 3 * amounts
    grown = [random_tree(rng, slots, threshold, chain=False) for _ in range(trees)]
    small = [tree.model_copy(update={"leaf_value": [each / 10 for each in tree.leaf_value]}) for tree in grown]
    return rebuilt(plain, scorer=TreeEnsemble(trees=small, intercept=0.1, width=plain.encoder.width).model_dump())


@pytest.mark.parametrize("target", DATABASES)
def test_the_largest_default_forest_runs(run):
    rows = with_cells("town", ["Peña", "unseen", None]).with_columns(debt=pl.Series([0.1, 0.2, None]))
    assert found_by(run, forest(240), rows) == pytest.approx(scores_of(forest(240), rows), abs=1e-9)


@pytest.mark.parametrize("dialect", ["trino", "bigquery"])
def test_it_fits_the_least_limit_with_its_check(dialect):
    for format in "sql", "sql_check":
        assert len(forest(240).export(format, dialect=dialect).encode()) <= 1_000_000


def test_a_query_past_the_limit_is_refused_with_what_would_fit():
    error = refusal(forest(400).export, "sql", dialect="trino")
    assert (error.code, error.field) == ("unsupported_export", "dialect")
    assert all(word in error.message for word in ("1,000,000", "postgres", "scorecard", "onnx"))
    assert "bigquery" not in error.message


def test_near_the_limit_the_check_has_fewer_rows(monkeypatch):
    fitted = model("logistic")
    whole = fitted.export("sql_check", dialect="trino")
    monkeypatch.setattr(DIALECTS["trino"], "most_bytes", len(whole) - 1)
    assert len(fitted.export("sql", dialect="trino")) < len(fitted.export("sql_check", dialect="trino")) < len(whole)
