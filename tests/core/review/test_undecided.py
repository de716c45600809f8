"""Audits of real decisions: some are pending or blank, and a file may hold refusals alone."""

import polars as pl
import pytest

from fairshift import DecisionAuditSpec, audit_decisions
from tests.core.support import codes, refusal

SIDES = {"positive_decision": "approved", "negative_decision": "refused"}


def rows(*decisions):
    column = pl.Series("decision", list(decisions) * 41, pl.String)
    return pl.DataFrame([column, pl.Series("sex", ["fm"[row % 7 < 3] for row in range(len(column))])])


def audit(table, **options):
    return audit_decisions(table, DecisionAuditSpec(decision="decision", protected=["sex"], **options))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (("approved", "refused", "pending"), {"positive_decision": "approved", "pending_decision": "pending"}),
        (("approved", "refused", "pending"), SIDES | {"undecided": "drop"}),
        (("approved", "refused", None), {"positive_decision": "approved", "undecided": "drop"}),
        (("yes", "no", "withdrawn"), {"undecided": "drop"}),
    ],
)
def test_rows_without_a_decision_are_left_out_and_counted_on_request(values, options):
    table = rows(*values)
    result = audit(table, **options)
    assert (result.undecided_rows, "undecided_rows" in codes(result)) == (41, True)
    clean = audit(table.filter(pl.col("decision").is_in(values[:2])), positive_decision=values[0])
    assert result.metrics == clean.metrics


def test_unasked_they_are_refused_with_the_option_to_give():
    assert "pending_decision" in refusal(audit, rows("approved", "refused", "pending"), **SIDES).message
    error = refusal(audit, rows("approved", "refused", None), **SIDES)
    assert (error.row, "undecided" in error.message) == (3, True)


def test_a_row_is_named_by_its_place_in_the_file_although_others_were_left_out():
    table = rows("pending", "approved", "refused").with_columns(weight=pl.Series([1] * 123).scatter(4, -1))
    assert refusal(audit, table, **SIDES, pending_decision="pending", weight="weight").row == 5


@pytest.mark.parametrize(
    ("value", "options"),
    [
        ("refused", {"positive_decision": "approved"}),
        ("refused", SIDES),
        ("refused", {"negative_decision": ["refused"]}),
        ("no", {}),
        ("0", {}),
    ],
)
def test_a_file_of_refusals_alone_is_audited_with_a_warning(value, options):
    result = audit(rows(value), **options)
    assert (result.metrics.selection_rate, result.verdict.status) == (0, "inconclusive")
    assert "one_decision" in codes(result)
    assert not any("selection_rate" in (warning.remedy or "") for warning in result.warnings)
