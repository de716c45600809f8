"""A status that means no loan, and an old decision that is neither an approval nor a refusal."""

import numpy as np
import polars as pl
import pytest

from fairshift import DecisionAuditSpec, RFLearn1, audit_decisions, audit_model, train
from fairshift.evidence.tables import Tables
from fairshift.spec import Spec
from fairshift.synthetic import loan_applicants
from fairshift.tables import read_table
from fairshift.training.job import load
from tests.core.book.books import ROWS, SPEC, changed, first, without
from tests.core.support import codes, refusal

WITHDREW = (pl.int_range(pl.len()) % 7 == 0) & (pl.col("decision") == "declined")


def evidence(spec, rows):
    return load(spec := Spec.parse(spec), Tables.of(spec, rows))[0].population


def marked(status, rows=ROWS):
    return rows.with_columns(pl.col("status").fill_null(status))


def with_withdrawals(value="withdrawn"):
    return ROWS.with_columns(decision=pl.when(WITHDREW).then(pl.lit(value, pl.String)).otherwise("decision"))


def assert_alike(one, other):
    assert one.digest() == other.digest()
    np.testing.assert_array_equal([one.approved, one.is_open], [other.approved, other.is_open])


@pytest.mark.parametrize("status", ["Declined", "NA", "None"])
@pytest.mark.parametrize("spec", [SPEC, without("unlabelled", "incumbent")], ids=["whole", "short"])
def test_a_status_of_no_loan_is_read_as_an_empty_one(status, spec, tmp_path):
    def as_file(rows):
        rows.write_csv(path := tmp_path / "book.csv")
        return read_table(path)

    clean = evidence(spec | {"unlabelled": "unselected"}, as_file(ROWS))
    assert_alike(evidence(spec | {"unselected_label": status}, as_file(marked(status))), clean)


def test_the_refusals_name_the_options():
    assert "unselected_label" in refusal(evidence, SPEC, marked("Declined")).message
    assert "pending_decision" in refusal(evidence, SPEC, with_withdrawals()).message
    assert "pending_decision" in refusal(evidence, SPEC, with_withdrawals(None)).message
    assert refusal(evidence, SPEC | {"unselected_label": "Current"}, ROWS).code == "invalid_spec"


def test_an_approved_applicant_with_no_loan_is_no_open_loan():
    rows = ROWS.with_columns(pl.col("status").replace("Current", None))  # so an empty status is an open loan's
    row = first(pl.col("status") == "Current")
    spec = without("pending_label") | {"unselected_label": "Not drawn"}
    is_open = evidence(spec, changed(row, "status", "Not drawn", rows)).is_open
    assert np.flatnonzero(is_open != (ROWS["status"] == "Current").fill_null(False).to_numpy()).tolist() == [row - 1]


@pytest.mark.parametrize(("value", "named"), [("Withdrawn ", ["withdrawn", "expired"]), (None, "NA")])
def test_applicants_without_a_decision_are_left_out(value, named):
    spec = SPEC | {"pending_decision": named, "unselected_label": "Declined"}
    assert_alike(evidence(spec, marked("Declined", with_withdrawals(value))), evidence(SPEC, ROWS.filter(~WITHDREW)))


def test_no_loan_is_left_out_and_errors_keep_their_row_numbers():
    spec, rows = SPEC | {"pending_decision": "withdrawn"}, with_withdrawals()
    row = first((pl.col("status") == "Paid off") & (pl.int_range(pl.len()) > 500))
    assert_alike(evidence(spec, changed(row, "decision", "withdrawn", rows)), evidence(spec, rows))
    assert refusal(evidence, spec, changed(row, "ended_on", None, rows)).row == row


def test_a_report_counts_them_and_audits_read_the_same_values():
    rows = marked("Declined", with_withdrawals())[:5_000]
    trained = train(SPEC | {"pending_decision": "withdrawn", "unselected_label": "Declined"}, rows)
    [counted] = [each for each in trained.report.warnings if each.code == "undecided_rows"]
    assert counted.message.startswith(f"{(rows['decision'] == 'withdrawn').sum():,} rows")
    clean = audit_model(trained.model, ROWS[5_000:])
    assert audit_model(trained.model, marked("Declined")[5_000:]) == clean
    assert audit_model(trained.model, marked("Refused")[5_000:], unselected_label="Refused") == clean
    asked = {name: SPEC[name] for name in SPEC.keys() & DecisionAuditSpec.model_fields}
    asked |= {"decision": "decision", "positive_decision": "approved"}
    told = audit_decisions(marked("Declined"), DecisionAuditSpec(**asked, unselected_label="Declined"))
    assert told == audit_decisions(ROWS, DecisionAuditSpec(**asked))


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
def test_an_estimator_takes_both():
    rows = loan_applicants(2_000).applicants
    y, old = rows["repaid"], pl.when(pl.col("repaid").is_not_null()).then(pl.lit("yes"))
    X = rows.with_columns(old=old.when(pl.int_range(pl.len()) % 9 == 0).then(pl.lit("gone")).otherwise(pl.lit("no")))
    model = RFLearn1(unselected_label="refused", incumbent="old", pending_decision="gone")
    model.fit(X := X.drop("repaid"), y.fill_null("refused"), sensitive_features="sex")
    assert "undecided_rows" in codes(model.model_.document)
    assert model.score(X, y.fill_null("refused")) == model.score(X, y)
