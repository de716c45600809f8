"""An audit of the decisions that some other model or policy made."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fairshift.audit.chances import with_bad_rate
from fairshift.audit.rows import audit_counted, judge_rows, read_rows
from fairshift.audit_spec import DecisionAuditSpec
from fairshift.errors import InputError, numbering_rows
from fairshift.evaluation.metrics import Predictions
from fairshift.evidence.labels import FAVOURABLE, find_label_values, read_decisions, with_counterpart
from fairshift.evidence.roles import AUDITED
from fairshift.report import Audit, Caution
from fairshift.tables import Table, find_column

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
    if isinstance(rows, Table):
        rows, _ = rows.rules.sharing_labels(rows.frame, rows.frame.columns)
    return audit_counted(rows, spec.weight, partial(_audit, spec))


def _audit(spec: DecisionAuditSpec, frame: pl.DataFrame) -> Audit:
    column = frame[find_column(frame.columns, spec.decision, field="decision", table=AUDITED)]
    outcome = None if spec.label is None else find_column(frame.columns, spec.label, field="label", table=AUDITED)
    if outcome == column.name:
        raise InputError("decision_is_label", field="decision", name=column.name, label=outcome)
    decisions, values, warnings = read_decisions(
        column,
        spec.positive_decision,
        spec.negative_decision,
        spec.pending_decision,
        drop=spec.undecided == "drop",
        table=AUDITED,
    )
    kept, favourable = np.flatnonzero(decisions >= 0), values.classes[1]
    undecided, frame, decisions = len(frame) - len(kept), frame[kept], decisions[kept]
    label: pl.Series | None = None if outcome is None else frame[outcome]
    if label is not None:
        values = find_label_values(
            with_counterpart(label), spec.positive_label, spec.negative_label, spec.pending_label, spec.unselected_label
        )
    with numbering_rows(kept):
        # Beside chances of approval, the decisions may be a challenger's, which made no loans.
        lent = decisions == FAVOURABLE if spec.ended and not spec.approval_chance else None
        rows, groups, about_rows = read_rows(frame, spec, spec.protected, label, values, lent)
    agree = (decisions == rows.labels)[rows.known]
    # Loans that were all approved and all repaid agree too, and are no copy.
    if len(agree) >= _LEAST_ROWS_FOR_A_COPY and np.ptp(decisions[rows.known]) and agree.all() == agree.any():
        raise InputError("decision_is_label", field="decision", name=column.name, label=outcome)
    if undecided:
        warnings.append(Caution.of("undecided_rows", column=column.name, rows=undecided))
    approved = decisions == FAVOURABLE
    doubts = [] if np.ptp(decisions) else [Caution.of("one_decision", column=column.name, approved=approved[0])]
    audit = judge_rows(
        Predictions.on(rows, approved),
        groups,
        spec,
        is_population=spec.is_population,
        doubts=doubts,
        decision_column=column.name,
        label=outcome,
        horizon=spec.horizon,
    )
    audit = with_bad_rate(audit, rows, approved, None, spec)
    named = {"decision": column.name, "favourable": favourable, "undecided_rows": undecided}
    return audit.model_copy(update=named | {"warnings": audit.warnings + warnings + about_rows})
