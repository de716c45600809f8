"""Audits: a model's decisions on new rows, or the decisions of a model from elsewhere, judged as a report would."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field, StrictBool
from scipy.special import expit

from fairshift.errors import InputError
from fairshift.evaluation.drift import drift
from fairshift.evaluation.metrics import Predictions, measure_block
from fairshift.evaluation.sentences import cautions
from fairshift.evaluation.sentences.audit import check_audited_rows
from fairshift.evaluation.sentences.verdict import state_verdict
from fairshift.evaluation.verdict import judge
from fairshift.fairness.criteria import CRITERIA
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.groups import Groups
from fairshift.features.labels import (
    FAVOURABLE,
    LabelValues,
    doubt_favourable,
    encode_labels,
    find_label_values,
    with_counterpart,
)
from fairshift.features.samples import Sample
from fairshift.model import Model
from fairshift.numerics.arrays import Ints
from fairshift.report import Audit, Caution
from fairshift.report.documents import REPORT_FORMAT
from fairshift.spec import CriterionOptions, Value, Values
from fairshift.tables import as_frame, column_key, find_column

_TABLE = "the audited rows"
# No model is right, or wrong, on every one of this many rows. Such decisions are a copy of the outcomes.
_LEAST_ROWS_FOR_A_COPY = 100
_NOT_THE_POPULATION = Caution(code="not_population", message="These rows are not a fair sample of the population.")
_NEEDS_OUTCOMES = Caution(code="needs_outcomes", message="This criterion needs an outcome for every row.")


class DecisionAuditSpec(CriterionOptions):
    """Which columns hold the decisions of a model from elsewhere, and what to hold them to.

    Beside its own fields it takes a job's `criterion`, `tolerance`, `min_ratio` and `confidence`. An unknown field is
    an error.

    Examples
    --------
    >>> from fairshift import DecisionAuditSpec
    >>> DecisionAuditSpec(decision="approved", protected=["sex"], criterion="impact_ratio").min_ratio
    0.8
    """

    decision: str = Field(min_length=1)
    """The column of decisions."""
    positive_decision: Value | None = None
    """The favourable decision. May be left out only for 0/1, true/false and yes/no."""
    protected: list[str] = Field(min_length=1)
    label: str | None = None
    """The column of outcomes, if any are known."""
    positive_label: Values | None = None
    negative_label: Values | None = None
    pending_label: Values | None = None
    """These three are as in a job's spec."""
    is_population: StrictBool = True
    """The rows are all applicants, or a fair sample of them. If not, the verdict cannot be `met`."""


@dataclass(frozen=True, kw_only=True)
class _AuditedRows:
    groups: Groups
    codes: Ints
    attributes: Ints
    outcomes: Ints
    """As `encode_labels` gives them; all missing if there is no label column."""
    label: str | None
    warnings: list[Caution]


def audit_model(model: Model, rows: Any, *, is_population: bool = True) -> Audit:
    """Judge a model on new rows, by the criterion and the limit that it was trained for.

    Parameters
    ----------
    model : Model
    rows : pandas or Polars frame
        They need the model's inputs and its protected columns. The label may be absent, or known for only some.
    is_population : bool
        The rows are all applicants, or a fair sample of them. If not, the verdict cannot be `met`; nor can it be if
        they turn out to be the model's training rows.

    Returns
    -------
    Audit
        The verdict, the metrics, each column's drift, and the warnings.

    Raises
    ------
    InputError
        If a column is absent, a cell cannot be read, or the rows hold fewer than two groups.

    Examples
    --------
    >>> from fairshift import audit_model, train
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(2_000)
    >>> model = train(loans.spec, loans.train).model
    >>> audit_model(model, loans.population).verdict.status, audit_model(model, loans.train).verdict.status
    ('not_met', 'inconclusive')
    """
    frame = model.rules.apply(_frame(rows))
    encoded = model.encoder.encode(frame, table=_TABLE)
    label = next((column for column in frame if column_key(column.name) == column_key(model.label)), None)
    audited = _read(frame, model.protected, label, model.label_values)
    shifts = drift(model.document.profile, model.encoder, encoded)
    doubts, remarks = check_audited_rows(model, Sample(rows=encoded, groups=audited.codes), audited.groups, shifts)
    applied = model.provenance.spec
    options = CriterionOptions.parse({name: applied[name] for name in CriterionOptions.model_fields if name in applied})
    scores = expit(model.decision_function.margins(encoded))
    audit = _audit(audited, Predictions(decisions=scores > 0.5, scores=scores), options, is_population, doubts)
    if audit.verdict.status != "met":  # a hint that the rows may be a selection matters only beside a claim
        remarks = [each for each in remarks if each.code not in ("like_training", "training_rows_unchecked")]
    warnings = [*audit.warnings, *model.cell_checker.warnings(encoded), *remarks]
    return audit.model_copy(update={"drift": shifts, "warnings": warnings})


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
    frame = _frame(rows)
    spec.refuse_unread()
    for option in ("positive_label", "negative_label", "pending_label"):
        if spec.label is None and getattr(spec, option) is not None:
            raise InputError("invalid_spec", f"{option} is set, but no label column is named.", field=option)
    column = frame[find_column(frame.columns, spec.decision, field="decision", table=_TABLE)]
    label = None if spec.label is None else frame[find_column(frame.columns, spec.label, field="label", table=_TABLE)]
    if label is not None and label.name == column.name:
        raise _outcomes_as_decisions(f"Column {column.name!r} is named as both the decision and the label.")
    values = find_label_values(with_counterpart(column), spec.positive_decision, decisions=True)
    decisions, warnings = encode_labels(column, values, table=_TABLE)
    if spec.positive_decision is None:
        warnings += doubt_favourable(column.name, values, "positive_decision")
    if (decisions < 0).any():
        row = int(np.argmax(decisions < 0)) + 1
        message = f"Row {row} has no decision in column {column.name!r}. Fill it in, or take the row out."
        raise InputError("missing_decision", message, field="decision", row=row)
    if label is not None:
        values = find_label_values(
            with_counterpart(label), spec.positive_label, spec.negative_label, spec.pending_label
        )
        if spec.positive_label is None and spec.negative_label is None:
            warnings += doubt_favourable(label.name, values, "positive_label")
    audited = _read(frame, spec.protected, label, values)
    known = audited.outcomes >= 0
    agree = (decisions == audited.outcomes)[known]
    # Loans that were all approved and all repaid agree too, and are no copy.
    if len(agree) >= _LEAST_ROWS_FOR_A_COPY and np.ptp(decisions[known]) and agree.all() == agree.any():
        raise _outcomes_as_decisions(f"Column {column.name!r} is a copy of the outcomes in {audited.label!r}.")
    audited = replace(audited, warnings=warnings + audited.warnings)
    return _audit(audited, Predictions(decisions=decisions == FAVOURABLE), spec, spec.is_population, [])


def _frame(rows: Any) -> pl.DataFrame:
    frame = as_frame(rows)
    if frame.is_empty():
        raise InputError("no_rows", "There are no rows to audit.")
    return frame


def _outcomes_as_decisions(reason: str) -> InputError:
    message = f"{reason} Outcomes always agree with themselves. Name the column that says who was approved."
    return InputError("decision_is_label", message, field="decision")


def _read(frame: pl.DataFrame, protected: list[str], label: pl.Series | None, values: LabelValues) -> _AuditedRows:
    columns = [frame[find_column(frame.columns, name, field="protected", table=_TABLE)] for name in protected]
    groups = Groups.fit(columns, table=_TABLE)
    codes, attributes = groups.encode(columns, table=_TABLE)
    outcomes, warnings = encode_labels(
        pl.repeat(None, len(frame), eager=True) if label is None else label, values, table=_TABLE
    )
    name = None if label is None else label.name
    return _AuditedRows(
        groups=groups, codes=codes, attributes=attributes, outcomes=outcomes, label=name, warnings=warnings
    )


def _audit(
    audited: _AuditedRows, decided: Predictions, options: CriterionOptions, is_population: bool, doubts: list[Caution]
) -> Audit:
    criterion, groups, known = CRITERIA[options.criterion], audited.groups, audited.outcomes >= 0
    labels = (audited.outcomes == FAVOURABLE).astype(float)
    predictions = replace(
        decided, groups=audited.codes, attributes=audited.attributes, labels=labels if known.all() else None
    )
    warnings, with_outcomes = [*doubts, *audited.warnings], None
    if known.any() and not known.all():
        loans = Predictions(
            decisions=decided.decisions[known],
            scores=None if decided.scores is None else decided.scores[known],
            groups=audited.codes[known],
            attributes=audited.attributes[known],
            labels=labels[known],
        )
        with_outcomes = measure_block(loans, groups, criterion, options.confidence)
        message = (
            f"{(~known).sum():,} rows have no outcome. The figures that need one are for the other "
            f"{known.sum():,} alone, which are a selection."
        )
        remedy = "Do not read them as the figures of all applicants."
        warnings.append(Caution(code="partly_labelled", message=message, remedy=remedy, column=audited.label))
    doubts = [*[_NOT_THE_POPULATION] * (not is_population), *doubts]
    doubts += [_NEEDS_OUTCOMES] * bool(criterion.outcomes and not known.all())
    # Without outcomes, a criterion that needs them has no row to measure.
    measure = FairnessMeasure(criterion, audited.codes, groups.count, labels=predictions.labels)
    limit = criterion.limit(options.tolerance, options.min_ratio)
    finding = judge(predictions, measure, "population", limit, options.confidence, doubted=bool(doubts))
    return Audit(
        format_version=REPORT_FORMAT,
        criterion=options.criterion,
        verdict=state_verdict(finding, groups, doubts=doubts, rows="audited rows"),
        metrics=measure_block(predictions, groups, criterion, options.confidence),
        with_outcomes=with_outcomes,
        drift=[],
        warnings=[
            *cautions.about_finding(finding, groups),
            *cautions.about_unknown_groups(groups, {"rows": audited.attributes}),
            *warnings,
        ],
    )
