from datetime import date

import numpy as np
import polars as pl
import pytest

from fairshift import train
from fairshift.evidence.overlap import overlap
from fairshift.training.job import check
from tests.core.support import FEW, LOANS, codes, planned, refusal

ROW = pl.int_range(pl.len())


def fitted(table, **options):
    return train(FEW.spec | options, table, test=table.head(50))


def test_identifiers_and_free_text_are_left_out_and_amounts_are_not():
    table = FEW.train.with_columns(
        reference="A" + ROW.cast(pl.String),
        number=3 * ROW + 7,
        customer_id=ROW.hash(1) % 10**9,
        balance=ROW.hash(2) % 10**9,
        card=10**17 + ROW,
        empty=None,
    )
    report = fitted(table).report
    assert report.data.left_out == ["card", "customer_id", "empty", "number", "reference"]
    assert "balance" in report.data.features
    assert "number" in fitted(table, features=["age", "number"]).report.data.features


def test_a_leak_and_a_copy_of_the_group_are_named_where_they_are_allowed():
    table = FEW.train.with_columns(
        recovered=(pl.col("repaid") == "no") * (1 + pl.col("income")), title=pl.col("sex").replace({"male": "Mr"})
    )
    report = fitted(table, allow_inputs=["recovered", "title"]).report
    named = {(warning.code, warning.column) for warning in report.warnings if warning.column}
    assert named == {("label_leak", "recovered"), ("protected_proxy", "title")} | {
        ("protected_input", name) for name in ("age", "title")
    }


def test_missing_values_are_learnt_from_and_counted():
    table = FEW.train.with_columns(pl.when((pl.col("repaid") == "yes") | (ROW % 2 == 0)).then(pl.col("age")))
    result = fitted(table, tolerance=1, allow_inputs=["age"])
    record = FEW.test.row(0, named=True)
    present, missing = result.model.score_records([record, record | {"age": None}]).scores
    assert result.report.data.missing == {"age": table["age"].null_count()}
    assert missing < present / 3


def test_unseen_values_are_scored_with_a_warning():
    model, record = fitted(FEW.train).model, FEW.test.row(0, named=True) | {"region": "moon", "age": None}
    for scored in (model.score_records([record]), model.score(pl.DataFrame([record]))):
        assert {(w.code, w.column) for w in scored.warnings} == {
            ("unseen_category", "region"),
            ("unexpected_missing", "age"),
        }
        assert "moon" not in str(scored.warnings)


def test_the_stored_schema_decides_and_extremes_stay_finite():
    table = FEW.train.with_columns(applied=pl.date(2025, 1, 1) + pl.duration(days=ROW % 300))
    model = fitted(table, categorical=["credit_lines"]).model
    record = table.row(0, named=True) | {"credit_lines": 3, "applied": date(2025, 10, 27)}
    forms = [
        {"credit_lines": "3"},
        {"credit_lines": 3.0},
        {"housing": record["housing"].upper()},
        {"applied": "2090-01-01"},
    ]
    assert set(model.score_records([record | form for form in forms]).scores) == set(
        model.score_records([record]).scores
    )
    extremes = [record | {"debt_ratio": value} for value in (1e308, 50, -50, -1e308)]
    huge, large, small, tiny = model.score_records(extremes).scores
    assert 0 < huge == large < small == tiny < 1


def test_the_order_and_case_of_columns_change_nothing():
    shuffled = FEW.population.select(reversed(FEW.population.columns)).rename(str.upper)
    first = train(FEW.spec, FEW.train, FEW.population, FEW.test).model
    second = train(FEW.spec, FEW.train.select(reversed(FEW.train.columns)), shuffled, FEW.test).model
    assert first.to_bytes() == second.to_bytes()


def test_unlabelled_rows_can_be_dropped_and_are_counted():
    report = train(FEW.spec | {"unlabelled": "drop"}, FEW.applicants, test=FEW.test).report
    assert (report.train.rows, report.data.unlabelled_rows) == (len(FEW.train), 800 - len(FEW.train))
    assert "unlabelled_dropped" in codes(report)


def test_overlap_tells_shared_people_from_chance_matches():
    data, _ = planned(None, LOANS.train, LOANS.population)
    rows, half = data.train.rows.fingerprints, np.arange(len(data.train) // 2)
    assert (overlap(rows, rows), overlap(rows, data.population.rows.fingerprints)) == (1, 0)
    assert overlap(rows, rows[half]) == pytest.approx(0.5, abs=0.01)
    coarse, _ = planned({"features": ["age", "region", "purpose"]}, LOANS.train, LOANS.population)
    assert overlap(coarse.train.rows.fingerprints, coarse.population.rows.fingerprints) == 0


def changed(table, name, value):
    return table.with_columns(pl.when(ROW == 4).then(pl.lit(value)).otherwise(pl.col(name).cast(pl.String)).alias(name))


@pytest.mark.parametrize(
    ("options", "tables", "code", "words"),
    [
        ({"label": "repayed"}, {}, "unknown_column", "Did you mean 'repaid'"),
        ({"label": "region", "positive_label": "north"}, {}, "invalid_label", "5 values: 'centre'"),
        ({}, {"train": FEW.train.filter(repaid="yes")}, "invalid_label", "only 'yes'"),
        ({"positive_label": "paid"}, {}, "invalid_positive_label", "'no', 'yes'"),
        ({"label": "housing", "positive_label": None}, {}, "invalid_positive_label", "Set `positive_label`"),
        ({}, {"train": FEW.train.filter(sex="male")}, "one_group", "only 'male'"),
        ({}, {"population": FEW.population.filter(sex="male")}, "one_group", "fewer than two"),
        ({"protected": ["age"]}, {}, "too_many_groups", "bands"),
        ({"features": ["sex", "age"]}, {}, "invalid_spec", "both `protected` and `features`"),
        ({"monotone": {"region": "increasing"}}, {}, "invalid_spec", "not a number"),
        ({}, {"train": FEW.train.select("sex", "repaid")}, "no_features", "No column"),
        ({}, {"train": FEW.train.clear()}, "no_rows", "no rows"),
        ({}, {"train": FEW.applicants}, "missing_label", "`unlabelled` to `unselected`"),
        ({"unlabelled": "unselected"}, {}, "no_unselected_rows", "every row"),
        ({}, {"population": changed(FEW.population, "sex", "other")}, "unseen_group", "Row 5 of the population"),
        ({}, {"population": FEW.population.drop("age")}, "unknown_column", "'age' in the population"),
        (
            {},
            {"population": changed(FEW.population, "age", "old")},
            "invalid_number",
            "population: Row 5, column 'age'",
        ),
        ({}, {"test": changed(FEW.test, "repaid", "maybe")}, "invalid_label", "Row 5 of the test data"),
        ({}, {"test": changed(FEW.test, "repaid", None)}, "missing_label", "Row 5 of the test data"),
    ],
)
def test_unusable_data_is_refused_by_name(options, tables, code, words):
    error = refusal(check, FEW.spec | options, **{"train": FEW.train} | tables)
    assert error.code == code
    assert words in error.message
