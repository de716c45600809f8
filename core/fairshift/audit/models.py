"""An audit of one of our own models."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fairshift.audit.chances import with_bad_rate
from fairshift.audit.options import inherit, is_regrouped
from fairshift.audit.outcomes import backtest_of
from fairshift.audit.rows import audit_counted, judge_rows, read_rows
from fairshift.audit_spec import ModelAuditSpec
from fairshift.evaluation.drift import drift
from fairshift.evaluation.metrics import Predictions
from fairshift.evaluation.recognition import recognise
from fairshift.evidence.attributes import has_column
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.labels import encode_labels
from fairshift.evidence.roles import AUDITED
from fairshift.features.levels import MISSING, Factor
from fairshift.features.values import column_in
from fairshift.model import Model
from fairshift.numerics.arrays import Bools
from fairshift.report import Audit, Caution
from fairshift.reporting.new_rows import about_audited_rows
from fairshift.spec import stored_options
from fairshift.tables import as_frame_like, column_key


def audit_model(model: Model, rows: Any, *, is_population: bool = True, **options: Any) -> Audit:
    """Judge a model on new rows, by default by the groups, criterion and limit that it was trained for.

    Parameters
    ----------
    model : Model
    rows : pandas or Polars frame
        They need the model's inputs and its protected columns. The label may be absent, or known for only some.
    is_population : bool
        The rows are all applicants, or a fair sample of them. If not, the verdict cannot be `met`; nor can it be if
        they turn out to be the model's training rows.
    **options
        In place of the model's own: `protected`, which may name columns that training did not, and the criterion's
        and the review's options of `DecisionAuditSpec`.

    Returns
    -------
    Audit
        The verdict, the metrics, the drift of each column and of the scores, the backtest, and the warnings. With
        `approval_chance`, also the bad rate among all whom the model approves.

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
    used = [model.label, *model.protected, *(column.name for column in model.inputs)]
    frame = as_frame_like(rows, model.rules, used=used)
    trained = stored_options(model.provenance.spec) | {"protected": model.protected}
    asked = ModelAuditSpec.parse(options | {"is_population": bool(is_population)})
    spec, lacking = inherit(asked, trained, frame.columns)
    return audit_counted(frame, spec.weight, partial(_audit, model, trained, spec, lacking))


def _audit(
    model: Model, trained: dict[str, Any], spec: ModelAuditSpec, lacking: list[str], rows: pl.DataFrame
) -> Audit:
    frame = model.rules.apply(rows)
    encoded = model.policy.encode(frame, table=AUDITED)
    label = next((column for column in frame if column_key(column.name) == column_key(model.label)), None)
    further = spec.positive_label, spec.negative_label, spec.pending_label, spec.unselected_label
    values, approved = model.label_values.extended(*further), None
    if label is not None and (old := trained.get("incumbent")) and has_column(frame, old):
        is_loan = encode_labels(label, values, table=AUDITED)[0] != MISSING
        approved = _approved(column_in(frame, old, field="incumbent", table=AUDITED), is_loan)
    audited, groups, about_rows = read_rows(frame, spec, spec.protected or model.protected, label, values, approved)
    audited = replace(audited, rows=encoded)
    shifts = drift(model.document.profile, model.encoder, encoded, audited.weights)
    doubts, remarks = about_audited_rows(model, audited, groups, shifts, regrouped=is_regrouped(spec, trained))
    decided, own_horizon = model.policy.decide(encoded), model.risk.horizon if model.risk else None
    horizon, predictions = spec.horizon or own_horizon, Predictions.on(audited, decided)
    audit = judge_rows(
        predictions if horizon == own_horizon else replace(predictions, risks=None),
        groups,
        spec,
        is_population=spec.is_population,
        doubts=doubts,
        usual_scores=model.document.score_distribution,
        label=None if label is None else label.name,
        horizon=horizon,
        policy=(model.policy.terms, decided),
    )
    audit = with_bad_rate(audit, audited, decided.approved, model.encoder, spec)
    if audit.bad_rate is not None and _learnt_from(model, audited):
        remarks.append(Caution.of("bad_rate_flattered"))
    backtest = backtest_of(model, audited, decided, groups, horizon)
    if backtest is not None and backtest.status in ("worse", "better"):
        remarks.insert(0, Caution.of("risks_off", test=backtest))
    if audit.verdict.status not in ("met", "conditional"):  # a hint that rows are a selection matters beside a claim
        remarks = [each for each in remarks if each.code not in ("like_training", "training_rows_unchecked")]
    if audit.with_outcomes is None:  # chances of approval tell nothing where all outcomes are known, or none
        lacking = [name for name in lacking if name != trained.get("approval_chance")]
    remarks += [Caution.of("column_absent.audited", column=name) for name in lacking]
    warnings = [*audit.warnings, *about_rows, *model.cell_checker.warnings(encoded), *remarks]
    named = {"decision": model.label, "favourable": model.label_values.classes[1]}
    return audit.model_copy(update={**named, "drift": shifts, "backtest": backtest, "warnings": warnings})


def _learnt_from(model: Model, rows: Evidence) -> bool:
    """More of these loans than by chance are those that the model was trained on."""
    sketch, strata = model.document.sketch, model.document.profile.strata(model.encoder)
    return sketch is not None and recognise(sketch, strata, rows.rows.take(rows.known), None).training_share > 0


def _approved(decisions: pl.Series, is_loan: Bools) -> Bools:
    """Approval is the decision that most of the loans have. There may be others, such as "withdrawn", or none."""
    codes = Factor.of(decisions).codes()
    of_loans = codes[is_loan & (codes >= 0)]
    return np.asarray(codes == np.bincount(of_loans).argmax()) if len(of_loans) else np.zeros(len(codes), bool)
