"""Rows of weight 0 change nothing, and weights go with a population file."""

import numpy as np
import polars as pl
import pytest

from fairshift import DecisionAuditSpec, RFLearn2, audit_decisions, audit_model, search, train
from fairshift.training.job import check
from tests.core.support import FEW, refusal

SPEC, ROW = FEW.spec | {"weight": "w", "tolerance": 0.2}, pl.int_range(pl.len())
TABLES = {name: getattr(FEW, name).with_columns(w=1.0 + ROW % 3) for name in ("train", "population", "test")}
GHOSTS = 40


def haunted(table):
    """With rows of weight 0 at the start and in the middle, full of what would change or stop a job."""
    odd = {"sex": "test record", "repaid": "maybe", "housing": "boat", "late_payments": "lots", "income": 1e9, "w": 0.0}
    ghosts = table.head(GHOSTS // 2).with_columns(pl.lit(odd[name]).alias(name) for name in odd if name in table)
    return pl.concat([ghosts, table.head(100), ghosts, table.slice(100)], how="vertical_relaxed")


def figures(report):
    return report.model_dump(exclude={"solver": {"seconds"}, "data": {"weightless_rows"}})


@pytest.mark.parametrize("learner", ["logistic", "scorecard"])
def test_a_job_gives_the_same_model_and_report_and_counts_them(learner):
    spec = SPEC | {"learner": learner}
    plain, other = train(spec, **TABLES), train(spec, **{name: haunted(table) for name, table in TABLES.items()})
    assert other.model.document == plain.model.document
    assert figures(other.report) == figures(plain.report)
    assert (plain.report.data.weightless_rows, other.report.data.weightless_rows) == ({}, dict.fromkeys(TABLES, GHOSTS))


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
def test_an_estimator_gives_the_same_model_and_accuracy():
    def arguments(table):
        return {"X": table.drop("repaid", "w"), "y": table["repaid"], "sample_weight": table["w"]}

    rows = TABLES["train"]
    plain, other = (RFLearn2().fit(**arguments(each), sensitive_features="sex") for each in (rows, haunted(rows)))
    assert other.model_.document == plain.model_.document
    unknown = pl.concat([rows.head(5).with_columns(repaid=pl.lit("maybe"), w=0.0), rows])
    assert plain.score(**arguments(unknown)) == plain.score(**arguments(rows))


def test_audits_give_the_same_figures_and_count_them():
    rows, model = TABLES["test"].with_columns(approved=pl.col("age") > 35), train(SPEC, TABLES["train"]).model
    asked = DecisionAuditSpec(decision="approved", protected=["sex"], label="repaid", weight="w")
    for audit in lambda table: audit_model(model, table), lambda table: audit_decisions(table, asked):
        assert audit(haunted(rows)) == audit(rows).model_copy(update={"weightless_rows": GHOSTS})


def test_a_search_holds_back_the_same_rows():
    spec = SPEC | {"search": {"learners": ["logistic"], "limits": [0.2], "drop_features": 0}}
    tables = TABLES["train"], TABLES["population"]
    plain, other = search(spec, *tables), search(spec, *map(haunted, tables))
    assert other.report == plain.report
    assert other.trained[1].report.data.weightless_rows == {"train": GHOSTS, "population": GHOSTS}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(("column", "value"), [("w", "-1"), ("income", "12o0")])
def test_an_error_gives_the_rows_number_in_its_own_file(name, column, value):
    table = haunted(TABLES[name])
    table = table.with_columns(table[column].cast(pl.String).scatter(300, value))
    error = refusal(check, SPEC, **TABLES | {name: table})
    assert (error.row, "ow 301" in error.message) == (301, True)


def test_a_table_that_stands_for_nobody_is_refused():
    assert "Every weight" in refusal(check, SPEC, TABLES["train"].with_columns(w=0)).message


@pytest.mark.parametrize("weights", [None, np.where(FEW.population["age"] > 40, 4.0, 1.0)])
def test_a_weighted_job_takes_a_population_with_or_without_weights_of_its_own(weights):
    population = FEW.population if weights is None else FEW.population.with_columns(w=weights)
    trained = train(SPEC, TABLES["train"], population)
    approved = np.array(trained.model.score(population).scores) > 0.5
    assert trained.report.verdict.basis == "population"
    assert trained.report.population.selection_rate == pytest.approx(np.average(approved, weights=weights))
