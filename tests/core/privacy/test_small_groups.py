"""No rate is shown for fewer than five rows, nor a gap from which it would follow."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest

from fairshift import DecisionAuditSpec, audit_decisions, train
from fairshift.evaluation.comparison_csv import comparisons_csv
from tests.core.privacy.test_rare_values import REVIEWED, SPEC, job, loans, planted

COUNTS = {"rows", "rows_with_outcome", "reference_rows", "reference_selection_rate", "cell"}


def small_parts(node):
    """Every part of a document that is about one to four rows."""
    if isinstance(node, dict):
        if isinstance(rows := node.get("rows"), int) and 0 < rows < 5:
            yield node
        node = list(node.values())
    if isinstance(node, list):
        for each in node:
            yield from small_parts(each)


def figures(part):
    return {name for name, value in part.items() if type(value) in (float, tuple)} - COUNTS


@cache
def with_declined():
    table = planted(loans(1_500), sex=["x"] * 3, applied=[date(2023, 6, 14)], income=[9e4] * 3)
    seen = table.with_columns(repaid=pl.when(pl.col("income") > 3e4).then("repaid"))
    spec = REVIEWED | {"unlabelled": "unselected", "learner": "scorecard", "ignore": ["born"], "selection_rate": 0.68}
    return train(spec, seen)


@pytest.mark.parametrize("name", ["logistic", "strata", "population", "declined"])
def test_a_job_gives_only_the_size_of_a_small_group_period_or_cell(name):
    trained = with_declined() if name == "declined" else job(name)
    parts = list(small_parts([trained.report.model_dump(), trained.model.weights().model_dump()]))
    assert parts
    # A swap cell's share is of its whole group.
    assert [part for part in parts if figures(part) - {"share"}] == []


def test_a_small_group_is_in_no_gap_and_no_swap_cell_and_keeps_the_verdict_open():
    report = with_declined().report
    for block in report.population, report.incumbent, report.baselines.unconstrained.population:
        women, men, few = block.groups
        assert (few.group, few.rows) == ({"sex": "(rare value 1)"}, 3)
        assert block.risk_difference == pytest.approx(abs(women.selection_rate - men.selection_rate))
    assert report.verdict.estimate == report.population.risk_difference
    assert report.certificate.curve[0].worst_case_risk_difference == pytest.approx(report.verdict.estimate)
    assert [each.group["sex"] for each in report.swap_set.kept.groups] == ["f", "m"]
    assert (report.verdict.status, report.verdict.bound < 0.5) == ("inconclusive", True)
    assert "too few rows to measure for sex=(rare value 1)" in report.verdict.summary


def audited(decided, **options):
    rows = len(decided)
    table = planted(loans(), sex=["x"] * rows, applied=[date(2023, 6, 14)] * rows)
    table = planted(table.with_columns(approved=pl.col("income") > 3e4), approved=decided)
    return audit_decisions(table, DecisionAuditSpec.parse(SPEC | {"decision": "approved", "time": "applied"} | options))


@pytest.mark.parametrize("options", [{}, {"criterion": "equalized_odds"}, {"reference": {"sex": "x"}}], ids=str)
def test_a_small_groups_decisions_move_nothing_in_an_audit_but_its_totals(options):
    def by_group(audit):
        own = audit.metrics.model_dump(include={"groups", "risk_difference", "impact_ratio", "disparity_interval"})
        return own, audit.verdict, audit.timeline, audit.warnings, comparisons_csv(audit.comparisons)

    assert by_group(audited([True] * 4, **options)) == by_group(audited([False] * 4, **options))


def test_five_rows_are_named_and_measured():
    audit = audited([True] * 5)
    assert (audit.metrics.groups[2].group, audit.metrics.groups[2].selection_rate) == ({"sex": "x"}, 1)
    assert audit.timeline.periods[0].selection_rate == 1


def test_a_bad_rate_needs_five_approvals():
    bad_rates = [audited([True] * rows + [False] * 9).metrics.groups[2].bad_outcome_rate for rows in (4, 5)]
    assert bad_rates == [None, pytest.approx(1 - loans()["repaid"].head(5).mean())]


def test_a_day_that_few_rows_have_is_no_period():
    days = [date(2024, 3, 4 + each) for each in np.arange(600) % 5]
    table = loans().with_columns(approved=pl.col("income") > 3e4, applied=pl.Series(days))
    spec = DecisionAuditSpec.parse(SPEC | {"decision": "approved", "time": "applied"})
    units = [audit_decisions(each, spec).timeline.unit for each in (table, planted(table, applied=[date(2024, 3, 13)]))]
    assert units == ["day", "week"]
