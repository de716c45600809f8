"""An audit of the decisions that some other model or policy made."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fairshift.audit.options import DecisionAuditSpec
from fairshift.audit.rows import TABLE, AuditedRows, as_rows, audit_counted, judge_rows
from fairshift.errors import InputError, numbering_rows
from fairshift.evidence.labels import FAVOURABLE, find_label_values, read_decisions, with_counterpart
from fairshift.report import Audit, Caution
from fairshift.tables import find_column

# No model is right, or wrong, on every one of this many rows. Such decisions are a copy of the outcomes.
_LEAST_ROWS_FOR_A_COPY = 100


def audit_decisions(rows: Any, spec: DecisionAuditSpec) -> Audit:
    """Judge a column of decisions that some other model or policy made.

    Parameters
    ----------
    rows : pandas or Polars frame
    spec : DecisionAuditSpec

    Returns
    -------
    Audit
        The verdict, the metrics and the warnings.

    Raises
    ------
    InputError
        If a column is absent, a row has no decision, or the decisions are the outcomes themselves.

    Examples
    --------
    >>> from fairshift import DecisionAuditSpec, audit_decisions
    >>> from fairshift.synthetic import loan_applicants
    >>> applicants = loan_applicants(2_000).applicants
    >>> decided = applicants.with_columns(approved=applicants["repaid"].is_not_null())
    >>> audit_decisions(decided, DecisionAuditSpec(decision="approved", protected=["sex"])).verdict.status
    'not_met'
    """
    spec.refuse_unread()
    return audit_counted(as_rows(rows), spec.weight, partial(_audit, spec))


def _audit(spec: DecisionAuditSpec, frame: pl.DataFrame) -> Audit:
    for option in ("positive_label", "negative_label", "pending_label"):
        if spec.label is None and getattr(spec, option) is not None:
            raise InputError("invalid_spec", f"{option} is set, but no label column is named.", field=option)
    column = frame[find_column(frame.columns, spec.decision, field="decision", table=TABLE)]
    outcome = None if spec.label is None else find_column(frame.columns, spec.label, field="label", table=TABLE)
    if outcome == column.name:
        raise _outcomes_as_decisions(f"Column {column.name!r} is named as both the decision and the label.")
    decisions, values, warnings = read_decisions(
        column,
        spec.positive_decision,
        spec.negative_decision,
        spec.pending_decision,
        drop=spec.undecided == "drop",
        table=TABLE,
    )
    kept, favourable = np.flatnonzero(decisions >= 0), values.classes[1]
    undecided, frame, decisions = len(frame) - len(kept), frame[kept], decisions[kept]
    label: pl.Series | None = None if outcome is None else frame[outcome]
    if label is not None:
        values = find_label_values(
            with_counterpart(label), spec.positive_label, spec.negative_label, spec.pending_label
        )
    with numbering_rows(kept):
        audited = AuditedRows.read(frame, spec, spec.protected, label, values)
    known = audited.outcomes >= 0
    agree = (decisions == audited.outcomes)[known]
    # Loans that were all approved and all repaid agree too, and are no copy.
    if len(agree) >= _LEAST_ROWS_FOR_A_COPY and np.ptp(decisions[known]) and agree.all() == agree.any():
        raise _outcomes_as_decisions(f"Column {column.name!r} is a copy of the outcomes in {audited.label!r}.")
    if undecided:
        message = f"{undecided:,} rows have no decision in column {column.name!r}, and were left out."
        remedy = "Check that they are not mostly of one group, and audit again once they are decided."
        warnings.append(Caution(code="undecided_rows", message=message, remedy=remedy, column=column.name))
    doubts = []
    if not np.ptp(decisions):
        message = f"Everyone was {'approved' if decisions[0] == FAVOURABLE else 'refused'}, so no group can be behind."
        remedy = f"Check that {column.name!r} is the right column, and that the file holds both kinds of decision."
        doubts.append(Caution(code="one_decision", message=message, remedy=remedy, column=column.name))
    audited = replace(audited, warnings=warnings + audited.warnings)
    audit = judge_rows(audited, decisions == FAVOURABLE, None, spec, is_population=spec.is_population, doubts=doubts)
    # The usual words for nearly constant decisions are about training a model, which these were not made by.
    share = f"{np.average(decisions == FAVOURABLE, weights=audited.weights):.1%} of the rows were approved"
    about_decisions = {
        "message": f"{share}. Decisions that treat nearly everyone alike are fair for that reason alone.",
        "remedy": f"Check that {column.name!r} is the right column, and that the file holds all applicants.",
    }
    warnings = [
        each.model_copy(update=about_decisions) if each.code == "near_constant" else each for each in audit.warnings
    ]
    named = {"decision": column.name, "favourable": favourable, "undecided_rows": undecided}
    return audit.model_copy(update=named | {"warnings": warnings})


def _outcomes_as_decisions(reason: str) -> InputError:
    message = f"{reason} Outcomes always agree with themselves. Name the column that says who was approved."
    return InputError("decision_is_label", message, field="decision")
